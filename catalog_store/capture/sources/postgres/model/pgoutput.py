"""Decodes the messages of version 1 of `pgoutput`'s protocol, each inside the frame that carried it."""

from dataclasses import dataclass
from enum import Enum
from struct import Struct
from typing import Any

# A frame of data has its kind, two positions and a time before the message.
MESSAGE_START = 25
KEEPALIVE, BEGIN, COMMIT, RELATION, TRUNCATE, INSERT, UPDATE, DELETE = b"kBCRTIUD"
_TEXT, _NULL, _NEW = b"tnN"
_BODY = MESSAGE_START + 1
_UINT32 = Struct("!I").unpack_from
_UINT64 = Struct("!Q").unpack_from
_BEGIN = Struct("!QqI").unpack_from
_TYPE = Struct("!Ii").unpack_from


class Unchanged(Enum):
    """A large value that an update left alone, and that Postgres therefore does not send."""

    VALUE = 0


UNCHANGED = Unchanged.VALUE
# Each is text, None or `UNCHANGED`.
Tuple = list[Any]


@dataclass(frozen=True, slots=True)
class RelationMessage:
    oid: int
    names: tuple[str, ...]
    # Each column's type and typmod.
    types: tuple[tuple[int, int], ...]
    in_identity: tuple[bool, ...]


def read_keepalive(frame: bytes) -> int:
    """Return the position before which all has been sent."""
    return _UINT64(frame, 1)[0]


def read_begin(frame: bytes) -> tuple[int, int]:
    """Return where the transaction's commit record starts, and its id."""
    lsn, _, xid = _BEGIN(frame, _BODY)
    return lsn, xid


def read_commit(frame: bytes) -> int:
    """Return where the commit record ends."""
    return _UINT64(frame, _BODY + 9)[0]


def read_oid(frame: bytes) -> int:
    """Return the relation of an insert, an update or a delete."""
    return _UINT32(frame, _BODY)[0]


def read_truncate(frame: bytes) -> list[int]:
    return [_UINT32(frame, _BODY + 5 + 4 * place)[0] for place in range(_UINT32(frame, _BODY)[0])]


def read_relation(frame: bytes) -> RelationMessage:
    # Past the schema, the name and the replica identity's setting.
    at = frame.index(0, frame.index(0, _BODY + 4) + 1) + 2
    count = int.from_bytes(frame[at : at + 2])
    at += 2
    names, types, in_identity = [], [], []
    for _ in range(count):
        end = frame.index(0, at + 1)
        in_identity.append(bool(frame[at] & 1))
        names.append(frame[at + 1 : end].decode())
        types.append(_TYPE(frame, end + 1))
        at = end + 9
    return RelationMessage(read_oid(frame), tuple(names), tuple(types), tuple(in_identity))


def read_change(frame: bytes) -> tuple[Tuple | None, Tuple | None]:
    """Return the old row and the new. The old has nulls outside the replica identity, and may be left out."""
    first, at = _read_tuple(frame, _BODY + 5)
    if frame[_BODY + 4] == _NEW:
        return None, first
    return first, _read_tuple(frame, at + 1)[0] if at < len(frame) else None


def _read_tuple(frame: bytes, at: int) -> tuple[Tuple, int]:
    values: Tuple = []
    count = frame[at] << 8 | frame[at + 1]
    at += 2
    for _ in range(count):
        kind = frame[at]
        if kind == _TEXT:
            start = at + 5
            at = start + _UINT32(frame, at + 1)[0]
            values.append(frame[start:at].decode())
        else:
            at += 1
            values.append(None if kind == _NULL else UNCHANGED)
    return values, at
