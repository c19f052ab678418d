"""Where a query's names are looked up: among a tenant's tables and views, or in a template."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic

from sqlglot import exp

from catalog_store.core import Core
from catalog_store.data.pinning import PinnedRead, pin
from catalog_store.model.access import Scope
from catalog_store.model.errors import ConflictError
from catalog_store.model.names import Namespace, TableName
from catalog_store.model.records import Kind, Tabular
from catalog_store.model.restrictions import shown_columns
from catalog_store.model.tables import PointInTime
from catalog_store.model.types import Column
from catalog_store.sql.binding import Binder, Relation, T
from catalog_store.sql.model.views import View, read_view
from catalog_store.sql.names import find_listed, find_named


class _TenantBinder(Binder[T], Generic[T]):
    def __init__(self, core: Core, scope: Scope, parameters: Mapping[str, Any]) -> None:
        super().__init__(parameters)
        self._core = core
        self._scope = scope
        # Each table and view that the query names.
        self.found: dict[TableName, Tabular] = {}

    def find(self, table: exp.Table, namespace: Namespace) -> TableName | View:
        with self._core.resources.database.read() as connection:
            tabular = find_named(connection, self._scope, table, namespace)
        tabular = self.found.setdefault(tabular.name, tabular)
        self._authorise(tabular)
        if tabular.kind == Kind.TABLE:
            return tabular.name
        return read_view(tabular.name, self._core.tabulars.load_found(self._scope, tabular).document.parsed)

    def _authorise(self, tabular: Tabular) -> None:
        """By default it is enough to see it."""


class ReadBinder(_TenantBinder[PinnedRead]):
    """For a query that is to run."""

    def open(self, name: TableName, point: PointInTime) -> Relation[PinnedRead]:
        read = pin(self._core.formats, self._scope, self.found[name], point)
        if len({column.name.lower() for column in read.version.schema.columns}) < len(
            read.version.schema.columns
        ):
            raise ConflictError(
                f"{name} has columns whose names differ only in case, which SQL cannot tell apart."
            )
        return Relation(
            read, read.columns, hides_columns=len(read.columns) < len(read.version.schema.columns)
        )

    def _authorise(self, tabular: Tabular) -> None:
        self._scope.restrictions_on(tabular)


class SchemaBinder(_TenantBinder[None]):
    """For a view that is being defined, which reads no rows."""

    def __init__(self, core: Core, scope: Scope) -> None:
        super().__init__(core, scope, {})

    def open(self, name: TableName, point: PointInTime) -> Relation[None]:
        tabular = self.found[name]
        table = self._core.formats.open_found(self._scope, tabular)
        stored = table.resolve(point).schema.columns
        restrictions = self._scope.restrictions_on(tabular) if self._scope.is_restricted_on(tabular) else ()
        columns = shown_columns(restrictions, stored, table.schema().columns, name)
        return Relation(None, columns, hides_columns=len(columns) < len(stored))


class TemplateBinder(Binder[None]):
    def __init__(self, tables: Mapping[TableName, Sequence[Column]], views: Mapping[TableName, View]) -> None:
        super().__init__({})
        self._tables = tables
        self._views = views

    def find(self, table: exp.Table, namespace: Namespace) -> TableName | View:
        name = find_listed([*self._tables, *self._views], table, namespace)
        return self._views.get(name, name)

    def open(self, name: TableName, point: PointInTime) -> Relation[None]:
        return Relation(None, self._tables[name])
