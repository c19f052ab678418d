"""Principals, of one tenant (given a `Scope`) or across tenants (given a `Caller`), and their grants."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from catalog_store.access.authentication import digest_of, new_secret
from catalog_store.access.store import principals, tenants
from catalog_store.catalog import audit
from catalog_store.catalog.lookup import existing_namespace, existing_tabular
from catalog_store.model.access import GLOBAL_ROLES, OPERATOR, TENANT_ROLES, Caller, Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import AlreadyExistsError, InvalidInputError, NotFoundError
from catalog_store.model.expected_ids import Resource
from catalog_store.model.names import Namespace, TableName, ensure_name, show_namespace
from catalog_store.model.records import Grant, Page, PageRequest, Principal, new_id
from catalog_store.resources import Resources


@dataclass(frozen=True, slots=True)
class Issued:
    principal: Principal
    secret: str


def _administered(realm: Scope | Caller) -> tuple[Caller, str | None]:
    if isinstance(realm, Scope):
        realm.require(Permission.ADMINISTER)
        return realm.caller, realm.tenant.id
    realm.require(Permission.OPERATE)
    return realm, None


def _existing(
    connection: Connection, caller: Caller, tenant_id: str | None, name: str, *, lock: bool = False
) -> Principal:
    principal = principals.find(connection, tenant_id, name, lock=lock)
    caller.ensure_expected(Resource.PRINCIPAL, name, principal.id if principal else None)
    if principal is None:
        raise NotFoundError(f"Principal does not exist: {name}")
    return principal


def _ensure_role(role: str, tenant_id: str | None) -> None:
    if role not in (roles := GLOBAL_ROLES if tenant_id is None else TENANT_ROLES):
        raise InvalidInputError(f"The role must be one of {', '.join(roles)}.", field="role")


class Principals:
    def __init__(self, resources: Resources) -> None:
        self._database = resources.database

    def create(self, realm: Scope | Caller, name: str, role: str) -> Issued:
        caller, tenant_id = _administered(realm)
        _ensure_role(role, tenant_id)
        if name in (OPERATOR, "system", "anonymous") or name.startswith("oidc:"):
            raise InvalidInputError(f"{name!r} is reserved: the audit log uses it for others.", field="name")
        issued = Issued(
            Principal(new_id(), tenant_id, ensure_name(name, field="name"), role, now_ms()), new_secret()
        )
        with self._database.write() as connection:
            if not principals.insert(connection, issued.principal):
                raise AlreadyExistsError(f"Principal already exists: {name}", field="name")
            principals.add_credential(connection, digest_of(issued.secret), principal_id=issued.principal.id)
            audit.append_with_receipt(connection, caller, tenant_id, "principal.create", name, role=role)
        return issued

    def get(self, realm: Scope | Caller, name: str) -> Principal:
        caller, tenant_id = _administered(realm)
        with self._database.read() as connection:
            return _existing(connection, caller, tenant_id, name)

    def list(self, realm: Scope | Caller, page: PageRequest) -> Page[Principal]:
        _, tenant_id = _administered(realm)
        with self._database.read() as connection:
            return principals.list_all(connection, tenant_id, page)

    def set_role(self, realm: Scope | Caller, name: str, role: str) -> Principal:
        caller, tenant_id = _administered(realm)
        _ensure_role(role, tenant_id)
        with self._database.write() as connection:
            principal = replace(_existing(connection, caller, tenant_id, name, lock=True), role=role)
            principals.update(connection, principal)
            audit.append_with_receipt(connection, caller, tenant_id, "principal.update", name, role=role)
        return principal

    def rotate(self, realm: Scope | Caller, name: str, grace_seconds: int) -> Issued:
        """The old secret, and every token issued for it, ends when the grace does."""
        caller, tenant_id = _administered(realm)
        with self._database.write() as connection:
            now = now_ms()
            issued = Issued(
                replace(_existing(connection, caller, tenant_id, name, lock=True), rotated_at=now),
                new_secret(),
            )
            # With no grace, an end in the past: another server's clock may be behind ours.
            principals.expire_credentials(
                connection, issued.principal, at=grace_seconds and now + grace_seconds * 1000
            )
            principals.add_credential(connection, digest_of(issued.secret), principal_id=issued.principal.id)
            principals.update(connection, issued.principal)
            audit.append_with_receipt(
                connection, caller, tenant_id, "principal.rotate", name, grace_seconds=grace_seconds
            )
        return issued

    def delete(self, realm: Scope | Caller, name: str) -> None:
        caller, tenant_id = _administered(realm)
        with self._database.write() as connection:
            principals.delete(connection, _existing(connection, caller, tenant_id, name, lock=True))
            audit.append_with_receipt(connection, caller, tenant_id, "principal.delete", name)

    def grants(self, scope: Scope, name: str, page: PageRequest) -> Page[Grant]:
        principal = self.get(scope, name)
        with self._database.read() as connection:
            return principals.list_grants(connection, principal.id, page)

    def grant(
        self, scope: Scope, name: str, role: str, namespace: Namespace, table: str | None
    ) -> tuple[Grant, bool]:
        """Granting again on the same target changes the role. Also says whether the grant is new."""
        scope.require(Permission.ADMINISTER)
        target = None if table is None else TableName(namespace, ensure_name(table, field="table"))
        with self._database.write() as connection:
            tenants.lock(connection, scope.tenant)
            principal = _existing(connection, scope.caller, scope.tenant.id, name, lock=True)
            namespace_id = existing_namespace(connection, scope, namespace).id
            entry_id = existing_tabular(connection, scope, target, None).id if target else None
            held = principals.list_grants(connection, principal.id, PageRequest()).items
            same = next((g for g in held if (g.namespace, g.entry_id) == (namespace, entry_id)), None)
            grant = Grant(same.id if same else new_id(), role, namespace, entry_id, table)
            principals.save_grant(connection, principal, grant, namespace_id)
            _record_grant(connection, scope, "grant.set", name, grant)
        return grant, same is None

    def get_grant(self, scope: Scope, name: str, grant_id: str) -> Grant:
        for grant in self.grants(scope, name, PageRequest()).items:
            if grant.id == grant_id:
                return grant
        raise NotFoundError(f"Grant does not exist: {grant_id}")

    def revoke(self, scope: Scope, name: str, grant_id: str) -> None:
        grant = self.get_grant(scope, name, grant_id)
        with self._database.write() as connection:
            principals.delete_grant(connection, grant)
            _record_grant(connection, scope, "grant.delete", name, grant)


def _record_grant(connection: Connection, scope: Scope, action: str, name: str, grant: Grant) -> None:
    details = {"role": grant.role, "namespace": show_namespace(grant.namespace), "table": grant.table}
    audit.append_with_receipt(connection, scope.caller, scope.tenant.id, action, name, **details)
