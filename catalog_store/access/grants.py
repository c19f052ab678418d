"""Grants: roles on a namespace or a table, and the restrictions that a reader's may carry."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection

from catalog_store.access.principals import existing_principal
from catalog_store.access.store import principals, tenants
from catalog_store.catalog import audit
from catalog_store.catalog.lookup import existing_namespace, existing_tabular
from catalog_store.catalog.tables import Tables
from catalog_store.model import exact_json
from catalog_store.model.access import GRANT_ROLES, TENANT_ROLES, Permission, Scope, covers
from catalog_store.model.errors import (
    ConflictError,
    ForbiddenError,
    InvalidInputError,
    LakewardError,
    NotFoundError,
    TooLargeError,
)
from catalog_store.model.limits import MAX_RESTRICTION_BYTES
from catalog_store.model.names import Namespace, TableName, ensure_name, show_namespace
from catalog_store.model.records import Grant, Page, PageRequest, Principal, new_id
from catalog_store.model.restrictions import Restriction, Terms, bind_restrictions, current_terms
from catalog_store.resources import Resources


@dataclass(frozen=True, slots=True)
class GrantReport:
    grant: Grant
    # In today's names.
    terms: Terms
    # Whether a restriction fits its table as that is now. None with no restriction, or if the table cannot be opened.
    applies: bool | None = None
    # For a grant that has just been made: whether its principal's role allows all of that anyway.
    is_redundant: bool = False


class Grants:
    def __init__(self, resources: Resources, tables: Tables) -> None:
        self._database = resources.database
        self._tables = tables

    def list(self, scope: Scope, name: str, page: PageRequest) -> Page[GrantReport]:
        found = self._held(scope, name, page)
        return Page([self._report(scope, grant) for grant in found.items], found.next_key)

    def get(self, scope: Scope, name: str, grant_id: str) -> GrantReport:
        return self._report(scope, self._existing(scope, name, grant_id))

    def set(
        self, scope: Scope, name: str, role: str, namespace: Namespace, table: str | None, terms: Terms
    ) -> tuple[GrantReport, bool]:
        """Granting again on the same target replaces the grant. Also says whether it is new."""
        scope.require(Permission.ADMINISTER)
        target = None if table is None else TableName(namespace, ensure_name(table, field="table"))
        restricted_id, restrictions = self._restrictions(scope, role, target, terms)
        with self._database.write() as connection:
            tenants.lock(connection, scope.tenant)
            principal = existing_principal(connection, scope.caller, scope.tenant.id, name, lock=True)
            namespace_id = existing_namespace(connection, scope, namespace).id
            entry_id = existing_tabular(connection, scope, target, None).id if target else None
            if restricted_id not in (None, entry_id):
                raise ConflictError(f"{target} has just been replaced. Try again.")
            held = principals.list_grants(connection, principal.id, PageRequest()).items
            same = next((g for g in held if (g.namespace, g.entry_id) == (namespace, entry_id)), None)
            grant = Grant(same.id if same else new_id(), role, namespace, entry_id, table, restrictions)
            _ensure_no_overlap(principal, grant, held)
            principals.save_grant(connection, principal, grant, namespace_id)
            _record(connection, scope, "grant.set", name, grant)
        is_redundant = GRANT_ROLES[role] <= TENANT_ROLES[principal.role]
        return GrantReport(grant, terms, True if restrictions else None, is_redundant), same is None

    def revoke(self, scope: Scope, name: str, grant_id: str) -> None:
        grant = self._existing(scope, name, grant_id)
        with self._database.write() as connection:
            principals.delete_grant(connection, grant)
            _record(connection, scope, "grant.delete", name, grant)

    def _held(self, scope: Scope, name: str, page: PageRequest) -> Page[Grant]:
        scope.require(Permission.ADMINISTER)
        with self._database.read() as connection:
            principal = existing_principal(connection, scope.caller, scope.tenant.id, name)
            return principals.list_grants(connection, principal.id, page, with_dropped=True)

    def _existing(self, scope: Scope, name: str, grant_id: str) -> Grant:
        for grant in self._held(scope, name, PageRequest()).items:
            if grant.id == grant_id:
                return grant
        raise NotFoundError(f"Grant does not exist: {grant_id}")

    def _restrictions(
        self, scope: Scope, role: str, target: TableName | None, terms: Terms
    ) -> tuple[str | None, tuple[Restriction, ...]]:
        """Return the id of the table that the terms were checked against, and what they come to."""
        if not terms:
            return None, ()
        if target is None or role != "reader":
            term = next(iter(terms))
            raise InvalidInputError(f"Only a reader's grant on one table takes {term}.", field=term)
        tabular = self._tables.find_seen(scope, target)
        restriction = self._tables.restriction(scope, tabular, terms, ())
        if len(exact_json.dumps(restriction)) > MAX_RESTRICTION_BYTES:
            raise TooLargeError(f"A restriction may have {MAX_RESTRICTION_BYTES:,} bytes.", field="filter")
        return tabular.id, (restriction,)

    def _report(self, scope: Scope, grant: Grant) -> GrantReport:
        if not grant.restrictions:
            return GrantReport(grant, {})
        [restriction] = grant.restrictions
        if grant.is_on_dropped:
            return GrantReport(grant, restriction["terms"])
        # A grant on a damaged table must still show, so that it can be revoked.
        with suppress(LakewardError):
            name = TableName(grant.namespace, str(grant.table))
            columns = self._tables.get(scope, name).schema().columns
            terms = current_terms(restriction, columns)
            try:
                bind_restrictions(grant.restrictions, columns, columns, name)
            except ForbiddenError:
                return GrantReport(grant, terms, applies=False)
            return GrantReport(grant, terms, applies=True)
        return GrantReport(grant, restriction["terms"])


def _ensure_no_overlap(principal: Principal, grant: Grant, held: Sequence[Grant]) -> None:
    """Under a wider right, a table that was dropped and made again would be read whole, and nobody would be told."""
    advice = "Give it the role none, and a grant on each table that it may read."
    if grant.restrictions and principal.role != "none":
        raise ConflictError(
            f"{principal.name} has the role {principal.role}, which reads every table whole. {advice}"
        )
    for other in held:
        for narrow, wide in ((grant, other), (other, grant)):
            if narrow.restrictions and wide.entry_id is None and covers(wide, narrow.namespace, None):
                raise ConflictError(
                    f"{principal.name} cannot have both a restriction on {narrow.table} and a grant on all of "
                    f"{show_namespace(wide.namespace)}. Grant each table that it may read."
                )


def _record(connection: Connection, scope: Scope, action: str, name: str, grant: Grant) -> None:
    details: dict[str, object] = {
        "role": grant.role,
        "namespace": show_namespace(grant.namespace),
        "table": grant.table,
    }
    if grant.restrictions:
        # Not the filter's values, which may be a person's.
        details["restricted_by"] = list(grant.restrictions[0]["terms"])
    audit.append_with_receipt(connection, scope.caller, scope.tenant.id, action, name, **details)
