"""Keeps one row for each key, and rewrites only the files that hold the others."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from catalog_store.formats.base import Table
from catalog_store.model.maintenance.compaction import LiveFile, batches, by_partition
from catalog_store.model.maintenance.duplicates import FIRST, Deduplication, bind_deduplication
from catalog_store.model.maintenance.policy import BIN_PACKING
from engine import sql
from engine.context import JobContext, Result
from engine.maintenance.arrange import arranged, split_bytes
from engine.maintenance.formats import rewriter_of
from engine.maintenance.rewriter import Rewriter


def run(context: JobContext) -> Result:
    def change(table: Table) -> None:
        with rewriter_of(context, table) as rewriter:
            _deduplicate(rewriter, bind_deduplication(context.parameters, table.schema()))

    return context.write(change)


def _deduplicate(rewriter: Rewriter, rule: Deduplication) -> None:
    context, table, files = rewriter.context, rewriter.table, rewriter.upkeep.live_files()
    context.note_result(duplicates_removed=0, files_rewritten=0)
    if not files:
        return
    target = context.catalog.maintenance.policies.in_force(rewriter.upkeep).compaction.target_file_size_bytes
    surplus = _surplus(rewriter, files, rule, target).persist()
    context.cleanups.callback(surplus.unpersist)
    counts = {path: count for path, count in surplus.groupBy(rewriter.file_column).count().collect()}
    affected = [file for file in files if file.path in counts]
    for batch in batches(by_partition(affected), target):
        rows = rewriter.read(batch.files, split_bytes=split_bytes(target), located=True)
        rows = _without(rewriter, rows, surplus)
        rewriter.replace(
            batch.files,
            arranged(rewriter, rows, batch, BIN_PACKING, table.definition().sort_by, target),
            target,
        )
    if affected:
        context.note_result(duplicates_removed=sum(counts.values()), files_rewritten=len(affected))
        rewriter.commit(changes_rows=True)


def _surplus(rewriter: Rewriter, files: Sequence[LiveFile], rule: Deduplication, target: int) -> DataFrame:
    """The file and position of each row that goes. A null equals nothing, so a row with one in its key stays."""
    file, position = rewriter.file_column, rewriter.position_column
    ages = pa.table({file: [one.path for one in files], "age": range(len(files))})
    key = [f"{sql.column(path.chain)} AS k{index}" for index, path in enumerate(rule.key)]
    names = [f"k{index}" for index in range(len(key))]
    moment = sql.column(rule.order_by.chain) if rule.order_by else "0"
    rows = rewriter.read(files, split_bytes=split_bytes(target), located=True)
    rows = rows.selectExpr(*key, f"{moment} AS moment", file, position)
    rows = rows.where(" AND ".join(f"{name} IS NOT NULL" for name in names))
    rows = rows.join(F.broadcast(rewriter.context.session.createDataFrame(ages)), file)
    direction = F.asc if rule.keep == FIRST else F.desc
    best_first = Window.partitionBy(*names).orderBy(
        F.desc_nulls_last("moment"), direction("age"), direction(position)
    )
    return rows.withColumn("turn", F.row_number().over(best_first)).where("turn > 1").select(file, position)


def _without(rewriter: Rewriter, rows: DataFrame, surplus: DataFrame) -> DataFrame:
    place = [rewriter.file_column, rewriter.position_column]
    return rows.join(surplus, place, "left_anti").drop(*place)
