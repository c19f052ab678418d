from collections.abc import Mapping
from typing import Any, NoReturn

from marshmallow import Schema, fields, validate

from app.api.shared import API, TENANT, NamespaceName, PagingSchema, Time, about, page_of, requested_page
from app.web.context import catalog
from app.web.routes import Anyone, Blueprint
from catalog_store.access.principals import Issued
from catalog_store.model.access import GLOBAL_ROLES, GRANT_ROLES, TENANT_ROLES, Caller, Permission, Scope
from catalog_store.model.errors import ConflictError
from catalog_store.model.records import Grant, Page, Principal

blueprint = Blueprint("principals", __name__, description="Credentials, roles and grants")

_MAX_GRACE_SECONDS = 30 * 24 * 3600
_GRANTS = f"{TENANT}/principals/{{name}}/grants"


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


class GrantSchema(Schema):
    id = fields.String(dump_only=True)
    role = fields.String(required=True, validate=validate.OneOf(list(GRANT_ROLES)))
    namespace = NamespaceName(required=True)
    table = fields.String(
        allow_none=True, **about("A table or view. Without one, the namespace and all below it.")
    )


class CallerSchema(PrincipalRequestSchema):
    tenant = fields.String(allow_none=True)
    client_id = fields.String(allow_none=True, **about("Null unless the token is a client's own secret."))
    grants = fields.List(fields.Nested(GrantSchema))


def _secret_was_shown(*_args: object, **_kwargs: object) -> NoReturn:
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
        replay=_secret_was_shown,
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

    @serve(f"POST {one}/rotate", body=RotationSchema, returns=CredentialSchema, replay=_secret_was_shown)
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


@blueprint.serve(f"GET {_GRANTS}", Permission.ADMINISTER, query=PagingSchema, returns=page_of(GrantSchema))
def list_grants(scope: Scope, name: str, query: Mapping[str, Any]) -> Page[Grant]:
    """List a principal's grants."""
    return catalog().principals.grants(scope, name, requested_page(query))


@blueprint.serve(
    f"POST {_GRANTS}",
    Permission.ADMINISTER,
    body=GrantSchema,
    returns=GrantSchema,
    status=201,
    others={200: GrantSchema},
)
def grant(scope: Scope, name: str, body: Mapping[str, Any]) -> tuple[Grant, int]:
    """Grant a role on a namespace or a table (201), or change the role granted there (200)."""
    granted, created = catalog().principals.grant(
        scope, name, body["role"], body["namespace"], body.get("table")
    )
    return granted, 201 if created else 200


@blueprint.serve(f"GET {_GRANTS}/{{grant_id}}", Permission.ADMINISTER, returns=GrantSchema)
def get_grant(scope: Scope, name: str, grant_id: str) -> Grant:
    """Get a grant."""
    return catalog().principals.get_grant(scope, name, grant_id)


@blueprint.serve(f"DELETE {_GRANTS}/{{grant_id}}", Permission.ADMINISTER, status=204)
def revoke(scope: Scope, name: str, grant_id: str) -> None:
    """Take a grant away, from the principal's next request on."""
    catalog().principals.revoke(scope, name, grant_id)
