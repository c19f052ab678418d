"""One reader's hold on a source. Each of its writes checks it, so one that has lost it stores nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from catalog_store.capture.routing import routes
from catalog_store.capture.sources.postgres.model.progress import Source
from catalog_store.capture.sources.postgres.store import sources
from catalog_store.model.clock import now_ms
from catalog_store.model.records import new_id
from catalog_store.resources import Resources


class LeaseLostError(Exception):
    """Another reader has the source, or it is being dropped."""


class RevisedError(Exception):
    """The operator has changed the source since the reader last looked."""


def claim_sources(resources: Resources) -> Iterator["Lease"]:
    """Take the sources that no reader holds."""
    with resources.database.read() as connection:
        unheld = sources.unheld(connection, now_ms())
    for source_id in unheld:
        lease = Lease(resources, source_id, new_id())
        with resources.database.write() as connection:
            routes.lock_router(connection, source_id)
            is_taken = sources.set_holder(
                connection, source_id, lease.holder, now_ms() + lease.length_ms, now_ms()
            )
        if is_taken:
            yield lease


class Lease:
    source: Source

    def __init__(self, resources: Resources, source_id: str, holder: str) -> None:
        self.database = resources.database
        self.source_id = source_id
        self.holder = holder
        self.length_ms = int(resources.settings.job_lease_seconds * 1000)

    def renew(self) -> bool:
        with self.database.write() as connection:
            return sources.set_lease(connection, self.source_id, self.holder, now_ms() + self.length_ms)

    def release(self) -> None:
        with self.database.write() as connection:
            sources.set_lease(connection, self.source_id, self.holder, 0)

    def refresh(self) -> Source:
        with self.database.read() as connection:
            self.source = self._held(connection)
        return self.source

    def ensure_current(self) -> None:
        with self.database.read() as connection:
            self._unrevised(connection)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that holds the source, after which `source` is as it left it."""
        with self.database.write() as connection:
            routes.lock_router(connection, self.source_id)
            self._unrevised(connection)
            yield connection
            changed = self._held(connection)
        self.source = changed

    def update(self, **values: object) -> None:
        with self.write() as connection:
            sources.update(connection, self.source_id, **values)

    def _held(self, connection: Connection) -> Source:
        source = sources.find(connection, self.source_id)
        if source is None or source.holder != self.holder or source.is_dropping:
            raise LeaseLostError
        return source

    def _unrevised(self, connection: Connection) -> None:
        if self._held(connection).revision != self.source.revision:
            raise RevisedError
