"""Sources, their tables, and the work that is under way for them."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Float, Index, Integer, LargeBinary, Table

from catalog_store.db.columns import Json, Text, metadata, owned_by, required

# Whoever changes a source, its tables or its copies holds its router first.
sources = Table(
    "sources",
    metadata,
    owned_by("id", "capture_routers.id", primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    required("definition", Json),
    required("url"),
    required("sealed_url"),
    *(required(name, BigInteger) for name in ("created_at", "revision", "lease_until")),
    *(required(name, BigInteger) for name in ("confirmed_lsn", "next_sequence")),
    *(required(name, Boolean) for name in ("is_dropping", "owns_slot", "is_fatal")),
    *(Column(name, Text) for name in ("holder", "origin", "scan_id", "error")),
    *(Column(name, BigInteger) for name in ("position_lsn", "position_index", "error_at")),
    *(Column(name, BigInteger) for name in ("lag_bytes", "retained_bytes", "caught_up_at")),
)

source_tables = Table(
    "source_tables",
    metadata,
    Column("id", Text, primary_key=True),
    owned_by("source_id", "sources.id"),
    required("state"),
    Column("route", Text),
    # Those that its last whole copy read.
    Column("rows_copied", BigInteger),
    required("record", LargeBinary),
    Index(None, "source_id", "route"),
)

source_copies = Table(
    "source_copies",
    metadata,
    Column("id", Text, primary_key=True),
    owned_by("source_id", "sources.id"),
    owned_by("table_id", "source_tables.id"),
    Column("routes", Json),
    required("state"),
    *(required(name, BigInteger) for name in ("position_lsn", "position_index", "row_count", "retry_at")),
    Column("held_lsn", BigInteger),
    required("progress", Float),
    required("failures", Integer),
    Column("error", Text),
    Index(None, "source_id"),
    Index(None, "table_id"),
)

# The folders in which a copy's rows wait for a tenant's reload. They outlast their source.
source_stages = Table(
    "source_stages",
    metadata,
    Column("folder", Text, primary_key=True),
    owned_by("tenant_id", "tenants.id", primary_key=True),
    required("scan_id"),
    required("table_id"),
    # The reload's place in the buffer, once it has one.
    Column("stream_id", Text),
    Column("position", BigInteger),
    Index(None, "tenant_id"),
)

source_requests = Table(
    "source_requests",
    metadata,
    owned_by("job_id", "jobs.id", primary_key=True),
    owned_by("source_id", "sources.id"),
    required("kind"),
    required("created_at", BigInteger),
    required("rounds", Integer),
    Column("lsn", BigInteger),
    Column("scan_id", Text),
    Column("received_by", BigInteger),
    Index(None, "source_id"),
)

source_checksums = Table(
    "source_checksums",
    metadata,
    owned_by("scan_id", "jobs.id"),
    *map(required, ("table_id", "route")),
    required("is_mirror", Boolean),
    required("checksums", LargeBinary),
    sa.PrimaryKeyConstraint("scan_id", "table_id", "route", "is_mirror"),
)
