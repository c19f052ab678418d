"""Claims jobs and runs them on one warm Spark, until it is told to stop or its JVM must be replaced."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event, Lock, Thread

import structlog

from catalog_store.model.clock import now_ms
from catalog_store.model.errors import JobTimeoutError, LakewardError, UnavailableError
from catalog_store.model.records import Lane, new_id
from catalog_store.services.catalog import Catalog
from catalog_store.services.hooks import Chore
from catalog_store.services.job_queue import Claim
from engine import capture, failures, feed, fleet, jobs, maintenance, tenancy
from engine.context import JobContext
from engine.spark import Spark

_BUSY_POLL_SECONDS = 0.02
_IDLE_POLL_SECONDS = 0.2
_HEARTBEAT_SECONDS = 1.0
_CLEAN_SECONDS = 30.0
_EXPIRE_SECONDS = 300.0
# How long a cancelled task gets to end. Java cannot interrupt a pattern that is being matched.
_STUCK_SECONDS = 5.0

_HANDLERS = {
    kind: run
    for area in (jobs, capture, feed, maintenance, tenancy, fleet)
    for kind, run in area.HANDLERS.items()
}

log = structlog.get_logger()


@dataclass
class _Running:
    context: JobContext
    started: float = field(default_factory=time.monotonic)
    progress: float = 0


class Worker:
    def __init__(self, catalog: Catalog, spark: Spark, stop: Event) -> None:
        self._catalog, self._queue, self._spark, self._stop = catalog, catalog.job_queue, spark, stop
        self._id = new_id()
        self._running: dict[str, _Running] = {}
        # When each job that matched a pattern ended, and its stages, whose tasks may have outlived it.
        self._to_watch: list[tuple[float, set[int]]] = []
        self._job_ended = Event()

    def run(self) -> None:
        settings = self._catalog.settings
        for lane in Lane:
            turn = Lock()
            for _ in range(getattr(settings, f"{lane}_slots", 1)):
                Thread(target=self._serve, args=(lane, turn), daemon=True).start()
        Thread(target=self._keep_house, daemon=True).start()
        for chore in self._catalog.resources.hooks.chores:
            Thread(target=self._repeat, args=(chore,), daemon=True).start()
        log.info("worker ready", worker_id=self._id)
        announced = 0.0
        while self._spark.alive and not self._stop.is_set():
            if time.monotonic() - announced > settings.job_lease_seconds / 6:
                announced = time.monotonic()
                _survive("announce", self._announce)
            _survive("heartbeat", self._heartbeat)
            self._stop.wait(_HEARTBEAT_SECONDS)
        self._hand_back()

    def _announce(self) -> None:
        self._queue.announce(self._id)
        self._queue.recover_lapsed()

    def _serve(self, lane: Lane, turn: Lock) -> None:
        # Threads are kept, since each has a twin in the JVM. One at a time asks the database.
        while not self._stop.is_set():
            with turn:
                claim = self._next_claim(lane)
            if claim is not None:
                with structlog.contextvars.bound_contextvars(job_id=claim.job.id, kind=claim.job.kind):
                    _survive("job", lambda: self._execute(claim))  # noqa: B023

    def _next_claim(self, lane: Lane) -> Claim | None:
        idle_since = time.monotonic()
        while not self._stop.is_set():
            try:
                if claim := self._queue.claim(lane):
                    return claim
                # Jobs come in runs, so a lane asks often after one, and less the longer it has been idle.
                time.sleep(
                    min(_BUSY_POLL_SECONDS + (time.monotonic() - idle_since) / 100, _IDLE_POLL_SECONDS)
                )
            except LakewardError:
                self._stop.wait(_HEARTBEAT_SECONDS)
        return None

    def _execute(self, claim: Claim) -> None:
        context = JobContext(self._catalog, self._spark, claim)
        running = self._running[context.group] = _Running(context)
        try:
            self._queue.succeed(claim, _HANDLERS[claim.job.kind](context))
            log.info("job ended", seconds=round(time.monotonic() - running.started, 3))
        except Exception as error:
            self._report(context, error)
        finally:
            # Without a JVM the job stays listed, for `_hand_back` to answer for.
            if self._spark.alive:
                del self._running[context.group]
                self._job_ended.set()
                if context.has_pattern:
                    self._to_watch.append((time.monotonic(), self._spark.cancel(context.group)))
                context.cleanups.close()

    def _report(self, context: JobContext, error: Exception) -> None:
        # If the JVM is dying, give it a moment: `_hand_back` then answers for all its jobs.
        if context.stopped.is_set() or (
            not isinstance(error, LakewardError) and not self._spark.survives(0.2)
        ):
            return
        explained = context.diagnose(failures.explain(error))
        unexplained = type(explained) is LakewardError or isinstance(explained, UnavailableError)
        # Any other failure is the caller's, and its message may quote the tenant's data.
        detail = {"causes": failures.causes(error), "exc_info": error} if unexplained else {}
        log.warning("job failed", type=explained.type_name, **detail)
        again = isinstance(explained, UnavailableError)
        self._queue.fail(context.claim, explained, again=again, patient=context.is_patient)

    def _heartbeat(self) -> None:
        for running in list(self._running.values()):
            context = running.context
            if context.stopped.is_set():
                continue
            running.progress = max(running.progress, context.progress or self._spark.progress(context.group))
            if context.time_limit and time.monotonic() - running.started > context.time_limit:
                message = (
                    f"The job ran past {context.time_limit:g} seconds: narrow it, or simplify its pattern."
                )
                self._queue.fail(context.claim, JobTimeoutError(message), again=False)
            if not self._queue.renew(context.claim.lease, running.progress):
                context.stopped.set()
                self._spark.cancel(context.group)
        while self._to_watch and time.monotonic() - self._to_watch[0][0] > _STUCK_SECONDS:
            if self._to_watch.pop(0)[1] & self._spark.stages_running_here():
                log.warning("a pattern is still running after its job, so Spark is replaced")
                self._stop.set()

    def _keep_house(self) -> None:
        expired = -_EXPIRE_SECONDS
        while not self._stop.is_set():
            self._job_ended.clear()
            _survive("cleaning", lambda: self._catalog.housekeeping.clean_jobs(now_ms()))
            if time.monotonic() - expired > _EXPIRE_SECONDS:
                expired = time.monotonic()
                _survive("expiry", lambda: self._catalog.housekeeping.expire(now_ms()))
            self._job_ended.wait(_CLEAN_SECONDS)
            self._stop.wait(_HEARTBEAT_SECONDS)

    def _repeat(self, chore: Chore) -> None:
        while not self._stop.is_set():
            _survive(chore.name, lambda: chore.run(now_ms()))
            self._stop.wait(chore.every_seconds)

    def _hand_back(self) -> None:
        """So that the next worker need not wait for these leases to run out."""
        crashed = not self._spark.alive
        self._stop.set()
        running = list(self._running.values())
        for job in running:
            job.context.stopped.set()
        self._spark.kill()
        with suppress(LakewardError):
            for job in running:
                if crashed:
                    # It counts as an attempt, since the job may be what brought Spark down.
                    self._queue.fail(
                        job.context.claim,
                        UnavailableError("Spark stopped while it ran this job."),
                        again=True,
                    )
                else:
                    self._queue.release(job.context.claim)
            self._queue.retire(self._id)
        log.info("worker stopped", crashed=crashed)


def _survive(task: str, action: Callable[[], None]) -> None:
    """A worker outlasts an outage of the database or the storage, and goes on when it ends."""
    try:
        action()
    except Exception as error:
        log.warning(f"{task} failed", cause=str(error)[:2000])
