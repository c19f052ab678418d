"""Templates and quotas."""
