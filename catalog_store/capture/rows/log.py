"""A row for each event."""

from collections.abc import Callable, Collection, Sequence

import pyarrow as pa
from msgspec import Raw

from catalog_store.capture.model import tables
from catalog_store.capture.model.events import MAX_SEQUENCE, NULL, Check, Event
from catalog_store.capture.model.ordering import SourceProgress, rank
from catalog_store.capture.model.records import KeyMemory, Part
from catalog_store.capture.rows.column_builder import ColumnBuilder, ColumnLayout
from catalog_store.capture.rows.flush_events import FlushEvents
from catalog_store.model import types
from catalog_store.model.clock import DAY_MS
from catalog_store.model.exact_json import dumps
from catalog_store.model.types import Column
from catalog_store.rows.text_columns import FIRST_DAY, LAST_DAY
from catalog_store.rows.transport import arrow_type

_FIRST_MS = FIRST_DAY * DAY_MS
_END_MS = (LAST_DAY + 1) * DAY_MS
# What an event is looked up by. It has been logged with a sequence from `lowest` to `highest`, if at all.
SOUGHT_COLUMNS = (
    tables.SOURCE,
    tables.EPOCH,
    tables.ROW_ID,
    tables.OPERATION,
    tables.TIMESTAMP,
    Column("lowest", types.INT64),
    Column("highest", types.INT64),
    Column("index", types.INT64),
)


def lay_out_log(flush_events: FlushEvents, layout: ColumnLayout) -> ColumnBuilder:
    images = [event.before if event.operation == "DELETE" else event.after for event in flush_events.events]
    rows = flush_events.decode(images)
    flush_events.parse_json_text(rows, layout.columns)
    builder = ColumnBuilder(rows, layout, flush_events.declared_types(), flush_events.refuse)
    builder.require(lambda _index, _column: False)
    return builder


def log_rows(
    flush_events: FlushEvents,
    builder: ColumnBuilder,
    columns: Sequence[Column],
    repeats: Collection[int],
    created_at: int,
) -> pa.Table:
    """Without the events that are refused, and the `repeats`."""
    events = flush_events.events
    own = {
        tables.SOURCE: flush_events.sources,
        tables.ROW_ID: flush_events.row_ids(),
        tables.SEQUENCE: flush_events.sequences,
        tables.EPOCH: flush_events.of_parts(lambda part: tables.logged_epoch(part.epoch, created_at)),
        tables.OPERATION: flush_events.operations,
        tables.TIMESTAMP: list(map(_microseconds, events)),
        tables.BEFORE: [_text(event.before) for event in events],
        tables.UNCHANGED: [dumps(event.unchanged) if event.unchanged else None for event in events],
        tables.METADATA: [_text(event.metadata) for event in events],
    }
    arrays = builder.arrays | {
        column.name: pa.array(cells, arrow_type(column)) for column, cells in own.items()
    }
    rows = pa.table({column.name: arrays[column.name] for column in columns})
    left_out = {*flush_events.refused, *repeats}
    return rows.filter([index not in left_out for index in range(len(events))]) if left_out else rows


def possible_repeats(
    flush_events: FlushEvents, highest_fading: Callable[[str, int], int | None], created_at: int
) -> pa.Table:
    """The events that are too old for the intake to know, as `SOUGHT_COLUMNS`. A null time matches any."""
    bounds = {origin: highest_fading(*origin) for origin in {(p.source, p.epoch) for p in flush_events.parts}}
    found: list[tuple[object, ...]] = []
    if any(bound is not None for bound in bounds.values()):
        named = zip(
            flush_events.events, flush_events.of_parts(lambda part: part), flush_events.row_ids(), strict=True
        )
        for index, (event, part, row_id) in enumerate(named):
            bound = bounds[part.source, part.epoch]
            if bound is None:
                continue
            named_as = (part.source, tables.logged_epoch(part.epoch, created_at), row_id, event.operation)
            time = _microseconds(event)
            if event.checks & Check.NOT_IN_LOG and time is not None:
                if event.checked_from <= bound:
                    found.append((*named_as, time, event.checked_from, MAX_SEQUENCE, index))
            # A snapshot's rows share one sequence, and with no key nothing tells them apart.
            elif event.sequence + (row_id is None) <= bound:
                found.append((*named_as, None, event.sequence, event.sequence, index))
    kinds = map(arrow_type, SOUGHT_COLUMNS)
    return pa.table({f"c{at}": pa.array([row[at] for row in found], kind) for at, kind in enumerate(kinds)})


def log_memories(parts: Sequence[Part]) -> list[KeyMemory]:
    """How far each source has come. A log needs no keys."""
    furthest: dict[str, int] = {}
    for part in parts:
        reached = rank(part.epoch, max([event.sequence for event in part.events]))
        furthest[part.source] = max(reached, furthest.get(part.source, 0))
    return [SourceProgress({"": reached}).as_memory(source) for source, reached in furthest.items()]


def _text(json: Raw) -> bytes | None:
    return None if json == NULL else bytes(json)


def _microseconds(event: Event) -> int | None:
    timestamp = event.timestamp
    return round(timestamp * 1000) if timestamp is not None and _FIRST_MS <= timestamp < _END_MS else None
