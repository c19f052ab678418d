"""The row lineage of Iceberg's format v3, in scans of chosen files."""

from pyspark.sql import DataFrame

from engine.context import JobContext

LINEAGE_COLUMNS = ("_row_id", "_last_updated_sequence_number")


def with_lineage_as_metadata(context: JobContext, rows: DataFrame) -> DataFrame:
    """Such a scan ends in the lineage columns, beside which Spark offers no `_file`, `_pos` or `_deleted`."""
    scan = rows._jdf.queryExecution().analyzed().collectLeaves().head()
    output = scan.output().dropRight(len(LINEAGE_COLUMNS))
    narrowed = scan.copy(
        scan.table(), output, scan.catalog(), scan.identifier(), scan.options(), scan.timeTravelSpec()
    )
    datasets = context.jvm.org.apache.spark.sql.classic.Dataset
    return DataFrame(datasets.ofRows(context.session._jsparkSession, narrowed), context.session)
