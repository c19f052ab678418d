"""Puts the rows of a batch into the tasks, and the order, in which they are written."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from catalog_store.model.maintenance.compaction import Batch, is_oversized
from catalog_store.model.maintenance.policy import BIN_PACKING, HILBERT, Z_ORDER
from catalog_store.model.partitioning import SortField
from engine import sql
from engine.maintenance import curves
from engine.maintenance.rewriter import Rewriter

# Several splits go into each file, so that the files come out even.
_SPLITS_PER_FILE = 8
_LEAST_SPLIT_BYTES = 4096


def split_bytes(target: int) -> int:
    return max(_LEAST_SPLIT_BYTES, target // _SPLITS_PER_FILE)


def arranged(
    rewriter: Rewriter, rows: DataFrame, batch: Batch, strategy: str, order: Sequence[SortField], target: int
) -> DataFrame:
    """Rows that nothing else orders stay in the order that they were written, which deduplication goes by."""
    columns, turn = [sql.name(name) for name in rows.columns], rewriter.spare_name("turn")
    keys = [_sort_key(rewriter.value_of(field.source), field.descending) for field in order]
    stays_put = strategy == BIN_PACKING and batch.is_one_partition
    if stays_put and not any(is_oversized(file, target) for file in batch.files):
        rows = rows.coalesce(batch.outputs)
        return rows.sortWithinPartitions(*keys) if keys else rows

    if strategy in (Z_ORDER, HILBERT):
        place, values = rewriter.spare_name("place"), [rewriter.value_of(field.source) for field in order]
        total_rows = sum(file.rows or 0 for file in batch.files)
        rows = curves.with_place(
            rows, values, place, hilbert=strategy == HILBERT, total_rows=total_rows, files=batch.outputs
        )
        keys = [F.col(place)]
    partition = [F.expr(rewriter.value_of(field)) for field in rewriter.table.definition().partition_by]
    rows, keys = rows.withColumn(turn, F.monotonically_increasing_id()), [*partition, *keys, F.col(turn)]
    if batch.is_one_partition or batch.files[0].partition is None:
        rows = rows.repartitionByRange(batch.outputs, *keys)
    else:
        cores = rewriter.context.session.sparkContext.defaultParallelism
        rows = rows.repartition(min(batch.outputs, max(cores, batch.size // target)), *partition)
    return rows.sortWithinPartitions(*keys).selectExpr(*columns)


def _sort_key(expression: str, descending: bool) -> Column:
    return F.expr(expression).desc() if descending else F.expr(expression).asc()
