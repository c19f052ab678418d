"""Keeps a publication of our own equal to the tables that are mirrored."""

from collections.abc import Mapping

from psycopg import sql

from catalog_store.capture.sources.postgres.database.connection import Connection, value_of
from catalog_store.capture.sources.postgres.model.tables import Mirroring

_MEMBERS = """
    SELECT c.oid, n.nspname, c.relname
    FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
    JOIN pg_class c ON c.oid = r.prrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE p.pubname = %s
"""


def exists(connection: Connection, name: str) -> bool:
    return value_of(connection, "SELECT true FROM pg_publication WHERE pubname = %s", [name]) is not None


def create(connection: Connection, name: str) -> None:
    statement = sql.SQL("CREATE PUBLICATION {} WITH (publish_via_partition_root = true)")
    connection.execute(statement.format(sql.Identifier(name)))


def drop(connection: Connection, name: str) -> None:
    connection.execute(sql.SQL("DROP PUBLICATION IF EXISTS {}").format(sql.Identifier(name)))


def remove_others(connection: Connection, name: str, wanted: Mapping[int, Mirroring]) -> bool:
    """Remove the tables whose oids are not wanted, and return whether there were any."""
    others = [row[1:] for row in connection.execute(_MEMBERS, [name]) if row[0] not in wanted]
    for schema, table in others:
        _remove(connection, name, sql.Identifier(schema, table))
    return bool(others)


def is_published(mirroring: Mirroring) -> bool:
    membership = mirroring.relation.membership
    return membership is not None and membership.columns == _column_list(mirroring)


def publish(connection: Connection, name: str, mirroring: Mirroring) -> None:
    """Add a table that has passed its checks, or give it another column list."""
    relation = mirroring.relation
    table = sql.Identifier(relation.schema, relation.name)
    names = sql.SQL(", ").join(sql.Identifier(attribute.name) for attribute in mirroring.attributes())
    listed = sql.SQL("" if _column_list(mirroring) is None else "({})").format(names)
    with connection.transaction():
        if relation.membership:
            _remove(connection, name, table)
        connection.execute(
            sql.SQL("ALTER PUBLICATION {} ADD TABLE ONLY {} {}").format(sql.Identifier(name), table, listed)
        )


def _column_list(mirroring: Mirroring) -> tuple[int, ...] | None:
    """Only where it must be, since it keeps the application from dropping or retyping those columns."""
    return mirroring.columns if mirroring.excluded else None


def _remove(connection: Connection, name: str, table: sql.Identifier) -> None:
    connection.execute(sql.SQL("ALTER PUBLICATION {} DROP TABLE ONLY {}").format(sql.Identifier(name), table))
