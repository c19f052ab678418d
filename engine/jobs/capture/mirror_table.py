"""Applies a mirror table's changes, and answers what planning them needs to know of the table.

Each step runs in an Arrow task where its plan is small, and otherwise on Spark's own reader and writer.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from catalog_store.capture.model.tables import ROW_ID, SEQUENCE, SOURCE
from catalog_store.capture.rows.doubtful_nulls import text_sizes
from catalog_store.capture.rows.keys import PrimaryKey, RowName
from catalog_store.capture.rows.mirror import Changes
from catalog_store.formats.base import NeedsSparkError, Table
from catalog_store.formats.merging import KeyIndex
from catalog_store.model.types import Column
from catalog_store.rows.arrays import field_values
from catalog_store.rows.json.encoding import json_objects
from engine.context import JobContext
from engine.formats import in_arrow
from engine.jobs.capture.merge import SparkMirror
from engine.jobs.capture.mirror_rules import MirrorRules, Truncated


class MirrorTable:
    def __init__(self, context: JobContext, table: Table, truncated: Mapping[str, int]) -> None:
        """`truncated` has, by source, the rank below which this flush deletes its rows."""
        self._context = context
        self._table = table
        self._flushes = context.catalog.capture.flushes
        self._scope = context.claim.scope
        self._columns = table.schema().columns
        self._has_rows = table.branch_head(None) is not None
        cuts = {
            source: Truncated(floor, self._flushes.furthest(self._scope, source) or 0)
            for source, floor in truncated.items()
            if self._has_rows
        }
        self._truncates = bool(cuts)
        self._rules = MirrorRules(table.schema(), cuts)
        self._in_spark = SparkMirror(context, table, self._rules)

    def keys_beyond(self, source: str, ranked: int) -> Iterable[bytes]:
        return self._flushes.keys_beyond(self._scope, source, ranked)

    def highest_forgotten(self, source: str, epoch: int) -> int | None:
        return self._flushes.highest_forgotten(self._scope, source, epoch)

    def primary_key(self) -> PrimaryKey | None:
        names = self._table.schema().primary_key
        return PrimaryKey(self._columns, names, self._find_rows) if names else None

    def sequences_of(self, names: Collection[RowName]) -> Mapping[RowName, int]:
        return {(source, row_id): sequence for source, row_id, sequence in self._look_up(names)}

    def stored_sizes(self, rows: pa.Table, places: Sequence[int]) -> Mapping[int, Sequence[int]]:
        if not self._has_rows:
            return {}
        key = self._rules.key()
        with suppress(NeedsSparkError):
            tops = (rows.column(self._rules.places[chain[0].name]).combine_chunks() for chain in key)
            sought = list(map(field_values, tops, key))
            found = in_arrow(self._context, self._table).look_up(key, sought, places, self._rules.stays())
            positions, *values = (column.combine_chunks() for column in found.columns)
            sizes = map(text_sizes, values, (self._columns[place] for place in places))
            matched = {position: rest for position, *rest in zip(positions.to_pylist(), *sizes, strict=True)}
            # Rows of one key are all answered under the first.
            firsts = KeyIndex(sought).find(sought).to_pylist()
            return {position: matched[first] for position, first in enumerate(firsts) if first in matched}
        return {position: rest for position, *rest in _as_tuples(self._in_spark.sizes(rows, places).columns)}

    def apply(self, changes: Changes) -> None:
        if not len(changes.rows) and not self._truncates:
            return
        merge = self._rules.merge(changes.kept)
        with suppress(NeedsSparkError):
            in_arrow(self._context, self._table).merge(changes.rows, merge)
            return
        self._in_spark.merge(changes.rows, merge)

    def _find_rows(self, names: Collection[RowName]) -> Iterable[tuple[str, str, int, str]]:
        return self._look_up(names, list({chain[0].name: chain[0] for chain in self._rules.key()}.values()))

    def _look_up(self, names: Collection[RowName], as_json: Sequence[Column] = ()) -> Iterable[Any]:
        """Return the source, row id and sequence of each of these rows that the table has, then any columns as JSON."""
        if not names or not self._has_rows:
            return ()
        sought = [pa.array(part, pa.string()) for part in zip(*names, strict=True)]
        with suppress(NeedsSparkError):
            places = [self._rules.places[column.name] for column in (SOURCE, ROW_ID, SEQUENCE, *as_json)]
            key = [(self._columns[place],) for place in places[:2]]
            found = in_arrow(self._context, self._table).look_up(key, sought, places, self._rules.stays())
            _, sources, row_ids, sequences, *more = (column.combine_chunks() for column in found.columns)
            texts = [json_objects(more, as_json, int64_as_string=False)] if more else []
            return _as_tuples([sources, row_ids, sequences.fill_null(0), *texts])
        return _as_tuples(self._in_spark.look_up(sought, as_json).columns)


def _as_tuples(columns: Sequence[Any]) -> Iterable[Any]:
    return zip(*(column.to_pylist() for column in columns), strict=True)
