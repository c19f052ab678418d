"""Runs a structured query, and leaves its rows in the warehouse as Parquet."""

from itertools import count

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from catalog_store.formats.iceberg.schemas import assign_ids, write_schema
from catalog_store.formats.iceberg.scratch import transport_columns
from catalog_store.model import types
from catalog_store.model.errors import NoSuchSnapshotError
from catalog_store.model.limits import DEFAULT_JSON_ROWS
from catalog_store.model.location import Location
from catalog_store.model.query import Output, Query, bind_query
from catalog_store.model.tables import TableVersion
from catalog_store.services.private_tables import spool_rows
from engine import failures, sql
from engine.conditions import condition
from engine.context import JobContext, Result
from engine.formats import in_spark

# Up to this many rows come through the driver, which is quicker than a write.
_COLLECTED_ROWS = DEFAULT_JSON_ROWS + 1
# Spark keeps the top rows of a sort in memory. Past this, it sorts everything and the reader skips.
_TOP_ROWS = 100_000


def run(context: JobContext) -> Result:
    parameters, table = context.parameters, context.open_table()
    context.time_limit = context.catalog.settings.query_timeout_seconds
    version = TableVersion(parameters["snapshot_id"], table.schema(parameters["schema_id"]))
    if version.schema.schema_id != parameters["schema_id"]:
        raise NoSuchSnapshotError("The schema that the query was checked against has expired.")
    snapshot = None if version.snapshot_id is None else table.snapshot(version.snapshot_id)
    query = bind_query(parameters["query"], version.schema.columns)
    source = in_spark(context, table)
    rows = source.read(
        version, counts_only=all(output.aggregate and output.path is None for output in query.outputs)
    )
    frame = _shaped(rows.where(condition(context.checked(query.filter))), query)

    # One more than is shown, to learn whether there were more.
    limit = _COLLECTED_ROWS if query.limit is None and parameters["capped"] else query.limit
    cut_later = bool(query.sort) and (limit is None or query.offset + limit > _TOP_ROWS)
    skip = query.offset if cut_later else 0
    if not cut_later:
        frame = frame.offset(query.offset) if query.offset else frame
        frame = frame if limit is None else frame.limit(limit)
    # The cast makes every nested field nullable, without which Arrow refuses a null struct.
    pairs = enumerate(zip(query.columns, transport_columns(query.columns), strict=True))
    frame = frame.selectExpr(
        *(f"{sql.cast(sql.to_transport(f'c{i}', c.type), t.type)} AS c{i}" for i, (c, t) in pairs)
    )

    single_row = query.grouped and all(output.aggregate for output in query.outputs)
    bounds = (None if cut_later else limit, 1 if single_row else None, snapshot.total_rows if snapshot else 0)
    small = any(bound is not None and bound <= _COLLECTED_ROWS for bound in bounds)
    files, total = (small and _collect(context, frame, query)) or _write(context, frame, query)
    return {
        "files": [str(file) for file in files],
        "skip": skip,
        "rows": max(0, total - skip) if limit is None else min(max(0, total - skip), limit),
        "capped": parameters["capped"],
        "limited": query.limit is not None,
        "columns": write_schema(assign_ids(query.columns, count(1)), (), defaults={}),
        "snapshot_id": version.snapshot_id,
        "stats": {
            "files_total": snapshot.total_files if snapshot else 0,
            "files_scanned": source.files_scanned(frame),
        },
    }


def _shaped(rows: DataFrame, query: Query) -> DataFrame:
    """Sorted, with the outputs as `c0`, `c1` and so on."""
    if not query.grouped:
        keys = [
            (key, order.descending)
            for order in query.sort
            for key in _sort_keys(_value(order.output), order.output)
        ]
        return _sorted(rows, keys).selectExpr(
            *(f"{_value(output)} AS c{i}" for i, output in enumerate(query.outputs))
        )
    numbered = list(enumerate(query.outputs))
    keys_as_text = [
        F.expr(sql.to_transport(_value(o), o.column.type)).alias(f"c{i}")
        for i, o in numbered
        if not o.aggregate
    ]
    aggregates = [F.expr(_aggregate(output)).alias(f"c{i}") for i, output in numbered if output.aggregate]
    groups = (
        rows.groupBy(*keys_as_text).agg(*aggregates) if aggregates else rows.select(*keys_as_text).distinct()
    )
    groups = groups.selectExpr(
        *(f"{sql.from_transport(f'c{i}', output.column.type)} AS c{i}" for i, output in numbered)
    )
    places = ((f"c{query.outputs.index(order.output)}", order) for order in query.sort)
    return _sorted(
        groups, [(key, order.descending) for name, order in places for key in _sort_keys(name, order.output)]
    )


def _value(output: Output) -> str:
    return sql.path(output.path) if output.path else "1"


def _aggregate(output: Output) -> str:
    value = _value(output)
    is_variant = output.path is not None and output.path.type == types.VARIANT
    if output.aggregate in ("$count", "$count_distinct"):
        distinct = "DISTINCT " if output.aggregate == "$count_distinct" else ""
        return f"count({distinct}{sql.to_transport(value, types.VARIANT) if is_variant else value})"
    function = str(output.aggregate).removeprefix("$")
    return sql.cast(f"{function}({sql.variant_number(value) if is_variant else value})", output.column.type)


def _sort_keys(expression: str, output: Output) -> list[str]:
    if output.column.type != types.VARIANT:
        return [expression]
    # Null, then numbers, then text, then the rest by its JSON.
    number, text = sql.variant_number(expression), sql.variant_as(expression, "STRING")
    whole = sql.to_transport(expression, types.VARIANT)
    rank = f"IF({whole} IS NULL, 0, IF({number} IS NOT NULL, 1, IF({text} IS NOT NULL, 2, 3)))"
    return [rank, number, text, whole]


def _sorted(frame: DataFrame, keys: list[tuple[str, bool]]) -> DataFrame:
    return (
        frame.orderBy(*(F.expr(key).desc() if descending else F.expr(key).asc() for key, descending in keys))
        if keys
        else frame
    )


def _collect(context: JobContext, frame: DataFrame, query: Query) -> tuple[list[Location], int] | None:
    """None when the rows, though few, are too wide for the driver."""
    try:
        collected = frame.toArrow()
    except Exception as error:
        if any("maxResultSize" in message for _, message in failures.causes(error)) or "maxResultSize" in str(
            error
        ):
            return None
        raise
    with spool_rows(collected.to_batches(), query.columns) as spooled:
        file = context.catalog.private_tables.store_file(context.claim.scope, context.claim.job.id, spooled)
    return [file.location], file.rows


def _write(context: JobContext, frame: DataFrame, query: Query) -> tuple[list[Location], int]:
    private, scope = context.catalog.private_tables, context.claim.scope
    name = private.create(scope, context.claim.job.id, query.columns)
    frame.writeTo(context.identifier(name)).options(
        **{"distribution-mode": "none", "check-nullability": "false"}
    ).append()
    files = private.data_files(scope, name)
    # A file's name starts with the number of its Spark partition and ends with its own, which keeps a sort's order.
    files.sort(key=lambda file: (int(file.location.parts[-1].partition("-")[0]), file.location.parts[-1]))
    return [file.location for file in files], sum(file.rows for file in files)
