"""What change capture adds to the tables that it feeds."""

from collections.abc import Mapping

from catalog_store.capture.model.events import MAX_SEQUENCE, Mode
from catalog_store.model import types
from catalog_store.model.types import Column

# On every table that has been flushed to, and on those that change capture made itself.
MODE_PROPERTY = "lakeward.capture.mode"
MADE_PROPERTY = "lakeward.capture.made"

SOURCE = Column("_source", types.STRING)
# Iceberg's Spark runtime cannot read a table that has a column named `_row_id`.
ROW_ID = Column("_source_row_id", types.STRING)
SEQUENCE = Column("_sequence", types.INT64)
# See `logged_epoch`. Each reset of a source may start its sequences again.
EPOCH = Column("_source_epoch", types.INT64)
OPERATION = Column("_operation", types.STRING)
TIMESTAMP = Column("_timestamp", types.TIMESTAMPTZ)
BEFORE = Column("_before", types.STRING)
UNCHANGED = Column("_unchanged", types.STRING)
METADATA = Column("_event_metadata", types.STRING)
OWN_COLUMNS = {
    Mode.MIRROR: (SOURCE, ROW_ID, SEQUENCE),
    Mode.LOG: (SOURCE, ROW_ID, SEQUENCE, OPERATION, TIMESTAMP, BEFORE, UNCHANGED, METADATA, EPOCH),
}

# These are stored as a column's `doc`, which follows it through renames, migrations and rollbacks.
INFERRED = "Added by change capture."
UNTYPED = "Added by change capture, which has seen only nulls in it."
MAX_COLUMNS = 1_000


def logged_epoch(epoch: int, table_created_at: int) -> int:
    """Count a source's resets from when the table was made, so that a copy's own events follow those that it copied."""
    return min(table_created_at + epoch, MAX_SEQUENCE)


def is_mirror(properties: Mapping[str, str]) -> bool:
    return properties.get(MODE_PROPERTY) == Mode.MIRROR


def is_made_by_capture(properties: Mapping[str, str]) -> bool:
    return properties.get(MADE_PROPERTY) == "true"


def mode_of(properties: Mapping[str, str], *, has_key: bool, asked: Mode) -> Mode:
    if (stated := properties.get(MODE_PROPERTY)) in tuple(Mode):
        return Mode(str(stated))
    return Mode.MIRROR if has_key else asked
