"""Carries out a survey. New tables, every Iceberg change and the tenant's version share one transaction."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection

from catalog_store.catalog import audit
from catalog_store.catalog.changes import Change, Edit
from catalog_store.catalog.documents import LoadedTable
from catalog_store.catalog.store import namespaces, tabulars
from catalog_store.core import Core
from catalog_store.formats.base import Table
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.table import ICEBERG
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
from catalog_store.model.records import Kind, NamespaceRecord, new_id
from catalog_store.templates.diff import Surveyor, TemplateDiff
from catalog_store.templates.model.templates import Binding, Membership
from catalog_store.templates.store import templates
from catalog_store.templates.table_formats import TemplateFormats
from catalog_store.templates.table_plans import TablePlan


class DiffApplier:
    def __init__(self, core: Core, formats: TemplateFormats, surveyor: Surveyor) -> None:
        self._core, self._formats, self._surveyor = core, formats, surveyor

    def apply(self, survey: TemplateDiff, first: Callable[[Connection], None]) -> None:
        """`first` begins the transaction, and must leave the tenant stored and locked. No plan may need Spark."""
        scope, layout = survey.scope, survey.layout
        tables = {key: self._change_logged(survey, key) for key, plan in survey.plans.items() if plan.apart}
        changes: dict[str, Change] = {
            key: Edit(
                plan.table.entry.name, Kind.TABLE, partial(self._transform, survey, key), Permission.DEFINE
            )
            for key, plan in survey.plans.items()
            if plan.changes and not plan.apart
        }
        staged: dict[str, LoadedTable] = {}

        def prelude(connection: Connection, results: Sequence[LoadedTable]) -> None:
            first(connection)
            if not templates.hold(connection, layout.version):
                raise NotFoundError(
                    f"That version of the template {layout.version.name} has just been deleted."
                )
            _set_namespaces(connection, survey)
            for key, stored in staged.items():
                self._formats.logged(layout.tables[key].format).insert(connection, scope, stored)
            for key, stored in (*zip(changes, results, strict=True), *staged.items()):
                tables[key] = self._core.formats.open_stored(scope, stored)
            _set_maintenance(connection, survey)
            _set_membership(connection, survey, tables)

        try:
            for key in survey.missing:
                wanted = layout.tables[key]
                if wanted.format == ICEBERG:
                    changes[key] = self._formats.iceberg_creation(layout.version, wanted)
                else:
                    staged[key] = self._formats.logged(wanted.format).stage(
                        scope, wanted.name, wanted.definition
                    )
            self._core.commits.commit(scope, list(changes.values()), "table.template", prelude)
        except CommitStateUnknownError:
            raise
        except Exception:
            for stored in staged.values():
                with suppress(LakewardError):
                    files = self._core.resources.warehouse.files(scope.tenant, stored.entry)
                    files.store.delete_folder(stored.entry.locations[0])
            raise

    def _current_plan(self, survey: TemplateDiff, key: str, table: Table) -> TablePlan:
        """The tenant's writers do not wait for a rollout, so the table may have moved on since the survey."""
        planned = survey.plans[key]
        if table.entry == planned.table.entry:
            return planned
        plan = self._surveyor.plan(survey, key, table)
        if table.entry.id != planned.table.entry.id or plan.obstacles or plan.breaking != planned.breaking:
            raise CommitFailedError(f"{table.entry.name} changed while the template was applied. Try again.")
        return plan

    def _transform(self, survey: TemplateDiff, key: str, stored: LoadedTable) -> Json:
        plan = self._current_plan(survey, key, self._core.formats.open_stored(survey.scope, stored))
        return survey.documents[key] if plan.changes else stored.document.parsed

    def _change_logged(self, survey: TemplateDiff, key: str) -> Table:
        """A table whose log is in storage cannot join the transaction. Doing this again changes nothing more."""

        def evolution(table: Table) -> Evolution:
            return self._current_plan(survey, key, table).evolution or Evolution(table.schema().columns)

        plan = survey.plans[key]
        table, table_format = plan.table, self._core.formats.named(plan.table.entry.format)
        if plan.evolution:
            table = table_format.set_schema(survey.scope, table.entry.name, evolution)
        if plan.properties:
            table = table_format.set_properties(survey.scope, table.entry.name, plan.properties)
        return table


def _set_namespaces(connection: Connection, survey: TemplateDiff) -> None:
    for levels in survey.namespaces:
        if record := namespaces.find(connection, survey.scope, levels):
            namespaces.set_properties(
                connection, survey.scope, record, survey.properties_for(levels, record.properties)
            )
        else:
            properties = survey.layout.namespaces[levels]
            namespaces.insert(
                connection, survey.scope, NamespaceRecord(new_id(), levels, properties, now_ms())
            )


def _set_maintenance(connection: Connection, survey: TemplateDiff) -> None:
    if survey.sets_maintenance:
        scope = survey.scope
        # A commit takes its table before the table's schedule, and the other order could deadlock with one.
        for entry in sorted((plan.table.entry for plan in survey.plans.values()), key=lambda entry: entry.id):
            tabulars.lock(connection, scope, entry)
        policy = survey.policy_for(maintenance.tenant_policy(connection, scope))
        maintenance.set_tenant_policy(connection, scope, policy, now=now_ms())


def bindings_of(survey: TemplateDiff, changed: dict[str, Table]) -> dict[str, Binding]:
    bindings = {}
    for key, wanted in survey.layout.tables.items():
        plan = survey.plans.get(key)
        table = changed[key] if key in changed else survey.plans[key].table
        names = plan.alignment.names_after if plan else {one.id: one.names[-1] for one in wanted.lineages}
        ids = {column.name: column.id for column in table.schema().columns}
        bindings[key] = Binding(
            table.entry.id, {lineage: ids[name] for lineage, name in names.items() if name in ids}
        )
    return bindings


def _set_membership(connection: Connection, survey: TemplateDiff, changed: dict[str, Table]) -> None:
    scope, version = survey.scope, survey.layout.version
    membership = Membership(version.template_id, version.version, bindings_of(survey, changed))
    templates.set_membership(connection, scope.tenant, membership)
    details = {"template": version.name, "version": version.version}
    audit.append(connection, scope.caller, scope.tenant.id, "tenant.template", scope.tenant.name, **details)
