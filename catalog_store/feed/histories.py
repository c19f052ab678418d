"""A table's commits as steps of the feed."""

from catalog_store.feed.model.changes import Operation, Step
from catalog_store.formats.base import Table
from catalog_store.model.errors import NoSuchSnapshotError
from catalog_store.model.tables import Snapshot, TableVersion

_ANY = (Operation.DELETE, Operation.UPDATE, Operation.CREATE)
# By a snapshot's operation.
_POSSIBLE: dict[str, tuple[Operation, ...]] = {
    "append": (Operation.CREATE,),
    **dict.fromkeys(("replace", "metadata", "create"), ()),
}


class CommitHistory:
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
            self.table.ordinal(snapshot),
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
            earlier_id != schema_id
            and Operation.DELETE in possible
            and self.table.retypes(earlier_id, schema_id)
        )
        return Step(
            snapshot.snapshot_id,
            snapshot.parent_id,
            self.table.ordinal(snapshot),
            snapshot.committed_ms,
            schema_id,
            earlier_id if migrates else schema_id,
            possible,
            (snapshot.added_rows or 0) + (snapshot.removed_rows or 0),
        )
