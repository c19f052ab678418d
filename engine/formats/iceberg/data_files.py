"""Makes Iceberg's entry for a Parquet file that a user wrote."""

from typing import Any

import orjson

from catalog_store.formats.iceberg.footers import DescribedFile


def data_file(iceberg: Any, table: Any, mapping: Any, file: DescribedFile) -> Any:
    """Return Java's `DataFile`, with those of the footer's statistics that hold for the whole file."""
    document = iceberg.util.JsonUtil.mapper().readTree(orjson.dumps(file.data_file).decode())
    bare = iceberg.ContentFileParser.fromJson(document, table.specs())
    source = table.io().newInputFile(file.data_file["file-path"])
    metrics = iceberg.parquet.ParquetUtil.fileMetrics(source, iceberg.MetricsConfig.forTable(table), mapping)
    for column_id in file.unbounded:
        metrics.lowerBounds().remove(column_id)
        metrics.upperBounds().remove(column_id)
    for column_id in file.uncounted:
        metrics.nullValueCounts().remove(column_id)
    builder = iceberg.DataFiles.builder(table.specs().get(file.data_file["spec-id"]))
    return builder.copy(bare).withMetrics(metrics).build()
