"""Create the catalog"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "job_turns",
        sa.Column("tenant_id", TEXT, nullable=False),
        sa.Column("lane", TEXT, nullable=False),
        sa.Column("turn", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "lane", name=op.f("pk_job_turns")),
    )
    op.create_index(
        op.f("ix_job_turns_lane_turn_tenant_id"), "job_turns", ["lane", "turn", "tenant_id"], unique=False
    )
    op.create_table(
        "receipts",
        sa.Column("owner", TEXT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("fingerprint", TEXT, nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("status", sa.Integer(), nullable=True),
        sa.Column("body", sa.LargeBinary(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("owner", "key", name=op.f("pk_receipts")),
    )
    op.create_index(op.f("ix_receipts_created_at"), "receipts", ["created_at"], unique=False)
    op.create_table(
        "tenants",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("properties", sa.JSON(), nullable=False),
        sa.Column("root", TEXT, nullable=False),
        sa.Column("allowed_locations", sa.JSON(), nullable=False),
        sa.Column("storage", sa.JSON(), nullable=True),
        sa.Column("storage_secret", TEXT, nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("dropped_at", sa.BigInteger(), nullable=True),
        sa.Column("purge", sa.Boolean(), nullable=False),
        sa.Column("purging", sa.Boolean(), nullable=False),
        sa.Column("max_tables", sa.BigInteger(), nullable=True),
        sa.Column("max_bytes", sa.BigInteger(), nullable=True),
        sa.Column("requests_per_second", sa.Double(), nullable=True),
        sa.Column("max_running_jobs", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tenants")),
    )
    op.create_index(
        op.f("ix_tenants_dropped_at"),
        "tenants",
        ["dropped_at"],
        unique=False,
        sqlite_where=sa.text("dropped_at IS NOT NULL"),
        postgresql_where=sa.text("dropped_at IS NOT NULL"),
    )
    op.create_index(
        "uq_tenants_live_name",
        "tenants",
        ["name"],
        unique=True,
        sqlite_where=sa.text("dropped_at IS NULL"),
        postgresql_where=sa.text("dropped_at IS NULL"),
    )
    op.create_table(
        "workers",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_workers")),
    )
    op.create_table(
        "audit",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("tenant_id", TEXT, nullable=True),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.Column("action", TEXT, nullable=False),
        sa.Column("target", TEXT, nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("request_id", TEXT, nullable=True),
        sa.Column("refusal_key", TEXT, nullable=True),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("fk_audit_tenant_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_audit")),
        sa.UniqueConstraint("refusal_key", name=op.f("uq_audit_refusal_key")),
    )
    op.create_index(op.f("ix_audit_tenant_id_id"), "audit", ["tenant_id", "id"], unique=False)
    op.create_table(
        "jobs",
        sa.Column("position", SERIAL, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("tenant_id", TEXT, nullable=True),
        sa.Column("entry_id", TEXT, nullable=True),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("lane", TEXT, nullable=False),
        sa.Column("owner", TEXT, nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("result", sa.JSON(), nullable=True),
        sa.Column("error", sa.JSON(), nullable=True),
        sa.Column("progress", sa.Float(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("outage_since", sa.BigInteger(), nullable=True),
        sa.Column("conflicts", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=True),
        sa.Column("finished_at", sa.BigInteger(), nullable=True),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.Column("cleaned", sa.Boolean(), nullable=False),
        sa.Column("parameters", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("fk_jobs_tenant_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("position", name=op.f("pk_jobs")),
        sa.UniqueConstraint("id", name=op.f("uq_jobs_id")),
    )
    op.create_index(op.f("ix_jobs_cleaned_finished_at"), "jobs", ["cleaned", "finished_at"], unique=False)
    op.create_index(op.f("ix_jobs_entry_id_state"), "jobs", ["entry_id", "state"], unique=False)
    op.create_index(op.f("ix_jobs_state_lane"), "jobs", ["state", "lane"], unique=False)
    op.create_index(op.f("ix_jobs_tenant_id_position"), "jobs", ["tenant_id", "position"], unique=False)
    op.create_index(
        op.f("ix_jobs_tenant_id_state_lane_created_at_position"),
        "jobs",
        ["tenant_id", "state", "lane", "created_at", "position"],
        unique=False,
    )
    op.create_index(
        op.f("ix_jobs_tenant_id_state_lane_entry_id_position"),
        "jobs",
        ["tenant_id", "state", "lane", "entry_id", "position"],
        unique=False,
    )
    op.create_index(
        "uq_jobs_one_writer",
        "jobs",
        ["entry_id"],
        unique=True,
        sqlite_where=sa.text("state = 'running' AND lane = 'write'"),
        postgresql_where=sa.text("state = 'running' AND lane = 'write'"),
    )
    op.create_table(
        "namespaces",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("tenant_id", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("parent", TEXT, nullable=False),
        sa.Column("properties", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("fk_namespaces_tenant_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_namespaces")),
        sa.UniqueConstraint("tenant_id", "name", name=op.f("uq_namespaces_tenant_id_name")),
    )
    op.create_index(
        op.f("ix_namespaces_tenant_id_parent"), "namespaces", ["tenant_id", "parent"], unique=False
    )
    op.create_table(
        "principals",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("tenant_id", TEXT, nullable=True),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("role", TEXT, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("rotated_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("fk_principals_tenant_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_principals")),
        sa.UniqueConstraint("tenant_id", "name", name=op.f("uq_principals_tenant_id_name")),
    )
    op.create_index(
        "uq_principals_global_name",
        "principals",
        ["name"],
        unique=True,
        sqlite_where=sa.text("tenant_id IS NULL"),
        postgresql_where=sa.text("tenant_id IS NULL"),
    )
    op.create_table(
        "tenant_locations",
        sa.Column("tenant_id", TEXT, nullable=False),
        sa.Column("location", TEXT, nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("fk_tenant_locations_tenant_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("tenant_id", "location", name=op.f("pk_tenant_locations")),
    )
    op.create_index(op.f("ix_tenant_locations_location"), "tenant_locations", ["location"], unique=False)
    op.create_table(
        "credentials",
        sa.Column("digest", TEXT, nullable=False),
        sa.Column("principal_id", TEXT, nullable=True),
        sa.Column("job_id", TEXT, nullable=True),
        sa.Column("attempt", sa.Integer(), nullable=True),
        sa.Column("issued_for", TEXT, nullable=True),
        sa.Column("expires_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_credentials_job_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["principal_id"], ["principals.id"], name=op.f("fk_credentials_principal_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_credentials")),
    )
    op.create_index(op.f("ix_credentials_expires_at"), "credentials", ["expires_at"], unique=False)
    op.create_index(op.f("ix_credentials_job_id"), "credentials", ["job_id"], unique=False)
    op.create_index(op.f("ix_credentials_principal_id"), "credentials", ["principal_id"], unique=False)
    op.create_table(
        "entries",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("tenant_id", TEXT, nullable=False),
        sa.Column("namespace", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("format", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("locations", sa.JSON(), nullable=False),
        sa.Column("metadata_location", TEXT, nullable=True),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("job_id", TEXT, nullable=True),
        sa.Column("dropped_at", sa.BigInteger(), nullable=True),
        sa.Column("purge", sa.Boolean(), nullable=False),
        sa.Column("shares_folders", sa.Boolean(), nullable=False),
        sa.Column("branch_bytes", sa.BigInteger(), nullable=False),
        sa.Column("document", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_entries_job_id"), ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("fk_entries_tenant_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_entries")),
    )
    op.create_index(op.f("ix_entries_job_id"), "entries", ["job_id"], unique=False)
    op.create_index(op.f("ix_entries_state_dropped_at"), "entries", ["state", "dropped_at"], unique=False)
    op.create_index(op.f("ix_entries_tenant_id_state"), "entries", ["tenant_id", "state"], unique=False)
    op.create_index(
        "uq_entries_live_name",
        "entries",
        ["tenant_id", "namespace", "name"],
        unique=True,
        sqlite_where=sa.text("state = 'live'"),
        postgresql_where=sa.text("state = 'live'"),
    )
    op.create_table(
        "job_steps",
        sa.Column("job_id", TEXT, nullable=False),
        sa.Column("step", TEXT, nullable=False),
        sa.Column("outcome", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_job_steps_job_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", "step", name=op.f("pk_job_steps")),
    )
    op.create_table(
        "entry_locations",
        sa.Column("entry_id", TEXT, nullable=False),
        sa.Column("location", TEXT, nullable=False),
        sa.ForeignKeyConstraint(
            ["entry_id"], ["entries.id"], name=op.f("fk_entry_locations_entry_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("entry_id", "location", name=op.f("pk_entry_locations")),
    )
    op.create_index(op.f("ix_entry_locations_location"), "entry_locations", ["location"], unique=False)
    op.create_table(
        "grants",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("principal_id", TEXT, nullable=False),
        sa.Column("role", TEXT, nullable=False),
        sa.Column("namespace_id", TEXT, nullable=True),
        sa.Column("entry_id", TEXT, nullable=True),
        sa.ForeignKeyConstraint(
            ["entry_id"], ["entries.id"], name=op.f("fk_grants_entry_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["namespace_id"], ["namespaces.id"], name=op.f("fk_grants_namespace_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["principal_id"], ["principals.id"], name=op.f("fk_grants_principal_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_grants")),
    )
    op.create_index(op.f("ix_grants_entry_id"), "grants", ["entry_id"], unique=False)
    op.create_index(op.f("ix_grants_namespace_id"), "grants", ["namespace_id"], unique=False)
    op.create_index(op.f("ix_grants_principal_id"), "grants", ["principal_id"], unique=False)
