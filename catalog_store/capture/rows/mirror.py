"""Turns a flush's events into one change for each row of a mirror table."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from itertools import chain
from typing import Protocol, TypeVar

import pyarrow as pa

from catalog_store.capture.model import tables
from catalog_store.capture.model.events import MAX_SEQUENCE
from catalog_store.capture.model.ordering import KEPT, Fold, SourceProgress, fold_events, rank, split_rank
from catalog_store.capture.model.records import BY_ROW_ID, KeyMemory
from catalog_store.capture.rows import checks
from catalog_store.capture.rows.column_builder import ColumnBuilder, ColumnLayout
from catalog_store.capture.rows.doubtful_nulls import refuse_doubtful_nulls
from catalog_store.capture.rows.flush_events import NO_ROW, FlushEvents, indices_of
from catalog_store.capture.rows.keys import KeyedRows, PrimaryKey, RowName
from catalog_store.model import types
from catalog_store.model.types import Column
from catalog_store.rows.names import folded

T = TypeVar("T")


class Action(IntEnum):
    UPSERT = 0
    DELETE = 1
    # A late event's values, for columns that the row's newer events left unchanged.
    PATCH = 2


# These follow the table's own columns in the changes. `kept` lists by position those that the row keeps, and a
# row that its source has since brought to a higher `_sequence` stays as it is, if that is at most `ceiling`.
CONTROL_COLUMNS = (
    Column("action", types.INT32),
    Column("kept", types.list_of(types.INT32)),
    Column("ceiling", types.INT64),
)
NO_CEILING = -1
_POSITIONS = pa.list_(pa.int32())
_NOTHING_TO_KEEP = (
    "It leaves {!r} unchanged, and the table has no such row to keep the value of. "
    "It is tried again when the row next comes whole, or is deleted."
)
_FORGOTTEN = (
    "It is older than the changes that are remembered, and the table lacks its row, which may have been deleted "
    f"since. {checks.BY_ITS_ID}"
)


@dataclass(frozen=True, slots=True)
class Changes:
    rows: pa.Table
    # The positions of the columns that any row keeps.
    kept: Collection[int]
    memories: list[KeyMemory]


class MirrorLookup(Protocol):
    """What the database and the table know. Events that come in order and whole need none of it."""

    def keys_beyond(self, source: str, ranked: int) -> Iterable[bytes]: ...

    def highest_forgotten(self, source: str, epoch: int) -> int | None: ...

    def stored_sizes(self, rows: pa.Table, places: Sequence[int]) -> Mapping[int, Sequence[int]]:
        """By the position of each row whose key the table has, how long its values at `places` are as text."""

    def sequences_of(self, names: Collection[RowName]) -> Mapping[RowName, int]:
        """The `_sequence` of each of these rows that the table has."""


class Mirror:
    def __init__(
        self, flush_events: FlushEvents, layout: ColumnLayout, key: PrimaryKey | None = None
    ) -> None:
        self._flush_events = flush_events
        self._key = key
        events = flush_events.events
        self._deletes = [operation == "DELETE" for operation in flush_events.operations]
        # The event that each of the builder's rows is from, and the rows in the order that they are applied.
        self._origins = list(range(len(events)))
        self._order: Sequence[int] = range(len(events))
        self._by_row_id: Sequence[int] = ()
        checks.refuse_doubtful_truncates(flush_events)
        if self._key:
            keyed = KeyedRows(flush_events, flush_events.decode([e.after for e in events]), self._key)
            rows = keyed.rows
            self._by_row_id = keyed.by_row_id
            self._origins += keyed.moves
            self._deletes += [True] * len(keyed.moves)
            if keyed.moves:
                self._order = sorted(range(len(rows)), key=lambda row: (self._origins[row], -row))
            if keyed.unknown:
                self._order = [row for row in self._order if row not in keyed.unknown]
        else:
            rows = flush_events.decode([NO_ROW if e.operation == "DELETE" else e.after for e in events])
            for index in indices_of(None, flush_events.row_ids()):
                flush_events.refuse(index, "The event has no key, and the table no primary key.")
                rows[index] = {}
        flush_events.parse_json_text(rows, layout.columns)
        self._unchanged = self._unchanged_columns(layout)
        self.builder = ColumnBuilder(rows, layout, flush_events.declared_types(), self._refuse)
        self.builder.require(
            lambda row, column: self._deletes[row] or folded(column.name) in self._unchanged.get(row, ())
        )

    def changes(self, columns: Sequence[Column], lookup: MirrorLookup, floors: Mapping[str, int]) -> Changes:
        """`columns` are the table's, once they hold all of the builder's rows. `floors` are a `Truncation`'s."""
        flush_events = self._flush_events
        self._lookup = lookup
        self._sources = self._for_rows(flush_events.sources)
        self._row_ids = self._for_rows(flush_events.row_ids())
        sequences = self._for_rows(flush_events.sequences)
        self._ranks = sequences
        if any(part.epoch for part in flush_events.parts):
            self._ranks = list(
                map(rank, self._for_rows(flush_events.of_parts(lambda part: part.epoch)), sequences)
            )
        self._keys: Sequence[str] = self._key.texts(self.builder.arrays) if self._key else self._row_ids  # type: ignore[assignment]
        arrays = self.builder.arrays | {
            tables.SOURCE.name: pa.array(self._sources, pa.string()),
            tables.ROW_ID.name: pa.array(self._row_ids, pa.string()),
            tables.SEQUENCE.name: pa.array(sequences, pa.int64()),
        }
        origins = {(part.source, part.epoch) for part in flush_events.parts}
        self._forgotten = {origin: lookup.highest_forgotten(*origin) for origin in origins}
        recalled = self._recall(self._keys, "")

        def floor_of(source: str, epoch: int) -> int:
            forgotten = self._forgotten[source, epoch]
            return max(floors.get(source, 0), 0 if forgotten is None else rank(epoch, forgotten))

        checks.refuse_overruled(flush_events, self._keys, recalled, floor_of)
        if not self._key:
            checks.refuse_shared_keys(flush_events, recalled, lookup.sequences_of)
        memories = self._apply_deleted_row_ids() if self._key else []
        stored_sizes = partial(self._stored_sizes, [arrays[column.name] for column in columns])
        checks.refuse_missing_rows(flush_events, self._fresh(recalled), stored_sizes)
        refuse_doubtful_nulls(flush_events, self._fresh(recalled), columns, arrays, stored_sizes)
        while True:
            progress = {source: known.copy() for source, known in recalled.items()}
            folds = fold_events(self._applicable(), self._unchanged, progress, shared_keys=bool(self._key))
            rows, winners, kept = self._gather(folds, columns, arrays)
            if not self._refuse_incomplete(folds, rows, winners, columns):
                memories += [known.as_memory(source) for source, known in progress.items() if known.newest]
                return Changes(rows, set(chain.from_iterable(kept.values())), memories)

    def _refuse(self, row: int, reason: str, column: str) -> None:
        self._flush_events.refuse(self._origins[row], reason, column)

    def _for_rows(self, of_events: list[T]) -> list[T]:
        """Extend a column of the events to the rows that moves of a key have added."""
        moves = self._origins[len(of_events) :]
        return of_events + [of_events[origin] for origin in moves] if moves else of_events

    def _unchanged_columns(self, layout: ColumnLayout) -> dict[int, list[str]]:
        always_given = {
            *(folded(column.name) for column in layout.own),
            *(self._key.columns if self._key else ()),
        }
        return {
            index: [name for name in map(folded, event.unchanged) if name not in always_given]
            for index, event in enumerate(self._flush_events.events)
            if event.unchanged and event.operation != "DELETE"
        }

    def _applicable(self) -> Iterator[tuple[int, str, str, int]]:
        refused = self._flush_events.refused
        origins = self._origins
        if not refused and isinstance(self._order, range):
            return zip(self._order, self._sources, self._keys, self._ranks, strict=True)
        rows = (row for row in self._order if origins[row] not in refused)
        return ((row, self._sources[row], self._keys[row], self._ranks[row]) for row in rows)

    def _fresh(self, recalled: Mapping[str, SourceProgress]) -> Iterator[checks.Change]:
        """Yield the changes that the table is not already past."""
        for row, source, key, ranked in self._applicable():
            if ranked >= recalled[source].newest.get(key, 0):
                yield checks.Change(source, ranked, row, key, self._deletes[row])

    def _stored_sizes(
        self, arrays: Sequence[pa.Array], rows: Sequence[int], places: Sequence[int]
    ) -> Mapping[int, Sequence[int]]:
        if not rows:
            return {}
        sought = pa.table({f"c{place}": array.take(rows) for place, array in enumerate(arrays)})
        return self._lookup.stored_sizes(sought, places)

    def _recall(self, keys: Sequence[str], suffix: str) -> dict[str, SourceProgress]:
        """Only a flush that went past one of these events can matter to it."""
        lowest: dict[str, int] = {}
        start = 0
        for part in self._flush_events.parts:
            first = min(self._ranks[start : (start := start + len(part.events))])
            lowest[part.source] = min(first, lowest.get(part.source, first))
        recalled = {source: SourceProgress() for source in lowest}
        wanted = set[str]()
        for source, ranked in lowest.items():
            for stored in self._lookup.keys_beyond(source + suffix, ranked):
                recalled[source].recall(stored, wanted := wanted or set(keys))
        return recalled

    def _apply_deleted_row_ids(self) -> list[KeyMemory]:
        """An event that comes after the delete of its row id shows which key that delete meant."""
        row_ids = [row_id or "" for row_id in self._row_ids]
        deleted = self._recall(row_ids, BY_ROW_ID)
        if any(known.newest for known in deleted.values()):
            for row in self._order:
                if deleted[self._sources[row]].newest.get(row_ids[row], -1) > self._ranks[row]:
                    self._deletes[row] = True
                    self._unchanged.pop(row, None)
        for row in self._by_row_id:
            newest = deleted[self._sources[row]].newest
            newest[row_ids[row]] = max(self._ranks[row], newest.get(row_ids[row], -1))
        return [known.as_memory(source + BY_ROW_ID) for source, known in deleted.items() if known.newest]

    def _gather(
        self, folds: Sequence[Fold], columns: Sequence[Column], arrays: Mapping[str, pa.Array]
    ) -> tuple[pa.Table, list[int], dict[int, list[int]]]:
        """The changes, the row that each is from, and by a change's position the columns that it keeps."""
        winners = list(chain.from_iterable(fold.winners.values() for fold in folds))
        delete = Action.DELETE.value
        upsert = Action.UPSERT.value
        actions = [delete if self._deletes[row] else upsert for row in winners]
        places = {folded(column.name): place for place, column in enumerate(columns)}
        lenders: defaultdict[int, dict[int, int]] = defaultdict(dict)
        kept: dict[int, list[int]] = {}
        positions = {row: at for at, row in enumerate(winners)} if any(f.borrowed for f in folds) else {}
        for fold in folds:
            for key, borrowed in fold.borrowed.items():
                at = positions[fold.winners[key]]
                lent = {places[name]: row for name, row in borrowed.items() if name in places}
                if key in fold.patches:
                    actions[at] = Action.PATCH.value
                    lent = dict.fromkeys(places.values(), KEPT) | lent
                kept[at] = [place for place, row in lent.items() if row == KEPT]
                for place, row in lent.items():
                    if row != KEPT:
                        lenders[place][at] = row
        indices = pa.array(winners, pa.int64())
        kept_lists = (
            pa.array(list(map(kept.get, range(len(winners)))), _POSITIONS)
            if kept
            else pa.nulls(len(winners), _POSITIONS)
        )
        taken = []
        for place, column in enumerate(columns):
            own = (
                [lenders[place].get(at, row) for at, row in enumerate(winners)]
                if place in lenders
                else indices
            )
            taken.append(arrays[column.name].take(own))
        taken += [
            pa.array(actions, pa.int32()),
            kept_lists,
            pa.array(self._ceilings(), pa.int64()).take(indices),
        ]
        return pa.table(taken, names=[f"c{place}" for place in range(len(taken))]), winners, kept

    def _ceilings(self) -> list[int]:
        """After a reset, a `_sequence` above all that has been forgotten must be from the old numbering."""
        ceilings = {}
        for (source, epoch), forgotten in self._forgotten.items():
            highest = forgotten if epoch else MAX_SEQUENCE
            ceilings[source, epoch] = NO_CEILING if highest is None else highest
        return self._for_rows(self._flush_events.of_parts(lambda part: ceilings[part.source, part.epoch]))

    def _refuse_incomplete(
        self, folds: Sequence[Fold], rows: pa.Table, winners: Sequence[int], columns: Sequence[Column]
    ) -> bool:
        """Refuse the changes that need a row which the table lacks. Returns whether there were any."""
        # By a winner, a column whose value it takes from the table, and one that it takes from a delete.
        kept: dict[int, str] = {}
        lost: dict[int, str] = {}
        required = {folded(column.name) for column in columns if not column.nullable}
        for fold in folds:
            for key, borrowed in fold.borrowed.items():
                winner = fold.winners[key]
                is_patch = key in fold.patches
                if self._deletes[winner] and not is_patch:
                    continue
                is_update = (
                    self._flush_events.events[self._origins[winner]].operation == "UPDATE" and not is_patch
                )
                for name, lender in borrowed.items():
                    # An insert says that the row is new, so what it leaves out is null.
                    if not is_update and name not in required:
                        continue
                    if lender == KEPT and not is_patch:
                        kept[winner] = name
                    elif lender != KEPT and self._deletes[lender]:
                        lost[winner] = name
        forgotten = self._forgotten_upserts(winners)
        asked = (
            [at for at, row in enumerate(winners) if row in kept or row in forgotten]
            if kept or forgotten
            else []
        )
        matched = self._lookup.stored_sizes(rows.take(asked), ()) if asked else {}
        missing = {winners[at] for position, at in enumerate(asked) if position not in matched}
        self._refuse_forgotten(missing & forgotten)
        self._refuse_lacking(lost | {row: kept[row] for row in missing - forgotten})
        return bool(missing or lost)

    def _forgotten_upserts(self, winners: Sequence[int]) -> set[int]:
        """The winners that are older than what the table has forgotten, which may include their delete."""
        if not any(self._forgotten.values()):
            return set()
        return {row for row in winners if not self._deletes[row] and self._is_forgotten(row)}

    def _is_forgotten(self, row: int) -> bool:
        epoch, sequence = split_rank(self._ranks[row])
        return sequence < (self._forgotten[self._sources[row], epoch] or 0)

    def _name_of(self, row: int) -> tuple[str, str]:
        return self._sources[row], self._keys[row]

    def _refuse_forgotten(self, winners: Collection[int]) -> None:
        """Each winner, and with it the row's other events, which would win in turn."""
        names = set(map(self._name_of, winners))
        for row in self._order if names else ():
            if self._name_of(row) in names and not self._deletes[row] and self._is_forgotten(row):
                self._flush_events.refuse(self._origins[row], _FORGOTTEN, in_doubt=True)

    def _refuse_lacking(self, faults: Mapping[int, str]) -> None:
        """Each winner, and with it the row's other events that lack the column, which would fail in turn."""
        lacking = {self._name_of(row): name for row, name in faults.items()}
        for row in chain(faults, self._unchanged) if faults else ():
            name = lacking.get(self._name_of(row))
            if name and (row in faults or name in self._unchanged[row]):
                self._flush_events.refuse(
                    self._origins[row], _NOTHING_TO_KEEP.format(name), name, awaits_row=True
                )
