"""Routes to tenants, and what waits for them."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, LargeBinary, Table

from catalog_store.db.columns import Serial, Text, metadata, owned_by, required

# One for each source, and one for Debezium. Whoever changes a router's routes or queues holds its row first.
capture_routers = Table(
    "capture_routers",
    metadata,
    Column("id", Text, primary_key=True),
    required("created_at", BigInteger),
)

capture_routes = Table(
    "capture_routes",
    metadata,
    Column("id", Serial, primary_key=True),
    owned_by("router_id", "capture_routers.id"),
    required("name"),
    # It outlasts a purge, so that a late event does not make the tenant again.
    Column("tenant_id", Text),
    Column("error", Text),
    # The offset of its last delete that ended one of Debezium's requests.
    Column("deleted_at", BigInteger),
    sa.UniqueConstraint("router_id", "name"),
    Index(None, "router_id", "tenant_id"),
    Index(None, "router_id", "deleted_at"),
)

capture_queues = Table(
    "capture_queues",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("route_id", Serial, ForeignKey("capture_routes.id", ondelete="CASCADE"), nullable=False),
    required("subject"),
    *(required(name, BigInteger) for name in ("row_count", "size_bytes", "oldest_at", "retry_at")),
    required("is_omitted", Boolean),
    Column("obstacle", Text),
    required("is_lasting", Boolean),
    sa.UniqueConstraint("route_id", "subject"),
    # One that is read and then deleted must not pass its id, and so its tenant, to the next.
    sqlite_autoincrement=True,
)

capture_queued_parts = Table(
    "capture_queued_parts",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("queue_id", Serial, ForeignKey("capture_queues.id", ondelete="CASCADE"), nullable=False),
    *(required(name, BigInteger) for name in ("row_count", "size_bytes", "received_at")),
    required("content", LargeBinary),
    Index(None, "queue_id", "id"),
    # Their order is that of their ids.
    sqlite_autoincrement=True,
)
