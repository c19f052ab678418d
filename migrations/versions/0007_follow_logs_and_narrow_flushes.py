"""Remember where a source's log stands, which table a stream feeds, and how far a failing flush is narrowed"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _count(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger(), nullable=False, server_default="0")


def upgrade() -> None:
    op.add_column("capture_accounts", _count("events_refused"))
    op.add_column("capture_accounts", sa.Column("date_format", TEXT))
    op.add_column("capture_accounts", sa.Column("decimal", TEXT))
    op.add_column("capture_sources", sa.Column("log", sa.JSON(none_as_null=True)))
    op.add_column("capture_streams", sa.Column("entry_id", TEXT))
    op.add_column("capture_streams", sa.Column("event_limit", sa.BigInteger()))
    op.add_column("capture_streams", _count("events_taken"))
    op.add_column("capture_streams", _count("strikes"))
    op.add_column("capture_dead_letters", sa.Column("awaits", sa.BigInteger()))
    op.create_index(
        op.f("ix_capture_dead_letters_stream_id_awaits"), "capture_dead_letters", ["stream_id", "awaits"]
    )
    # The table of the stream's name, or else the mirror that it last flushed to, which has been renamed.
    op.execute(
        """
        UPDATE capture_streams SET entry_id = coalesce(
            (SELECT e.id FROM entries e
             WHERE e.tenant_id = capture_streams.tenant_id AND e.namespace = capture_streams.namespace
               AND e.name = capture_streams.name AND e.state = 'live' AND e.kind = 'table'),
            (SELECT m.entry_id FROM capture_memories m
             WHERE m.stream_id = capture_streams.id ORDER BY m.id DESC LIMIT 1))
        """
    )
