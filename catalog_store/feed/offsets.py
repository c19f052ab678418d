"""Where a request starts and ends in a table's history, and the steps that lie between."""

from collections.abc import Iterator
from dataclasses import dataclass

from catalog_store.feed.histories import CommitHistory
from catalog_store.feed.model.changes import Step
from catalog_store.feed.model.cursors import Cursor, Place, parse_cursor
from catalog_store.model.clock import rfc3339
from catalog_store.model.errors import (
    START_AGAIN,
    InvalidInputError,
    NoSuchSnapshotError,
    OffsetExpiredError,
    OffsetRolledBackError,
)
from catalog_store.model.tables import NOW, PointInTime, Snapshot, TableVersion


@dataclass(frozen=True, slots=True)
class Offset:
    """A cursor, and the request's field that it came from."""

    cursor: Cursor
    field: str


class MainLine:
    """The snapshots that lead to a table's current one."""

    def __init__(self, history: CommitHistory) -> None:
        self._history = history
        self._table = history.table
        self._ids = self._table.ancestry(self._table.resolve(NOW).snapshot_id)
        self.head = self._ids[-1] if self._ids else None

    def parse(self, text: str, field: str) -> Offset:
        if (cursor := parse_cursor(text, field=field)).table_id != self._table.tabular.id:
            raise InvalidInputError(
                "This cursor is from another table, or from one of this name that was dropped.", field=field
            )
        return Offset(cursor, field)

    def at_rows_of(self, point: PointInTime) -> Offset:
        if self._count_to(point) == 0:
            return Offset(self._after(None), "to")
        version = self._table.resolve(point)
        place = (Place.IN_INITIAL_ROWS, version.snapshot_id or 0, version.schema.schema_id)
        return Offset(Cursor(self._table.tabular.id, *place), "to")

    def after(self, point: PointInTime) -> Offset:
        return Offset(self._after(self._snapshot_at(point, "after")), "after")

    def ends_before(self, to: PointInTime, start: Offset) -> bool:
        return self._count_to(to) < self._count_before(start)

    def steps(self, start: Offset, to: PointInTime) -> Iterator[Step]:
        """Those that are not wholly behind the offset. Whatever is wrong with it is raised before the first."""
        cursor = start.cursor
        first = self._count_before(start)
        last = self._count_to(to)
        if cursor.place == Place.IN_INITIAL_ROWS and first <= last:
            version = TableVersion(cursor.snapshot_id, self._table.schema(cursor.schema_id))
            if version.schema.schema_id != cursor.schema_id:
                raise self._expired("The schema that these rows were read with has expired.", start.field)
            yield self._history.initial_step(version, self._table.snapshot(cursor.snapshot_id))
        for place in range(first, last):
            step = self._history.commit_step(self._table.snapshot(self._ids[place]))
            # What a commit changed is told by its parent, unless it only compacted.
            if place == 0 and step.parent_id is not None and step.possible:
                raise self._expired(f"Snapshot {step.parent_id} has expired.", start.field)
            yield step

    def _snapshot_at(self, point: PointInTime, field: str) -> int | None:
        """None is before the first commit."""
        if point.as_of_ms is None:
            return self.head if point.snapshot_id is None else point.snapshot_id
        try:
            return self._table.resolve(point).snapshot_id
        except NoSuchSnapshotError:
            if not self._ids or (self._is_whole and point.as_of_ms < self._oldest.committed_ms):
                return None
            raise self._expired(f"The history at {rfc3339(point.as_of_ms)} has expired.", field) from None

    def _count_to(self, point: PointInTime) -> int:
        return self._count_through(self._snapshot_at(point, "to"), "to")

    def _after(self, snapshot_id: int | None) -> Cursor:
        if snapshot_id is None:
            return Cursor(self._table.tabular.id, Place.BEFORE_FIRST_COMMIT)
        return Cursor(self._table.tabular.id, Place.AFTER_COMMIT, snapshot_id)

    def _count_before(self, start: Offset) -> int:
        """How many of the line's commits are behind the offset."""
        cursor = start.cursor
        if cursor.place == Place.BEFORE_FIRST_COMMIT:
            if not self._is_whole:
                raise self._expired("The table's first commits have expired.", start.field)
            return 0
        if cursor.place == Place.AFTER_COMMIT and self._ids and cursor.snapshot_id == self._oldest.parent_id:
            return 0
        return self._count_through(cursor.snapshot_id, start.field) - (cursor.place == Place.IN_COMMIT)

    def _count_through(self, snapshot_id: int | None, field: str) -> int:
        if snapshot_id is None:
            return 0
        if snapshot_id in self._ids:
            return self._ids.index(snapshot_id) + 1
        if (snapshot := self._history.find(snapshot_id)) is None:
            raise self._expired(f"Snapshot {snapshot_id} has expired, or was never this table's.", field)
        if not self._is_whole and self._table.ordinal(snapshot) < self._table.ordinal(self._oldest):
            raise self._expired(f"The commits that followed snapshot {snapshot_id} have expired.", field)
        line = set(self._ids)
        shared = [str(ancestor) for ancestor in self._table.ancestry(snapshot_id) if ancestor in line]
        raise OffsetRolledBackError(
            f"Snapshot {snapshot_id} was rolled back, or is on another branch. {START_AGAIN}",
            field=field,
            common_snapshot_id=shared[-1] if shared else None,
        )

    @property
    def _oldest(self) -> Snapshot:
        return self._table.snapshot(self._ids[0])

    @property
    def _is_whole(self) -> bool:
        return not self._ids or self._oldest.parent_id is None

    def _expired(self, reason: str, field: str) -> OffsetExpiredError:
        earliest = str(self._ids[0]) if self._ids else None
        return OffsetExpiredError(f"{reason} {START_AGAIN}", field=field, earliest_snapshot_id=earliest)
