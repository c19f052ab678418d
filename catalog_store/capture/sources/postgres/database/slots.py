"""Replication slots, and the snapshots that a new one exports."""

from dataclasses import dataclass

from psycopg import sql

from catalog_store.capture.sources.postgres.database.connection import Connection, application_name, value_of
from catalog_store.capture.sources.postgres.model.progress import read_lsn
from catalog_store.model.records import new_id

_SLOT = """
    SELECT plugin = 'pgoutput' AND database = current_database() AND NOT temporary,
           wal_status = 'lost' OR to_jsonb(slot) ->> 'invalidation_reason' IS NOT NULL,
           active_pid IS NOT NULL, (confirmed_flush_lsn - '0/0')::bigint, (restart_lsn - '0/0')::bigint
    FROM pg_replication_slots slot WHERE slot_name = %s
"""
_END_SESSIONS = """
    SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
    WHERE application_name = %(name)s AND pid <> pg_backend_pid() AND usename = session_user
      AND (%(slot)s::text IS NULL OR pid = (SELECT active_pid FROM pg_replication_slots WHERE slot_name = %(slot)s))
"""


@dataclass(frozen=True, slots=True)
class Slot:
    # Whether it decodes this database with pgoutput.
    is_suitable: bool
    is_lost: bool
    is_active: bool
    confirmed_lsn: int | None
    restart_lsn: int | None


@dataclass(frozen=True, slots=True)
class Snapshot:
    """It shows exactly the transactions that commit before `lsn`, for as long as its connection stays idle."""

    connection: Connection
    name: str
    lsn: int


def find(connection: Connection, name: str) -> Slot | None:
    row = connection.execute(_SLOT, [name]).fetchone()
    return None if row is None else Slot(*row)


def create(replication: Connection, name: str | None, patience_seconds: int) -> Snapshot:
    """Make a slot, which first waits for all transactions that have written. With no name, a temporary one."""
    replication.execute("SELECT set_config('lock_timeout', %s, false)", [f"{patience_seconds}s"])
    statement = sql.SQL("CREATE_REPLICATION_SLOT {} {} LOGICAL pgoutput (SNAPSHOT 'export')").format(
        sql.Identifier(name or f"lakeward_{new_id()}"), sql.SQL("" if name else "TEMPORARY")
    )
    [(_, lsn, snapshot, _)] = replication.execute(statement)
    return Snapshot(replication, snapshot, read_lsn(lsn))


def drop(connection: Connection, name: str) -> None:
    connection.execute(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = %s", [name]
    )


def end_sessions(connection: Connection, source_id: str, slot: str | None = None) -> None:
    """End the source's own other sessions, or only the one that holds this slot."""
    connection.execute(_END_SESSIONS, {"name": application_name(source_id), "slot": slot})


def flushed_lsn(connection: Connection) -> int:
    return value_of(connection, "SELECT (pg_current_wal_flush_lsn() - '0/0')::bigint")


def inserted_lsn(connection: Connection) -> int:
    """Return a position after every commit so far, even one that is not on disk yet."""
    return value_of(connection, "SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint")


def barrier_lsn(connection: Connection) -> int:
    """`inserted_lsn`, but one that the stream reaches at once, even if nothing else is written."""
    return value_of(connection, "SELECT (pg_logical_emit_message(true, 'lakeward', '') - '0/0')::bigint")


def origin_of(replication: Connection) -> str:
    """Return what tells this database from any other, whatever its address. A standby shares it."""
    [(system_id, *_)] = replication.execute("IDENTIFY_SYSTEM")
    database = value_of(replication, "SELECT oid FROM pg_database WHERE datname = current_database()")
    return f"{system_id}/{database}"
