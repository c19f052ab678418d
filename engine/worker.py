"""Claims jobs and runs them on one warm Spark, until it is told to stop or its JVM must be replaced."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from threading import Event, Lock, Thread

import structlog
from py4j.protocol import Py4JError, Py4JJavaError

from catalog_store.hooks import PeriodicTask
from catalog_store.jobs.queue import Claim
from catalog_store.maintenance.model.policy import VACUUM
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import (
    JobTimeoutError,
    LakewardError,
    SparkStoppedError,
    TooLargeError,
    UnavailableError,
)
from catalog_store.model.records import Lane, new_id
from catalog_store.services import Catalog
from engine.admission import Admission, Ticket
from engine.context import JobContext
from engine.jobs import housekeeper_handlers, spark_handlers
from engine.spark import failures
from engine.spark.patterns import PatternWatch
from engine.spark.session import Spark

_BUSY_POLL_SECONDS = 0.02
_IDLE_POLL_SECONDS = 0.2
_HEARTBEAT_SECONDS = 1.0
_CLEAN_SECONDS = 30.0
_EXPIRE_SECONDS = 300.0
# A JVM that answers nothing for so long is taken for dead, since its jobs' leases would last for ever.
_SILENT_SECONDS = 300.0
# How long a job that is to run alone waits for the tasks of failed jobs, which hold memory until they end.
_LEFTOVER_TASKS_SECONDS = 10.0

_HANDLERS = {one.kind.name: one.run for one in spark_handlers.HANDLERS} | {
    one.kind.name: one.run for one in housekeeper_handlers.HANDLERS
}

log = structlog.get_logger()


@dataclass
class _Running:
    context: JobContext
    ticket: Ticket
    # None while it waits to run alone.
    started: float | None = None
    progress: float = 0
    is_cancelled: bool = False
    returned: Event = field(default_factory=Event)


class Worker:
    def __init__(self, catalog: Catalog, spark: Spark, stop: Event) -> None:
        self._catalog = catalog
        self._queue = catalog.job_queue
        self._spark = spark
        self._stop = stop
        self._id = new_id()
        self._running: dict[str, _Running] = {}
        self._admission = Admission()
        self._patterns = PatternWatch(spark)
        self._job_ended = Event()
        self._spark_answered = time.monotonic()
        self._memory_ran_out = float("-inf")

    def run(self) -> None:
        """Keep the jobs' leases. This thread never calls the JVM, which may be slow to answer."""
        settings = self._catalog.settings
        self._start_slots()
        Thread(target=self._watch_spark, daemon=True).start()
        Thread(target=self._keep_house, daemon=True).start()
        for task in self._catalog.resources.hooks.periodic_tasks:
            Thread(target=self._repeat, args=(task,), daemon=True).start()
        log.info("worker ready", worker_id=self._id)
        announced = 0.0
        while self._spark.alive and not self._stop.is_set():
            for running in list(self._running.values()):
                _survive("heartbeat", partial(self._heartbeat, running))
            if time.monotonic() - announced > settings.job_lease_seconds / 6:
                announced = time.monotonic()
                _survive("announce", self._announce)
            if time.monotonic() - self._spark_answered > _SILENT_SECONDS:
                self._give_up_on_spark("it does not answer")
            self._stop.wait(_HEARTBEAT_SECONDS)
        self._hand_back()

    def _start_slots(self) -> None:
        settings = self._catalog.settings
        claim = self._queue.claim
        pools = [
            (settings.query_slots, partial(claim, Lane.QUERY, except_kind=VACUUM)),
            # One more than the scheduler fills, for a vacuum that someone asks for.
            (max(1, settings.maintenance_jobs) + 1, partial(claim, Lane.QUERY, only_kind=VACUUM)),
            (settings.write_slots, partial(claim, Lane.WRITE)),
            (settings.fleet_slots, partial(claim, Lane.FLEET)),
            (1, partial(claim, Lane.CATALOG)),
        ]
        for slots, claim_next in pools:
            turn = Lock()
            for _ in range(slots):
                Thread(target=self._serve, args=(claim_next, turn), daemon=True).start()

    def _announce(self) -> None:
        self._queue.announce(self._id)
        self._queue.recover_lapsed()

    def _serve(self, claim_next: Callable[[], Claim | None], turn: Lock) -> None:
        # Threads are kept, since each has a twin in the JVM. One at a time asks the database.
        while not self._stop.is_set():
            with turn:
                ticket = self._next_ticket(claim_next)
            if ticket is not None:
                job = ticket.claim.job
                with structlog.contextvars.bound_contextvars(job_id=job.id, kind=job.kind):
                    _survive("job", partial(self._execute, ticket))
                self._admission.leave(ticket)

    def _next_ticket(self, claim_next: Callable[[], Claim | None]) -> Ticket | None:
        idle_since = time.monotonic()
        while self._spark.alive and not self._stop.is_set():
            try:
                if ticket := self._admission.admit(claim_next):
                    return ticket
                # Jobs come in runs, so a lane asks often after one, and less the longer it has been idle.
                time.sleep(
                    min(_BUSY_POLL_SECONDS + (time.monotonic() - idle_since) / 100, _IDLE_POLL_SECONDS)
                )
            except LakewardError:
                self._stop.wait(_HEARTBEAT_SECONDS)
        self._stop.wait()
        return None

    def _execute(self, ticket: Ticket) -> None:
        claim = ticket.claim
        context = JobContext(self._catalog, self._spark, claim)
        running = self._running[context.group] = _Running(context, ticket)
        try:
            if ticket.is_suspect:
                self._wait_to_be_alone(ticket)
            running.started = time.monotonic()
            self._queue.succeed(claim, _HANDLERS[claim.job.kind](context))
            log.info("job ended", seconds=round(time.monotonic() - running.started, 3))
        except Exception as error:
            self._report(running, error)
        finally:
            running.returned.set()
            # Without a JVM the job stays listed, for `_hand_back` to answer for.
            if self._spark.alive:
                del self._running[context.group]
                self._job_ended.set()
                with context.cleanups:
                    # Its other tasks may have outlived it.
                    if context.has_pattern or context.stopped.is_set():
                        self._cancel(running)

    def _wait_to_be_alone(self, ticket: Ticket) -> None:
        self._admission.wait_for_turn(ticket)
        deadline = time.monotonic() + _LEFTOVER_TASKS_SECONDS
        while not ticket.had_company and time.monotonic() < deadline:
            if all(thread.stage is None for thread in self._spark.busy_threads()):
                return
            time.sleep(_IDLE_POLL_SECONDS)

    def _report(self, running: _Running, error: Exception) -> None:
        context = running.context
        # If the JVM is dying, give it a moment: `_hand_back` then answers for all its jobs.
        if context.stopped.is_set() or (
            not isinstance(error, LakewardError) and not self._spark.survives(0.2)
        ):
            return
        try:
            explained, may_be_anothers = self._explain(running, error)
            chain = failures.causes(error)
        except Py4JError:
            # The JVM cannot even say what went wrong.
            explained, may_be_anothers = _spark_stopped(), True
            chain = []
        if not self._spark.alive:
            return
        if may_be_anothers:
            context.stopped.set()
            self._queue.suspect(context.claim)
            if running.ticket.had_company or not running.ticket.is_suspect:
                log.warning("job will run again, alone", type=explained.type_name)
                self._queue.release(context.claim)
                return
        explained = context.diagnose(explained)
        unexplained = type(explained) is LakewardError or isinstance(explained, UnavailableError)
        # Any other failure is the caller's, and its message may quote the tenant's data.
        detail = {"causes": chain, "exc_info": error} if unexplained else {}
        log.warning("job failed", type=explained.type_name, **detail)
        again = isinstance(explained, UnavailableError)
        patient = context.is_patient and not may_be_anothers
        self._queue.fail(context.claim, explained, again=again, patient=patient)

    def _explain(self, running: _Running, error: Exception) -> tuple[LakewardError, bool]:
        """Return what a failure means, and whether another job's use of the JVM may have caused it."""
        explained = failures.explain(error)
        if isinstance(error, LakewardError) or not running.ticket.uses_spark:
            return explained, False
        if failures.has_broken_a_class(error):
            self._give_up_on_spark("a class failed to load")
        elif self._spark.has_shut_down():
            self._give_up_on_spark("it has shut down")
        if isinstance(explained, TooLargeError) and failures.is_out_of_memory(error):
            self._memory_ran_out = time.monotonic()
            return explained, True
        # A full heap also breaks things that do not say why, such as the connection to the JVM.
        lost_connection = isinstance(error, Py4JError) and not isinstance(error, Py4JJavaError)
        heap_was_full = self._memory_ran_out >= (running.started or 0)
        return explained, type(explained) is LakewardError and (lost_connection or heap_was_full)

    def _heartbeat(self, running: _Running) -> None:
        context = running.context
        if running.is_cancelled:
            return
        if context.time_limit and running.started and time.monotonic() - running.started > context.time_limit:
            message = f"The job ran past {context.time_limit:g} seconds: narrow it, or simplify its pattern."
            self._queue.fail(context.claim, JobTimeoutError(message), again=False)
        if not self._queue.renew(context.claim.lease, max(running.progress, context.progress)):
            context.stopped.set()

    def _watch_spark(self) -> None:
        while not self._stop.wait(_HEARTBEAT_SECONDS):
            _survive("watching Spark", self._look_at_spark)

    def _look_at_spark(self) -> None:
        if self._spark.has_shut_down():
            self._give_up_on_spark("it has shut down")
            return
        self._spark_answered = time.monotonic()
        for running in list(self._running.values()):
            context = running.context
            if not context.stopped.is_set():
                progress = context.progress or self._spark.progress(context.group)
                running.progress = max(running.progress, progress)
            elif not running.is_cancelled:
                self._cancel(running)
        if self._patterns.has_runaway():
            log.warning("a pattern is still running after its job, so Spark is replaced")
            self._stop.set()

    def _cancel(self, running: _Running) -> None:
        stages = self._spark.cancel(running.context.group)
        running.is_cancelled = True
        if running.context.has_pattern:
            self._patterns.add(stages, running.returned)

    def _give_up_on_spark(self, reason: str) -> None:
        """End a JVM that can run no more jobs, which `_hand_back` then treats as any other crash."""
        log.warning("Spark is replaced", reason=reason)
        self._spark.kill()

    def _keep_house(self) -> None:
        expired = -_EXPIRE_SECONDS
        while not self._stop.is_set():
            self._job_ended.clear()
            _survive("cleaning", lambda: self._catalog.cleanup.clean_jobs(now_ms()))
            if time.monotonic() - expired > _EXPIRE_SECONDS:
                expired = time.monotonic()
                _survive("expiry", lambda: self._catalog.cleanup.expire(now_ms()))
            self._job_ended.wait(_CLEAN_SECONDS)
            self._stop.wait(_HEARTBEAT_SECONDS)

    def _repeat(self, task: PeriodicTask) -> None:
        while not self._stop.is_set():
            _survive(task.name, lambda: task.run(now_ms()))
            self._stop.wait(task.every_seconds)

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
                claim = job.context.claim
                may_be_the_cause = crashed and job.ticket.uses_spark and job.started is not None
                if may_be_the_cause:
                    self._queue.suspect(claim)
                if may_be_the_cause and not job.ticket.had_company:
                    self._queue.fail(claim, _spark_stopped(), again=True)
                else:
                    self._queue.release(claim)
            self._queue.retire(self._id)
        log.info("worker stopped", crashed=crashed)


def _spark_stopped() -> SparkStoppedError:
    return SparkStoppedError("Spark stopped while it ran this job.")


def _survive(task: str, action: Callable[[], None]) -> None:
    """A worker outlasts an outage of the database or the storage, and goes on when it ends."""
    try:
        action()
    except Exception as error:
        log.warning(f"{task} failed", cause=str(error)[:2000])
