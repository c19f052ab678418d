"""A template's views. Spark finds their columns once, for the version, and no tenant then needs it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from catalog_store.formats.iceberg.schemas import read_columns, write_new_schema
from catalog_store.model.access import Caller
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.names import TableName
from catalog_store.model.types import Column
from catalog_store.sql.binders import TemplateBinder
from catalog_store.sql.model.views import View
from catalog_store.sql.views import Views, described_query
from catalog_store.templates.model.templates import MAX_TEMPLATE_VIEWS, table_key

# The key that a stored content has beyond its request: by `table_key`, each view's Iceberg schema.
VIEW_SCHEMAS = "view_schemas"


def views_of(content: Mapping[str, Any]) -> dict[TableName, View]:
    """Of a stored content."""
    views = {}
    for _, view in _listed(content):
        columns = read_columns(content[VIEW_SCHEMAS][table_key(view.name)])
        views[view.name] = replace(view, columns=columns, query_names=[column.name for column in columns])
    return views


def with_view_schemas(
    content: Mapping[str, Any], tables: Mapping[TableName, Sequence[Column]], views: Views, caller: Caller
) -> Mapping[str, Any]:
    """Check the views against the template's own tables, and return the content to store."""
    listed = list(_listed(content))
    if not listed:
        return content
    if len(listed) > MAX_TEMPLATE_VIEWS:
        raise InvalidInputError(f"A template has at most {MAX_TEMPLATE_VIEWS} views.", field="namespaces")
    by_name: dict[TableName, View] = {}
    for where, view in listed:
        if view.name in tables or view.name in by_name:
            raise InvalidInputError(f"The name {view.name} is there twice.", field=f"{where}.name")
        by_name[view.name] = view
    queries = []
    for where, view in listed:
        try:
            queries.append(described_query(TemplateBinder(tables, by_name), view))
        except InvalidInputError as error:
            raise InvalidInputError(
                f"{where}: {error.message}", field=f"{where}.sql", **error.details
            ) from None
    schemas = {
        table_key(name): write_new_schema(columns)
        for name, columns in zip(by_name, views.describe(caller, queries), strict=True)
    }
    return {**content, VIEW_SCHEMAS: schemas}


def _listed(content: Mapping[str, Any]) -> Iterator[tuple[str, View]]:
    """Each with its place in the request."""
    for outer, namespace in enumerate(content["namespaces"]):
        levels = tuple(namespace["name"])
        for inner, view in enumerate(namespace.get("views", ())):
            name = TableName(levels, view["name"])
            yield (
                f"namespaces[{outer}].views[{inner}]",
                View(name, view["sql"], levels, properties=view["properties"]),
            )
