from collections.abc import Mapping
from typing import Any

from marshmallow import Schema, fields

from app.api.shared import (
    NAMESPACE,
    TENANT,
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
from catalog_store.model.names import Namespace
from catalog_store.model.records import NamespaceRecord, Page

blueprint = Blueprint("namespaces", __name__, description="Namespaces, which may nest")


class NamespaceRequestSchema(Schema):
    name = NamespaceName(required=True)
    properties = properties(load_default=dict)


class NamespaceSchema(Schema):
    name = NamespaceName(attribute="levels", dump_only=True)
    id = fields.String()
    levels = fields.List(fields.String())
    properties = properties()
    created_at = Time()


class NamespaceQuerySchema(PagingSchema):
    parent = NamespaceName(**about("List only the namespaces directly below this one.", type="string"))


class NamespaceChangeSchema(Schema):
    properties = properties(removable=True, required=True, **about("Set these; null removes one."))


@blueprint.serve(
    f"GET {TENANT}/namespaces",
    Permission.DESCRIBE,
    query=NamespaceQuerySchema,
    returns=page_of(NamespaceSchema),
)
def list_all(scope: Scope, query: Mapping[str, Any]) -> Page[NamespaceRecord]:
    """List namespaces, at every depth."""
    return catalog().namespaces.list(scope, query.get("parent"), requested_page(query))


@blueprint.serve(
    f"POST {TENANT}/namespaces",
    Permission.DEFINE,
    body=NamespaceRequestSchema,
    returns=NamespaceSchema,
    status=201,
)
def create(scope: Scope, body: Mapping[str, Any]) -> NamespaceRecord:
    """Create a namespace, and any of its parents that are missing."""
    return catalog().namespaces.create(scope, body["name"], body["properties"])


@blueprint.serve(f"GET {NAMESPACE}", Permission.DESCRIBE, returns=NamespaceSchema)
def get(scope: Scope, namespace: Namespace) -> NamespaceRecord:
    """Get a namespace."""
    return catalog().namespaces.get(scope, namespace)


@blueprint.serve(f"PATCH {NAMESPACE}", Permission.DEFINE, body=NamespaceChangeSchema, returns=NamespaceSchema)
def update(scope: Scope, namespace: Namespace, body: Mapping[str, Any]) -> NamespaceRecord:
    """Set and remove a namespace's properties."""
    updates = {key: value for key, value in body["properties"].items() if value is not None}
    removals = [key for key in body["properties"] if key not in updates]
    return catalog().namespaces.change_properties(scope, namespace, updates, removals).namespace


@blueprint.serve(f"DELETE {NAMESPACE}", Permission.DEFINE, status=204)
def drop(scope: Scope, namespace: Namespace) -> None:
    """Drop an empty namespace."""
    catalog().namespaces.drop(scope, namespace)
