"""What a rollout says of each tenant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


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
