"""Gives a source's changes sequences that only grow, whatever its log's positions do.

A change at or past the newest position gets the next sequence at least, so arrival orders those that tie. One behind
it is late, and keeps its own place, unless it is provably newer: then the log has started again, and all of the new
log is shifted past the old.
"""

from typing import Any

import msgspec

from catalog_store.capture.model.events import MAX_SEQUENCE
from catalog_store.capture.model.records import ANY_OFFSET, CaptureSource
from catalog_store.capture.sources.debezium.failover import LastTransaction
from catalog_store.capture.sources.debezium.positions import Position
from catalog_store.capture.sources.debezium.repeats import Repeats
from catalog_store.model.errors import InvalidSequenceError

# Concurrent commits can be stamped in another order than they are logged, by less than this.
_CLOCK_SLACK_MS = 1_000
_MOST_REMEMBERED = 64
# A binlog event holds fewer rows than this, by the default `binlog_row_event_max_size` of 8 KiB.
_ROWS_PER_BINLOG_EVENT = 4096


class Placement(msgspec.Struct, frozen=True, gc=False):
    sequence: int
    # The lowest sequence that a change at its position can have.
    lowest: int
    # Whether it is known not to have been accepted before, whatever equal change was.
    is_new: bool = False
    # Whether it is at the newest position, and more changes have now come from there than ever before.
    continues: bool = False
    # Whether the source has been this far before, as when a restarted connector reads its log again.
    is_revisit: bool = False
    # Whether it is behind the newest position, and nothing shows whether it is older or from a new log.
    in_doubt: bool = False


class EarlierLog(msgspec.Struct):
    shift: int
    # Its changes were all committed before this.
    until_ms: int | None
    server_id: int | None


class SourceSnapshot(msgspec.Struct):
    """The latest one, but for incremental ones."""

    offset: int
    sequence: int
    # Whether the tables may hold older rows of the source, which go when it ends.
    replaces: bool
    # The mirrors that it has brought rows for, each as its namespace's levels and then its name.
    tables: list[tuple[str, ...]] = []
    # Whether its first rows may have come before an upgrade or a reset, and so have a lower sequence.
    lacks_start: bool = False
    # Whether another was taken at the same offset before it.
    is_retaken: bool = False
    # When its latest row was read.
    until_ms: int | None = None


class SourceLog(msgspec.Struct, omit_defaults=True):
    """What is stored with a source, as `CaptureSource.log`."""

    highest: int = -1
    shift: int = 0
    newest: tuple[int, int] | None = None
    # At the newest place: the highest offset and number, how many changes came, and how many in this reading.
    furthest: int = 0
    order: int | None = None
    tied: int = 0
    tied_again: int = 0
    transaction: tuple[int, int] | None = None
    latest_ms: int | None = None
    # In place of `latest_ms`, which release 0.1 did not keep: when the last change had arrived.
    arrived_ms: int | None = None
    server_id: int | None = None
    server_ids: list[int] = []
    gtids: dict[str, int] = {}
    gtid: tuple[str, int] | None = None
    earlier: list[EarlierLog] = []
    snapshot: SourceSnapshot | None = None
    # The offset of a snapshot that has not ended, or `ANY_OFFSET`.
    open_snapshot: int | None = None
    repeats: Repeats | None = None
    # The offset of the last change, if that was a delete.
    deleted_at: int | None = None
    last_transactions: dict[str, LastTransaction] = {}

    @classmethod
    def of(cls, source: CaptureSource, first: Position) -> "SourceLog":
        """`first` is the position about to be placed, which tells what kind of log this is."""
        if source.log is not None or source.last_sequence is None:
            return msgspec.convert(source.log or {}, cls)
        # Release 0.1 kept only the highest offset, which in a binlog includes a row's number.
        newest = source.last_sequence - (_ROWS_PER_BINLOG_EVENT if first.is_binlog else 0)
        return cls(
            source.last_sequence,
            newest=(newest, 0),
            furthest=source.last_sequence,
            arrived_ms=source.seen_at,
            open_snapshot=ANY_OFFSET,
        )

    def stored(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)

    def place(self, position: Position) -> Placement:
        """For a streamed change, or a row of an incremental snapshot."""
        shift, is_behind = self.locate(position)
        own = _checked(position.sequence + shift)
        if is_behind:
            self.tied_again = 0
            in_doubt = shift == self.shift and not self._is_provably_older(position)
            return Placement(own, own, is_revisit=True, in_doubt=in_doubt)
        if self.open_snapshot == ANY_OFFSET:
            self.open_snapshot = None
        self.highest = _checked(max(own, self.highest + 1))
        self.transaction = position.transaction
        self._note_origin(position)
        if position.place == self.newest:
            return self._place_tie(position, own)
        self.newest = position.place
        self.furthest = position.offset
        self.order = position.order
        self.tied = self.tied_again = 1
        # A new log's change can equal an old one's in position and values.
        return Placement(self.highest, own, is_new=bool(self.earlier))

    def _place_tie(self, position: Position, own: int) -> Placement:
        self.tied_again += 1
        is_further = position.offset > self.furthest
        is_more = self.tied_again > self.tied
        self.furthest = max(position.offset, self.furthest)
        self.tied = max(self.tied_again, self.tied)
        if position.order is None or self.order is None:
            self.order = position.order
            return Placement(
                self.highest,
                own,
                is_new=is_further,
                continues=is_more,
                is_revisit=not (is_further or is_more),
            )
        is_new = position.order > self.order
        self.order = max(position.order, self.order)
        return Placement(self.highest, own, is_new=is_new, is_revisit=not is_new)

    def is_retake(self, position: Position) -> bool:
        """Whether a row is of another snapshot than the one that has ended at its offset, as in an idle database."""
        last = self.snapshot
        if last is None or last.offset != position.offset or self.open_snapshot is not None:
            return False
        if position.time_ms is None or last.until_ms is None:
            return False
        return position.time_ms > last.until_ms + _CLOCK_SLACK_MS

    def place_snapshot(self, position: Position, shift: int, *, is_behind: bool) -> int:
        """Return the sequence for all rows of a snapshot that is new to us."""
        if is_behind:
            return _checked(max(0, position.offset + shift - 1))
        replaces = self.highest >= 0
        lacks_start = self.open_snapshot in (position.offset, ANY_OFFSET)
        is_retaken = self.is_retake(position)
        if position.is_binlog:
            self.newest = position.place
            self.furthest = position.offset
            self.tied = self.tied_again = 0
            self.highest = _checked(max(position.offset + shift, self.highest + 1))
        else:
            # Not at its LSN: it lacks the changes of transactions that were open, and those have lower ones.
            self.highest = _checked(self.highest + 1)
        self.snapshot = SourceSnapshot(position.offset, self.highest, replaces, [], lacks_start, is_retaken)
        return self.highest

    def locate(self, position: Position) -> tuple[int, bool]:
        """Return the shift of the log that a position is in, and whether it is behind the newest.

        A position that shows the log to have started again starts a new one here.
        """
        is_later = self._is_provably_later(position)
        if not is_later and (earlier := self._earlier_log(position)):
            return earlier.shift, True
        if self.newest is None or position.place >= self.newest or self._follows_unseen_commit(position):
            return self.shift, False
        if is_later:
            self._start_again(position)
        return self.shift, not is_later

    def note_time(self, position: Position) -> None:
        if position.time_ms is not None:
            self.latest_ms = max(position.time_ms, self.latest_ms or 0)
            self.arrived_ms = None

    def unheld_from(self, position: Position) -> int:
        """Return the sequence from which no row can have come of an insert here, as a snapshot's or old log's may."""
        snapshot = self.snapshot
        if snapshot is None:
            return self.shift
        read_until = (snapshot.until_ms or 0) + _CLOCK_SLACK_MS
        # A blocking snapshot has the stream's position, and rows that were inserted since.
        is_during = position.time_ms is not None and position.time_ms <= read_until
        return snapshot.sequence + 1 if position.offset < snapshot.offset or is_during else self.shift

    def _is_provably_older(self, position: Position) -> bool:
        if position.time_ms is None or self.latest_ms is None:
            return False
        # The newest transaction may be read again from another server, and go on there.
        return position.time_ms <= self.latest_ms and not self._has_newest_gtid(position)

    def _has_newest_gtid(self, position: Position) -> bool:
        return position.gtid is not None and position.gtid == self.gtid

    def _last_time(self) -> int | None:
        return self.arrived_ms if self.latest_ms is None else self.latest_ms

    def _is_provably_later(self, position: Position) -> bool:
        """Whether it cannot be among the changes that have come, nor from before them."""
        lead_ms = 0
        if position.time_ms is not None and (last_ms := self._last_time()) is not None:
            lead_ms = position.time_ms - last_ms
        if lead_ms > _CLOCK_SLACK_MS:
            return True
        # A transaction lies in one file, so this is another server's copy of it.
        if self._has_newest_gtid(position) and self.newest and not position.shares_file(self.newest):
            return True
        if position.gtid and position.gtid[1] > self.gtids.get(position.gtid[0], MAX_SEQUENCE):
            return True
        if position.server_id is None or self.server_id in (None, position.server_id):
            return False
        return lead_ms > 0 or position.server_id not in self.server_ids

    def _earlier_log(self, position: Position) -> EarlierLog | None:
        if self._has_newest_gtid(position):
            return None
        for log in self.earlier:
            if position.time_ms is not None and log.until_ms is not None:
                if position.time_ms < log.until_ms:
                    return log
            elif position.server_id == log.server_id != self.server_id:
                return log
        return None

    def _follows_unseen_commit(self, position: Position) -> bool:
        """A connector that restarts just after a commit may give two transactions the same last commit."""
        if position.transaction is None or self.transaction is None:
            return False
        return position.transaction[0] == self.transaction[0] and position.transaction != self.transaction

    def _start_again(self, position: Position) -> None:
        until_ms = None
        if position.time_ms is not None and (last_ms := self._last_time()) is not None:
            until_ms = min(last_ms + 1, position.time_ms)
        ended = EarlierLog(self.shift, until_ms, self.server_id)
        self.earlier = [*self.earlier, ended][-_MOST_REMEMBERED:]
        self.shift = self.highest + 1
        self.newest = None
        self.snapshot = None

    def _note_origin(self, position: Position) -> None:
        self.note_time(position)
        self.gtid = position.gtid
        if position.server_id is not None:
            self.server_id = position.server_id
            if position.server_id not in self.server_ids:
                self.server_ids = [*self.server_ids, position.server_id][-_MOST_REMEMBERED:]
        if position.gtid and (position.gtid[0] in self.gtids or len(self.gtids) < _MOST_REMEMBERED):
            origin, number = position.gtid
            self.gtids[origin] = max(number, self.gtids.get(origin, 0))


def _checked(sequence: int) -> int:
    if sequence > MAX_SEQUENCE:
        raise InvalidSequenceError(
            "The source's positions have grown past 2^63. Send its changes under a new `source`.",
            field="source",
        )
    return sequence
