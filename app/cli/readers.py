"""Runs a reader for each source that no other worker reads, as a process of its own."""

from threading import Event

from app.cli.supervisor import Child
from catalog_store.capture.sources.postgres.reading.lease import Lease, claim_sources
from catalog_store.resources import Resources
from engine.job_loop import survive

_POLL_SECONDS = 0.5


class Readers:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._running: dict[Lease, Child] = {}

    def run(self, stop: Event) -> None:
        while not stop.wait(_POLL_SECONDS):
            survive("starting readers", self._poll)
        for child in self._running.values():
            child.stop()

    def _poll(self) -> None:
        for lease, child in list(self._running.items()):
            if child.has_ended():
                child.stop()
                # So that its successor need not wait for the lease to run out.
                lease.release()
                del self._running[lease]
        for lease in claim_sources(self._resources):
            self._running[lease] = child = Child("app.cli.reader_process", [lease.source_id, lease.holder])
            child.keep_running()
