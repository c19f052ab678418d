"""Webhooks. The events themselves are the audit log's records."""

from sqlalchemy import BigInteger, Column, Index, Integer, Table

from catalog_store.db.columns import Json, Serial, Text, metadata, owned_by, required

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    required("url"),
    Column("types", Json),
    Column("tenants", Json),
    required("created_at", BigInteger),
    required("position", BigInteger),
    required("sealed_secret"),
    Column("sealed_old_secret", Text),
    required("old_secret_until", BigInteger),
    required("failures", Integer),
    required("due_at", BigInteger),
    Column("holder", Text),
    Column("error", Text),
)

# The events that a webhook is yet to deliver, of those up to its position.
webhook_pending = Table(
    "webhook_pending",
    metadata,
    owned_by("webhook_id", "webhooks.id", primary_key=True),
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    required("attempts", Integer),
    required("due_at", BigInteger),
)

webhook_attempts = Table(
    "webhook_attempts",
    metadata,
    Column("id", Serial, primary_key=True),
    owned_by("webhook_id", "webhooks.id"),
    required("event_id"),
    required("type"),
    required("at", BigInteger),
    required("number", Integer),
    required("duration_ms", Integer),
    Column("status", Integer),
    Column("error", Text),
    Index(None, "webhook_id", "id"),
)
