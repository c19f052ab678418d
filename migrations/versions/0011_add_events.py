"""Give the audit log's records their places in the stream of events, and add webhooks"""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
JSON = sa.JSON(none_as_null=True)
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
NUMBERED = sa.text("position IS NOT NULL")
UNNUMBERED = sa.text("position IS NULL AND refusal_key IS NULL")


def _of_a_webhook(table: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        ["webhook_id"], ["webhooks.id"], name=op.f(f"fk_{table}_webhook_id"), ondelete="CASCADE"
    )


def upgrade() -> None:
    op.add_column("audit", sa.Column("position", sa.BigInteger()))
    op.execute("UPDATE audit SET position = id WHERE refusal_key IS NULL")
    op.execute(
        "INSERT INTO installation (name, value) SELECT 'last_event', CAST(max(position) AS TEXT) FROM audit "
        "WHERE position IS NOT NULL GROUP BY position IS NULL"
    )
    for name, columns, where in (
        ("ix_audit_position", ["position"], NUMBERED),
        ("ix_audit_tenant_id_position", ["tenant_id", "position"], NUMBERED),
        ("ix_audit_unnumbered", ["id"], UNNUMBERED),
    ):
        op.create_index(op.f(name), "audit", columns, sqlite_where=where, postgresql_where=where)
    op.create_table(
        "webhooks",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("url", TEXT, nullable=False),
        sa.Column("types", JSON),
        sa.Column("tenants", JSON),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("sealed_secret", TEXT, nullable=False),
        sa.Column("sealed_old_secret", TEXT),
        sa.Column("old_secret_until", sa.BigInteger(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.Column("holder", TEXT),
        sa.Column("error", TEXT),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_webhooks")),
        sa.UniqueConstraint("name", name=op.f("uq_webhooks_name")),
    )
    op.create_table(
        "webhook_pending",
        sa.Column("webhook_id", TEXT, nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        _of_a_webhook("webhook_pending"),
        sa.PrimaryKeyConstraint("webhook_id", "position", name=op.f("pk_webhook_pending")),
    )
    op.create_table(
        "webhook_attempts",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("webhook_id", TEXT, nullable=False),
        sa.Column("event_id", TEXT, nullable=False),
        sa.Column("type", TEXT, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("duration_ms", sa.Integer(), nullable=False),
        sa.Column("status", sa.Integer()),
        sa.Column("error", TEXT),
        _of_a_webhook("webhook_attempts"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_webhook_attempts")),
    )
    op.create_index(op.f("ix_webhook_attempts_webhook_id_id"), "webhook_attempts", ["webhook_id", "id"])
