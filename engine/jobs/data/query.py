"""Runs a structured query, and stores its rows."""

from pyspark.sql import DataFrame

from catalog_store.data.job_kinds import QueryParameters, StoredRows
from catalog_store.formats.iceberg.schemas import write_new_schema
from catalog_store.model.limits import DEFAULT_JSON_ROWS
from catalog_store.model.query import Query, bind_query
from engine.context import JobContext
from engine.formats import in_spark
from engine.jobs.data.restricted import pinned_again, restricted_rows
from engine.jobs.data.scan_stats import scan_stats
from engine.jobs.data.small_plans import few_rows, plan_small
from engine.result_files import as_transport, collect_rows, keep_rows, save_rows
from engine.spark.conditions import condition
from engine.spark.shaping import TOP_ROWS, shaped

# Up to this many rows come through the driver, which is quicker than a write.
_COLLECTED_ROWS = DEFAULT_JSON_ROWS + 1


def run(context: JobContext, parameters: QueryParameters) -> StoredRows:
    table = context.open_table()
    context.time_limit = context.catalog.settings.query_timeout_seconds
    snapshot_id = parameters["snapshot_id"]
    read = pinned_again(
        context, table, snapshot_id, parameters["schema_id"], parameters.get("restrictions", ())
    )
    query = bind_query(parameters["query"], read.columns)
    is_small = plan_small(context, [few_rows(read)])
    source = in_spark(context, table)
    counts_only = not read.restrictions and query.counts_only
    if read.restrictions:
        rows = restricted_rows(context, source, read, query.filter)
    else:
        rows = source.read(read.version, counts_only=counts_only, matching=query.filter)
    if is_small and not counts_only:
        rows = rows.coalesce(1)
    unprunable = table.unprunable_columns(snapshot_id, query.filter)
    frame = shaped(rows.where(condition(context.checked(query.filter), unprunable=unprunable)), query)
    most_rows = 0 if snapshot_id is None else table.snapshot(snapshot_id).total_rows
    result, saved = save_result(context, frame, query, capped=parameters["capped"], most_rows=most_rows)
    return {**result, "snapshot_id": snapshot_id, "stats": scan_stats([read], [source], saved)}


def row_limit(query: Query, *, capped: bool) -> int | None:
    """For a result that stops at the default, one more than is shown, to learn whether there were more."""
    return _COLLECTED_ROWS if query.limit is None and capped else query.limit


def cut(frame: DataFrame, offset: int, limit: int | None) -> DataFrame:
    frame = frame.offset(offset) if offset else frame
    return frame if limit is None else frame.limit(limit)


def save_result(
    context: JobContext, frame: DataFrame, query: Query, *, capped: bool, most_rows: int | None
) -> tuple[StoredRows, DataFrame]:
    """Of a `shaped` frame. Returns what the API reads the rows back by, and the frame that was run."""
    limit = row_limit(query, capped=capped)
    # Spark then sorts everything, and the reader skips.
    cut_later = bool(query.sort) and (limit is None or query.offset + limit > TOP_ROWS)
    skip = query.offset if cut_later else 0
    frame = as_transport(frame if cut_later else cut(frame, query.offset, limit), query.columns)

    single_row = query.grouped and all(output.aggregate for output in query.outputs)
    bounds = (None if cut_later else limit, 1 if single_row else None, most_rows)
    few = any(bound is not None and bound <= _COLLECTED_ROWS for bound in bounds)
    if (collected := collect_rows(frame) if few else None) is not None:
        place = keep_rows(context, collected, query.columns)
        total = len(collected)
    else:
        files = save_rows(context, frame, query.columns, few=False)
        place = {"files": [str(file.location) for file in files]}
        total = sum(file.rows for file in files)
    rows = max(0, total - skip)
    result: StoredRows = {
        **place,
        "skip": skip,
        "rows": rows if limit is None else min(rows, limit),
        "capped": capped,
        "limited": query.limit is not None,
        "columns": write_new_schema(query.columns),
    }
    return result, frame
