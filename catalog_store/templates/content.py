"""Reads a template's content, and refuses one that no tenant could be given."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import Any

from cachetools import LRUCache
from sqlalchemy import Connection

from catalog_store.catalog.formats.base import TableFormats
from catalog_store.catalog.tables import read_definition
from catalog_store.formats.iceberg.properties import WRITE_PATHS
from catalog_store.model.errors import InvalidInputError, NotFoundError
from catalog_store.model.names import Namespace, TableName, show_namespace
from catalog_store.model.types import Column
from catalog_store.templates.model import lineage
from catalog_store.templates.model.templates import (
    MAX_TEMPLATE_TABLES,
    Lineage,
    TemplateContent,
    TemplateTable,
    TemplateVersion,
    table_key,
)
from catalog_store.templates.store import templates
from catalog_store.templates.views import views_of

_CACHED_VERSIONS = 64


@contextmanager
def _at(where: str) -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(
            f"{where}: {error.message}", field=f"{where}.{error.field or 'name'}"
        ) from None


def _tables(content: Mapping[str, Any]) -> Iterator[tuple[str, TableName, Mapping[str, Any]]]:
    """Each with its place in the request."""
    for outer, namespace in enumerate(content["namespaces"]):
        for inner, table in enumerate(namespace["tables"]):
            with _at(where := f"namespaces[{outer}].tables[{inner}]"):
                name = TableName(tuple(namespace["name"]), table["name"])
            yield where, name, table


def ensure_valid(content: Mapping[str, Any], formats: TableFormats) -> None:
    seen: set[Namespace | TableName] = set()
    if sum(len(namespace["tables"]) for namespace in content["namespaces"]) > MAX_TEMPLATE_TABLES:
        raise InvalidInputError(f"A template has at most {MAX_TEMPLATE_TABLES:,} tables.", field="namespaces")
    for index, namespace in enumerate(content["namespaces"]):
        if (levels := tuple(namespace["name"])) in seen:
            raise InvalidInputError(
                f"The namespace {show_namespace(levels)} is there twice.", field=f"namespaces[{index}].name"
            )
        seen.add(levels)
    for where, name, table in _tables(content):
        with _at(where):
            if name in seen:
                raise InvalidInputError(f"The table {name} is there twice.")
            seen.add(name)
            definition = read_definition(table)
            if shared := next((key for key in WRITE_PATHS if key in definition.properties), None):
                raise InvalidInputError(
                    f"{shared} would send every tenant's files to one folder.", field=f"properties.{shared}"
                )
            formats.named(table["format"]).ensure_definable(definition)


def columns_by_table(content: Mapping[str, Any]) -> dict[TableName, Sequence[Column]]:
    return {name: read_definition(table).columns for _, name, table in _tables(content)}


def trace(
    content: Mapping[str, Any], earlier: Mapping[str, lineage.Trace], version: int
) -> dict[str, lineage.Trace]:
    traces = {key: lineage.retire(one) for key, one in earlier.items()}
    for where, name, table in _tables(content):
        with _at(where):
            traces[table_key(name)] = lineage.follow(table["columns"], earlier.get(table_key(name)), version)
    return traces


class ContentCache:
    """A version never changes, so it is read once however many tenants get it."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._cache: LRUCache[tuple[str, int], TemplateContent] = LRUCache(_CACHED_VERSIONS)

    def get(self, connection: Connection, template_id: str, number: int) -> TemplateContent:
        with self._lock:
            content = self._cache.get((template_id, number))
        if content is None:
            version = templates.find_version(connection, template_id, number)
            if version is None or (stored := templates.read(connection, version)) is None:
                raise NotFoundError(f"Version {number} of the template has been deleted.")
            content = _content(version, *stored)
            with self._lock:
                self._cache[template_id, number] = content
        return content


def _content(
    version: TemplateVersion, content: Mapping[str, Any], traces: Mapping[str, lineage.Trace]
) -> TemplateContent:
    namespaces: dict[Namespace, Mapping[str, str]] = {}
    for namespace in content["namespaces"]:
        levels = tuple(namespace["name"])
        for depth in range(1, len(levels)):
            namespaces.setdefault(levels[:depth], {})
        namespaces[levels] = namespace["properties"]
    tables = {}
    for _, name, table in _tables(content):
        lineages = tuple(
            Lineage(one["id"], tuple(one["names"])) for one in traces[table_key(name)]["columns"]
        )
        tables[table_key(name)] = TemplateTable(name, table["format"], read_definition(table), lineages)
    return TemplateContent(version, namespaces, tables, content["maintenance"], views_of(content))
