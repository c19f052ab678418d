"""Events that could not be applied wait here, until they are replayed or deleted."""

from collections.abc import Sequence
from itertools import accumulate, groupby

import msgspec
from sqlalchemy import Connection

from catalog_store.db.capture import accounts, dead_letters, parts
from catalog_store.db.capture.dead_letters import Selection
from catalog_store.model.access import Permission, Scope
from catalog_store.model.capture.events import Event
from catalog_store.model.capture.packing import pack_events
from catalog_store.model.capture.records import DeadLetter
from catalog_store.model.errors import NotFoundError
from catalog_store.model.limits import MIB
from catalog_store.model.records import Page, PageRequest
from catalog_store.services import journal
from catalog_store.services.resources import Resources

__all__ = ["DeadLetters", "Selection"]

# What one transaction moves, since acknowledgements wait for it.
_STEP_LETTERS, _STEP_BYTES = 2_000, 8 * MIB


class DeadLetters:
    def __init__(self, resources: Resources) -> None:
        self._database, self._capacity = resources.database, resources.settings.capture_buffer_mb * MIB

    def list(self, scope: Scope, chosen: Selection, page: PageRequest) -> Page[DeadLetter]:
        """One whose grant is on a namespace sees its dead letters by naming it."""
        if not scope.can(Permission.READ, chosen.namespace or ()):
            return Page([], None)
        with self._database.read() as connection:
            return dead_letters.list_all(connection, scope.tenant.id, chosen, page)

    def get(self, scope: Scope, letter_id: str) -> DeadLetter:
        ids = [int(letter_id)] if letter_id.isascii() and letter_id.isdigit() and len(letter_id) < 19 else []
        with self._database.read() as connection:
            found = dead_letters.list_all(connection, scope.tenant.id, Selection(ids), PageRequest()).items
        if not found or not scope.can(Permission.READ, found[0].table.namespace):
            raise NotFoundError(f"Dead letter does not exist: {letter_id}")
        return found[0]

    def delete_one(self, scope: Scope, letter_id: str) -> None:
        letter = self.get(scope, letter_id)
        self.delete(scope, Selection([letter.id], letter.table.namespace))

    def delete(self, scope: Scope, chosen: Selection) -> int:
        scope.require(Permission.WRITE, chosen.namespace or ())
        with self._database.write() as connection:
            accounts.lock(connection, scope.tenant.id)
            if not (deleted := dead_letters.delete(connection, scope.tenant.id, chosen)):
                raise NotFoundError("No dead letter matches.")
            journal.record(
                connection, scope.caller, scope.tenant.id, "capture.discard", "dead-letters", events=deleted
            )
        return deleted

    def replay(self, scope: Scope, chosen: Selection) -> tuple[int, int]:
        """Back into the buffer, oldest first, while there is room. Returns how many went, and how many did not."""
        scope.require(Permission.WRITE, chosen.namespace or ())
        tenant_id, replayed = scope.tenant.id, 0
        with self._database.read() as connection:
            # One that is refused again gets a newer id, and so does not come round twice.
            total, newest = dead_letters.count(connection, tenant_id, chosen)
        while replayed < total:
            with self._database.write() as connection:
                moved = self._replay_some(connection, tenant_id, chosen, newest)
            if not moved:
                break
            replayed += moved
        with self._database.write() as connection:
            journal.record(
                connection, scope.caller, tenant_id, "capture.replay", "dead-letters", events=replayed
            )
        return replayed, total - replayed

    def _replay_some(self, connection: Connection, tenant_id: str, chosen: Selection, newest: int) -> int:
        account = accounts.lock(connection, tenant_id)
        oldest = dead_letters.oldest_sizes(connection, tenant_id, chosen, up_to=newest, limit=_STEP_LETTERS)
        room = min(self._capacity - account.size_bytes, _STEP_BYTES)
        sizes_before = accumulate((size for _, size in oldest), initial=0)
        step = Selection(
            [letter_id for (letter_id, _), size in zip(oldest, sizes_before, strict=False) if size < room]
        )
        letters = dead_letters.list_all(connection, tenant_id, step, PageRequest()).items
        _buffer_again(connection, tenant_id, account.position, letters[::-1])
        return dead_letters.delete(connection, tenant_id, step)


def _buffer_again(
    connection: Connection, tenant_id: str, position: int, letters: Sequence[DeadLetter]
) -> None:
    """Each keeps the time of its first arrival, which makes it due, and holds what is remembered since."""

    def origin(letter: DeadLetter) -> tuple[object, ...]:
        return letter.stream_id, letter.refusal.source, letter.refusal.epoch, letter.refusal.types

    count = size = 0
    for count, (_, group) in enumerate(groupby(letters, origin), start=1):
        run = list(group)
        first = run[0].refusal
        packed = pack_events([msgspec.json.decode(letter.refusal.event, type=Event) for letter in run])
        parts.insert(
            connection,
            run[0].stream_id,
            packed,
            position=position + count,
            source=first.source,
            epoch=first.epoch,
            types=first.types,
            now=first.received_at,
        )
        size += packed.size_bytes
    for stream_id in {letter.stream_id for letter in letters}:
        parts.find_oldest(connection, stream_id)
    accounts.add(connection, tenant_id, position=count, size_bytes=size)
