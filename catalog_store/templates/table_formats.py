"""What a template needs from each table format: to make and change tables inside a larger transaction."""

import uuid
from threading import Lock
from typing import cast

from cachetools import LRUCache

from catalog_store.catalog.changes import Creation
from catalog_store.catalog.formats.delta.format import DeltaFormat
from catalog_store.core import Core
from catalog_store.formats.iceberg.commit import edits
from catalog_store.formats.iceberg.commit.apply import build_table, update_table
from catalog_store.formats.iceberg.commit.create import creation_updates, request_for, sort_fields
from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.table import ICEBERG, IcebergTable
from catalog_store.model.clock import now_ms
from catalog_store.model.names import TableName
from catalog_store.model.partitioning import parse_partitioning, parse_sorting
from catalog_store.model.records import Kind
from catalog_store.model.tables import TableDefinition
from catalog_store.templates.model.templates import MAX_TEMPLATE_TABLES, TemplateTable, TemplateVersion
from catalog_store.templates.table_plans import TablePlan


def _new_metadata(definition: TableDefinition) -> Json:
    return build_table(creation_updates(request_for(definition)), default_location="/", now_ms=0)


class TemplateFormats:
    def __init__(self, core: Core) -> None:
        self._formats, self._planner = core.formats, core.resources.planner
        self._lock = Lock()
        self._blanks: LRUCache[tuple[TemplateVersion, TableName], Json] = LRUCache(2 * MAX_TEMPLATE_TABLES)

    def iceberg_creation(self, version: TemplateVersion, table: TemplateTable) -> Creation:
        """Every tenant's metadata is the same but for three members, so it is built and checked once."""
        with self._lock:
            if (blank := self._blanks.get((version, table.name))) is None:
                blank = self._blanks[version, table.name] = _new_metadata(table.definition)

        def build(location: str) -> Json:
            return {
                **blank,
                "table-uuid": str(uuid.uuid4()),
                "location": location,
                "last-updated-ms": now_ms(),
            }

        return Creation(table.name, Kind.TABLE, build)

    def logged(self, table_format: str) -> DeltaFormat:
        """A format whose state is in storage. Its new table is written first, and shows once it is inserted."""
        return cast(DeltaFormat, self._formats.named(table_format))

    def ensure_definable(self, table_format: str, definition: TableDefinition) -> None:
        if table_format == ICEBERG:
            _new_metadata(definition)
        else:
            self.logged(table_format).ensure_definable(definition)

    def edited(self, table: IcebergTable, plan: TablePlan) -> Json:
        """The table's metadata with all of the plan, as one change."""
        if plan.evolution is not None:
            document = edits.with_schema(table, plan.evolution, now_ms=now_ms())
            table = IcebergTable(table.tabular, TableMetadata(document), table.files, self._planner)
        updates = edits.property_updates(plan.properties) if plan.properties else []
        if plan.partition_by is not None:
            updates += edits.partitioning_updates(
                table, parse_partitioning(plan.partition_by, table.schema().columns)
            )
        if plan.sort_by is not None:
            order = sort_fields(parse_sorting(plan.sort_by, table.schema().columns), table.schema().columns)
            updates += [
                {"action": "add-sort-order", "sort-order": {"fields": order}},
                {"action": "set-default-sort-order", "sort-order-id": -1},
            ]
        return update_table(table.metadata.document, updates, now_ms=now_ms())
