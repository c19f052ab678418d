"""The policy of a tenant, and that of each of its tables."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from catalog_store.capture.model.tables import is_made_by_capture
from catalog_store.catalog import audit
from catalog_store.catalog.formats.maintenance import TableMaintenance
from catalog_store.catalog.lookup import missing
from catalog_store.catalog.store import tabulars
from catalog_store.core import Core
from catalog_store.maintenance import store as maintenance
from catalog_store.maintenance.model.compaction import bind_clustering
from catalog_store.maintenance.model.policy import Policy
from catalog_store.model.access import Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.names import TableName
from catalog_store.model.records import Kind, Tabular


def stated_policy(connection: Connection, scope: Scope, tabular: Tabular) -> Policy:
    policy = Policy().overridden(maintenance.tenant_policy(connection, scope))
    return policy.overridden(maintenance.table_record(connection, scope, tabular.id).policy)


class Policies:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._database = core.resources.database

    def of_tenant(self, scope: Scope) -> Policy:
        with self._database.read() as connection:
            return Policy().overridden(maintenance.tenant_policy(connection, scope))

    def set_for_tenant(self, scope: Scope, overrides: Mapping[str, Any]) -> Policy:
        scope.require(Permission.ADMINISTER)
        with self._database.write() as connection:
            maintenance.set_tenant_policy(connection, scope, overrides, now=now_ms())
            tenant = scope.tenant
            audit.append_with_receipt(
                connection, scope.caller, tenant.id, "tenant.maintenance", tenant.name, **overrides
            )
        return Policy().overridden(overrides)

    def of_table(self, scope: Scope, name: TableName) -> Policy:
        table = self._core.formats.open(scope, name, Permission.DESCRIBE)
        return self.in_force(self._core.formats.maintenance_of(scope, table))

    def set_for_table(self, scope: Scope, name: TableName, overrides: Mapping[str, Any]) -> Policy:
        table = self._core.formats.open(scope, name, Permission.WRITE)
        compaction = Policy().overridden(overrides).compaction
        bind_clustering(compaction.strategy, compaction.columns, table.definition())
        with self._database.write() as connection:
            if tabulars.lock(connection, scope, table.tabular) is None:
                raise missing(name, Kind.TABLE)
            maintenance.update_table(connection, scope, table.tabular.id, policy=overrides, due_at=now_ms())
            audit.append_with_receipt(
                connection, scope.caller, scope.tenant.id, "table.maintenance", name, **overrides
            )
        return self.in_force(self._core.formats.maintenance_of(scope, table))

    def stated(self, scope: Scope, tabular: Tabular) -> Policy:
        """The defaults of a call: what the tenant and the table set, and nothing that is inferred."""
        with self._database.read() as connection:
            return stated_policy(connection, scope, tabular)

    def in_force(self, table_maintenance: TableMaintenance) -> Policy:
        scope = table_maintenance.scope
        table = table_maintenance.table
        with self._database.read() as connection:
            tenants = maintenance.tenant_policy(connection, scope)
            record = maintenance.table_record(connection, scope, table.tabular.id)
        policy = Policy().overridden(tenants)
        # What was chosen for this table says more than the tenant's size, and less than the table's own policy.
        inherited = table_maintenance.declared_file_size() or policy.compaction.target_file_size_bytes
        target = min(inherited, record.requested_file_bytes or inherited)
        enabled = policy.compaction.enabled and not table_maintenance.may_race_another_writer()
        policy = replace(
            policy, compaction=replace(policy.compaction, enabled=enabled, target_file_size_bytes=target)
        )
        policy = policy.overridden(record.policy)
        wanted = policy.vacuum.enabled
        if wanted is None:
            wanted = is_made_by_capture(table.definition().properties)
        return replace(policy, vacuum=replace(policy.vacuum, enabled=wanted and table.owns_its_files))
