"""What a restore says of each table."""

from dataclasses import dataclass
from enum import StrEnum

from catalog_store.model.names import TableName


class RestoreStatus(StrEnum):
    RESTORED = "restored"
    EMPTIED = "emptied"
    UNCHANGED = "unchanged"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class TableOutcome:
    name: TableName
    status: RestoreStatus
    from_snapshot_id: int | None = None
    to_snapshot_id: int | None = None
    reason: str | None = None
    # In a dry run, for a table that changes. None when only a scan can tell.
    from_row_count: int | None = None
    to_row_count: int | None = None
    # Whether it was skipped only because it mirrors a source.
    needs_force: bool = False
