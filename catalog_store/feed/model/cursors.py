"""A place in a table's change feed, and the opaque text that stands for it."""

import base64
import struct
import zlib
from dataclasses import dataclass
from enum import IntEnum

from catalog_store.model.errors import InvalidInputError

# The kind, the table's id, the snapshot's id, the schema's id, and how many changes have been read.
_LAYOUT = struct.Struct(">B16sqIQ")


class Place(IntEnum):
    """Consumers keep cursors for ever, so these numbers never change."""

    BEFORE_FIRST_COMMIT = 1
    IN_INITIAL_ROWS = 2
    IN_COMMIT = 3
    AFTER_COMMIT = 4


@dataclass(frozen=True, slots=True)
class Cursor:
    """It names no result file, so it outlives them: a snapshot's changes always come in the same order."""

    table_id: str
    place: Place
    snapshot_id: int = 0
    # That of the initial rows, whose order depends on it.
    schema_id: int = 0
    read: int = 0

    def __str__(self) -> str:
        table = bytes.fromhex(self.table_id)
        packed = _LAYOUT.pack(self.place, table, self.snapshot_id, self.schema_id, self.read)
        return base64.urlsafe_b64encode(packed + _checksum(packed)).decode().rstrip("=")


def parse_cursor(text: str, *, field: str) -> Cursor:
    """It needs no signature: it leads only to what its holder could ask for directly."""
    try:
        place, table, *numbers = _LAYOUT.unpack_from(base64.urlsafe_b64decode(text + "=="))
        cursor = Cursor(table.hex(), Place(place), *numbers)
        if str(cursor) == text and (cursor.read == 0 or place in (Place.IN_INITIAL_ROWS, Place.IN_COMMIT)):
            return cursor
    except (ValueError, struct.error):
        pass
    raise InvalidInputError("This is not a cursor that the change feed gave.", field=field)


def _checksum(packed: bytes) -> bytes:
    """A cursor that was mistyped must not skip changes."""
    return zlib.crc32(packed).to_bytes(4)
