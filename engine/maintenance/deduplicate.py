"""Keeps one row for each key, and rewrites only the files that hold the others."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from catalog_store.formats.base import Table
from catalog_store.model.maintenance.compaction import batches, by_partition
from catalog_store.model.maintenance.duplicates import FIRST, Deduplication, bind_deduplication
from catalog_store.model.maintenance.policy import BIN_PACKING
from engine import sql
from engine.context import JobContext, Result
from engine.maintenance.arrange import Arrangement
from engine.maintenance.formats import rewriter_of
from engine.maintenance.rewriter import Rewriter


def run(context: JobContext) -> Result:
    def change(table: Table) -> None:
        with rewriter_of(context, table) as rewriter:
            _deduplicate(rewriter, bind_deduplication(context.parameters, table.schema()))

    return context.write(change)


def _deduplicate(rewriter: Rewriter, rule: Deduplication) -> None:
    context = rewriter.context
    context.note_result(duplicates_removed=0, files_rewritten=0)
    if not rewriter.files:
        return
    target = context.catalog.maintenance.policies.in_force(rewriter.upkeep).compaction.target_file_size_bytes
    surplus = _surplus(rewriter, rule, target).persist()
    context.cleanups.callback(surplus.unpersist)
    if not (counts := sorted(surplus.groupBy(rewriter.place[0]).count().collect())):
        return
    arrangement = Arrangement(rewriter, BIN_PACKING, rewriter.table.definition().sort_by, target)
    for batch in batches(by_partition(rewriter.files[place] for place, _ in counts), target):
        rows = rewriter.read_with_places(batch.files, target).join(surplus, list(rewriter.place), "left_anti")
        rewriter.replace(batch.files, arrangement.shuffled(rows, batch), target)
    context.note_result(duplicates_removed=sum(count for _, count in counts), files_rewritten=len(counts))
    rewriter.commit(changes_rows=True)


def _surplus(rewriter: Rewriter, rule: Deduplication, target: int) -> DataFrame:
    """The place of each row that goes. A null equals nothing, so a row with one in its key stays."""
    key = [sql.column(path.chain) for path in rule.key]
    order = [F.expr(sql.column(rule.order_by.chain)).desc_nulls_last()] if rule.order_by else []
    order += map(F.asc if rule.keep == FIRST else F.desc, rewriter.place)
    turn = F.row_number().over(Window.partitionBy(*map(F.expr, key)).orderBy(*order))
    rows = rewriter.read_with_places(rewriter.files, target)
    rows = rows.where(" AND ".join(f"{column} IS NOT NULL" for column in key))
    return rows.select(*rewriter.place, turn.alias("turn")).where("turn > 1").drop("turn")
