"""The workers' side of the job queue: claiming, leases and endings."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import cycle
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from catalog_store.access.authentication import digest_of, new_secret
from catalog_store.access.store import principals, tenants
from catalog_store.jobs.reuse import finish_equal_jobs
from catalog_store.jobs.service import note_failure
from catalog_store.jobs.store import job_turns, jobs
from catalog_store.jobs.store.job_turns import Ring
from catalog_store.model import exact_json
from catalog_store.model.access import Caller, JobLease, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import LakewardError, NoSuchTenantError, UnavailableError
from catalog_store.model.records import Job, JobState, Lane, Tenant
from catalog_store.resources import Resources

# Spark sends a job's token as this user's password. Iceberg's OAuth client would leave a shutdown hook behind
# for every job, and each hook would keep that job's session in memory.
JOB_USER = "job"
_PAUSE_SECONDS = (1, 4, 15)
# The step that counts a job's `Claim.suspicions`.
_SUSPECTED = "suspected"


@dataclass(frozen=True, slots=True)
class Claim:
    """One attempt at a job. Its token works under /v1 for as long as its lease does."""

    job: Job
    parameters: Mapping[str, Any]
    tenant: Tenant | None
    token: str = field(repr=False)
    # How often the worker ran out of memory, or died, while it ran this job. If it ever did, the job runs alone.
    suspicions: int = 0

    @property
    def lease(self) -> JobLease:
        return _lease_of(self.job)

    @property
    def scope(self) -> Scope:
        if self.tenant is None or self.tenant.dropped_at is not None:
            raise NoSuchTenantError("The job's tenant has been dropped.")
        return Scope(Caller.for_job(self.lease, self.job.actor, self.tenant.id), self.tenant)


def _lease_of(job: Job) -> JobLease:
    return JobLease(job.id, job.attempts, job.entry_id, job.lane == Lane.WRITE)


class JobQueue:
    def __init__(self, resources: Resources, finish_commit: Callable[[str, JobLease], None]) -> None:
        """`finish_commit` settles a commit that is on its way to a table's log."""
        self._database = resources.database
        self._settings = resources.settings
        self._bells = resources.bells
        self._kinds = resources.job_kinds
        self._finish_commit = finish_commit
        self._lease_ms = int(resources.settings.job_lease_seconds * 1000)
        self._ring_orders = cycle([(False, True), (True, False)])

    def claim(self, lane: Lane, kinds: Collection[str] | None = None) -> Claim | None:
        """Start a lane's next job of these kinds, by default of any that this release can run. Others stay queued.

        The job gets a Spark job of its own, even if it could have shared one.
        """
        if kinds is None:
            kinds = [kind.name for kind in self._kinds if kind.has_handler]
        for is_shared in next(self._ring_orders) if lane == Lane.WRITE else [False]:
            if claim := self._claim(Ring(lane, is_shared), kinds, unshare=is_shared):
                return claim
        return None

    def claim_from(self, ring: Ring, kinds: Collection[str], passing: Collection[str] = ()) -> Claim | None:
        """Start a ring's next job of these kinds, of any tenant but those whose ids are in `passing`."""
        return self._claim(ring, kinds, passing)

    def _claim(
        self, ring: Ring, kinds: Collection[str], passing: Collection[str] = (), *, unshare: bool = False
    ) -> Claim | None:
        with self._database.read() as connection:
            job_id = job_turns.next_in_line(connection, ring, kinds, now=now_ms(), passing=passing)
        if job_id is None:
            return None
        try:
            with self._database.write() as connection:
                now, token = now_ms(), new_secret()
                if (job := jobs.start(connection, job_id, now=now, lease_until=now + self._lease_ms)) is None:
                    return None
                if unshare:
                    job = jobs.update(connection, job.id, shared_bytes=None)
                principals.add_credential(connection, digest_of(token), job_id=job.id, attempt=job.attempts)
                tenant = tenants.find_by_id(connection, job.tenant_id) if job.tenant_id else None
                parameters = exact_json.loads(jobs.parameters(connection, job.id))
                suspicions = _suspicions(connection, job) if job.attempts > 1 else 0
                return Claim(job, parameters, tenant, token, suspicions)
        except IntegrityError:
            # Another worker started a write to the same table first.
            return None

    def refreshed(self, claim: Claim) -> Claim:
        """Return the claim with its tenant as it is now."""
        with self._database.read() as connection:
            return replace(claim, tenant=tenants.find_by_id(connection, str(claim.job.tenant_id)))

    def renew(self, lease: JobLease, progress: float) -> bool:
        """False once the job has been cancelled or its lease has passed."""
        with self._database.write() as connection:
            return jobs.update_leased(
                connection, lease, now_ms(), due_at=now_ms() + self._lease_ms, progress=progress
            )

    def note_result(self, lease: JobLease, result: Mapping[str, Any]) -> None:
        """Before a commit, so that the result is known even if this worker does not outlive the commit."""
        with self._database.write() as connection:
            jobs.update_leased(connection, lease, now_ms(), result=result)

    def note_conflict(self, lease: JobLease) -> None:
        with self._database.write() as connection:
            jobs.count_conflict(connection, lease, now_ms())

    def has_committed(self, lease: JobLease) -> bool:
        self._settle(lease)
        with self._database.read() as connection:
            return jobs.step_outcome(connection, lease.job_id, lease.entry_id) is not None

    def succeed(self, claim: Claim, result: Mapping[str, Any], small_rows: bytes | None = None) -> None:
        with self._database.write() as connection:
            if (job := _lock_held(connection, claim)) is None:
                return
            if small_rows is not None:
                jobs.insert_input(connection, job.id, small_rows)
            others = finish_equal_jobs(connection, _succeed(connection, job, result))
        for ended in (job, *others):
            self._ring_for(ended)

    def fail(self, claim: Claim, error: LakewardError, *, again: bool, patient: bool = False) -> None:
        """`again` is for failures that another attempt may not meet, and a `patient` job waits out an outage."""
        with suppress(LakewardError):
            self._settle(claim.lease)
        with self._database.write() as connection:
            if job := _lock_held(connection, claim):
                self._end_attempt(connection, job, error, again=again, patient=patient)
        self._ring_for(claim.job)

    def release(self, claim: Claim) -> None:
        """Hand a job back for a reason that may be no fault of its own, so that the attempt does not count."""
        with self._database.write() as connection:
            if job := _lock_held(connection, claim):
                jobs.update(connection, job.id, state=JobState.QUEUED, due_at=0, progress=0)

    def unshare(self, claim: Claim) -> None:
        """Hand back a job that has turned out to need a Spark job of its own. It keeps its turn at its table."""
        with self._database.write() as connection:
            if job := _lock_held(connection, claim):
                jobs.update(connection, job.id, state=JobState.QUEUED, due_at=0, shared_bytes=None)

    def suspect(self, claim: Claim) -> None:
        """Have a job's next attempts run alone, since this one may be what brought the worker down."""
        with self._database.write() as connection:
            if job := _lock_held(connection, claim):
                _add_suspicion(connection, job)

    def recover_lapsed(self) -> None:
        with self._database.read() as connection:
            lapsed = jobs.lapsed(connection, now=now_ms())
        for candidate in lapsed:
            with self._database.write() as connection:
                if job := jobs.lock_if_lapsed(connection, candidate, now=now_ms()):
                    # Shared jobs lapse by the dozen, and each suspect keeps all other jobs out while it runs.
                    if job.shared_bytes is None or job.failures:
                        _add_suspicion(connection, job)
                    error = UnavailableError("The worker stopped while it ran this job.")
                    self._end_attempt(connection, job, error, again=True)

    def announce(self, worker_id: str, *, lacks_python: bool = False) -> None:
        with self._database.write() as connection:
            jobs.announce_worker(connection, worker_id, now=now_ms(), lacks_python=lacks_python)

    def retire(self, worker_id: str) -> None:
        with self._database.write() as connection:
            jobs.retire_worker(connection, worker_id)

    def _ring_for(self, job: Job) -> None:
        if job.lane == Lane.QUERY:
            self._bells.ended.ring(job.id)

    def _settle(self, lease: JobLease) -> None:
        with self._database.read() as connection:
            promised = jobs.step_outcome(connection, lease.job_id, jobs.COMMITTING)
        if promised is not None:
            self._finish_commit(promised["tenant_id"], lease)

    def _end_attempt(
        self, connection: Connection, job: Job, error: LakewardError, *, again: bool, patient: bool = False
    ) -> None:
        since = job.outage_since or (now_ms() if patient else None)
        waits = patient and now_ms() - (since or 0) < self._settings.job_outage_seconds * 1000
        failures = job.failures + (not waits)
        if jobs.step_outcome(connection, job.id, job.entry_id) is not None:
            # Whatever went wrong came after the commit.
            _succeed(connection, job, {})
        elif (again and failures < self._settings.job_attempts) or _is_committing(connection, job.id):
            # A commit that is on its way may yet land, so its job cannot fail before that is known.
            due_at = now_ms() + 1000 * _PAUSE_SECONDS[min(job.attempts, len(_PAUSE_SECONDS)) - 1]
            jobs.update(
                connection,
                job.id,
                state=JobState.QUEUED,
                due_at=due_at,
                progress=0,
                error=error.to_record(),
                failures=failures,
                outage_since=since,
            )
        else:
            ending = {"state": JobState.FAILED, "finished_at": now_ms(), "error": error.to_record()}
            note_failure(connection, jobs.update(connection, job.id, **ending))


def _suspicions(connection: Connection, job: Job) -> int:
    outcome = jobs.step_outcome(connection, job.id, _SUSPECTED)
    return outcome["times"] if outcome else 0


def _add_suspicion(connection: Connection, job: Job) -> None:
    times = _suspicions(connection, job) + 1
    jobs.forget_step(connection, job.id, _SUSPECTED)
    jobs.record_step(connection, job.id, _SUSPECTED, {"times": times})


def _is_committing(connection: Connection, job_id: str) -> bool:
    return jobs.step_outcome(connection, job_id, jobs.COMMITTING) is not None


def _lock_held(connection: Connection, claim: Claim) -> Job | None:
    job = jobs.find(connection, claim.job.tenant_id, claim.job.id, lock=True)
    return job if job and job.state == JobState.RUNNING and job.attempts == claim.job.attempts else None


def _succeed(connection: Connection, job: Job, result: Mapping[str, Any]) -> Job:
    committed = jobs.step_outcome(connection, job.id, job.entry_id) or {}
    whole = {**(job.result or {}), **result, **committed, "retries": job.conflicts}
    finished = jobs.update(
        connection,
        job.id,
        state=JobState.SUCCEEDED,
        result=whole,
        error=None,
        progress=1,
        finished_at=now_ms(),
        # A shared job has no folder and no private table.
        cleaned=job.shared_bytes is not None,
    )
    if job.shared_bytes is not None and job.staged_bytes:
        jobs.delete_input(connection, job.id)
    return finished
