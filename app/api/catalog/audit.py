from collections.abc import Mapping
from typing import Any

from marshmallow import Schema, fields, validate

from app.api.shared import API, TENANT, PagingSchema, Time, about, page_of, requested_page
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.records import AuditRecord, Page

blueprint = Blueprint("audit", __name__, description="Who changed or read what, and who was refused")

_FILTERS = ("actor", "action", "target")
_WITHOUT_NUL = validate.ContainsNoneOf("\0", error="Cannot contain a NUL character.")


class AuditQuerySchema(PagingSchema):
    actor = fields.String(validate=_WITHOUT_NUL)
    action = fields.String(validate=_WITHOUT_NUL)
    target = fields.String(validate=_WITHOUT_NUL)


class AuditRecordSchema(Schema):
    id = fields.String()
    at = Time()
    actor = fields.String()
    actor_spans_tenants = fields.Boolean(
        allow_none=True, **about("False for a tenant's own principal. Null for the server's own work.")
    )
    action = fields.String(**about("Such as `table.commit`. For a refusal, the method and route."))
    target = fields.String()
    refused = fields.Boolean()
    count = fields.Integer(
        **about("One actor's like refusals or reads of a target in one hour share a record.")
    )
    details = fields.Dict()
    request_id = fields.String(allow_none=True)


def _filters(query: Mapping[str, Any]) -> dict[str, str]:
    return {key: query[key] for key in _FILTERS if key in query}


@blueprint.serve(
    f"GET {TENANT}/audit", Permission.ADMINISTER, query=AuditQuerySchema, returns=page_of(AuditRecordSchema)
)
def list_all(scope: Scope, query: Mapping[str, Any]) -> Page[AuditRecord]:
    """List a tenant's changes and reads, and its principals' refusals, newest first."""
    return catalog().audit_log.list(scope, requested_page(query), _filters(query))


@blueprint.serve(
    f"GET {API}/audit", Permission.OPERATE, query=AuditQuerySchema, returns=page_of(AuditRecordSchema)
)
def list_global(caller: Caller, query: Mapping[str, Any]) -> Page[AuditRecord]:
    """List what belongs to no one tenant: principals that span tenants, dropped tenants, unknown tokens."""
    return catalog().audit_log.list_global(caller, requested_page(query), _filters(query))
