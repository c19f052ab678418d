from collections.abc import Mapping
from typing import Any, NoReturn

from marshmallow import Schema, fields, missing, validate

from app.api.access.grants import GrantTargetSchema
from app.api.shared import API, TENANT, PagingSchema, Time, about, page_of, requested_page
from app.web.admission import Anyone
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.access.principals import Issued
from catalog_store.model.access import GLOBAL_ROLES, TENANT_ROLES, Caller, Permission, Scope
from catalog_store.model.errors import ConflictError
from catalog_store.model.records import Page, Principal

blueprint = Blueprint("principals", __name__, description="Credentials and roles")

_MAX_GRACE_SECONDS = 30 * 24 * 3600


class RoleSchema(Schema):
    role = fields.String(
        required=True,
        **about(f"In a tenant: {', '.join(TENANT_ROLES)}. Across tenants: {', '.join(GLOBAL_ROLES)}."),
    )


class PrincipalRequestSchema(RoleSchema):
    name = fields.String(required=True)


class PrincipalSchema(PrincipalRequestSchema):
    client_id = fields.String(attribute="id")
    created_at = Time()
    rotated_at = Time(allow_none=True)


class CredentialSchema(Schema):
    name = fields.String(attribute="principal.name")
    role = fields.String(attribute="principal.role")
    client_id = fields.String(attribute="principal.id")
    client_secret = fields.String(attribute="secret", **about("Shown this once."))


class RotationSchema(Schema):
    grace_seconds = fields.Integer(
        load_default=0,
        strict=True,
        validate=validate.Range(0, _MAX_GRACE_SECONDS),
        **about("How long the old secret still works."),
    )


class HeldGrantSchema(GrantTargetSchema):
    restricted = fields.Function(
        lambda grant: True if grant.restrictions else missing,
        **about("There, and true, if it has a filter, a list of columns or masks.", type="boolean"),
    )


class CallerSchema(PrincipalRequestSchema):
    tenant = fields.String(allow_none=True)
    client_id = fields.String(allow_none=True, **about("Null unless the token is a client's own secret."))
    grants = fields.List(fields.Nested(HeldGrantSchema))


def secret_was_shown(*_args: object, **_kwargs: object) -> NoReturn:
    raise ConflictError(
        "This request was applied, and a secret is shown only once. Rotate it to get another."
    )


def _declare(base: str, needs: Permission, suffix: str) -> None:
    """The same routes serve a tenant's principals, and those that span tenants."""
    one = f"{base}/principals/{{name}}"

    def serve(route: str, **options: Any) -> Any:
        return blueprint.serve(route, needs, suffix=suffix, **options)

    @serve(f"GET {base}/principals", query=PagingSchema, returns=page_of(PrincipalSchema))
    def list_all(realm: Scope | Caller, query: Mapping[str, Any]) -> Page[Principal]:
        """List principals."""
        return catalog().principals.list(realm, requested_page(query))

    @serve(
        f"POST {base}/principals",
        body=PrincipalRequestSchema,
        returns=CredentialSchema,
        status=201,
        replay=secret_was_shown,
    )
    def create(realm: Scope | Caller, body: Mapping[str, str]) -> Issued:
        """Create a principal, and show its secret once."""
        return catalog().principals.create(realm, body["name"], body["role"])

    @serve(f"GET {one}", returns=PrincipalSchema)
    def get(realm: Scope | Caller, name: str) -> Principal:
        """Get a principal."""
        return catalog().principals.get(realm, name)

    @serve(f"PATCH {one}", body=RoleSchema, returns=PrincipalSchema)
    def set_role(realm: Scope | Caller, name: str, body: Mapping[str, str]) -> Principal:
        """Change a principal's role, from its next request on."""
        return catalog().principals.set_role(realm, name, body["role"])

    @serve(f"POST {one}/rotate", body=RotationSchema, returns=CredentialSchema, replay=secret_was_shown)
    def rotate(realm: Scope | Caller, name: str, body: Mapping[str, int]) -> Issued:
        """Replace a principal's secret. The old one, and its tokens, end when the grace does."""
        return catalog().principals.rotate(realm, name, body["grace_seconds"])

    @serve(f"DELETE {one}", status=204)
    def delete(realm: Scope | Caller, name: str) -> None:
        """Delete a principal, with its tokens and grants."""
        catalog().principals.delete(realm, name)


_declare(TENANT, Permission.ADMINISTER, "")
_declare(API, Permission.OPERATE, "_global")


@blueprint.serve(f"GET {API}/me", Anyone.WITH_A_TOKEN, returns=CallerSchema)
def me(caller: Caller) -> dict[str, Any]:
    """Find out whom a token stands for."""
    tenant = catalog().authentication.home(caller).tenant.name if caller.tenant_id else None
    return {
        "name": caller.name,
        "role": caller.role,
        "tenant": tenant,
        "client_id": caller.client_id,
        "grants": caller.grants,
    }
