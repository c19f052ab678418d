"""Refuses the events that a mirror could only apply by guessing. See `events.Check`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from catalog_store.capture.model.events import Check, Event
from catalog_store.capture.model.ordering import SourceProgress, rank
from catalog_store.capture.rows.flush_events import FlushEvents, indices_of
from catalog_store.capture.rows.keys import RowName
from catalog_store.rows.problems import shown

_KEY_CHECKS = Check.NEW_KEY | Check.UNIQUE_IN_SNAPSHOT
BY_ITS_ID = "To apply it as its source's newest change, replay it by its id."
_OVERRULED = (
    "Its position is behind a change that has been applied, and nothing shows that it is older. If the source's "
    f"positions have started again, reset the source. {BY_ITS_ID}"
)
_SHARED_KEY = (
    "Another row has the id {}, which was taken for the key since none was given. If the key has more columns, "
    "name them in `key`, drop the table and take a new snapshot. If the source was truncated, have Debezium send "
    f"truncates. {BY_ITS_ID}"
)
_UNSEEN_MOVE = (
    "It updates a row that this tenant lacks. If the row has moved here, its old tenant still has it: delete it "
    "there, and put the tenant's column in the source's replica identity, so that moves are seen. "
    f"{BY_ITS_ID}"
)
_MADE_UP_KEY = (
    "It deletes a row that the table lacks, by a key that has a zero or a column's default. Debezium sends those "
    "for columns outside the source's replica identity, and then the row that was meant is still here: name the "
    "source's primary key in `key`, drop the table and take a new snapshot. If the key is right, delete this letter."
)

# As `MirrorLookup.stored_sizes`, of the flush's rows with these indices.
StoredSizes = Callable[[Sequence[int], Sequence[int]], Mapping[int, Sequence[int]]]


class Change(NamedTuple):
    """These sort in the order that their source made them."""

    source: str
    rank: int
    row: int
    key: str
    is_delete: bool

    @property
    def name(self) -> RowName:
        return self.source, self.key


def refuse_overruled(
    flush_events: FlushEvents,
    keys: Sequence[str],
    recalled: Mapping[str, SourceProgress],
    floor_of: Callable[[str, int], int],
) -> None:
    """`floor_of` a source and epoch is the rank below which the table may have forgotten a key's last change."""
    if not flush_events.asks_for(Check.NOT_OVERRULED):
        return
    newest: dict[RowName, int] = {}
    for index, (event, part) in enumerate(
        zip(flush_events.events, flush_events.of_parts(lambda p: p), strict=True)
    ):
        if index in flush_events.refused:
            continue
        name = (part.source, keys[index])
        ranked = rank(part.epoch, event.sequence)
        before = max(newest.get(name, 0), recalled[part.source].newest.get(keys[index], 0))
        if event.checks & Check.NOT_OVERRULED and ranked < max(before, floor_of(part.source, part.epoch)):
            flush_events.refuse(index, _OVERRULED, in_doubt=True)
        else:
            newest[name] = max(ranked, before)


def refuse_doubtful_truncates(flush_events: FlushEvents) -> None:
    """Any other has been taken out of the events before."""
    for index in indices_of("TRUNCATE", flush_events.operations):
        flush_events.refuse(index, _OVERRULED, in_doubt=True)


def refuse_missing_rows(
    flush_events: FlushEvents, changes: Iterable[Change], stored_sizes: StoredSizes
) -> None:
    """`changes` are those that the table is not already past."""
    if not flush_events.asks_for(Check.ROW_EXISTS):
        return
    row_exists = Check.ROW_EXISTS.value
    asking = {index for index, event in enumerate(flush_events.events) if event.checks & row_exists}
    histories: defaultdict[RowName, list[int]] = defaultdict(list)
    for change in sorted(changes):
        histories[change.name].append(change.row)
    unproven = [rows for rows in histories.values() if rows[0] in asking]
    stored = stored_sizes([rows[0] for rows in unproven], ())
    for position, rows in enumerate(unproven):
        for row in () if position in stored else takewhile(asking.__contains__, rows):
            if flush_events.operations[row] == "DELETE":
                flush_events.refuse(row, _MADE_UP_KEY, awaits_row=True)
            else:
                flush_events.refuse(row, _UNSEEN_MOVE, in_doubt=True)


def refuse_shared_keys(
    flush_events: FlushEvents,
    recalled: Mapping[str, SourceProgress],
    sequences_of: Callable[[Collection[RowName]], Mapping[RowName, int]],
) -> None:
    """`sequences_of` looks rows up in the table, and gives the `_sequence` of those that it has."""
    events = flush_events.events
    if not flush_events.asks_for(_KEY_CHECKS):
        return
    by_row: defaultdict[RowName, list[int]] = defaultdict(list)
    for index, (part, row_id) in enumerate(
        zip(flush_events.of_parts(lambda p: p), flush_events.row_ids(), strict=True)
    ):
        if row_id is None or index in flush_events.refused:
            continue
        # A replayed insert that an applied delete overrules holds no key.
        if rank(part.epoch, events[index].sequence) >= recalled[part.source].newest.get(row_id, 0):
            by_row[part.source, row_id].append(index)
    with_checks = {checks for checks in {event.checks for event in events} if checks & _KEY_CHECKS}
    checked = [
        name for name, indices in by_row.items() if any(events[at].checks in with_checks for at in indices)
    ]
    in_table = sequences_of(checked)
    for name in checked:
        # The sequence of the row that has the key, or None while there is none.
        holder = in_table.get(name)
        indices = sorted(_without_rereads(events, by_row[name]), key=lambda index: events[index].sequence)
        for index in indices:
            event = events[index]
            if holder is not None and holder > event.sequence:
                continue
            clash = Check.UNIQUE_IN_SNAPSHOT if holder == event.sequence else Check.NEW_KEY
            if holder is not None and holder >= event.checked_from and event.checks & clash:
                # The delete between two inserts may yet come, unless something later has already.
                may_wait = clash == Check.NEW_KEY and index == indices[-1]
                flush_events.refuse(
                    index, _SHARED_KEY.format(shown(name[1])), in_doubt=True, awaits_row=may_wait
                )
            else:
                holder = None if event.operation == "DELETE" else event.sequence


def _without_rereads(events: Sequence[Event], indices: Sequence[int]) -> Iterator[int]:
    """Leave out, of one row's events, those that an insert of their own transaction came before and overrules.

    Debezium fetches large values anew when it reads a change again, so that may differ from its first coming.
    """
    inserted: dict[float, int] = {}
    for index in indices:
        event = events[index]
        if event.timestamp is not None and event.operation != "DELETE":
            if event.sequence < inserted.get(event.timestamp, 0):
                continue
            # An insert that lacks a large value is kept as an update.
            if event.operation == "INSERT" or event.checks & Check.NEW_KEY:
                inserted[event.timestamp] = event.sequence
        yield index
