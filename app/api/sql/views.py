from collections.abc import Mapping
from typing import Any

from marshmallow import Schema, fields

from app.api.catalog.tables import ColumnSchema
from app.api.shared import (
    NAMESPACE,
    NamespaceName,
    PagingSchema,
    Time,
    about,
    page_of,
    properties,
    requested_page,
)
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.model.access import Permission, Scope
from catalog_store.model.names import Namespace, TableName
from catalog_store.model.records import Kind, Page, Tabular
from catalog_store.sql.views import StoredView

blueprint = Blueprint("views", __name__, description="Views")

_VIEW = f"{NAMESPACE}/views/{{view}}"


class ViewQuerySchema(Schema):
    sql = fields.String(required=True, **about("One query. A table with no namespace is in the view's."))
    properties = properties(load_default=dict)


class ViewDefinitionSchema(ViewQuerySchema):
    name = fields.String(required=True)


class ViewSummarySchema(Schema):
    name = fields.String(attribute="name.name")
    namespace = NamespaceName(attribute="name.namespace")
    id = fields.String()
    created_at = Time()
    updated_at = Time()


class ViewSchema(ViewSummarySchema):
    sql = fields.String(
        allow_none=True, **about("Null if an engine made it in another dialect than Spark's.")
    )
    columns = fields.List(fields.Nested(ColumnSchema))
    properties = properties()


class ViewChangeSchema(Schema):
    name = fields.String()
    namespace = NamespaceName()


def _described(stored: StoredView) -> dict[str, Any]:
    return {
        **{key: getattr(stored.tabular, key) for key in ("name", "id", "created_at", "updated_at")},
        **{key: getattr(stored.view, key) for key in ("sql", "columns", "properties")},
    }


@blueprint.serve(
    f"GET {NAMESPACE}/views", Permission.DESCRIBE, query=PagingSchema, returns=page_of(ViewSummarySchema)
)
def list_all(scope: Scope, namespace: Namespace, query: Mapping[str, Any]) -> Page[Tabular]:
    """List a namespace's views."""
    return catalog().tabulars.list(scope, namespace, Kind.VIEW, requested_page(query))


@blueprint.serve(
    f"POST {NAMESPACE}/views", Permission.DEFINE, body=ViewDefinitionSchema, returns=ViewSchema, status=201
)
def create(scope: Scope, namespace: Namespace, body: Mapping[str, Any]) -> dict[str, Any]:
    """Create a view. A worker checks its query, and finds its columns."""
    name = TableName(namespace, body["name"])
    stored, _ = catalog().views.put(scope, name, body["sql"], body["properties"], may_replace=False)
    return _described(stored)


@blueprint.serve(f"GET {_VIEW}", Permission.DESCRIBE, returns=ViewSchema)
def get(scope: Scope, view: TableName) -> dict[str, Any]:
    """Get a view's query and columns."""
    return _described(catalog().views.get(scope, view))


@blueprint.serve(
    f"PUT {_VIEW}", Permission.DEFINE, body=ViewQuerySchema, returns=ViewSchema, others={201: ViewSchema}
)
def put(scope: Scope, view: TableName, body: Mapping[str, Any]) -> tuple[dict[str, Any], int]:
    """Create a view (201), or replace its query (200)."""
    stored, created = catalog().views.put(scope, view, body["sql"], body["properties"], may_replace=True)
    return _described(stored), 201 if created else 200


@blueprint.serve(f"PATCH {_VIEW}", Permission.DEFINE, body=ViewChangeSchema, returns=ViewSchema)
def rename(scope: Scope, view: TableName, body: Mapping[str, Any]) -> dict[str, Any]:
    """Rename or move a view. It goes on reading the same tables."""
    target = TableName(body.get("namespace", view.namespace), body.get("name", view.name))
    if target == view:
        catalog().tabulars.find(scope, view, Kind.VIEW, Permission.DEFINE)
    else:
        catalog().tabulars.rename(scope, view, target, Kind.VIEW)
    return _described(catalog().views.get(scope, target))


@blueprint.serve(f"DELETE {_VIEW}", Permission.DEFINE, status=204)
def drop(scope: Scope, view: TableName) -> None:
    """Drop a view. It can be restored for some days."""
    catalog().iceberg.drop_view(scope, view)
