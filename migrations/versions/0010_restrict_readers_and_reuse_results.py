"""Add restrictions on grants, tokens for browsers, and the key by which a query's result is reused"""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
REUSABLE = sa.text("reuse_key IS NOT NULL")


def upgrade() -> None:
    op.add_column("grants", sa.Column("restriction", sa.LargeBinary()))
    op.add_column("jobs", sa.Column("reuse_key", TEXT))
    op.create_index(
        op.f("ix_jobs_reuse_key_state"),
        "jobs",
        ["reuse_key", "state"],
        sqlite_where=REUSABLE,
        postgresql_where=REUSABLE,
    )
    op.create_table(
        "browser_tokens",
        sa.Column("digest", TEXT, nullable=False),
        sa.Column("tenant_id", TEXT, nullable=False),
        sa.Column("made_with", TEXT, nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("tables", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("fk_browser_tokens_tenant_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_browser_tokens")),
    )
    op.create_index(op.f("ix_browser_tokens_expires_at"), "browser_tokens", ["expires_at"])
    op.create_index(op.f("ix_browser_tokens_tenant_id"), "browser_tokens", ["tenant_id"])
