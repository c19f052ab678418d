"""Runs a query in SQL, and leaves its rows in the warehouse as Parquet."""

from decimal import Decimal
from itertools import count
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from catalog_store.formats.iceberg.schemas import assign_ids, write_schema
from catalog_store.model.errors import TooLargeError
from catalog_store.model.limits import DEFAULT_JSON_ROWS, MAX_SQL_ROWS
from catalog_store.sql.job_kinds import SqlParameters, SqlResult
from catalog_store.sql.model.guard import refusal
from catalog_store.sql.model.references import relation_name
from engine.context import JobContext
from engine.jobs.sql.errors import blaming_the_query
from engine.jobs.sql.plan_guard import check_plan, parse_plan
from engine.jobs.sql.relations import show_tables
from engine.jobs.sql.result_columns import columns_of
from engine.result_files import as_transport, collect_rows, store_rows


def run(context: JobContext, parameters: SqlParameters) -> SqlResult:
    context.limit_time_to(context.catalog.settings.query_timeout_seconds)
    context.runs_users_sql = True
    reads = parameters["reads"]
    # This also opens the session, whose settings the parser goes by.
    context.session.conf.set("spark.sql.scripting.enabled", False)
    with blaming_the_query(parameters):
        plan = parse_plan(context.jvm, parameters["sql"])
    check_plan(context.jvm, plan, [relation_name(position) for position in range(len(reads))])
    files_total = show_tables(context, reads)
    context.session.conf.set("spark.sql.caseSensitive", False)
    is_capped = parameters["capped"] and not parameters["limited"]
    with blaming_the_query(parameters):
        frame = _analysed(context, plan, parameters)
        columns = columns_of(frame.schema)
        # One more than is shown tells whether there were more.
        rows = frame.toDF(*(f"c{place}" for place in range(len(columns))))
        rows = rows.limit(1 + (DEFAULT_JSON_ROWS if is_capped else MAX_SQL_ROWS))
        rows = as_transport(rows, columns)
        # Otherwise it is planned in a thread of Spark's, which answers nothing once it runs out of memory.
        rows._jdf.queryExecution().executedPlan()
        collected = collect_rows(rows)
    file = store_rows(context, _sendable(collected), columns)
    return {
        "files": [str(file.location)],
        "skip": 0,
        "rows": file.rows,
        "capped": parameters["capped"],
        "limited": parameters["limited"],
        "columns": write_schema(assign_ids(columns, count(1)), (), defaults={}),
        "reads": reads,
        "stats": {"files_total": files_total},
    }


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


def _analysed(context: JobContext, plan: Any, parameters: SqlParameters) -> DataFrame:
    """The plan that was checked is the one that runs. `session.sql` would paste the values in, and parse again."""
    session = context.session._jsparkSession
    spark = context.jvm.org.apache.spark.sql
    # Or a bare `user` would give the name of the worker's own account.
    spark.catalyst.CurrentUserContext.CURRENT_USER().set(context.claim.job.actor)
    if given := parameters["parameters"]:
        values = [session.expression(_literal(value)._jc) for value in given.values()]
        as_seq = context.jvm.PythonUtils.toSeq
        plan = spark.catalyst.analysis.NameParameterizedQuery(plan, as_seq(list(given)), as_seq(values))
    return DataFrame(spark.classic.Dataset.ofRows(session, plan), context.session)


def _literal(value: str | int | Decimal | list[Any] | None) -> Any:
    return F.array(*map(F.lit, value)) if isinstance(value, list) else F.lit(value)
