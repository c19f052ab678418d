"""Reads a slot's changes into batches, in the order that they were committed."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import psycopg

from catalog_store.capture.sources.postgres.database import scanning
from catalog_store.capture.sources.postgres.database.connection import Connection, value_of
from catalog_store.capture.sources.postgres.database.replication import Replication
from catalog_store.capture.sources.postgres.model import pgoutput
from catalog_store.capture.sources.postgres.model.changes import (
    Batch,
    NeedsWiderDecimalError,
    TableDecoder,
    UnknownLabelError,
)
from catalog_store.capture.sources.postgres.model.definition import Definition
from catalog_store.capture.sources.postgres.model.pgoutput import RelationMessage
from catalog_store.capture.sources.postgres.model.progress import Cursors, Position
from catalog_store.capture.sources.postgres.model.relations import Attribute
from catalog_store.capture.sources.postgres.model.tables import SourceTable, TableState, identify_columns
from catalog_store.capture.sources.postgres.reading.catalog_poll import CatalogPoll
from catalog_store.model.errors import ConflictError, SourceLostError

_IDLE_SECONDS = 0.1
_VISIBLE_SECONDS = 10
_CHANGES = (pgoutput.INSERT, pgoutput.UPDATE, pgoutput.DELETE)
_IS_RUNNING = "SELECT true FROM pg_locks WHERE locktype = 'transactionid' AND transactionid = %s::text::xid"


class _NeedsPollError(Exception):
    """A change has columns, a label or a partition that the last poll of the catalog did not find."""


class Stream:
    def __init__(
        self,
        replication: Replication,
        control: Connection,
        definition: Definition,
        poll: CatalogPoll,
        start: Position,
        routes_having: Callable[[SourceTable], Collection[str]],
    ) -> None:
        """`routes_having` returns the stored routes that a truncate of a table must reach."""
        self.replication = replication
        # All up to here has been read. It is behind the source's own while a copy's table catches up.
        self.position = Position(start.lsn)
        # Set when a read has stopped for one.
        self.needs_poll = False
        self.opened_at = time.monotonic()
        self._control = control
        self._naming = definition.naming
        self._poll = poll
        self._routes_having = routes_having
        self._relations: dict[int, RelationMessage] = {}
        self._decoders: dict[int, TableDecoder] = {}
        self._recorded: object = None
        self._by_oid: dict[int, SourceTable] = {}
        # The last relation to be described since the last change. A partition is, once, after its parent.
        self._announced: int | None = None
        self._unread: bytes | None = None
        self._lsn = start.lsn
        self._index = 0
        # The id of the transaction that is being read, and of the last that other sessions are known to see.
        self._xid: int | None = None
        self._visible_xid: int | None = None

    def read(
        self, batch: Batch, cursors: Cursors, *, seconds: float, is_awaited: bool, stop_lsn: int | None
    ) -> None:
        """Read until the batch is full, the time is up, or a transaction commits at or after `stop_lsn`.

        When nothing comes, it returns at once if the batch is empty or `is_awaited`.
        """
        self._use_latest_tables()
        self.needs_poll = False
        deadline = time.monotonic() + seconds
        receive = self.replication.receive
        frame = self._unread
        self._unread = None
        try:
            while not batch.is_full() and time.monotonic() < deadline:
                if frame is None and (frame := receive(_IDLE_SECONDS)) is None:
                    if is_awaited or not batch.events:
                        break
                    continue
                if frame[0] == pgoutput.KEEPALIVE:
                    self._keep_alive(frame)
                elif (kind := frame[pgoutput.MESSAGE_START]) in _CHANGES:
                    self._change(batch, cursors, frame, kind)
                elif not self._other(batch, cursors, frame, kind, stop_lsn):
                    break
                frame = None
        except _NeedsPollError:
            self.needs_poll = True
        except psycopg.errors.UndefinedObject:
            raise SourceLostError("The publication did not exist when some changes were made.") from None
        self._unread = frame
        self.position = Position(self._lsn, self._index)

    def wait_until_visible(self) -> bool:
        """A commit reaches the stream a moment before other sessions see it, or longer if a standby must confirm it."""
        deadline = time.monotonic() + _VISIBLE_SECONDS
        while self._visible_xid != self._xid and value_of(self._control, _IS_RUNNING, [self._xid]):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
        self._visible_xid = self._xid
        return True

    def _use_latest_tables(self) -> None:
        if self._recorded is not self._poll.tables:
            self._recorded = recorded = self._poll.tables
            self._by_oid = {t.relation.oid: t for t in recorded.values() if t.state == TableState.MIRRORED}
            self._decoders.clear()

    def _keep_alive(self, frame: bytes) -> None:
        if self._xid is None:
            self._lsn = max(self._lsn, pgoutput.read_keepalive(frame))

    def _other(self, batch: Batch, cursors: Cursors, frame: bytes, kind: int, stop_lsn: int | None) -> bool:
        """Return False, having read nothing, at a transaction that commits at or after `stop_lsn`."""
        if kind == pgoutput.BEGIN:
            self._lsn, xid = pgoutput.read_begin(frame)
            if stop_lsn is not None and self._lsn >= stop_lsn:
                return False
            self._xid = xid
        elif kind == pgoutput.COMMIT:
            self._lsn = pgoutput.read_commit(frame)
            self._index = 0
            self._xid = None
        elif kind == pgoutput.RELATION:
            message = pgoutput.read_relation(frame)
            self._relations[message.oid] = message
            self._decoders.pop(message.oid, None)
            self._announced = message.oid
        elif kind == pgoutput.TRUNCATE:
            self._index += 1
            self._announced = None
            for table in filter(None, map(self._by_oid.get, pgoutput.read_truncate(frame))):
                self._truncate(batch, cursors, table)
        return True

    def _truncate(self, batch: Batch, cursors: Cursors, table: SourceTable) -> None:
        change = (self._lsn, self._index)
        if cursors.may_be_new(table.id, change):
            read = (route for table_id, route in batch.events if table_id == table.id)
            for route in sorted({*read, *self._routes_having(table)}):
                if cursors.is_new(table.id, route, change):
                    batch.add(table, route, "TRUNCATE")

    def _change(self, batch: Batch, cursors: Cursors, frame: bytes, kind: int) -> None:
        change = (self._lsn, self._index + 1)
        oid = pgoutput.read_oid(frame)
        # A table that no poll of the catalog has found will be copied once one does.
        if (table := self._by_oid.get(oid)) is not None:
            has_copies = cursors.has_copies(table.id)
            is_new = cursors.may_be_new(table.id, change) if has_copies else change > cursors.position
            if is_new and not (batch.copies and (table.id, None) in batch.copies):
                decoder = self._decoders.get(oid) or self._new_decoder(table)
                is_new_for = partial(_is_new_for, cursors, table.id, change) if has_copies else None
                batch.size_bytes += len(frame)
                try:
                    if self._announced not in (None, oid) and not table.relation.has_leaf(self._announced):
                        self._explain(batch, table, change)
                    elif decoder is None:
                        batch.want_copy(table, None, change)
                    else:
                        old, new = pgoutput.read_change(frame)
                        decoder.decode(batch, old, new, change, kind == pgoutput.INSERT, is_new_for)
                except NeedsWiderDecimalError:
                    batch.want_copy(table, None, change)
                except UnknownLabelError:
                    self._explain(batch, table, change)
        self._announced = None
        self._index += 1

    def _explain(self, batch: Batch, table: SourceTable, change: tuple[int, int]) -> None:
        """What a later poll does not find either has come and gone, and only a copy shows what it left."""
        if self._lsn >= self._poll.lsn:
            raise _NeedsPollError
        batch.want_copy(table, None, change)

    def _new_decoder(self, table: SourceTable) -> TableDecoder | None:
        """Return None if it cannot be told which columns the table's changes have."""
        mirroring = table.mirroring
        message = self._relations[table.relation.oid]
        numbers: Sequence[int] | None = mirroring.columns
        if self._lsn < self._poll.lsn:
            numbers = identify_columns(table.record, message.types, self._lsn)
        elif list(zip(message.names, message.types, strict=True)) != [
            (one.name, (one.type_oid, one.typmod)) for one in mirroring.attributes()
        ]:
            raise _NeedsPollError
        needed = {*mirroring.key, *filter(None, [mirroring.tenant_column])}
        if numbers is None or not needed <= set(numbers):
            return None
        # For a partitioned table the message has the parent's identity, and the change its partition's.
        in_identity = {number for number, flag in zip(numbers, message.in_identity, strict=True) if flag}
        if not needed <= in_identity and not mirroring.relation.is_partitioned:
            return None
        decoder = self._decoders[message.oid] = TableDecoder(table, numbers, self._naming, self._fetch)
        return decoder

    def _fetch(
        self, table: SourceTable, wanted: Sequence[Attribute], where: Mapping[int, str | None]
    ) -> list[str | None] | None:
        if not self.wait_until_visible():
            return None
        try:
            return scanning.fetch_row(self._control, table.mirroring, wanted, where)
        except (ConflictError, psycopg.Error):
            if self._control.closed:
                raise
            return None


def _is_new_for(cursors: Cursors, table_id: str, change: tuple[int, int], route: str) -> bool:
    return cursors.is_new(table_id, route, change)
