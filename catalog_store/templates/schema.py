"""Templates, the tenants made from them, and what rollouts did."""

from sqlalchemy import BigInteger, Column, ForeignKeyConstraint, Index, Table

from catalog_store.db.columns import Json, Text, metadata, owned_by, required

templates = Table(
    "templates",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    # The highest number ever given out, which may be that of a deleted version.
    required("last_version", BigInteger),
)

template_versions = Table(
    "template_versions",
    metadata,
    owned_by("template_id", "templates.id", primary_key=True),
    Column("version", BigInteger, primary_key=True, autoincrement=False),
    required("created_at", BigInteger),
    required("created_by"),
    required("content", Json),
    required("traces", Json),
)

template_tenants = Table(
    "template_tenants",
    metadata,
    owned_by("tenant_id", "tenants.id", primary_key=True),
    required("template_id"),
    required("version", BigInteger),
    required("bindings", Json),
    ForeignKeyConstraint(
        ["template_id", "version"],
        ["template_versions.template_id", "template_versions.version"],
        ondelete="CASCADE",
    ),
    Index(None, "template_id", "version"),
)

# Written with the change that it reports, so a rollout that starts again knows where it was.
rollout_reports = Table(
    "rollout_reports",
    metadata,
    owned_by("job_id", "jobs.id", primary_key=True),
    Column("tenant", Text, primary_key=True),
    required("status"),
    required("from_version", BigInteger),
    required("changes", Json),
    required("breaking", Json),
    Column("reason", Json),
)
