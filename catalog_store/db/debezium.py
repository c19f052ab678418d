"""The positions given to the rows of Debezium's snapshots."""

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.db.database import upsert
from catalog_store.db.schema.feed import debezium_snapshots as snapshots
from catalog_store.model.access import Scope


def find_position(connection: Connection, scope: Scope, source: str, lsn: int) -> int | None:
    named = (snapshots.c.tenant_id == scope.tenant.id, snapshots.c.source == source, snapshots.c.lsn == lsn)
    return connection.scalar(sa.select(snapshots.c.position).where(*named))


def claim_position(connection: Connection, scope: Scope, source: str, lsn: int, position: int) -> int:
    """The one that another request has just stored, if it came first."""
    values = {"tenant_id": scope.tenant.id, "source": source, "lsn": lsn, "position": position}
    statement = upsert(connection, snapshots).values(values)
    kept = statement.on_conflict_do_update(index_elements=["tenant_id", "source", "lsn"], set_={"lsn": lsn})
    return connection.execute(kept.returning(snapshots.c.position)).scalar_one()
