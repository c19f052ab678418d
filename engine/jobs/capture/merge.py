"""Applies a mirror table's changes, and answers what planning them needs to know of the table."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pyarrow as pa
from pyspark.sql import Column as SparkColumn
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from catalog_store.capture.model.ordering import split_rank
from catalog_store.capture.model.tables import ROW_ID, SEQUENCE, SOURCE
from catalog_store.capture.rows.keys import PrimaryKey, RowName
from catalog_store.capture.rows.mirror import CONTROL_COLUMNS, NO_CEILING, Action, Changes
from catalog_store.formats.base import Table
from catalog_store.model import types
from catalog_store.model.paths import resolve_path
from catalog_store.model.types import Column
from engine.context import JobContext
from engine.formats import in_spark
from engine.formats.base import Merge
from engine.jobs.capture.staging import stage, staged_value
from engine.spark import sql
from engine.spark.conditions import any_of

_EXACT_TIMES = {
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}


class MirrorTable:
    def __init__(self, context: JobContext, table: Table, truncated: Mapping[str, int]) -> None:
        """`truncated` has, by source, the rank below which this flush deletes its rows."""
        self._context = context
        self._table = table
        self._flushes = context.catalog.capture.flushes
        self._scope = context.claim.scope
        self._truncated = truncated

    def keys_beyond(self, source: str, ranked: int) -> Iterable[bytes]:
        return self._flushes.keys_beyond(self._scope, source, ranked)

    def highest_forgotten(self, source: str, epoch: int) -> int | None:
        return self._flushes.highest_forgotten(self._scope, source, epoch)

    def primary_key(self) -> PrimaryKey | None:
        schema = self._table.schema()
        return PrimaryKey(schema.columns, schema.primary_key, self._find_rows) if schema.primary_key else None

    def _find_rows(self, names: Collection[RowName]) -> Iterable[tuple[str, str, int, str]]:
        key = F.struct(*{sql.name(chain[0].name) for chain in self._key_chains()})
        return self._look_up(names, F.to_json(key, _EXACT_TIMES))

    def sequences_of(self, names: Collection[RowName]) -> Mapping[RowName, int]:
        return {(source, row_id): sequence for source, row_id, sequence in self._look_up(names)}

    def _look_up(self, names: Collection[RowName], *more: SparkColumn) -> Iterable[Any]:
        """The source, row id and sequence of each of these rows that the table has, and then `more`."""
        if not names or self._table.branch_head(None) is None:
            return ()
        columns = (SOURCE, ROW_ID)
        sought = stage(self._context, pa.table(list(zip(*names, strict=True)), ["c0", "c1"]), columns)
        rows = self._rows().join(
            F.broadcast(sought.toDF(SOURCE.name, ROW_ID.name)), [c.name for c in columns], "semi"
        )
        found = rows.select(SOURCE.name, ROW_ID.name, F.coalesce(SEQUENCE.name, F.lit(0)), *more)
        found = found.toDF(*(f"c{at}" for at in range(len(found.columns))))
        return zip(*(column.to_pylist() for column in found.toArrow().columns), strict=True)

    def unmatched(self, changes: pa.Table) -> Collection[int]:
        if self._table.branch_head(None) is None:
            return range(len(changes))
        columns = (*self._table.schema().columns, *CONTROL_COLUMNS, Column("position", types.INT64))
        numbered = changes.append_column("position", pa.array(range(len(changes)), pa.int64()))
        rows = stage(self._context, numbered, columns).alias("s")
        missing = rows.join(self._rows().alias("t"), F.expr(self._same_row("t")), "anti")
        return missing.select(f"c{len(columns) - 1}").toArrow()[0].to_pylist()

    def apply(self, changes: Changes) -> None:
        has_rows_to_truncate = bool(self._truncated) and self._table.branch_head(None) is not None
        if len(changes.rows):
            self._merge(changes, truncates=has_rows_to_truncate)
        elif has_rows_to_truncate:
            in_spark(self._context, self._table).delete(self._is_truncated(""))

    def _merge(self, changes: Changes, *, truncates: bool) -> None:
        columns = self._table.schema().columns
        places = self._places()
        target = in_spark(self._context, self._table)
        t = target.qualifier()
        action, kept, ceiling = (f"s.c{len(columns) + place}" for place in range(len(CONTROL_COLUMNS)))
        superseded = (
            f"{t}.{SOURCE.name} = s.c{places[SOURCE.name]} "
            f"AND {t}.{SEQUENCE.name} > s.c{places[SEQUENCE.name]} AND {t}.{SEQUENCE.name} <= {ceiling}"
        )
        is_newer = f"NOT coalesce({superseded}, FALSE)"
        given = {
            sql.name(column.name): staged_value(place, column, "s.") for place, column in enumerate(columns)
        }
        updates = {
            name: f"IF(array_contains({kept}, {place}), {t}.{name}, {value})"
            if place in changes.kept
            else value
            for place, (name, value) in enumerate(given.items())
        }
        merge = Merge(
            self._same_row(t),
            updates,
            given,
            delete_if=f"{action} = {Action.DELETE} AND {is_newer}",
            update_if=f"{action} = {Action.PATCH} OR ({action} = {Action.UPSERT} AND {is_newer})",
            insert_if=f"{action} = {Action.UPSERT}",
            delete_unmatched_if=self._is_truncated(f"{t}.") if truncates else None,
        )
        rows = stage(self._context, changes.rows, (*columns, *CONTROL_COLUMNS))
        read = [*(chain[0] for chain in self._key_chains()), *(columns[place] for place in changes.kept)]
        # The last column is the row's `ceiling`.
        target.merge_few(rows, merge, read=read, true_of_all=f"{rows.columns[-1]} >= {NO_CEILING}")

    def _rows(self) -> DataFrame:
        """Without those that this flush truncates."""
        whole = in_spark(self._context, self._table)
        rows = whole.read(whole.head())
        return rows.where(f"NOT coalesce({self._is_truncated('')}, FALSE)") if self._truncated else rows

    def _is_truncated(self, qualifier: str) -> str:
        sequence = qualifier + SEQUENCE.name
        conditions = []
        for source, floor in self._truncated.items():
            epoch, lowest = split_rank(floor)
            is_older = f"{sequence} < {lowest}L"
            reached_epoch, reached = split_rank(self._flushes.furthest(self._scope, source) or 0)
            if epoch and reached_epoch <= epoch:
                # After a reset, a sequence above all that has come since must be from the old numbering.
                is_older += f" OR {sequence} > {reached if reached_epoch == epoch else -1}L"
            conditions.append(f"({qualifier}{SOURCE.name} = {sql.text(source)} AND ({is_older}))")
        return any_of(conditions)

    def _places(self) -> dict[str, int]:
        return {column.name: place for place, column in enumerate(self._table.schema().columns)}

    def _key_chains(self) -> list[tuple[Column, ...]]:
        schema = self._table.schema()
        names = schema.primary_key or (SOURCE.name, ROW_ID.name)
        return [resolve_path(schema.columns, name, field="primary_key").chain for name in names]

    def _same_row(self, table: str) -> str:
        places = self._places()
        return " AND ".join(
            f"{table}.{sql.column(chain)} = "
            + ".".join((f"s.c{places[chain[0].name]}", *(sql.name(f.name) for f in chain[1:])))
            for chain in self._key_chains()
        )
