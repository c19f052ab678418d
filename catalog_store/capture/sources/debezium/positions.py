"""Reads where in its database's log an envelope stands."""

import re
from typing import TypeGuard

import msgspec

from catalog_store.capture.model.events import MAX_SEQUENCE
from catalog_store.capture.sources.debezium.values import Json

_BINLOG_FILE = re.compile(r".*\.([0-9]{1,7})")
_BINLOG_OFFSET_BITS = 40
# Postgres's `sequence` is the end of the last commit before this change, and the change's own LSN.
_LSN = r'(?:"([0-9]{1,19})"|null)'
_LSN_PAIR = re.compile(rf"\[ ?{_LSN}, ?{_LSN} ?\]")
_GTID = re.compile(r"(.{1,100})[:-]([0-9]{1,18})")


class Position(msgspec.Struct, frozen=True, gc=False):
    # The LSN, or the binlog's file, offset and row as one number. With the rows' values, it identifies a change.
    offset: int
    # Sorts changes as the database committed them. Those of one statement, or one compressed transaction, may tie.
    place: tuple[int, int]
    is_binlog: bool
    # When the change was committed, by the database's clock.
    time_ms: int | None
    # Its number within the transaction, where the connector provides transaction metadata.
    order: int | None
    # Postgres: the last commit before its transaction, and that transaction's id.
    transaction: tuple[int, int] | None = None
    # MySQL: the server that made the change, and its GTID's origin and number.
    server_id: int | None = None
    gtid: tuple[str, int] | None = None

    @property
    def sequence(self) -> int:
        """Grows from one change of a row to the next, except where `place` ties."""
        return max(self.offset, self.place[0])

    @property
    def binlog_file(self) -> int:
        return self.place[0] >> _BINLOG_OFFSET_BITS

    def shares_file(self, place: tuple[int, int]) -> bool:
        """Whether it is in the same binlog file."""
        return self.binlog_file == place[0] >> _BINLOG_OFFSET_BITS


def read_position(payload: Json) -> Position | None:
    """None if the envelope is neither Postgres's nor MySQL's."""
    source = payload["source"]
    transaction = payload.get("transaction")
    order = _number(transaction.get("total_order")) if isinstance(transaction, dict) else None
    time_ms = _number(source.get("ts_ms"))
    return _in_postgres(source, time_ms, order) or _in_binlog(source, time_ms, order)


def _in_postgres(source: Json, time_ms: int | None, order: int | None) -> Position | None:
    pair = _LSN_PAIR.fullmatch(str(source.get("sequence"))[:100])
    last_commit = _spelled(pair[1]) if pair else None
    lsn = source.get("lsn")
    if lsn is None and pair:
        # An incremental snapshot's rows say only how far the stream had come.
        lsn = _spelled(pair[2])
    if not _is_number(lsn):
        return None
    transaction_id = _number(source.get("txId"))
    transaction = None if last_commit is None or transaction_id is None else (last_commit, transaction_id)
    # A transaction that waited for another wrote some of its changes first, but commits after it.
    return Position(lsn, (max(lsn, last_commit or 0), lsn), False, time_ms, order, transaction)


def _in_binlog(source: Json, time_ms: int | None, order: int | None) -> Position | None:
    file = _BINLOG_FILE.fullmatch(str(source.get("file")))
    start = source.get("pos")
    row = source.get("row", 0)
    if not (file and _is_number(start) and _is_number(row) and start + row < 1 << _BINLOG_OFFSET_BITS):
        return None
    event = int(file[1]) << _BINLOG_OFFSET_BITS | start
    if not _is_number(event + row):
        return None
    gtid = _GTID.fullmatch(str(source.get("gtid")))
    return Position(
        event + row,
        (event, 0),
        True,
        time_ms,
        order,
        # A snapshot's rows have 0.
        server_id=_number(source.get("server_id")) or None,
        gtid=(gtid[1], int(gtid[2])) if gtid else None,
    )


def _spelled(digits: str | None) -> int | None:
    return None if digits is None else _number(int(digits))


def _is_number(value: object) -> TypeGuard[int]:
    return type(value) is int and 0 <= value <= MAX_SEQUENCE


def _number(value: object) -> int | None:
    return value if _is_number(value) else None
