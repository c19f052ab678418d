"""Each format's commits as steps of the feed."""

from abc import ABC, abstractmethod
from collections.abc import Set
from typing import cast

from catalog_store.feed.model.changes import Operation, Step
from catalog_store.formats.base import Table
from catalog_store.formats.delta.table import DELTA, DeltaTable
from catalog_store.formats.iceberg.commit.apply import GUARDED_IDS
from catalog_store.formats.iceberg.schemas import chains_by_id
from catalog_store.formats.iceberg.table import ICEBERG, IcebergTable
from catalog_store.model import types
from catalog_store.model.errors import NoSuchSnapshotError
from catalog_store.model.tables import Snapshot, TableVersion
from catalog_store.model.types import DataType

_ANY = (Operation.DELETE, Operation.UPDATE, Operation.CREATE)
# By a snapshot's operation.
_POSSIBLE: dict[str, tuple[Operation, ...]] = {
    "append": (Operation.CREATE,),
    **dict.fromkeys(("replace", "metadata", "create"), ()),
}


class CommitHistory(ABC):
    def __init__(self, table: Table) -> None:
        self.table = table

    def find(self, snapshot_id: int) -> Snapshot | None:
        try:
            return self.table.snapshot(snapshot_id)
        except NoSuchSnapshotError:
            return None

    def initial_step(self, version: TableVersion, snapshot: Snapshot) -> Step:
        schema_id = version.schema.schema_id
        return Step(
            snapshot.snapshot_id,
            None,
            self.ordinal(snapshot),
            snapshot.committed_ms,
            schema_id,
            schema_id,
            () if snapshot.total_rows == 0 else (Operation.READ,),
            initial=True,
        )

    def commit_step(self, snapshot: Snapshot) -> Step:
        schema_id = self.table.schema(snapshot.schema_id).schema_id
        possible = _POSSIBLE.get(snapshot.operation, _ANY)
        parent = None if snapshot.parent_id is None else self.find(snapshot.parent_id)
        earlier_id = self.table.schema(parent.schema_id).schema_id if parent else schema_id
        migrates = (
            earlier_id != schema_id and Operation.DELETE in possible and self.retypes(earlier_id, schema_id)
        )
        return Step(
            snapshot.snapshot_id,
            snapshot.parent_id,
            self.ordinal(snapshot),
            snapshot.committed_ms,
            schema_id,
            earlier_id if migrates else schema_id,
            possible,
            (snapshot.added_rows or 0) + (snapshot.removed_rows or 0),
        )

    @abstractmethod
    def line(self, snapshot_id: int | None) -> list[int]:
        """The snapshot and those of its ancestors that have not expired, oldest first."""

    @abstractmethod
    def ordinal(self, snapshot: Snapshot) -> int: ...

    @abstractmethod
    def retypes(self, earlier_schema_id: int, schema_id: int) -> bool:
        """Whether a column was rewritten as another type between these schemas."""


class IcebergHistory(CommitHistory):
    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._metadata = cast(IcebergTable, table).metadata

    def line(self, snapshot_id: int | None) -> list[int]:
        return self._metadata.ancestors(snapshot_id)[::-1]

    def ordinal(self, snapshot: Snapshot) -> int:
        # Format v1 does not number its commits.
        return self._metadata.snapshots[snapshot.snapshot_id].get("sequence-number") or snapshot.committed_ms

    def retypes(self, earlier_schema_id: int, schema_id: int) -> bool:
        """A migration guards both the field id that it retires and the one that takes its place."""
        earlier, later = self._guarded(earlier_schema_id), self._guarded(schema_id)
        return bool(earlier - later and later - earlier)

    def _guarded(self, schema_id: int) -> Set[int]:
        ids = chains_by_id(self.table.schema(schema_id).columns).keys()
        return ids & self._metadata.document.get(GUARDED_IDS, ())


class DeltaHistory(CommitHistory):
    def line(self, snapshot_id: int | None) -> list[int]:
        known, versions = cast(DeltaTable, self.table).history.sizes, []
        while snapshot_id is not None and snapshot_id in known:
            versions.append(snapshot_id)
            snapshot_id -= 1
        return versions[::-1]

    def ordinal(self, snapshot: Snapshot) -> int:
        return snapshot.snapshot_id

    def retypes(self, earlier_schema_id: int, schema_id: int) -> bool:
        """Each change of schema is a version, so a column that is gone was replaced by this very commit."""
        return not self._leaves(earlier_schema_id) <= self._leaves(schema_id)

    def _leaves(self, schema_id: int) -> set[tuple[int, DataType]]:
        columns = (chain[-1] for chain in types.walk(self.table.schema(schema_id).columns))
        return {(column.id, column.type) for column in columns if not types.is_nested(column.type)}


_HISTORIES: dict[str, type[CommitHistory]] = {ICEBERG: IcebergHistory, DELTA: DeltaHistory}


def history_of(table: Table) -> CommitHistory:
    return _HISTORIES[table.tabular.format](table)
