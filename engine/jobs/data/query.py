"""Runs a structured query, and leaves its rows in the warehouse as Parquet."""

from itertools import count

from pyspark.sql import DataFrame

from catalog_store.data.job_kinds import QueryParameters, StoredRows
from catalog_store.formats.iceberg.schemas import assign_ids, write_schema
from catalog_store.model.errors import NoSuchSnapshotError
from catalog_store.model.limits import DEFAULT_JSON_ROWS
from catalog_store.model.query import Query, bind_query
from catalog_store.model.tables import TableVersion
from engine.context import JobContext
from engine.formats import in_spark
from engine.result_files import as_transport, save_rows
from engine.spark.conditions import condition
from engine.spark.shaping import TOP_ROWS, shaped

# Up to this many rows come through the driver, which is quicker than a write.
_COLLECTED_ROWS = DEFAULT_JSON_ROWS + 1


def run(context: JobContext, parameters: QueryParameters) -> StoredRows:
    table = context.open_table()
    context.time_limit = context.catalog.settings.query_timeout_seconds
    version = TableVersion(parameters["snapshot_id"], table.schema(parameters["schema_id"]))
    if version.schema.schema_id != parameters["schema_id"]:
        raise NoSuchSnapshotError("The schema that the query was checked against has expired.")
    snapshot = None if version.snapshot_id is None else table.snapshot(version.snapshot_id)
    query = bind_query(parameters["query"], version.schema.columns)
    source = in_spark(context, table)
    rows = source.read(
        version,
        counts_only=all(output.aggregate and output.path is None for output in query.outputs),
        matching=query.filter,
    )
    unprunable = table.unprunable_columns(version.snapshot_id, query.filter)
    frame = shaped(rows.where(condition(context.checked(query.filter), unprunable=unprunable)), query)
    most_rows = snapshot.total_rows if snapshot else 0
    result, saved = save_result(context, frame, query, capped=parameters["capped"], most_rows=most_rows)
    stats = {
        "files_total": snapshot.total_files if snapshot else 0,
        "files_scanned": source.files_scanned(saved),
    }
    return {**result, "snapshot_id": version.snapshot_id, "stats": stats}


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
    files = save_rows(context, frame, query.columns, few=few)
    rows = max(0, sum(file.rows for file in files) - skip)
    result: StoredRows = {
        "files": [str(file.location) for file in files],
        "skip": skip,
        "rows": rows if limit is None else min(rows, limit),
        "capped": capped,
        "limited": query.limit is not None,
        "columns": write_schema(assign_ids(query.columns, count(1)), (), defaults={}),
    }
    return result, frame
