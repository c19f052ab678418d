"""What /api/v1 does to a table without Spark, whatever the table's format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from catalog_store.catalog.formats.base import TableFormats
from catalog_store.catalog.tabulars import Tabulars
from catalog_store.formats.base import Table
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import InvalidInputError, LakewardError, MissingFileError
from catalog_store.model.evolution import describe_changes, read_column
from catalog_store.model.filter_parser import parse_filter
from catalog_store.model.names import Namespace, TableName
from catalog_store.model.records import Kind, Tabular
from catalog_store.model.restrictions import (
    ONLY_QUERIES,
    Restriction,
    Terms,
    define_restriction,
    shown_columns,
)
from catalog_store.model.tables import (
    DataFile,
    PointInTime,
    Registration,
    TableDefinition,
    define_table,
    ensure_definable_names,
)
from catalog_store.model.types import Column


@dataclass(frozen=True, slots=True)
class Difference:
    from_snapshot_id: int | None
    to_snapshot_id: int | None
    added_files: Sequence[DataFile]
    removed_files: Sequence[DataFile]
    # None when only a scan can tell.
    from_row_count: int | None
    to_row_count: int | None
    schema_changes: Sequence[Mapping[str, str]]

    @property
    def row_count_change(self) -> int | None:
        if self.from_row_count is None or self.to_row_count is None:
            return None
        return self.to_row_count - self.from_row_count


def read_definition(request: Mapping[str, Any]) -> TableDefinition:
    columns = [
        read_column(source, field=f"columns[{index}]") for index, source in enumerate(request["columns"])
    ]
    ensure_definable_names(columns)
    layout = {
        key: request[key]
        for key in ("partition_by", "sort_by", "primary_key", "properties")
        if key in request
    }
    # A key takes no nulls, so its columns need not say so.
    key = {source["name"] for source in request["columns"] if "nullable" not in source} & set(
        layout.get("primary_key", ())
    )
    return define_table([replace(c, nullable=False) if c.name in key else c for c in columns], **layout)


class Tables:
    def __init__(self, tabulars: Tabulars, formats: TableFormats) -> None:
        self._tabulars = tabulars
        self._formats = formats

    def create(self, scope: Scope, namespace: Namespace, request: Mapping[str, Any]) -> Table:
        definition = read_definition(request)
        return self._formats.named(request["format"]).create(
            scope, TableName(namespace, request["name"]), definition
        )

    def register(self, scope: Scope, name: TableName, table_format: str, registration: Registration) -> Table:
        try:
            return self._formats.named(table_format).register(scope, name, registration)
        except MissingFileError as error:
            raise InvalidInputError(error.message, field="location") from None
        except LakewardError as error:
            # The field has that name only under /v1.
            error.field = "location" if error.field == "metadata-location" else error.field
            raise

    def get(self, scope: Scope, name: TableName) -> Table:
        return self._formats.open(scope, name, Permission.DESCRIBE)

    def get_shown(self, scope: Scope, name: TableName) -> tuple[Table, Sequence[Column] | None]:
        """Also return the columns that a restricted reader sees, who must be shown nothing else of the table."""
        tabular = self._tabulars.find_seen(scope, name, Kind.TABLE)
        if not scope.is_restricted_on(tabular):
            return self._formats.open_found(scope, tabular), None
        restrictions = scope.restrictions_on(tabular)
        table = self._formats.open_found(scope, tabular)
        columns = table.schema().columns
        return table, shown_columns(restrictions, columns, columns, name)

    def find_seen(self, scope: Scope, name: TableName) -> Tabular:
        return self._tabulars.find_seen(scope, name, None)

    def restriction(
        self, scope: Scope, tabular: Tabular, terms: Terms, held: Sequence[Restriction]
    ) -> Restriction:
        """Check the terms against the columns that are left after those restrictions that are `held`."""
        if not terms:
            return ONLY_QUERIES
        if tabular.kind == Kind.VIEW:
            raise InvalidInputError(
                f"{tabular.name} is a view, and runs with its reader's rights: restrict the tables that it reads.",
                field=next(iter(terms)),
            )
        columns = self._formats.open_found(scope, tabular).schema().columns
        return define_restriction(terms, shown_columns(held, columns, columns, tabular.name))

    def update(
        self, scope: Scope, name: TableName, target: TableName, properties: Mapping[str, str | None]
    ) -> Table:
        """With both a new name and properties, each is checked before either is changed."""
        table_format = self._formats.of(scope, name, Permission.DEFINE)
        if target == name:
            return table_format.set_properties(scope, name, properties)
        if properties:
            self._tabulars.rename(scope, name, target, Kind.TABLE, dry_run=True)
            table_format.set_properties(scope.without_request_key(), name, properties)
        self._tabulars.rename(scope, name, target, Kind.TABLE)
        return self.get(scope, target)

    def plan(
        self, scope: Scope, name: TableName, point: PointInTime, document: object
    ) -> tuple[int | None, int, int, bytes]:
        """The snapshot, how many files it has, how many can match, and those as a JSON array."""
        table = self._formats.open(scope, name, Permission.READ)
        version = table.resolve(point)
        return version.snapshot_id, *table.plan_json(
            version.snapshot_id, parse_filter(document, version.schema.columns)
        )

    def diff(self, scope: Scope, name: TableName, start: PointInTime, end: PointInTime) -> Difference:
        table = self._formats.open(scope, name, Permission.READ)
        before = table.resolve(start)
        after = table.resolve(end)
        files = table.diff(before.snapshot_id, after.snapshot_id)
        return Difference(
            before.snapshot_id,
            after.snapshot_id,
            files.added,
            files.removed,
            table.row_count(before.snapshot_id),
            table.row_count(after.snapshot_id),
            describe_changes(before.schema.columns, after.schema.columns),
        )
