"""The streaming replication protocol, on libpq's own calls."""

import select
import struct
import time

import psycopg
from psycopg import errors, pq, sql
from psycopg.pq.abc import PGconn

from catalog_store.capture.sources.postgres.database.connection import Connection
from catalog_store.capture.sources.postgres.model.progress import spell_lsn
from catalog_store.capture.sources.postgres.model.relations import quoted

# From 1970 to Postgres's epoch.
_EPOCH_SECONDS = 946_684_800
_STATUS = struct.Struct("!cQQQq?").pack


def wait_for_input(connection: PGconn, seconds: float | None) -> bool:
    waiting = select.poll()
    waiting.register(connection.socket, select.POLLIN)
    if not waiting.poll(None if seconds is None else 1000 * seconds):
        return False
    connection.consume_input()
    return True


def raise_failure(connection: PGconn) -> None:
    """Once a copy has ended, raise the error that ended it, if one did."""
    results = list(iter(connection.get_result, None))
    if failed := [result for result in results if result.status == pq.ExecStatus.FATAL_ERROR]:
        raise errors.error_from_result(failed[0])


class Replication:
    """A slot's stream, from the first transaction that commits at or after `lsn`."""

    def __init__(self, connection: Connection, slot: str, publication: str, lsn: int) -> None:
        self._connection = connection
        self._wire = connection.pgconn
        command = sql.SQL(
            "START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names {})"
        ).format(sql.Identifier(slot), sql.SQL(spell_lsn(lsn)), sql.SQL(_string(quoted(publication))))
        result = self._wire.exec_(command.as_bytes(connection))
        if result.status != pq.ExecStatus.COPY_BOTH:
            raise errors.error_from_result(result)

    def receive(self, seconds: float) -> bytes | None:
        """Return the next frame, or None if none comes for so long."""
        while True:
            size, frame = self._wire.get_copy_data(1)
            if size > 0:
                return bytes(frame)
            if size < 0:
                raise_failure(self._wire)
                raise psycopg.OperationalError("the server ended the stream")
            if not wait_for_input(self._wire, seconds):
                return None

    def confirm(self, received: int, stored: int) -> None:
        """Let the slot forget all before `stored`."""
        self._send(received, stored)
        if stored < received:
            # A server that shuts down waits until all is stored, unless it was last told of no such position.
            self._send(received, 0)

    def close(self) -> None:
        self._connection.close()

    def _send(self, received: int, stored: int) -> None:
        clock = int((time.time() - _EPOCH_SECONDS) * 1_000_000)
        self._wire.put_copy_data(_STATUS(b"r", received, stored, stored, clock, False))
        self._wire.flush()


def _string(text: str) -> str:
    """Replication commands know no E'' strings."""
    return "'" + text.replace("'", "''") + "'"
