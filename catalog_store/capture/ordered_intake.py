"""Takes parts into many tenants' buffers at once, from a source that sends each change once and in order."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from catalog_store.capture.capacity import BufferCapacity
from catalog_store.capture.model.events import Destination
from catalog_store.capture.model.records import PackedPart, Stream
from catalog_store.capture.model.shapes import Reload
from catalog_store.capture.store import accounts, dead_letters, memory, parts, streams
from catalog_store.model.errors import BufferFullError

# A tenant's id, and the name of one of its tables.
Target = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Obstacle:
    reason: str
    # False if the tenant's flushes will clear it without anyone's help.
    is_lasting: bool


class OrderedIntake:
    """It holds the tenants' accounts until the transaction ends. Nothing is stored before `save`."""

    def __init__(
        self,
        connection: Connection,
        capacity: BufferCapacity,
        source_id: str,
        destination: Destination,
        targets: Collection[Target],
    ) -> None:
        self._connection = connection
        self._capacity = capacity
        self._source_id = source_id
        self._accounts = accounts.lock_all(connection, {tenant_id for tenant_id, _ in targets})
        self._streams = streams.open_all(connection, destination, targets)
        self._added: list[tuple[Stream, int, PackedPart]] = []

    def obstacle(self, target: Target, size_bytes: int) -> Obstacle | None:
        stream = self._streams[target]
        account = self._accounts[stream.tenant_id]
        if stream.source_id not in (None, self._source_id):
            return Obstacle(f"Another source feeds the tenant's table {stream.table}.", is_lasting=True)
        if not size_bytes:
            return None
        # Or a row that is larger than the whole buffer would wait for ever.
        sizes = {stream.id: size_bytes if account.size_bytes else 0}
        try:
            self._capacity.ensure(self._connection, stream.tenant_id, account, sizes)
        except BufferFullError as error:
            is_failing = streams.any_failing(self._connection, stream.tenant_id)
            return Obstacle(error.message, is_failing or self._capacity.has_no_room_for_dead_letters(account))
        return None

    def add(self, target: Target, part: PackedPart) -> tuple[str, int]:
        """Return the stream's id, and the part's position. A reload comes before its table's other parts."""
        stream = self._streams[target]
        freed = discard(self._connection, stream, part.shape.source) if isinstance(part.marker, Reload) else 0
        account = self._accounts[stream.tenant_id]
        position = account.position + 1
        size = account.size_bytes + part.size_bytes - freed
        self._accounts[stream.tenant_id] = replace(account, position=position, size_bytes=size)
        self._added.append((stream, position, part))
        return stream.id, position

    def save(self) -> None:
        added = self._added
        self._added = []
        if not added:
            return
        parts.insert_all(self._connection, [(stream.id, position, part) for stream, position, part in added])
        accounts.add_parts(self._connection, [(stream.tenant_id, part) for stream, _, part in added])
        unclaimed = {stream.id for stream, _, _ in added if stream.source_id is None}
        streams.update_all(self._connection, unclaimed, source_id=self._source_id)
        marked = {stream.id for stream, _, part in added if part.marker}
        streams.update_all(self._connection, marked, is_urgent=True)


def discard(connection: Connection, stream: Stream, source: str) -> int:
    """Remove all that a source has sent and the table has not taken, since a copy takes its place.

    Return the bytes that this frees. Hold the tenant's account.
    """
    if stream.entry_id is not None:
        memory.forget_source(connection, stream.id, source)
    if stream.source_id is not None:
        dead_letters.delete_of_stream(connection, stream)
    if not stream.batch_count or not (positions := parts.positions_from(connection, stream, source)):
        return 0
    size = parts.discard(connection, stream, positions)
    accounts.add(connection, stream.tenant_id, size_bytes=-size)
    return size
