"""A view, and its form in Iceberg's metadata."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlglot import TokenType, exp

from catalog_store.formats.iceberg.schemas import read_columns, write_new_schema
from catalog_store.model.names import Namespace, TableName
from catalog_store.model.types import Column
from catalog_store.sql.model.dialect import ExactSpark

# Where Spark notes what the query called each column.
_QUERY_NAMES = "spark.query-column-names"
# In the summary of a version that we made: its query, as it was given.
_GIVEN_SQL = "lakeward-sql"


@dataclass(frozen=True, slots=True)
class View:
    name: TableName
    # None if it has no query in Spark's dialect.
    sql: str | None
    # Of the tables that are named without one.
    default_namespace: Namespace
    columns: Sequence[Column] = ()
    properties: Mapping[str, str] = field(default_factory=dict)
    # What the query calls each column. With None, they go by position.
    query_names: Sequence[str] | None = None


def read_view(name: TableName, document: Mapping[str, Any]) -> View:
    version = next(one for one in document["versions"] if one["version-id"] == document["current-version-id"])
    texts = (one["sql"] for one in version["representations"] if str(one.get("dialect")).lower() == "spark")
    schema = next(one for one in document["schemas"] if one["schema-id"] == version["schema-id"])
    columns = read_columns(schema)
    properties = dict(document.get("properties", {}))
    query_names = properties.pop(_QUERY_NAMES, "").split(",")
    if given := version.get("summary", {}).get(_GIVEN_SQL):
        query_names = [column.name for column in columns]
    return View(
        name=name,
        sql=given or next(texts, None),
        default_namespace=tuple(version["default-namespace"]) or name.namespace,
        columns=columns,
        properties=properties,
        query_names=query_names if all(query_names) and len(query_names) == len(columns) else None,
    )


def view_request(view: View, *, now_ms: int) -> dict[str, Any]:
    """Return the body with which Iceberg's REST protocol would create the view."""
    return {
        "schema": write_new_schema(view.columns),
        "view-version": {
            "version-id": 1,
            "timestamp-ms": now_ms,
            "summary": {"engine-name": "lakeward", _GIVEN_SQL: view.sql},
            "default-namespace": list(view.default_namespace),
            "representations": [{"type": "sql", "dialect": "spark", "sql": _for_engines(view)}],
        },
        "properties": dict(view.properties),
    }


def _for_engines(view: View) -> str:
    """Iceberg's Spark takes a view's columns by position, so under a `*` a table's new column would shift them."""
    text = str(view.sql)
    tokens = [token for token in ExactSpark().tokenize(text) if token.token_type != TokenType.SEMICOLON]
    query = text[tokens[0].start : tokens[-1].end + 1]
    names = (exp.to_identifier(column.name, quoted=True).sql(ExactSpark) for column in view.columns)
    return f"SELECT {', '.join(names)} FROM ({query})"
