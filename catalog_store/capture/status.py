"""How change capture stands: for one tenant, and as metrics over all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from catalog_store.capture.model.records import Account, CaptureSource, Stream
from catalog_store.capture.sources.registry import alive_since
from catalog_store.capture.store import accounts, lags, parts, sources, streams
from catalog_store.db.database import Database
from catalog_store.hooks import Gauge, Histogram
from catalog_store.model.access import Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import ForbiddenError
from catalog_store.model.limits import MAX_PAGE_SIZE
from catalog_store.model.records import PageRequest


@dataclass(frozen=True, slots=True)
class Buffer:
    batch_count: int
    event_count: int
    size_bytes: int
    utilization: float
    oldest_at: int | None


@dataclass(frozen=True, slots=True)
class Status:
    state: str
    buffer: Buffer
    # How long the oldest buffered event has waited.
    lag_seconds: float
    connected_sources: int
    account: Account
    # Only those that the caller may see.
    sources: Sequence[CaptureSource]
    tables: Sequence[Stream]


def read_status(database: Database, scope: Scope, capacity: int, *, with_sources: bool) -> Status:
    scope.require_somewhere(Permission.DESCRIBE)
    if any(grant.restrictions for grant in scope.caller.grants):
        raise ForbiddenError(
            "The status counts the events of all tables, so a restricted reader cannot see it."
        )
    tenant_id = scope.tenant.id
    listed = with_sources and scope.can(Permission.DESCRIBE)
    with database.read() as connection:
        account = accounts.find(connection, tenant_id)
        backlog = streams.with_backlog(connection, tenant_id)
        batches, events = parts.count_before(connection, tenant_id, account.position + 1)
        connected = sources.count_connected(connection, tenant_id, alive_since=alive_since())
        page = PageRequest(MAX_PAGE_SIZE)
        known = (
            sources.list_all(connection, tenant_id, page, alive_since=alive_since()).items if listed else ()
        )
    oldest_at = min((stream.oldest_at for stream in backlog if stream.oldest_at is not None), default=None)
    buffer = Buffer(batches, events, account.size_bytes, min(1.0, account.size_bytes / capacity), oldest_at)
    visible = [s for s in backlog if s.batch_count and scope.can(Permission.DESCRIBE, s.table.namespace)]
    return Status(_state(backlog), buffer, _lag_seconds(oldest_at), connected, account, known, visible)


def _state(backlog: Sequence[Stream]) -> str:
    if any(stream.error for stream in backlog):
        return "error"
    if any(stream.job_id for stream in backlog):
        return "flushing"
    return "receiving" if backlog else "idle"


def _lag_seconds(oldest_at: int | None) -> float:
    return 0 if oldest_at is None else max(0, now_ms() - oldest_at) / 1000


def lag_histogram(database: Database) -> Histogram:
    with database.read() as connection:
        counts, total_ms = lags.totals(connection)
    buckets = {
        bound / 1000: sum(count for reached, count in counts.items() if reached <= bound)
        for bound in lags.BOUNDS_MS
    }
    description = "The time from an event's acknowledgement to its commit."
    return Histogram(
        "lakeward_capture_commit_lag_seconds", description, buckets, sum(counts.values()), total_ms / 1000
    )


def gauges(database: Database) -> Iterator[Gauge]:
    with database.read() as connection:
        totals = accounts.totals(connection)
        (events, oldest_at, failing) = streams.backlog(connection)
        connected = sources.count_connected(connection, None, alive_since=alive_since())
    for name, description, value in (
        ("backlog_events", "Events that are acknowledged and not yet in a table.", events),
        ("backlog_bytes", "The size of those events.", totals["size_bytes"]),
        ("lag_seconds", "The age of the oldest of those events.", _lag_seconds(oldest_at)),
        ("failing_tables", "Tables whose last flush failed.", failing),
        ("dead_letters", "Events that could not be applied.", totals["dead_letters"]),
        ("connected_sources", "Sources that have a socket open.", connected),
    ):
        yield Gauge(f"lakeward_capture_{name}", description, value)
    for name, description, value in (
        ("events", "Events acknowledged, duplicates included.", totals["events_received"]),
        ("duplicates", "Events that had been acknowledged before.", totals["duplicates"]),
        ("flushed_events", "Events that have gone from the buffer to a table.", totals["events_flushed"]),
        ("refused_events", "Events that have gone from it to the dead letters.", totals["events_refused"]),
        ("flushes", "Flush jobs that succeeded.", totals["flushes"]),
        ("flush_seconds", "The time that those jobs took.", totals["flush_ms"] / 1000),
        ("failed_flushes", "Flush jobs that failed.", totals["failed_flushes"]),
    ):
        yield Gauge(f"lakeward_capture_{name}", description, value, only_grows=True)
