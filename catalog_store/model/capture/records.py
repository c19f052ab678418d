"""What the database keeps of change capture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Raw, Struct

from catalog_store.model.capture.events import Event, Mode
from catalog_store.model.names import TableName


@dataclass(frozen=True, slots=True)
class Account:
    """A tenant's totals."""

    # Counts batches and flush requests, and so gives the order of their arrival.
    position: int = 0
    size_bytes: int = 0
    dead_letters: int = 0
    dead_bytes: int = 0
    events_received: int = 0
    duplicates: int = 0
    bytes_written: int = 0
    flushed_at: int | None = None


@dataclass(frozen=True, slots=True)
class Stream:
    """The backlog for one table's name, which the table may not have yet."""

    id: str
    tenant_id: str
    table: TableName
    mode: Mode
    format: str
    batch_count: int
    event_count: int
    size_bytes: int
    oldest_at: int | None
    # Moves only once a flush's job has ended, so that a request for a flush waits for that too.
    oldest_position: int | None
    job_id: str | None
    # The tenant's position when the present flush began, and when the last that failed did.
    started_position: int
    failed_position: int
    failures: int
    error: str | None


@dataclass(frozen=True, slots=True)
class Part:
    """The events that one batch had for one table."""

    position: int
    source: str
    # How often the source had been reset.
    epoch: int
    received_at: int
    types: Mapping[str, str]
    events: Sequence[Event]


@dataclass(frozen=True, slots=True)
class Source:
    id: str
    epoch: int = 0
    shard: str | None = None
    last_batch: int | None = None
    last_sequence: int | None = None
    batches: int = 0
    events: int = 0
    seen_at: int = 0
    owner: str | None = None
    connected: bool = False


class Refusal(Struct):
    """An event that could not be applied, with all that a replay needs."""

    source: str
    epoch: int
    received_at: int
    types: Mapping[str, str]
    event: Raw
    reason: str
    column: str | None


@dataclass(frozen=True, slots=True)
class DeadLetter:
    id: int
    stream_id: str
    table: TableName
    refusal: Refusal


class Memory(Struct):
    """How far one flush brought each key of one source."""

    source: str
    epoch: int
    highest: int
    keys: bytes


class Outcome(Struct):
    """What the database is to record if, and only if, a flush commits."""

    entry_id: str
    positions: list[int]
    # Each refusal as JSON, with the time at which its event came.
    refusals: list[tuple[int, bytes]]
    memories: list[Memory]


@dataclass(frozen=True, slots=True)
class FlushRequest:
    job_id: str
    tenant_id: str
    position: int
    # `batches`, `events` and `bytes_written` when it was made.
    before: Mapping[str, Any]
