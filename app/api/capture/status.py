"""/status and /flush."""

from collections.abc import Mapping
from typing import Any

from flask import Response
from marshmallow import Schema, fields

from app.api.jobs.results import SPARK_CALL, Presenter, WaitSchema, answer, answer_again
from app.api.shared import NamespaceName, about
from app.web.admission import Anyone, bearer_token
from app.web.context import catalog, current_call, json_response
from app.web.routes import Blueprint, parse_query
from catalog_store.capture.job_kinds import FLUSH_REQUEST
from catalog_store.capture.status import Status
from catalog_store.jobs.kinds import result_of
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.names import split_namespace
from catalog_store.model.records import Job

blueprint = Blueprint("buffer", __name__, description="The state of change capture, and flushing")


class OwnTenantSchema(Schema):
    tenant = fields.String(**about("For a credential that spans tenants. By default, the token's own."))


class FlushQuerySchema(OwnTenantSchema, WaitSchema):
    pass


class BacklogSchema(Schema):
    batchCount = fields.Integer(attribute="batch_count")
    eventCount = fields.Integer(attribute="event_count")
    totalSizeBytes = fields.Integer(attribute="size_bytes")
    oldestBatchTime = fields.Integer(attribute="oldest_at", allow_none=True)


class BufferSchema(BacklogSchema):
    utilization = fields.Float(**about("From 0 to 1."))


class TableBacklogSchema(BacklogSchema):
    namespace = NamespaceName(attribute="table.namespace")
    table = fields.String(attribute="table.name")
    error = fields.String(allow_none=True, **about("Why the last flush failed. It is tried again."))


class SourceStateSchema(Schema):
    sourceDoId = fields.String(attribute="id")
    shardName = fields.String(attribute="shard", allow_none=True)
    connected = fields.Boolean()
    lastReceivedSequence = fields.Integer(attribute="last_batch", allow_none=True)
    batchesReceived = fields.Integer(attribute="batches")
    eventsReceived = fields.Integer(attribute="events")
    lastActivityTime = fields.Integer(attribute="seen_at")


class DedupStatsSchema(Schema):
    totalChecks = fields.Integer(attribute="events_received")
    duplicatesFound = fields.Integer(attribute="duplicates")


class CaptureStatusSchema(Schema):
    state = fields.String(metadata={"enum": ["idle", "receiving", "flushing", "error"]})
    buffer = fields.Nested(BufferSchema)
    lagSeconds = fields.Float(
        attribute="lag_seconds", **about("The wait of the oldest buffered event, or 0.")
    )
    connectedSources = fields.Integer(attribute="connected_sources")
    sourceStates = fields.List(
        fields.Nested(SourceStateSchema), attribute="sources", **about("The first 1,000.")
    )
    dedupStats = fields.Nested(DedupStatsSchema, attribute="account", **about("Counts of events."))
    deadLetters = fields.Integer(attribute="account.dead_letters")
    lastFlushTime = fields.Integer(attribute="account.flushed_at", allow_none=True)
    tables = fields.List(fields.Nested(TableBacklogSchema), **about("Those that have a backlog."))


class FlushErrorSchema(Schema):
    namespace = fields.String()
    table = fields.String()
    message = fields.String()


class FlushResultSchema(Schema):
    success = fields.Boolean(
        **about("False if a table's flush failed. Its events stay in the buffer, and the job has failed.")
    )
    batchesFlushed = fields.Integer(attribute="batches_flushed")
    eventsFlushed = fields.Integer(attribute="events_flushed")
    deadLetters = fields.Integer(
        attribute="dead_letters",
        dump_default=0,
        **about("Events that became dead letters, and are not in `eventsFlushed`."),
    )
    bytesWritten = fields.Integer(attribute="bytes_written")
    durationMs = fields.Integer(attribute="duration_ms")
    errors = fields.List(fields.Nested(FlushErrorSchema))


_FLUSH_RESULT = FlushResultSchema()


def flush_result(realm: Scope | Caller, job: Job) -> dict[str, Any]:
    """A flush covers the whole tenant, but names only the tables that the caller may see."""
    # A flush that failed for a table still says what it did for the others.
    result = job.result or result_of(job)
    errors = [
        error
        for error in result["errors"]
        if isinstance(realm, Scope) and realm.can(Permission.DESCRIBE, split_namespace(error["namespace"]))
    ]
    return _FLUSH_RESULT.dump({**result, "errors": errors})


PRESENTER = Presenter(
    FLUSH_REQUEST, [FlushResultSchema], lambda realm, job, _query: json_response(flush_result(realm, job))
)


def scope_of(caller: Caller, tenant: str | None, permission: Permission) -> Scope:
    """For the routes that have no tenant in their path."""
    if caller.tenant_id is None:
        caller.require(permission)
    if tenant is not None:
        scope = Scope(
            caller, catalog().authentication.authenticate(bearer_token(current_call()), tenant).scope().tenant
        )
    elif caller.tenant_id is not None:
        scope = catalog().authentication.home(caller)
    else:
        raise InvalidInputError("This credential spans tenants: add ?tenant=.", field="tenant")
    scope.require_somewhere(permission)
    return scope


@blueprint.serve("GET /status", Anyone.WITH_A_TOKEN, query=OwnTenantSchema, returns=CaptureStatusSchema)
def status(caller: Caller, query: Mapping[str, Any]) -> Status:
    """Show a tenant's buffer, sources and duplicates."""
    return catalog().capture.status(scope_of(caller, query.get("tenant"), Permission.DESCRIBE))


def _flushed_before(details: Mapping[str, Any], caller: Caller) -> Response:
    return answer_again(
        details, scope_of(caller, parse_query(OwnTenantSchema).get("tenant"), Permission.WRITE)
    )


@blueprint.serve(
    "POST /flush",
    Anyone.WITH_A_TOKEN,
    query=FlushQuerySchema,
    returns=FlushResultSchema,
    others=SPARK_CALL,
    replay=_flushed_before,
)
def flush(caller: Caller, query: Mapping[str, Any]) -> Response:
    """Write all that a tenant has buffered to its tables."""
    scope = scope_of(caller, query.get("tenant"), Permission.WRITE)
    return answer(scope, catalog().capture.scheduler.request(scope), query)
