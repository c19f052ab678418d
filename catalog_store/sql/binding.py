"""Authorises a query's tables and pins their snapshots, and puts each view's query in its place."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlglot import exp

from catalog_store.core import Core
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import ConflictError, InvalidInputError, NoSuchTableError, TooLargeError
from catalog_store.model.limits import MAX_SQL_LENGTH, MAX_SQL_TABLES, MAX_VIEW_DEPTH
from catalog_store.model.names import Namespace
from catalog_store.model.records import Kind, Tabular
from catalog_store.model.tables import PointInTime
from catalog_store.rows.transport import arrow_schema
from catalog_store.sql.job_kinds import PinnedTable
from catalog_store.sql.model import references
from catalog_store.sql.model.guard import parse_query, refusal_at
from catalog_store.sql.names import find_named


class Binder:
    def __init__(self, core: Core, scope: Scope, parameters: Mapping[str, Any]) -> None:
        self._core = core
        self._scope = scope
        self._parameters = parameters
        self._positions: dict[tuple[str, PointInTime], int] = {}
        self._view_length = 0
        self.reads: list[PinnedTable] = []

    def bind(
        self, query: exp.Query, namespace: Namespace, point: PointInTime, views: Sequence[Tabular] = ()
    ) -> None:
        """Change the query in place. `views` are those that it is inside of."""
        for placeholder in query.find_all(exp.Placeholder):
            if views or placeholder.name not in self._parameters:
                raise refusal_at(placeholder, f"The parameter :{placeholder.name} has no value.")
        tables = references.stored_tables(query)
        references.drop_namespaces(query, tables)
        with self._core.resources.database.read() as connection:
            found = [find_named(connection, self._scope, table, namespace) for table in tables]
        # Inner ones first, since a view takes over its reference's joins.
        for table, tabular in reversed(list(zip(tables, found, strict=True))):
            self._scope.require_on(Permission.READ, tabular)
            own = references.point_of(table, self._parameters)
            if tabular.kind == Kind.TABLE:
                references.replace_with_relation(table, self._position(tabular, own or point))
            elif own is not None:
                raise refusal_at(
                    table, f"{tabular.name} is a view: use as_of to read its tables at one moment."
                )
            else:
                self._expand(table, tabular, point, views)

    def _position(self, tabular: Tabular, point: PointInTime) -> int:
        """A table that is named twice is read at one snapshot."""
        if (tabular.id, point) not in self._positions:
            if len(self.reads) >= MAX_SQL_TABLES:
                raise TooLargeError(f"A query may read {MAX_SQL_TABLES} tables.", field="sql")
            loaded = self._core.resources.documents.load(self._scope, tabular)
            version = self._core.formats.open_loaded(self._scope, loaded).resolve(point)
            # Spark cannot open a table that has a type which we cannot carry.
            arrow_schema(version.schema.columns)
            self._positions[tabular.id, point] = len(self.reads)
            self.reads.append(
                PinnedTable(
                    id=tabular.id,
                    name=str(tabular.name),
                    snapshot_id=version.snapshot_id,
                    schema_id=version.schema.schema_id,
                )
            )
        return self._positions[tabular.id, point]

    def _expand(self, table: exp.Table, view: Tabular, point: PointInTime, outer: Sequence[Tabular]) -> None:
        if any(one.id == view.id for one in outer):
            raise ConflictError(
                f"The views form a cycle: {' reads '.join(str(one.name) for one in (*outer, view))}."
            )
        text, namespace, columns = _definition(
            view, self._core.resources.documents.load(self._scope, view).document.parsed
        )
        self._view_length += len(text)
        if len(outer) >= MAX_VIEW_DEPTH or self._view_length > MAX_SQL_LENGTH:
            raise TooLargeError(
                "The query's views are nested too deeply, or are too long together.", field="sql"
            )
        try:
            query = parse_query(text)
            self.bind(query, namespace, point, [*outer, view])
        except (InvalidInputError, NoSuchTableError) as error:
            raise type(error)(f"In the view {view.name}: {error.message}", field="sql") from None
        references.replace_with_view(table, query, columns)


def _definition(view: Tabular, document: Mapping[str, Any]) -> tuple[str, Namespace, list[str]]:
    """Return a view's query, the namespace of its bare names, and the names of its columns."""
    version = next(one for one in document["versions"] if one["version-id"] == document["current-version-id"])
    texts = [one["sql"] for one in version["representations"] if str(one.get("dialect")).lower() == "spark"]
    if not texts:
        raise ConflictError(f"The view {view.name} has no query in Spark's dialect.")
    schema = next(one for one in document["schemas"] if one["schema-id"] == version["schema-id"])
    namespace = tuple(version["default-namespace"]) or view.name.namespace
    return texts[0], namespace, [field["name"] for field in schema["fields"]]
