"""The change feed's consumers, and which job's result holds a commit's changes."""

from sqlalchemy import BigInteger, Column, Index, Table

from catalog_store.db.columns import Text, metadata, owned_by, required

feed_consumers = Table(
    "feed_consumers",
    metadata,
    owned_by("entry_id", "entries.id", primary_key=True),
    Column("name", Text, primary_key=True),
    Column("cursor", Text),
    # Who made it: `Caller.key` and `Caller.name`.
    required("owner"),
    required("actor"),
    required("created_at", BigInteger),
    required("updated_at", BigInteger),
)

feed_steps = Table(
    "feed_steps",
    metadata,
    owned_by("job_id", "jobs.id", primary_key=True),
    Column("step", Text, primary_key=True),
    required("entry_id"),
    Index(None, "entry_id", "step"),
)
