"""Connections and transactions, the same on SQLite and Postgres."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from threading import Lock
from typing import Any

import orjson
import psycopg
import sqlalchemy as sa
import tenacity
from sqlalchemy import Connection, exc
from sqlalchemy.dialects import postgresql, sqlite

from catalog_store.db import postgres
from catalog_store.model.errors import CommitStateUnknownError, SetupError, StorageFullError, UnavailableError

_WAIT_SECONDS = 30
_UNREACHABLE = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)


class Database:
    def __init__(self, url: str, *, pool_size: int = 10, prepare: bool | None = None) -> None:
        try:
            parsed = postgres.parse_url(url)
        except (exc.ArgumentError, ValueError):
            parsed = sa.URL.create("unknown")
        if parsed.get_backend_name() in ("postgres", "postgresql"):
            parsed = parsed.set(drivername="postgresql+psycopg")
            arguments = {name: value for name, value in postgres.OPTIONS.items() if name not in parsed.query}
        elif parsed.get_backend_name() == "sqlite" and parsed.database not in (None, "", ":memory:"):
            arguments = {"timeout": _WAIT_SECONDS}
        else:
            raise SetupError(
                "LAKEWARD_DATABASE_URL must be postgresql://user:password@host/name or sqlite:///path."
            )
        self._is_sqlite = parsed.get_backend_name() == "sqlite"
        # Set when a write finds no room, and cleared by the health check once one does.
        self.was_full = False
        # Reads are single statements and need no transaction, so `write` begins its own.
        self.engine = sa.create_engine(
            parsed,
            isolation_level="AUTOCOMMIT",
            skip_autocommit_rollback=True,
            connect_args=arguments,
            pool_size=pool_size,
            max_overflow=0,
            pool_timeout=_WAIT_SECONDS,
            pool_use_lifo=True,
            hide_parameters=True,
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
        )
        # SQLite's own waiting polls and is unfair, so a process's writers queue here first.
        self._writer: AbstractContextManager[Any] = Lock() if self._is_sqlite else nullcontext()
        if self._is_sqlite:
            sa.event.listen(self.engine, "connect", _configure_sqlite)
        else:
            postgres.watch_connections(self.engine, prepare=prepare)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except _UNREACHABLE as error:
            if _found_no_room(error):
                raise self._full() from error
            raise UnavailableError("The catalog's database is not answering.") from error
        except exc.InternalError as error:
            if postgres.is_read_only(error.orig):
                raise UnavailableError(
                    "The catalog's database takes no writes, as during a failover."
                ) from error
            raise

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction. Keep it short, and do no other I/O inside it."""
        with self._writer, self.read() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self._is_sqlite else "BEGIN")
            try:
                yield connection
            except BaseException:
                _roll_back(connection)
                raise
            try:
                connection.exec_driver_sql("COMMIT")
            except exc.SQLAlchemyError as error:
                if _found_no_room(error):
                    _roll_back(connection)
                    raise self._full() from error
                connection.invalidate()
                raise CommitStateUnknownError(
                    "The database did not confirm the change, which may or may not be stored."
                ) from error

    def close(self) -> None:
        self.engine.dispose()

    def _full(self) -> StorageFullError:
        self.was_full = True
        return StorageFullError.of("the catalog's database")


def _found_no_room(error: exc.SQLAlchemyError) -> bool:
    """Return whether the database could not write, in a way that is certain to have undone the transaction."""
    cause = getattr(error, "orig", None)
    if isinstance(cause, sqlite3.Error):
        # A quota or a limit on file sizes is a failed write. After a failed sync, the commit may yet be there.
        return cause.sqlite_errorcode in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)
    # With no room for its log Postgres panics, and only its recovery decides about the commit.
    return isinstance(cause, psycopg.errors.DiskFull) and cause.diag.severity_nonlocalized == "ERROR"


def _roll_back(connection: Connection) -> None:
    driver = None if connection.invalidated else connection.connection.driver_connection
    if isinstance(driver, sqlite3.Connection) and not driver.in_transaction:
        # SQLite has rolled back by itself. Keep the connection: a new one may need room on the disk.
        return
    try:
        connection.exec_driver_sql("ROLLBACK")
    except exc.SQLAlchemyError:
        # Closing the connection rolls back too.
        connection.invalidate()


def _is_busy(error: BaseException) -> bool:
    return isinstance(error, sqlite3.Error) and error.sqlite_errorcode == sqlite3.SQLITE_BUSY


# To change a new file's journal mode, SQLite does not wait for another process that is doing so.
@tenacity.retry(
    retry=tenacity.retry_if_exception(_is_busy),
    stop=tenacity.stop_after_delay(_WAIT_SECONDS),
    wait=tenacity.wait_random(0.01, 0.05),
    reraise=True,
)
def _configure_sqlite(connection: Any, _record: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def upsert(connection: Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An insert that takes `on_conflict_…`."""
    return upsert_for(connection.dialect.name, table)


def upsert_for(dialect: str, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """`upsert`, for a statement that is built once for each kind of database."""
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


def lock_globally(connection: Connection, name: str) -> None:
    """Until the transaction ends. SQLite's one writer already holds every lock."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(f"lakeward.{name}"))))
