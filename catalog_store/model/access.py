"""Who may do what. Every store call takes a `Scope`, which only authentication can make."""

from dataclasses import dataclass, field, replace
from enum import StrEnum

from catalog_store.model.errors import ForbiddenError
from catalog_store.model.expected_ids import ExpectedId, Resource
from catalog_store.model.names import FLEET_WAREHOUSE, Namespace
from catalog_store.model.records import Grant, Tabular, Tenant, TenantState
from catalog_store.model.restrictions import Restriction


class Permission(StrEnum):
    # Inside a tenant.
    DESCRIBE = "describe"
    READ = "read"
    DEFINE = "define"
    WRITE = "write"
    ADMINISTER = "administer"
    # Across tenants.
    LIST_TENANTS = "list tenants"
    READ_ALL = "read across tenants"
    PROVISION = "provision"
    MONITOR = "monitor"
    OPERATE = "operate"


_READER = frozenset({Permission.DESCRIBE, Permission.READ})
_WRITER = _READER | {Permission.DEFINE, Permission.WRITE}
OPERATOR = "operator"
ANALYST = "analyst"
# Starts the `Caller.key` of a browser's token.
BROWSER_KEY = "browser:"
GRANT_ROLES = {"reader": _READER, "writer": _WRITER}
TENANT_ROLES = {"none": frozenset[Permission](), **GRANT_ROLES, "admin": _WRITER | {Permission.ADMINISTER}}
GLOBAL_ROLES = {
    OPERATOR: frozenset(Permission),
    "provisioner": frozenset(
        {
            Permission.DESCRIBE,
            Permission.DEFINE,
            Permission.ADMINISTER,
            Permission.LIST_TENANTS,
            Permission.PROVISION,
        }
    ),
    ANALYST: _READER | {Permission.LIST_TENANTS, Permission.READ_ALL},
    "metrics": frozenset({Permission.MONITOR}),
}
_ROLES = TENANT_ROLES | GLOBAL_ROLES
_CHANGES_DATA = (Permission.DEFINE, Permission.WRITE)


@dataclass(frozen=True, slots=True)
class JobLease:
    """One attempt at a job. It reaches the job's table and the job's private tables, and nothing else."""

    job_id: str
    attempt: int
    entry_id: str | None
    writes: bool


@dataclass(frozen=True, slots=True)
class RequestKey:
    key: str
    fingerprint: str


@dataclass(frozen=True, slots=True)
class Caller:
    # Stable and unique, unlike `name`, which is for people.
    key: str
    name: str
    role: str
    tenant_id: str | None = None
    grants: tuple[Grant, ...] = ()
    # Set when the token is the client's own secret, and not one that will expire.
    client_id: str | None = None
    lease: JobLease | None = None
    request_id: str | None = None
    request_key: RequestKey | None = None
    expected_ids: tuple[ExpectedId, ...] = ()
    # The digest of the secret that the token is or descends from, if there is one.
    secret_digest: str | None = field(default=None, repr=False)
    # Set for a browser's token: the `key` of the caller who made it.
    maker_key: str | None = None
    # Whether `name` is one that spans tenants, since a tenant's own principal may have the same. None if unknown.
    spans_tenants: bool | None = None

    @classmethod
    def for_job(cls, lease: JobLease, actor: str, tenant_id: str) -> "Caller":
        return cls(
            f"job:{lease.job_id}", actor, "writer" if lease.writes else "reader", tenant_id, lease=lease
        )

    def as_analyst(self) -> "Caller":
        """The same caller, reading every tenant and changing nothing."""
        return replace(self, role=ANALYST, tenant_id=None, lease=None)

    def without_request_key(self) -> "Caller":
        return replace(self, request_key=None)

    def has(self, permission: Permission) -> bool:
        return permission in _ROLES[self.role]

    def require(self, permission: Permission) -> None:
        if not self.has(permission):
            raise self.refusal(permission)

    def ensure_expected(self, resource: Resource, name: object, actual_id: str | None) -> None:
        """Raise if the request means another holder of this name. Call it wherever the name is looked up."""
        for expected in self.expected_ids:
            if (expected.resource, expected.name) == (resource, name):
                expected.ensure_met(actual_id)

    def refusal(self, permission: Permission, target: str = "") -> ForbiddenError:
        where = f" on {target}" if target else ""
        return ForbiddenError(
            f"{self.name} has the role {self.role}, which lacks the right to {permission}{where}."
        )


SYSTEM = Caller("system", "system", OPERATOR)


@dataclass(frozen=True, slots=True)
class Scope:
    """A caller inside one tenant."""

    caller: Caller
    tenant: Tenant
    # Whether the request came through the warehouse `fleet`.
    in_fleet: bool = False

    @property
    def warehouse(self) -> str:
        return FLEET_WAREHOUSE if self.in_fleet else self.tenant.name

    def shown(self, namespace: Namespace) -> Namespace:
        """As the request's warehouse names it."""
        return (self.tenant.name, *namespace) if self.in_fleet else namespace

    def without_request_key(self) -> "Scope":
        """For the earlier steps of a request that makes several changes: its one receipt goes with the last."""
        return replace(self, caller=self.caller.without_request_key())

    def can(self, permission: Permission, namespace: Namespace = (), entry_id: str | None = None) -> bool:
        """With no namespace, whether the permission holds throughout the tenant."""
        if self._blocked_by_state(permission) or self._restrictions(entry_id):
            return False
        return self.caller.has(permission) or any(
            permission in GRANT_ROLES[grant.role] and covers(grant, namespace, entry_id)
            for grant in self.caller.grants
        )

    def can_on(self, permission: Permission, tabular: Tabular) -> bool:
        if (lease := self.caller.lease) and tabular.job_id == lease.job_id:
            # A query writes its result even in a read-only tenant.
            return True
        return self.can(permission, tabular.name.namespace, tabular.id)

    def sees(self, tabular: Tabular) -> bool:
        return self.can_on(Permission.DESCRIBE, tabular) or self.is_restricted_on(tabular)

    def is_restricted_on(self, tabular: Tabular) -> bool:
        """A restriction leaves no permission on its table, whatever else the caller holds. It allows only queries."""
        return bool(self._restrictions(tabular.id))

    def can_query(self, tabular: Tabular) -> bool:
        if self.is_restricted_on(tabular):
            return not self._blocked_by_state(Permission.READ)
        return self.can_on(Permission.READ, tabular)

    def restrictions_on(self, tabular: Tabular) -> tuple[Restriction, ...]:
        """Raise unless the caller may query the table, and return what a query must then apply."""
        if not self.can_query(tabular):
            raise self._refusal(Permission.READ, str(tabular.name))
        return self._restrictions(tabular.id)

    def require(self, permission: Permission, namespace: Namespace = ()) -> None:
        if not self.can(permission, namespace):
            raise self._refusal(permission, ".".join(namespace) or f"all of {self.tenant.name}")

    def require_on(self, permission: Permission, tabular: Tabular) -> None:
        if self.is_restricted_on(tabular):
            raise ForbiddenError(
                f"{self.caller.name} has a restriction on {tabular.name}, and may only query it."
            )
        if not self.can_on(permission, tabular):
            raise self._refusal(permission, str(tabular.name))

    def require_somewhere(self, permission: Permission) -> None:
        """The check that a route makes before it reads the request. The service then checks the target."""
        if self._blocked_by_state(permission) and not self.caller.lease:
            raise self._refusal(permission, "")
        granted = any(permission in GRANT_ROLES[grant.role] for grant in self.caller.grants)
        # A tenant's own principal may always look: it sees only what it was granted.
        looks = permission in _READER and self.caller.tenant_id is not None
        if not (self.caller.has(permission) or granted or looks or self.caller.lease):
            raise self._refusal(permission, "")

    def sees_namespace(self, namespace: Namespace) -> bool:
        """The namespaces that lead to a grant are visible too, so that a client can walk down to it."""
        return self.can(Permission.DESCRIBE, namespace) or any(
            grant.namespace[: len(namespace)] == namespace for grant in self.caller.grants
        )

    def _restrictions(self, entry_id: str | None) -> tuple[Restriction, ...]:
        if entry_id is None:
            return ()
        return next((grant.restrictions for grant in self.caller.grants if grant.entry_id == entry_id), ())

    def _blocked_by_state(self, permission: Permission) -> bool:
        if self.tenant.state == TenantState.SUSPENDED:
            manages = permission in (Permission.DESCRIBE, Permission.ADMINISTER)
            return not (manages and self.caller.tenant_id is None)
        return self.tenant.state == TenantState.READ_ONLY and permission in _CHANGES_DATA

    def _refusal(self, permission: Permission, target: str) -> ForbiddenError:
        if self._blocked_by_state(permission):
            return ForbiddenError(f"The tenant {self.tenant.name} is {self.tenant.state.replace('_', '-')}.")
        return self.caller.refusal(permission, target)


def covers(grant: Grant, namespace: Namespace, entry_id: str | None) -> bool:
    if grant.entry_id is not None:
        return grant.entry_id == entry_id
    return namespace[: len(grant.namespace)] == grant.namespace
