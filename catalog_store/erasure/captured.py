"""All that change capture keeps of one table: its waiting events, and what it remembers of keys."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Set
from functools import cache

from catalog_store.capture.model.ordering import SourceProgress, rank, split_rank, without_keys
from catalog_store.capture.model.records import BY_ROW_ID, ERASED, KeyMemory
from catalog_store.capture.rows.tombstones import Erased, pack_tombstones
from catalog_store.capture.sources.debezium.service import Debezium
from catalog_store.capture.sources.postgres.store import stages
from catalog_store.capture.store import accounts, memory, sources
from catalog_store.db.database import Database
from catalog_store.erasure.waiting.base import WaitingEvents
from catalog_store.erasure.waiting.buffer import BufferedEvents, DeadLetterEvents, streams_of
from catalog_store.erasure.waiting.unrouted import queued_for
from catalog_store.model.access import Scope


class CapturedTable:
    def __init__(self, database: Database, debezium: Debezium, scope: Scope, table_id: str) -> None:
        self._database = database
        self._scope = scope
        self._table_id = table_id
        with database.read() as connection:
            self._streams = streams_of(connection, scope, [table_id])
            # Before any event is read, so that each one up to here has either been seen or is yet to come.
            self._reached = sources.ranks_reached(connection, scope.tenant.id) if self._streams else {}
        letters = [DeadLetterEvents(database, stream) for stream in self._streams]
        # An event that moves meanwhile goes from one of these to a later one.
        self.places: list[WaitingEvents] = [
            *queued_for(database, debezium, scope, table_id),
            *letters,
            *(BufferedEvents(database, stream) for stream in self._streams),
            *letters,
        ]

    def awaits_copy(self) -> bool:
        """Whether a source's copy of the table is still in files of its own."""
        with self._database.read() as connection:
            return stages.any_for(connection, [stream.id for stream in self._streams])

    def has_been_reset(self, source: str | None) -> bool:
        return split_rank(self._reached.get(source or "", 0))[0] > 0

    def ranking(self, keys: Set[str]) -> Callable[[str | None, str, int], int]:
        """Return what gives a mirror row's rank from its source, key and sequence, since it stores no epoch."""

        @cache
        def known_of(source: str) -> tuple[int, int, Mapping[str, int]]:
            progress = SourceProgress()
            with self._database.read() as connection:
                epoch, highest = memory.furthest(connection, self._table_id, source) or (0, 0)
                if epoch == 0:
                    return epoch, highest, {}
                for memory_id in memory.flushes_beyond(connection, self._table_id, source, epoch, -1):
                    if stored := memory.read_keys(connection, self._table_id, memory_id):
                        progress.recall(stored, keys)
                forgotten = memory.highest_forgotten(connection, self._table_id, source, epoch)
            return epoch, -1 if forgotten is None else forgotten, progress.newest

        def rank_of(source: str | None, key: str, sequence: int) -> int:
            epoch, highest, remembered = known_of(source or "")
            return remembered.get(key, rank(epoch if sequence <= highest else max(epoch - 1, 0), sequence))

        return rank_of

    def bury(self, erased: Erased) -> None:
        """Remember the rows by their digests, and no longer by their keys."""
        rows = erased.rows
        if not (rows or erased.values) or not self._streams:
            return
        with self._database.read() as connection:
            remembered = memory.sources_by_id(connection, self._table_id)
        known = {*remembered.values(), *(row.source for row in rows)}
        tombstones = [
            KeyMemory(source + ERASED, *split_rank(reached), pack_tombstones(erased, source, self._table_id))
            for source, reached in self._reached.items()
            if source in known
        ]
        with self._database.write() as connection:
            accounts.lock(connection, self._scope.tenant.id)
            memory.add_keys(connection, self._streams[0].id, self._table_id, tombstones, now=memory.FOR_EVER)
        primary_keys = {row.key for row in rows if row.key is not None}
        row_ids = defaultdict(set)
        for row in rows:
            row_ids[row.source].add(row.row_id)
        for memory_id, name in remembered.items():
            is_by_key = bool(primary_keys) and not name.endswith(BY_ROW_ID)
            if keys := primary_keys if is_by_key else row_ids[name.removesuffix(BY_ROW_ID)]:
                self._forget(memory_id, keys)

    def _forget(self, memory_id: int, keys: Set[str | None]) -> None:
        with self._database.read() as connection:
            stored = memory.read_keys(connection, self._table_id, memory_id)
        if stored and (left := without_keys(stored, keys)):
            with self._database.write() as connection:
                memory.replace_keys(connection, memory_id, left)
