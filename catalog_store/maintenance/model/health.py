"""How a table is doing, and what to run about it."""

from collections.abc import Sequence
from dataclasses import dataclass

from catalog_store.model.records import Job

STATUSES = HEALTHY, NEEDS_MAINTENANCE, DAMAGED = "healthy", "needs_maintenance", "damaged"
REPAIR = "repair"


@dataclass(frozen=True, slots=True)
class Advice:
    action: str
    reason: str
    # Whether the table's policy will do it without being asked.
    automatic: bool = False


@dataclass(frozen=True, slots=True)
class TableHealth:
    """A count is None where the format has no such thing, or damage hides it."""

    snapshot_id: int | None
    snapshots: int
    expirable_snapshots: int
    target_file_size_bytes: int
    advice: Sequence[Advice]
    automatic_jobs: Sequence[Job]
    data_files: int | None = None
    small_files: int | None = None
    delete_files: int | None = None
    size_bytes: int | None = None
    manifests: int | None = None
    missing_files: int | None = None
    missing_paths: Sequence[str] = ()
    wrong_bounds_files: int | None = None

    @property
    def status(self) -> str:
        if any(advice.action == REPAIR for advice in self.advice):
            return DAMAGED
        return NEEDS_MAINTENANCE if self.advice else HEALTHY
