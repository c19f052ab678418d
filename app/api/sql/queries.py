from collections.abc import Mapping
from functools import partial
from typing import Any, cast

from flask import Response
from marshmallow import Schema, fields

from app.api.jobs.results import (
    ROW_CONTENT,
    SPARK_CALL,
    PresentationSchema,
    Presenter,
    QueryResultSchema,
    answer,
    plain_presenter,
    query_options,
    rows_response,
)
from app.api.shared import TENANT, NamespaceName, Time, about
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.records import Job
from catalog_store.sql.job_kinds import DESCRIBE, SQL, SqlResult
from catalog_store.sql.service import SqlRequest

blueprint = Blueprint("sql", __name__, description="Queries in SQL")


class SqlSchema(Schema):
    sql = fields.String(required=True, **about("One query in Spark SQL."))
    parameters = fields.Dict(fields.String(), **about("The values of `:name`, which are bound."))
    namespace = NamespaceName()
    as_of = Time(allow_none=True, **about("Reads every table as it was at this time."))


def _snapshots(result: SqlResult) -> dict[str, str | None]:
    return {name: None if one is None else str(one) for name, one in result["snapshots"].items()}


class SqlResultSchema(QueryResultSchema):
    class Meta:
        exclude = ("snapshot_id",)

    snapshots = fields.Function(_snapshots, **about("By table, the snapshot that was read.", type="object"))


class DescribeResultSchema(Schema):
    views_checked = fields.Function(lambda result: len(result["schemas"]), metadata={"type": "integer"})


_RESULT = SqlResultSchema()


@blueprint.serve(
    f"POST {TENANT}/sql",
    Permission.READ,
    query=PresentationSchema,
    body=SqlSchema,
    returns=SqlResultSchema,
    others=SPARK_CALL,
    doc={"responses": {"200": {"content": ROW_CONTENT}}},
    writes=False,
    for_browsers=True,
)
def run(scope: Scope, query: Mapping[str, Any], body: dict[str, Any]) -> Response:
    """Run one read-only query over the tenant's tables and views.

    `Accept` chooses the format. JSON stops at 10,000 rows unless there is a `LIMIT`.
    """
    job = catalog().sql.submit(scope, SqlRequest(**body), query_options(query))
    return answer(scope, job, query)


def _show_rows(realm: Scope | Caller, job: Job, query: Mapping[str, Any]) -> Response:
    return rows_response(job, query, partial(catalog().sql.result, cast(Scope, realm), job), _RESULT)


PRESENTERS = (Presenter(SQL, [SqlResultSchema], _show_rows), plain_presenter(DESCRIBE, DescribeResultSchema))
