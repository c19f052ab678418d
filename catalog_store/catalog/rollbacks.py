"""Rolls a table back, or shows what that would change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from catalog_store.catalog.formats.base import TableFormat, TableFormats
from catalog_store.catalog.tables import Difference
from catalog_store.formats.base import Table
from catalog_store.jobs.job_steps import ensure_expected_snapshot
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import DamagedTableError
from catalog_store.model.evolution import describe_changes
from catalog_store.model.names import TableName
from catalog_store.model.previews import ensure_as_previewed, preview_id_of
from catalog_store.model.tables import NOW, FileDiff, PointInTime, Snapshot, TableDefinition


@dataclass(frozen=True, slots=True)
class RollbackPreview:
    preview_id: str
    target: Snapshot
    difference: Difference
    layout_changes: Sequence[Mapping[str, Any]]
    # Why the files and rows could not be compared.
    damage: str | None


class Rollbacks:
    def __init__(self, formats: TableFormats) -> None:
        self._formats = formats

    def preview(
        self, scope: Scope, name: TableName, point: PointInTime, conditions: Mapping[str, Any]
    ) -> RollbackPreview:
        """Compare the table as it is now, with today's schema, to what the rollback would leave."""
        table = self._formats.open(scope, name, Permission.WRITE)
        table_format = self._formats.named(table.tabular.format)
        _ensure_conditions(table_format, table, point, conditions)
        head = table.branch_head(None)
        target = table.snapshot_at(point)
        before = table.definition()
        after = table_format.definition_after_rollback(table, point)
        damage = None
        try:
            files = table.diff(table.resolve(NOW).snapshot_id, target.snapshot_id)
            rows_before = table.row_count(head)
            rows_after = table.row_count(target.snapshot_id)
        except DamagedTableError as error:
            # A rollback is the way out of damage, so damage must not stop its preview.
            damage = error.message
            files = FileDiff((), ())
            rows_before = rows_after = None
        schema_changes = describe_changes(before.columns, after.columns)
        return RollbackPreview(
            _preview_id(table_format, table, point),
            target,
            Difference(
                head, target.snapshot_id, files.added, files.removed, rows_before, rows_after, schema_changes
            ),
            _layout_changes(before, after),
            damage,
        )

    def roll_back(
        self, scope: Scope, name: TableName, point: PointInTime, conditions: Mapping[str, Any]
    ) -> Snapshot:
        """`conditions` has `expected_snapshot_id` and `expected_preview_id`, where they were given."""
        table_format = self._formats.of(scope, name, Permission.WRITE)

        def check(table: Table) -> None:
            _ensure_conditions(table_format, table, point, conditions)

        return table_format.roll_back(scope, name, point, check).snapshot_at(NOW)


def _ensure_conditions(
    table_format: TableFormat, table: Table, point: PointInTime, conditions: Mapping[str, Any]
) -> None:
    ensure_expected_snapshot(conditions, table.branch_head(None))
    if expected := conditions.get("expected_preview_id"):
        ensure_as_previewed(expected, _preview_id(table_format, table, point), table.tabular.name)


def _preview_id(table_format: TableFormat, table: Table, point: PointInTime) -> str:
    """The snapshot alone would not do: Iceberg changes a schema or a partitioning without making one."""
    return preview_id_of(
        table.tabular.id,
        table.branch_head(None),
        table.resolve(point).snapshot_id,
        table.schema().schema_id,
        _layout(table.definition()),
        _layout(table_format.definition_after_rollback(table, point)),
    )


def _layout(definition: TableDefinition) -> dict[str, list[str]]:
    return {
        "partition_by": list(map(str, definition.partition_by)),
        "sort_by": list(map(str, definition.sort_by)),
        "primary_key": list(definition.primary_key),
    }


def _layout_changes(before: TableDefinition, after: TableDefinition) -> list[dict[str, Any]]:
    old = _layout(before)
    return [
        {"field": field, "from": old[field], "to": new}
        for field, new in _layout(after).items()
        if new != old[field]
    ]
