"""A row for each event."""

from collections.abc import Sequence

import pyarrow as pa
from msgspec import Raw

from catalog_store.model.capture import tables
from catalog_store.model.capture.events import NULL, Event
from catalog_store.model.clock import DAY_MS
from catalog_store.model.exact_json import dumps
from catalog_store.model.types import Column
from catalog_store.rows.arrow_types import arrow_type
from catalog_store.rows.capture.arrivals import Arrivals
from catalog_store.rows.capture.sheet import Layout, Sheet
from catalog_store.rows.text_columns import FIRST_DAY, LAST_DAY


def lay_out_log(arrivals: Arrivals, layout: Layout) -> Sheet:
    images = [event.before if event.operation == "DELETE" else event.after for event in arrivals.events]
    sheet = Sheet(arrivals.decode(images), layout, arrivals.declared_types(), arrivals.refuse)
    sheet.require(lambda _index, _column: False)
    return sheet


def log_rows(arrivals: Arrivals, sheet: Sheet, columns: Sequence[Column]) -> pa.Table:
    events = arrivals.events
    own = {
        tables.SOURCE: arrivals.of_parts(lambda part: part.source),
        tables.ROW_ID: arrivals.row_ids(),
        tables.SEQUENCE: [event.sequence for event in events],
        tables.OPERATION: [event.operation for event in events],
        tables.TIMESTAMP: list(map(_microseconds, events)),
        tables.BEFORE: [_text(event.before) for event in events],
        tables.UNCHANGED: [dumps(event.unchanged) if event.unchanged else None for event in events],
        tables.METADATA: [_text(event.metadata) for event in events],
    }
    arrays = sheet.arrays | {
        column.name: pa.array(cells, arrow_type(column)) for column, cells in own.items()
    }
    rows = pa.table({column.name: arrays[column.name] for column in columns})
    return rows.filter([index not in arrivals.refused for index in range(len(events))])


def _text(json: Raw) -> bytes | None:
    return None if json == NULL else bytes(json)


def _microseconds(event: Event) -> int | None:
    known = event.timestamp is not None and FIRST_DAY * DAY_MS <= event.timestamp < (LAST_DAY + 1) * DAY_MS
    return round((event.timestamp or 0) * 1000) if known else None
