"""Carries out a diff. New tables, every Iceberg change and the tenant's version share one transaction."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from threading import Lock
from typing import Any, cast

from cachetools import LRUCache
from sqlalchemy import Connection

from catalog_store.catalog import audit
from catalog_store.catalog.changes import Change, Creation, Edit
from catalog_store.catalog.documents import LoadedTable
from catalog_store.catalog.formats.base import StagedFormat, TransactionalFormat
from catalog_store.catalog.store import namespaces, tabulars
from catalog_store.core import Core
from catalog_store.formats.base import Table
from catalog_store.maintenance import store as maintenance
from catalog_store.model.access import Permission
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import (
    CommitFailedError,
    CommitStateUnknownError,
    LakewardError,
    NotFoundError,
)
from catalog_store.model.evolution import Evolution
from catalog_store.model.names import TableName
from catalog_store.model.records import Kind, NamespaceRecord, new_id
from catalog_store.sql.views import view_creation, view_replacement
from catalog_store.templates.diff import VIEW_CREATED, TemplateDiff, record_plan
from catalog_store.templates.model.templates import (
    MAX_TEMPLATE_TABLES,
    Binding,
    Membership,
    TemplateTable,
    TemplateVersion,
)
from catalog_store.templates.store import templates
from catalog_store.templates.table_plans import TablePlan


class DiffApplier:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._lock = Lock()
        self._creations: LRUCache[tuple[TemplateVersion, TableName], Creation] = LRUCache(
            2 * MAX_TEMPLATE_TABLES
        )

    def apply(self, diff: TemplateDiff, first: Callable[[Connection], None]) -> None:
        """`first` begins the transaction, and must leave the tenant stored and locked. No plan may need Spark."""
        scope = diff.scope
        content = diff.content
        tables = {key: self._change_logged(diff, key) for key, plan in diff.plans.items() if plan.apart}
        changes: dict[str, Change] = {
            key: Edit(
                plan.table.tabular.name, Kind.TABLE, partial(self._transform, diff, key), Permission.DEFINE
            )
            for key, plan in diff.plans.items()
            if plan.changes and not plan.apart
        }
        staged: dict[str, LoadedTable] = {}

        def prelude(connection: Connection, results: Sequence[LoadedTable]) -> None:
            first(connection)
            if not templates.hold(connection, content.version):
                raise NotFoundError(
                    f"That version of the template {content.version.name} has just been deleted."
                )
            _set_namespaces(connection, diff)
            for loaded in staged.values():
                staging_format = cast(StagedFormat, self._core.formats.named(loaded.tabular.format))
                staging_format.insert(connection, scope, loaded)
            for key, loaded in (*zip(changes, results[: len(changes)], strict=True), *staged.items()):
                tables[key] = self._core.formats.open_loaded(scope, loaded)
            _set_maintenance(connection, diff)
            _set_membership(connection, diff, tables)

        try:
            for key in diff.missing:
                wanted = content.tables[key]
                table_format = self._core.formats.named(wanted.format)
                if isinstance(table_format, TransactionalFormat):
                    changes[key] = self._creation(table_format, content.version, wanted)
                else:
                    staged[key] = table_format.stage(scope, wanted.name, wanted.definition)
            views = [
                (view_creation if change == VIEW_CREATED else view_replacement)(content.views[name])
                for name, change in diff.views.items()
            ]
            self._core.commits.commit(scope, [*changes.values(), *views], "table.template", prelude)
        except CommitStateUnknownError:
            raise
        except Exception:
            for loaded in staged.values():
                with suppress(LakewardError):
                    files = self._core.resources.warehouse.files(scope.tenant, loaded.tabular)
                    files.store.delete_folder(loaded.tabular.locations[0])
            raise

    def _creation(
        self, table_format: TransactionalFormat, version: TemplateVersion, table: TemplateTable
    ) -> Creation:
        """Return the change that makes the table. All tenants share it, so it is built and checked once."""
        key = (version, table.name)
        with self._lock:
            if key not in self._creations:
                self._creations[key] = table_format.creation(table.name, table.definition)
            return self._creations[key]

    def _current_plan(self, diff: TemplateDiff, key: str, table: Table) -> TablePlan:
        """The tenant's writers do not wait for a rollout, so the table may have moved on since the diff."""
        planned = diff.plans[key]
        if table.tabular == planned.table.tabular:
            return planned
        plan = record_plan(self._core, diff, key, table)
        if (
            table.tabular.id != planned.table.tabular.id
            or plan.obstacles
            or plan.breaking != planned.breaking
        ):
            raise CommitFailedError(
                f"{table.tabular.name} changed while the template was applied. Try again."
            )
        return plan

    def _transform(self, diff: TemplateDiff, key: str, loaded: LoadedTable) -> dict[str, Any]:
        plan = self._current_plan(diff, key, self._core.formats.open_loaded(diff.scope, loaded))
        return diff.documents[key] if plan.changes else loaded.document.parsed

    def _change_logged(self, diff: TemplateDiff, key: str) -> Table:
        """A table whose log is in storage cannot join the transaction. Doing this again changes nothing more."""

        def evolution(table: Table) -> Evolution:
            return self._current_plan(diff, key, table).evolution or Evolution(table.schema().columns)

        plan = diff.plans[key]
        table = plan.table
        if plan.evolution:
            table = plan.table_format.set_schema(diff.scope, table.tabular.name, evolution)
        if plan.properties:
            table = plan.table_format.set_properties(diff.scope, table.tabular.name, plan.properties)
        return table


def _set_namespaces(connection: Connection, diff: TemplateDiff) -> None:
    for levels in diff.namespaces:
        if record := namespaces.find(connection, diff.scope, levels):
            namespaces.set_properties(
                connection, diff.scope, record, diff.properties_for(levels, record.properties)
            )
        else:
            properties = diff.content.namespaces[levels]
            namespaces.insert(connection, diff.scope, NamespaceRecord(new_id(), levels, properties, now_ms()))


def _set_maintenance(connection: Connection, diff: TemplateDiff) -> None:
    if diff.sets_maintenance:
        scope = diff.scope
        # A commit takes its table before the table's schedule, and the other order could deadlock with one.
        for tabular in sorted(
            (plan.table.tabular for plan in diff.plans.values()), key=lambda tabular: tabular.id
        ):
            tabulars.lock(connection, scope, tabular)
        policy = diff.policy_for(maintenance.tenant_policy(connection, scope))
        maintenance.set_tenant_policy(connection, scope, policy, now=now_ms())


def bindings_of(diff: TemplateDiff, changed: dict[str, Table]) -> dict[str, Binding]:
    bindings = {}
    for key, wanted in diff.content.tables.items():
        plan = diff.plans.get(key)
        table = changed[key] if key in changed else diff.plans[key].table
        names = plan.alignment.names_after if plan else {one.id: one.names[-1] for one in wanted.lineages}
        ids = {column.name: column.id for column in table.schema().columns}
        bindings[key] = Binding(
            table.tabular.id, {lineage: ids[name] for lineage, name in names.items() if name in ids}
        )
    return bindings


def _set_membership(connection: Connection, diff: TemplateDiff, changed: dict[str, Table]) -> None:
    scope = diff.scope
    version = diff.content.version
    membership = Membership(version.template_id, version.version, bindings_of(diff, changed))
    templates.set_membership(connection, scope.tenant, membership)
    details = {"template": version.name, "version": version.version}
    audit.append(connection, scope.caller, scope.tenant.id, "tenant.template", scope.tenant.name, **details)
