"""How far a source has been read, and which of its rows a copy stands in for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from catalog_store.capture.sources.postgres.model.definition import Definition

# A restart of Postgres is no failure of the source.
OUTAGE_MS = 60_000


class Position(NamedTuple):
    """All transactions that commit before `lsn`, and the first `index` changes of one that commits there."""

    lsn: int
    index: int = 0  # type: ignore[assignment]


def read_lsn(text: str) -> int:
    high, low = text.split("/")
    return int(high, 16) << 32 | int(low, 16)


def spell_lsn(lsn: int) -> str:
    return f"{lsn >> 32:X}/{lsn & 0xFFFFFFFF:X}"


class CopyState(StrEnum):
    WANTED = "wanted"
    RUNNING = "running"
    # Its rows are in the tenants' buffers, and the changes since its snapshot are yet to be read.
    COPIED = "copied"


@dataclass(frozen=True, slots=True)
class Copy:
    """Of one table, for some routes or for all. Until it is copied, the stream's changes for those are left out."""

    id: str
    table_id: str
    routes: frozenset[str] | None
    state: CopyState
    # All before this is in the tenants' buffers.
    position: Position
    # While it runs, a position no later than its snapshot, from which the slot must keep the WAL.
    held_lsn: int | None = None
    rows: int = 0
    progress: float = 0
    failures: int = 0
    retry_at: int = 0
    error: str | None = None

    def covers(self, route: str) -> bool:
        return self.routes is None or route in self.routes


class CopiesByTable:
    def __init__(self, copies: Iterable[Copy]) -> None:
        self._by_table: dict[str, list[Copy]] = {}
        for copy in copies:
            self._by_table.setdefault(copy.table_id, []).append(copy)

    def of(self, table_id: str) -> Sequence[Copy]:
        return self._by_table.get(table_id, ())

    def covering(self, table_id: str, route: str) -> list[Copy]:
        return [copy for copy in self.of(table_id) if copy.covers(route)]


class Cursors:
    """Says which changes are new. After a copy the stream is read again from its snapshot, for that table alone."""

    def __init__(self, position: Position, copies: Iterable[Copy], catching_up: Iterable[str]) -> None:
        """`catching_up` has the ids of the copies that the stream has gone back for."""
        self.position = position
        self._catching_up = set(catching_up)
        self._copies = CopiesByTable(copies)

    def has_copies(self, table_id: str) -> bool:
        return bool(self._copies.of(table_id))

    def may_be_new(self, table_id: str, change: tuple[int, int]) -> bool:
        """False if the change is new for no route, so that it need not be decoded."""
        copies = self._copies.of(table_id)
        if whole := [copy for copy in copies if copy.routes is None]:
            return self._is_after(whole, change)
        return change > self.position or any(self._is_after([copy], change) for copy in copies)

    def is_new(self, table_id: str, route: str, change: tuple[int, int]) -> bool:
        covering = self._copies.covering(table_id, route)
        return self._is_after(covering, change) if covering else change > self.position

    def _is_after(self, copies: Sequence[Copy], change: tuple[int, int]) -> bool:
        return all(copy.id in self._catching_up and change > copy.position for copy in copies)


def reached(position: Position, copies: Iterable[Copy]) -> int:
    """Return the LSN before which every change is in the tenants' buffers."""
    return min([position, *(copy.position for copy in copies)]).lsn


def needed_from(position: Position, copies: Iterable[Copy]) -> int:
    """Return the LSN from which the slot must keep the WAL."""
    held = (copy.position.lsn if copy.state == CopyState.COPIED else copy.held_lsn for copy in copies)
    return min([position.lsn, *(lsn for lsn in held if lsn is not None)])


@dataclass(frozen=True, slots=True)
class Source:
    # Also its router's.
    id: str
    name: str
    definition: Definition
    # Without its password, and whole but encrypted.
    url: str
    sealed_url: str
    created_at: int
    # Counts the operator's changes, after each of which the reader starts afresh.
    revision: int = 0
    is_dropping: bool = False
    # The reader that holds it, and until when.
    holder: str | None = None
    lease_until: int = 0
    # The cluster and the database that it first read.
    origin: str | None = None
    owns_slot: bool = False
    # None until it has a slot.
    position: Position | None = None
    # The highest that the slot may have been told.
    confirmed_lsn: int = 0
    next_sequence: int = 0
    # The job that scans its tables, for a copy or for checksums.
    scan_id: str | None = None
    # A fatal error needs a resync. Any other is tried again.
    error: str | None = None
    error_at: int | None = None
    is_fatal: bool = False
    lag_bytes: int | None = None
    retained_bytes: int | None = None
    # All that was committed before this time is in the tenants' buffers.
    caught_up_at: int | None = None

    def has_failed(self, now: int) -> bool:
        return self.is_fatal or (self.error_at is not None and now - self.error_at > OUTAGE_MS)

    @property
    def slot(self) -> str:
        return self.definition.slot or self._own_name

    @property
    def publication(self) -> str:
        return self.definition.publication or self._own_name

    @property
    def _own_name(self) -> str:
        # With a part of the id, since slots span a cluster, and two installations may each have a source `app`.
        return f"lakeward_{self.name.replace('-', '_')[:40]}_{self.id[:8]}"


class RequestKind(StrEnum):
    SYNC = "sync"
    VERIFY = "verify"


@dataclass(frozen=True, slots=True)
class Request:
    """A job that waits for the source. Each field is set as it reaches the next step."""

    job_id: str
    kind: RequestKind
    # The stream must pass this.
    lsn: int | None = None
    # For `verify`, the job that scans the source at that position.
    scan_id: str | None = None
    rounds: int = 0
    # Then the tenants must flush all that they had received by this time.
    received_by: int | None = None
