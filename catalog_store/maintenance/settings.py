"""The `LAKEWARD_MAINTENANCE_*` settings."""

from pydantic import BaseModel, NonNegativeInt, PositiveFloat, PositiveInt


class MaintenanceSettings(BaseModel):
    # Automatic rewrites in write slots at a time for each worker, and as many vacuums. 0 turns the scheduler off.
    maintenance_jobs: NonNegativeInt = 1
    # Automatic rewrites at a time for each worker that are small enough to share a Spark job.
    maintenance_shared_jobs: PositiveInt = 16
    # A table is looked at once it has been quiet this long, has waited this long, or has had this many commits.
    maintenance_quiet_seconds: PositiveFloat = 60
    maintenance_max_wait_seconds: PositiveFloat = 600
    maintenance_busy_commits: PositiveInt = 50
    # What one automatic compaction may read, since the table's other writes wait for it.
    maintenance_compaction_mb: PositiveInt = 512
