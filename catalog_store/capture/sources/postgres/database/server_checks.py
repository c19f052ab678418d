"""What the server and our role there need, before any table is looked at."""

from collections.abc import Iterator

import psycopg

from catalog_store.capture.sources.postgres.database import footprint, slots
from catalog_store.capture.sources.postgres.database.connection import (
    Connection,
    described,
    value_of,
)
from catalog_store.capture.sources.postgres.model.progress import Source
from catalog_store.capture.sources.postgres.model.relations import quoted
from catalog_store.capture.sources.postgres.model.tables import Problem
from catalog_store.model.clock import now_ms

OLDEST_VERSION = 15
_ROOM = """
    SELECT current_setting('max_replication_slots')::int, (SELECT count(*) FROM pg_replication_slots),
           current_setting('max_wal_senders')::int, (SELECT count(*) FROM pg_stat_replication)
"""
_PUBLICATION = """
    SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate, pubviaroot,
           coalesce(to_jsonb(p) ->> 'pubgencols', 'n') <> 'n'
    FROM pg_publication p WHERE pubname = %s
"""
_THEN_RESTART = "-- and restart Postgres"


def major_version(connection: Connection) -> int:
    return connection.info.server_version // 10_000


def check_server(connection: Connection, url: str, source: Source) -> Iterator[Problem]:
    if _setting(connection, "wal_level") != "logical":
        yield Problem(
            "wal_level",
            "wal_level must be logical. On a managed service, set that in its console.",
            f"ALTER SYSTEM SET wal_level = logical; {_THEN_RESTART}",
        )
    if value_of(connection, "SELECT pg_is_in_recovery()"):
        yield Problem("primary", "The server is a standby: give the address of its primary.")
    if "*" in _setting(connection, "synchronous_standby_names"):
        yield Problem(
            "synchronous_standby_names",
            "With * in synchronous_standby_names, the application's commits could come to wait for Lakeward.",
            "ALTER SYSTEM SET synchronous_standby_names = '<the names of its standbys>'; SELECT pg_reload_conf();",
        )
    if source.position is None:
        yield from _room(connection, source)
    yield from _rights(connection, url, source)
    yield from _given_slot(connection, source)


def advice(connection: Connection) -> Iterator[Problem]:
    """What is not wrong, but worth changing."""
    if _setting(connection, "max_slot_wal_keep_size") == "-1":
        yield Problem(
            "max_slot_wal_keep_size",
            "While Lakeward is stopped or paused, its slot keeps the WAL, and nothing limits how much of the disk "
            "that takes. Set a limit: past it the source fails and needs a resync, and the database goes on.",
            "ALTER SYSTEM SET max_slot_wal_keep_size = '50GB'; SELECT pg_reload_conf();",
        )


def check_given_publication(connection: Connection, name: str, *, has_partitions: bool) -> Iterator[Problem]:
    alter = f"ALTER PUBLICATION {quoted(name)} SET"
    if (row := connection.execute(_PUBLICATION, [name]).fetchone()) is None:
        creation = f"CREATE PUBLICATION {quoted(name)} WITH (publish_via_partition_root = true);"
        yield Problem("publication", f"There is no publication {name}.", creation)
        return
    sends_everything, is_via_root, sends_generated = row
    if not sends_everything:
        fix = f"{alter} (publish = 'insert, update, delete, truncate');"
        yield Problem("publication", f"The publication {name} leaves some kinds of change out.", fix)
    if has_partitions and not is_via_root:
        fix = f"{alter} (publish_via_partition_root = true);"
        yield Problem(
            "publication", f"The publication {name} sends each partition as a table of its own.", fix
        )
    if sends_generated:
        yield Problem(
            "publication", f"The publication {name} sends generated columns: make one that does not."
        )


def _setting(connection: Connection, name: str) -> str:
    return value_of(connection, "SELECT current_setting(%s)", [name])


def _room(connection: Connection, source: Source) -> Iterator[Problem]:
    """One slot and one sender for the stream, and one of each while a later copy runs."""
    [(most_slots, used_slots, most_senders, used_senders)] = connection.execute(_ROOM)
    needed = 1 if slots.find(connection, source.slot) else 2
    if most_slots - used_slots < needed:
        yield Problem(
            "slots",
            f"The source needs {needed} free replication slots, and {used_slots} of {most_slots} are in use.",
            f"ALTER SYSTEM SET max_replication_slots = {used_slots + needed}; {_THEN_RESTART}",
        )
    if most_senders - used_senders < 2:
        yield Problem(
            "slots",
            f"The source needs 2 free WAL senders, and {used_senders} of {most_senders} are in use.",
            f"ALTER SYSTEM SET max_wal_senders = {used_senders + 2}; {_THEN_RESTART}",
        )


def _rights(connection: Connection, url: str, source: Source) -> Iterator[Problem]:
    role = connection.info.user
    try:
        # Managed services grant this in ways of their own, so only a try can tell.
        origin = footprint.origin_at(url, source)
    except psycopg.Error as error:
        if "max_wal_senders" not in str(error):
            message = f"The role {role} cannot read changes. {described(error)}"
            yield Problem("rights", message, f"ALTER ROLE {quoted(role)} REPLICATION;")
    else:
        if source.origin not in (None, origin) and not source.has_failed(now_ms()):
            yield Problem(
                "url",
                "The URL leads to another database than the one that is mirrored, where the slot would be left to "
                "keep the WAL. Drop the source, and add it again.",
            )
    may_publish = value_of(connection, "SELECT has_database_privilege(current_database(), 'CREATE')")
    if not source.definition.publication and not may_publish:
        fix = f"GRANT CREATE ON DATABASE {quoted(connection.info.dbname)} TO {quoted(role)};"
        yield Problem("rights", f"The role {role} may not make a publication.", fix)


def _given_slot(connection: Connection, source: Source) -> Iterator[Problem]:
    name = source.definition.slot
    if name is None or source.position is not None:
        return
    slot = slots.find(connection, name)
    if slot is None:
        fix = f"SELECT pg_create_logical_replication_slot('{name}', 'pgoutput');"
        yield Problem("slot", f"There is no slot {name}.", fix)
    elif not slot.is_suitable or slot.is_lost:
        yield Problem("slot", f"The slot {name} is lost, or does not decode this database with pgoutput.")
    elif slot.is_active:
        yield Problem(
            "slot", f"Something else reads the slot {name}, and each would miss what the other takes."
        )
