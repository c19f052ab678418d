"""How an engine reaches a table's files: vended credentials, or a signature for each request."""

from collections.abc import Mapping
from typing import Any

from marshmallow import fields, validate

from app.iceberg.shared import TABLE, ProtocolSchema, documents
from app.web.calls import Call
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.access.storage_access import Access, Delegation
from catalog_store.catalog.rest.client_config import client_config
from catalog_store.model.access import Permission, Scope
from catalog_store.model.names import TableName
from catalog_store.model.records import Tabular
from catalog_store.services import Catalog
from catalog_store.storage.signing import SignRequest

blueprint = Blueprint("iceberg_storage", __name__, description="Iceberg REST: storage access")


class IcebergTableIdSchema(ProtocolSchema):
    table_id = fields.String(
        data_key="table-id",
        validate=validate.Regexp(r"[0-9a-f]{32}\Z"),
        metadata={
            "description": "From the table's `config`. It finds a table that is staged, or has been renamed."
        },
    )


class IcebergCredentialsSchema(ProtocolSchema):
    storage_credentials = documents(data_key="storage-credentials")


class IcebergSignatureSchema(ProtocolSchema):
    uri = fields.String(required=True)
    headers = fields.Dict(fields.String(), fields.List(fields.String()), required=True)


class IcebergSignRequestSchema(IcebergSignatureSchema):
    method = fields.String(required=True)
    body = fields.String(allow_none=True)
    properties = fields.Nested(IcebergTableIdSchema, allow_none=True)


def asked_delegation(call: Call) -> Delegation:
    """Read which kinds of storage access the client says that it can use."""
    asked = call.header("X-Iceberg-Access-Delegation") or ""
    takes_keys = "vended-credentials" in asked
    if takes_keys == ("remote-signing" in asked):
        return Delegation.ANY
    return Delegation.KEYS if takes_keys else Delegation.SIGNING


def storage_fields(
    services: Catalog, call: Call, scope: Scope, name: TableName, tabular: Tabular
) -> dict[str, Any]:
    """What a response that loads a table says about reaching its files."""
    access = services.storage_access.for_iceberg(scope, tabular, asked_delegation(call))
    config = client_config(scope, name, tabular.id, access)
    if access.profile is None:
        return {"config": config}
    if access.credentials is None:
        # Java builds the signer's path itself, and sends these with each request.
        return {"config": config, "remote-signing-config": {"properties": {"table-id": tabular.id}}}
    # In both places: PyIceberg matches prefixes against the metadata file, which a staged table lacks.
    return {"config": config, "storage-credentials": [{"prefix": _prefix(access), "config": config}]}


def _prefix(access: Access) -> str:
    """One credential covers all of a table's folders, since Java's refresh takes exactly one."""
    shared = [
        folder for folder in access.locations[0].lineage() if all(map(folder.contains, access.locations))
    ]
    return str(shared[-1])


@blueprint.serve(
    f"GET {TABLE}/credentials",
    Permission.READ,
    query=IcebergTableIdSchema,
    returns=IcebergCredentialsSchema,
    for_jobs=True,
)
def refresh(scope: Scope, table: TableName, query: Mapping[str, str]) -> dict[str, Any]:
    """Get fresh storage credentials for a table."""
    access = catalog().storage_access.refresh(scope, table, query.get("table_id"))
    if access.profile is None or access.credentials is None:
        return {"storage_credentials": []}
    config = access.profile.client_settings() | access.credentials.client_settings()
    return {"storage_credentials": [{"prefix": _prefix(access), "config": config}]}


@blueprint.serve(
    f"POST {TABLE}/sign",
    Permission.READ,
    query=IcebergTableIdSchema,
    body=IcebergSignRequestSchema,
    returns=IcebergSignatureSchema,
    for_jobs=True,
    writes=False,
)
def sign(scope: Scope, table: TableName, query: Mapping[str, str], body: Mapping[str, Any]) -> dict[str, Any]:
    """Sign one S3 request that stays inside the table."""
    table_id = (body.get("properties") or {}).get("table_id", query.get("table_id"))
    unsigned = SignRequest(body["method"], body["uri"], body["headers"], body.get("body"))
    signature = catalog().storage_access.sign(scope, table, table_id, unsigned)
    return {"uri": signature.uri, "headers": {name: [value] for name, value in signature.headers.items()}}
