"""Puts a relation in the place of each table that a query names, and defines each view in a `WITH`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from sqlglot import exp

from catalog_store.model.errors import ConflictError, InvalidInputError, NoSuchTableError, TooLargeError
from catalog_store.model.limits import MAX_SQL_LENGTH, MAX_SQL_TABLES, MAX_VIEW_DEPTH
from catalog_store.model.names import Namespace, TableName
from catalog_store.model.tables import PointInTime
from catalog_store.model.types import Column
from catalog_store.sql.model import references
from catalog_store.sql.model.guard import parse_query, refusal_at
from catalog_store.sql.model.pruning import implied_filter
from catalog_store.sql.model.views import View

T = TypeVar("T")
_MOST_FILTERS = 2


@dataclass(slots=True)
class Relation(Generic[T]):
    """A table at one point in time. `source` is what its binder keeps of it."""

    source: T
    columns: Sequence[Column]
    hides_columns: bool = False
    # One for each time that it is named.
    filters: list[Mapping[str, Any]] = field(default_factory=list)

    def wanted(self) -> Mapping[str, Any]:
        """Return a filter that all the rows pass which the query can use."""
        return {"$or": self.filters} if all(self.filters) and len(self.filters) <= _MOST_FILTERS else {}


class Binder(ABC, Generic[T]):
    def __init__(self, parameters: Mapping[str, Any]) -> None:
        self._parameters = parameters
        self._positions: dict[tuple[TableName, PointInTime], int] = {}
        self._view_length = 0
        # Each comes after those that it reads.
        self._view_queries: list[exp.Query] = []
        self.relations: list[Relation[T]] = []

    @abstractmethod
    def find(self, table: exp.Table, namespace: Namespace) -> TableName | View:
        """Return the table or view that the reference means."""

    @abstractmethod
    def open(self, name: TableName, point: PointInTime) -> Relation[T]:
        """The name is one that `find` has returned."""

    def bind(
        self, text: str, namespace: Namespace, point: PointInTime, views: Sequence[TableName] = ()
    ) -> exp.Query:
        """`views` are those that the query is inside of."""
        query = parse_query(text)
        self._bind(query, namespace, point, views)
        references.define_views(query, self._view_queries)
        return query

    def _bind(
        self, query: exp.Query, namespace: Namespace, point: PointInTime, views: Sequence[TableName]
    ) -> bool:
        """Change the query in place. Return whether a restriction hides a column of one of its tables."""
        for placeholder in query.find_all(exp.Placeholder):
            if views:
                raise refusal_at(placeholder, "A view cannot have parameters.")
            if placeholder.name not in self._parameters:
                raise refusal_at(placeholder, f"The parameter :{placeholder.name} has no value.")
        tables = references.stored_tables(query)
        found = [self.find(table, namespace) for table in tables]
        names = (target.name if isinstance(target, View) else target for target in found)
        references.drop_namespaces(query, list(zip(tables, names, strict=True)))
        hides_columns = False
        for table, target in zip(tables, found, strict=True):
            own = references.point_of(table, self._parameters)
            if not isinstance(target, View):
                hides_columns |= self._place(table, target, own or point).hides_columns
            elif own is not None:
                raise refusal_at(
                    table, f"{target.name} is a view: use as_of to read its tables at one moment."
                )
            else:
                hides_columns |= self._expand(table, target, point, views)
        return hides_columns

    def _place(self, table: exp.Table, name: TableName, point: PointInTime) -> Relation[T]:
        """A table that is named twice is read at one snapshot."""
        if (name, point) not in self._positions:
            if len(self.relations) >= MAX_SQL_TABLES:
                raise TooLargeError(f"A query may read {MAX_SQL_TABLES} tables.", field="sql")
            self._positions[name, point] = len(self.relations)
            self.relations.append(self.open(name, point))
        position = self._positions[name, point]
        relation = self.relations[position]
        if len(relation.filters) <= _MOST_FILTERS:
            relation.filters.append(implied_filter(table, relation.columns, self._parameters))
        references.replace_with(table, references.relation_name(position))
        return relation

    def _expand(self, table: exp.Table, view: View, point: PointInTime, outer: Sequence[TableName]) -> bool:
        if view.name in outer:
            raise ConflictError(f"The views form a cycle: {' reads '.join(map(str, (*outer, view.name)))}.")
        if view.sql is None:
            raise ConflictError(f"The view {view.name} has no query in Spark's dialect.")
        self._view_length += len(view.sql)
        if len(outer) >= MAX_VIEW_DEPTH or self._view_length > MAX_SQL_LENGTH:
            raise TooLargeError(
                "The query's views are nested too deeply, or are too long together.", field="sql"
            )
        try:
            query = parse_query(view.sql)
            hides_columns = self._bind(query, view.default_namespace, point, [*outer, view.name])
        except (InvalidInputError, NoSuchTableError) as error:
            raise type(error)(f"In the view {view.name}: {error.message}", field="sql") from None
        references.replace_with(table, references.view_name(len(self._view_queries)))
        self._view_queries.append(_with_own_columns(query, view, hides_columns=hides_columns))
        return hides_columns


def _with_own_columns(query: exp.Query, view: View, *, hides_columns: bool) -> exp.Query:
    """A view keeps the columns that it was made with, though a `*` in it may stand for others by now."""
    names = [column.name for column in view.columns]
    has_star = any(not isinstance(star.parent, exp.Anonymous) for star in query.find_all(exp.Star))
    if not names or (hides_columns and has_star and view.query_names == names):
        return query
    if view.query_names is not None:
        return references.select_by_name(query, view.query_names, names)
    if hides_columns and has_star:
        raise ConflictError(
            f"The view {view.name} takes its columns by position, and your restriction hides some: query its tables."
        )
    return references.select_by_position(query, names)
