"""A mirror's look-ups and changes on Spark's own reader and writer."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from catalog_store.capture.model.tables import ROW_ID, SEQUENCE, SOURCE
from catalog_store.capture.rows.mirror import CONTROL_COLUMNS, NO_CEILING
from catalog_store.formats.base import Table
from catalog_store.formats.merging import RowMerge, Term
from catalog_store.model import types
from catalog_store.model.types import Column
from engine.context import JobContext
from engine.formats import in_spark
from engine.formats.base import Merge
from engine.jobs.capture.mirror_rules import MirrorRules
from engine.spark import sql, ticks
from engine.spark.terms import spell
from engine.staging import stage, staged_value

_EXACT_TIMES = {
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}


class SparkMirror:
    def __init__(self, context: JobContext, table: Table, rules: MirrorRules) -> None:
        self._context = context
        self._table = table
        self._rules = rules
        self._columns = table.schema().columns

    def look_up(self, sought: Sequence[pa.Array], as_json: Sequence[Column]) -> pa.Table:
        """Return the source, row id and sequence of the rows with these names, and then any columns as JSON."""
        names = [SOURCE.name, ROW_ID.name]
        staged = stage(self._context, pa.table(sought, ["c0", "c1"]), (SOURCE, ROW_ID))
        rows = self._rows().join(F.broadcast(staged.toDF(*names)), names, "semi")
        selected = [*map(F.col, names), F.coalesce(SEQUENCE.name, F.lit(0))]
        if as_json:
            values = [
                (one.name, sql.on_leaves(sql.name(one.name), one.type, ticks.AS_TEXT)) for one in as_json
            ]
            selected.append(F.to_json(F.expr(sql.struct(values)), _EXACT_TIMES))
        return rows.select(*selected).toDF(*(f"c{at}" for at in range(len(selected)))).toArrow()

    def sizes(self, rows: pa.Table, places: Sequence[int]) -> pa.Table:
        """Return the position of each row whose key the table has, and then the sizes of its values there."""
        width = len(self._columns)
        numbered = pa.table(
            [*rows.columns[:width], pa.array(range(len(rows)), pa.int64())],
            [f"c{place}" for place in range(width + 1)],
        )
        staged = stage(self._context, numbered, (*self._columns, Column("position", types.INT64))).alias("s")
        matched = staged.join(self._rows().alias("t"), F.expr(self._same_row("t")))
        sizes = (
            f"coalesce(octet_length(CAST(t.{sql.name(self._columns[place].name)} AS STRING)), 0) AS c{place}"
            for place in places
        )
        return matched.selectExpr(f"s.c{width}", *sizes).toArrow()

    def merge(self, changes: pa.Table, rules: RowMerge) -> None:
        columns = self._columns
        target = in_spark(self._context, self._table)
        if not len(changes):
            target.delete(spell(rules.delete_unmatched_if, columns))
            return
        t = target.qualifier()

        def spelled(term: Term) -> str:
            return spell(term, columns, f"{t}.")

        given = {
            sql.name(column.name): staged_value(place, column, "s.") for place, column in enumerate(columns)
        }
        updates = {
            name: f"IF({spelled(rules.keep_if[place])}, {t}.{name}, {value})"
            if place in rules.keep_if
            else value
            for place, (name, value) in enumerate(given.items())
        }
        truncates = rules.delete_unmatched_if is not False
        merge = Merge(
            self._same_row(t),
            updates,
            given,
            delete_if=spelled(rules.delete_if),
            update_if=spelled(rules.update_if),
            insert_if=spelled(rules.insert_if),
            delete_unmatched_if=spelled(rules.delete_unmatched_if) if truncates else None,
        )
        rows = stage(self._context, changes, (*columns, *CONTROL_COLUMNS))
        read = [*(chain[0] for chain in rules.key), *(columns[place] for place in rules.keep_if)]
        # The last column is the row's `ceiling`.
        target.merge_few(rows, merge, read=read, true_of_all=f"{rows.columns[-1]} >= {NO_CEILING}")

    def _rows(self) -> DataFrame:
        """Return the table's rows, without those that this flush truncates."""
        whole = in_spark(self._context, self._table)
        return whole.read(whole.head()).where(spell(self._rules.stays(), self._columns))

    def _same_row(self, table: str) -> str:
        return " AND ".join(
            f"{table}.{sql.column(chain)} = "
            + ".".join((f"s.c{self._rules.places[chain[0].name]}", *(sql.name(f.name) for f in chain[1:])))
            for chain in self._rules.key()
        )
