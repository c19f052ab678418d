"""Replaces the rows of a table of `global` with a query's result, and its columns if need be, in one commit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from pyspark.sql import DataFrame

from catalog_store.fleet.job_kinds import FleetQueryResult
from catalog_store.formats.base import Table
from catalog_store.formats.iceberg.commit import edits
from catalog_store.formats.iceberg.table import IcebergTable
from catalog_store.jobs.kinds import CommitResult
from catalog_store.model import types
from catalog_store.model.clock import now_ms
from catalog_store.model.evolution import Evolution
from catalog_store.model.names import TableName
from catalog_store.model.types import Column
from engine.context import JobContext
from engine.formats.iceberg.table import IcebergSparkTable
from engine.spark import sql


def publish(
    context: JobContext,
    frame: DataFrame,
    result: Sequence[Column],
    target: TableName,
    report: FleetQueryResult,
) -> CommitResult:
    """The frame has the result's columns as `c0`, `c1` and so on."""
    # The next run may have nulls where this one has none.
    columns = [_optional(column) for column in result]
    context.claim = context.catalog.fleet.take_target(context.claim, target, columns)
    private = context.catalog.private_tables
    scope = context.claim.scope
    rows = frame.selectExpr(
        *(f"{sql.cast(f'c{i}', column.type)} AS {sql.name(column.name)}" for i, column in enumerate(columns))
    )

    def change(table: Table) -> None:
        base = context.loaded
        held = {column.name: column for column in table.schema().columns}
        # A column that stays keeps its field id, on which the table's partitions and sort order may depend.
        wanted = tuple(
            held[c.name] if c.name in held and str(held[c.name].type) == str(c.type) else c for c in columns
        )
        document = base.document.parsed
        if wanted != table.schema().columns:
            document = edits.with_schema(cast(IcebergTable, table), Evolution(wanted), now_ms=now_ms())
        draft = private.open_draft(scope, context.claim.job.id, base, document)
        IcebergSparkTable(context, table, draft).overwrite(rows)
        written = sum(file.rows for file in private.data_files(scope, draft))
        context.note_result(**report, rows_written=written)
        private.publish_draft(scope, draft, base, "table.commit")

    return context.write(change)


def _optional(column: Column) -> Column:
    members = [_optional(member) for member in types.children(column.type)]
    if isinstance(column.type, types.MapType):
        members[0] = replace(members[0], nullable=False)
    return Column(column.name, types.with_children(column.type, members))
