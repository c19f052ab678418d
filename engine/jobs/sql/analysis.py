"""Has Spark parse a query, puts that plan through the second check, and analyses it."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from catalog_store.sql.model.references import relation_name
from engine.context import JobContext
from engine.jobs.sql.plan_guard import check_plan, parse_plan


def checked_plan(context: JobContext, text: str, table_count: int) -> tuple[Any, list[str | None]]:
    """Also return its sources of rows, as `check_plan` does."""
    context.limit_time_to(
        min(context.catalog.settings.sql_timeout_seconds, context.catalog.settings.query_timeout_seconds)
    )
    context.runs_users_sql = True
    # This also opens the session, whose settings the parser goes by.
    context.session.conf.set("spark.sql.scripting.enabled", False)
    plan = parse_plan(context.jvm, text)
    return plan, check_plan(context.jvm, plan, [relation_name(position) for position in range(table_count)])


def analysed(context: JobContext, plan: Any, parameters: Mapping[str, Any]) -> DataFrame:
    """The plan that was checked is the one that runs. `session.sql` would paste the values in, and parse again."""
    context.session.conf.set("spark.sql.caseSensitive", False)
    session = context.session._jsparkSession
    spark = context.jvm.org.apache.spark.sql
    # Or a bare `user` would give the name of the worker's own account.
    spark.catalyst.CurrentUserContext.CURRENT_USER().set(context.claim.job.actor)
    if parameters:
        values = [_literal(context, value) for value in parameters.values()]
        as_seq = context.jvm.PythonUtils.toSeq
        plan = spark.catalyst.analysis.NameParameterizedQuery(plan, as_seq(list(parameters)), as_seq(values))
    return DataFrame(spark.classic.Dataset.ofRows(session, plan), context.session)


def _literal(context: JobContext, value: str | int | Decimal | list[Any] | None) -> Any:
    if not isinstance(value, list):
        return context.session._jsparkSession.expression(F.lit(value)._jc)
    # Spark binds no casts, and members such as 1 and 2.5 need them. So the array is worked out first.
    frame = context.session.range(1).select(F.array(*map(F.lit, value)))
    array = frame._jdf.queryExecution().analyzed().expressions().head()
    return context.jvm.org.apache.spark.sql.catalyst.expressions.Literal(array.eval(None), array.dataType())
