"""What a flush does differently for each table format."""

from collections.abc import Mapping, Sequence
from typing import cast

from pyspark.sql import DataFrame

from catalog_store.capture.model.tables import is_made_by_capture
from catalog_store.capture.rows.column_builder import FormatLimits
from catalog_store.capture.rows.mirror import NO_CEILING
from catalog_store.capture.settings import FlushSettings
from catalog_store.formats.base import Table
from catalog_store.formats.delta.drafts import NULL_PARTITION_TEXTS
from catalog_store.formats.delta.edits import FEED_COLUMNS
from catalog_store.formats.delta.table import DeltaTable
from catalog_store.formats.iceberg.file_names import name_in_files
from catalog_store.formats.iceberg.table import ICEBERG, IcebergTable
from catalog_store.model import types
from catalog_store.model.limits import MIB
from catalog_store.model.types import Column
from catalog_store.rows.names import folded
from engine.context import JobContext
from engine.formats.base import Merge, SparkTable
from engine.formats.iceberg.table import choose_reader

# The settings that the table's properties last took, so that a user's own change of those lasts until these change.
_APPLIED = "lakeward.capture.file-settings"
_MERGE_MODE, _MERGE_ON_READ = "write.merge.mode", "merge-on-read"
# A flush is small beside its table. A Bloom filter of its keys spares the other rows the shuffle, and a hash join
# the sort. A MERGE passes over hints and cannot broadcast, but gets no filter if its rows are few enough to.
_SMALL_SOURCE = {
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.optimizer.runtime.bloomFilter.applicationSideScanSizeThreshold": "16m",
    "spark.sql.optimizer.runtime.bloomFilter.creationSideThreshold": "1t",
    "spark.sql.adaptive.maxShuffledHashJoinLocalMapThreshold": "64m",
}


def merge(target: SparkTable, rows: DataFrame, how: Merge, read: Sequence[Column]) -> None:
    """`read` are the table's columns that the expressions name."""
    context, table = target.context, target.table
    if table.tabular.format == ICEBERG and table.definition().properties.get(_MERGE_MODE) == _MERGE_ON_READ:
        choose_reader(context, read)
        for option, value in _SMALL_SOURCE.items():
            context.session.conf.set(option, value)
        # Spark makes a Bloom filter only of rows that pass a comparison. All pass this one, of their `ceiling`.
        rows = rows.where(f"{rows.columns[-1]} >= {NO_CEILING}")
    target.merge(rows, how)


def limits_of(table_format: str, table: Table | None) -> FormatLimits:
    """What a table of this format cannot store. It is None while it is yet to be made."""
    if table_format == ICEBERG:
        specs = cast(IcebergTable, table).metadata.specs.values() if table else ()
        partition_names = {folded(field["name"]) for spec in specs for field in spec}
        return FormatLimits(partition_names, name_in_files)
    partitions = cast(DeltaTable, table).table_config.partitions if table else ()
    columns = [partition.field.column for partition in partitions]
    return FormatLimits(
        {*FEED_COLUMNS, *(folded(column.name) for column in columns)},
        refused_texts={
            column.name: NULL_PARTITION_TEXTS for column in columns if column.type == types.STRING
        },
    )


def wanted_properties(
    table_format: str, present: Mapping[str, str], settings: FlushSettings
) -> dict[str, str]:
    """Those that a table lacks for its next flush."""
    if table_format != ICEBERG:
        return {}
    # Copy-on-write would rewrite most of the table at every flush.
    wanted = {} if _MERGE_MODE in present else {_MERGE_MODE: _MERGE_ON_READ}
    applied = f"{settings.compression},{settings.row_group_mb}"
    if is_made_by_capture(present) and present.get(_APPLIED) != applied:
        wanted |= {
            _APPLIED: applied,
            "write.parquet.compression-codec": settings.compression,
            "write.parquet.row-group-size-bytes": str(settings.row_group_mb * MIB),
        }
    return wanted


def configure_session(context: JobContext, table: Table, settings: FlushSettings) -> None:
    """Delta takes from the session what Iceberg takes from the table."""
    if table.tabular.format != ICEBERG:
        context.session.conf.set("spark.sql.parquet.compression.codec", settings.compression)
        context.session.conf.set("parquet.block.size", settings.row_group_mb * MIB)


def bytes_written(before: Table, after: Table) -> int:
    if (head := after.branch_head(None)) is None or head == (earlier := before.branch_head(None)):
        return 0
    if added := after.snapshot(head).summary.get("added-files-size"):
        return int(added)
    return sum(file.size_bytes for file in after.diff(earlier, head).added)
