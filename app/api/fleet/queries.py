from collections.abc import Mapping
from functools import partial
from typing import Any

from flask import Response
from marshmallow import Schema, fields, validate

from app.api.data.queries import QueryTermsSchema
from app.api.jobs.results import (
    ROW_CONTENT,
    SKIPPED_HEADER,
    SPARK_CALL,
    PresentationSchema,
    Presenter,
    QueryResultSchema,
    WriteResultSchema,
    accepted_format,
    answer,
    answer_again,
    result_url,
    rows_response,
)
from app.api.shared import API, NamespaceName, Time, about
from app.web.context import catalog, json_response
from app.web.routes import Blueprint
from catalog_store.fleet.job_kinds import FLEET_QUERY
from catalog_store.fleet.planning import Skip
from catalog_store.fleet.service import MAX_NAMED_TENANTS
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.names import ensure_name, ensure_namespace
from catalog_store.model.records import Job
from catalog_store.rows.formats import RowFormat

blueprint = Blueprint("fleet", __name__, description="Queries across tenants")


class TargetSchema(Schema):
    namespace = NamespaceName(required=True)
    table = fields.String(required=True, validate=partial(ensure_name, field="into"))


class _Target(fields.Nested):
    """Also as text, where no name has a dot."""

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(value, str):
            *namespace, table = value.split(".")
            value = {"namespace": ensure_namespace(tuple(namespace), field="into"), "table": table}
        return super()._deserialize(value, *args, **kwargs)


class FleetQuerySchema(QueryTermsSchema):
    namespace = NamespaceName(required=True)
    table = fields.String(required=True, validate=partial(ensure_name, field="table"))
    tenants = fields.List(
        fields.String(),
        allow_none=True,
        validate=validate.Length(1, MAX_NAMED_TENANTS),
        **about("By default, all but `global`."),
    )
    as_of_ms = Time(data_key="as_of", allow_none=True, **about("A commit time, the same for every tenant."))
    into = _Target(
        TargetSchema,
        allow_none=True,
        **about("The table of `global` whose rows the result replaces, or its name as `namespace.table`."),
    )


class FleetStatsSchema(Schema):
    tenants_total = fields.Integer()
    tenants_scanned = fields.Integer()
    files_total = fields.Integer(**about("Of the tenants that the filter does not rule out by name."))
    files_scanned = fields.Integer()


class SkippedTenantSchema(Schema):
    tenant = fields.String()
    reason = fields.String(metadata={"enum": [reason.value for reason in Skip]})


class MissingColumnSchema(Schema):
    column = fields.String()
    tenants = fields.Integer(**about("How many tenants lack it, and give null."))


class _ReportSchema(Schema):
    stats = fields.Nested(FleetStatsSchema)
    skipped = fields.List(fields.Nested(SkippedTenantSchema))
    missing_columns = fields.List(fields.Nested(MissingColumnSchema))


class FleetResultSchema(_ReportSchema, QueryResultSchema):
    class Meta:
        exclude = ("snapshot_id",)


class RefreshResultSchema(_ReportSchema, WriteResultSchema):
    tenant = fields.String()
    namespace = NamespaceName()
    table = fields.String()

    class Meta:
        exclude = ("rows_deleted", "rows_updated", "files_added")


_ROWS = FleetResultSchema()
_REFRESH = RefreshResultSchema()
_JSON = {"application/json": {"schema": {"anyOf": [FleetResultSchema, RefreshResultSchema]}}}


@blueprint.serve(
    f"POST {API}/query",
    Permission.READ_ALL,
    query=PresentationSchema,
    body=FleetQuerySchema,
    others=SPARK_CALL,
    doc={"responses": {"200": {"content": _JSON | ROW_CONTENT}}},
    replay=answer_again,
)
def run(caller: Caller, query: Mapping[str, Any], body: Mapping[str, Any]) -> Response:
    """Query one table in all or some tenants, whose rows gain `_tenant`.

    With `into`, which only the operator may give, the result replaces the rows of a table of the tenant `global`.
    """
    row_format = None if body.get("into") else accepted_format()
    job = catalog().fleet.submit(
        caller, body, capped=row_format == RowFormat.JSON, presentation={**query, "format": row_format}
    )
    return answer(caller, job, query)


def _finished(realm: Scope | Caller, job: Job, query: Mapping[str, Any]) -> Response:
    (realm.caller if isinstance(realm, Scope) else realm).require(Permission.READ_ALL)
    result = FLEET_QUERY.result_of(job)
    if "table" in result:
        return json_response(_REFRESH.dump(result))
    response = rows_response(job, query, partial(catalog().fleet.result, job), _ROWS)
    # Formats other than JSON have no place for the list.
    response.headers[SKIPPED_HEADER] = str(len(result["skipped"]))
    response.headers["Content-Location"] = result_url(realm, job)
    return response


PRESENTER = Presenter(FLEET_QUERY, [FleetResultSchema, RefreshResultSchema], _finished)
