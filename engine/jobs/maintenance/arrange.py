"""Puts the rows of a batch into the tasks, and the order, in which they are written."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from catalog_store.maintenance.model.compaction import CompactionBatch, is_oversized
from catalog_store.maintenance.model.policy import BIN_PACKING, HILBERT, Z_ORDER
from catalog_store.model import types
from catalog_store.model.partitioning import SortField
from catalog_store.model.paths import resolve_path
from engine.formats.rewriter import Rewriter
from engine.jobs.maintenance import curves
from engine.spark import sql


@dataclass(frozen=True, slots=True)
class Arrangement:
    """Rows that nothing else orders stay in the order that they were written."""

    rewriter: Rewriter
    strategy: str
    order: Sequence[SortField]
    target_bytes: int

    def rows_of(self, batch: CompactionBatch) -> DataFrame:
        rewriter = self.rewriter
        target = self.target_bytes
        only_joins = self.strategy == BIN_PACKING and not any(
            is_oversized(file, target) for file in batch.files
        )
        if not (only_joins and batch.is_one_partition and rewriter.reads_in_order):
            return self.shuffled(rewriter.read_with_places(batch.files, target), batch)
        rows = rewriter.read(batch.files, target).coalesce(batch.outputs)
        return rows.sortWithinPartitions(*self._sort_keys()) if self.order else rows

    def shuffled(self, rows: DataFrame, batch: CompactionBatch) -> DataFrame:
        """The rows have their places, and come out without."""
        rewriter = self.rewriter
        keys = self._sort_keys()
        columns = [sql.name(name) for name in rows.columns if name not in rewriter.place]
        if self.strategy in (Z_ORDER, HILBERT):
            rows = curves.with_place(
                rows,
                [rewriter.value_of(field.source) for field in self.order],
                name := rewriter.spare_name("curve"),
                hilbert=self.strategy == HILBERT,
                total_rows=sum(file.rows or 0 for file in batch.files),
                files=batch.outputs,
            )
            keys = [F.col(name)]
        partition = self._partition_keys()
        keys = [*partition, *keys, *map(F.col, rewriter.place)]
        if batch.is_one_partition or batch.files[0].partition is None:
            rows = rows.repartitionByRange(batch.outputs, *keys)
        else:
            cores = rewriter.context.session.sparkContext.defaultParallelism
            rows = rows.repartition(
                min(batch.outputs, max(cores, batch.size // self.target_bytes)), *partition
            )
        return rows.sortWithinPartitions(*keys).selectExpr(*columns)

    def _partition_keys(self) -> list[Column]:
        definition = self.rewriter.table.definition()
        values = []
        float_texts = []
        for field in definition.partition_by:
            values.append(value := F.expr(self.rewriter.value_of(field)))
            if resolve_path(definition.columns, field.column, field="columns").type in types.FLOATS:
                # Spark sorts -0.0 with 0.0, and they are two partitions.
                float_texts.append(value.cast("string"))
        return values + float_texts

    def _sort_keys(self) -> list[Column]:
        return [
            (F.desc if field.descending else F.asc)(F.expr(self.rewriter.value_of(field.source)))
            for field in self.order
        ]
