"""Compares a tenant with a version of its template. Nothing is changed here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from catalog_store.catalog.store import namespaces, tabulars
from catalog_store.core import Core
from catalog_store.formats.base import Table
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.table import IcebergTable
from catalog_store.maintenance import store as maintenance
from catalog_store.model.access import Scope
from catalog_store.model.errors import BreakingChangeError, InvalidInputError
from catalog_store.model.names import Namespace, show_namespace
from catalog_store.model.records import Kind, PageRequest, Tabular, TabularState
from catalog_store.templates.model.templates import Membership, TemplateContent, merged
from catalog_store.templates.table_formats import TemplateFormats
from catalog_store.templates.table_plans import TablePlan, plan_table


@dataclass
class TemplateDiff:
    """Tables are by their key in the layout."""

    scope: Scope
    layout: TemplateContent
    # Where the tenant stands. Both are None for one that is new to the template.
    base: TemplateContent | None = None
    membership: Membership | None = None
    # To make, or to give other properties.
    namespaces: dict[Namespace, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    plans: dict[str, TablePlan] = field(default_factory=dict)
    # The metadata that the Iceberg tables' plans lead to.
    documents: dict[str, Json] = field(default_factory=dict)
    sets_maintenance: bool = False
    obstacles: list[dict[str, Any]] = field(default_factory=list)

    def changes(self) -> list[dict[str, Any]]:
        return [
            *(
                {"change": change, "namespace": show_namespace(levels)}
                for levels, change in self.namespaces.items()
            ),
            *(
                {"change": "table_created", "table": str(self.layout.tables[key].name)}
                for key in self.missing
            ),
            *(
                {**one, "table": str(plan.table.entry.name)}
                for plan in self.plans.values()
                for one in plan.changes
            ),
            *([{"change": "maintenance"}] if self.sets_maintenance else []),
        ]

    def breaking(self) -> list[dict[str, Any]]:
        """What needs a migration, and what not even one can do."""
        found = list(self.obstacles)
        for plan in self.plans.values():
            for column, reason in (*plan.obstacles, *((one.column, one.reason) for one in plan.breaking)):
                found.append({"table": str(plan.table.entry.name), "column": column, "reason": reason})
        return found

    def ensure_possible(self, *, migrate: bool) -> None:
        blocked = self.obstacles or any(plan.obstacles for plan in self.plans.values())
        if (breaking := self.breaking()) and (blocked or not migrate):
            reasons = "; ".join(
                f"{'.'.join(filter(None, (one['table'], one['column'])))}: {one['reason']}"
                for one in breaking[:10]
            )
            opening = (
                "The template does not fit." if blocked else 'This needs a rollout with "migrate": true.'
            )
            raise BreakingChangeError(f"{opening} {reasons}.", breaking=breaking)

    def properties_for(self, levels: Namespace, actual: Mapping[str, str]) -> dict[str, str]:
        before = self.base.namespaces.get(levels, {}) if self.base else {}
        return merged(actual, before, self.layout.namespaces[levels])

    def policy_for(self, actual: Mapping[str, Any]) -> dict[str, Any]:
        return merged(actual, self.base.maintenance if self.base else {}, self.layout.maintenance)


def survey_of_new(scope: Scope, layout: TemplateContent) -> TemplateDiff:
    """A tenant that does not exist yet lacks everything."""
    return TemplateDiff(
        scope,
        layout,
        namespaces=dict.fromkeys(layout.namespaces, "namespace_created"),
        missing=list(layout.tables),
        sets_maintenance=bool(layout.maintenance),
    )


class Surveyor:
    def __init__(self, core: Core, formats: TemplateFormats) -> None:
        self._core, self._formats = core, formats

    def survey(
        self,
        scope: Scope,
        layout: TemplateContent,
        base: TemplateContent | None,
        membership: Membership | None,
    ) -> TemplateDiff:
        survey = TemplateDiff(scope, layout, base, membership)
        with self._core.resources.database.read() as connection:
            found = namespaces.list_visible(connection, scope, None, PageRequest()).items
            live = [
                entry for entry in tabulars.list_stored(connection, scope) if entry.state == TabularState.LIVE
            ]
            if layout.maintenance != (base.maintenance if base else {}):
                policy = maintenance.tenant_policy(connection, scope)
                survey.sets_maintenance = survey.policy_for(policy) != policy
        properties = {record.levels: record.properties for record in found}
        for levels in layout.namespaces:
            if levels not in properties:
                survey.namespaces[levels] = "namespace_created"
            elif survey.properties_for(levels, properties[levels]) != properties[levels]:
                survey.namespaces[levels] = "namespace_properties"
        for key, entry in _pair(survey, live).items():
            self.plan(
                survey,
                key,
                self._core.formats.open_stored(scope, self._core.resources.documents.load(scope, entry)),
            )
        return survey

    def plan(self, survey: TemplateDiff, key: str, table: Table) -> TablePlan:
        """Also for a table that has changed since the survey."""
        binding = survey.membership.bindings.get(key) if survey.membership else None
        bound = survey.base is not None and binding is not None and binding.entry_id == table.entry.id
        base = survey.base.tables.get(key) if survey.base and bound else None
        plan = survey.plans[key] = plan_table(
            table, base, survey.layout.tables[key], binding if bound else None
        )
        if isinstance(table, IcebergTable) and plan.changes and not plan.obstacles:
            try:
                survey.documents[key] = self._formats.edited(table, plan)
            except InvalidInputError as refusal:
                plan.obstacles.append((None, refusal.message.removesuffix(".")))
        return plan


def _pair(survey: TemplateDiff, live: list[Tabular]) -> dict[str, Tabular]:
    """Each of the template's tables is the one that it was bound to, even if renamed, or else the one of its name."""
    by_id, by_name = {entry.id: entry for entry in live}, {entry.name: entry for entry in live}
    bindings = survey.membership.bindings if survey.membership else {}
    paired = {
        key: by_id[binding.entry_id]
        for key in survey.layout.tables
        if (binding := bindings.get(key)) and binding.entry_id in by_id
    }
    taken = {entry.id for entry in paired.values()}
    for key, wanted in survey.layout.tables.items():
        if key in paired:
            continue
        if (entry := by_name.get(wanted.name)) is None:
            survey.missing.append(key)
        elif entry.kind == Kind.TABLE and entry.id not in taken:
            paired[key] = entry
        else:
            reason = f"the tenant has given that name to {'another table' if entry.id in taken else 'a view'}"
            survey.obstacles.append({"table": str(wanted.name), "column": None, "reason": reason})
    return paired
