from collections.abc import Mapping
from typing import Any

from flask import Response
from marshmallow import fields, validate

from app.api.jobs.presenters import PRESENTERS
from app.api.jobs.results import (
    ROW_CONTENT,
    SPARK_CALL,
    JobSchema,
    PresentationSchema,
    answer,
)
from app.api.shared import API, TENANT, PagingSchema, page_of, requested_page
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.records import Job, JobState, Page

blueprint = Blueprint("jobs", __name__, description="What runs on the workers")


_ANY_RESULT = {"anyOf": list(dict.fromkeys(schema for one in PRESENTERS for schema in one.schemas))}
_RESULT_FORMATS = {
    "responses": {"200": {"content": {"application/json": {"schema": _ANY_RESULT}, **ROW_CONTENT}}}
}


class JobQuerySchema(PagingSchema):
    state = fields.String(
        validate=validate.OneOf([state.value for state in JobState if state != JobState.PREPARING])
    )


def _declare(base: str, needs: Permission, suffix: str) -> None:
    """The same routes serve a tenant's jobs, and those that span tenants."""
    one = f"{base}/jobs/{{job_id}}"
    shared: dict[str, Any] = {"suffix": suffix, "for_browsers": base == TENANT}

    @blueprint.serve(f"GET {base}/jobs", needs, **shared, query=JobQuerySchema, returns=page_of(JobSchema))
    def list_all(realm: Scope | Caller, query: Mapping[str, Any]) -> Page[Job]:
        """List jobs, newest first."""
        return catalog().jobs.list(realm, requested_page(query), query.get("state"))

    @blueprint.serve(f"GET {one}", needs, **shared, returns=JobSchema)
    def get(realm: Scope | Caller, job_id: str) -> Job:
        """Get a job's state and progress."""
        return catalog().jobs.get(realm, job_id)

    @blueprint.serve(f"DELETE {one}", needs, **shared, returns=JobSchema)
    def cancel(realm: Scope | Caller, job_id: str) -> Job:
        """Cancel a job. Its `error` says what it leaves. One that has finished stays as it ended."""
        return catalog().jobs.cancel(realm, job_id)

    @blueprint.serve(
        f"GET {one}/result",
        needs,
        **shared,
        query=PresentationSchema,
        others=SPARK_CALL,
        doc=_RESULT_FORMATS,
    )
    def result(realm: Scope | Caller, job_id: str, query: Mapping[str, Any]) -> Response:
        """Wait for a job, and answer as the call that started it would have."""
        return answer(realm, catalog().jobs.get(realm, job_id), query)


_declare(TENANT, Permission.DESCRIBE, "")
_declare(API, Permission.LIST_TENANTS, "_global")
