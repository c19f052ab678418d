from collections.abc import Mapping
from typing import Any

from marshmallow import Schema, fields, validate

from app.api.catalog.tables import ColumnSchema, TableDefinitionSchema
from app.api.maintenance.policies import TenantPolicySchema
from app.api.shared import (
    API,
    DryRunSchema,
    NamespaceName,
    PagingSchema,
    Time,
    about,
    page_of,
    properties,
    requested_page,
    would_change,
)
from app.api.sql.views import ViewDefinitionSchema
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.model.access import Caller, Permission
from catalog_store.model.limits import MAX_COLUMNS
from catalog_store.model.records import Page
from catalog_store.templates.model.templates import (
    MAX_TEMPLATE_NAMESPACES,
    MAX_TEMPLATE_TABLES,
    MAX_TEMPLATE_VIEWS,
)
from catalog_store.templates.versions import VersionReport

blueprint = Blueprint("templates", __name__, description="The namespaces and tables that many tenants share")

TEMPLATE = f"{API}/templates/{{template}}"


class TemplateColumnSchema(ColumnSchema):
    renamed_from = fields.String(**about("Its name in the version before. It may stay in later versions."))


class TemplateTableSchema(TableDefinitionSchema):
    columns = fields.List(
        fields.Nested(TemplateColumnSchema), required=True, validate=validate.Length(1, MAX_COLUMNS)
    )


class TemplateNamespaceSchema(Schema):
    name = NamespaceName(required=True)
    properties = properties(load_default=dict)
    tables = fields.List(
        fields.Nested(TemplateTableSchema),
        load_default=list,
        validate=validate.Length(max=MAX_TEMPLATE_TABLES),
    )
    views = fields.List(fields.Nested(ViewDefinitionSchema), validate=validate.Length(max=MAX_TEMPLATE_VIEWS))


class TemplateRequestSchema(Schema):
    namespaces = fields.List(
        fields.Nested(TemplateNamespaceSchema),
        required=True,
        validate=validate.Length(max=MAX_TEMPLATE_NAMESPACES),
    )
    maintenance = fields.Nested(
        TenantPolicySchema, load_default=dict, **about("Each tenant's maintenance policy.")
    )


class TemplateVersionSummarySchema(Schema):
    name = fields.String(attribute="version.name")
    version = fields.Integer(attribute="version.version")
    created_at = Time(attribute="version.created_at", **about("When this version was made."))
    created_by = fields.String(attribute="version.created_by")
    tenants = fields.Integer(attribute="tenants_here", **about("How many are at this version."))


class TemplateSummarySchema(TemplateVersionSummarySchema):
    tenants = fields.Integer(**about("How many have the template."))
    tenants_behind = fields.Integer(**about("How many of them have not reached this version."))


class _Content(Schema):
    namespaces = fields.List(fields.Nested(TemplateNamespaceSchema), attribute="content.namespaces")
    maintenance = fields.Nested(TenantPolicySchema, attribute="content.maintenance")


class TemplateSchema(_Content, TemplateSummarySchema):
    would_change = would_change()


class TemplateVersionSchema(_Content, TemplateVersionSummarySchema):
    pass


class DeleteTemplateSchema(Schema):
    detach = fields.Boolean(
        load_default=False, **about("Needed when it has tenants, which keep their tables.")
    )


@blueprint.serve(
    f"GET {API}/templates",
    Permission.LIST_TENANTS,
    query=PagingSchema,
    returns=page_of(TemplateSummarySchema),
)
def list_all(caller: Caller, query: Mapping[str, Any]) -> Page[VersionReport]:
    """List templates."""
    return catalog().templates.versions.list(caller, requested_page(query))


@blueprint.serve(
    f"PUT {TEMPLATE}",
    Permission.PROVISION,
    query=DryRunSchema,
    body=TemplateRequestSchema,
    returns=TemplateSchema,
    others={201: TemplateSchema},
)
def put(
    caller: Caller, template: str, query: Mapping[str, bool], body: Mapping[str, Any]
) -> tuple[object, int]:
    """Create a template (201), or give it a new version if this differs from its latest (200).

    New tenants get the latest version. Those that exist change only in a rollout. A dry run answers with
    `would_change` alone.
    """
    if query["dry_run"]:
        return {"would_change": catalog().templates.versions.would_change(caller, template, body)}, 200
    report, created = catalog().templates.versions.put(caller, template, body)
    return report, 201 if created else 200


@blueprint.serve(f"GET {TEMPLATE}", Permission.LIST_TENANTS, returns=TemplateSchema)
def get(caller: Caller, template: str) -> VersionReport:
    """Get a template's latest version."""
    return catalog().templates.versions.get(caller, template)


@blueprint.serve(f"DELETE {TEMPLATE}", Permission.PROVISION, query=DeleteTemplateSchema, status=204)
def delete(caller: Caller, template: str, query: Mapping[str, bool]) -> None:
    """Delete a template and all its versions."""
    catalog().templates.versions.delete(caller, template, **query)


@blueprint.serve(
    f"GET {TEMPLATE}/versions",
    Permission.LIST_TENANTS,
    query=PagingSchema,
    returns=page_of(TemplateVersionSummarySchema),
)
def list_versions(caller: Caller, template: str, query: Mapping[str, Any]) -> Page[VersionReport]:
    """List a template's versions, newest first."""
    return catalog().templates.versions.list_versions(caller, template, requested_page(query))


@blueprint.serve(
    f"GET {TEMPLATE}/versions/{{version}}", Permission.LIST_TENANTS, returns=TemplateVersionSchema
)
def get_version(caller: Caller, template: str, version: str) -> VersionReport:
    """Get one version of a template."""
    return catalog().templates.versions.get(caller, template, version)


@blueprint.serve(f"DELETE {TEMPLATE}/versions/{{version}}", Permission.PROVISION, status=204)
def delete_version(caller: Caller, template: str, version: str) -> None:
    """Delete a version that no tenant is at."""
    catalog().templates.versions.delete_version(caller, template, version)
