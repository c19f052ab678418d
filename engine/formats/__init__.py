"""What differs between table formats in Spark."""

from catalog_store.formats.base import Table
from catalog_store.formats.delta.table import DELTA
from catalog_store.formats.iceberg.table import ICEBERG
from engine.context import JobContext
from engine.formats.base import SparkTable
from engine.formats.delta.table import DeltaSparkTable
from engine.formats.iceberg.table import IcebergSparkTable

_FORMATS: dict[str, type[SparkTable]] = {ICEBERG: IcebergSparkTable, DELTA: DeltaSparkTable}
# Spark's search for the nested fields that a job needs takes time by the square of the columns.
_MOST_COLUMNS_TO_PRUNE = 1000


def in_spark(context: JobContext, table: Table) -> SparkTable:
    if len(table.schema().columns) > _MOST_COLUMNS_TO_PRUNE:
        context.session.conf.set("spark.sql.optimizer.nestedSchemaPruning.enabled", False)
    return _FORMATS[table.tabular.format](context, table)
