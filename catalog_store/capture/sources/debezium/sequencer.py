"""Gives the events of one request their sequences and identities, inside its transaction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import msgspec
from sqlalchemy import Connection

from catalog_store.capture.model.events import Check, Event, EventIdentity
from catalog_store.capture.model.records import CaptureSource
from catalog_store.capture.sources.debezium import store as debezium
from catalog_store.capture.sources.debezium.changes import TargetTable
from catalog_store.capture.sources.debezium.envelopes import Envelope
from catalog_store.capture.sources.debezium.failover import Rereads
from catalog_store.capture.sources.debezium.fillers import may_be_filler
from catalog_store.capture.sources.debezium.log import SourceLog
from catalog_store.capture.sources.debezium.positions import Position
from catalog_store.capture.sources.debezium.repeats import Occurrences
from catalog_store.capture.sources.registry import open_for_sending
from catalog_store.capture.store import memory, sources
from catalog_store.model.access import Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.names import TableName

Sequenced = tuple[Event, EventIdentity]
# As plain numbers, since flags are slow to combine.
_NOT_OVERRULED = Check.NOT_OVERRULED.value
_NOT_IN_LOG = Check.NOT_IN_LOG.value
_NEW_KEY = Check.NEW_KEY.value


@dataclass(slots=True)
class _Sender:
    source: CaptureSource
    log: SourceLog
    # Whether this very request has been accepted before.
    is_resent: bool
    # The newest position when the request came.
    carried: tuple[int, int] | None
    occurrences: Occurrences
    rereads: Rereads
    # By a snapshot's shifted offset, the sequence of its rows.
    snapshots: dict[int, int] = field(default_factory=dict)


class Sequencer:
    def __init__(self, connection: Connection, scope: Scope, request_digest: bytes) -> None:
        self._connection = connection
        self._scope = scope
        self._digest = request_digest
        self._senders: dict[str, _Sender] = {}

    def is_resent(self, source_id: str) -> bool:
        return self._senders[source_id].is_resent

    def place(
        self, source_id: str, envelope: Envelope, events: Sequence[Event], target: TargetTable
    ) -> list[Sequenced]:
        sender = self._sender(source_id, envelope.position)
        if sender.is_resent:
            return [(event, EventIdentity("")) for event in events]
        if envelope.in_snapshot:
            return [self._snapshot_row(sender, envelope, event, target) for event in events]
        return list(_streamed(sender, envelope, events, target))

    def end_snapshot(
        self, connector: str, last: Position, *, sweeps: bool
    ) -> Iterator[tuple[str, TableName, Sequenced]]:
        """With `sweeps`, yield by source and table the events that delete the rows which a snapshot no longer has."""
        stored = sources.named_after(self._connection, self._scope.tenant.id, connector)
        waiting = {source.id for source in stored if (source.log or {}).get("open_snapshot") == last.offset}
        for source_id in sorted(waiting | {source.id for source in stored if source.id in self._senders}):
            sender = self._sender(source_id, last)
            # Another snapshot may have broken off, and its tables would lose the rows that it never read.
            if sender.is_resent or sender.log.open_snapshot != last.offset:
                continue
            sender.log.open_snapshot = None
            if (snapshot := sender.log.snapshot) is None:
                continue
            for *namespace, name in snapshot.tables if sweeps else ():
                event = Event(snapshot.sequence, "TRUNCATE", name)
                yield (
                    source_id,
                    TableName(tuple(namespace), name),
                    (event, EventIdentity("snapshot", is_new=True)),
                )
            snapshot.tables = []

    def save(self) -> None:
        for sender in self._senders.values():
            sender.log.repeats = sender.occurrences.repeats()
            sources.save(
                self._connection, self._scope.tenant.id, replace(sender.source, log=sender.log.stored())
            )

    def _sender(self, source_id: str, first: Position) -> _Sender:
        if source_id not in self._senders:
            source = open_for_sending(self._connection, self._scope, source_id)
            is_resent = self._claim(source, self._digest, self._digest) == self._digest
            log = SourceLog.of(source, first)
            rereads = Rereads(log.last_transactions, partial(self._claim, source))
            self._senders[source_id] = _Sender(
                source, log, is_resent, log.newest, Occurrences(log.repeats), rereads
            )
        return self._senders[source_id]

    def _claim(self, source: CaptureSource, digest: bytes, value: bytes) -> bytes | None:
        """Keep a value under a digest for as long as batches are remembered. Return the one it had, if any."""
        # Below zero, where no batch's own number is.
        number = -1 - int.from_bytes(digest[:7])
        return memory.claim_batch(
            self._connection, self._scope.tenant.id, source, number, value, now=now_ms()
        )

    def _snapshot_row(
        self, sender: _Sender, envelope: Envelope, event: Event, target: TargetTable
    ) -> Sequenced:
        log = sender.log
        position = envelope.position
        offset, sequence = self._place_snapshot(sender, position)
        # Release 0.1 knew a binlog's rows by their offset.
        known_by = offset if position.is_binlog else sequence
        snapshot = log.snapshot
        if snapshot and snapshot.sequence == sequence:
            log.open_snapshot = position.offset
            snapshot.until_ms = max(position.time_ms or 0, snapshot.until_ms or 0) or None
            known_by = sequence if snapshot.is_retaken else known_by
            if snapshot.replaces and target.is_mirror and (envelope.starts_table or not snapshot.lacks_start):
                table = (*target.name.namespace, target.name.name)
                # A snapshot reads one table after another, so the last is nearly always the one.
                if table not in snapshot.tables[-1:] and table not in snapshot.tables:
                    snapshot.tables.append(table)
        checks = Check.UNIQUE_IN_SNAPSHOT if target.is_key_assumed else 0
        text = sender.occurrences.identity_text(known_by, event, counts_returns=False)
        # A snapshot is never read twice, so an equal row is another row, unless its request is sent again.
        identity = EventIdentity(text, is_new=event.row_id is None)
        return msgspec.structs.replace(event, sequence=sequence, checks=int(checks)), identity

    def _place_snapshot(self, sender: _Sender, position: Position) -> tuple[int, int]:
        """Return a row's shifted offset, and the sequence of its snapshot."""
        log = sender.log
        is_retake = log.is_retake(position)
        shift, is_behind = log.locate(position)
        log.note_time(position)
        offset = position.offset + shift
        if is_retake or offset not in sender.snapshots:
            named = (self._connection, self._scope, sender.source.id, offset)
            if is_retake or (sequence := debezium.find_position(*named)) is None:
                sequence = log.place_snapshot(position, shift, is_behind=is_behind)
                debezium.set_position(*named, sequence)
            sender.snapshots[offset] = sequence
        return offset, sender.snapshots[offset]


def _streamed(
    sender: _Sender, envelope: Envelope, events: Sequence[Event], target: TargetTable
) -> Iterator[Sequenced]:
    position = envelope.position
    # A changed key comes as a delete and an insert at one position.
    is_new_row = (
        envelope.op == "c" and not envelope.changes_tenant and position.offset != sender.log.deleted_at
    )
    sender.log.deleted_at = position.offset if envelope.op == "d" else None
    placement = sender.log.place(position)
    continues = placement.continues and position.place == sender.carried
    # Such an insert would follow its own first coming.
    is_raised_revisit = placement.is_revisit and placement.sequence > placement.lowest
    is_reread = (
        not target.is_mirror
        and envelope.op != "r"
        and sender.rereads.is_reread(str(target.name), position, events)
    )
    # In Postgres only inserted rows share a position, as those of a COPY do.
    may_share_position = position.is_binlog or envelope.op in ("c", "r")
    sender.occurrences.move_to(position, carries_on=may_share_position)
    for event in events:
        # Equal changes at one position: rows with no key, or a row that a compressed transaction changes back.
        # A mirror loses nothing if it is a replay after all.
        may_repeat = (event.row_id is None and may_share_position) or (
            position.is_binlog and target.is_mirror
        )
        is_assumed_new = continues and may_repeat and event.operation != "TRUNCATE" and not placement.is_new
        checks = _NOT_OVERRULED if placement.in_doubt else 0
        if envelope.changes_tenant and event.doubtful_nulls:
            checks |= Check.NO_DOUBTFUL_NULL.value
        if _may_miss_its_row(envelope, event, target):
            checks |= Check.ROW_EXISTS.value
        checked_from = 0
        if not target.is_mirror:
            # Postgres changes no row twice at one position.
            is_known_by_key = placement.continues and event.row_id is not None and not position.is_binlog
            if placement.is_revisit or is_known_by_key:
                checks |= _NOT_IN_LOG
                checked_from = placement.lowest
        elif envelope.op == "c" and target.is_key_assumed and not (is_assumed_new or is_raised_revisit):
            checks |= _NEW_KEY
            checked_from = sender.log.unheld_from(position)
        text = sender.occurrences.identity_text(position.offset, event, counts_returns=position.is_binlog)
        sequenced = msgspec.structs.replace(
            event,
            sequence=placement.sequence,
            checks=checks,
            checked_from=checked_from,
            doubtful_nulls=() if is_new_row else event.doubtful_nulls,
        )
        yield sequenced, EventIdentity(text, is_new=placement.is_new or is_assumed_new, is_repeat=is_reread)


def _may_miss_its_row(envelope: Envelope, event: Event, target: TargetTable) -> bool:
    # A delete that hides its tenant is listed among the unrouted, since its key may be another tenant's.
    if envelope.hides_tenant:
        return event.operation == "UPDATE"
    return event.operation == "DELETE" and any(may_be_filler(envelope, name) for name in target.key)
