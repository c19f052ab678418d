"""Principals, of one tenant (given a `Scope`) or across tenants (given a `Caller`)."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from catalog_store.access.authentication import digest_of, new_secret
from catalog_store.access.store import principals
from catalog_store.catalog import audit
from catalog_store.model.access import GLOBAL_ROLES, OPERATOR, TENANT_ROLES, Caller, Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import AlreadyExistsError, ConflictError, InvalidInputError, NotFoundError
from catalog_store.model.expected_ids import Resource
from catalog_store.model.names import ensure_name
from catalog_store.model.records import Page, PageRequest, Principal, new_id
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


def existing_principal(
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
        if name != name.strip():
            raise InvalidInputError("A principal's name cannot start or end with a space.", field="name")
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
            return existing_principal(connection, caller, tenant_id, name)

    def list(self, realm: Scope | Caller, page: PageRequest) -> Page[Principal]:
        _, tenant_id = _administered(realm)
        with self._database.read() as connection:
            return principals.list_all(connection, tenant_id, page)

    def set_role(self, realm: Scope | Caller, name: str, role: str) -> Principal:
        caller, tenant_id = _administered(realm)
        _ensure_role(role, tenant_id)
        with self._database.write() as connection:
            principal = replace(existing_principal(connection, caller, tenant_id, name, lock=True), role=role)
            if role != "none" and (restricted := principals.restricted_table(connection, principal)):
                raise ConflictError(
                    f"{name} has a restriction on {restricted}, and the role {role} reads every table whole. "
                    "Revoke that grant first."
                )
            principals.update(connection, principal)
            audit.append_with_receipt(connection, caller, tenant_id, "principal.update", name, role=role)
        return principal

    def rotate(self, realm: Scope | Caller, name: str, grace_seconds: int) -> Issued:
        """The old secret, and every token issued for it, ends when the grace does."""
        caller, tenant_id = _administered(realm)
        with self._database.write() as connection:
            now = now_ms()
            issued = Issued(
                replace(existing_principal(connection, caller, tenant_id, name, lock=True), rotated_at=now),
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
            principals.delete(connection, existing_principal(connection, caller, tenant_id, name, lock=True))
            audit.append_with_receipt(connection, caller, tenant_id, "principal.delete", name)
