"""Runs the jobs that need Spark on one warm JVM, until it is told to stop or the JVM must be replaced."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from threading import Event, Thread

import structlog
from py4j.protocol import Py4JError, Py4JJavaError

from catalog_store.formats.base import NeedsSparkError
from catalog_store.jobs.store.job_turns import Ring
from catalog_store.model.errors import (
    JobTimeoutError,
    LakewardError,
    SparkStoppedError,
    TooLargeError,
)
from catalog_store.model.records import Lane, new_id
from catalog_store.services import Catalog
from engine import job_loop
from engine.admission import Admission, Ticket
from engine.context import JobContext
from engine.handlers import Handler, Handlers
from engine.job_loop import HEARTBEAT_SECONDS, IDLE_POLL_SECONDS, survive
from engine.jobs.spark_handlers import HANDLERS
from engine.shared_slots import SharedSlots
from engine.spark import failures
from engine.spark.patterns import PatternWatch
from engine.spark.session import Spark
from engine.spark.sharing import SharedSparkJobs

# A JVM that answers nothing for so long is taken for dead, since its jobs' leases would last for ever.
_SILENT_SECONDS = 300.0
# How long a job that is to run alone waits for the tasks of failed jobs, which hold memory until they end.
_LEFTOVER_TASKS_SECONDS = 10.0

log = structlog.get_logger()


@dataclass
class _Running:
    context: JobContext
    ticket: Ticket
    # None while it waits to run alone.
    started: float | None = None
    progress: float = 0
    is_cancelled: bool = False
    renewed: float = field(default_factory=time.monotonic)
    returned: Event = field(default_factory=Event)


class Worker:
    def __init__(
        self, catalog: Catalog, spark: Spark, stop: Event, handlers: Sequence[Handler[JobContext]] = HANDLERS
    ) -> None:
        self._catalog = catalog
        self._queue = catalog.job_queue
        self._spark = spark
        self._stop = stop
        self._handlers = Handlers(handlers, catalog.resources.job_kinds, with_spark=True)
        self._id = new_id()
        self._running: dict[str, _Running] = {}
        self._admission = Admission()
        self._sharing = SharedSparkJobs(spark)
        write_kinds = self._handlers.kinds_by_lane()[Lane.WRITE]
        self._shared_slots = SharedSlots(self._queue, catalog.settings.shared_slots, write_kinds)
        self._patterns = PatternWatch(spark)
        self._job_ended = Event()
        self._spark_answered = time.monotonic()
        self._memory_ran_out = float("-inf")

    def run(self) -> None:
        """Keep the jobs' leases. This thread never calls the JVM, which may be slow to answer."""
        settings = self._catalog.settings
        self._start_slots()
        Thread(target=self._watch_spark, daemon=True).start()
        job_loop.start_cleaning(self._catalog, self._job_ended, self._stop)
        log.info("worker ready", worker_id=self._id)
        announced = 0.0
        while self._spark.alive and not self._stop.is_set():
            for running in list(self._running.values()):
                survive("heartbeat", partial(self._heartbeat, running))
            if time.monotonic() - announced > settings.job_lease_seconds / 6:
                announced = time.monotonic()
                survive(
                    "announce", partial(self._queue.announce, self._id, lacks_python=self._shares() is False)
                )
            if time.monotonic() - self._spark_answered > _SILENT_SECONDS:
                self._give_up_on_spark("it does not answer")
            self._stop.wait(HEARTBEAT_SECONDS)
        self._hand_back()

    def _start_slots(self) -> None:
        slots = job_loop.slots_by_lane(self._catalog.settings)
        for lane, kinds in self._handlers.kinds_by_lane().items():
            bell = self._catalog.resources.bells.queued if lane == Lane.QUERY else None
            job_loop.start_slots(
                slots[lane], partial(self._admit, lane, kinds), self._serve, self._stop, bell
            )
        self._sharing.start()
        job_loop.start_slots(self._shared_slots.count, self._admit_shared, self._serve, self._stop)

    def _shares(self) -> bool | None:
        """Return whether small jobs share Spark jobs here, or None until the executors have been tried."""
        is_available = self._sharing.is_available
        return is_available.result() if is_available.done() else None

    def _admit(self, lane: Lane, kinds: Sequence[str]) -> Ticket | None:
        if self._shares() is False:
            claim = partial(self._queue.claim, lane, kinds)
        else:
            claim = partial(self._queue.claim_from, Ring(lane), kinds)
        return self._admission.admit(claim) if self._spark.alive else None

    def _admit_shared(self) -> Ticket | None:
        return (
            self._admission.admit(self._shared_slots.claim) if self._shares() and self._spark.alive else None
        )

    def _serve(self, ticket: Ticket) -> None:
        with job_loop.logging_for(ticket.claim):
            survive("job", partial(self._execute, ticket))
        self._admission.leave(ticket)
        if ticket.claim.job.shared_bytes is not None:
            self._shared_slots.release(ticket.claim)

    def _execute(self, ticket: Ticket) -> None:
        claim = ticket.claim
        context = JobContext(self._catalog, self._spark, self._sharing, claim)
        running = self._running[context.group] = _Running(context, ticket)
        try:
            if ticket.is_suspect:
                self._wait_to_be_alone(ticket)
            running.started = time.monotonic()
            result = self._handlers.run(context)
            self._queue.succeed(claim, result, context.small_rows)
            context.has_succeeded = True
            log.info("job ended", seconds=round(time.monotonic() - running.started, 3))
        except Exception as error:
            if context.is_shared and isinstance(error, NeedsSparkError):
                log.info("job needs a Spark job of its own", reason=str(error))
                self._queue.unshare(claim)
            else:
                self._report(running, error)
        finally:
            running.returned.set()
            # Without a JVM the job stays listed, for `_hand_back` to answer for.
            if self._spark.alive:
                del self._running[context.group]
                self._job_ended.set()
                with context.cleanups:
                    # Its other tasks may have outlived it.
                    may_linger = context.has_pattern or context.runs_users_sql
                    if may_linger or context.stopped.is_set():
                        self._cancel(running)

    def _wait_to_be_alone(self, ticket: Ticket) -> None:
        self._admission.wait_for_turn(ticket)
        deadline = time.monotonic() + _LEFTOVER_TASKS_SECONDS
        while not ticket.had_company and time.monotonic() < deadline:
            if all(thread.stage is None for thread in self._spark.busy_threads()):
                return
            time.sleep(IDLE_POLL_SECONDS)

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
            explained = _spark_stopped()
            may_be_anothers = True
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
        patient = context.is_patient and not may_be_anothers
        job_loop.fail_attempt(context, error, context.diagnose(explained), patient=patient, causes=chain)

    def _explain(self, running: _Running, error: Exception) -> tuple[LakewardError, bool]:
        """Return what a failure means, and whether another job's use of the JVM may have caused it."""
        explained = failures.explain(error)
        if isinstance(error, LakewardError):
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
        # Shared jobs are many and short, and have nothing to interrupt, so only their leases matter.
        if (
            context.is_shared
            and time.monotonic() - running.renewed < self._catalog.settings.job_lease_seconds / 6
        ):
            return
        running.renewed = time.monotonic()
        if context.time_limit and running.started and time.monotonic() - running.started > context.time_limit:
            message = f"The job ran past {context.time_limit:g} seconds: narrow it, or simplify its pattern."
            self._queue.fail(context.claim, JobTimeoutError(message), again=False)
        if not self._queue.renew(context.claim.lease, max(running.progress, context.progress)):
            context.stopped.set()

    def _watch_spark(self) -> None:
        while not self._stop.wait(HEARTBEAT_SECONDS):
            survive("watching Spark", self._look_at_spark)

    def _look_at_spark(self) -> None:
        if self._spark.has_shut_down():
            self._give_up_on_spark("it has shut down")
            return
        self._spark_answered = time.monotonic()
        for running in list(self._running.values()):
            context = running.context
            if context.is_shared:
                continue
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
        if running.context.has_pattern or running.context.runs_users_sql:
            self._patterns.add(stages, running.returned, is_sql=running.context.runs_users_sql)

    def _give_up_on_spark(self, reason: str) -> None:
        """End a JVM that can run no more jobs, which `_hand_back` then treats as any other crash."""
        log.warning("Spark is replaced", reason=reason)
        self._spark.kill()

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
                # A shared job holds next to nothing in the JVM.
                may_be_the_cause = crashed and job.started is not None and not job.context.is_shared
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
