"""Runs a query in SQL, and stores its rows."""

from collections.abc import Sequence

import pyarrow as pa

from catalog_store.data.pinning import PinnedRead
from catalog_store.formats.iceberg.schemas import write_new_schema
from catalog_store.model.errors import TooLargeError
from catalog_store.model.limits import DEFAULT_JSON_ROWS, MAX_SQL_ROWS
from catalog_store.sql.job_kinds import SqlParameters, SqlResult
from catalog_store.sql.model.guard import refusal
from catalog_store.sql.model.references import is_view_name, relation_name
from engine.context import JobContext
from engine.jobs.data.scan_stats import scan_stats
from engine.jobs.data.small_plans import few_rows, plan_small
from engine.jobs.sql.analysis import analysed, checked_plan
from engine.jobs.sql.errors import blaming_the_query
from engine.jobs.sql.relations import open_tables, show_tables
from engine.jobs.sql.result_columns import columns_of
from engine.result_files import as_transport, collect_rows, keep_rows


def run(context: JobContext, parameters: SqlParameters) -> SqlResult:
    pinned = parameters["reads"]
    reads = open_tables(context, pinned)
    with blaming_the_query(parameters):
        plan, scanned = checked_plan(context, parameters["sql"], len(reads))
    is_small = plan_small(context, _row_counts(scanned, reads))
    sources = show_tables(context, reads, [table["wanted"] for table in pinned], in_one_task=is_small)
    is_capped = parameters["capped"] and not parameters["limited"]
    with blaming_the_query(parameters, is_restricted=context.is_restricted):
        frame = analysed(context, plan, parameters["parameters"])
        columns = columns_of(frame.schema)
        # One more than is shown tells whether there were more.
        rows = frame.toDF(*(f"c{place}" for place in range(len(columns))))
        rows = rows.limit(1 + (DEFAULT_JSON_ROWS if is_capped else MAX_SQL_ROWS))
        rows = as_transport(rows, columns)
        # Otherwise it is planned in a thread of Spark's, which answers nothing once it runs out of memory.
        rows._jdf.queryExecution().executedPlan()
        collected = _sendable(collect_rows(rows))
    return {
        **keep_rows(context, collected, columns),  # type: ignore[typeddict-item]
        "skip": 0,
        "rows": len(collected),
        "capped": parameters["capped"],
        "limited": parameters["limited"],
        "columns": write_new_schema(columns),
        "stats": scan_stats(reads, sources, rows),
    }


def _row_counts(scanned: Sequence[str | None], reads: Sequence[PinnedRead]) -> list[int | None]:
    """A `WITH` counts as the largest table, and a function may give any number of rows. A view's tables are listed."""
    counts = {relation_name(position): few_rows(read) for position, read in enumerate(reads)}
    largest = max(filter(None, counts.values()), default=1)
    return [None if name is None else counts.get(name, largest) for name in scanned if not is_view_name(name)]


def _sendable(rows: pa.Table | None) -> pa.Table:
    if rows is None or len(rows) > MAX_SQL_ROWS:
        raise TooLargeError(
            f"A result may have {MAX_SQL_ROWS:,} rows, and must fit in Spark's driver: narrow the query.",
            field="sql",
        )
    try:
        rows.validate(full=True)
    except pa.ArrowInvalid:
        raise refusal(
            "The result has text that is not UTF-8: use make_valid_utf8, or leave it binary."
        ) from None
    return rows
