from collections.abc import Mapping
from typing import Any

from marshmallow import Schema, fields, validate

from app.api.shared import (
    TENANT,
    NamespaceName,
    PagingSchema,
    Time,
    about,
    page_of,
    requested_page,
    row_filter,
)
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.access.grants import GrantReport
from catalog_store.model.access import GRANT_ROLES, Permission, Scope
from catalog_store.model.limits import MAX_BROWSER_TOKEN_SECONDS, MAX_COLUMNS, MAX_SQL_TABLES
from catalog_store.model.records import Page
from catalog_store.model.restrictions import Mask, terms_of

blueprint = Blueprint(
    "grants",
    __name__,
    description="Grants, restrictions, and tokens for browsers",
    operation_prefix="principals",
)

_GRANTS = f"{TENANT}/principals/{{name}}/grants"
_REDUNDANT = (
    "The principal's role allows this on every table already, and a grant takes nothing away. "
    "To limit it to its grants, give it the role none."
)


class RestrictionSchema(Schema):
    filter = row_filter(allow_none=True)
    columns = fields.List(
        fields.String(),
        allow_none=True,
        validate=validate.Length(1, MAX_COLUMNS),
        **about("The only ones shown."),
    )
    masks = fields.Dict(
        fields.String(),
        fields.String(validate=validate.OneOf([mask.value for mask in Mask])),
        allow_none=True,
        validate=validate.Length(max=MAX_COLUMNS),
        **about("By column, or by the dotted path of a struct's field."),
    )


class GrantTargetSchema(Schema):
    id = fields.String(dump_only=True)
    role = fields.String(required=True, validate=validate.OneOf(list(GRANT_ROLES)))
    namespace = NamespaceName(required=True)
    table = fields.String(
        allow_none=True, **about("A table or view. Without one, the namespace and all below it.")
    )


class GrantSchema(RestrictionSchema, GrantTargetSchema):
    applies = fields.Boolean(
        dump_only=True,
        **about("False once a restriction no longer fits its table, so that its reader is refused."),
    )
    dropped = fields.Boolean(
        dump_only=True, **about("There, and true, while its table is dropped. It returns if the table does.")
    )
    warning = fields.String(dump_only=True, **about("When it is made: why it changes nothing."))


class TokenTableSchema(RestrictionSchema):
    namespace = NamespaceName(required=True)
    table = fields.String(required=True, **about("A table or view."))


class BrowserTokenRequestSchema(Schema):
    expires_in = fields.Integer(
        load_default=900,
        strict=True,
        validate=validate.Range(1, MAX_BROWSER_TOKEN_SECONDS),
        **about("Seconds."),
    )
    tables = fields.List(
        fields.Nested(TokenTableSchema), required=True, validate=validate.Length(1, MAX_SQL_TABLES)
    )


class BrowserTokenSchema(Schema):
    token = fields.String()
    expires_at = Time()


def _shown(report: GrantReport) -> dict[str, Any]:
    target = {key: getattr(report.grant, key) for key in ("id", "role", "namespace", "table")}
    notes = {
        "applies": report.applies,
        "dropped": report.grant.is_on_dropped or None,
        "warning": _REDUNDANT if report.is_redundant else None,
    }
    return target | dict(report.terms) | {name: note for name, note in notes.items() if note is not None}


@blueprint.serve(f"GET {_GRANTS}", Permission.ADMINISTER, query=PagingSchema, returns=page_of(GrantSchema))
def list_grants(scope: Scope, name: str, query: Mapping[str, Any]) -> Page[dict[str, Any]]:
    """List a principal's grants."""
    found = catalog().grants.list(scope, name, requested_page(query))
    return Page([_shown(report) for report in found.items], found.next_key)


@blueprint.serve(
    f"POST {_GRANTS}",
    Permission.ADMINISTER,
    body=GrantSchema,
    returns=GrantSchema,
    status=201,
    others={200: GrantSchema},
)
def grant(scope: Scope, name: str, body: Mapping[str, Any]) -> tuple[dict[str, Any], int]:
    """Grant a role on a namespace or a table (201), or replace the grant that is there (200)."""
    report, created = catalog().grants.set(
        scope, name, body["role"], body["namespace"], body.get("table"), terms_of(body)
    )
    return _shown(report), 201 if created else 200


@blueprint.serve(f"GET {_GRANTS}/{{grant_id}}", Permission.ADMINISTER, returns=GrantSchema)
def get_grant(scope: Scope, name: str, grant_id: str) -> dict[str, Any]:
    """Get a grant."""
    return _shown(catalog().grants.get(scope, name, grant_id))


@blueprint.serve(f"DELETE {_GRANTS}/{{grant_id}}", Permission.ADMINISTER, status=204)
def revoke(scope: Scope, name: str, grant_id: str) -> None:
    """Take a grant away, from the principal's next request on."""
    catalog().grants.revoke(scope, name, grant_id)


@blueprint.serve(
    f"POST {TENANT}/tokens",
    Permission.READ,
    body=BrowserTokenRequestSchema,
    returns=BrowserTokenSchema,
    status=201,
    # A receipt would store the token.
    writes=False,
)
def issue_token(scope: Scope, body: Mapping[str, Any]) -> dict[str, Any]:
    """Make a token for a browser, which can only query the tables that it lists."""
    token, expires_at = catalog().browser_tokens.issue(scope, body["tables"], body["expires_in"])
    return {"token": token, "expires_at": expires_at}
