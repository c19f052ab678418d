"""Decides whether a tenant's buffer takes more."""

from collections.abc import Mapping

from sqlalchemy import Connection

from catalog_store.capture.model.records import Account
from catalog_store.capture.settings import CaptureSettings
from catalog_store.capture.store import streams
from catalog_store.model.errors import BufferFullError
from catalog_store.model.limits import MIB

_RETRY_MS = 1_000
_DEAD_LETTER_RETRY_MS = 60_000
# A full buffer still takes the events of a table that flushes and holds less than this share of it,
_SMALL_BACKLOG = 1 / 8
# until it holds this many times its size.
_OVERFLOW = 2


class BufferCapacity:
    def __init__(self, settings: CaptureSettings) -> None:
        self.capacity = settings.capture_buffer_mb * MIB
        self._dead_letter_capacity = settings.capture_dead_letter_mb * MIB

    def ensure(
        self, connection: Connection, tenant_id: str, account: Account, sizes: Mapping[str, int]
    ) -> None:
        """Raise unless the buffer takes so many more bytes for each stream, by its id."""
        total = account.size_bytes + sum(sizes.values())
        if total > self.capacity and not (
            total <= _OVERFLOW * self.capacity and self._are_small(connection, tenant_id, sizes)
        ):
            raise BufferFullError(
                f"The buffer holds {self.capacity:,} bytes, and is full until a flush ends.",
                retry_after_ms=_RETRY_MS,
            )
        if self.has_no_room_for_dead_letters(account):
            raise BufferFullError(
                f"The dead letters have reached {self._dead_letter_capacity:,} bytes: replay or delete them.",
                retry_after_ms=_DEAD_LETTER_RETRY_MS,
            )

    def has_no_room_for_dead_letters(self, account: Account) -> bool:
        return account.dead_bytes >= self._dead_letter_capacity

    def _are_small(self, connection: Connection, tenant_id: str, sizes: Mapping[str, int]) -> bool:
        """So that one table's backlog does not stop the others."""
        for stream_id, size in sizes.items():
            stream = streams.get(connection, tenant_id, stream_id)
            if stream.error or stream.size_bytes + size > _SMALL_BACKLOG * self.capacity:
                return False
        return True
