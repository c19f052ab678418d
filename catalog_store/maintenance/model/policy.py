"""What is done to a table without being asked. A tenant sets part of it, and a table overrides part of that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from catalog_store.model.limits import MIB

STRATEGIES = BIN_PACKING, SORT, Z_ORDER, HILBERT = "bin-packing", "sort", "z-order", "hilbert"
TARGET_FILE_BYTES = 128 * MIB
RETENTION_HOURS = 168


@dataclass(frozen=True, slots=True)
class CompactionPolicy:
    enabled: bool = True
    strategy: str = BIN_PACKING
    columns: Sequence[str] = ()
    target_file_size_bytes: int = TARGET_FILE_BYTES
    min_files: int = 10


@dataclass(frozen=True, slots=True)
class VacuumPolicy:
    # None is "only for the tables that change capture made".
    enabled: bool | None = None
    retention_hours: float = RETENTION_HOURS


@dataclass(frozen=True, slots=True)
class CheckpointPolicy:
    enabled: bool = True
    # None leaves it to the table's own properties.
    keep_versions: int | None = None


@dataclass(frozen=True, slots=True)
class Policy:
    compaction: CompactionPolicy = CompactionPolicy()
    vacuum: VacuumPolicy = VacuumPolicy()
    checkpoint: CheckpointPolicy = CheckpointPolicy()
    # What was last laid over the rest: the tenant's own part, or the table's.
    overrides: Mapping[str, Any] | None = None

    def overridden(self, overrides: Mapping[str, Any]) -> "Policy":
        parts = {name: replace(getattr(self, name), **values) for name, values in overrides.items()}
        return replace(self, overrides=overrides, **parts)
