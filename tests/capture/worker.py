"""Plays the worker's part in a flush, with no Spark."""

from catalog_store.capture.model.records import FlushOutcome, first_events
from catalog_store.capture.rows.flush_events import FlushEvents
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import UnavailableError
from catalog_store.model.records import Lane


class Worker:
    def __init__(self, api):
        self.capture, self.queue = api.catalog.capture, api.catalog.job_queue

    def claim(self, seconds_later=0):
        self.capture.scheduler.run(now_ms() + seconds_later * 1000)
        return self.queue.claim(Lane.WRITE)

    def read(self, claim):
        parameters = claim.parameters
        stream, parts = self.capture.flushes.read(
            claim.scope, parameters["stream_id"], parameters["positions"]
        )
        return stream, first_events(parts, parameters["events"])

    def stage(self, claim, *, refused=(), memories=()):
        stream, parts = self.read(claim)
        arrivals = FlushEvents(parts)
        for index in refused:
            arrivals.refuse(index, "It does not fit.", "id")
        outcome = FlushOutcome(
            claim.job.entry_id or stream.id,
            [part.position for part in parts],
            arrivals.refusals(),
            list(memories),
            len(parts[-1].events),
        )
        self.capture.flushes.stage(claim.scope, stream, outcome)

    def finish(self, claim, **outcome):
        self.stage(claim, **outcome)
        self.capture.flushes.finish(claim.scope)
        self.queue.succeed(claim, {})
        self.capture.scheduler.run(now_ms())

    def fail(self, claim, error=None):
        self.queue.fail(claim, error or UnavailableError("The storage is down."), again=False)
        self.capture.scheduler.run(now_ms())


def buffered(tenant):
    return tenant.get("/status")["buffer"]["eventCount"]
