"""The change buffer, and what it remembers."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, Table

from catalog_store.db.columns import Json, Serial, Text, metadata, owned_by, required


def _count(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, default=0)


def _added_count(name: str) -> Column[int]:
    """A migration gave it to the rows that were there."""
    return Column(name, BigInteger, nullable=False, default=0, server_default="0")


# Whoever changes a tenant's buffer holds its row here first.
capture_accounts = Table(
    "capture_accounts",
    metadata,
    owned_by("tenant_id", "tenants.id", primary_key=True),
    *map(_count, ("position", "size_bytes", "dead_letters", "dead_bytes", "events_received", "duplicates")),
    *map(_count, ("events_flushed", "bytes_written", "flushes", "failed_flushes", "flush_ms")),
    _added_count("events_refused"),
    Column("flushed_at", BigInteger),
    # The tenant's overrides.
    *(Column(name, Integer) for name in ("flush_events", "flush_mb", "flush_seconds", "row_group_mb")),
    *(Column(name, Text) for name in ("compression", "date_format", "decimal")),
)

# A histogram of the time from acknowledgement to commit. Each row has the events that waited up to its bound.
capture_lags = Table(
    "capture_lags",
    metadata,
    owned_by("tenant_id", "tenants.id", primary_key=True),
    Column("bound_ms", BigInteger, primary_key=True),
    required("events", BigInteger),
    required("total_ms", BigInteger),
)

capture_sources = Table(
    "capture_sources",
    metadata,
    owned_by("tenant_id", "tenants.id", primary_key=True),
    Column("id", Text, primary_key=True),
    *map(_count, ("epoch", "batches", "events", "seen_at")),
    Column("shard", Text),
    Column("last_batch", BigInteger),
    Column("last_sequence", BigInteger),
    # The key of the caller that first used it.
    Column("owner", Text),
    # A deleted source keeps its epoch, since its rows are still in the tables.
    required("deleted", Boolean),
    Column("log", Json),
)

capture_sockets = Table(
    "capture_sockets",
    metadata,
    Column("id", Text, primary_key=True),
    owned_by("tenant_id", "tenants.id"),
    required("source"),
    required("server_id"),
    required("seen_at", BigInteger),
    Index(None, "tenant_id", "source"),
)

capture_streams = Table(
    "capture_streams",
    metadata,
    Column("id", Text, primary_key=True),
    owned_by("tenant_id", "tenants.id"),
    *map(required, ("namespace", "name", "mode", "format")),
    *map(_count, ("batch_count", "event_count", "size_bytes")),
    Column("oldest_at", BigInteger),
    Column("oldest_position", BigInteger, index=True),
    Column("job_id", Text, index=True),
    *map(_count, ("started_position", "failed_position", "failures", "retry_at")),
    Column("error", Json),
    Column("entry_id", Text),
    Column("event_limit", BigInteger),
    *map(_added_count, ("events_taken", "strikes")),
    Column("source_id", Text, index=True),
    # The name of the source that fed it until that was dropped.
    Column("former_source", Text),
    # Whether it is due, however little it holds.
    Column("is_urgent", Boolean, nullable=False, default=False, server_default=sa.false()),
    sa.UniqueConstraint("tenant_id", "namespace", "name"),
)

capture_parts = Table(
    "capture_parts",
    metadata,
    owned_by("stream_id", "capture_streams.id", primary_key=True),
    Column("position", BigInteger, primary_key=True),
    required("source"),
    *map(_count, ("epoch", "received_at", "event_count", "size_bytes")),
    required("types", Json),
    # After those that are read without it, so that SQLite need not page through it.
    required("events", LargeBinary),
    # A part that has a shape takes its types from that. One that has a marker has no events.
    Column("shape", LargeBinary),
    Column("marker", LargeBinary),
)

# Batch numbers, each with a digest of what it held.
capture_batches = Table(
    "capture_batches",
    metadata,
    owned_by("tenant_id", "tenants.id", primary_key=True),
    Column("source", Text, primary_key=True),
    Column("epoch", BigInteger, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    required("digest", LargeBinary),
    Column("seen_at", BigInteger, nullable=False, index=True),
)

capture_fingerprints = Table(
    "capture_fingerprints",
    metadata,
    owned_by("stream_id", "capture_streams.id", primary_key=True),
    Column("bucket", BigInteger, primary_key=True),
    Column("seen_at", BigInteger, nullable=False, index=True),
    required("fingerprints", LargeBinary),
)

# The keys that each flush of a mirror table changed, which only an event that comes late needs.
capture_memories = Table(
    "capture_memories",
    metadata,
    Column("id", Serial, primary_key=True),
    owned_by("entry_id", "entries.id"),
    owned_by("stream_id", "capture_streams.id"),
    required("source"),
    required("epoch", BigInteger),
    required("highest", BigInteger),
    # Both are null once the keys are forgotten.
    Column("seen_at", BigInteger, index=True),
    Column("key_ranks", LargeBinary),
    Index(None, "entry_id", "source", "epoch", "highest"),
    Index(None, "stream_id"),
)

# Written before a flush commits, and carried out in its commit's transaction.
capture_outcomes = Table(
    "capture_outcomes",
    metadata,
    owned_by("stream_id", "capture_streams.id", primary_key=True),
    Column("job_id", Text, nullable=False, unique=True),
    required("outcome", LargeBinary),
)

capture_requests = Table(
    "capture_requests",
    metadata,
    owned_by("job_id", "jobs.id", primary_key=True),
    owned_by("tenant_id", "tenants.id"),
    required("position", BigInteger),
    required("before", Json),
    Index(None, "tenant_id"),
)

capture_dead_letters = Table(
    "capture_dead_letters",
    metadata,
    Column("id", Serial, primary_key=True),
    owned_by("stream_id", "capture_streams.id"),
    required("received_at", BigInteger),
    required("refusal", LargeBinary),
    # The row whose next whole event has this one tried again.
    Column("awaits", BigInteger),
    Index(None, "stream_id", "received_at"),
    Index(None, "stream_id", "awaits"),
    # An id that a client has read must never come to mean another event.
    sqlite_autoincrement=True,
)


# Where in a source's order the rows of each of Debezium's snapshots were put.
debezium_snapshots = Table(
    "debezium_snapshots",
    metadata,
    owned_by("tenant_id", "tenants.id", primary_key=True),
    Column("source", Text, primary_key=True),
    Column("lsn", BigInteger, primary_key=True),
    required("position", BigInteger),
)
