"""The database's tables. A change here needs a new migration; a test holds the two together."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Float, ForeignKey, Index, Integer, LargeBinary, Table

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

# Compared byte by byte on both databases: paging and the search for overlapping locations depend on it.
Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Json = sa.JSON(none_as_null=True)
# SQLite numbers rows by itself only for INTEGER.
Serial = BigInteger().with_variant(Integer(), "sqlite")


def _required(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _owned_by(name: str, target: str, *, nullable: bool = False, primary_key: bool = False) -> Column[Any]:
    return Column(
        name, Text, ForeignKey(target, ondelete="CASCADE"), nullable=nullable, primary_key=primary_key
    )


def _unique_where(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, unique=True, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


tenants = Table(
    "tenants",
    metadata,
    Column("id", Text, primary_key=True),
    _required("name"),
    _required("state"),
    _required("properties", Json),
    _required("root"),
    _required("allowed_locations", Json),
    Column("storage", Json),
    Column("storage_secret", Text),
    _required("created_at", BigInteger),
    Column("dropped_at", BigInteger, index=True),
    _required("purge", Boolean),
    _required("purging", Boolean),
    _unique_where("uq_tenants_live_name", "name", where="dropped_at IS NULL"),
)

# Each tenant's root and allowed locations, indexed for the overlap check.
tenant_locations = Table(
    "tenant_locations",
    metadata,
    _owned_by("tenant_id", "tenants.id", primary_key=True),
    Column("location", Text, primary_key=True, index=True),
)

principals = Table(
    "principals",
    metadata,
    Column("id", Text, primary_key=True),
    _owned_by("tenant_id", "tenants.id", nullable=True),
    _required("name"),
    _required("role"),
    _required("created_at", BigInteger),
    Column("rotated_at", BigInteger),
    sa.UniqueConstraint("tenant_id", "name"),
    _unique_where("uq_principals_global_name", "name", where="tenant_id IS NULL"),
)

# Client secrets and tokens alike, each as its SHA-256. A row with no owner is the operator's OAuth token.
credentials = Table(
    "credentials",
    metadata,
    Column("digest", Text, primary_key=True),
    _owned_by("principal_id", "principals.id", nullable=True),
    _owned_by("job_id", "jobs.id", nullable=True),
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
    _owned_by("tenant_id", "tenants.id"),
    _required("name"),
    _required("parent"),
    _required("properties", Json),
    _required("created_at", BigInteger),
    sa.UniqueConstraint("tenant_id", "name"),
    Index(None, "tenant_id", "parent"),
)

entries = Table(
    "entries",
    metadata,
    Column("id", Text, primary_key=True),
    _owned_by("tenant_id", "tenants.id"),
    _required("namespace"),
    _required("name"),
    _required("kind"),
    _required("format"),
    _required("state"),
    _required("locations", Json),
    Column("metadata_location", Text),
    _required("version", BigInteger),
    _required("created_at", BigInteger),
    _required("updated_at", BigInteger),
    _required("size_bytes", BigInteger),
    _owned_by("job_id", "jobs.id", nullable=True),
    Column("dropped_at", BigInteger),
    _required("purge", Boolean),
    _required("shares_folders", Boolean),
    # Compressed with zstd. Last, so that SQLite reads the other columns without paging through it.
    _required("document", LargeBinary),
    _unique_where("uq_entries_live_name", "tenant_id", "namespace", "name", where="state = 'live'"),
    Index(None, "tenant_id", "state"),
    Index(None, "state", "dropped_at"),
    Index(None, "job_id"),
)

# `entries.locations` again, indexed for the overlap check.
entry_locations = Table(
    "entry_locations",
    metadata,
    _owned_by("entry_id", "entries.id", primary_key=True),
    Column("location", Text, primary_key=True, index=True),
)

grants = Table(
    "grants",
    metadata,
    Column("id", Text, primary_key=True),
    _owned_by("principal_id", "principals.id"),
    _required("role"),
    _owned_by("namespace_id", "namespaces.id", nullable=True),
    _owned_by("entry_id", "entries.id", nullable=True),
    Index(None, "principal_id"),
    Index(None, "namespace_id"),
    Index(None, "entry_id"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("position", Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    _owned_by("tenant_id", "tenants.id", nullable=True),
    Column("entry_id", Text),
    _required("kind"),
    _required("lane"),
    _required("owner"),
    _required("actor"),
    _required("state"),
    Column("result", Json),
    Column("error", Json),
    _required("progress", Float),
    _required("attempts", Integer),
    _required("conflicts", Integer),
    _required("created_at", BigInteger),
    Column("started_at", BigInteger),
    Column("finished_at", BigInteger),
    # While queued, when it may start. While running, when its lease ends.
    _required("due_at", BigInteger),
    _required("cleaned", Boolean),
    _required("parameters", LargeBinary),
    _unique_where("uq_jobs_one_writer", "entry_id", where="state = 'running' AND lane = 'write'"),
    Index(None, "state", "lane"),
    Index(None, "entry_id", "state"),
    Index(None, "tenant_id", "position"),
    Index(None, "cleaned", "finished_at"),
)

# What a job has committed, written in the commit's own transaction.
job_steps = Table(
    "job_steps",
    metadata,
    _owned_by("job_id", "jobs.id", primary_key=True),
    Column("step", Text, primary_key=True),
    _required("outcome", Json),
)

# The number of the last turn that each tenant had in each lane.
job_turns = Table(
    "job_turns",
    metadata,
    _owned_by("tenant_id", "tenants.id", primary_key=True),
    Column("lane", Text, primary_key=True),
    Column("turn", BigInteger, nullable=False, index=True),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    _required("seen_at", BigInteger),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Serial, primary_key=True),
    _owned_by("tenant_id", "tenants.id", nullable=True),
    _required("at", BigInteger),
    _required("actor"),
    _required("action"),
    _required("target"),
    _required("details", Json),
    Column("request_id", Text),
    # Refusals with the same key share one row, and are counted in it.
    Column("refusal_key", Text, unique=True),
    _required("count", BigInteger),
    Index(None, "tenant_id", "id"),
)

receipts = Table(
    "receipts",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    _required("fingerprint"),
    _required("details", Json),
    Column("status", Integer),
    Column("body", LargeBinary),
    Column("created_at", BigInteger, nullable=False, index=True),
)
