"""Tenants, access, namespaces, tables and jobs."""

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Float, Index, Integer, LargeBinary, Table

from catalog_store.db.columns import Json, Serial, Text, metadata, owned_by, required, unique_where

_DROPPED = sa.text("dropped_at IS NOT NULL")
_NUMBERED = sa.text("position IS NOT NULL")
_UNNUMBERED = sa.text("position IS NULL AND refusal_key IS NULL")
_REUSABLE = sa.text("reuse_key IS NOT NULL")

tenants = Table(
    "tenants",
    metadata,
    Column("id", Text, primary_key=True),
    required("name"),
    required("state"),
    required("properties", Json),
    required("root"),
    required("allowed_locations", Json),
    Column("storage", Json),
    Column("storage_secret", Text),
    required("created_at", BigInteger),
    Column("dropped_at", BigInteger),
    required("purge", Boolean),
    required("purging", Boolean),
    Column("max_tables", BigInteger),
    Column("max_bytes", BigInteger),
    Column("requests_per_second", sa.Double),
    Column("max_running_jobs", BigInteger),
    unique_where("uq_tenants_live_name", "name", where="dropped_at IS NULL"),
    # Without the live ones, or SQLite would find them by this index, and sort them all for each page.
    Index(None, "dropped_at", sqlite_where=_DROPPED, postgresql_where=_DROPPED),
)

# Each tenant's root and allowed locations, indexed for the overlap check.
tenant_locations = Table(
    "tenant_locations",
    metadata,
    owned_by("tenant_id", "tenants.id", primary_key=True),
    Column("location", Text, primary_key=True, index=True),
)

principals = Table(
    "principals",
    metadata,
    Column("id", Text, primary_key=True),
    owned_by("tenant_id", "tenants.id", nullable=True),
    required("name"),
    required("role"),
    required("created_at", BigInteger),
    Column("rotated_at", BigInteger),
    sa.UniqueConstraint("tenant_id", "name"),
    unique_where("uq_principals_global_name", "name", where="tenant_id IS NULL"),
)

# Client secrets and tokens alike, each as its SHA-256. A row with no owner is the operator's OAuth token.
credentials = Table(
    "credentials",
    metadata,
    Column("digest", Text, primary_key=True),
    owned_by("principal_id", "principals.id", nullable=True),
    owned_by("job_id", "jobs.id", nullable=True),
    Column("attempt", Integer),
    # For an OAuth token, the digest of the secret that it was first issued for.
    Column("issued_for", Text),
    Column("expires_at", BigInteger, index=True),
    Index(None, "principal_id"),
    Index(None, "job_id"),
)

namespaces = Table(
    "namespaces",
    metadata,
    Column("id", Text, primary_key=True),
    owned_by("tenant_id", "tenants.id"),
    required("name"),
    required("parent"),
    required("properties", Json),
    required("created_at", BigInteger),
    sa.UniqueConstraint("tenant_id", "name"),
    Index(None, "tenant_id", "parent"),
)

# Tables and views. Other tables refer to one as `entry_id`.
tabulars = Table(
    "entries",
    metadata,
    Column("id", Text, primary_key=True),
    owned_by("tenant_id", "tenants.id"),
    required("namespace"),
    required("name"),
    required("kind"),
    required("format"),
    required("state"),
    required("locations", Json),
    Column("metadata_location", Text),
    required("version", BigInteger),
    required("created_at", BigInteger),
    required("updated_at", BigInteger),
    required("size_bytes", BigInteger),
    owned_by("job_id", "jobs.id", nullable=True),
    Column("dropped_at", BigInteger),
    required("purge", Boolean),
    required("shares_folders", Boolean),
    required("branch_bytes", BigInteger),
    # Compressed with zstd. Last, so that SQLite reads the other columns without paging through it.
    required("document", LargeBinary),
    unique_where("uq_entries_live_name", "tenant_id", "namespace", "name", where="state = 'live'"),
    Index(None, "tenant_id", "state"),
    Index(None, "state", "dropped_at"),
    Index(None, "job_id"),
)

# `tabulars.locations` again, indexed for the overlap check.
tabular_locations = Table(
    "entry_locations",
    metadata,
    owned_by("entry_id", "entries.id", primary_key=True),
    Column("location", Text, primary_key=True, index=True),
)

grants = Table(
    "grants",
    metadata,
    Column("id", Text, primary_key=True),
    owned_by("principal_id", "principals.id"),
    required("role"),
    owned_by("namespace_id", "namespaces.id", nullable=True),
    owned_by("entry_id", "entries.id", nullable=True),
    # JSON whose numbers must stay exact.
    Column("restriction", LargeBinary),
    Index(None, "principal_id"),
    Index(None, "namespace_id"),
    Index(None, "entry_id"),
)

browser_tokens = Table(
    "browser_tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    owned_by("tenant_id", "tenants.id"),
    required("made_with"),
    Column("expires_at", BigInteger, nullable=False, index=True),
    required("tables", LargeBinary),
    Index(None, "tenant_id"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("position", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    owned_by("tenant_id", "tenants.id", nullable=True),
    Column("entry_id", Text),
    required("kind"),
    required("lane"),
    required("owner"),
    required("actor"),
    required("state"),
    Column("result", Json),
    Column("error", Json),
    required("progress", Float),
    required("attempts", Integer),
    required("failures", Integer),
    Column("outage_since", BigInteger),
    required("conflicts", Integer),
    required("created_at", BigInteger),
    Column("started_at", BigInteger),
    Column("finished_at", BigInteger),
    # While queued, when it may start. While running, when its lease ends.
    required("due_at", BigInteger),
    required("cleaned", Boolean),
    required("parameters", LargeBinary),
    Column("staged_bytes", BigInteger, nullable=False, server_default="0"),
    Column("shared_bytes", BigInteger),
    Column("reuse_key", Text),
    Column("actor_spans_tenants", Boolean),
    Index(None, "reuse_key", "state", sqlite_where=_REUSABLE, postgresql_where=_REUSABLE),
    unique_where("uq_jobs_one_writer", "entry_id", where="state = 'running' AND lane = 'write'"),
    Index(None, "state", "lane"),
    Index(None, "entry_id", "state"),
    Index(None, "tenant_id", "position"),
    Index(None, "cleaned", "finished_at"),
    # A tenant's next job, and the next job of each of its tables.
    Index(None, "tenant_id", "state", "lane", "created_at", "position"),
    Index(None, "tenant_id", "state", "lane", "entry_id", "position"),
)

# A small upload, as Parquet, or a small result, as an Arrow stream, until its job is cleaned. Larger ones are files.
job_inputs = Table(
    "job_inputs",
    metadata,
    owned_by("job_id", "jobs.id", primary_key=True),
    required("content", LargeBinary),
)

# What a job has committed, written in the commit's own transaction.
job_steps = Table(
    "job_steps",
    metadata,
    owned_by("job_id", "jobs.id", primary_key=True),
    Column("step", Text, primary_key=True),
    required("outcome", Json),
)

# The tenants that have queued jobs in each lane, in the order of their turns. See `jobs.store.job_turns`.
job_turns = Table(
    "job_turns",
    metadata,
    # Empty for the jobs that span tenants, which take turns as one more tenant.
    Column("tenant_id", Text, primary_key=True),
    # The jobs that can share a Spark job have a ring of their own, under the lane's name and a suffix.
    Column("lane", Text, primary_key=True),
    required("turn", BigInteger),
    Index(None, "lane", "turn", "tenant_id"),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    required("seen_at", BigInteger),
    # Whether its executors have turned out unable to run shared jobs.
    Column("lacks_python", Boolean),
)

# See `db.installation`.
installation = Table(
    "installation",
    metadata,
    Column("name", Text, primary_key=True),
    required("value"),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Serial, primary_key=True),
    owned_by("tenant_id", "tenants.id", nullable=True),
    required("at", BigInteger),
    required("actor"),
    required("action"),
    required("target"),
    required("details", Json),
    Column("request_id", Text),
    # Refusals or reads with the same key share one row, and are counted in it.
    Column("refusal_key", Text, unique=True),
    required("count", BigInteger),
    # Its place in the stream of events, once it has been given one. A counted record is no event.
    Column("position", BigInteger),
    Column("actor_spans_tenants", Boolean),
    Index(None, "tenant_id", "id"),
    Index(None, "position", sqlite_where=_NUMBERED, postgresql_where=_NUMBERED),
    Index(None, "tenant_id", "position", sqlite_where=_NUMBERED, postgresql_where=_NUMBERED),
    Index("ix_audit_unnumbered", "id", sqlite_where=_UNNUMBERED, postgresql_where=_UNNUMBERED),
)

receipts = Table(
    "receipts",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    required("fingerprint"),
    required("details", Json),
    Column("status", Integer),
    Column("body", LargeBinary),
    Column("created_at", BigInteger, nullable=False, index=True),
)
