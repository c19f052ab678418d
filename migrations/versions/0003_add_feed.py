"""Add feed"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "debezium_snapshots",
        sa.Column("tenant_id", TEXT, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("lsn", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("fk_debezium_snapshots_tenant_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("tenant_id", "source", "lsn", name=op.f("pk_debezium_snapshots")),
    )
    op.create_table(
        "feed_steps",
        sa.Column("job_id", TEXT, nullable=False),
        sa.Column("step", TEXT, nullable=False),
        sa.Column("entry_id", TEXT, nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_feed_steps_job_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", "step", name=op.f("pk_feed_steps")),
    )
    op.create_index(op.f("ix_feed_steps_entry_id_step"), "feed_steps", ["entry_id", "step"], unique=False)
    op.create_table(
        "feed_consumers",
        sa.Column("entry_id", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("cursor", TEXT, nullable=True),
        sa.Column("owner", TEXT, nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["entry_id"], ["entries.id"], name=op.f("fk_feed_consumers_entry_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("entry_id", "name", name=op.f("pk_feed_consumers")),
    )
