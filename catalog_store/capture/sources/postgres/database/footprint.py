"""What a source has made in the database, which must not outlast its use."""

from catalog_store.capture.sources.postgres.database import publications, slots
from catalog_store.capture.sources.postgres.database.connection import Connection, connect
from catalog_store.capture.sources.postgres.model.progress import Source


def remove(connection: Connection, source: Source) -> None:
    if source.owns_slot or source.definition.slot is None:
        slots.drop(connection, source.slot)
    if source.definition.publication is None:
        publications.drop(connection, source.publication)


def is_unused(connection: Connection, url: str, source: Source) -> bool:
    """False in another database, and where another installation, such as a restored catalog's original, reads it."""
    if source.origin not in (None, origin_at(url, source)):
        return False
    slot = slots.find(connection, source.slot)
    return slot is None or not (slot.is_active or (slot.confirmed_lsn or 0) > source.confirmed_lsn)


def origin_at(url: str, source: Source) -> str:
    with connect(url, source.id, replication=True) as replication:
        return slots.origin_of(replication)
