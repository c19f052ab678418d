from collections.abc import Mapping
from typing import Any

from flask import Response
from marshmallow import Schema, fields

from app.api.access.tenants import TenantSchema
from app.api.catalog.tables import TableSummarySchema
from app.api.jobs.results import SPARK_CALL, PurgeResultSchema, WaitSchema, answer, answer_again
from app.api.shared import API, TENANT, NamespaceName, PagingSchema, Time, about, page_of, requested_page
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.clock import DAY_MS, rfc3339
from catalog_store.model.names import TableName
from catalog_store.model.records import Page, Tabular, Tenant
from catalog_store.templates.members import MemberReport

blueprint = Blueprint("dropped", __name__, description="Undrop")


def _restorable_until(dropped: Tabular | Tenant) -> str:
    return rfc3339((dropped.dropped_at or 0) + int(catalog().settings.undrop_days * DAY_MS))


class DroppedTenantSchema(Schema):
    id = fields.String()
    name = fields.String()
    created_at = Time()
    dropped_at = Time()
    restorable_until = fields.Function(_restorable_until, metadata={"type": "string", "format": "date-time"})
    purge = fields.Boolean(**about("Whether its files are deleted after that."))


class DroppedEntrySchema(DroppedTenantSchema):
    name = fields.String(attribute="name.name")
    namespace = NamespaceName(attribute="name.namespace")
    kind = fields.String(metadata={"enum": ["table", "view"]})
    format = fields.String()
    size_bytes = fields.Integer()
    metadata_location = fields.String(allow_none=True)


class TenantRestorationSchema(Schema):
    name = fields.String(**about("For when the old name has been taken."))


class EntryRestorationSchema(TenantRestorationSchema):
    namespace = NamespaceName()


class PurgeQuerySchema(WaitSchema):
    purge = fields.Boolean(load_default=True, **about("False forgets it and leaves its files."))


_PURGE: dict[str, Any] = {
    "query": PurgeQuerySchema,
    "returns": PurgeResultSchema,
    "others": SPARK_CALL,
    "replay": answer_again,
}


@blueprint.serve(
    f"GET {TENANT}/dropped", Permission.ADMINISTER, query=PagingSchema, returns=page_of(DroppedEntrySchema)
)
def list_entries(scope: Scope, query: Mapping[str, Any]) -> Page[Tabular]:
    """List a tenant's dropped tables and views."""
    return catalog().dropped_tabulars.list(scope, requested_page(query))


@blueprint.serve(f"GET {TENANT}/dropped/{{id}}", Permission.ADMINISTER, returns=DroppedEntrySchema)
def get_entry(scope: Scope, id: str) -> Tabular:
    """Get a dropped table or view."""
    return catalog().dropped_tabulars.get(scope, id)


@blueprint.serve(
    f"POST {TENANT}/dropped/{{id}}/restore",
    Permission.ADMINISTER,
    body=EntryRestorationSchema,
    returns=TableSummarySchema,
)
def restore_entry(scope: Scope, id: str, body: Mapping[str, Any]) -> Tabular:
    """Bring back a table or view with its history and grants, after checking that its files are there."""
    was = catalog().dropped_tabulars.get(scope, id).name
    name = TableName(body.get("namespace", was.namespace), body.get("name", was.name))
    return catalog().dropped_tabulars.restore(scope, id, name)


@blueprint.serve(f"DELETE {TENANT}/dropped/{{id}}", Permission.ADMINISTER, **_PURGE)
def purge_entry(scope: Scope, id: str, query: Mapping[str, Any]) -> Response:
    """Delete a dropped table's files now, for good."""
    return answer(scope, catalog().dropped_tabulars.purge(scope, id, files=query["purge"]), query)


@blueprint.serve(
    f"GET {API}/dropped", Permission.PROVISION, query=PagingSchema, returns=page_of(DroppedTenantSchema)
)
def list_tenants(caller: Caller, query: Mapping[str, Any]) -> Page[Tenant]:
    """List dropped tenants."""
    return catalog().dropped_tenants.list(caller, requested_page(query))


@blueprint.serve(f"GET {API}/dropped/{{id}}", Permission.PROVISION, returns=DroppedTenantSchema)
def get_tenant(caller: Caller, id: str) -> Tenant:
    """Get a dropped tenant."""
    return catalog().dropped_tenants.get(caller, id)


@blueprint.serve(
    f"POST {API}/dropped/{{id}}/restore",
    Permission.PROVISION,
    body=TenantRestorationSchema,
    returns=TenantSchema,
)
def restore_tenant(caller: Caller, id: str, body: Mapping[str, str]) -> MemberReport:
    """Bring back a tenant, with its tables and principals."""
    return catalog().templates.members.get(
        Scope(caller, catalog().dropped_tenants.restore(caller, id, body.get("name")))
    )


@blueprint.serve(f"DELETE {API}/dropped/{{id}}", Permission.OPERATE, **_PURGE)
def purge_tenant(caller: Caller, id: str, query: Mapping[str, Any]) -> Response:
    """Delete a dropped tenant's files now, for good."""
    return answer(caller, catalog().dropped_tenants.purge(caller, id, files=query["purge"]), query)
