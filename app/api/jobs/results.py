"""How a call that runs on Spark is answered: with its result, its error, or 202 and where to ask again."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain
from threading import BoundedSemaphore
from typing import Any

from flask import Flask, Response, current_app, request
from marshmallow import Schema, fields, validate

from app.api.catalog.tables import ColumnSchema
from app.api.shared import API, SnapshotId, Time, about
from app.web.context import catalog, json_response
from app.web.errors import describe
from app.web.routes import parse_query
from catalog_store.data.queries import QueryOptions, QueryResult
from catalog_store.jobs.kinds import AnyJobKind, JobKinds, ensure_one_each, result_of
from catalog_store.model import exact_json
from catalog_store.model.access import Caller, Scope
from catalog_store.model.errors import LakewardError, NotAcceptableError, UnavailableError
from catalog_store.model.limits import MAX_WAIT_SECONDS
from catalog_store.model.records import UNFINISHED, Job
from catalog_store.rows.formats import MEDIA_TYPES, RowFormat
from catalog_store.rows.results import WriteOptions, encode_rows

_FIGURE_HEADERS = ("Lakeward-Snapshot-Id", "Lakeward-Files-Total", "Lakeward-Files-Scanned")
SKIPPED_HEADER = "Lakeward-Tenants-Skipped"
_CACHED_HEADER = "Lakeward-Cached"
RESULT_HEADERS = (*_FIGURE_HEADERS, _CACHED_HEADER, SKIPPED_HEADER, "Content-Location")

# For the OpenAPI document: the formats besides JSON that rows come in.
ROW_CONTENT = {
    kind.media_type: {"schema": {"type": "string"}} for kind in RowFormat if kind != RowFormat.JSON
}


class WaitSchema(Schema):
    wait = fields.Float(
        load_default=30,
        validate=validate.Range(0, MAX_WAIT_SECONDS),
        **about("Seconds to wait before answering 202."),
    )


class PresentationSchema(WaitSchema):
    int64 = fields.String(validate=validate.OneOf(["number", "string"]), **about("`string` is for browsers."))
    decimal = fields.String(
        validate=validate.OneOf([".", ","]),
        **about("With `,` CSV has decimal commas, and semicolons between its cells."),
    )
    escape_formulas = fields.Boolean(
        **about("False leaves CSV text as it is, even if a spreadsheet would run it.")
    )


def _error_of(job: Job) -> dict[str, Any] | None:
    return describe(LakewardError.from_record(dict(job.error))) if job.error else None


class JobSchema(Schema):
    id = fields.String()
    kind = fields.String()
    state = fields.String(metadata={"enum": ["queued", "running", "succeeded", "failed", "cancelled"]})
    progress = fields.Float(**about("From 0 to 1."))
    attempts = fields.Integer()
    error = fields.Function(
        _error_of,
        **about("As in an error response. While queued, the last attempt's.", type=["object", "null"]),
    )
    table_id = fields.Function(
        lambda job: job.tenant_id and job.entry_id, metadata={"type": ["string", "null"]}
    )
    submitted_by = fields.String(attribute="actor")
    created_at = Time()
    started_at = Time(allow_none=True)
    finished_at = Time(allow_none=True)


SPARK_CALL = {202: JobSchema}


class WriteResultSchema(Schema):
    snapshot_id = SnapshotId(allow_none=True)
    rows_written = fields.Integer()
    rows_deleted = fields.Integer()
    rows_updated = fields.Integer()
    files_added = fields.Integer()
    retries = fields.Integer(**about("How often the write met a conflict and tried again."))


class BreakageSchema(Schema):
    column = fields.String()
    reason = fields.String()


class SchemaChangeResultSchema(Schema):
    compatible = fields.Boolean()
    breaking = fields.List(fields.Nested(BreakageSchema))
    columns = fields.List(fields.Nested(ColumnSchema))
    snapshot_id = SnapshotId(allow_none=True, **about("After a migration."))
    retries = fields.Integer()


class PurgeResultSchema(Schema):
    files_deleted = fields.Boolean()


class ScanStatsSchema(Schema):
    files_total = fields.Integer(allow_none=True)
    files_scanned = fields.Integer(**about("Not there for a restricted reader, whose `files_total` is null."))
    cached = fields.Boolean(**about("There, and true, when an equal query's result was reused."))


class ResultColumnSchema(Schema):
    name = fields.String()
    type = fields.String()
    nullable = fields.Boolean()


class QueryResultSchema(Schema):
    columns = fields.List(fields.Nested(ResultColumnSchema))
    truncated = fields.Boolean()
    snapshot_id = SnapshotId(allow_none=True)
    stats = fields.Nested(ScanStatsSchema)
    rows = fields.List(fields.Dict())


_JOB = JobSchema()


@dataclass(frozen=True, slots=True)
class Presenter:
    """How a finished job of one kind is shown. `schemas` are the forms of that answer, for the OpenAPI document."""

    kind: AnyJobKind
    schemas: Sequence[type[Schema]]
    show: Callable[[Scope | Caller, Job, Mapping[str, Any]], Response]


def plain_presenter(kind: AnyJobKind, schema: type[Schema]) -> Presenter:
    """Return a presenter that shows the stored result by a schema."""
    dump = schema().dump
    return Presenter(kind, [schema], lambda _realm, job, _query: json_response(dump(result_of(job))))


def install_presenters(app: Flask, presenters: Sequence[Presenter], kinds: JobKinds) -> None:
    ensure_one_each("presenter", kinds, (presenter.kind for presenter in presenters))
    app.extensions["presenters"] = {presenter.kind.name: presenter for presenter in presenters}


def accepted_format(default: RowFormat = RowFormat.JSON) -> RowFormat:
    accepted = request.accept_mimetypes
    if not accepted:
        return default
    # We write only commas, so a request for tabs is not one that we can meet.
    offers = [
        default.media_type,
        *(kind for kind in MEDIA_TYPES if "tab-" not in kind and not kind.endswith(".file")),
    ]
    if (best := accepted.best_match(offers)) is None:
        raise NotAcceptableError(
            f"Accept must allow one of: {', '.join(kind.media_type for kind in RowFormat)}.", field="Accept"
        )
    return MEDIA_TYPES[best]


def query_options(query: Mapping[str, Any]) -> QueryOptions:
    row_format = accepted_format()
    return QueryOptions(
        capped=row_format == RowFormat.JSON,
        presentation={**query, "format": row_format},
        fresh=bool(request.cache_control.no_cache),
    )


def answer(realm: Scope | Caller, job: Job, query: Mapping[str, Any]) -> Response:
    with _waiting_place() as may_wait:
        job = catalog().jobs.wait(realm, job, query["wait"] if may_wait else 0)
    if job.state in UNFINISHED:
        response = json_response(_JOB.dump(job), 202)
        response.headers["Location"] = result_url(realm, job)
        response.headers["Retry-After"] = "1"
        return response
    if presenter := current_app.extensions["presenters"].get(job.kind):
        return presenter.show(realm, job, query)
    # An error reads the same whatever the kind.
    result_of(job)
    raise UnavailableError(
        f"The job has succeeded, but this server's release does not know its kind, {job.kind}. "
        "Ask again once the server has been upgraded."
    )


def result_url(realm: Scope | Caller, job: Job) -> str:
    owner = f"/tenants/{realm.tenant.name}" if isinstance(realm, Scope) else ""
    return f"{request.script_root}{API}{owner}/jobs/{job.id}/result"


def answer_again(details: Mapping[str, Any], realm: Scope | Caller, **_path: object) -> Response:
    """The replay of a call that started a job."""
    query = parse_query(WaitSchema)
    return answer(realm, catalog().jobs.get(realm, details["job_id"]), query)


@cache
def _waiting_places(threads: int) -> BoundedSemaphore:
    return BoundedSemaphore(threads // 4)


@contextmanager
def _waiting_place() -> Iterator[bool]:
    """Spark calls back into /v1, so requests that wait for Spark must never take all the threads."""
    places = _waiting_places(catalog().settings.threads)
    taken = places.acquire(blocking=False)
    try:
        yield taken
    finally:
        if taken:
            places.release()


def rows_response(
    job: Job, query: Mapping[str, Any], read: Callable[..., QueryResult], head: Schema
) -> Response:
    """By default in the form that the query itself asked for. `head` is what JSON has besides the rows."""
    asked = {**result_of(job)["presentation"], **query}
    row_format = accepted_format(RowFormat(asked["format"]))
    result = read(capped=row_format == RowFormat.JSON)
    if result.truncated and row_format != RowFormat.JSON:
        raise NotAcceptableError(
            "This result was cut short for JSON. Run the query again with this Accept header.", field="Accept"
        )
    options = WriteOptions(
        asked.get("int64") == "string", asked.get("escape_formulas", True), asked.get("decimal") == ","
    )
    chunks = encode_rows(result.batches, result.columns, row_format, options)
    if row_format == RowFormat.JSON:
        shown = {**result_of(job), "columns": result.columns, "truncated": result.truncated}
        del shown["rows"]
        opening = exact_json.dumps(head.dump(shown))[:-1] + b',"rows":'
        chunks = chain([opening + next(chunks)], chunks, [b"}"])
    # Read the start now, while a failure can still be an error and not a stream that breaks off.
    response = Response(chain([next(chunks, b"")], chunks), mimetype=row_format.media_type)
    figures = (result.snapshot_id, result.stats["files_total"], result.stats.get("files_scanned"))
    response.headers.extend(
        (name, str(value)) for name, value in zip(_FIGURE_HEADERS, figures, strict=True) if value is not None
    )
    if result.stats.get("cached"):
        response.headers[_CACHED_HEADER] = "true"
    return response
