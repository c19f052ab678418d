"""Appends a flush's events to a log table."""

from collections.abc import Collection
from contextlib import suppress

import pyarrow as pa
from pyspark.sql import functions as F

from catalog_store.capture.rows.flush_events import FlushEvents
from catalog_store.capture.rows.log import SOUGHT_COLUMNS, possible_repeats
from catalog_store.formats.base import NeedsSparkError, Table
from engine.context import JobContext
from engine.formats import in_arrow, in_spark
from engine.spark import sql
from engine.staging import stage, staged_value

_IS_LOGGED = """
    t._source <=> s._source AND t._source_row_id <=> s._source_row_id AND t._operation <=> s._operation
    AND t._sequence BETWEEN s.lowest AND s.highest AND (s._timestamp IS NULL OR t._timestamp = s._timestamp)
    AND (t._source_epoch IS NULL OR t._source_epoch = s._source_epoch)
"""


class LogTable:
    def __init__(self, context: JobContext, table: Table) -> None:
        self._context = context
        self._table = table

    def repeats(self, flush_events: FlushEvents) -> Collection[int]:
        """Return the indices of the events that the table has, though the intake no longer knew them."""
        flushes = self._context.catalog.capture.flushes
        scope = self._context.claim.scope
        old = possible_repeats(
            flush_events,
            lambda source, epoch: flushes.highest_fading(scope, source, epoch),
            self._table.tabular.created_at,
        )
        if not len(old) or self._table.branch_head(None) is None:
            return ()
        whole = in_spark(self._context, self._table)
        named = [f"c{at} AS {sql.name(column.name)}" for at, column in enumerate(SOUGHT_COLUMNS)]
        sought = stage(self._context, old, SOUGHT_COLUMNS).selectExpr(*named).alias("s")
        found = whole.read(whole.head()).alias("t").join(F.broadcast(sought), F.expr(_IS_LOGGED))
        return set(found.select("s.index").distinct().toArrow()[0].to_pylist())

    def append(self, rows: pa.Table) -> None:
        with suppress(NeedsSparkError):
            in_arrow(self._context, self._table).append(rows)
            return
        columns = self._table.schema().columns
        values = (
            f"{staged_value(at, column)} AS {sql.name(column.name)}" for at, column in enumerate(columns)
        )
        in_spark(self._context, self._table).append(stage(self._context, rows, columns).selectExpr(*values))
