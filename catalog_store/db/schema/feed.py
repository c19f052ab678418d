"""The stored offsets of the change feed's consumers."""
