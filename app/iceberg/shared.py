"""Paths and envelopes that the protocol's routes share. Metadata documents pass through as plain JSON."""

from collections.abc import Mapping
from typing import Any

from flask import request
from marshmallow import EXCLUDE, Schema, fields, post_load, validate

from app.web.context import catalog
from app.web.paging import page_request, page_token
from catalog_store.model.access import Scope
from catalog_store.model.limits import MAX_PAGE_SIZE
from catalog_store.model.names import Namespace, TableName
from catalog_store.model.records import Kind, PageRequest

PREFIX = "/v1/{prefix}"
NAMESPACE = f"{PREFIX}/namespaces/{{namespace}}"
TABLE = f"{NAMESPACE}/tables/{{table}}"
VIEW = f"{NAMESPACE}/views/{{view}}"


class ProtocolSchema(Schema):
    """Clients may be newer than we are, so unknown fields are passed over."""

    class Meta:
        unknown = EXCLUDE


class OpenEnvelope(Schema):
    """For a body that `catalog_store` checks field by field."""

    class Meta:
        unknown = "include"


def text_map(**options: Any) -> fields.Dict:
    return fields.Dict(fields.String(), fields.String(), allow_none=True, **options)


def levels(**options: Any) -> fields.List[str]:
    return fields.List(fields.String(), **options)


def documents(**options: Any) -> fields.List[Any]:
    return fields.List(fields.Dict(), **options)


class IcebergIdentifierSchema(ProtocolSchema):
    namespace = levels(required=True)
    name = fields.String(required=True)

    @post_load
    def _to_name(self, data: Mapping[str, Any], **_: Any) -> TableName:
        return TableName(tuple(data["namespace"]), data["name"])


class IcebergPagingSchema(ProtocolSchema):
    token = fields.String(data_key="pageToken")
    size = fields.Integer(data_key="pageSize", validate=validate.Range(1))


class IcebergIdentifiersSchema(ProtocolSchema):
    identifiers = fields.List(fields.Nested(IcebergIdentifierSchema))
    next_page_token = fields.String(data_key="next-page-token", allow_none=True)


class IcebergRenameSchema(ProtocolSchema):
    source = fields.Nested(IcebergIdentifierSchema, required=True)
    destination = fields.Nested(IcebergIdentifierSchema, required=True)


class IcebergRegisterSchema(ProtocolSchema):
    name = fields.String(required=True)
    metadata_location = fields.String(data_key="metadata-location", required=True)
    overwrite = fields.Boolean(load_default=False, allow_none=True)


class IcebergCommitSchema(ProtocolSchema):
    identifier = fields.Nested(IcebergIdentifierSchema, allow_none=True)
    requirements = documents(load_default=list, allow_none=True)
    updates = documents(required=True)


class IcebergLoadResultSchema(ProtocolSchema):
    metadata_location = fields.String(data_key="metadata-location")
    metadata = fields.Dict(
        metadata={"description": "The metadata document, as Iceberg's specification has it."}
    )
    config = text_map()
    storage_credentials = documents(data_key="storage-credentials")


def requested_page(query: Mapping[str, Any]) -> PageRequest:
    """A client that sends no token does not page, whatever size it names, and must get everything."""
    if "token" not in query:
        return PageRequest()
    return page_request(
        min(query.get("size", MAX_PAGE_SIZE), MAX_PAGE_SIZE), query["token"], field="pageToken"
    )


def identifiers(scope: Scope, namespace: Namespace, kind: Kind, query: Mapping[str, Any]) -> dict[str, Any]:
    """One page of a namespace's tables or views."""
    # In the warehouse `fleet`, a tenant's own level holds only namespaces, and no level holds views.
    if scope.in_fleet and (not namespace or kind == Kind.VIEW):
        return {"identifiers": [], "next_page_token": None}
    page = catalog().iceberg.tabulars.list(scope, namespace, kind, requested_page(query))
    names = [{"namespace": scope.shown(namespace), "name": tabular.name.name} for tabular in page.items]
    return {"identifiers": names, "next_page_token": page_token(page.next_key)}


def is_pyiceberg() -> bool:
    return request.user_agent.string.lower().startswith("pyiceberg")
