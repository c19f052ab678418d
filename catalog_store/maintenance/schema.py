"""Maintenance policies, and the tables that are due."""

from sqlalchemy import BigInteger, Column, Index, Integer, Table

from catalog_store.db.columns import Json, metadata, owned_by, required

tenant_maintenance = Table(
    "tenant_maintenance",
    metadata,
    owned_by("tenant_id", "tenants.id", primary_key=True),
    required("policy", Json),
)

table_maintenance = Table(
    "table_maintenance",
    metadata,
    owned_by("entry_id", "entries.id", primary_key=True),
    owned_by("tenant_id", "tenants.id"),
    Column("policy", Json),
    # The target size of the last compaction that a user asked for, which the scheduler must not undo.
    Column("requested_file_bytes", BigInteger),
    # When the scheduler looks at the table next. An idle table has no such time, and so costs nothing.
    # Below zero it is a place in a line: see `store.place_in_line`.
    Column("due_at", BigInteger, index=True),
    # The commits since the scheduler last looked, and when the first of them was.
    required("commits", Integer),
    Column("waiting_since", BigInteger),
    # By kind, the scheduler's latest job: its id, its time, and the table's version then.
    Column("runs", Json),
    Index(None, "tenant_id"),
)
