"""Numbers the equal changes of one position, so that each has an identity of its own."""

from collections import Counter

import mmh3
import msgspec

from catalog_store.capture.model.events import Event
from catalog_store.capture.sources.debezium.positions import Position

# More than the rows of one Postgres page, which is the most that share an LSN.
_MOST_CARRIED = 512


class Repeats(msgspec.Struct):
    """How often each change with no key has come at the position where a request ended."""

    offset: int
    order: int | None
    counts: dict[str, int] = {}

    def goes_on_at(self, position: Position) -> bool:
        if position.offset != self.offset:
            return False
        return position.order is None or self.order is None or position.order > self.order


class Occurrences:
    """For one request. A replay may cut its requests elsewhere, so the counts go on from the request before."""

    def __init__(self, carried: Repeats | None) -> None:
        self._here = carried
        self._counts: Counter[tuple[object, ...]] = Counter()
        self._last_changes: dict[tuple[object, ...], tuple[object, ...]] = {}

    def move_to(self, position: Position, *, carries_on: bool) -> None:
        """Without `carries_on`, a change at the position where the last request ended is that request's again."""
        here = self._here
        if carries_on and here is not None and here.goes_on_at(position):
            here.order = position.order
        else:
            self._here = Repeats(position.offset, position.order)

    def identity_text(self, offset: int, event: Event, *, counts_returns: bool) -> str:
        """Changes with no key are numbered, and with `counts_returns` a row's returns to a value.

        The spelling is stored, as a hash, for a day.
        """
        content = b"".join((event.before, event.after))
        change = (event.table, offset, event.operation, content)
        if event.row_id is None:
            content += b" %d" % self._count_keyless(offset, change)
        elif counts_returns:
            row = (event.table, event.row_id)
            self._counts[change] += self._last_changes.get(row) != change
            self._last_changes[row] = change
            if self._counts[change] > 1:
                content += b" %d" % self._counts[change]
        return f"{offset} {event.operation} {content!r}"

    def repeats(self) -> Repeats | None:
        """Return what the next request needs."""
        here = self._here
        return here if here is not None and 0 < len(here.counts) <= _MOST_CARRIED else None

    def _count_keyless(self, offset: int, change: tuple[object, ...]) -> int:
        self._counts[change] += 1
        here = self._here
        if here is None or here.offset != offset:
            return self._counts[change]
        name = mmh3.mmh3_x64_128_digest(repr(change).encode())[:8].hex()
        here.counts[name] = max(here.counts.get(name, 0) + 1, self._counts[change])
        return here.counts[name]
