"""Makes a table, and changes its columns, so that it holds what a flush brings."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from catalog_store.capture.model import tables
from catalog_store.capture.model.events import Mode
from catalog_store.capture.model.records import Stream
from catalog_store.capture.model.tables import INFERRED
from catalog_store.capture.scheduler import CAPTURE
from catalog_store.capture.settings import FlushSettings
from catalog_store.data.schema_changes import plan_migration
from catalog_store.formats.base import Table
from catalog_store.model.access import Scope
from catalog_store.model.errors import AlreadyExistsError, CommitFailedError, ConflictError, ViewExistsError
from catalog_store.model.evolution import Evolution, is_promotion
from catalog_store.model.tables import TableDefinition, ensure_valid_columns
from catalog_store.model.types import Column, DataType
from engine.context import JobContext
from engine.formats import in_spark
from engine.jobs.capture import file_settings
from engine.spark import casts, sql


def create_table(
    context: JobContext, stream: Stream, definition: TableDefinition, mode: Mode, settings: FlushSettings
) -> bool:
    """Return False if someone else has just made it, which will do as well."""
    catalog = context.catalog
    scope = _own_scope(context)
    table_format = catalog.formats.named(stream.format)
    properties = {**definition.properties, tables.MODE_PROPERTY: mode.value, tables.MADE_PROPERTY: "true"}
    properties |= file_settings.wanted_properties(table_format, properties, settings)
    with suppress(AlreadyExistsError):
        catalog.namespaces.create(scope, stream.table.namespace, {})
    try:
        table_format.create(scope, stream.table, replace(definition, properties=properties))
    except AlreadyExistsError as error:
        if isinstance(error, ViewExistsError):
            raise
        return False
    return True


def adopt(context: JobContext, table: Table, asked: Mode, settings: FlushSettings) -> tuple[Table, Mode]:
    """Give the table the properties and the columns that change capture needs."""
    present = table.definition().properties
    mode = tables.mode_of(present, has_key=bool(table.schema().primary_key), asked=asked)
    types = {column.name: column.type for column in table.schema().columns}
    for own in tables.OWN_COLUMNS[mode]:
        if types.get(own.name, own.type) != own.type:
            raise ConflictError(f"Change capture fills the column {own.name}, which must be {own.type}.")
    wanted = file_settings.wanted_properties(
        context.catalog.formats.named(table.tabular.format), present, settings
    )
    if present.get(tables.MODE_PROPERTY) != mode:
        wanted[tables.MODE_PROPERTY] = mode.value
    if wanted:
        SchemaEvolver(context, table).set_properties(wanted)
        table = context.open_table()
    return with_columns(
        context, table, [own for own in tables.OWN_COLUMNS[mode] if own.name not in types]
    ), mode


def with_columns(context: JobContext, table: Table, added: Sequence[Column]) -> Table:
    if not added:
        return table
    SchemaEvolver(context, table).add(added)
    widened = context.open_table()
    expected = [(column.name, column.type) for column in (*table.schema().columns, *added)]
    if [(column.name, column.type) for column in widened.schema().columns] != expected:
        raise CommitFailedError("The table's columns kept changing during the flush.")
    return widened


class SchemaEvolver:
    """These changes are not the job's one commit: each stands whether or not the flush then succeeds."""

    def __init__(self, context: JobContext, table: Table) -> None:
        self._context = context
        self._table = table
        self._format = context.catalog.formats.named(table.tabular.format)

    def set_properties(self, properties: Mapping[str, str]) -> None:
        self._format.set_properties(_own_scope(self._context), self._table.tabular.name, properties)

    def add(self, columns: Sequence[Column]) -> None:
        widened = (*self._table.schema().columns, *columns)
        ensure_valid_columns(widened)
        self.evolve(Evolution(widened))

    def give_types(self, typed: Sequence[Column]) -> None:
        """A column of nulls is replaced by a new one, which rewrites no file."""
        old = {column.name: column for column in self._table.schema().columns}
        retyped = [c for c in typed if c.type != old[c.name].type and self._may({"drop": [c.name]})]
        is_empty = self._hold_everywhere([f"{sql.name(column.name)} IS NULL" for column in retyped])
        # Any other has been given text by another writer, or cannot be replaced, and so stays text.
        new = {column.name: replace(old[column.name], doc=INFERRED) for column in typed}
        new |= {c.name: replace(c, id=0) for c, empty in zip(retyped, is_empty, strict=True) if empty}
        dropped = {old[name].id for name, column in new.items() if column.id != old[name].id}
        self.evolve(Evolution(tuple((old | new).values()), dropped=dropped), same_rows=True)

    def choose_types(self, outgrown: Mapping[str, Sequence[DataType]]) -> dict[str, DataType]:
        """For each column, the first candidate that its present values fit too. It may have none."""
        old = {column.name: column.type for column in self._table.schema().columns}
        allowed = [
            (name, new)
            for name, candidates in outgrown.items()
            for new in candidates
            if self._may({"change_type": {name: str(new)}})
        ]
        to_check = [(name, new) for name, new in allowed if not is_promotion(old[name], new)]
        fits = self._hold_everywhere(
            [
                f"{sql.name(name)} IS NULL OR {casts.exactly(sql.name(name), old[name], new)} IS NOT NULL"
                for name, new in to_check
            ]
        )
        misfits = {choice for choice, fit in zip(to_check, fits, strict=True) if not fit}
        return dict(choice for choice in reversed(allowed) if choice not in misfits)

    def promote(self, change: Mapping[str, Any]) -> bool:
        """False if the change takes a migration."""
        if (evolution := plan_migration(self._table, change)).breaking:
            return False
        self.evolve(evolution)
        return True

    def _may(self, change: Mapping[str, Any]) -> bool:
        try:
            plan_migration(self._table, change)
        except ConflictError:
            return False
        return True

    def _hold_everywhere(self, conditions: Sequence[str]) -> list[bool]:
        if not conditions or self._table.branch_head(None) is None:
            return [True] * len(conditions)
        whole = in_spark(self._context, self._table)
        counts = whole.read(whole.head()).selectExpr(*(f"count_if(NOT ({test}))" for test in conditions))
        return [not exceptions for exceptions in counts.collect()[0]]

    def evolve(self, evolution: Evolution, *, same_rows: bool = False) -> None:
        def state(table: Table) -> tuple[object, ...]:
            return table.tabular.id, table.schema().schema_id, same_rows and table.branch_head(None)

        def plan(current: Table) -> Evolution:
            if state(current) != state(self._table):
                raise CommitFailedError("The table changed while a flush was adding to its columns.")
            return evolution

        self._format.set_schema(_own_scope(self._context), self._table.tabular.name, plan)


def _own_scope(context: JobContext) -> Scope:
    return Scope(CAPTURE, context.claim.scope.tenant)
