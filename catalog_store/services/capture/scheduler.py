"""Starts a flush for each table that is due, and answers requests for one. Any number of servers may do so."""

from collections.abc import Sequence
from itertools import accumulate

from sqlalchemy import Connection

from catalog_store.db import entries, jobs, tenants
from catalog_store.db.capture import accounts, flushes, parts, streams
from catalog_store.model.access import OPERATOR, Caller, Permission, Scope
from catalog_store.model.capture.events import MAX_SEQUENCE
from catalog_store.model.capture.records import FlushRequest, Stream
from catalog_store.model.capture.settings import FlushSettings
from catalog_store.model.clock import now_ms
from catalog_store.model.limits import MIB
from catalog_store.model.names import join_namespace
from catalog_store.model.records import Job, JobState, Kind, Lane, new_id
from catalog_store.services import journal
from catalog_store.services.jobs import enqueue, new_job
from catalog_store.services.resources import Resources

# The kinds of job: one table's flush, and a caller's request, which no worker runs.
TABLE_FLUSH = "capture"
FLUSH_REQUEST = "flush"
CAPTURE = Caller("capture", "change capture", OPERATOR)
_NEVER = MAX_SEQUENCE
_LONGEST_PAUSE_SECONDS = 30


class Scheduler:
    def __init__(self, resources: Resources) -> None:
        self._database, self._settings = resources.database, resources.settings

    def request(self, scope: Scope) -> Job:
        """A job that ends once all that the tenant has buffered by now is flushed."""
        scope.require_somewhere(Permission.WRITE)
        caller, tenant_id = scope.caller, scope.tenant.id
        job = Job(new_id(), tenant_id, None, FLUSH_REQUEST, Lane.WRITE, caller.key, caller.name, now_ms())
        with self._database.write() as connection:
            account = accounts.lock(connection, tenant_id)
            accounts.add(connection, tenant_id, position=1)
            enqueue(connection, job, {})
            # In a worker it would hold a slot that the flushes themselves need.
            jobs.update(connection, job.id, due_at=_NEVER)
            batches, events = parts.count_before(connection, tenant_id, account.position + 1)
            before = {"batches": batches, "events": events, "bytes_written": account.bytes_written}
            flushes.add_request(connection, tenant_id, job.id, account.position + 1, before)
            journal.keep_receipt(connection, caller, job_id=job.id)
        self.run(now_ms(), tenant_id)
        return job

    def run(self, now: int, tenant_id: str | None = None) -> None:
        with self._database.read() as connection:
            if not streams.any_waiting(connection):
                return
            ended = streams.with_ended_flush(connection, tenant_id)
        for stream in ended:
            with self._database.write() as connection:
                _close_flush(connection, stream, now)
        with self._database.read() as connection:
            met = flushes.met_requests(connection, tenant_id)
            due = streams.due(connection, tenant_id, self._settings, now=now)
        for request in met:
            with self._database.write() as connection:
                _answer(connection, request)
        for stream in due:
            with self._database.write() as connection:
                self._start_flush(connection, stream)

    def _start_flush(self, connection: Connection, seen: Stream) -> None:
        account = accounts.lock(connection, seen.tenant_id)
        stream = streams.get(connection, seen.tenant_id, seen.id)
        tenant = tenants.find_by_id(connection, stream.tenant_id)
        if tenant is None or stream.job_id or stream.oldest_position != seen.oldest_position:
            return
        limit = FlushSettings.of(self._settings, accounts.overrides(connection, tenant.id)).flush_mb * MIB
        oldest = parts.oldest_sizes(connection, stream)
        sizes_before = accumulate((part.size_bytes for part in oldest), initial=0)
        positions = [part.position for part, size in zip(oldest, sizes_before, strict=False) if size < limit]
        entry = entries.find(connection, Scope(CAPTURE, tenant), stream.table)
        # With no table yet, this job only makes it, and the next one fills it.
        target_id = entry.id if entry and entry.kind == Kind.TABLE else stream.id
        job = new_job(CAPTURE, tenant.id, target_id, TABLE_FLUSH)
        enqueue(connection, job, {"stream_id": stream.id, "positions": positions})
        streams.update(connection, stream.id, job_id=job.id, started_position=account.position)


def _close_flush(connection: Connection, seen: Stream, now: int) -> None:
    accounts.lock(connection, seen.tenant_id)
    stream = streams.get(connection, seen.tenant_id, seen.id)
    if stream.job_id != seen.job_id:
        return
    flushes.unstage(connection, stream.id)
    job = jobs.find(connection, stream.tenant_id, str(stream.job_id))
    streams.update(
        connection, stream.id, job_id=None, oldest_position=parts.oldest_position(connection, stream)
    )
    if job is None:
        return
    if job.state == JobState.SUCCEEDED:
        streams.update(connection, stream.id, failures=0, retry_at=0, error=None)
        spent, written = (
            (job.finished_at or 0) - (job.started_at or 0),
            (job.result or {}).get("bytes_written", 0),
        )
        accounts.add(connection, stream.tenant_id, flushes=1, flush_ms=spent, bytes_written=written)
        return
    streams.update(
        connection,
        stream.id,
        failures=stream.failures + 1,
        failed_position=stream.started_position,
        retry_at=now + 1000 * min(2 ** min(stream.failures, 10), _LONGEST_PAUSE_SECONDS),
        error=(job.error or {}).get("message", "The flush failed."),
    )
    accounts.add(connection, stream.tenant_id, failed_flushes=1)


def _answer(connection: Connection, request: FlushRequest) -> None:
    account = accounts.lock(connection, request.tenant_id)
    flushes.delete_request(connection, request)
    job = jobs.find(connection, request.tenant_id, request.job_id, lock=True)
    if job is None or job.state != JobState.QUEUED:
        return
    batches_left, events_left = parts.count_before(connection, request.tenant_id, request.position)
    errors = _errors(streams.with_backlog(connection, request.tenant_id), request) if events_left else []
    result = {
        "success": not events_left,
        "batches_flushed": request.before["batches"] - batches_left,
        "events_flushed": request.before["events"] - events_left,
        "bytes_written": account.bytes_written - request.before["bytes_written"],
        "duration_ms": now_ms() - job.created_at,
        "errors": errors,
    }
    jobs.update(connection, job.id, state=JobState.SUCCEEDED, result=result, progress=1, finished_at=now_ms())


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
