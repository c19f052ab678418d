"""Runs the jobs that need no Spark, and the periodic tasks.

It has a process of its own, so that it neither waits for a JVM nor ends with one.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from threading import Event, Thread

import structlog

from catalog_store.hooks import PeriodicTask
from catalog_store.jobs.queue import Claim
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import LakewardError, StorageFullError
from catalog_store.model.records import Lane
from catalog_store.services import Catalog
from catalog_store.storage.disk_space import is_out_of_room
from engine import job_loop
from engine.handlers import BaseJobContext, Handler, Handlers
from engine.job_loop import survive
from engine.jobs.housekeeper_handlers import HANDLERS

_EXPIRE_SECONDS = 300.0

log = structlog.get_logger()


class Housekeeper:
    def __init__(
        self, catalog: Catalog, stop: Event, handlers: Sequence[Handler[BaseJobContext]] = HANDLERS
    ) -> None:
        self._catalog = catalog
        self._queue = catalog.job_queue
        self._stop = stop
        self._handlers = Handlers(handlers, catalog.resources.job_kinds, with_spark=False)
        self._running: set[BaseJobContext] = set()
        self._job_ended = Event()

    def run(self) -> None:
        """Keep the jobs' leases until told to stop, and then hand the jobs back."""
        self._start_slots()
        job_loop.start_cleaning(self._catalog, self._job_ended, self._stop)
        for task in self._periodic_tasks():
            Thread(target=self._repeat, args=(task,), daemon=True).start()
        log.debug("housekeeper ready")
        while not self._stop.wait(job_loop.HEARTBEAT_SECONDS):
            for context in self._running.copy():
                survive("heartbeat", partial(self._heartbeat, context))
        self._hand_back()

    def _start_slots(self) -> None:
        settings = self._catalog.settings
        slots = job_loop.slots_by_lane(settings)
        # For vacuums: one more than the scheduler fills, in case someone asks for one.
        slots[Lane.QUERY] = max(1, settings.maintenance_jobs) + 1
        for lane, kinds in self._handlers.kinds_by_lane().items():
            job_loop.start_slots(
                slots[lane], partial(self._queue.claim, lane, kinds), self._serve, self._stop
            )

    def _periodic_tasks(self) -> list[PeriodicTask]:
        lease_seconds = self._catalog.settings.job_lease_seconds
        return [
            PeriodicTask("recovery", lease_seconds / 6, lambda _now: self._queue.recover_lapsed()),
            PeriodicTask("expiry", _EXPIRE_SECONDS, self._catalog.cleanup.expire),
            *self._catalog.resources.hooks.periodic_tasks,
        ]

    def _repeat(self, task: PeriodicTask) -> None:
        while not self._stop.is_set():
            survive(task.name, partial(task.run, now_ms()))
            self._stop.wait(task.every_seconds)

    def _serve(self, claim: Claim) -> None:
        context = BaseJobContext(self._catalog, claim)
        self._running.add(context)
        with job_loop.logging_for(claim):
            survive("job", partial(self._execute, context))
        self._running.discard(context)
        self._job_ended.set()

    def _execute(self, context: BaseJobContext) -> None:
        started = time.monotonic()
        try:
            result = self._handlers.run(context)
            # A job that was stopped returns early, and its result is not the whole.
            if not context.stopped.is_set():
                self._queue.succeed(context.claim, result)
                log.info("job ended", seconds=round(time.monotonic() - started, 3))
        except Exception as error:
            if not context.stopped.is_set():
                job_loop.fail_attempt(context, error, _explain(error), patient=context.is_patient)

    def _heartbeat(self, context: BaseJobContext) -> None:
        if not context.stopped.is_set() and not self._queue.renew(context.claim.lease, context.progress):
            context.stopped.set()

    def _hand_back(self) -> None:
        """Queue the running jobs again, so that the next housekeeper need not wait for their leases to run out."""
        running = self._running.copy()
        for context in running:
            context.stopped.set()
        with suppress(LakewardError):
            for context in running:
                self._queue.release(context.claim)


def _explain(error: Exception) -> LakewardError:
    if isinstance(error, LakewardError):
        return error
    if isinstance(error, OSError) and is_out_of_room(error):
        return StorageFullError.of("the worker's temporary folder")
    return LakewardError("The job failed. The worker's log has the cause, under the job's id.")
