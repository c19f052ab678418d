"""Events that could not be applied wait here, until they are replayed or deleted."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, groupby

import msgspec
from sqlalchemy import Connection

from catalog_store.capture.backlog import give_up
from catalog_store.capture.model.events import Event
from catalog_store.capture.model.packing import pack_events
from catalog_store.capture.model.records import DeadLetter, RefusedEvent
from catalog_store.capture.settings import CaptureSettings
from catalog_store.capture.store import accounts, dead_letters, parts, sources, streams
from catalog_store.capture.store.dead_letters import Selection
from catalog_store.capture.targets import find_target
from catalog_store.catalog import audit
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import ConflictError, NotFoundError
from catalog_store.model.limits import MIB
from catalog_store.model.names import TableName
from catalog_store.model.records import Page, PageRequest
from catalog_store.resources import Resources

__all__ = ["DeadLetters", "Selection"]

# What one transaction moves, since acknowledgements wait for it.
_STEP_LETTERS = 2_000
_STEP_BYTES = 8 * MIB
_MOVED = "An admin moved its table's backlog to the dead letters."


class DeadLetters:
    def __init__(self, resources: Resources, settings: CaptureSettings) -> None:
        self._database = resources.database
        self._capacity = settings.capture_buffer_mb * MIB

    def list(self, scope: Scope, chosen: Selection, page: PageRequest) -> Page[DeadLetter]:
        """One whose grant is on a namespace sees its dead letters by naming it."""
        if not scope.can(Permission.READ, chosen.namespace or ()):
            return Page([], None)
        with self._database.read() as connection:
            allowed = _allowed(connection, scope, Permission.READ, chosen)
            return dead_letters.list_all(connection, scope.tenant.id, allowed, page)

    def get(self, scope: Scope, letter_id: str) -> DeadLetter:
        ids = [int(letter_id)] if letter_id.isascii() and letter_id.isdigit() and len(letter_id) < 19 else []
        with self._database.read() as connection:
            allowed = _allowed(connection, scope, Permission.READ, Selection(ids))
            found = dead_letters.list_all(connection, scope.tenant.id, allowed, PageRequest()).items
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
            allowed = _allowed(connection, scope, Permission.WRITE, chosen)
            if not (deleted := dead_letters.delete(connection, scope.tenant.id, allowed)):
                raise NotFoundError("No dead letter matches.")
            audit.append_with_receipt(
                connection, scope.caller, scope.tenant.id, "capture.discard", "dead-letters", events=deleted
            )
        return deleted

    def replay(self, scope: Scope, chosen: Selection) -> tuple[int, int]:
        """Back into the buffer, oldest first, while there is room. Returns how many went, and how many did not."""
        scope.require(Permission.WRITE, chosen.namespace or ())
        tenant_id = scope.tenant.id
        replayed = 0
        with self._database.read() as connection:
            chosen = _allowed(connection, scope, Permission.WRITE, chosen)
            # One that is refused again gets a newer id, and so does not come round twice.
            total, newest = dead_letters.count(connection, tenant_id, chosen)
        while replayed < total:
            with self._database.write() as connection:
                moved = self._replay_some(connection, tenant_id, chosen, newest)
            if not moved:
                break
            replayed += moved
        with self._database.write() as connection:
            audit.append_with_receipt(
                connection, scope.caller, tenant_id, "capture.replay", "dead-letters", events=replayed
            )
        return replayed, total - replayed

    def take_backlog(self, scope: Scope, table: TableName) -> int:
        """Make dead letters of all that is buffered for a table's name, and return how many."""
        scope.require(Permission.ADMINISTER)
        scope.require(Permission.WRITE)
        tenant_id = scope.tenant.id
        with self._database.read() as connection:
            newest = accounts.find(connection, tenant_id).position
        moved = 0
        while True:
            with self._database.write() as connection:
                accounts.lock(connection, tenant_id)
                if not (step := _take_some(connection, tenant_id, table, newest)):
                    audit.append_with_receipt(
                        connection, scope.caller, tenant_id, "capture.give_up", table, events=moved
                    )
                    return moved
            moved += step

    def _replay_some(self, connection: Connection, tenant_id: str, chosen: Selection, newest: int) -> int:
        account = accounts.lock(connection, tenant_id)
        oldest = dead_letters.oldest_sizes(connection, tenant_id, chosen, up_to=newest, limit=_STEP_LETTERS)
        room = min(self._capacity - account.size_bytes, _STEP_BYTES)
        step = Selection(_first_to_fill(room, oldest))
        letters = dead_letters.list_all(connection, tenant_id, step, PageRequest()).items
        if chosen.ids is not None:
            letters = [_as_newest(connection, tenant_id, letter) for letter in letters]
        _buffer_again(connection, tenant_id, account.position, letters[::-1])
        return dead_letters.delete(connection, tenant_id, step)


def _allowed(connection: Connection, scope: Scope, permission: Permission, chosen: Selection) -> Selection:
    """Leave out the letters of tables that have moved to where the caller's grants do not reach."""
    if scope.can(permission):
        return chosen
    names = dead_letters.streams_of(connection, scope.tenant.id, chosen)
    targets = {stream_id: find_target(connection, scope, name) for stream_id, name in names.items()}
    moved = [
        stream_id
        for stream_id, tabular in targets.items()
        if tabular and not scope.can_on(permission, tabular)
    ]
    return replace(chosen, except_streams=moved)


def _first_to_fill(room: int, sizes: Sequence[tuple[int, int]]) -> list[int]:
    """Of ids and their sizes, return the ids that begin within `room`. The last may reach past it."""
    starts = accumulate((size for _, size in sizes), initial=0)
    return [item_id for (item_id, _), start in zip(sizes, starts, strict=False) if start < room]


def _take_some(connection: Connection, tenant_id: str, table: TableName, newest: int) -> int:
    if (stream := streams.find_named(connection, tenant_id, table)) is None:
        return 0
    if stream.source_id is not None:
        raise ConflictError(f"A source feeds {table}, and its resync replaces the backlog.", field="table")
    oldest = [part for part in parts.oldest_sizes(connection, stream) if part.position <= newest]
    positions = _first_to_fill(_STEP_BYTES, [(part.position, part.size_bytes) for part in oldest])
    if not positions:
        return 0
    moved = give_up(connection, stream, parts.read(connection, stream, positions), _MOVED)
    # A flush that is under way has lost its events, and must not blame others for that.
    streams.update(connection, stream.id, events_taken=0, failures=0, retry_at=0, error=None)
    if stream.job_id is None:
        streams.update(connection, stream.id, oldest_position=parts.oldest_position(connection, stream))
    return moved


def _as_newest(connection: Connection, tenant_id: str, letter: DeadLetter) -> DeadLetter:
    """A letter that was in doubt, and is asked for by its id, becomes its source's latest change."""
    refusal = letter.refusal
    if not refusal.in_doubt:
        return letter
    source = sources.open_named(connection, tenant_id, refusal.source)
    sequence = max(source.highest_sequence, 0)
    event = msgspec.structs.replace(
        msgspec.json.decode(refusal.event, type=Event), sequence=sequence, checks=0, doubtful_nulls=()
    )
    newest: RefusedEvent = msgspec.structs.replace(
        refusal, epoch=source.epoch, event=msgspec.Raw(msgspec.json.encode(event))
    )
    return replace(letter, refusal=newest)


def _buffer_again(
    connection: Connection, tenant_id: str, position: int, letters: Sequence[DeadLetter]
) -> None:
    """Each keeps the time of its first arrival, which makes it due, and holds what is remembered since."""

    def origin(letter: DeadLetter) -> tuple[object, ...]:
        refusal = letter.refusal
        return letter.stream_id, refusal.source, refusal.epoch, refusal.types, refusal.shape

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
            shape=first.shape,
        )
        size += packed.size_bytes
    for stream_id in {letter.stream_id for letter in letters}:
        parts.find_oldest(connection, stream_id)
    accounts.add(connection, tenant_id, position=count, size_bytes=size)
