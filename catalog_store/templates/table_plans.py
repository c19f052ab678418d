"""What one of a tenant's tables needs, to be as its template has it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from catalog_store.catalog.formats.base import TableFormat, TransactionalFormat
from catalog_store.data.schema_changes import plan_migration
from catalog_store.formats.base import Table
from catalog_store.model.errors import ConflictError, InvalidInputError
from catalog_store.model.evolution import Breakage, Evolution
from catalog_store.model.partitioning import PartitionField, SortField
from catalog_store.model.tables import TableDefinition
from catalog_store.templates.model.alignment import Alignment, align, traced
from catalog_store.templates.model.templates import Binding, TemplateTable, merged


@dataclass
class TablePlan:
    table_format: TableFormat
    table: Table
    alignment: Alignment
    # Each is None, or empty, when it stays as it is.
    evolution: Evolution | None = None
    partition_by: Sequence[str] | None = None
    sort_by: Sequence[str] | None = None
    properties: dict[str, str | None] = field(default_factory=dict)
    changes: list[dict[str, Any]] = field(default_factory=list)
    # What stands in the way even of a migration, each with its column if it has one.
    obstacles: list[tuple[str | None, str]] = field(default_factory=list)

    @property
    def breaking(self) -> Sequence[Breakage]:
        return self.evolution.breaking if self.evolution else ()

    @property
    def needs_spark(self) -> bool:
        """In an Iceberg table a drop breaks readers, but looks at no rows."""
        evolution = self.evolution
        reads_rows = evolution and (evolution.retyped or evolution.required or evolution.added_required)
        return bool(reads_rows or (self.apart and self.breaking))

    @property
    def apart(self) -> bool:
        """Whether it is a change that cannot share a transaction with others."""
        return bool(self.changes) and not isinstance(self.table_format, TransactionalFormat)


def plan_table(
    table_format: TableFormat,
    table: Table,
    base: TemplateTable | None,
    wanted: TemplateTable,
    binding: Binding | None,
) -> TablePlan:
    """With no `base`, the table is one that the tenant made itself, and the template takes it over."""
    actual = table.definition()
    alignment = align(actual.columns, base, wanted, binding.field_ids if binding else {})
    plan = TablePlan(table_format, table, alignment, changes=list(alignment.described))
    plan.obstacles += [(conflict.column, conflict.reason) for conflict in alignment.conflicts]
    if table.tabular.format != wanted.format and (base is None or base.format != wanted.format):
        plan.obstacles.append(
            (None, f"its format is {table.tabular.format}, and cannot become {wanted.format}")
        )
    if (alignment.change or alignment.docs) and not alignment.conflicts:
        _plan_schema(plan)
    _plan_layout(plan, actual, base, wanted)
    properties = merged(
        actual.properties, base.definition.properties if base else {}, wanted.definition.properties
    )
    if str(table.format_version) == properties.get("format-version"):
        del properties["format-version"]
    plan.properties = {
        key: properties.get(key)
        for key in {**actual.properties, **properties}
        if properties.get(key) != actual.properties.get(key)
    }
    if plan.properties:
        plan.changes.append({"change": "properties", "keys": sorted(plan.properties)})
    return plan


def _plan_schema(plan: TablePlan) -> None:
    try:
        evolution = plan_migration(plan.table, plan.alignment.change)
    except (ConflictError, InvalidInputError) as refusal:
        column = refusal.field if isinstance(refusal, ConflictError) else None
        plan.obstacles.append((column, refusal.message.removesuffix(".")))
        return
    docs = plan.alignment.docs
    evolution.columns = tuple(
        replace(column, doc=docs.get(column.id, column.doc)) for column in evolution.columns
    )
    plan.evolution = evolution


def _plan_layout(
    plan: TablePlan, actual: TableDefinition, base: TemplateTable | None, wanted: TemplateTable
) -> None:
    """Compared by lineage, so that renaming a partition column is no change to the partitioning."""
    has = _shape(actual, plan.alignment.names_before)
    wants = _shape_of(wanted)
    # A table that is taken over keeps its own partitioning and order, but its rows must mean the same.
    had = _shape_of(base) if base else {**wants, "key": has["key"]}
    changed = {part for part in wants if wants[part] not in (has[part], had[part])}
    if "key" in changed:
        key = ", ".join(wanted.definition.primary_key) or "none"
        plan.obstacles.append((None, f"its primary key cannot change, and the template's is {key}"))
    # A new layout is applied only by `TransactionalFormat.edited`.
    if changed - {"key"} and not isinstance(plan.table_format, TransactionalFormat):
        plan.obstacles.append((None, f"the layout of a {plan.table.tabular.format} table cannot change"))
    if "partitioning" in changed:
        plan.partition_by = [str(one) for one in wanted.definition.partition_by]
        plan.changes.append({"change": "partitioning", "to": ", ".join(plan.partition_by)})
    if "sorting" in changed:
        plan.sort_by = [str(one) for one in wanted.definition.sort_by]
        plan.changes.append({"change": "sorting", "to": ", ".join(plan.sort_by)})


def _shape_of(table: TemplateTable) -> dict[str, object]:
    return _shape(table.definition, {lineage.id: lineage.names[-1] for lineage in table.lineages})


def _shape(definition: TableDefinition, names: Mapping[str, str]) -> dict[str, object]:
    def source(one: PartitionField) -> object:
        return traced(one.column, names), one.transform

    def order(one: SortField) -> object:
        return source(one.source), one.descending

    return {
        "key": {traced(path, names) for path in definition.primary_key},
        "partitioning": list(map(source, definition.partition_by)),
        "sorting": list(map(order, definition.sort_by)),
    }
