"""Recognises the MySQL transactions that a connector reads again from another server.

They have new positions there, so their changes have new identities. Only the GTID and the time stay the same.
A mirror comes to no harm by them, so this is for logs.
"""

from collections.abc import Callable, Sequence

import mmh3
import msgspec

from catalog_store.capture.model.events import Event
from catalog_store.capture.sources.debezium.positions import Position


class LastTransaction(msgspec.Struct):
    """A table's newest one, which alone may have come only in part."""

    gtid: tuple[str, int]
    first_change: str
    # Where it was first read: how many changes came, and the offset of the last.
    changes: int
    furthest: int
    # Whether an earlier transaction has just come again, so that this one will come from its start.
    is_next: bool = False
    # How many changes of another server's copy are still to be passed over. None until a copy comes.
    repeats_left: int | None = None


class Rereads:
    """For one source in one request.

    Each table is judged alone, since its changes may travel by a queue of their own. `last` is updated in place.
    `claim` keeps a value under a digest, and returns the one that it had already, if any.
    """

    def __init__(
        self, last: dict[str, LastTransaction], claim: Callable[[bytes, bytes], bytes | None]
    ) -> None:
        self._last = last
        self._claim = claim
        self._first_files: dict[bytes, bytes] = {}

    def is_reread(self, table: str, position: Position, events: Sequence[Event]) -> bool:
        """Return whether a change is known to have come from another server. In doubt, it has not."""
        if position.gtid is None or position.time_ms is None:
            return False
        # With the time, since a server that is restored from a backup gives its GTIDs out again.
        name = mmh3.mmh3_x64_128_digest(f"{position.gtid} {position.time_ms} {table}".encode())
        file = str(position.binlog_file).encode()
        is_first = False
        if name not in self._first_files:
            earlier = self._claim(name, file)
            is_first = earlier is None
            self._first_files[name] = earlier or file
        is_copy = self._first_files[name] != file
        last = self._last.get(table)
        if last is not None and last.gtid == position.gtid:
            return _is_reread_of_last(last, position, events, is_copy=is_copy)
        if is_first:
            self._last[table] = LastTransaction(position.gtid, _digest(events), 1, position.offset)
        elif last is not None:
            last.is_next = True
        return is_copy


def _is_reread_of_last(
    last: LastTransaction, position: Position, events: Sequence[Event], *, is_copy: bool
) -> bool:
    """Pass over as many changes as came before, if the copy is known to be read from its start."""
    follows_earlier = last.is_next
    last.is_next = False
    if not is_copy:
        if position.shares_file((last.furthest, 0)) and position.offset > last.furthest:
            last.changes += 1
            last.furthest = position.offset
        return False
    # A row with no key may equal the first one, and yet be the next.
    may_be_start = follows_earlier or (last.repeats_left is None and events[0].row_id is not None)
    left = last.changes if may_be_start and _digest(events) == last.first_change else last.repeats_left or 0
    last.repeats_left = max(left - 1, 0)
    return left > 0


def _digest(events: Sequence[Event]) -> str:
    return mmh3.mmh3_x64_128_digest(msgspec.json.encode(events)).hex()
