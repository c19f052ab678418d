"""Refuses the events whose nulls may stand for a large value which did not change. See `Event.doubtful_nulls`."""

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import chain, pairwise

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.capture.model.events import NULL, Check
from catalog_store.capture.rows.checks import Change, StoredSizes
from catalog_store.capture.rows.flush_events import FlushEvents
from catalog_store.model.types import Column, DecimalType
from catalog_store.rows.json.encoding import plain_text
from catalog_store.rows.names import folded

_IN_DOUBT = (
    "Its null for {!r} may stand for a large value that has not changed, which Debezium cannot send unless the "
    "source's table has REPLICA IDENTITY FULL. If the null is meant, replay it by its id."
)
_NO_DOUBTFUL_NULL = Check.NO_DOUBTFUL_NULL.value
# Postgres stores values apart, largest first, while a row has more bytes than this.
_TOAST_THRESHOLD = 2032
_ARRAY_HEADER_BYTES = 24
# As for `0.0,` in an array of doubles.
_BYTES_PER_CHARACTER = 2


def text_sizes(array: pa.Array, column: Column) -> list[int]:
    """A null's is 0."""
    sizes: list[int] = pc.binary_length(plain_text(array, column.type)).fill_null(0).to_pylist()
    return sizes


def refuse_doubtful_nulls(
    flush_events: FlushEvents,
    changes: Iterable[Change],
    columns: Sequence[Column],
    arrays: Mapping[str, pa.Array],
    stored_sizes: StoredSizes,
) -> None:
    """`changes` are those that the table is not already past."""
    if not (nulls := _places_of_nulls(flush_events, columns)):
        return
    ordered = sorted(changes)
    origins = _origins(flush_events, ordered, nulls)
    places = sorted(set(chain.from_iterable(nulls.values())))
    at_risk = {origin.name: origin.row for origin in origins.values()}
    stored = stored_sizes(list(at_risk.values()), places)
    # By a row's name, the sizes of the values that are known.
    held = {name: dict(zip(places, stored.get(at, ()), strict=False)) for at, name in enumerate(at_risk)}
    given = {place: text_sizes(arrays[columns[place].name], columns[place]) for place in places}
    for change in ordered:
        row = change.row
        # A row that the table lacks, or that has moved from out of sight, may have had any value.
        lost = nulls.get(row, [])
        sizes = held[origins[row].name] if row in origins else {}
        if sizes:
            lost = [place for place in lost if place not in sizes or _is_large(sizes[place], len(columns))]
        elif lost and flush_events.events[row].before != NULL:
            # The old row was logged, so Debezium would have filled a large value in.
            lost = []
        if lost:
            column = columns[lost[0]].name
            flush_events.refuse(row, _IN_DOUBT.format(column), column, in_doubt=True, awaits_row=not sizes)
        elif change.name in held and not change.is_delete:
            kept = set(map(folded, flush_events.events[row].unchanged))
            held[change.name] |= {at: given[at][row] for at in places if folded(columns[at].name) not in kept}


def _places_of_nulls(flush_events: FlushEvents, columns: Sequence[Column]) -> dict[int, list[int]]:
    """By an event's index. A number that fits a decimal is never large."""
    places = {folded(one.name): at for at, one in enumerate(columns) if not isinstance(one.type, DecimalType)}
    found = {
        index: [places[name] for name in map(folded, event.doubtful_nulls) if name in places]
        for index, event in enumerate(flush_events.events)
        if event.doubtful_nulls
    }
    return {index: some for index, some in found.items() if some}


def _origins(
    flush_events: FlushEvents, changes: Sequence[Change], doubtful: Container[int]
) -> dict[int, Change]:
    """By a doubtful row, the change whose key has its old values: itself, or the delete of a key that changed."""
    updates = {
        one.row: one
        for one in changes
        if one.row in doubtful and flush_events.operations[one.row] == "UPDATE"
    }
    moves = {
        one.row: earlier
        for earlier, one in pairwise(changes)
        if one.row in doubtful and earlier.is_delete and earlier.source == one.source
    }
    events = flush_events.events
    return {row: one for row, one in (moves | updates).items() if not events[row].checks & _NO_DOUBTFUL_NULL}


def _is_large(text_size: int, width: int) -> bool:
    """Return whether a row of values that are all this large would pass the threshold."""
    stored_size = _ARRAY_HEADER_BYTES + _BYTES_PER_CHARACTER * text_size
    return text_size > 0 and width * stored_size > _TOAST_THRESHOLD
