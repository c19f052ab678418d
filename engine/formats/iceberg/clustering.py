"""Groups the rows of an Iceberg write by partition, for the tables where Iceberg's own sort does not.

A task that gets its rows so grouped keeps one file open. Otherwise it keeps one for each partition, at over 1 MB each.
`trimmed.spark_can_cluster` says which tables these are.
"""

from collections.abc import Sequence
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.schemas import (
    chains_by_id,
    is_known_transform,
    read_any_transform,
    write_transform,
)
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.model import types
from catalog_store.model.partitioning import IDENTITY, Transform
from engine.context import JobContext
from engine.spark import sql

# Tell Iceberg's writer that the rows come grouped and sorted.
ALREADY_CLUSTERED = {"use-table-distribution-and-ordering": "false", "fanout-enabled": "false"}


class Clustering:
    def __init__(self, context: JobContext, metadata: TableMetadata) -> None:
        self._context = context
        self._chains = chains_by_id(metadata.schema().columns)
        spec = metadata.specs[metadata.document["default-spec-id"]]
        order = metadata.sort_orders[metadata.document["default-sort-order-id"]]
        self._partition_fields = [field for field in spec if field["transform"] != "void"]
        self._sort_fields = [field for field in order if field["transform"] != "void"]

    def arrange(self, rows: DataFrame) -> DataFrame:
        """Return new rows grouped by partition, and in the table's sort order within each."""
        # The hint takes only columns, so the keys get names that no column of the table has.
        keys = {f"{self._context.group}_key{n}": key for n, key in enumerate(self._partition_keys())}
        return self._sorted(rows.withColumns(keys).hint("rebalance", *keys).drop(*keys))

    def execute(self, statement: Any) -> None:
        """Run the logical plan of a MERGE, UPDATE or DELETE, with the rows that it writes grouped by partition.

        These statements take neither an order nor options, so both go into the write that Spark's analyzer makes.
        """
        jvm = self._context.jvm
        session = self._context.session
        datasets = jvm.org.apache.spark.sql.classic.Dataset
        only_plan = jvm.org.apache.spark.sql.execution.CommandExecutionMode.SKIP()
        write = session._jsparkSession.sessionState().executePlan(statement, only_plan).analyzed()
        if _writes_rows(write):
            rows = DataFrame(datasets.ofRows(session._jsparkSession, write.query()), session)
            # Not a rebalance, which could send one file's deletes to two tasks.
            rows = self._sorted(rows.repartition(*self._partition_keys()))
            target = write.table()
            options = jvm.org.apache.spark.sql.util.CaseInsensitiveStringMap(ALREADY_CLUSTERED)
            target = target.copy(
                target.table(),
                target.output(),
                target.catalog(),
                target.identifier(),
                options,
                target.timeTravelSpec(),
            )
            write = write.withNewTable(target).withNewQuery(rows._jdf.queryExecution().analyzed())
        datasets.ofRows(session._jsparkSession, write)

    def _sorted(self, rows: DataFrame) -> DataFrame:
        return rows.sortWithinPartitions(*self._partition_keys(), *map(self._sort_key, self._sort_fields))

    def _partition_keys(self) -> list[Column]:
        keys = []
        for field in self._partition_fields:
            is_float = self._chains[field["source-id"]][-1].type in types.FLOATS
            # As text, -0.0 differs from 0.0.
            keys.append(self._value(field).cast("string") if is_float else self._value(field))
        return keys

    def _sort_key(self, field: Json) -> Column:
        value = self._value(field)
        nulls_first = field["null-order"] == "nulls-first"
        if field["direction"] == "desc":
            return value.desc_nulls_first() if nulls_first else value.desc_nulls_last()
        return value.asc_nulls_first() if nulls_first else value.asc_nulls_last()

    def _value(self, field: Json) -> Column:
        chain = self._chains[field["source-id"]]
        return F.expr(transformed(self._context, chain, read_any_transform(field["transform"])))


def transformed(context: JobContext, chain: Sequence[types.Column], transform: Transform) -> str:
    """Return a column under one of Iceberg's transforms, as a Spark expression."""
    column = sql.column(chain)
    # Only a sort order can have a transform that Spark lacks, and the column itself will do for that.
    is_lacking = chain[-1].type in types.NANO_TIMESTAMPS or not is_known_transform(write_transform(transform))
    if transform == IDENTITY or is_lacking:
        return column
    function = f"{sql.name(context.catalog_name)}.system.{transform.name}"
    if transform.width is None:
        return f"{function}s({column})"
    if chain[-1].type == types.UUID:
        # Spark has it as text, and Iceberg hashes its bytes.
        column = f"unhex(replace({column}, '-', ''))"
    return f"{function}({transform.width}, {column})"


def _writes_rows(write: Any) -> bool:
    """Whether an analyzed statement writes data files. A DELETE may only drop files, or write positions."""
    if write.nodeName() == "WriteDelta":
        return bool(write.projections().rowProjection().isDefined())
    return bool(write.nodeName() == "ReplaceData")
