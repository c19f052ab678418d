from collections.abc import Mapping
from typing import Any

import orjson
from flask import Response
from marshmallow import fields

from app.iceberg.shared import (
    NAMESPACE,
    PREFIX,
    VIEW,
    IcebergCommitSchema,
    IcebergIdentifiersSchema,
    IcebergLoadResultSchema,
    IcebergPagingSchema,
    IcebergRegisterSchema,
    IcebergRenameSchema,
    OpenEnvelope,
    identifiers,
)
from app.web.context import catalog, json_response
from app.web.routes import Blueprint
from catalog_store.catalog.documents import LoadedTable
from catalog_store.catalog.rest.service import CommitRequest
from catalog_store.model.access import Permission, Scope
from catalog_store.model.names import Namespace, TableName
from catalog_store.model.records import Kind

blueprint = Blueprint("iceberg_views", __name__, description="Iceberg REST: views")


class IcebergCreateViewSchema(OpenEnvelope):
    name = fields.String(required=True)
    schema = fields.Dict(required=True)


def _loaded(loaded: LoadedTable) -> Response:
    metadata = orjson.Fragment(loaded.document.content)
    return json_response(
        {"metadata-location": loaded.tabular.metadata_location, "metadata": metadata, "config": {}}
    )


def _changed_before(details: Mapping[str, Any], scope: Scope, **_names: object) -> Response:
    return _loaded(catalog().iceberg.load_by_id(scope, details["entry_id"]))


@blueprint.serve(
    f"GET {NAMESPACE}/views", Permission.DESCRIBE, query=IcebergPagingSchema, returns=IcebergIdentifiersSchema
)
def list_all(scope: Scope, namespace: Namespace, query: Mapping[str, Any]) -> dict[str, Any]:
    """List a namespace's views."""
    return identifiers(scope, namespace, Kind.VIEW, query)


@blueprint.serve(
    f"POST {NAMESPACE}/views",
    Permission.WRITE,
    body=IcebergCreateViewSchema,
    returns=IcebergLoadResultSchema,
    replay=_changed_before,
)
def create(scope: Scope, namespace: Namespace, body: dict[str, Any]) -> Response:
    """Create a view."""
    return _loaded(catalog().iceberg.create_view(scope, TableName(namespace, body["name"]), body))


@blueprint.serve(
    f"POST {NAMESPACE}/register-view",
    Permission.WRITE,
    body=IcebergRegisterSchema,
    returns=IcebergLoadResultSchema,
    replay=_changed_before,
)
def register(scope: Scope, namespace: Namespace, body: Mapping[str, Any]) -> Response:
    """Adopt a view from its metadata file."""
    return _loaded(
        catalog().iceberg.register(
            scope, TableName(namespace, body["name"]), Kind.VIEW, body["metadata_location"]
        )
    )


@blueprint.serve(f"HEAD {VIEW}", Permission.DESCRIBE, status=204)
def exists(scope: Scope, view: TableName) -> None:
    """Check that a view exists."""
    catalog().iceberg.tabulars.find(scope, view, Kind.VIEW, Permission.DESCRIBE)


@blueprint.serve(f"GET {VIEW}", Permission.READ, returns=IcebergLoadResultSchema)
def load(scope: Scope, view: TableName) -> Response:
    """Load a view."""
    return _loaded(catalog().iceberg.tabulars.load(scope, view, Kind.VIEW, Permission.READ))


@blueprint.serve(
    f"POST {VIEW}",
    Permission.WRITE,
    body=IcebergCommitSchema,
    returns=IcebergLoadResultSchema,
    replay=_changed_before,
)
def commit(scope: Scope, view: TableName, body: Mapping[str, Any]) -> Response:
    """Commit updates to a view."""
    return _loaded(
        catalog().iceberg.commit_view(scope, CommitRequest(view, body["requirements"] or (), body["updates"]))
    )


@blueprint.serve(f"DELETE {VIEW}", Permission.DEFINE, status=204)
def drop(scope: Scope, view: TableName) -> None:
    """Drop a view. It can be restored for some days."""
    catalog().iceberg.drop_view(scope, view)


@blueprint.serve(f"POST {PREFIX}/views/rename", Permission.DEFINE, body=IcebergRenameSchema, status=204)
def rename(scope: Scope, body: Mapping[str, TableName]) -> None:
    """Rename a view, or move it to another namespace."""
    catalog().iceberg.tabulars.rename(scope, body["source"], body["destination"], Kind.VIEW)
