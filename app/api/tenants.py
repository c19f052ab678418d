from collections.abc import Mapping
from typing import Any

from marshmallow import Schema, fields, validate

from app.api.shared import API, TENANT, PagingSchema, Time, about, page_of, properties, requested_page
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.records import Page, TenantState
from catalog_store.services.tenants import TenantReport

blueprint = Blueprint("tenants", __name__, description="A tenant is one Iceberg warehouse")

# A key that was pasted with its line's end would otherwise fail only when the first table is written.
_KEY = validate.Regexp(r"[!-~]+\Z", error="Must be ASCII, with no spaces or line breaks.")


class StorageSchema(Schema):
    location = fields.String(required=True, **about("A path, `s3://bucket/prefix` or `r2://bucket/prefix`."))
    endpoint = fields.String()
    region = fields.String()
    access_key_id = fields.String(load_only=True, validate=_KEY)
    secret_access_key = fields.String(
        load_only=True, validate=_KEY, **about("Encrypted at rest, and never returned.")
    )
    access = fields.String(validate=validate.OneOf(["vend", "sign"]), **about("How engines reach the files."))
    role_arn = fields.String(
        validate=validate.Regexp(r"arn:[a-z-]+:\S+\Z"), **about("The role that STS assumes.")
    )
    sts_endpoint = fields.String()
    kms_key_id = fields.String(validate=validate.Regexp(r"[\w:/-]+\Z"), **about("Turns on SSE-KMS."))
    account_id = fields.String(**about("The Cloudflare account, for R2."))
    jurisdiction = fields.String(**about("An R2 jurisdiction, such as `eu`."))


class TenantRequestSchema(Schema):
    properties = properties()
    state = fields.String(validate=validate.OneOf([state.value for state in TenantState]))
    storage = fields.Nested(
        StorageSchema, allow_none=True, **about("Operator only. Null is the server's warehouse.")
    )
    allowed_locations = fields.List(
        fields.String(),
        validate=validate.Length(max=100),
        **about("Operator only. Other folders where the tenant may keep tables, and import from."),
    )


class UsageSchema(Schema):
    tables = fields.Integer()
    size_bytes = fields.Integer(**about("The files of the tables' current snapshots."))


class TenantSchema(Schema):
    name = fields.String(attribute="tenant.name")
    id = fields.String(attribute="tenant.id")
    state = fields.String(attribute="tenant.state")
    properties = properties(attribute="tenant.properties")
    location = fields.String(attribute="tenant.root", **about("The folder that new tables go into."))
    storage = fields.Nested(StorageSchema, attribute="tenant.storage", allow_none=True)
    allowed_locations = fields.List(fields.String(), attribute="tenant.allowed_locations")
    created_at = Time(attribute="tenant.created_at")
    usage = fields.Nested(UsageSchema)


class DropTenantSchema(Schema):
    cascade = fields.Boolean(load_default=False, **about("Needed when the tenant has tables."))
    purge = fields.Boolean(
        load_default=False, **about("Delete its files too, once it can no longer be restored.")
    )


@blueprint.serve(
    f"GET {API}/tenants", Permission.LIST_TENANTS, query=PagingSchema, returns=page_of(TenantSchema)
)
def list_all(caller: Caller, query: Mapping[str, Any]) -> Page[TenantReport]:
    """List tenants, with their usage."""
    return catalog().tenants.list(caller, requested_page(query))


@blueprint.serve(
    f"PUT {TENANT}",
    Permission.PROVISION,
    body=TenantRequestSchema,
    returns=TenantSchema,
    others={201: TenantSchema},
    makes_tenant=True,
)
def put(caller: Caller, tenant: str, body: Mapping[str, Any]) -> tuple[TenantReport, int]:
    """Create a tenant (201) or update it (200). Omitted fields keep their values."""
    report, created = catalog().tenants.put(caller, tenant, body)
    return report, 201 if created else 200


@blueprint.serve(f"GET {TENANT}", Permission.DESCRIBE, returns=TenantSchema)
def get(scope: Scope) -> TenantReport:
    """Get a tenant, with its usage."""
    return catalog().tenants.get(scope)


@blueprint.serve(f"DELETE {TENANT}", Permission.PROVISION, query=DropTenantSchema, status=204)
def drop(scope: Scope, query: Mapping[str, bool]) -> None:
    """Drop a tenant. It can be restored for some days, and its name is free at once."""
    catalog().tenants.drop(scope, **query)
