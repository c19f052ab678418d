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
    accepted_format,
    answer,
    rows_response,
)
from app.api.shared import TENANT, NamespaceName, Time, about
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.records import Job
from catalog_store.rows.formats import RowFormat
from catalog_store.sql.job_kinds import SQL, SqlResult
from catalog_store.sql.service import SqlRequest

blueprint = Blueprint("sql", __name__, description="Queries in SQL")


class SqlSchema(Schema):
    sql = fields.String(required=True, **about("One query in Spark SQL."))
    parameters = fields.Dict(fields.String(), **about("The values of `:name`, which are bound."))
    namespace = NamespaceName()
    as_of = Time(allow_none=True, **about("Reads every table as it was at this time."))


def _snapshots(result: SqlResult) -> dict[str, str | None]:
    return {
        one["name"]: None if one["snapshot_id"] is None else str(one["snapshot_id"])
        for one in result["reads"]
    }


class SqlResultSchema(QueryResultSchema):
    class Meta:
        exclude = ("snapshot_id",)

    snapshots = fields.Function(_snapshots, **about("By table, the snapshot that was read.", type="object"))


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
)
def run(scope: Scope, query: Mapping[str, Any], body: dict[str, Any]) -> Response:
    """Run one read-only query over the tenant's tables and views.

    `Accept` chooses the format. JSON stops at 10,000 rows unless there is a `LIMIT`.
    """
    row_format = accepted_format()
    presentation = {**query, "format": row_format}
    job = catalog().sql.submit(
        scope, SqlRequest(**body), capped=row_format == RowFormat.JSON, presentation=presentation
    )
    return answer(scope, job, query)


def _show_rows(realm: Scope | Caller, job: Job, query: Mapping[str, Any]) -> Response:
    return rows_response(job, query, partial(catalog().sql.result, cast(Scope, realm), job), _RESULT)


PRESENTER = Presenter(SQL, [SqlResultSchema], _show_rows)
