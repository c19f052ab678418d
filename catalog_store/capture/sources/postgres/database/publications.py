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
# Those with a partition, or a table, whose replica identity is missing or is not within the column list.
_UNWRITABLE = """
    WITH RECURSIVE tree (root, oid, listed) AS (
        SELECT prrelid, prrelid, prattrs::int2[]
        FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid WHERE pubname = %s
        UNION ALL
        SELECT root, inhrelid, listed FROM tree JOIN pg_inherits ON inhparent = tree.oid
        JOIN pg_class child ON child.oid = inhrelid AND child.relispartition
    )
    SELECT DISTINCT nspname, top.relname
    FROM tree JOIN pg_class c USING (oid) JOIN pg_class top ON top.oid = root
    JOIN pg_namespace n ON n.oid = top.relnamespace
    WHERE c.relkind = 'r' AND NOT (c.relreplident = 'f' AND listed IS NULL) AND NOT EXISTS (
        SELECT FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate
           AND CASE c.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END
           AND (listed IS NULL OR c.oid <> root OR (indkey::int2[])[:indnkeyatts - 1] <@ listed)
    )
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


def remove_unwritable(connection: Connection, name: str) -> None:
    """Remove the tables whose updates and deletes Postgres refuses for as long as they are published."""
    with connection.transaction():
        connection.execute("SET LOCAL jit = off")
        found = connection.execute(_UNWRITABLE, [name]).fetchall()
    for schema, table in found:
        _remove(connection, name, sql.Identifier(schema, table))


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
