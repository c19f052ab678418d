"""Jobs as their callers see them. `queue` is the workers' side."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from catalog_store.catalog import audit
from catalog_store.catalog.warehouse_mark import WarehouseMark
from catalog_store.db.database import lock_globally
from catalog_store.jobs.kinds import AnyJobKind, JobKinds
from catalog_store.jobs.store import jobs
from catalog_store.jobs.watching import JobWatcher
from catalog_store.model import exact_json
from catalog_store.model.access import BROWSER_KEY, SYSTEM, Caller, Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import (
    ConflictError,
    JobCancelledError,
    LakewardError,
    NotFoundError,
    QueueFullError,
)
from catalog_store.model.records import UNFINISHED, Job, JobState, Lane, Page, PageRequest, new_id
from catalog_store.model.settings import CoreSettings
from catalog_store.resources import Resources

_QUEUE_RETRY_MS = 5_000


def new_job(caller: Caller, tenant_id: str | None, target_id: str | None, kind: AnyJobKind) -> Job:
    return Job(
        new_id(),
        tenant_id,
        target_id,
        kind.name,
        kind.lane,
        caller.key,
        caller.name,
        now_ms(),
        actor_spans_tenants=caller.spans_tenants,
    )


def enqueue(connection: Connection, job: Job, parameters: Mapping[str, Any]) -> Job:
    jobs.insert(connection, job, exact_json.dumps(parameters))
    return job


def ensure_queue_room(connection: Connection, job: Job, settings: CoreSettings) -> None:
    """Refuse a caller's job if its tenant's queue is full. Call it first in the transaction that queues it.

    Each lane has its own bound, so that a backlog of writes does not stop queries.
    """
    lock_globally(connection, f"queue.{job.tenant_id}.{job.lane}")
    if jobs.count_queued(connection, job.tenant_id, job.lane, now=now_ms()) >= settings.max_queued_jobs:
        raise QueueFullError(
            f"{settings.max_queued_jobs:,} {job.lane} jobs are queued already, which is the most. "
            "Try again when some have run, or cancel some.",
            retry_after_ms=_QUEUE_RETRY_MS,
        )


def note_failure(connection: Connection, job: Job) -> None:
    """Record a job that has just failed, without its message, which may quote a row."""
    # Anyone may hold a browser's token, and could fill the log.
    if job.state == JobState.FAILED and not job.owner.startswith(BROWSER_KEY):
        error = LakewardError.from_record(dict(job.error or {}))
        details = {"kind": job.kind, "error": error.type_name, "table_id": job.tenant_id and job.entry_id}
        audit.append(
            connection,
            replace(SYSTEM, name=job.actor, spans_tenants=job.actor_spans_tenants),
            job.tenant_id,
            "job.failed",
            job.id,
            **details,
        )


def cancel_all(connection: Connection, tenant_id: str, kinds: JobKinds) -> None:
    for job in jobs.unfinished_in(connection, tenant_id):
        cancel_job(connection, job, kinds)


def cancel_job(connection: Connection, job: Job, kinds: JobKinds) -> Job | None:
    """None when it is too late, since the job has committed."""
    current = jobs.find(connection, job.tenant_id, job.id, lock=True)
    if current is None or current.state not in UNFINISHED:
        return current
    if any(
        jobs.step_outcome(connection, job.id, step) is not None for step in (job.entry_id, jobs.COMMITTING)
    ):
        return None
    kind = kinds.of(current)
    message = f"The job was cancelled, and {kind.when_cancelled}." if kind else "The job was cancelled."
    error = JobCancelledError(message).to_record()
    return jobs.update(connection, job.id, state=JobState.CANCELLED, error=error, finished_at=now_ms())


def _realm(realm: Scope | Caller) -> tuple[Caller, str | None, bool]:
    """Who asks, whose jobs, and whether all of those may be seen or only the caller's own."""
    if isinstance(realm, Scope):
        return realm.caller, realm.tenant.id, realm.can(Permission.DESCRIBE)
    return realm, None, realm.has(Permission.OPERATE)


class Jobs:
    """A tenant's jobs (given a `Scope`), or those that span tenants (given a `Caller`)."""

    def __init__(self, resources: Resources) -> None:
        self._database = resources.database
        self._warehouse = resources.warehouse
        self._kinds = resources.job_kinds
        self._watcher = JobWatcher(resources.database, resources.bells.ended)
        self._mark = WarehouseMark(resources)

    def get(self, realm: Scope | Caller, job_id: str) -> Job:
        caller, tenant_id, sees_all = _realm(realm)
        with self._database.read() as connection:
            job = jobs.find(connection, tenant_id, job_id)
        if job is None or job.state == JobState.PREPARING or not (sees_all or job.owner == caller.key):
            raise NotFoundError(f"Job does not exist: {job_id}")
        return self._as_seen_by(caller, job)

    def list(self, realm: Scope | Caller, page: PageRequest, state: str | None) -> Page[Job]:
        caller, tenant_id, sees_all = _realm(realm)
        with self._database.read() as connection:
            found = jobs.list_all(
                connection, tenant_id, page, owner=None if sees_all else caller.key, state=state
            )
        return Page([self._as_seen_by(caller, job) for job in found.items], found.next_key)

    def list_for(self, caller: Caller, target_id: str, page: PageRequest) -> Page[Job]:
        """The jobs that span tenants, and work on one template or source."""
        owner = None if caller.has(Permission.OPERATE) else caller.key
        with self._database.read() as connection:
            found = jobs.list_all(connection, None, page, owner=owner, state=None, target_id=target_id)
        return Page([self._as_seen_by(caller, job) for job in found.items], found.next_key)

    def wait(self, realm: Scope | Caller, job: Job, seconds: float) -> Job:
        deadline = time.monotonic() + seconds
        # A bell also rings for an attempt that failed, and is to be made again.
        while job.state in UNFINISHED and (left := deadline - time.monotonic()) > 0:
            self._watcher.wait(job.id, left, rings=job.lane == Lane.QUERY)
            job = self.get(realm, job.id)
        return job

    def cancel(self, realm: Scope | Caller, job_id: str) -> Job:
        """A job that has finished stays as it is, and the answer shows how it ended."""
        caller, tenant_id, _ = _realm(realm)
        job = self.get(realm, job_id)
        if job.owner != caller.key:
            caller.require(Permission.ADMINISTER)
        with self._database.write() as connection:
            if (cancelled := cancel_job(connection, job, self._kinds)) is None:
                raise ConflictError(
                    "The job has committed and is about to finish, so it cannot be cancelled."
                )
            if job.state in UNFINISHED and cancelled.state == JobState.CANCELLED:
                audit.append_with_receipt(connection, caller, tenant_id, "job.cancel", job.id, kind=job.kind)
        if isinstance(realm, Scope) and cancelled.staged_bytes and cancelled.attempts == 0:
            # Its upload no longer counts against the quota, so it must not wait for a worker to delete it.
            with suppress(LakewardError):
                folder = realm.tenant.job_folder(job.id)
                if self._mark.was_alone():
                    self._warehouse.store(realm.tenant, folder).delete_folder(folder)
        return self._as_seen_by(caller, cancelled)

    def _as_seen_by(self, caller: Caller, job: Job) -> Job:
        """An error from Spark may quote a row, and a provisioner sees every job but no rows."""
        if job.error is None or job.state == JobState.CANCELLED:
            return job
        kind = self._kinds.of(job)
        if job.owner == caller.key or caller.has(Permission.READ) or (kind and not kind.needs_spark):
            return job
        return replace(
            job, error={"class": job.error["class"], "message": "It failed. Only a reader is told why."}
        )
