from collections.abc import Mapping
from typing import Any

from flask import Response
from marshmallow import Schema, fields, validate

from app.api import previews
from app.api.jobs.results import SPARK_CALL, JobSchema, Presenter, WaitSchema, answer, answer_again
from app.api.shared import API, PagingSchema, about, page_of, requested_page
from app.api.templates.templates import TEMPLATE
from app.web.context import catalog, json_response
from app.web.paging import page_token
from app.web.routes import Blueprint
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.records import Job, Page, PageRequest
from catalog_store.templates.job_kinds import ROLLOUT
from catalog_store.templates.model.reports import RolloutStatus
from catalog_store.templates.rollouts import RolloutSummary

blueprint = Blueprint("rollouts", __name__, description="Brings tenants up to their template")

_STATUSES = [status.value for status in RolloutStatus]
_MOST_CHOSEN = 100_000


class RolloutRequestSchema(Schema):
    tenants = fields.List(
        fields.String(), validate=validate.Length(1, _MOST_CHOSEN), **about("By default, all.")
    )
    version = fields.Integer(strict=True, **about("By default, the latest."))
    dry_run = fields.Boolean()
    migrate = fields.Boolean(**about("Make breaking changes too. Operator only, unless in a dry run."))
    expected_preview_id = previews.expected_preview_id(
        "Skip each tenant for which that dry run did not show the same changes."
    )


class TenantOutcomeSchema(Schema):
    tenant = fields.String()
    status = fields.String(
        **about("`started` shows only in the report of a rollout that did not finish.", enum=_STATUSES)
    )
    from_version = fields.Integer()
    changes = fields.Raw(
        **about("Each is `{change, table?, column?, from?, to?}`.", type="array", items={"type": "object"})
    )
    breaking = fields.Raw(
        **about("Each is `{table, column, reason}`.", type="array", items={"type": "object"})
    )
    reason = fields.String(allow_none=True, **about("Why the tenant was skipped, or failed."))


class RolloutResultSchema(Schema):
    template = fields.String()
    version = fields.Integer()
    dry_run = fields.Boolean()
    preview_id = previews.preview_id()
    counts = fields.Dict(fields.String(), fields.Integer(), **about("How many tenants have each status."))
    items = fields.List(fields.Nested(TenantOutcomeSchema), **about("Every tenant, by name."))
    next_page_token = fields.String(allow_none=True, dump_default=None, **about("Always null."))


class RolloutSummarySchema(Schema):
    job = fields.Nested(JobSchema)
    version = fields.Integer()
    dry_run = fields.Boolean()


class ReportSchema(Schema):
    version = fields.Integer()
    dry_run = fields.Boolean()
    items = fields.List(fields.Nested(TenantOutcomeSchema), required=True)
    next_page_token = fields.String(allow_none=True)


class ReportQuerySchema(PagingSchema):
    status = fields.String(validate=validate.OneOf(_STATUSES))


def _result(realm: Scope | Caller, job: Job, _query: Mapping[str, Any]) -> Response:
    caller = realm.caller if isinstance(realm, Scope) else realm
    result = {
        **ROLLOUT.result_of(job),
        "items": catalog().templates.rollouts.report(caller, job.id, PageRequest()).items,
    }
    return json_response(RolloutResultSchema().dump(result))


PRESENTER = Presenter(ROLLOUT, [RolloutResultSchema], _result)


@blueprint.serve(
    f"POST {TEMPLATE}/rollout",
    Permission.PROVISION,
    query=WaitSchema,
    body=RolloutRequestSchema,
    returns=RolloutResultSchema,
    others=SPARK_CALL,
    replay=answer_again,
)
def roll_out(caller: Caller, template: str, query: Mapping[str, Any], body: Mapping[str, Any]) -> Response:
    """Bring a template's tenants up to it. Those where that would break something are skipped, and named."""
    return answer(caller, catalog().templates.rollouts.submit(caller, template, **body), query)


@blueprint.serve(
    f"GET {TEMPLATE}/rollouts",
    Permission.PROVISION,
    query=PagingSchema,
    returns=page_of(RolloutSummarySchema),
)
def list_all(caller: Caller, template: str, query: Mapping[str, Any]) -> Page[RolloutSummary]:
    """List a template's rollouts and their dry runs, newest first, for as long as their jobs are kept."""
    return catalog().templates.rollouts.list(caller, template, requested_page(query))


@blueprint.serve(
    f"GET {API}/jobs/{{job_id}}/report",
    Permission.PROVISION,
    query=ReportQuerySchema,
    returns=ReportSchema,
)
def report(caller: Caller, job_id: str, query: Mapping[str, Any]) -> dict[str, Any]:
    """List what a rollout has done to each tenant so far, even if it is running or was cancelled."""
    rollouts = catalog().templates.rollouts
    page = rollouts.report(caller, job_id, requested_page(query), query.get("status"))
    summary = rollouts.summary(caller, job_id)
    return {
        "version": summary.version,
        "dry_run": summary.dry_run,
        "items": page.items,
        "next_page_token": page_token(page.next_key),
    }
