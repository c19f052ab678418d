"""Compares a tenant with a version of its template. Nothing is changed here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from catalog_store.catalog.formats.base import TransactionalFormat
from catalog_store.catalog.store import namespaces, tabulars
from catalog_store.core import Core
from catalog_store.formats.base import Table
from catalog_store.maintenance import store as maintenance
from catalog_store.model.access import Scope
from catalog_store.model.errors import BreakingChangeError, InvalidInputError
from catalog_store.model.names import Namespace, TableName, show_namespace
from catalog_store.model.records import Kind, PageRequest, Tabular, TabularState
from catalog_store.sql.model.views import read_view
from catalog_store.templates.model.templates import Membership, TemplateContent, merged
from catalog_store.templates.table_plans import TablePlan, plan_table

VIEW_CREATED = "view_created"


@dataclass
class TemplateDiff:
    """Tables are by their key in the content."""

    scope: Scope
    content: TemplateContent
    # Where the tenant stands. Both are None for one that is new to the template.
    base: TemplateContent | None = None
    membership: Membership | None = None
    # To make, or to give other properties.
    namespaces: dict[Namespace, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    plans: dict[str, TablePlan] = field(default_factory=dict)
    # The metadata that the plans lead to, for the tables of a `TransactionalFormat`.
    documents: dict[str, dict[str, Any]] = field(default_factory=dict)
    # To make, or to replace.
    views: dict[TableName, str] = field(default_factory=dict)
    sets_maintenance: bool = False
    obstacles: list[dict[str, Any]] = field(default_factory=list)

    def changes(self) -> list[dict[str, Any]]:
        return [
            *(
                {"change": change, "namespace": show_namespace(levels)}
                for levels, change in self.namespaces.items()
            ),
            *(
                {"change": "table_created", "table": str(self.content.tables[key].name)}
                for key in self.missing
            ),
            *(
                {**one, "table": str(plan.table.tabular.name)}
                for plan in self.plans.values()
                for one in plan.changes
            ),
            *({"change": change, "table": str(name)} for name, change in self.views.items()),
            *([{"change": "maintenance"}] if self.sets_maintenance else []),
        ]

    def breaking(self) -> list[dict[str, Any]]:
        """What needs a migration, and what not even one can do."""
        found = list(self.obstacles)
        for plan in self.plans.values():
            for column, reason in (*plan.obstacles, *((one.column, one.reason) for one in plan.breaking)):
                found.append({"table": str(plan.table.tabular.name), "column": column, "reason": reason})
        return found

    def refusal(self, *, migrate: bool) -> str | None:
        """Return why the changes cannot be made, if so. `breaking` has the particulars."""
        if self.obstacles or any(plan.obstacles for plan in self.plans.values()):
            return "The template does not fit."
        if self.breaking() and not migrate:
            return 'This needs a rollout with "migrate": true.'
        return None

    def ensure_possible(self, *, migrate: bool) -> None:
        if refusal := self.refusal(migrate=migrate):
            breaking = self.breaking()
            reasons = "; ".join(
                f"{'.'.join(filter(None, (one['table'], one['column'])))}: {one['reason']}"
                for one in breaking[:10]
            )
            raise BreakingChangeError(f"{refusal} {reasons}.", breaking=breaking)

    def properties_for(self, levels: Namespace, actual: Mapping[str, str]) -> dict[str, str]:
        before = self.base.namespaces.get(levels, {}) if self.base else {}
        return merged(actual, before, self.content.namespaces[levels])

    def policy_for(self, actual: Mapping[str, Any]) -> dict[str, Any]:
        return merged(actual, self.base.maintenance if self.base else {}, self.content.maintenance)


def diff_of_new(scope: Scope, content: TemplateContent) -> TemplateDiff:
    """A tenant that does not exist yet lacks everything."""
    return TemplateDiff(
        scope,
        content,
        namespaces=dict.fromkeys(content.namespaces, "namespace_created"),
        missing=list(content.tables),
        views=dict.fromkeys(content.views, VIEW_CREATED),
        sets_maintenance=bool(content.maintenance),
    )


def diff_tenant(
    core: Core,
    scope: Scope,
    content: TemplateContent,
    base: TemplateContent | None,
    membership: Membership | None,
) -> TemplateDiff:
    """Return what the tenant needs to match `content`. `base` is the version that it has, if any."""
    diff = TemplateDiff(scope, content, base, membership)
    with core.resources.database.read() as connection:
        found = namespaces.list_visible(connection, scope, None, PageRequest()).items
        live = [
            tabular
            for tabular in tabulars.list_stored(connection, scope)
            if tabular.state == TabularState.LIVE
        ]
        if content.maintenance != (base.maintenance if base else {}):
            policy = maintenance.tenant_policy(connection, scope)
            diff.sets_maintenance = diff.policy_for(policy) != policy
    properties = {record.levels: record.properties for record in found}
    for levels in content.namespaces:
        if levels not in properties:
            diff.namespaces[levels] = "namespace_created"
        elif diff.properties_for(levels, properties[levels]) != properties[levels]:
            diff.namespaces[levels] = "namespace_properties"
    for key, tabular in _pair(diff, live).items():
        table = core.formats.open_found(scope, tabular)
        record_plan(core, diff, key, table)
    _compare_views(core, diff, live)
    return diff


def _compare_views(core: Core, diff: TemplateDiff, live: list[Tabular]) -> None:
    """Views go by name. A tenant keeps its own change to one until the template changes that view."""
    by_name = {tabular.name: tabular for tabular in live}
    for name, wanted in diff.content.views.items():
        if (tabular := by_name.get(name)) is None:
            diff.views[name] = VIEW_CREATED
        elif tabular.kind != Kind.VIEW:
            reason = "the template has a view of that name, and the tenant a table"
            diff.obstacles.append({"table": str(name), "column": None, "reason": reason})
        elif diff.base is None or diff.base.views.get(name) != wanted:
            actual = read_view(name, core.resources.documents.load(diff.scope, tabular).document.parsed)
            if actual != wanted:
                diff.views[name] = "view_replaced"


def record_plan(core: Core, diff: TemplateDiff, key: str, table: Table) -> TablePlan:
    """Plan one table, put the plan in the diff in place of any earlier one, and return it."""
    binding = diff.membership.bindings.get(key) if diff.membership else None
    bound = diff.base is not None and binding is not None and binding.entry_id == table.tabular.id
    base = diff.base.tables.get(key) if diff.base and bound else None
    table_format = core.formats.named(table.tabular.format)
    plan = plan_table(table_format, table, base, diff.content.tables[key], binding if bound else None)
    diff.plans[key] = plan
    if isinstance(table_format, TransactionalFormat) and plan.changes and not plan.obstacles:
        try:
            diff.documents[key] = table_format.edited(
                table,
                evolution=plan.evolution,
                properties=plan.properties,
                partition_by=plan.partition_by,
                sort_by=plan.sort_by,
            )
        except InvalidInputError as refusal:
            plan.obstacles.append((None, refusal.message.removesuffix(".")))
    return plan


def _pair(diff: TemplateDiff, live: list[Tabular]) -> dict[str, Tabular]:
    """Each of the template's tables is the one that it was bound to, even if renamed, or else the one of its name."""
    by_id = {tabular.id: tabular for tabular in live}
    by_name = {tabular.name: tabular for tabular in live}
    bindings = diff.membership.bindings if diff.membership else {}
    paired = {
        key: by_id[binding.entry_id]
        for key in diff.content.tables
        if (binding := bindings.get(key)) and binding.entry_id in by_id
    }
    taken = {tabular.id for tabular in paired.values()}
    for key, wanted in diff.content.tables.items():
        if key in paired:
            continue
        if (tabular := by_name.get(wanted.name)) is None:
            diff.missing.append(key)
        elif tabular.kind == Kind.TABLE and tabular.id not in taken:
            paired[key] = tabular
        else:
            reason = (
                f"the tenant has given that name to {'another table' if tabular.id in taken else 'a view'}"
            )
            diff.obstacles.append({"table": str(wanted.name), "column": None, "reason": reason})
    return paired
