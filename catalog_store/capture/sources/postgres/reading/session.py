"""A reader's work for as long as its connections last and its source stays as it is."""

import time
from collections.abc import Sequence

from catalog_store.capture.model.records import PackedPart
from catalog_store.capture.routing import queues
from catalog_store.capture.sources.postgres.database import footprint, publications, slots
from catalog_store.capture.sources.postgres.database.connection import Connection, connect
from catalog_store.capture.sources.postgres.database.replication import Replication
from catalog_store.capture.sources.postgres.deliveries import Deliveries, Parcel, routes_of
from catalog_store.capture.sources.postgres.model.changes import Batch
from catalog_store.capture.sources.postgres.model.progress import (
    CopiesByTable,
    Copy,
    CopyState,
    Cursors,
    Position,
    needed_from,
)
from catalog_store.capture.sources.postgres.model.tables import SourceTable, TableState
from catalog_store.capture.sources.postgres.reading.answers import Answers
from catalog_store.capture.sources.postgres.reading.catalog_poll import CatalogPoll
from catalog_store.capture.sources.postgres.reading.lease import Lease
from catalog_store.capture.sources.postgres.reading.scans import COPY_PATIENCE_SECONDS, Scans, any_due
from catalog_store.capture.sources.postgres.reading.stream import Stream
from catalog_store.capture.sources.postgres.store import copies, sources
from catalog_store.formats.base import FormatLimits
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import SourceLostError

_BATCH_SECONDS = 0.5
# Reading gets at least this many times the time that storing takes, so that parts for many tenants do not stay tiny.
_READING_PER_STORE = 3
_PAUSE_SECONDS = 0.05
# How often a position is stored when only other tables are written.
_IDLE_STORE_SECONDS = 1.0
_BINDING_SECONDS = 5.0
# While a long copy runs, the stream goes back this often at most for the tables that it has finished.
_REWIND_SECONDS = 60.0
# A stream that is not read is closed, or Postgres could not shut down.
_LONGEST_HOLD_SECONDS = 60.0
# A table with no key is copied for a tenant after each update or delete, but no more often than this.
_ROUTE_COPY_PAUSE_MS = 10_000


class Session:
    def __init__(
        self,
        lease: Lease,
        deliveries: Deliveries,
        scans: Scans,
        url: str,
        control: Connection,
        limits: FormatLimits,
    ) -> None:
        self._lease = lease
        self._deliveries = deliveries
        self._scans = scans
        self._url = url
        self._control = control
        self._poll = CatalogPoll(lease, deliveries, control, limits)
        self._answers = Answers(lease, deliveries, control, self._poll)
        self._stream: Stream | None = None
        # The ids of the copies that the stream has gone back for.
        self._catching_up: set[str] = set()
        self._store_seconds = 0.0
        self._stored_at = self._bound_at = self._read_at = 0.0
        # Whether the last step left the stream unread on purpose.
        self.is_held = False
        if lease.source.position is not None:
            # Before a poll of the catalog or a copy takes another database's tables for the mirrors'.
            self._ensure_unbroken(footprint.origin_at(url, lease.source))

    def close(self) -> None:
        if self._stream is not None:
            self._stream.replication.close()
        self._stream = None

    def step(self) -> None:
        """Do whatever is due, and then read and store one batch."""
        if self._lease.source.position is None:
            self._establish()
        self._follow_catalog()
        self._drain()
        self._scans.advance(self._poll)
        ready = self._answers.advance()
        if self._scans.is_idle and ready:
            self._scans.begin_checksums(self._url, ready)
        elif self._scans.is_idle and any_due(self._copies(), now_ms()):
            self._scans.begin_copies(self._url, now=now_ms())
        self.is_held = self._scans.holds_stream or not self._deliveries.make_room(self._lease.source)
        if not self.is_held:
            self._read()
        else:
            if time.monotonic() - self._read_at > _LONGEST_HOLD_SECONDS:
                self.close()
            time.sleep(_PAUSE_SECONDS)

    def _establish(self) -> None:
        """Make the publication and the slot, and have every table copied from the slot's snapshot."""
        source = self._lease.source
        replication = connect(self._url, source.id, replication=True)
        try:
            # A drop marks the source and then ends its sessions, so it either is seen here or ends these two.
            self._lease.ensure_current()
            origin = slots.origin_of(replication)
            if not source.definition.publication and not publications.exists(
                self._control, source.publication
            ):
                publications.create(self._control, source.publication)
            while self._poll.run() is None:
                time.sleep(_PAUSE_SECONDS)
            slot = slots.find(self._control, source.slot)
            is_kept = slot is not None and not slot.is_lost and source.definition.slot is not None
            if not is_kept:
                slots.end_sessions(self._control, source.id, source.slot)
                slots.drop(self._control, source.slot)
                self._lease.update(owns_slot=True)
            snapshot = slots.create(replication, None if is_kept else source.slot, COPY_PATIENCE_SECONDS)
            with self._lease.write() as connection:
                start = {"position": Position(snapshot.lsn), "confirmed_lsn": snapshot.lsn}
                sources.update(connection, source.id, origin=origin, **start)
                for table in self._poll.tables.values():
                    if table.state == TableState.MIRRORED:
                        copies.want(connection, source.id, table.id)
            self._scans.begin_copies(self._url, now=now_ms(), snapshot=snapshot)
        except BaseException:
            replication.close()
            raise

    def _follow_catalog(self) -> None:
        stream = self._stream
        is_needed = stream is not None and stream.needs_poll
        if stream is not None and is_needed:
            stream.wait_until_visible()
        if is_needed or self._poll.is_due():
            self._poll.run()

    def _drain(self) -> None:
        if time.monotonic() - self._bound_at > _BINDING_SECONDS:
            self._bound_at = time.monotonic()
            self._deliveries.bind_new_tenants(self._lease.source)
        self._deliveries.drain(self._lease.source, now_ms())

    def _copies(self) -> list[Copy]:
        with self._lease.database.read() as connection:
            return copies.list_all(connection, self._lease.source_id)

    def _read(self) -> None:
        source = self._lease.source
        position = source.position or Position(0)
        pending = self._copies()
        stream = self._open_stream(position, pending)
        batch = Batch(source.next_sequence)
        stop = self._scans.stop
        stream.read(
            batch,
            Cursors(position, pending, self._catching_up),
            seconds=max(_BATCH_SECONDS, _READING_PER_STORE * self._store_seconds),
            is_awaited=self._answers.are_awaited,
            stop_lsn=stop and stop[1],
        )
        self._read_at = time.monotonic()
        has_moved = stream.position > position or needed_from(position, pending) > source.confirmed_lsn
        is_due = self._answers.are_awaited or self._read_at - self._stored_at > _IDLE_STORE_SECONDS
        if batch.events or batch.copies or self._catching_up or (has_moved and is_due):
            self._store(batch, stream.position, position)
        stream.replication.confirm(stream.position.lsn, self._lease.source.confirmed_lsn)
        if stop and stream.position.lsn >= stop[1]:
            self._answers.place_checksum_markers(stop[0])
            self._scans.stop = None

    def _open_stream(self, position: Position, pending: Sequence[Copy]) -> Stream:
        copied = {copy.id: copy for copy in pending if copy.state == CopyState.COPIED}
        self._catching_up &= copied.keys()
        if self._stream is not None and copied.keys() - self._catching_up:
            is_long = not self._catching_up and time.monotonic() - self._stream.opened_at > _REWIND_SECONDS
            if is_long or not any(copy.state == CopyState.RUNNING for copy in pending):
                self.close()
        if self._stream is None:
            self._catching_up = set(copied)
            start = min([position, *(copy.position for copy in copied.values())])
            definition = self._lease.source.definition
            self._poll.reload()
            self._stream = Stream(
                self._start(start), self._control, definition, self._poll, start, self._routes_having
            )
        return self._stream

    def _start(self, start: Position) -> Replication:
        source = self._lease.source
        replication = connect(self._url, source.id, replication=True)
        try:
            self._ensure_unbroken(slots.origin_of(replication))
            self._lease.ensure_current()
            # One that this reader has just closed, or that of a reader which lost its lease and does not know.
            slots.end_sessions(self._control, source.id, source.slot)
            started = Replication(replication, source.slot, source.publication, start.lsn)
            # Only now can nobody else move the slot.
            self._ensure_unbroken(source.origin)
        except BaseException:
            replication.close()
            raise
        return started

    def _ensure_unbroken(self, origin: str | None) -> None:
        """Raise unless the slot still has every change that we lack."""
        source = self._lease.source
        slot = slots.find(self._control, source.slot)
        if origin != source.origin:
            raise SourceLostError("The URL now leads to another database than the one that was copied.")
        if slot is None:
            raise SourceLostError(f"The slot {source.slot} is gone, as after a failover or a restore.")
        if slot.is_lost:
            raise SourceLostError(
                f"Postgres has invalidated the slot {source.slot}, and deleted WAL that it kept."
            )
        if (slot.confirmed_lsn or 0) > source.confirmed_lsn:
            raise SourceLostError(
                f"The slot {source.slot} is past changes that are not stored here: something else has read it, or "
                "the catalog has been restored."
            )
        if source.position and source.position.lsn > slots.flushed_lsn(self._control):
            raise SourceLostError("The database is behind the changes that it has sent, as after a restore.")

    def _routes_having(self, table: SourceTable) -> list[str]:
        with self._lease.database.read() as connection:
            having = routes_of(connection, self._lease.source_id, table)
            waiting = queues.of_routes(connection, [route.id for route in having if not route.tenant_id])
        return [route.name for route in having if route.tenant_id or (route.id, table.id) in waiting]

    def _store(self, batch: Batch, read: Position, stored: Position) -> None:
        """Store the events, and how far they reach, in one transaction."""
        source = self._lease.source
        parcels = self._parcels(batch)
        started = time.monotonic()
        with self._lease.write() as connection:
            for (table_id, route), since in batch.copies.items():
                is_urgent = route is None or self._answers.are_awaited
                retry_at = 0 if is_urgent else now_ms() + _ROUTE_COPY_PAUSE_MS
                names = None if route is None else [route]
                copies.want(connection, source.id, table_id, names, since=since, retry_at=retry_at)
            pending = copies.list_all(connection, source.id)
            ahead = CopiesByTable(copy for copy in pending if copy.id not in self._catching_up)
            kept = [parcel for parcel in parcels if not ahead.covering(parcel.table.id, parcel.route.name)]
            self._deliveries.send(connection, source, kept)
            for copy in pending:
                if copy.id in self._catching_up and read >= max(copy.position, stored):
                    copies.delete(connection, [copy.id])
                elif copy.id in self._catching_up and read > copy.position:
                    copies.update(connection, copy.id, position=read)
            position = max(read, stored)
            confirmed = max(
                source.confirmed_lsn, needed_from(position, copies.list_all(connection, source.id))
            )
            sources.update(
                connection,
                source.id,
                position=position,
                confirmed_lsn=confirmed,
                next_sequence=batch.next_sequence,
            )
        self._stored_at = time.monotonic()
        self._store_seconds = self._stored_at - started

    def _parcels(self, batch: Batch) -> list[Parcel]:
        if not batch.events:
            return []
        source = self._lease.source
        found = self._deliveries.resolve(source, {route for _, route in batch.events})
        known = self._poll.tables
        shapes = {
            one: known[one].shape(source.name, source.definition) for one in {one for one, _ in batch.events}
        }
        now = now_ms()
        return [
            Parcel(found[route], known[table_id], PackedPart.of(shapes[table_id], now, events))
            for (table_id, route), events in batch.events.items()
        ]
