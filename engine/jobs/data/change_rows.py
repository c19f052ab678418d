"""Deletes or updates the rows that match a filter."""

import pyarrow as pa

from catalog_store.data.job_kinds import RowChangeParameters
from catalog_store.data.writes import bind_assignments
from catalog_store.formats.base import Table
from catalog_store.jobs.kinds import CommitResult
from catalog_store.rows.transport import arrow_type
from engine.context import JobContext
from engine.formats import in_spark
from engine.spark import sql
from engine.spark.conditions import condition


def run(context: JobContext, parameters: RowChangeParameters) -> CommitResult:
    def change(table: Table) -> None:
        columns = table.schema().columns
        target = in_spark(context, table)
        row_filter = context.bind_filter(parameters["filter"], columns)
        assignments = [
            # Through Arrow, which gives each value the one Python type of its column.
            (
                sql.column(path.chain),
                sql.literal(pa.array([value], arrow_type(path.leaf))[0].as_py(), path.type),
            )
            for path, value in bind_assignments(parameters.get("set", {}), columns)
        ]
        head = target.head()
        matches = condition(row_filter, unprunable=table.unprunable_columns(head.snapshot_id, row_filter))
        count = target.read(head, matching=row_filter).where(matches).count()
        context.note_result(**{"rows_updated" if assignments else "rows_deleted": count})
        if count and assignments:
            target.update(target.condition(row_filter), assignments)
        elif count:
            target.delete(target.condition(row_filter))

    return context.write(change)
