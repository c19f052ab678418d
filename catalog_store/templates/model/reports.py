"""What a rollout says of each tenant, and a restore of each table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from catalog_store.model.names import TableName


class RolloutStatus(StrEnum):
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    SKIPPED = "skipped"
    FAILED = "failed"
    # Begun, in steps that no one transaction holds. A rollout that has finished leaves no tenant so.
    STARTED = "started"


@dataclass(frozen=True, slots=True)
class TenantOutcome:
    tenant: str
    status: RolloutStatus
    from_version: int
    changes: Sequence[Mapping[str, Any]] = ()
    breaking: Sequence[Mapping[str, Any]] = ()
    reason: str | None = None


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
