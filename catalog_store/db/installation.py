"""Facts about the installation itself. They can be read before the database is migrated."""

from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.db.database import upsert
from catalog_store.db.schema import installation, tenants
from catalog_store.model.location import Location
from catalog_store.model.records import new_id

# Where the SQLite file belongs.
DATABASE_FILE = "database_file"
# The object ids that the Postgres database had when it was made or adopted.
DATABASE_OIDS = "database_oids"
# A warehouse that the operator has adopted, although some tenants are in earlier ones.
ADOPTED_WAREHOUSE = "adopted_warehouse"
# What all copies of this catalog have in common.
CATALOG_ID = "catalog_id"
# The latest marks that this database's servers have set out to write into the warehouse.
WAREHOUSE_MARKS = "warehouse_marks"
# Present while another copy is known to have used the warehouse.
CONTESTED = "contested"
# Written and deleted again, to learn whether the database has room.
TRIAL = "trial"
# The secret from which each tenant's key for the mask `hash` is derived.
MASK_KEY = "mask_key"
# The last position in the stream of events that has been given out.
LAST_EVENT = "last_event"
_IS_CONTESTED = sa.select(sa.exists().where(installation.c.name == CONTESTED))
_OIDS = sa.text(
    "SELECT oid || '/' || CAST(CAST('installation' AS regclass) AS oid) "
    "FROM pg_database WHERE datname = current_database()"
)


def read(connection: Connection, name: str) -> str | None:
    if not sa.inspect(connection).has_table(installation.name):
        return None
    return connection.scalar(sa.select(installation.c.value).where(installation.c.name == name))


def write(connection: Connection, name: str, value: str) -> None:
    statement = upsert(connection, installation).values(name=name, value=value)
    connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_={"value": value}))


def keep(connection: Connection, name: str, value: str) -> str:
    """Store the value unless there is one, and return whichever stands."""
    connection.execute(
        upsert(connection, installation).values(name=name, value=value).on_conflict_do_nothing()
    )
    return str(read(connection, name))


def delete(connection: Connection, name: str) -> None:
    connection.execute(sa.delete(installation).where(installation.c.name == name))


def database_file(engine: sa.Engine) -> Path | None:
    """Return where the SQLite file is now, or None on Postgres."""
    url = engine.url
    return Path(str(url.database)).resolve() if url.get_backend_name() == "sqlite" else None


def database_oids(connection: Connection) -> str:
    """Return ids that replicas and pg_upgrade keep, and that a restored dump or a database from a template lacks."""
    return str(connection.scalar(_OIDS))


def has_place(connection: Connection) -> bool:
    return read(connection, DATABASE_FILE) is not None or read(connection, DATABASE_OIDS) is not None


def record_place(connection: Connection) -> None:
    if (file := database_file(connection.engine)) is not None:
        write(connection, DATABASE_FILE, str(file))
    else:
        write(connection, DATABASE_OIDS, database_oids(connection))


def record_catalog_id(connection: Connection) -> str:
    """Return the catalog's id, and give it one if it has none.

    Release 0.1 kept none, and copies of its database must arrive at the same one. So it is the oldest tenant's.
    """
    oldest = sa.select(tenants.c.id).order_by(tenants.c.created_at, tenants.c.id).limit(1)
    catalog_id = read(connection, CATALOG_ID) or connection.scalar(oldest) or new_id()
    write(connection, CATALOG_ID, catalog_id)
    return catalog_id


def is_contested(connection: Connection) -> bool:
    return bool(connection.scalar(_IS_CONTESTED))


def warehouses_in_use(connection: Connection) -> list[Location]:
    """Return the warehouses that hold tenants' folders. Dropped tenants count, since a purge deletes theirs."""
    if not sa.inspect(connection).has_table(tenants.name):
        return []
    # A tenant's folder is its id, below the warehouse.
    length = sa.func.length(tenants.c.root) - sa.func.length(tenants.c.id)
    query = sa.select(sa.func.substr(tenants.c.root, 1, length)).where(tenants.c.storage.is_(None))
    return [Location.parse(text) for text in sorted(connection.scalars(query.distinct()))]
