"""Starts a flush for each table that is due, and answers requests for one. Any number of servers may do so."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import Connection

from catalog_store.access.store import tenants
from catalog_store.capture.backlog import give_up
from catalog_store.capture.job_kinds import (
    FLUSH_REQUEST,
    MARKER,
    TABLE_FLUSH,
    FlushRequestResult,
    MarkerParameters,
    TableFlushParameters,
)
from catalog_store.capture.model.events import MAX_SEQUENCE
from catalog_store.capture.model.narrowing import Narrowing, may_be_caused_by_an_event
from catalog_store.capture.model.records import FlushRequest, Stream, first_events
from catalog_store.capture.model.shapes import Reload
from catalog_store.capture.settings import CaptureSettings, FlushSettings
from catalog_store.capture.store import accounts, flushes, parts, streams
from catalog_store.capture.targets import find_target
from catalog_store.catalog import idempotency
from catalog_store.core import Core
from catalog_store.jobs.service import enqueue, new_job, note_failure
from catalog_store.jobs.store import jobs
from catalog_store.model import exact_json
from catalog_store.model.access import OPERATOR, Caller, Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import FlushFailedError, JobCancelledError, LakewardError
from catalog_store.model.limits import MIB
from catalog_store.model.names import join_namespace
from catalog_store.model.records import Job, JobState, Kind

T = TypeVar("T")

CAPTURE = Caller("capture", "change capture", OPERATOR)
_NEVER = MAX_SEQUENCE
_LONGEST_PAUSE_SECONDS = 30
# A larger flush would keep the others in its Spark job waiting.
_MAX_SHARED_BYTES = 4 * MIB
_REST_PER_SEARCH = 9
# A search that waited for the database says nothing of the next.
_LONGEST_SEARCH_SECONDS = 0.1
_HEALTHY = {"failures": 0, "retry_at": 0, "error": None}


class FlushScheduler:
    def __init__(self, core: Core, settings: CaptureSettings) -> None:
        self._database = core.resources.database
        self._formats = core.formats
        self._settings = settings
        self._searched_at = 0.0
        self._search_seconds = 0.0

    def request(self, scope: Scope) -> Job:
        """A job that ends once all that the tenant has buffered by now is flushed."""
        scope.require_somewhere(Permission.WRITE)
        caller = scope.caller
        tenant_id = scope.tenant.id
        job = new_job(caller, tenant_id, None, FLUSH_REQUEST)
        with self._database.write() as connection:
            account = accounts.lock(connection, tenant_id)
            accounts.add(connection, tenant_id, position=1)
            enqueue(connection, job, {})
            # Or a worker of release 0.1, which claims any kind, would fail it.
            jobs.update(connection, job.id, due_at=_NEVER)
            batches, events = parts.count_before(connection, tenant_id, account.position + 1)
            before = {
                "batches": batches,
                "events": events,
                "events_refused": account.events_refused,
                "bytes_written": account.bytes_written,
            }
            flushes.add_request(connection, tenant_id, job.id, account.position + 1, before)
            idempotency.keep_receipt(connection, caller, job_id=job.id)
        self.run(now_ms(), tenant_id)
        return job

    def poll(self, now: int) -> None:
        """`run` for all tenants, unless searching their backlogs would then take over a tenth of the time."""
        if time.monotonic() >= self._searched_at + _REST_PER_SEARCH * self._search_seconds:
            self.run(now)

    def run(self, now: int, tenant_id: str | None = None) -> None:
        started = time.monotonic()
        with self._database.read() as connection:
            if not streams.any_waiting(connection):
                return
            ended = streams.with_ended_flush(connection, tenant_id)
        searching = time.monotonic() - started
        self._for_each(ended, partial(_close_flush, now=now))
        started = time.monotonic()
        with self._database.read() as connection:
            met = flushes.met_requests(connection, tenant_id)
            due = streams.due(connection, tenant_id, self._settings, now=now)
        self._searched_at = time.monotonic()
        self._search_seconds = min(searching + self._searched_at - started, _LONGEST_SEARCH_SECONDS)
        self._for_each(met, _answer)
        self._for_each(due, self._start_flush)

    def _for_each(self, items: Sequence[T], step: Callable[[Connection, T], None]) -> None:
        for item in items:
            with self._database.write() as connection:
                step(connection, item)

    def _start_flush(self, connection: Connection, seen: Stream) -> None:
        account = accounts.lock(connection, seen.tenant_id)
        stream = streams.get(connection, seen.tenant_id, seen.id)
        tenant = tenants.find_by_id(connection, stream.tenant_id)
        if tenant is None or stream.job_id or stream.oldest_position != seen.oldest_position:
            return
        limit = FlushSettings.of(self._settings, accounts.overrides(connection, tenant.id)).flush_mb * MIB
        positions, events, size = _choose_parts(connection, stream, limit)
        tabular = find_target(connection, Scope(CAPTURE, tenant), stream.table)
        # With no table yet, a flush only makes it, and the next one fills it.
        entry_id = tabular.id if tabular and tabular.kind == Kind.TABLE else None
        is_marker = bool(positions) and not events
        job = new_job(CAPTURE, tenant.id, entry_id, MARKER if is_marker else TABLE_FLUSH)
        if is_marker:
            size = _staged_bytes(connection, stream, positions)
            parameters: Mapping[str, Any] = MarkerParameters(stream_id=stream.id, position=positions[0])
        else:
            parameters = TableFlushParameters(stream_id=stream.id, positions=positions, events=events)
        if size <= _MAX_SHARED_BYTES and (tabular is None or self._formats.named(tabular.format).shares_jobs):
            job = replace(job, shared_bytes=size)
        enqueue(connection, job, parameters)
        streams.update(
            connection,
            stream.id,
            job_id=job.id,
            started_position=account.position,
            entry_id=entry_id,
            events_taken=events,
        )


def _choose_parts(connection: Connection, stream: Stream, size_limit: int) -> tuple[list[int], int, int]:
    """Return the positions of the oldest parts, how many of their events the flush takes, and their size.

    A marker, which has no events, goes alone.
    """
    event_limit = stream.narrowing.event_limit or _NEVER
    positions: list[int] = []
    size = events = 0
    for part in parts.oldest_sizes(connection, stream):
        if not part.event_count and not positions:
            return [part.position], 0, 0
        if size >= size_limit or events >= event_limit or not part.event_count:
            break
        positions.append(part.position)
        size += part.size_bytes
        events += part.event_count
    return positions, min(events, event_limit), size


def _staged_bytes(connection: Connection, stream: Stream, positions: Sequence[int]) -> int:
    [part] = parts.read(connection, stream, positions)
    return sum(file.decoded_bytes for file in part.marker.files) if isinstance(part.marker, Reload) else 0


def _close_flush(connection: Connection, seen: Stream, now: int) -> None:
    accounts.lock(connection, seen.tenant_id)
    stream = streams.get(connection, seen.tenant_id, seen.id)
    if stream.job_id != seen.job_id:
        return
    flushes.unstage(connection, stream.id)
    if job := jobs.find(connection, stream.tenant_id, str(stream.job_id)):
        if job.state == JobState.SUCCEEDED:
            _note_success(connection, stream, job)
        else:
            _note_failure(connection, stream, job, now)
    oldest_position = parts.oldest_position(connection, stream)
    streams.update(connection, stream.id, job_id=None, oldest_position=oldest_position)
    if oldest_position is None:
        streams.update(connection, stream.id, is_urgent=False, **_HEALTHY, **asdict(Narrowing()))


def _note_success(connection: Connection, stream: Stream, job: Job) -> None:
    # Making the table says nothing of the events.
    narrowing = stream.narrowing.after_success(stream.event_count) if job.entry_id else stream.narrowing
    is_urgent = stream.source_id is not None and parts.any_marker(connection, stream)
    streams.update(connection, stream.id, is_urgent=is_urgent, **_HEALTHY, **asdict(narrowing))
    spent = (job.finished_at or 0) - (job.started_at or 0)
    written = TABLE_FLUSH.result_of(job).get("bytes_written", 0)
    accounts.add(connection, stream.tenant_id, flushes=1, flush_ms=spent, bytes_written=written)


def _note_failure(connection: Connection, stream: Stream, job: Job, now: int) -> None:
    error = LakewardError.from_record(dict(job.error or JobCancelledError("The flush failed.").to_record()))
    accounts.add(connection, stream.tenant_id, failed_flushes=1)
    streams.update(connection, stream.id, error=error.message)
    if job.kind == TABLE_FLUSH.name and may_be_caused_by_an_event(error):
        _narrow(connection, stream, error)
        return
    streams.update(
        connection,
        stream.id,
        failures=stream.failures + 1,
        failed_position=stream.started_position,
        retry_at=now + 1000 * min(2 ** min(stream.failures, 10), _LONGEST_PAUSE_SECONDS),
    )


def _narrow(connection: Connection, stream: Stream, error: LakewardError) -> None:
    """Have the next flush take fewer events, or give up those that have just failed."""
    # It is 0 if the job was queued by release 0.1, or its events have since been moved away.
    if not (events := stream.events_taken):
        streams.update(connection, stream.id, event_limit=max(1, stream.event_count))
        return
    if stream.narrowing.gives_up(events):
        positions = exact_json.loads(jobs.parameters(connection, str(stream.job_id)))["positions"]
        if events == 1:
            reason = f"A flush of this event alone failed. {error.message}"
        else:
            reason = (
                f"A flush of this and {events - 1:,} other events failed, as had each one just before it. "
                f"A replay narrows them down. {error.message}"
            )
        give_up(connection, stream, first_events(parts.read(connection, stream, positions), events), reason)
    streams.update(connection, stream.id, retry_at=0, **asdict(stream.narrowing.after_failure(events)))


def _answer(connection: Connection, request: FlushRequest) -> None:
    account = accounts.lock(connection, request.tenant_id)
    flushes.delete_request(connection, request)
    job = jobs.find(connection, request.tenant_id, request.job_id, lock=True)
    if job is None or job.state != JobState.QUEUED:
        return
    batches_left, events_left = parts.count_before(connection, request.tenant_id, request.position)
    errors = _errors(streams.with_backlog(connection, request.tenant_id), request) if events_left else []
    gone = request.before["events"] - events_left
    # Events that came after the request may have been refused meanwhile too.
    refused = min(gone, account.events_refused - request.before.get("events_refused", 0))
    result: FlushRequestResult = {
        "success": not events_left,
        "batches_flushed": request.before["batches"] - batches_left,
        "events_flushed": gone - refused,
        "dead_letters": refused,
        "bytes_written": account.bytes_written - request.before["bytes_written"],
        "duration_ms": now_ms() - job.created_at,
        "errors": errors,
    }
    ending: dict[str, Any] = {"state": JobState.SUCCEEDED, "progress": 1}
    if events_left:
        # It names no table, since whoever sees the job may not see those.
        error = FlushFailedError(f"{events_left:,} events could not be flushed, and stay in the buffer.")
        ending = {"state": JobState.FAILED, "error": error.to_record()}
    note_failure(connection, jobs.update(connection, job.id, result=result, finished_at=now_ms(), **ending))


def _errors(backlog: Sequence[Stream], request: FlushRequest) -> list[dict[str, str]]:
    return [
        {
            "namespace": join_namespace(stream.table.namespace),
            "table": stream.table.name,
            "message": stream.error,
        }
        for stream in backlog
        if stream.error and stream.failed_position >= request.position
    ]
