"""Add capture"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "capture_accounts",
        sa.Column("tenant_id", TEXT, nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("dead_letters", sa.BigInteger(), nullable=False),
        sa.Column("dead_bytes", sa.BigInteger(), nullable=False),
        sa.Column("events_received", sa.BigInteger(), nullable=False),
        sa.Column("duplicates", sa.BigInteger(), nullable=False),
        sa.Column("events_flushed", sa.BigInteger(), nullable=False),
        sa.Column("bytes_written", sa.BigInteger(), nullable=False),
        sa.Column("flushes", sa.BigInteger(), nullable=False),
        sa.Column("failed_flushes", sa.BigInteger(), nullable=False),
        sa.Column("flush_ms", sa.BigInteger(), nullable=False),
        sa.Column("flushed_at", sa.BigInteger(), nullable=True),
        sa.Column("flush_events", sa.Integer(), nullable=True),
        sa.Column("flush_mb", sa.Integer(), nullable=True),
        sa.Column("flush_seconds", sa.Integer(), nullable=True),
        sa.Column("row_group_mb", sa.Integer(), nullable=True),
        sa.Column("compression", TEXT, nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("fk_capture_accounts_tenant_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("tenant_id", name=op.f("pk_capture_accounts")),
    )
    op.create_table(
        "capture_batches",
        sa.Column("tenant_id", TEXT, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("fk_capture_batches_tenant_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("tenant_id", "source", "epoch", "number", name=op.f("pk_capture_batches")),
    )
    op.create_index(op.f("ix_capture_batches_seen_at"), "capture_batches", ["seen_at"], unique=False)
    op.create_table(
        "capture_sockets",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("tenant_id", TEXT, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("server_id", TEXT, nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("fk_capture_sockets_tenant_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_capture_sockets")),
    )
    op.create_index(
        op.f("ix_capture_sockets_tenant_id_source"), "capture_sockets", ["tenant_id", "source"], unique=False
    )
    op.create_table(
        "capture_sources",
        sa.Column("tenant_id", TEXT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("batches", sa.BigInteger(), nullable=False),
        sa.Column("events", sa.BigInteger(), nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.Column("shard", TEXT, nullable=True),
        sa.Column("last_batch", sa.BigInteger(), nullable=True),
        sa.Column("last_sequence", sa.BigInteger(), nullable=True),
        sa.Column("owner", TEXT, nullable=True),
        sa.Column("deleted", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("fk_capture_sources_tenant_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("tenant_id", "id", name=op.f("pk_capture_sources")),
    )
    op.create_table(
        "capture_streams",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("tenant_id", TEXT, nullable=False),
        sa.Column("namespace", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("mode", TEXT, nullable=False),
        sa.Column("format", TEXT, nullable=False),
        sa.Column("batch_count", sa.BigInteger(), nullable=False),
        sa.Column("event_count", sa.BigInteger(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("oldest_at", sa.BigInteger(), nullable=True),
        sa.Column("oldest_position", sa.BigInteger(), nullable=True),
        sa.Column("job_id", TEXT, nullable=True),
        sa.Column("started_position", sa.BigInteger(), nullable=False),
        sa.Column("failed_position", sa.BigInteger(), nullable=False),
        sa.Column("failures", sa.BigInteger(), nullable=False),
        sa.Column("retry_at", sa.BigInteger(), nullable=False),
        sa.Column("error", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("fk_capture_streams_tenant_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_capture_streams")),
        sa.UniqueConstraint(
            "tenant_id", "namespace", "name", name=op.f("uq_capture_streams_tenant_id_namespace_name")
        ),
    )
    op.create_index(op.f("ix_capture_streams_job_id"), "capture_streams", ["job_id"], unique=False)
    op.create_index(
        op.f("ix_capture_streams_oldest_position"), "capture_streams", ["oldest_position"], unique=False
    )
    op.create_table(
        "capture_dead_letters",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("stream_id", TEXT, nullable=False),
        sa.Column("received_at", sa.BigInteger(), nullable=False),
        sa.Column("refusal", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["stream_id"],
            ["capture_streams.id"],
            name=op.f("fk_capture_dead_letters_stream_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_capture_dead_letters")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        op.f("ix_capture_dead_letters_stream_id_received_at"),
        "capture_dead_letters",
        ["stream_id", "received_at"],
        unique=False,
    )
    op.create_table(
        "capture_fingerprints",
        sa.Column("stream_id", TEXT, nullable=False),
        sa.Column("bucket", sa.BigInteger(), nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.Column("fingerprints", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["stream_id"],
            ["capture_streams.id"],
            name=op.f("fk_capture_fingerprints_stream_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("stream_id", "bucket", name=op.f("pk_capture_fingerprints")),
    )
    op.create_index(
        op.f("ix_capture_fingerprints_seen_at"), "capture_fingerprints", ["seen_at"], unique=False
    )
    op.create_table(
        "capture_outcomes",
        sa.Column("stream_id", TEXT, nullable=False),
        sa.Column("job_id", TEXT, nullable=False),
        sa.Column("outcome", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["stream_id"],
            ["capture_streams.id"],
            name=op.f("fk_capture_outcomes_stream_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("stream_id", name=op.f("pk_capture_outcomes")),
        sa.UniqueConstraint("job_id", name=op.f("uq_capture_outcomes_job_id")),
    )
    op.create_table(
        "capture_parts",
        sa.Column("stream_id", TEXT, nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("received_at", sa.BigInteger(), nullable=False),
        sa.Column("event_count", sa.BigInteger(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("types", sa.JSON(), nullable=False),
        sa.Column("events", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["stream_id"], ["capture_streams.id"], name=op.f("fk_capture_parts_stream_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("stream_id", "position", name=op.f("pk_capture_parts")),
    )
    op.create_table(
        "capture_requests",
        sa.Column("job_id", TEXT, nullable=False),
        sa.Column("tenant_id", TEXT, nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("before", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_capture_requests_job_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("fk_capture_requests_tenant_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", name=op.f("pk_capture_requests")),
    )
    op.create_index(op.f("ix_capture_requests_tenant_id"), "capture_requests", ["tenant_id"], unique=False)
    op.create_table(
        "capture_memories",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("entry_id", TEXT, nullable=False),
        sa.Column("stream_id", TEXT, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("highest", sa.BigInteger(), nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=True),
        sa.Column("key_ranks", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["entry_id"], ["entries.id"], name=op.f("fk_capture_memories_entry_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["stream_id"],
            ["capture_streams.id"],
            name=op.f("fk_capture_memories_stream_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_capture_memories")),
    )
    op.create_index(
        op.f("ix_capture_memories_entry_id_source_epoch_highest"),
        "capture_memories",
        ["entry_id", "source", "epoch", "highest"],
        unique=False,
    )
    op.create_index(op.f("ix_capture_memories_seen_at"), "capture_memories", ["seen_at"], unique=False)
    op.create_index(op.f("ix_capture_memories_stream_id"), "capture_memories", ["stream_id"], unique=False)
