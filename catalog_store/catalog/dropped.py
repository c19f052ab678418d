"""Dropped tables, views and tenants: restoring them, and starting their purge."""

from dataclasses import replace

from sqlalchemy import Connection

from catalog_store.access import quotas
from catalog_store.access.store import tenants
from catalog_store.access.tenants import TENANTS_LOCK
from catalog_store.catalog import audit
from catalog_store.catalog.formats.base import TableFormats
from catalog_store.catalog.job_kinds import PURGE
from catalog_store.catalog.lookup import ensure_name_free
from catalog_store.catalog.namespaces import make_missing
from catalog_store.catalog.store import tabulars
from catalog_store.catalog.tabulars import changed, ensure_stays_restricted
from catalog_store.db.database import lock_globally
from catalog_store.jobs.service import enqueue, new_job
from catalog_store.jobs.store import jobs
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import AlreadyExistsError, ConflictError, NotFoundError
from catalog_store.model.names import TableName, ensure_new_tenant_name
from catalog_store.model.records import GONE, Job, Kind, Page, PageRequest, Tabular, TabularState, Tenant
from catalog_store.resources import Resources


def start_entry_purge(connection: Connection, scope: Scope, tabular: Tabular, *, purge: bool) -> Job:
    """Hold the tenant's lock. From here on the tabular cannot be restored, and its folders cannot be taken."""
    if tabular.state != TabularState.PURGING:
        tabulars.swap(
            connection,
            scope,
            tabular,
            changed(
                tabular, state=TabularState.PURGING, purge=purge, dropped_at=tabular.dropped_at or now_ms()
            ),
        )
    return _purge_job(connection, scope.caller, scope.tenant.id, tabular.id)


def start_tenant_purge(connection: Connection, caller: Caller, tenant: Tenant, *, purge: bool) -> Job:
    if not tenant.purging:
        tenants.save(connection, replace(tenant, purging=True, purge=purge))
    return _purge_job(connection, caller, None, tenant.id)


def _purge_job(connection: Connection, caller: Caller, tenant_id: str | None, target_id: str) -> Job:
    under_way = next(
        (job for job in jobs.unfinished_for(connection, target_id) if job.kind == PURGE.name), None
    )
    return under_way or enqueue(connection, new_job(caller, tenant_id, target_id, PURGE), {})


class DroppedTabulars:
    def __init__(self, resources: Resources, formats: TableFormats) -> None:
        self._database = resources.database
        self._formats = formats

    def list(self, scope: Scope, page: PageRequest) -> Page[Tabular]:
        scope.require(Permission.ADMINISTER)
        with self._database.read() as connection:
            return tabulars.list_dropped(connection, scope, page)

    def get(self, scope: Scope, entry_id: str) -> Tabular:
        with self._database.read() as connection:
            return _dropped_tabular(connection, scope, entry_id)

    def restore(self, scope: Scope, entry_id: str, name: TableName) -> Tabular:
        tabular = self.get(scope, entry_id)
        scope.require(Permission.DEFINE)
        if (tabular.kind, tabular.state) == (Kind.TABLE, TabularState.DROPPED):
            # An engine may have deleted the files itself.
            self._formats.open_found(scope, tabular).ensure_files_exist()
        with self._database.write() as connection:
            tenants.lock(connection, scope.tenant)
            tabular = _dropped_tabular(connection, scope, entry_id)
            if tabular.state == TabularState.PURGING:
                raise ConflictError(f"{tabular.name} is being purged.")
            make_missing(connection, scope, name.namespace)
            ensure_name_free(connection, scope, name, tabular.kind)
            ensure_stays_restricted(connection, tabular, name.namespace)
            for other in tabulars.find_overlapping(connection, scope, tabular.locations):
                if other.state != TabularState.DROPPED:
                    raise ConflictError(f"The location of {tabular.name} now belongs to {other.name}.")
            if tabular.kind == Kind.TABLE:
                quotas.ensure_room(connection, scope, tables=1, size_bytes=tabular.stored_bytes)
            restored = changed(tabular, name=name, state=TabularState.LIVE, dropped_at=None, purge=False)
            tabulars.swap(connection, scope, tabular, restored)
            audit.append_with_receipt(
                connection, scope.caller, scope.tenant.id, f"{tabular.kind}.restore", name, id=tabular.id
            )
        return restored

    def purge(self, scope: Scope, entry_id: str, *, files: bool) -> Job:
        with self._database.write() as connection:
            tenants.lock(connection, scope.tenant)
            tabular = _dropped_tabular(connection, scope, entry_id)
            scope.require(Permission.DEFINE)
            job = start_entry_purge(connection, scope, tabular, purge=files)
            audit.append_with_receipt(
                connection,
                scope.caller,
                scope.tenant.id,
                "job.submit",
                tabular.name,
                kind=job.kind,
                job_id=job.id,
            )
        return job


class DroppedTenants:
    def __init__(self, resources: Resources) -> None:
        self._database = resources.database

    def list(self, caller: Caller, page: PageRequest) -> Page[Tenant]:
        caller.require(Permission.PROVISION)
        with self._database.read() as connection:
            return tenants.list_dropped(connection, page)

    def get(self, caller: Caller, tenant_id: str) -> Tenant:
        with self._database.read() as connection:
            return _dropped_tenant(connection, caller, tenant_id)

    def restore(self, caller: Caller, tenant_id: str, name: str | None) -> Tenant:
        """Its principals work again too."""
        with self._database.write() as connection:
            lock_globally(connection, TENANTS_LOCK)
            tenant = _dropped_tenant(connection, caller, tenant_id, lock=True)
            if tenant.purging:
                raise ConflictError(f"The tenant {tenant.name} is being purged.")
            restored = replace(
                tenant, name=tenant.name if name is None else name, dropped_at=None, purge=False
            )
            ensure_new_tenant_name(restored.name, field="name")
            if tenants.find(connection, restored.name):
                raise AlreadyExistsError(
                    f"Tenant already exists: {restored.name}. Restore it under another name.", field="name"
                )
            tenants.save(connection, restored)
            audit.append(connection, caller, tenant.id, "tenant.restore", restored.name)
            audit.append_with_receipt(connection, caller, None, "tenant.restore", restored.name, id=tenant.id)
        return restored

    def purge(self, caller: Caller, tenant_id: str, *, files: bool) -> Job:
        caller.require(Permission.OPERATE)
        with self._database.write() as connection:
            tenant = _dropped_tenant(connection, caller, tenant_id, lock=True)
            job = start_tenant_purge(connection, caller, tenant, purge=files)
            audit.append_with_receipt(
                connection, caller, None, "job.submit", tenant.name, kind=job.kind, job_id=job.id
            )
        return job


def _dropped_tabular(connection: Connection, scope: Scope, entry_id: str) -> Tabular:
    scope.require(Permission.ADMINISTER)
    tabular = tabulars.find_by_id(connection, scope, entry_id)
    if tabular is None or tabular.state not in GONE:
        raise NotFoundError(f"No dropped table or view has the id {entry_id}.")
    return tabular


def _dropped_tenant(connection: Connection, caller: Caller, tenant_id: str, *, lock: bool = False) -> Tenant:
    caller.require(Permission.PROVISION)
    tenant = tenants.find_by_id(connection, tenant_id, lock=lock)
    if tenant is None or tenant.dropped_at is None:
        raise NotFoundError(f"No dropped tenant has the id {tenant_id}.")
    return tenant
