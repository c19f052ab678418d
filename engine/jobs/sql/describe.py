"""Finds the columns of views' queries, from their tables' columns alone."""

from typing import Any

from catalog_store.formats.iceberg.schemas import read_columns, write_new_schema
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.tables import ensure_valid_columns
from catalog_store.sql.job_kinds import DescribedQuery, DescribeParameters, DescribeResult
from catalog_store.sql.model.guard import refusal
from catalog_store.sql.model.references import relation_name
from engine.context import JobContext
from engine.jobs.sql.analysis import analysed, checked_plan
from engine.jobs.sql.errors import blaming_the_query
from engine.jobs.sql.result_columns import columns_of
from engine.spark import sql


def run(context: JobContext, parameters: DescribeParameters) -> DescribeResult:
    schemas = []
    for query in parameters["queries"]:
        try:
            schemas.append(_schema_of(context, query))
        except InvalidInputError as error:
            raise InvalidInputError(
                f"{query['name']}: {error.message}", field="sql", **error.details
            ) from None
    return {"schemas": schemas}


def _schema_of(context: JobContext, query: DescribedQuery) -> Any:
    with blaming_the_query(query):
        plan, _ = checked_plan(context, query["sql"], len(query["tables"]))
        for position, table in enumerate(query["tables"]):
            nulls = (
                f"{sql.cast('NULL', column.type)} AS {sql.name(column.name)}"
                for column in read_columns(table)
            )
            context.session.range(0).selectExpr(*nulls).createOrReplaceTempView(relation_name(position))
        schema = analysed(context, plan, {}).schema
    columns = columns_of(schema)
    for field, column in zip(schema.fields, columns, strict=True):
        # Engines keep a view's names joined by commas.
        if field.name != column.name or "," in field.name:
            raise refusal(f"The column {field.name[:100]} needs a name of its own: give it one with AS.")
    ensure_valid_columns(columns)
    return write_new_schema(columns)
