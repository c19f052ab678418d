"""Keeps one row for each key, and rewrites only the files that hold the others."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from catalog_store.formats.base import LiveFile, Table
from catalog_store.jobs.kinds import CommitResult
from catalog_store.maintenance.job_kinds import DeduplicationParameters
from catalog_store.maintenance.model.compaction import batches, by_partition
from catalog_store.maintenance.model.duplicates import ANY, Deduplication, bind_deduplication
from catalog_store.maintenance.model.policy import BIN_PACKING
from engine.context import JobContext
from engine.formats import rewriter_of
from engine.formats.rewriter import Rewriter
from engine.jobs.maintenance.arrange import Arrangement
from engine.jobs.maintenance.write_order import WriteOrder
from engine.spark import sql


def run(context: JobContext, parameters: DeduplicationParameters) -> CommitResult:
    def change(table: Table) -> None:
        with rewriter_of(context, table) as rewriter:
            _deduplicate(rewriter, bind_deduplication(parameters, table.schema()))

    return context.write(change)


def _deduplicate(rewriter: Rewriter, rule: Deduplication) -> None:
    context = rewriter.context
    context.note_result(duplicates_removed=0, files_rewritten=0)
    if not rewriter.files:
        return
    target = context.catalog.maintenance.policies.in_force(
        rewriter.maintenance
    ).compaction.target_file_size_bytes
    order = WriteOrder(rewriter, rule, target)
    duplicates = rewriter.persisted(_duplicates(rewriter, rule, order, target))
    if not (files := _files_of(rewriter, duplicates)):
        return
    if rule.keep != ANY:
        duplicates = _with_ties_settled(rewriter, order, duplicates, files, target)
    turn = Window.partitionBy(*order.key).orderBy(F.desc("may_stay"), *rewriter.place)
    numbered = duplicates.withColumn("turn", F.row_number().over(turn))
    surplus = rewriter.persisted(numbered.where("turn > 1").select(*rewriter.place))

    counts = sorted(surplus.groupBy(rewriter.place[0]).count().collect())
    arrangement = Arrangement(rewriter, BIN_PACKING, rewriter.table.definition().sort_by, target)
    for batch in batches(by_partition(rewriter.files[place] for place, _ in counts), target):
        rows = rewriter.read_with_places(batch.files, target).join(surplus, list(rewriter.place), "left_anti")
        rewriter.replace(batch.files, arrangement.shuffled(rows, batch), target)
    context.note_result(duplicates_removed=sum(count for _, count in counts), files_rewritten=len(counts))
    rewriter.commit(changes_rows=True)


def _duplicates(rewriter: Rewriter, rule: Deduplication, order: WriteOrder, target: int) -> DataFrame:
    """The key and place of each row that shares its key, and whether by `order_by` it `may_stay`.

    A null equals nothing, so a row with one in its key is no duplicate.
    """
    rank = F.expr(sql.column(rule.order_by.chain)) if rule.order_by else F.lit(0)
    rows = rewriter.read_with_places(rewriter.files, target)
    rows = rows.select(*order.key_values, *rewriter.place, rank.alias("rank"))
    rows = rows.where(" AND ".join(f"{column} IS NOT NULL" for column in order.key))
    same_key = Window.partitionBy(*order.key)
    rows = rows.withColumn("copies", F.count("*").over(same_key))
    rows = rows.withColumn("may_stay", F.col("rank").eqNullSafe(F.max("rank").over(same_key)))
    return rows.where("copies > 1").drop("copies", "rank")


def _with_ties_settled(
    rewriter: Rewriter, order: WriteOrder, duplicates: DataFrame, files: list[LiveFile], target: int
) -> DataFrame:
    """Of a key's rows that may stay, leave those that equal the one written first or last."""
    contents = rewriter.read_with_places(files, target).select(*rewriter.place, order.content)
    rows = rewriter.persisted(duplicates.join(contents, list(rewriter.place)))
    versions = rows.where("may_stay").groupBy(*order.key, "content").agg(F.count("*").alias("copies"))
    versions = versions.withColumn("rivals", F.count("*").over(Window.partitionBy(*order.key)))
    contested = rewriter.persisted(versions.where("rivals > 1").drop("rivals"))
    if contested.isEmpty():
        return rows
    winners = order.winners(contested, files).withColumnRenamed("content", "winner")
    may_stay = F.expr("may_stay AND (winner IS NULL OR winner = content)")
    return rows.join(winners, order.key, "left").withColumn("may_stay", may_stay)


def _files_of(rewriter: Rewriter, rows: DataFrame) -> list[LiveFile]:
    return [rewriter.files[place] for (place,) in sorted(rows.select(rewriter.place[0]).distinct().collect())]
