"""Add sources, and the routes and queues that take their rows to tenants"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "capture_routers",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_capture_routers")),
    )
    op.create_table(
        "capture_routes",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("router_id", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("tenant_id", TEXT, nullable=True),
        sa.Column("error", TEXT, nullable=True),
        sa.ForeignKeyConstraint(
            ["router_id"],
            ["capture_routers.id"],
            name=op.f("fk_capture_routes_router_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_capture_routes")),
        sa.UniqueConstraint("router_id", "name", name=op.f("uq_capture_routes_router_id_name")),
    )
    op.create_index(
        op.f("ix_capture_routes_router_id_tenant_id"), "capture_routes", ["router_id", "tenant_id"]
    )
    op.create_table(
        "source_stages",
        sa.Column("folder", TEXT, nullable=False),
        sa.Column("tenant_id", TEXT, nullable=False),
        sa.Column("scan_id", TEXT, nullable=False),
        sa.Column("table_id", TEXT, nullable=False),
        sa.Column("stream_id", TEXT, nullable=True),
        sa.Column("position", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["tenant_id"], ["tenants.id"], name=op.f("fk_source_stages_tenant_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("folder", "tenant_id", name=op.f("pk_source_stages")),
    )
    op.create_index(op.f("ix_source_stages_tenant_id"), "source_stages", ["tenant_id"])
    op.create_table(
        "sources",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("definition", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("url", TEXT, nullable=False),
        sa.Column("sealed_url", TEXT, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("lease_until", sa.BigInteger(), nullable=False),
        sa.Column("confirmed_lsn", sa.BigInteger(), nullable=False),
        sa.Column("next_sequence", sa.BigInteger(), nullable=False),
        sa.Column("is_dropping", sa.Boolean(), nullable=False),
        sa.Column("owns_slot", sa.Boolean(), nullable=False),
        sa.Column("is_fatal", sa.Boolean(), nullable=False),
        sa.Column("holder", TEXT, nullable=True),
        sa.Column("origin", TEXT, nullable=True),
        sa.Column("scan_id", TEXT, nullable=True),
        sa.Column("error", TEXT, nullable=True),
        sa.Column("position_lsn", sa.BigInteger(), nullable=True),
        sa.Column("position_index", sa.BigInteger(), nullable=True),
        sa.Column("error_at", sa.BigInteger(), nullable=True),
        sa.Column("lag_bytes", sa.BigInteger(), nullable=True),
        sa.Column("retained_bytes", sa.BigInteger(), nullable=True),
        sa.Column("caught_up_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["id"], ["capture_routers.id"], name=op.f("fk_sources_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_sources")),
        sa.UniqueConstraint("name", name=op.f("uq_sources_name")),
    )
    op.create_table(
        "capture_queues",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("route_id", SERIAL, nullable=False),
        sa.Column("subject", TEXT, nullable=False),
        sa.Column("row_count", sa.BigInteger(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("oldest_at", sa.BigInteger(), nullable=False),
        sa.Column("retry_at", sa.BigInteger(), nullable=False),
        sa.Column("is_omitted", sa.Boolean(), nullable=False),
        sa.Column("obstacle", TEXT, nullable=True),
        sa.Column("is_lasting", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["route_id"], ["capture_routes.id"], name=op.f("fk_capture_queues_route_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_capture_queues")),
        sa.UniqueConstraint("route_id", "subject", name=op.f("uq_capture_queues_route_id_subject")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "source_checksums",
        sa.Column("scan_id", TEXT, nullable=False),
        sa.Column("table_id", TEXT, nullable=False),
        sa.Column("route", TEXT, nullable=False),
        sa.Column("is_mirror", sa.Boolean(), nullable=False),
        sa.Column("checksums", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["scan_id"], ["jobs.id"], name=op.f("fk_source_checksums_scan_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint(
            "scan_id", "table_id", "route", "is_mirror", name=op.f("pk_source_checksums")
        ),
    )
    op.create_table(
        "source_requests",
        sa.Column("job_id", TEXT, nullable=False),
        sa.Column("source_id", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("rounds", sa.Integer(), nullable=False),
        sa.Column("lsn", sa.BigInteger(), nullable=True),
        sa.Column("scan_id", TEXT, nullable=True),
        sa.Column("received_by", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_source_requests_job_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["source_id"], ["sources.id"], name=op.f("fk_source_requests_source_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", name=op.f("pk_source_requests")),
    )
    op.create_index(op.f("ix_source_requests_source_id"), "source_requests", ["source_id"])
    op.create_table(
        "source_tables",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("source_id", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("route", TEXT, nullable=True),
        sa.Column("rows_copied", sa.BigInteger(), nullable=True),
        sa.Column("record", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["source_id"], ["sources.id"], name=op.f("fk_source_tables_source_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_source_tables")),
    )
    op.create_index(op.f("ix_source_tables_source_id_route"), "source_tables", ["source_id", "route"])
    op.create_table(
        "capture_queued_parts",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("queue_id", SERIAL, nullable=False),
        sa.Column("row_count", sa.BigInteger(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("received_at", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["queue_id"],
            ["capture_queues.id"],
            name=op.f("fk_capture_queued_parts_queue_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_capture_queued_parts")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_capture_queued_parts_queue_id_id"), "capture_queued_parts", ["queue_id", "id"])
    op.create_table(
        "source_copies",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("source_id", TEXT, nullable=False),
        sa.Column("table_id", TEXT, nullable=False),
        sa.Column("routes", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("position_lsn", sa.BigInteger(), nullable=False),
        sa.Column("position_index", sa.BigInteger(), nullable=False),
        sa.Column("row_count", sa.BigInteger(), nullable=False),
        sa.Column("retry_at", sa.BigInteger(), nullable=False),
        sa.Column("held_lsn", sa.BigInteger(), nullable=True),
        sa.Column("progress", sa.Float(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("error", TEXT, nullable=True),
        sa.ForeignKeyConstraint(
            ["source_id"], ["sources.id"], name=op.f("fk_source_copies_source_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["table_id"], ["source_tables.id"], name=op.f("fk_source_copies_table_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_source_copies")),
    )
    op.create_index(op.f("ix_source_copies_source_id"), "source_copies", ["source_id"])
    op.create_index(op.f("ix_source_copies_table_id"), "source_copies", ["table_id"])
    op.add_column("capture_parts", sa.Column("shape", sa.LargeBinary(), nullable=True))
    op.add_column("capture_parts", sa.Column("marker", sa.LargeBinary(), nullable=True))
    op.add_column("capture_streams", sa.Column("source_id", TEXT, nullable=True))
    op.add_column("capture_streams", sa.Column("former_source", TEXT, nullable=True))
    op.add_column(
        "capture_streams", sa.Column("is_urgent", sa.Boolean(), server_default=sa.false(), nullable=False)
    )
    op.create_index(op.f("ix_capture_streams_source_id"), "capture_streams", ["source_id"])
