from collections.abc import Mapping
from typing import Any

from flask import Response
from marshmallow import Schema, fields

from app.api.jobs.results import SPARK_CALL, WaitSchema, answer, answer_again, plain_presenter
from app.api.shared import PagingSchema, Time, about, page_of, requested_page
from app.api.sources.sources import SOURCE, DatabaseSourceSchema, table_names
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.capture.routing.model import Replay, UnroutedRow
from catalog_store.capture.sources.postgres.job_kinds import CHECKSUM, COPY, SYNC, VERIFY
from catalog_store.capture.sources.postgres.model.progress import RequestKind
from catalog_store.capture.sources.postgres.reports import SourceReport
from catalog_store.model.access import Caller, Permission
from catalog_store.model.records import Page

blueprint = Blueprint(
    "source_calls", __name__, description="Waiting for a source, checking it and mending it"
)


class BehindSchema(Schema):
    tenant = fields.String(allow_none=True, **about("Null for all of the table's mirrors."))
    table = fields.String()
    reason = fields.String()


class OrphanedSchema(Schema):
    table = fields.String()
    tenants = fields.Integer(**about("How many have a mirror of it."))


class _WithOrphaned(Schema):
    orphaned = fields.List(
        fields.Nested(OrphanedSchema),
        **about("Mirrors that are no longer updated, since their table was renamed, dropped or left out."),
    )


class SyncResultSchema(_WithOrphaned):
    complete = fields.Boolean(**about("False if a mirror is behind, or has dead letters."))
    behind = fields.List(
        fields.Nested(BehindSchema), **about("The first 1,000 mirrors that cannot take their changes.")
    )
    unrouted_rows = fields.Integer(**about("Changes that have no tenant."))
    dead_letters = fields.Integer()


class DifferenceSchema(BehindSchema):
    source_rows = fields.Integer()
    mirror_rows = fields.Integer()
    columns = fields.List(fields.String(), **about("Where the numbers of rows are equal."))


class VerifyResultSchema(_WithOrphaned):
    matches = fields.Boolean()
    differences = fields.List(fields.Nested(DifferenceSchema), **about("The first 1,000."))
    difference_count = fields.Integer()
    tables_compared = fields.Integer(**about("In all tenants together."))
    rows_compared = fields.Integer()
    unrouted_rows = fields.Integer(**about("The source's rows that have no tenant."))


class ScanResultSchema(Schema):
    rows = fields.Integer()


class ResyncSchema(Schema):
    tables = table_names("By default, all.")


class UnroutedRowSchema(Schema):
    tenant = fields.String(
        allow_none=True, **about("Null if the row's value is null, or gives no valid name.")
    )
    table = fields.String()
    operation = fields.String(
        allow_none=True, **about("Null for rows that are only counted, and stay in the source.")
    )
    row = fields.Dict(allow_none=True)
    rows = fields.Integer()
    reason = fields.String()
    received_at = Time()


class UnroutedReplaySchema(Schema):
    replayed = fields.Integer()
    remaining = fields.Integer()


PRESENTERS = (
    plain_presenter(SYNC, SyncResultSchema),
    plain_presenter(VERIFY, VerifyResultSchema),
    plain_presenter(COPY, ScanResultSchema),
    plain_presenter(CHECKSUM, ScanResultSchema),
)
_AS_JOB: Mapping[str, Any] = {"query": WaitSchema, "others": SPARK_CALL, "replay": answer_again}


@blueprint.serve(f"POST {SOURCE}/sync", Permission.OPERATE, returns=SyncResultSchema, **_AS_JOB)
def sync(caller: Caller, source: str, query: Mapping[str, Any]) -> Response:
    """Wait until all that the source had committed before this call can be queried."""
    return answer(caller, catalog().sources.request(caller, source, RequestKind.SYNC), query)


@blueprint.serve(f"POST {SOURCE}/verify", Permission.OPERATE, returns=VerifyResultSchema, **_AS_JOB)
def verify(caller: Caller, source: str, query: Mapping[str, Any]) -> Response:
    """Compare counts and checksums by tenant and table, as of one moment, while the application writes."""
    return answer(caller, catalog().sources.request(caller, source, RequestKind.VERIFY), query)


@blueprint.serve(f"POST {SOURCE}/resync", Permission.OPERATE, body=ResyncSchema, returns=DatabaseSourceSchema)
def resync(caller: Caller, source: str, body: Mapping[str, Any]) -> SourceReport:
    """Start to copy tables again. Their old rows stay readable meanwhile, and `sync` waits for the new."""
    return catalog().sources.resync(caller, source, body.get("tables") or None)


@blueprint.serve(
    f"GET {SOURCE}/unrouted", Permission.OPERATE, query=PagingSchema, returns=page_of(UnroutedRowSchema)
)
def unrouted(caller: Caller, source: str, query: Mapping[str, Any]) -> Page[UnroutedRow]:
    """List the changes that wait for their tenants, newest first."""
    return catalog().sources.unrouted(caller, source, requested_page(query))


@blueprint.serve(f"POST {SOURCE}/unrouted/replay", Permission.OPERATE, returns=UnroutedReplaySchema)
def replay(caller: Caller, source: str) -> Replay:
    """Send on the changes whose tenants now take them. The source also does so by itself, within seconds."""
    return catalog().sources.replay(caller, source)
