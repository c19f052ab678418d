from collections.abc import Mapping
from itertools import islice
from typing import Any

import structlog
from flask import Response, request
from marshmallow import fields, validate

from app.iceberg.answers import Answer, TableAnswers
from app.iceberg.shared import (
    NAMESPACE,
    PREFIX,
    TABLE,
    IcebergCommitSchema,
    IcebergIdentifierSchema,
    IcebergIdentifiersSchema,
    IcebergLoadResultSchema,
    IcebergPagingSchema,
    IcebergRegisterSchema,
    IcebergRenameSchema,
    OpenEnvelope,
    ProtocolSchema,
    identifiers,
)
from app.iceberg.storage import asked_delegation
from app.web.context import catalog, current_call
from app.web.routes import Blueprint
from catalog_store.catalog.documents import LoadedTable
from catalog_store.catalog.rest.service import CommitRequest
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.limits import MAX_TABLES_PER_TRANSACTION
from catalog_store.model.names import Namespace, TableName
from catalog_store.model.records import Kind, TabularState

blueprint = Blueprint("iceberg_tables", __name__, description="Iceberg REST: tables")


class IcebergCreateTableSchema(OpenEnvelope):
    name = fields.String(required=True)
    schema = fields.Dict(required=True)
    staged = fields.Boolean(data_key="stage-create", load_default=False, allow_none=True)


class IcebergDropSchema(ProtocolSchema):
    purge = fields.Boolean(data_key="purgeRequested", load_default=False)


class IcebergTableChangeSchema(IcebergCommitSchema):
    identifier = fields.Nested(IcebergIdentifierSchema, required=True)


class IcebergTransactionSchema(ProtocolSchema):
    changes = fields.List(
        fields.Nested(IcebergTableChangeSchema),
        data_key="table-changes",
        required=True,
        validate=validate.Length(1, MAX_TABLES_PER_TRANSACTION),
    )


class IcebergReportSchema(OpenEnvelope):
    kind = fields.String(data_key="report-type", required=True, validate=validate.Length(max=100))
    metrics = fields.Dict(load_default=dict)


def _answers(scope: Scope, name: TableName) -> TableAnswers:
    only_refs = request.args.get("snapshots") == "refs"
    return TableAnswers(catalog(), current_call(), scope, name, only_refs=only_refs)


def _response(answer: Answer) -> Response:
    return Response(answer.body, answer.status, answer.headers)


def _committed(scope: Scope, name: TableName, loaded: LoadedTable) -> Response:
    return _response(_answers(scope, name).metadata(loaded))


def _loaded(scope: Scope, name: TableName, loaded: LoadedTable) -> Response:
    return _response(_answers(scope, name).with_access(loaded))


def _created_before(details: Mapping[str, Any], scope: Scope, namespace: Namespace) -> Response:
    loaded = catalog().iceberg.load_by_id(scope, details["entry_id"])
    if loaded.tabular.state not in (TabularState.LIVE, TabularState.STAGED):
        # No credentials: a dropped table's location may be another table's by now.
        return _committed(scope, loaded.tabular.name, loaded)
    return _loaded(scope, loaded.tabular.name, loaded)


def _committed_before(details: Mapping[str, Any], scope: Scope, table: TableName) -> Response:
    return _committed(scope, table, catalog().iceberg.load_by_id(scope, details["entry_id"]))


@blueprint.serve(
    f"GET {NAMESPACE}/tables",
    Permission.DESCRIBE,
    query=IcebergPagingSchema,
    returns=IcebergIdentifiersSchema,
)
def list_all(scope: Scope, namespace: Namespace, query: Mapping[str, Any]) -> dict[str, Any]:
    """List a namespace's tables. Its Delta tables can only be read."""
    return identifiers(scope, namespace, Kind.TABLE, query)


@blueprint.serve(
    f"POST {NAMESPACE}/tables",
    Permission.WRITE,
    body=IcebergCreateTableSchema,
    returns=IcebergLoadResultSchema,
    replay=_created_before,
)
def create(scope: Scope, namespace: Namespace, body: dict[str, Any]) -> Response:
    """Create a table, or stage one that a later commit creates."""
    name = TableName(namespace, body["name"])
    location = body.get("location")
    catalog().storage_access.ensure_available(
        scope, location if isinstance(location, str) else None, asked_delegation(current_call())
    )
    return _loaded(
        scope, name, catalog().iceberg.create_table(scope, name, body, staged=bool(body["staged"]))
    )


@blueprint.serve(
    f"POST {NAMESPACE}/register",
    Permission.WRITE,
    body=IcebergRegisterSchema,
    returns=IcebergLoadResultSchema,
    replay=_created_before,
)
def register(scope: Scope, namespace: Namespace, body: Mapping[str, Any]) -> Response:
    """Adopt a table from its metadata file."""
    name = TableName(namespace, body["name"])
    catalog().storage_access.ensure_available(
        scope, body["metadata_location"], asked_delegation(current_call())
    )
    loaded = catalog().iceberg.register(
        scope, name, Kind.TABLE, body["metadata_location"], overwrite=bool(body["overwrite"])
    )
    return _loaded(scope, name, loaded)


@blueprint.serve(f"HEAD {TABLE}", Permission.DESCRIBE, status=204, for_jobs=True)
def exists(scope: Scope, table: TableName) -> None:
    """Check that a table exists."""
    _answers(scope, table).exists()


@blueprint.serve(
    f"GET {TABLE}",
    Permission.READ,
    returns=IcebergLoadResultSchema,
    for_jobs=True,
    # Read by hand, as this is the route that every query of every engine waits for.
    doc={
        "parameters": [
            {"in": "query", "name": "snapshots", "schema": {"type": "string", "enum": ["all", "refs"]}}
        ],
        "responses": {304: {"description": "The table and its credentials are as `If-None-Match` has them."}},
    },
)
def load(scope: Scope, table: TableName) -> Response:
    """Load a table, with access to its files. Honours `If-None-Match`."""
    if request.args.get("snapshots", "all") not in ("all", "refs"):
        raise InvalidInputError("snapshots must be all or refs.", field="snapshots")
    return _response(_answers(scope, table).load())


@blueprint.serve(
    f"POST {TABLE}",
    Permission.WRITE,
    body=IcebergCommitSchema,
    returns=IcebergLoadResultSchema,
    for_jobs=True,
    replay=_committed_before,
)
def commit(scope: Scope, table: TableName, body: Mapping[str, Any]) -> Response:
    """Commit updates to a table. A 4xx means that nothing was stored; after a 5xx, keep your files."""
    # For a job the name means another table.
    found = None if scope.caller.lease else current_call().auth.tabular
    change = CommitRequest(table, body["requirements"] or (), body["updates"], found)
    return _committed(scope, table, catalog().iceberg.commit_tables(scope, [change])[0])


@blueprint.serve(
    f"POST {PREFIX}/transactions/commit", Permission.WRITE, body=IcebergTransactionSchema, status=204
)
def commit_transaction(scope: Scope, body: Mapping[str, Any]) -> None:
    """Commit to several tables, all or nothing."""
    changes = [CommitRequest(c["identifier"], c["requirements"] or (), c["updates"]) for c in body["changes"]]
    catalog().iceberg.commit_tables(scope, changes)


@blueprint.serve(f"DELETE {TABLE}", Permission.DEFINE, query=IcebergDropSchema, status=204)
def drop(scope: Scope, table: TableName, query: Mapping[str, bool]) -> None:
    """Drop a table. It can be restored for some days, and only then is it purged."""
    catalog().iceberg.tabulars.drop(scope, table, Kind.TABLE, purge=query["purge"])


@blueprint.serve(f"POST {TABLE}/unregister", Permission.WRITE, returns=IcebergLoadResultSchema)
def unregister(scope: Scope, table: TableName) -> Response:
    """Forget a table and leave its files, for another catalog to register."""
    return _committed(scope, table, catalog().iceberg.tabulars.unregister(scope, table))


@blueprint.serve(f"POST {PREFIX}/tables/rename", Permission.DEFINE, body=IcebergRenameSchema, status=204)
def rename(scope: Scope, body: Mapping[str, TableName]) -> None:
    """Rename a table, or move it to another namespace. Its files stay where they are."""
    catalog().iceberg.tabulars.rename(scope, body["source"], body["destination"], Kind.TABLE)


@blueprint.serve(
    f"POST {TABLE}/metrics",
    Permission.READ,
    body=IcebergReportSchema,
    status=204,
    for_jobs=True,
    writes=False,
)
def report(scope: Scope, table: TableName, body: Mapping[str, Any]) -> None:
    """Take an engine's report of a scan or a commit. Its counters go to the log."""
    tabular = catalog().tabulars.find(scope, table, Kind.TABLE, Permission.READ)
    # Not the report's filter, which holds the tenant's data.
    counters = {
        name[:64]: metric["value"]
        for name, metric in islice(body["metrics"].items(), 64)
        if isinstance(metric, dict) and isinstance(metric.get("value"), int)
    }
    structlog.get_logger().info(
        "engine report",
        kind=body["kind"],
        tenant=scope.tenant.name,
        table=str(tabular.name),
        counters=counters,
    )
