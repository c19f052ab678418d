"""The warehouse `fleet`: every tenant's Iceberg tables, below a namespace that has the tenant's name."""

from collections.abc import Mapping
from typing import Any

from catalog_store.access.store import tenants
from catalog_store.catalog.lookup import missing
from catalog_store.db.database import Database
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.errors import (
    ForbiddenError,
    NoSuchNamespaceError,
    NoSuchTenantError,
    NotFoundError,
)
from catalog_store.model.names import FLEET_WAREHOUSE, Namespace, TableName, is_tenant_name, show_namespace
from catalog_store.model.records import Kind, Page, PageRequest


class FleetWarehouse:
    def __init__(self, database: Database) -> None:
        self._database = database

    def ensure_open_to(self, caller: Caller) -> None:
        if caller.tenant_id is not None and not caller.has(Permission.READ_ALL):
            raise NoSuchTenantError(f"Tenant does not exist: {FLEET_WAREHOUSE}")
        caller.require(Permission.READ_ALL)

    def admit(
        self, caller: Caller, needs: object, arguments: Mapping[str, Any]
    ) -> tuple[Scope | Caller, dict[str, Any]]:
        """Turns a request under /v1/fleet into one inside the tenant that it names, if it names one."""
        self.ensure_open_to(caller)
        if needs not in (Permission.DESCRIBE, Permission.READ):
            raise ForbiddenError("The warehouse fleet is read-only: write through the tenant's own.")
        if view := arguments.get("view"):
            # A view's SQL is a tenant's input, and its names would here reach every other tenant.
            raise missing(view, Kind.VIEW)
        if table := arguments.get("table"):
            scope = self._enter(caller, table.namespace[0], missing(table, Kind.TABLE))
            if len(table.namespace) == 1:
                raise missing(table, Kind.TABLE)
            return scope, {**arguments, "table": TableName(table.namespace[1:], table.name)}
        if namespace := arguments.get("namespace"):
            return self.enter(caller, namespace), {**arguments, "namespace": namespace[1:]}
        return caller, dict(arguments)

    def enter(self, caller: Caller, namespace: Namespace) -> Scope:
        absent = NoSuchNamespaceError(f"Namespace does not exist: {show_namespace(namespace)}")
        return self._enter(caller, namespace[0], absent)

    def top_namespaces(self, caller: Caller, page: PageRequest) -> Page[Namespace]:
        self.ensure_open_to(caller)
        with self._database.read() as connection:
            found = tenants.list_live(connection, page)
        return Page([(tenant.name,) for tenant in found.items], found.next_key)

    def _enter(self, caller: Caller, name: str, absent: NotFoundError) -> Scope:
        self.ensure_open_to(caller)
        with self._database.read() as connection:
            tenant = tenants.find(connection, name) if is_tenant_name(name) else None
        if tenant is None:
            raise absent
        # Even the operator, so that the storage credentials are read-only too.
        return Scope(caller.as_analyst(), tenant, in_fleet=True)
