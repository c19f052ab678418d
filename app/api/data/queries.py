from collections.abc import Mapping
from functools import partial
from typing import Any, cast

import orjson
from flask import Response
from marshmallow import Schema, fields, validate

from app.api.catalog.history import DataFileSchema
from app.api.jobs.results import (
    ROW_CONTENT,
    SPARK_CALL,
    PresentationSchema,
    Presenter,
    QueryResultSchema,
    answer,
    query_options,
    rows_response,
)
from app.api.shared import TABLE, PointInTimeSchema, SnapshotId, about, names, row_filter, take_point
from app.web.context import catalog, json_response
from app.web.routes import Blueprint
from catalog_store.data.job_kinds import QUERY, RESTRICTED_QUERY
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.limits import MAX_COLUMNS, MAX_QUERY_ROWS
from catalog_store.model.names import TableName
from catalog_store.model.query import AGGREGATES
from catalog_store.model.records import Job

blueprint = Blueprint("queries", __name__, description="Queries and file pruning")

_RESULT = QueryResultSchema()


class PlanRequestSchema(PointInTimeSchema):
    filter = row_filter(allow_none=True)


class QueryTermsSchema(Schema):
    filter = row_filter(allow_none=True)
    select = names(**about("Columns or dotted paths. By default, every column."))
    group_by = names()
    aggregate = fields.Dict(
        fields.String(),
        fields.Dict(),
        validate=validate.Length(max=MAX_COLUMNS),
        **about(f"By result name, one of {', '.join(AGGREGATES)} with a column."),
    )
    sort = names(**about("`-` before a column sorts downwards. Nulls count as lowest."))
    limit = fields.Integer(strict=True, allow_none=True, validate=validate.Range(0, MAX_QUERY_ROWS))
    offset = fields.Integer(strict=True, allow_none=True, validate=validate.Range(0, MAX_QUERY_ROWS))


class QuerySchema(PointInTimeSchema, QueryTermsSchema):
    pass


class PlanSchema(Schema):
    snapshot_id = SnapshotId(allow_none=True)
    files_total = fields.Integer()
    files_matched = fields.Integer()
    files = fields.List(fields.Nested(DataFileSchema))


@blueprint.serve(
    f"POST {TABLE}/query",
    Permission.READ,
    query=PresentationSchema,
    body=QuerySchema,
    returns=QueryResultSchema,
    others=SPARK_CALL,
    doc={"responses": {"200": {"content": ROW_CONTENT}}},
    writes=False,
    for_browsers=True,
)
def run(scope: Scope, table: TableName, query: Mapping[str, Any], body: dict[str, Any]) -> Response:
    """Filter, group and sort a table, now or at a point in time.

    `Accept` chooses the format. JSON stops at 10,000 rows unless there is a `limit`; the others are whole.
    """
    point = take_point(body)
    job = catalog().queries.submit(scope, table, point, body, query_options(query))
    return answer(scope, job, query)


@blueprint.serve(
    f"POST {TABLE}/plan", Permission.READ, body=PlanRequestSchema, returns=PlanSchema, writes=False
)
def plan(scope: Scope, table: TableName, body: dict[str, Any]) -> Response:
    """List the files that can hold matching rows, from metadata alone."""
    snapshot_id, total, matched, files = catalog().tables.plan(
        scope, table, take_point(body), body.get("filter")
    )
    head = PlanSchema().dump({"snapshot_id": snapshot_id, "files_total": total, "files_matched": matched})
    return json_response({**head, "files": orjson.Fragment(files)})


def _show_rows(realm: Scope | Caller, job: Job, query: Mapping[str, Any]) -> Response:
    read = partial(catalog().queries.result, cast(Scope, realm), job, [str(job.entry_id)])
    return rows_response(job, query, read, _RESULT)


PRESENTERS = [Presenter(kind, [QueryResultSchema], _show_rows) for kind in (QUERY, RESTRICTED_QUERY)]
