"""Reads what a Delta commit changed: from its change data if it has any, and otherwise from its files."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import orjson
from pyspark.sql import DataFrame

from catalog_store.formats.base import Table
from catalog_store.formats.delta import properties, schemas
from catalog_store.formats.delta.actions import CHANGE_TYPE, LoggedFile, file_key, locate
from catalog_store.formats.delta.configuration import TableConfiguration
from catalog_store.formats.delta.log import reading
from catalog_store.formats.delta.table import DeltaTable
from catalog_store.model.errors import START_AGAIN, OffsetExpiredError
from catalog_store.model.tables import TableVersion
from engine.context import JobContext
from engine.formats.commit_rows import CommitRows
from engine.formats.delta.table import DeltaSparkTable

# Change data has no row counts, so they are guessed from its size.
_BYTES_PER_ROW = 2


class DeltaChanges:
    def __init__(self, context: JobContext, table: Table) -> None:
        self._table = cast(DeltaTable, table)
        self._source = DeltaSparkTable(context, table)

    def __call__(self, made: TableVersion, parent_id: int | None) -> CommitRows:
        table = self._table
        version = cast(int, made.snapshot_id)
        actions = table.log.read_entry(version)
        table_config = table.config_at(version)
        table_config.ensure_readable()
        if actions.changes:
            with reading(table.log.entry_location(version)):
                files = [LoggedFile.of(dict(action)) for action in actions.changes]
            return self._from_change_data(version, files, table_config)

        added = [file for file in actions.added if file.action.get("dataChange", True)]
        keys = {file_key(action) for action in actions.removed if action.get("dataChange", True)}
        # A `remove` action need not say enough to read its file.
        earlier = table.state(version - 1).files if keys and version else {}
        removed = [earlier[key] for key in keys if key in earlier]
        # The commit may have changed how the table is partitioned.
        same_columns = removed and table.snapshot(version - 1).schema_id == made.schema.schema_id
        counts = [file.rows for file in (*removed, *added)]
        return CommitRows(
            self._read(version, removed, table.config_at(version - 1) if same_columns else table_config),
            self._read(version, added, table_config),
            None if None in counts else sum(filter(None, counts)),
        )

    def _from_change_data(
        self, version: int, files: Sequence[LoggedFile], table_config: TableConfiguration
    ) -> CommitRows:
        [rows] = self._read(version, files, _with_change_type(table_config))
        removed, added = (
            rows.where(rows[CHANGE_TYPE].isin(kinds)).drop(CHANGE_TYPE)
            for kinds in (["delete", "update_preimage"], ["insert", "update_postimage"])
        )
        return CommitRows([removed], [added], sum(file.size for file in files) // _BYTES_PER_ROW)

    def _read(
        self, version: int, files: Sequence[LoggedFile], table_config: TableConfiguration
    ) -> list[DataFrame]:
        if not files:
            return []
        # Another engine's vacuum deletes old files, but leaves their versions in the log.
        if self._table.files.store.size(locate(self._table.files, files[0].action["path"])) is None:
            raise OffsetExpiredError(
                f"The files of version {version} are gone, as after a vacuum. {START_AGAIN}"
            )
        return [self._source.read_files(files, table_config)]


def _with_change_type(table_config: TableConfiguration) -> TableConfiguration:
    """The table that its change data files would make."""
    configuration = {**table_config.properties, properties.CHANGE_FEED: "false"}
    marks = {}
    if table_config.mapped:
        column_id = properties.number(table_config.properties, properties.MAX_COLUMN_ID, 0) + 1
        marks = {schemas.MAPPING_ID: column_id, schemas.PHYSICAL_NAME: CHANGE_TYPE}
        # By name, since the files give this column no id.
        configuration |= {properties.MAPPING_MODE: "name", properties.MAX_COLUMN_ID: str(column_id)}
    schema = orjson.loads(table_config.metadata["schemaString"])
    schema["fields"].append({"name": CHANGE_TYPE, "type": "string", "nullable": True, "metadata": marks})
    changed = {"schemaString": orjson.dumps(schema).decode(), "configuration": configuration}
    return replace(table_config, metadata=table_config.metadata | changed)
