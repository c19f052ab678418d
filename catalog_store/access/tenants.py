from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection

from catalog_store.access.store import tenants
from catalog_store.catalog import audit
from catalog_store.catalog.store import tabulars
from catalog_store.db.database import lock_globally
from catalog_store.jobs.service import cancel_all
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import ConflictError, InvalidInputError
from catalog_store.model.expected_ids import Resource
from catalog_store.model.location import Location
from catalog_store.model.names import GLOBAL_TENANT, ensure_new_tenant_name
from catalog_store.model.records import Page, PageRequest, Quota, Tenant, TenantState, Usage, new_id
from catalog_store.resources import Resources
from catalog_store.storage.profile import parse_storage
from catalog_store.storage.warehouse import SECRET_FIELDS

# Held by whatever changes which names and locations tenants have.
TENANTS_LOCK = "tenants"


@dataclass(frozen=True, slots=True)
class TenantReport:
    tenant: Tenant
    usage: Usage


class Tenants:
    def __init__(self, resources: Resources) -> None:
        self._database = resources.database
        self._warehouse = resources.warehouse
        self._job_kinds = resources.job_kinds
        self._data_dir = Location.parse(str(resources.settings.data_dir.resolve()))

    def blank(self, caller: Caller, name: str, fields: Mapping[str, Any]) -> Tenant:
        """What `fields` apply to if no tenant has the name."""
        caller.require(Permission.PROVISION)
        if fields.keys() & {"storage", "allowed_locations"}:
            caller.require(Permission.OPERATE)
        ensure_new_tenant_name(name, field="tenant")
        return self._new(name)

    def _new(self, name: str) -> Tenant:
        tenant_id = new_id()
        root = self._warehouse.root / tenant_id
        return Tenant(tenant_id, name, TenantState.ACTIVE, {}, root, (), None, None, now_ms())

    def preview(
        self,
        connection: Connection,
        caller: Caller,
        existing: Tenant | None,
        blank: Tenant,
        fields: Mapping[str, Any],
    ) -> Tenant:
        """The tenant as `save` would leave it."""
        caller.ensure_expected(Resource.TENANT, blank.name, existing.id if existing else None)
        tenant = self._changed(existing or blank, fields)
        if tenant != existing:
            if existing:
                _ensure_tables_stay(connection, Scope(caller, existing), tenant)
            if holder := tenants.other_holder(connection, tenant):
                raise ConflictError(
                    f"These locations overlap those of the tenant {holder}, which may be a dropped one."
                )
        return tenant

    def save(
        self, connection: Connection, caller: Caller, blank: Tenant, fields: Mapping[str, Any]
    ) -> tuple[Tenant, bool]:
        """`put`, as a part of a larger transaction."""
        lock_globally(connection, TENANTS_LOCK)
        existing = tenants.find(connection, blank.name, lock=True)
        tenant = self.preview(connection, caller, existing, blank, fields)
        if tenant != existing:
            tenants.save(connection, tenant)
            action = "tenant.update" if existing else "tenant.create"
            quota = {"quota": asdict(tenant.quota)} if "quota" in fields else {}
            audit.append_with_receipt(
                connection,
                caller,
                tenant.id,
                action,
                tenant.name,
                fields=sorted(fields),
                state=tenant.state,
                **quota,
            )
        return tenant, existing is None

    def global_tenant(self) -> Tenant:
        """Return the tenant that holds what belongs to no other. It is made at its first use."""
        with self._database.read() as connection:
            if tenant := tenants.find(connection, GLOBAL_TENANT):
                return tenant
        with self._database.write() as connection:
            lock_globally(connection, TENANTS_LOCK)
            if (tenant := tenants.find(connection, GLOBAL_TENANT)) is None:
                tenant = self._new(GLOBAL_TENANT)
                tenants.save(connection, tenant)
            return tenant

    def get(self, scope: Scope) -> TenantReport:
        with self._database.read() as connection:
            report = report_on(connection, [scope.tenant])[0]
        # Totals would tell a principal about tables that it was not granted.
        return report if scope.caller.has(Permission.DESCRIBE) else replace(report, usage=Usage())

    def list(
        self,
        caller: Caller,
        page: PageRequest,
        *,
        search: str | None = None,
        where: Sequence[ColumnElement[bool]] = (),
    ) -> Page[TenantReport]:
        caller.require(Permission.LIST_TENANTS)
        conditions = [tenants.name_contains(search)] if search else []
        with self._database.read() as connection:
            found = tenants.list_live(connection, page, *conditions, *where)
            return Page(report_on(connection, found.items), found.next_key)

    def drop(self, scope: Scope, *, cascade: bool, purge: bool) -> None:
        scope.caller.require(Permission.PROVISION)
        with self._database.write() as connection:
            tenant = tenants.lock(connection, scope.tenant)
            if not cascade and tabulars.any_live(connection, scope):
                raise ConflictError(
                    f"The tenant {tenant.name} has tables: add ?cascade=true to drop them with it."
                )
            tenants.save(connection, replace(tenant, dropped_at=now_ms(), purge=purge))
            cancel_all(connection, tenant.id, self._job_kinds)
            # In the log that spans tenants too, since the tenant's own goes when it is purged.
            audit.append(connection, scope.caller, tenant.id, "tenant.drop", tenant.name, purge=purge)
            audit.append_with_receipt(
                connection, scope.caller, None, "tenant.drop", tenant.name, purge=purge, id=tenant.id
            )

    def _changed(self, tenant: Tenant, fields: Mapping[str, Any]) -> Tenant:
        tenant = replace(
            tenant,
            properties=fields.get("properties", tenant.properties),
            state=TenantState(fields.get("state", tenant.state)),
        )
        if "quota" in fields:
            limits = fields["quota"]
            tenant = replace(tenant, quota=Quota() if limits is None else replace(tenant.quota, **limits))
        if "allowed_locations" in fields:
            tenant = replace(tenant, allowed_locations=tuple(map(self._allowed, fields["allowed_locations"])))
        return self._with_storage(tenant, fields["storage"]) if "storage" in fields else tenant

    def _allowed(self, text: str) -> Location:
        location = Location.parse_prefix(text, field="allowed_locations")
        among_own_files = location.overlaps(self._data_dir) and not self._warehouse.root.contains(location)
        if location.contains(self._warehouse.root) or location.contains(self._data_dir) or among_own_files:
            raise InvalidInputError(
                f"{text} holds the warehouse or the server's own files.", field="allowed_locations"
            )
        return location

    def _with_storage(self, tenant: Tenant, storage: Mapping[str, Any] | None) -> Tenant:
        if storage is None:
            # Back to the warehouse. A tenant that never left it stays where it is, even if that has moved.
            root = tenant.root if tenant.storage is None else self._warehouse.root / tenant.id
            return replace(tenant, root=root, storage=None, storage_secret=None)
        options = dict(storage)
        base, _ = parse_storage(options.pop("location"), options, field="storage")
        keys = {key: storage[key] for key in SECRET_FIELDS if storage.get(key)}
        if len(keys) == 1:
            raise InvalidInputError("access_key_id and secret_access_key go together.", field="storage")
        public = {
            key: value for key, value in storage.items() if key not in SECRET_FIELDS and value is not None
        }
        # Keys are never returned, so a script that reads the tenant and puts it back sends none.
        kept = tenant.storage_secret if _endpoint(tenant.storage) == _endpoint(public) else None
        if keys:
            # Sealing gives another text each time, which would make the same request a change.
            kept = (
                tenant.storage_secret
                if self._warehouse.has_keys(tenant, keys)
                else self._warehouse.seal(keys)
            )
        return replace(tenant, root=base / tenant.id, storage=public, storage_secret=kept)


def _endpoint(storage: Mapping[str, Any] | None) -> tuple[object, ...]:
    return tuple((storage or {}).get(key) for key in ("endpoint", "account_id", "jurisdiction"))


def _ensure_tables_stay(connection: Connection, scope: Scope, changed: Tenant) -> None:
    before = scope.tenant
    moved = before.root != changed.root or _endpoint(before.storage) != _endpoint(changed.storage)
    if not moved and set(before.allowed_locations) <= set(changed.allowed_locations):
        return
    permitted = (changed.root, *changed.allowed_locations)
    for tabular in tabulars.list_stored(connection, scope):
        if moved or not all(
            any(folder.contains(location) for folder in permitted) for location in tabular.locations
        ):
            change = (
                "The tenant's storage cannot move" if moved else "That allowed location cannot be removed"
            )
            raise ConflictError(
                f"{change} while the {tabular.state} {tabular.kind} {tabular.name} is stored there."
            )


def report_on(connection: Connection, found: Sequence[Tenant]) -> list[TenantReport]:
    usage = tenants.usage(connection, [tenant.id for tenant in found])
    return [TenantReport(tenant, usage[tenant.id]) for tenant in found]
