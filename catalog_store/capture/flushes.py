"""The database's side of one table's flush: what it reads, and what its commit retires."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec
from sqlalchemy import Connection

from catalog_store.capture.model.events import Event
from catalog_store.capture.model.identity import awaited_row
from catalog_store.capture.model.ordering import rank, split_rank
from catalog_store.capture.model.records import DeadLetter, FlushOutcome, Part, Stream
from catalog_store.capture.scheduler import CAPTURE
from catalog_store.capture.settings import CaptureSettings
from catalog_store.capture.store import accounts, dead_letters, flushes, lags, memory, parts, streams
from catalog_store.capture.targets import find_target
from catalog_store.hooks import Commit
from catalog_store.jobs import job_steps
from catalog_store.jobs.queue import Claim
from catalog_store.jobs.store import jobs
from catalog_store.model.access import Scope
from catalog_store.model.clock import HOUR_MS, now_ms
from catalog_store.model.errors import ForbiddenError, JobCancelledError
from catalog_store.model.records import Kind
from catalog_store.resources import Resources


class Flushes:
    """Each scope here is a job's."""

    def __init__(self, resources: Resources, settings: CaptureSettings) -> None:
        self._database = resources.database
        self._span_ms = int(settings.capture_memory_hours * HOUR_MS)

    def read(self, scope: Scope, stream_id: str, positions: Sequence[int]) -> tuple[Stream, list[Part]]:
        with self._database.read() as connection:
            stream = streams.get(connection, scope.tenant.id, stream_id)
            return stream, parts.read(connection, stream, positions)

    def released_by(self, stream: Stream, arrived: Sequence[Part]) -> list[Part]:
        """The dead letters that wait for a row which these events give whole, or delete."""
        with self._database.read() as connection:
            if not dead_letters.any_awaiting(connection, stream):
                return []
            rows = {
                awaited_row(part.source, event.row_id)
                for part in arrived
                for event in part.events
                if not event.unchanged and not event.doubtful_nulls
            }
            truncates = any(event.operation == "TRUNCATE" for part in arrived for event in part.events)
            return list(map(as_part, dead_letters.awaiting(connection, stream, None if truncates else rows)))

    def keys_beyond(self, scope: Scope, source: str, ranked: int) -> Iterator[bytes]:
        """The `Progress` of each flush that went past this rank, one at a time since a day's may be large."""
        entry_id = _entry_id(scope)
        with self._database.read() as connection:
            ids = memory.flushes_beyond(connection, entry_id, source, *split_rank(ranked))
        for memory_id in ids:
            with self._database.read() as connection:
                keys = memory.read_keys(connection, entry_id, memory_id)
            if keys is not None:
                yield keys

    def tombstones(self, scope: Scope, source: str, ranked: int) -> list[tuple[int, bytes]]:
        with self._database.read() as connection:
            found = memory.tombstones(connection, _entry_id(scope), source, *split_rank(ranked))
        return [(rank(epoch, highest), digests) for epoch, highest, digests in found]

    def highest_forgotten(self, scope: Scope, source: str, epoch: int) -> int | None:
        with self._database.read() as connection:
            return memory.highest_forgotten(connection, _entry_id(scope), source, epoch)

    def highest_fading(self, scope: Scope, source: str, epoch: int) -> int | None:
        """Up to this sequence the intake may have forgotten an event, as it does before a flush's keys are."""
        with self._database.read() as connection:
            before = now_ms() - self._span_ms // 2
            return memory.highest_forgotten(connection, _entry_id(scope), source, epoch, or_before=before)

    def furthest(self, scope: Scope, source: str) -> int | None:
        """The highest rank that a flush has remembered under this name."""
        with self._database.read() as connection:
            reached = memory.furthest(connection, _entry_id(scope), source)
        return None if reached is None else rank(*reached)

    def take_target(self, claim: Claim, stream: Stream) -> Claim | None:
        """Return the claim of a job that has made the stream's table, as that of one which writes to it."""
        with self._database.write() as connection:
            tabular = find_target(connection, Scope(CAPTURE, claim.scope.tenant), stream.table)
            if tabular is None or tabular.kind != Kind.TABLE:
                return None
            if not jobs.update_leased(connection, claim.lease, now_ms(), entry_id=tabular.id):
                raise JobCancelledError("The job was cancelled, or its lease has passed to another worker.")
            accounts.lock(connection, stream.tenant_id)
            streams.update(connection, stream.id, entry_id=tabular.id)
        return replace(claim, job=replace(claim.job, entry_id=tabular.id))

    def stage(self, scope: Scope, stream: Stream, outcome: FlushOutcome | None) -> None:
        """Say what the job's commit will retire: with None, nothing."""
        packed = msgspec.msgpack.encode(outcome)
        with self._database.write() as connection:
            job_steps.ensure_leased(connection, scope)
            if outcome is None:
                flushes.unstage(connection, stream.id)
            else:
                flushes.stage(connection, stream.id, _job_id(scope), packed)

    def finish(self, scope: Scope) -> None:
        """For events that changed no row, and so made no commit. After a commit this finds nothing to do."""
        with self._database.write() as connection:
            job_steps.ensure_leased(connection, scope)
            _retire(connection, scope.tenant.id, _job_id(scope))


def retire_on_commit(connection: Connection, commit: Commit) -> None:
    if commit.job_id is not None:
        _retire(connection, commit.scope.tenant.id, commit.job_id)


def _retire(connection: Connection, tenant_id: str, job_id: str) -> None:
    if (staged := flushes.take_staged(connection, job_id)) is None:
        return
    outcome = msgspec.msgpack.decode(staged[1], type=FlushOutcome)
    accounts.lock(connection, tenant_id)
    stream = streams.get(connection, tenant_id, staged[0])
    if parts.count_present(connection, stream, outcome.positions) < len(outcome.positions):
        # Not a conflict, which Spark would retry in vain.
        raise ForbiddenError("The flush's events have been moved to the dead letters.")
    events, size = parts.retire(connection, stream, outcome.positions, outcome.taken_of_last)
    if outcome.retried_ids:
        dead_letters.delete(connection, tenant_id, dead_letters.Selection(outcome.retried_ids))
    dead_letters.insert(connection, stream, outcome.refusals, outcome.awaits)
    refused = len(outcome.refusals) - outcome.refused_again
    dead_letters.announce(connection, stream, refused)
    memory.add_keys(connection, stream.id, outcome.entry_id, outcome.memories, now=now_ms())
    accounts.add(
        connection, tenant_id, size_bytes=-size, events_flushed=events - refused, events_refused=refused
    )
    now = now_ms()
    accounts.update(connection, tenant_id, {"flushed_at": now})
    lags.add(connection, tenant_id, ((now - received_at, count) for received_at, count in outcome.arrivals))


def as_part(letter: DeadLetter) -> Part:
    refusal = letter.refusal
    event = msgspec.json.decode(refusal.event, type=Event)
    origin = (refusal.source, refusal.epoch, refusal.received_at, refusal.types)
    return Part(0, *origin, [event], letter.id, refusal.shape)


def _job_id(scope: Scope) -> str:
    return str(scope.caller.lease and scope.caller.lease.job_id)


def _entry_id(scope: Scope) -> str:
    return str(scope.caller.lease and scope.caller.lease.entry_id)
