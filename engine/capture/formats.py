"""What a flush does differently for each table format."""

from collections.abc import Mapping
from typing import Protocol, cast

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from catalog_store.formats.base import Table
from catalog_store.formats.iceberg.table import ICEBERG
from catalog_store.model.capture.settings import FlushSettings
from catalog_store.model.capture.tables import is_made_by_capture
from catalog_store.model.limits import MIB
from engine.context import JobContext
from engine.formats import in_spark
from engine.formats.iceberg import IcebergSparkTable

# The settings that the table's properties last took, so that a user's own change of those lasts until these change.
_APPLIED = "lakeward.capture.file-settings"
_MERGE_MODE = "write.merge.mode"


class Merging(Protocol):
    def merge_into(
        self,
        rows: DataFrame,
        on: str,
        *,
        delete_if: str,
        update_if: str,
        updates: Mapping[str, str],
        insert_if: str,
        inserts: Mapping[str, str],
    ) -> None:
        """One commit. The expressions call the table `t` and the rows `s`."""


class _MergingIceberg(IcebergSparkTable):
    def merge_into(
        self,
        rows: DataFrame,
        on: str,
        *,
        delete_if: str,
        update_if: str,
        updates: Mapping[str, str],
        insert_if: str,
        inserts: Mapping[str, str],
    ) -> None:
        # This API gives the target no alias, but its name is the alias: a job reaches its table by any name.
        # A flush is small beside its table, whose keys would otherwise all be sorted for the join.
        merge = rows.hint("shuffle_hash").alias("s").mergeInto(self._target(), F.expr(on))
        merge = merge.whenMatched(F.expr(delete_if)).delete()
        merge = merge.whenMatched(F.expr(update_if)).update({k: F.expr(v) for k, v in updates.items()})
        merge.whenNotMatched(F.expr(insert_if)).insert({k: F.expr(v) for k, v in inserts.items()}).merge()


def merging(context: JobContext, table: Table) -> Merging:
    if table.entry.format == ICEBERG:
        return _MergingIceberg(context, table, "t")
    return cast(Merging, in_spark(context, table))


def wanted_properties(
    table_format: str, present: Mapping[str, str], settings: FlushSettings
) -> dict[str, str]:
    """Those that a table lacks for its next flush."""
    if table_format != ICEBERG:
        return {}
    # Copy-on-write would rewrite most of the table at every flush.
    wanted = {} if _MERGE_MODE in present else {_MERGE_MODE: "merge-on-read"}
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
    if table.entry.format != ICEBERG:
        context.session.conf.set("spark.sql.parquet.compression.codec", settings.compression)
        context.session.conf.set("parquet.block.size", settings.row_group_mb * MIB)


def bytes_written(before: Table, after: Table) -> int:
    if (head := after.branch_head(None)) is None or head == (earlier := before.branch_head(None)):
        return 0
    if added := after.snapshot(head).summary.get("added-files-size"):
        return int(added)
    return sum(file.size_bytes for file in after.diff(earlier, head).added)
