"""Reads events by a cursor."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock

from catalog_store.db.database import Database
from catalog_store.events.model import Event, Selection, ensure_types
from catalog_store.events.store import events
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.errors import ConflictError, InvalidInputError

LATEST = "latest"
_POLL_SECONDS = 0.2
# A request numbers no more than these, and leaves a larger backlog to the next ones and to the workers.
_MOST_LOTS = 25


@dataclass(frozen=True, slots=True)
class EventPage:
    items: Sequence[Event]
    cursor: int
    has_more: bool


class EventStream:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = Lock()
        self._head = 0
        self._looked = float("-inf")

    def read(
        self,
        realm: Scope | Caller,
        cursor: str | None,
        types: Sequence[str] | None,
        *,
        most: int,
        wait: float,
    ) -> EventPage:
        """A tenant's events, or given a `Caller` all of them. With none to give, it waits so many seconds for one."""
        if isinstance(realm, Scope):
            realm.require(Permission.ADMINISTER)
        else:
            realm.require(Permission.OPERATE)
        ensure_types(types)
        chosen = Selection(types, tenant_id=realm.tenant.id if isinstance(realm, Scope) else None)
        deadline = time.monotonic() + wait
        head = self.advance()
        position = _position_of(cursor, head)
        found: list[Event] = []
        while True:
            if position < head:
                with self._database.read() as connection:
                    found, position = events.read(connection, chosen, after=position, until=head, most=most)
            if found or (left := deadline - time.monotonic()) <= 0:
                return EventPage(found, position, has_more=position < head)
            if position >= head:
                time.sleep(min(left, _POLL_SECONDS))
                head = self._recent_head()

    def advance(self) -> int:
        """Give positions to what has been committed, and return the last."""
        for _ in range(_MOST_LOTS):
            with self._database.read() as connection:
                if not events.any_unnumbered(connection):
                    break
            with self._database.write() as connection:
                if events.number(connection) < events.NUMBERED_AT_A_TIME:
                    break
        with self._database.read() as connection:
            return events.head(connection)

    def _recent_head(self) -> int:
        """All of a process's waiting requests share one look."""
        with self._lock:
            if time.monotonic() - self._looked > _POLL_SECONDS / 2:
                self._head = self.advance()
                self._looked = time.monotonic()
            return self._head


def _position_of(cursor: str | None, head: int) -> int:
    if cursor is None:
        return 0
    if cursor == LATEST:
        return head
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise InvalidInputError(f"A cursor is one from an earlier answer, or {LATEST}.", field="cursor")
    if int(cursor) > head:
        raise ConflictError(
            "This cursor is past the last event, as after a restore of the catalog's database. "
            f"Go on from {LATEST}, or with no cursor from the start.",
            field="cursor",
        )
    return int(cursor)
