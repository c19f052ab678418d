"""Changes a table's columns: at once when only metadata changes, and otherwise by a migration."""

from collections.abc import Mapping
from typing import Any

from catalog_store.catalog.formats.base import TableFormats, ensure_compatible, with_rewrites
from catalog_store.data.job_kinds import MIGRATE, MigrationParameters
from catalog_store.data.writes import Writes
from catalog_store.formats.base import Table
from catalog_store.model import types
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import ConflictError
from catalog_store.model.evolution import Evolution, evolve
from catalog_store.model.names import TableName
from catalog_store.model.records import Job
from catalog_store.model.tables import MAIN


def plan_change(table: Table, change: Mapping[str, Any]) -> Evolution:
    return with_rewrites(table, evolve(table.schema(), change))


def plan_migration(table: Table, change: Mapping[str, Any]) -> Evolution:
    evolution = plan_change(table, change)
    names = {chain[-1].id: types.dotted(chain) for chain in types.walk(table.schema().columns)}
    for field_id, reason in table.layout_column_ids().items():
        if field_id in evolution.dropped or field_id in evolution.retyped:
            raise ConflictError(
                f"{names[field_id]} cannot be migrated: it is {reason}.", field=names[field_id]
            )
    branches = [ref.name for ref in table.refs() if ref.type == "branch" and ref.name != MAIN]
    if evolution.breaking and branches:
        raise ConflictError(
            f"Branches share the table's schema, so a migration must wait for: {', '.join(branches)}."
        )
    return evolution


class SchemaChanges:
    def __init__(self, formats: TableFormats, writes: Writes) -> None:
        self._formats = formats
        self._writes = writes

    def preview(
        self, scope: Scope, name: TableName, change: Mapping[str, Any], *, migrate: bool
    ) -> Evolution:
        table = self._formats.open(scope, name, Permission.DEFINE)
        return plan_migration(table, change) if migrate else plan_change(table, change)

    def apply(
        self, scope: Scope, name: TableName, change: Mapping[str, Any], *, migrate: bool
    ) -> Table | Job:
        if migrate and self.preview(scope, name, change, migrate=True).breaking:
            return self._writes.submit(
                scope,
                self._formats.open(scope, name, Permission.WRITE),
                MIGRATE,
                MigrationParameters(change=change),
            )

        def plan(table: Table) -> Evolution:
            return ensure_compatible(plan_change(table, change))

        return self._formats.of(scope, name, Permission.DEFINE).set_schema(scope, name, plan)
