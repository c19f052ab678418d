"""Takes batches into the buffer. Once their transaction has ended, they are as safe as the database is."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from threading import Lock
from typing import TypeVar

from sqlalchemy import Connection

from catalog_store.capture.capacity import BufferCapacity
from catalog_store.capture.model.events import Acknowledgement, Destination, Event, EventBatch
from catalog_store.capture.model.identity import Fingerprints, batch_digest
from catalog_store.capture.model.packing import Packed, pack_events
from catalog_store.capture.model.records import CaptureSource
from catalog_store.capture.settings import CaptureSettings
from catalog_store.capture.sources.registry import open_for_sending
from catalog_store.capture.store import accounts, memory, parts, sources, streams
from catalog_store.capture.targets import writable_target
from catalog_store.core import Core
from catalog_store.model.access import Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import InvalidInputError, InvalidSequenceError, TooLargeError
from catalog_store.model.names import TableName, ensure_name

T = TypeVar("T")
MAX_EVENTS_PER_BATCH = 100_000
MAX_TABLES_PER_BATCH = 1_000
_NEARLY_FULL = 0.8
_TURNS = 64


@dataclass(frozen=True, slots=True)
class PreparedBatch:
    """A batch, with all that can be worked out before a transaction."""

    batch: EventBatch
    destination: Destination
    prints: Mapping[str, Fingerprints]
    # Most batches repeat nothing, and are stored as they are.
    whole: Mapping[str, Packed]
    digest: bytes


def prepare(batch: EventBatch, destination: Destination) -> PreparedBatch:
    ensure_name(batch.source, field="sourceDoId")
    prints = {}
    whole = {}
    for name, indices in _by_table(batch.events).items():
        events = _take(batch.events, indices)
        identities = None if batch.identities is None else _take(batch.identities, indices)
        prints[name] = Fingerprints(events, identities)
        whole[name] = pack_events(events)
    digest = b"" if batch.number is None else batch_digest(destination.namespace, prints)
    return PreparedBatch(batch, destination, prints, whole, digest)


class Intake:
    def __init__(self, core: Core, settings: CaptureSettings) -> None:
        self._database = core.resources.database
        self._formats = core.formats
        self.capacity = BufferCapacity(settings)
        # A tenant's batches queue here, and not for its account, where each would hold a connection.
        self._turns = [Lock() for _ in range(_TURNS)]

    def accept(self, scope: Scope, batch: EventBatch, destination: Destination) -> Acknowledgement:
        self._formats.named(destination.format)
        prepared = prepare(batch, destination)
        with self.transaction(scope) as buffer:
            return buffer.add(prepared)

    @contextmanager
    def transaction(self, scope: Scope) -> Iterator["OpenBuffer"]:
        """All that is added inside it is stored, or none."""
        scope.require_somewhere(Permission.WRITE)
        with self._turns[hash(scope.tenant.id) % _TURNS], self._database.write() as connection:
            yield OpenBuffer(connection, scope, self.capacity)


class OpenBuffer:
    """A tenant's buffer, which nobody else changes until the transaction ends."""

    def __init__(self, connection: Connection, scope: Scope, capacity: BufferCapacity) -> None:
        self.connection = connection
        self._scope = scope
        self._capacity = capacity
        self._account = accounts.lock(connection, scope.tenant.id)
        self._added_bytes = 0

    def add(self, prepared: PreparedBatch, *, is_repeat: bool = False) -> Acknowledgement:
        """With `is_repeat` the events are only counted, as for a batch whose number has been accepted."""
        connection = self.connection
        batch = prepared.batch
        tenant_id = self._scope.tenant.id
        if not self._scope.can(Permission.WRITE):
            for name in prepared.prints:
                writable_target(connection, self._scope, TableName(prepared.destination.namespace, name))
        source = open_for_sending(connection, self._scope, batch.source)
        is_repeat = is_repeat or _is_repeat(connection, tenant_id, source, batch.number, prepared.digest)
        fresh = {} if is_repeat else _sift(connection, tenant_id, source, prepared)
        size = sum(packed.size_bytes for _, packed in fresh.values())
        accepted = sum(packed.event_count for _, packed in fresh.values())
        if accepted:
            self._ensure_room({stream_id: packed.size_bytes for stream_id, packed in fresh.values()})
        account = self._account
        self._account = replace(account, position=account.position + 1, size_bytes=account.size_bytes + size)
        for name, (stream_id, packed) in fresh.items():
            parts.insert(
                connection,
                stream_id,
                packed,
                position=self._account.position,
                source=source.id,
                epoch=source.epoch,
                types={column: str(kind) for column, kind in batch.types.get(name, {}).items()},
                now=now_ms(),
            )
        duplicates = len(batch.events) - accepted
        totals = {"size_bytes": size, "events_received": len(batch.events), "duplicates": duplicates}
        accounts.add(connection, tenant_id, position=1, **totals)
        sources.save(connection, tenant_id, _advanced(source, batch, accepted, again=is_repeat))
        utilization = min(1.0, self._account.size_bytes / self._capacity.capacity)
        if is_repeat or (duplicates and not accepted):
            return Acknowledgement("duplicate", 0, duplicates, utilization)
        return Acknowledgement(
            "buffered" if utilization > _NEARLY_FULL else "ok", accepted, duplicates, utilization
        )

    def _ensure_room(self, sizes: Mapping[str, int]) -> None:
        self._added_bytes += sum(sizes.values())
        if self._added_bytes > self._capacity.capacity:
            raise TooLargeError(
                f"The batch is larger than the whole buffer, of {self._capacity.capacity:,} bytes."
            )
        self._capacity.ensure(self.connection, self._scope.tenant.id, self._account, sizes)


def _take(items: Sequence[T], indices: Sequence[int]) -> Sequence[T]:
    return items if len(indices) == len(items) else [items[index] for index in indices]


def _by_table(events: Sequence[Event]) -> dict[str, list[int]]:
    if len(events) > MAX_EVENTS_PER_BATCH:
        raise TooLargeError(f"A batch holds at most {MAX_EVENTS_PER_BATCH:,} events.", field="events")
    names = [event.table for event in events]
    tables = defaultdict[str, list[int]](list)
    for name, indices in groupby(range(len(names)), names.__getitem__):
        tables[name] += indices
    if len(tables) > MAX_TABLES_PER_BATCH:
        raise TooLargeError(f"A batch changes at most {MAX_TABLES_PER_BATCH:,} tables.", field="events")
    for name in tables:
        try:
            ensure_name(name, field="table")
        except InvalidInputError as error:
            raise InvalidInputError(
                f"An event's table is not valid. {error.message}", field="table"
            ) from None
    return tables


def _is_repeat(
    connection: Connection, tenant_id: str, source: CaptureSource, number: int | None, digest: bytes
) -> bool:
    if number is None:
        return False
    earlier = memory.claim_batch(connection, tenant_id, source, number, digest, now=now_ms())
    if earlier not in (None, digest):
        raise InvalidSequenceError(
            f"Batch {number} of {source.id} has been accepted before, with other events. "
            "If the source has started its numbering again, reset it.",
            field="sequenceNumber",
        )
    return earlier is not None


def _sift(
    connection: Connection, tenant_id: str, source: CaptureSource, prepared: PreparedBatch
) -> dict[str, tuple[str, Packed]]:
    """By table, its stream's id and the events that are new, which are remembered from now on."""
    fresh = {}
    for name, table_prints in prepared.prints.items():
        stream_id = streams.open_named(connection, tenant_id, prepared.destination, name)
        buckets = table_prints.buckets(source.id, source.epoch)
        stored = memory.read_buckets(connection, stream_id, list(buckets))
        events, changed = table_prints.sift(buckets, stored)
        memory.save_buckets(connection, stream_id, changed, stored, now=now_ms())
        if events:
            whole = prepared.whole[name]
            fresh[name] = (stream_id, whole if len(events) == whole.event_count else pack_events(events))
    return fresh


def _advanced(source: CaptureSource, batch: EventBatch, accepted: int, *, again: bool) -> CaptureSource:
    return replace(
        source,
        shard=batch.shard or source.shard,
        last_batch=_highest(source.last_batch, batch.number),
        last_sequence=_highest(source.last_sequence, max([e.sequence for e in batch.events], default=None)),
        batches=source.batches + (not again),
        events=source.events + accepted,
        seen_at=now_ms(),
    )


def _highest(*numbers: int | None) -> int | None:
    return max((number for number in numbers if number is not None), default=None)
