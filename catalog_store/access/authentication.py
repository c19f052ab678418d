"""Turns a bearer token into a caller. Nothing is cached, so a revocation holds on the next request."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass, replace

from catalog_store.access.oidc import OidcVerifier
from catalog_store.access.store import authentication, browser_tokens, principals, tenants
from catalog_store.access.store.authentication import CredentialHolder
from catalog_store.catalog.store import tabulars
from catalog_store.model.access import ANALYST, BROWSER_KEY, OPERATOR, Caller, JobLease, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import InvalidInputError, NoSuchTenantError, UnauthenticatedError
from catalog_store.model.names import GLOBAL_TENANT, TableName, is_tenant_name
from catalog_store.model.records import Grant, PageRequest, Tabular, TabularState, Tenant
from catalog_store.resources import Resources, admin_token

BROWSER_PREFIX = "lwb_"
_INVALID = "The token is not valid: it is unknown, expired or revoked."
_INVALID_CLIENT = "The client id or secret is not valid."


def new_secret(prefix: str = "lw_") -> str:
    return f"{prefix}{secrets.token_urlsafe(32)}"


def digest_of(secret: str) -> str:
    """Secrets are 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@dataclass(frozen=True, slots=True)
class AuthContext:
    """A caller, with the tenant and table that its request names, if they exist."""

    caller: Caller
    tenant_name: str
    tenant: Tenant | None
    tabular: Tabular | None

    def scope(self) -> Scope:
        # Another's tenant answers exactly as a missing one.
        if self.tenant is None or self.caller.tenant_id not in (None, self.tenant.id):
            raise NoSuchTenantError(f"Tenant does not exist: {self.tenant_name}")
        return Scope(self.caller, self.tenant)


class Authentication:
    def __init__(self, resources: Resources) -> None:
        self._database = resources.database
        self._settings = resources.settings
        self._admin_digest = digest_of(admin_token(resources.settings))
        self._oidc = OidcVerifier(self._settings) if self._settings.oidc_issuer else None

    def authenticate(self, token: str, tenant: str = "", table: TableName | None = None) -> AuthContext:
        digest = digest_of(token)
        with self._database.read() as connection:
            name = tenant if is_tenant_name(tenant) else ""
            found = authentication.look_up(connection, digest, name, table, now=now_ms())
        return AuthContext(self._caller(token, digest, found.holder), tenant, found.tenant, found.tabular)

    def home(self, caller: Caller) -> Scope:
        """The tenant that a request means when it names none."""
        with self._database.read() as connection:
            tenant = tenants.find_by_id(connection, caller.tenant_id) if caller.tenant_id else None
        if tenant is None:
            raise InvalidInputError(
                "This credential spans tenants: set warehouse to a tenant's name.", field="warehouse"
            )
        return Scope(caller, tenant)

    def issue_token(
        self, secret: str, *, client_id: str | None, seconds: int | None = None
    ) -> tuple[str, int]:
        """A short-lived token and its seconds, for a client's secret or for a token that has not expired.

        It never outlives the secret that it descends from, so a rotation ends it too.
        """
        digest = digest_of(secret)
        now = now_ms()
        with self._database.read() as connection:
            holder = authentication.look_up(connection, digest, "", None, now=now).holder
        principal_id = holder.principal_id if holder else None
        known = self._is_operator(digest, holder) or principal_id is not None
        if not known or client_id not in (None, "", principal_id or OPERATOR):
            raise UnauthenticatedError(_INVALID_CLIENT)
        root = (holder and holder.issued_for) or digest
        token = new_secret()
        expires_at = now + (seconds or self._settings.token_seconds) * 1000
        with self._database.write() as connection:
            if principal_id is not None:
                expires_at = principals.valid_until(connection, principal_id, root, at_most=expires_at)
                if expires_at <= now:
                    raise UnauthenticatedError(_INVALID_CLIENT)
            principals.add_credential(
                connection,
                digest_of(token),
                principal_id=principal_id,
                issued_for=root,
                expires_at=expires_at,
            )
        return token, (expires_at - now) // 1000

    def revoke_token(self, token: str) -> None:
        """Ends a token that `issue_token` gave."""
        with self._database.write() as connection:
            principals.delete_issued_token(connection, digest_of(token))

    def _is_operator(self, digest: str, holder: CredentialHolder | None) -> bool:
        return hmac.compare_digest((holder and holder.issued_for) or digest, self._admin_digest)

    def _caller(self, token: str, digest: str, holder: CredentialHolder | None) -> Caller:
        if caller := self._holder_as_caller(digest, holder):
            return caller
        if token.startswith(BROWSER_PREFIX):
            return self._browser(digest)
        if self._oidc and token.count(".") == 2:
            return self._oidc_caller(self._oidc, token)
        raise UnauthenticatedError(_INVALID)

    def _holder_as_caller(self, digest: str, holder: CredentialHolder | None) -> Caller | None:
        root = (holder and holder.issued_for) or digest
        if self._is_operator(digest, holder):
            return Caller(
                OPERATOR,
                OPERATOR,
                OPERATOR,
                client_id=None if holder else OPERATOR,
                secret_digest=root,
                spans_tenants=True,
            )
        if holder and holder.lease and holder.tenant_id:
            return Caller.for_job(holder.lease, str(holder.name), holder.tenant_id)
        if holder and holder.lease:
            return self._spanning_job(holder.lease, str(holder.name))
        if holder and holder.principal_id:
            grants: tuple[Grant, ...] = ()
            if holder.has_grants:
                with self._database.read() as connection:
                    grants = tuple(
                        principals.list_grants(connection, holder.principal_id, PageRequest()).items
                    )
            client_id = None if holder.issued_for else holder.principal_id
            return Caller(
                holder.principal_id,
                str(holder.name),
                str(holder.role),
                holder.tenant_id,
                grants,
                client_id,
                secret_digest=root,
                spans_tenants=holder.tenant_id is None,
            )
        return None

    def _browser(self, digest: str) -> Caller:
        """Its rights are worked out anew from its maker's, so it never has more."""
        now = now_ms()
        with self._database.read() as connection:
            if (token := browser_tokens.find(connection, digest, now=now)) is None:
                raise UnauthenticatedError(_INVALID)
            holder = authentication.look_up(connection, token.made_with, "", None, now=now).holder
            tenant = tenants.find_by_id(connection, token.tenant_id)
        maker = self._holder_as_caller(token.made_with, holder)
        if maker is None or tenant is None:
            raise UnauthenticatedError(_INVALID)
        scope = Scope(maker, tenant)
        with self._database.read() as connection:
            listed = tabulars.find_by_ids(connection, scope, list(token.tables))
        grants = tuple(
            Grant(
                one.id,
                "reader",
                one.name.namespace,
                one.id,
                one.name.name,
                (*scope.restrictions_on(one), token.tables[one.id]),
            )
            for one in listed
            if one.state == TabularState.LIVE and scope.can_query(one)
        )
        return Caller(
            BROWSER_KEY + digest[:32],
            maker.name,
            "none",
            tenant.id,
            grants,
            maker_key=maker.key,
            spans_tenants=maker.spans_tenants,
        )

    def _spanning_job(self, lease: JobLease, actor: str) -> Caller:
        """Its private tables are in `global`, and it reads the tenants' through the warehouse `fleet`."""
        with self._database.read() as connection:
            if (home := tenants.find(connection, GLOBAL_TENANT)) is None:
                raise UnauthenticatedError(_INVALID)
        return replace(Caller.for_job(lease, actor, home.id), role=ANALYST)

    def _oidc_caller(self, verifier: OidcVerifier, token: str) -> Caller:
        identity = verifier.verify(token)
        tenant_id = None
        if identity.tenant is not None:
            with self._database.read() as connection:
                if (tenant := tenants.find(connection, identity.tenant.name)) is None:
                    raise UnauthenticatedError(_INVALID)
                identity.tenant.ensure_means(connection, tenant)
            tenant_id = tenant.id
        key = f"oidc:{tenant_id}:{digest_of(identity.subject)}"
        return Caller(
            key, f"oidc:{identity.subject[:200]}", identity.role, tenant_id, spans_tenants=tenant_id is None
        )
