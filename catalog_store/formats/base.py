"""The seam for reading a table's metadata, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

from catalog_store.model.errors import NoSuchSnapshotError
from catalog_store.model.filters import Filter
from catalog_store.model.partitioning import PartitionField
from catalog_store.model.records import Tabular
from catalog_store.model.tables import (
    FileDiff,
    PointInTime,
    Ref,
    Rollback,
    SchemaVersion,
    Snapshot,
    TableDefinition,
    TableVersion,
)
from catalog_store.model.types import Column


class NeedsSparkError(Exception):
    """The work is too large or too unusual for an Arrow task, and Spark's own reader and writer must do it."""


@dataclass(frozen=True, slots=True)
class LiveFile:
    """A data file of the current snapshot. Lists of them are in the order that they were committed."""

    path: str
    # None for a file that was written under an earlier partitioning.
    partition: Hashable | None
    size: int
    rows: int | None
    delete_files: int = 0
    deleted_rows: int = 0


@dataclass(frozen=True, slots=True)
class RowFile:
    """A file that has rows' values in it, whether or not a reader still gets them."""

    path: str
    # One that names it.
    snapshot_id: int
    # False for one that has only some columns, as equality deletes do.
    has_whole_rows: bool
    # What the format's reader needs.
    entry: Any


@dataclass(frozen=True, slots=True)
class FormatLimits:
    """What the table's format cannot store."""

    # Folded names that no column can have.
    reserved_names: Set[str] = frozenset()
    # No two columns can share the name that this gives them in the files.
    name_in_files: Callable[[str], str] = str
    # By column, the texts that it cannot hold.
    refused_texts: Mapping[str, Sequence[str]] = field(default_factory=dict)


class Table(ABC):
    """One version of a table's metadata. None of this starts Spark."""

    tabular: Tabular

    @property
    @abstractmethod
    def location(self) -> str: ...

    @property
    @abstractmethod
    def format_version(self) -> int: ...

    @property
    @abstractmethod
    def owns_its_files(self) -> bool:
        """False when the table says that others share its files, which a purge must then leave."""

    @abstractmethod
    def definition(self) -> TableDefinition: ...

    @abstractmethod
    def schema(self, schema_id: int | None = None) -> SchemaVersion:
        """The current one when no id is given."""

    @abstractmethod
    def schemas(self) -> Sequence[SchemaVersion]:
        """Newest first."""

    @abstractmethod
    def partition_specs(self) -> tuple[int, Mapping[int, Sequence[PartitionField]]]:
        """The current spec's id, and every spec by its id."""

    @abstractmethod
    def layout_column_ids(self) -> Mapping[int, str]:
        """Columns that keys, partitions or the sort order depend on, each with the reason."""

    def rewritten_for(self, columns: Sequence[Column]) -> Sequence[str]:
        """Those of these columns whose new type the format cannot take without rewriting its files."""
        return ()

    @abstractmethod
    def snapshots(self) -> Sequence[Snapshot]:
        """Newest first."""

    @abstractmethod
    def snapshot(self, snapshot_id: int) -> Snapshot: ...

    def rollbacks(self) -> Sequence[Rollback]:
        """Newest first. Empty where the format makes a snapshot of each."""
        return ()

    @abstractmethod
    def ancestry(self, snapshot_id: int | None) -> list[int]:
        """Return the snapshot and those of its ancestors that have not expired, oldest first."""

    @abstractmethod
    def ordinal(self, snapshot: Snapshot) -> int:
        """Return a number that grows from each commit to the next."""

    @abstractmethod
    def retypes(self, earlier_schema_id: int, schema_id: int) -> bool:
        """Whether a column was rewritten as another type between these schemas."""

    @abstractmethod
    def refs(self) -> Sequence[Ref]: ...

    def ref(self, name: str) -> Ref:
        for ref in self.refs():
            if ref.name == name:
                return ref
        raise NoSuchSnapshotError(f"{self.tabular.name} has no branch or tag {name!r}.", field="ref")

    def snapshot_at(self, point: PointInTime) -> Snapshot:
        if (snapshot_id := self.resolve(point).snapshot_id) is None:
            raise NoSuchSnapshotError(f"{self.tabular.name} has no snapshots yet.")
        return self.snapshot(snapshot_id)

    @abstractmethod
    def branch_head(self, branch: str | None) -> int | None:
        """The snapshot that a write to this branch builds on. None names the main line."""

    @abstractmethod
    def earliest_as_of_ms(self) -> int | None: ...

    @abstractmethod
    def resolve(self, point: PointInTime) -> TableVersion: ...

    @abstractmethod
    def row_count(self, snapshot_id: int | None) -> int | None:
        """None when only a scan can tell."""

    def counted_rows(self, snapshot_id: int | None) -> int | None:
        """Like `row_count`, but from each file's own count, and never from a total that a writer has reported."""
        return self.row_count(snapshot_id)

    @abstractmethod
    def plan_json(self, snapshot_id: int | None, row_filter: Filter) -> tuple[int, int, bytes]:
        """How many files there are, how many can match, and those as a JSON array."""

    def takes_arrow_writes(self) -> bool:
        """Whether a task of a shared Spark job can write to the table just as Spark's own writer would."""
        return False

    def wrong_bounds(self, snapshot_id: int | None, row_filter: Filter) -> Mapping[str, Set[int]]:
        """Of the files that may match, those whose recorded bounds can leave values out, with the columns' ids."""
        return {}

    def unprunable_columns(self, snapshot_id: int | None, row_filter: Filter) -> Set[int]:
        """The ids of the columns by whose bounds an engine would misjudge a file under this filter."""
        return set()

    @abstractmethod
    def diff(self, from_snapshot_id: int | None, to_snapshot_id: int | None) -> FileDiff: ...

    @abstractmethod
    def ensure_confined(self, snapshot_id: int | None) -> None:
        """Raise if the snapshot names a file outside the table's locations."""

    @abstractmethod
    def ensure_files_exist(self) -> None:
        """Raise if a file of the current snapshot is gone."""
