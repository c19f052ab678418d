"""Applies a tenant's flush settings to the files that a flush writes."""

from collections.abc import Mapping

from catalog_store.capture.model.tables import is_made_by_capture
from catalog_store.capture.settings import FlushSettings
from catalog_store.catalog.formats.base import TableFormat
from catalog_store.formats.base import Table
from catalog_store.model.limits import MIB
from engine.context import JobContext
from engine.formats import spark_format

# The settings that the table's properties last took, so that a user's own change of those lasts until these change.
_APPLIED = "lakeward.capture.file-settings"


def wanted_properties(
    table_format: TableFormat, present: Mapping[str, str], settings: FlushSettings
) -> dict[str, str]:
    """Return the properties that a table lacks for its next flush."""
    wanted = {
        key: value for key, value in table_format.frequent_merge_properties().items() if key not in present
    }
    for_files = table_format.file_properties(settings.compression, settings.row_group_mb * MIB)
    applied = f"{settings.compression},{settings.row_group_mb}"
    if for_files and is_made_by_capture(present) and present.get(_APPLIED) != applied:
        wanted |= {_APPLIED: applied, **for_files}
    return wanted


def configure_session(context: JobContext, table: Table, settings: FlushSettings) -> None:
    spark_format(table).table.use_file_settings(context, settings.compression, settings.row_group_mb * MIB)
