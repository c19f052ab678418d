from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from flask import request
from marshmallow import Schema, fields, validate
from werkzeug.http import quote_etag

from app.api.shared import (
    API,
    TENANT,
    DryRunSchema,
    PagingSchema,
    Time,
    about,
    page_of,
    properties,
    requested_page,
    would_change,
)
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.records import Page, TenantState
from catalog_store.templates.members import MemberReport
from catalog_store.templates.provisioning import settings_tag

blueprint = Blueprint("tenants", __name__, description="A tenant is one Iceberg warehouse")

# A key that was pasted with its line's end would otherwise fail only when the first table is written.
_KEY = validate.Regexp(r"[!-~]+\Z", error="Must be ASCII, with no spaces or line breaks.")
_PRINTABLE = validate.Regexp(r"[^\x00-\x1f]{0,255}\Z", error="Must be a short line of text.")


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


def _limit(least: int, description: str) -> fields.Integer:
    return fields.Integer(
        strict=True, allow_none=True, validate=validate.Range(least, 2**63 - 1), **about(description)
    )


class QuotaSchema(Schema):
    """Null is no limit. A limit that a request omits keeps its value."""

    max_tables = _limit(0, "Views and dropped tables do not count.")
    max_bytes = _limit(0, "Compared with `usage.size_bytes`.")
    requests_per_second = fields.Float(
        allow_none=True,
        validate=validate.Range(0.001, 1e9),
        **about("Of the tenant's own principals, in each API process."),
    )
    max_running_jobs = _limit(1, "Further jobs wait in the queue.")


class TenantRequestSchema(Schema):
    quota = fields.Nested(QuotaSchema, allow_none=True, **about("Null lifts every limit."))
    template = fields.String(
        allow_none=True, **about("Gives the tenant this template's namespaces and tables. Null detaches it.")
    )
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
    size_bytes = fields.Integer(**about("The files of the tables' current snapshots and branches."))
    running_jobs = fields.Integer()
    queued_jobs = fields.Integer()


class UsageReportSchema(UsageSchema):
    requests_last_minute = fields.Integer(
        **about("Those that count towards the rate, in the API process that answers.")
    )
    quota = fields.Nested(QuotaSchema)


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
    quota = fields.Nested(QuotaSchema, attribute="tenant.quota")
    template = fields.String(allow_none=True)
    template_version = fields.Integer(allow_none=True, **about("The version that the tenant has reached."))
    would_change = would_change()


class TenantQuerySchema(PagingSchema):
    search = fields.String(validate=_PRINTABLE, **about("Only names that contain this text."))
    template = fields.String(validate=_PRINTABLE, **about("Only the tenants of this template."))
    behind = fields.Boolean(load_default=False, **about("Only those whose template has a later version."))


class DropTenantSchema(Schema):
    cascade = fields.Boolean(load_default=False, **about("Needed when the tenant has tables."))
    purge = fields.Boolean(
        load_default=False, **about("Delete its files too, once it can no longer be restored.")
    )


@blueprint.serve(
    f"GET {API}/tenants", Permission.LIST_TENANTS, query=TenantQuerySchema, returns=page_of(TenantSchema)
)
def list_all(caller: Caller, query: Mapping[str, Any]) -> Page[MemberReport]:
    """List tenants, with their usage."""
    return catalog().templates.members.list(
        caller,
        requested_page(query),
        search=query.get("search"),
        template=query.get("template"),
        behind=query["behind"],
    )


@blueprint.serve(
    f"PUT {TENANT}",
    Permission.PROVISION,
    query=DryRunSchema,
    body=TenantRequestSchema,
    returns=TenantSchema,
    others={201: TenantSchema},
    makes_tenant=True,
)
def put(
    caller: Caller, tenant: str, query: Mapping[str, bool], body: Mapping[str, Any]
) -> tuple[MemberReport, int]:
    """Create a tenant (201) or update it (200). Omitted fields keep their values.

    With the tenant's id as `Lakeward-Expected-Tenant-Id` it only updates, and with `none` it only creates.
    """
    if query["dry_run"]:
        return catalog().templates.provisioning.preview(caller, tenant, body), 200
    if_match = request.if_match if "If-Match" in request.headers else None
    report, created = catalog().templates.provisioning.put(caller, tenant, body, if_match)
    return report, 201 if created else 200


@blueprint.serve(f"GET {TENANT}", Permission.DESCRIBE, returns=TenantSchema)
def get(scope: Scope) -> tuple[MemberReport, dict[str, str]]:
    """Get a tenant, with its usage."""
    report = catalog().templates.members.get(scope)
    return report, {"ETag": quote_etag(settings_tag(report.tenant))}


@blueprint.serve(f"GET {TENANT}/usage", Permission.DESCRIBE, returns=UsageReportSchema)
def usage(scope: Scope) -> dict[str, Any]:
    """Get a tenant's usage and request rate, beside its quota."""
    return {
        **asdict(catalog().tenants.get(scope).usage),
        "requests_last_minute": catalog().rates.last_minute(scope.tenant),
        "quota": scope.tenant.quota,
    }


@blueprint.serve(f"DELETE {TENANT}", Permission.PROVISION, query=DropTenantSchema, status=204)
def drop(scope: Scope, query: Mapping[str, bool]) -> None:
    """Drop a tenant. It can be restored for some days, and its name is free at once."""
    catalog().tenants.drop(scope, **query)
