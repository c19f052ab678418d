from collections.abc import Mapping
from typing import Any

from marshmallow import Schema, fields, validate

from app.api.shared import (
    API,
    DryRunSchema,
    NamespaceName,
    PagingSchema,
    Time,
    about,
    page_of,
    requested_page,
    would_change,
)
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.capture.sources.postgres.reports import SourceReport
from catalog_store.model.access import Caller, Permission
from catalog_store.model.records import Page

blueprint = Blueprint("sources", __name__, description="Databases whose tables are mirrored in tenants")

SOURCE = f"{API}/sources/{{source}}"
_MOST_NAMES = 10_000
_NAME = validate.Regexp(r"[^\x00-\x1f]{1,255}\Z", error="Must be a name of 1 to 255 characters.")
_SLOT = validate.Regexp(r"[a-z0-9_]{1,63}\Z", error="Must be up to 63 lowercase letters, digits and '_'.")


def table_names(description: str, **options: Any) -> fields.List[str]:
    listed = fields.String(validate=_NAME)
    return fields.List(listed, validate=validate.Length(max=_MOST_NAMES), **about(description), **options)


def _name(description: str) -> fields.String:
    return fields.String(allow_none=True, validate=_NAME, **about(description))


class SourceDefinitionSchema(Schema):
    tables = table_names(
        "Names or patterns such as `public.*`. With none, all of `public`, or with a tenant per schema all others."
    )
    tenant = _name("All rows go to this tenant.")
    tenant_column = _name("Each row goes to the tenant that this column names.")
    tenant_per_schema = fields.Boolean(**about("Each schema goes to a tenant of its own."))
    tenant_name = fields.String(
        validate=_NAME, **about("Such as `c-{value}`. `{hex}` is the value's bytes in hexadecimal.")
    )
    create_tenants = fields.Boolean(**about("Make a tenant that has never existed."))
    template = _name("For the tenants that are made.")
    shared_tables = table_names("Tables that go to the tenant `global`.")
    exclude_tables = table_names("Tables that are left out, though a pattern matches them.")
    exclude_columns = table_names("`table.column` names that never leave the database.")
    publication = _name("Use this one, and never alter it.")
    slot = fields.String(allow_none=True, validate=_SLOT, **about("Use this one."))
    namespace = NamespaceName()
    format = fields.String(**about("For the tables that are made."))
    paused = fields.Boolean()


class SourceRequestSchema(SourceDefinitionSchema):
    type = fields.String(validate=validate.OneOf(["postgres"]))
    url = fields.String(
        validate=validate.Length(max=4096),
        **about(
            "`postgresql://user:password@host/database`. It is encrypted, and the password is never returned."
        ),
    )


class ProblemSchema(Schema):
    check = fields.String()
    table = fields.String(allow_none=True)
    message = fields.String()
    fix = fields.String(allow_none=True, **about("SQL that mends it."))


class SourceTableSchema(Schema):
    name = fields.String()
    state = fields.String(metadata={"enum": ["copying", "streaming", "failed", "skipped"]})
    progress = fields.Float(allow_none=True, **about("Of its copy, from 0 to 1."))
    rows_copied = fields.Integer(allow_none=True)
    columns_left_out = fields.List(fields.String(), **about("Those that are excluded or generated."))
    error = fields.String(allow_none=True)
    problems = fields.List(fields.Nested(ProblemSchema), **about("Why it has failed, or is skipped."))


class DatabaseSourceSchema(SourceDefinitionSchema):
    name = fields.String()
    type = fields.String(dump_default="postgres")
    url = fields.String(**about("Without the password."))
    state = fields.String(metadata={"enum": ["copying", "streaming", "paused", "failed"]})
    error = fields.String(allow_none=True)
    lag_bytes = fields.Integer(allow_none=True, **about("The WAL that is written and not yet read."))
    lag_seconds = fields.Float(allow_none=True, **about("How long ago all that was committed had been read."))
    retained_bytes = fields.Integer(allow_none=True, **about("The WAL that the slot keeps."))
    unrouted_rows = fields.Integer(**about("Changes that wait for their tenants."))
    dead_letters = fields.Integer(**about("In all of its tenants."))
    tables = fields.List(fields.Nested(SourceTableSchema))
    table_patterns = table_names("The request's `tables`.")
    publication = fields.String(**about("The one that was given, or Lakeward's own."))
    slot = fields.String(**about("The same."))
    warnings = fields.List(fields.Nested(ProblemSchema), **about("From the checks of a `PUT`."))
    would_change = would_change()
    created_at = Time()

    def get_attribute(self, report: SourceReport, name: str, default: Any) -> Any:
        definition = report.source.definition
        if name == "would_change" and report.would_change is None:
            return default
        if name == "table_patterns":
            return definition.tables
        return next(
            (getattr(one, name) for one in (report, report.source, definition) if hasattr(one, name)), default
        )


class DropSourceSchema(Schema):
    force = fields.Boolean(
        load_default=False, **about("Forget the source even if its slot cannot be dropped.")
    )


@blueprint.serve(
    f"GET {API}/sources", Permission.OPERATE, query=PagingSchema, returns=page_of(DatabaseSourceSchema)
)
def list_all(caller: Caller, query: Mapping[str, Any]) -> Page[SourceReport]:
    """List sources."""
    return catalog().sources.list(caller, requested_page(query))


@blueprint.serve(
    f"PUT {SOURCE}",
    Permission.OPERATE,
    query=DryRunSchema,
    body=SourceRequestSchema,
    returns=DatabaseSourceSchema,
    others={201: DatabaseSourceSchema},
)
def put(
    caller: Caller, source: str, query: Mapping[str, Any], body: Mapping[str, Any]
) -> tuple[SourceReport, int]:
    """Add a source (201) or change it (200). Omitted fields keep their values.

    A check that fails is a 400, whose `problems` each have the SQL that mends it.
    """
    report, created = catalog().sources.put(caller, source, body, dry_run=query["dry_run"])
    return report, 201 if created else 200


@blueprint.serve(f"GET {SOURCE}", Permission.OPERATE, returns=DatabaseSourceSchema)
def get(caller: Caller, source: str) -> SourceReport:
    """Get a source's state, its lag and each table's progress."""
    return catalog().sources.get(caller, source)


@blueprint.serve(f"DELETE {SOURCE}", Permission.OPERATE, query=DropSourceSchema, status=204)
def drop(caller: Caller, source: str, query: Mapping[str, Any]) -> None:
    """Drop a source, with the slot and the publication that were made for it. The tenants' tables stay."""
    catalog().sources.drop(caller, source, force=query["force"])
