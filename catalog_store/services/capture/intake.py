"""Takes a batch into the buffer. When this returns, the batch is as safe as the database is."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from threading import Lock

from sqlalchemy import Connection

from catalog_store.db import entries
from catalog_store.db.capture import accounts, memory, parts, sources, streams
from catalog_store.model.access import Permission, Scope
from catalog_store.model.capture.events import Acknowledgement, Batch, Destination, Event
from catalog_store.model.capture.identity import Fingerprints, batch_digest
from catalog_store.model.capture.packing import Packed, pack_events
from catalog_store.model.capture.records import Account, Source
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import BufferFullError, InvalidInputError, InvalidSequenceError, TooLargeError
from catalog_store.model.limits import MIB
from catalog_store.model.names import TableName, ensure_name
from catalog_store.services.capture.sources import open_for_sending
from catalog_store.services.core import Core

MAX_EVENTS_PER_BATCH = 100_000
MAX_TABLES_PER_BATCH = 1_000
_NEARLY_FULL = 0.8
_RETRY_MS = 1_000
_DEAD_LETTER_RETRY_MS = 60_000
_TURNS = 64


class Intake:
    def __init__(self, core: Core) -> None:
        self._database, self._formats = core.resources.database, core.formats
        self.capacity = core.settings.capture_buffer_mb * MIB
        self._dead_letter_capacity = core.settings.capture_dead_letter_mb * MIB
        # A tenant's batches queue here, and not for its account, where each would hold a connection.
        self._turns = [Lock() for _ in range(_TURNS)]

    def accept(self, scope: Scope, batch: Batch, destination: Destination) -> Acknowledgement:
        self._formats.named(destination.format)
        ensure_name(batch.source, field="sourceDoId")
        tables = _by_table(batch.events)
        self._ensure_writable(scope, [TableName(destination.namespace, name) for name in tables])
        numbered = batch.number is not None
        prints = {name: Fingerprints(events, numbered=numbered) for name, events in tables.items()}
        digest = batch_digest(destination.namespace, prints) if numbered else b""
        # Outside the transaction, since most batches repeat nothing and are stored as they are.
        whole = {name: pack_events(events) for name, events in tables.items()}

        tenant_id = scope.tenant.id
        with self._turns[hash(tenant_id) % _TURNS], self._database.write() as connection:
            account = accounts.lock(connection, tenant_id)
            source = open_for_sending(connection, scope, batch.source)
            again = _is_repeat(connection, tenant_id, source, batch.number, digest)
            fresh = {} if again else _sift(connection, tenant_id, source, destination, prints, whole)
            size = sum(packed.size_bytes for _, packed in fresh.values())
            accepted = sum(packed.event_count for _, packed in fresh.values())
            if accepted:
                self._ensure_room(account, size)
            for name, (stream_id, packed) in fresh.items():
                parts.insert(
                    connection,
                    stream_id,
                    packed,
                    position=account.position + 1,
                    source=source.id,
                    epoch=source.epoch,
                    types={column: str(kind) for column, kind in batch.types.get(name, {}).items()},
                    now=now_ms(),
                )
            duplicates = len(batch.events) - accepted
            totals = {"size_bytes": size, "events_received": len(batch.events), "duplicates": duplicates}
            accounts.add(connection, tenant_id, position=1, **totals)
            sources.save(connection, tenant_id, _advanced(source, batch, accepted, again=again))
        utilization = (account.size_bytes + size) / self.capacity
        if again or (duplicates and not accepted):
            return Acknowledgement("duplicate", 0, duplicates, utilization)
        return Acknowledgement(
            "buffered" if utilization > _NEARLY_FULL else "ok", accepted, duplicates, utilization
        )

    def _ensure_writable(self, scope: Scope, names: Sequence[TableName]) -> None:
        scope.require_somewhere(Permission.WRITE)
        for name in names:
            if not scope.can(Permission.WRITE, name.namespace):
                with self._database.read() as connection:
                    entry = entries.find(connection, scope, name)
                if entry is None or not scope.can_on(Permission.WRITE, entry):
                    raise scope.caller.refusal(Permission.WRITE, str(name))

    def _ensure_room(self, account: Account, size: int) -> None:
        if size > self.capacity:
            raise TooLargeError(f"The batch is larger than the whole buffer, of {self.capacity:,} bytes.")
        if account.size_bytes + size > self.capacity:
            raise BufferFullError(
                f"The buffer holds {self.capacity:,} bytes, and is full until a flush ends.",
                retry_after_ms=_RETRY_MS,
            )
        if account.dead_bytes >= self._dead_letter_capacity:
            raise BufferFullError(
                f"The dead letters have reached {self._dead_letter_capacity:,} bytes: replay or delete them.",
                retry_after_ms=_DEAD_LETTER_RETRY_MS,
            )


def _by_table(events: Sequence[Event]) -> dict[str, list[Event]]:
    if len(events) > MAX_EVENTS_PER_BATCH:
        raise TooLargeError(f"A batch holds at most {MAX_EVENTS_PER_BATCH:,} events.", field="events")
    tables = defaultdict(list)
    for event in events:
        tables[event.table].append(event)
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
    connection: Connection, tenant_id: str, source: Source, number: int | None, digest: bytes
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
    connection: Connection,
    tenant_id: str,
    source: Source,
    destination: Destination,
    prints: Mapping[str, Fingerprints],
    whole: Mapping[str, Packed],
) -> dict[str, tuple[str, Packed]]:
    """By table, its stream's id and the events that are new, which are remembered from now on."""
    fresh = {}
    for name, table_prints in prints.items():
        stream_id = streams.open_named(connection, tenant_id, destination, name)
        buckets = table_prints.buckets(source.id, source.epoch)
        stored = memory.read_buckets(connection, stream_id, list(buckets))
        events, changed = table_prints.sift(buckets, stored)
        memory.save_buckets(connection, stream_id, changed, stored, now=now_ms())
        if events:
            fresh[name] = (
                stream_id,
                whole[name] if len(events) == whole[name].event_count else pack_events(events),
            )
    return fresh


def _advanced(source: Source, batch: Batch, accepted: int, *, again: bool) -> Source:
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
