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
