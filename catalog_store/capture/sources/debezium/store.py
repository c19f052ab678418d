"""The positions given to the rows of Debezium's snapshots."""

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.capture.schema import debezium_snapshots as snapshots
from catalog_store.model.access import Scope


def find_position(connection: Connection, scope: Scope, source: str, lsn: int) -> int | None:
    return connection.scalar(sa.select(snapshots.c.position).where(*_named(scope, source, lsn)))


def set_position(connection: Connection, scope: Scope, source: str, lsn: int, position: int) -> None:
    """Hold the tenant's account."""
    values = {"tenant_id": scope.tenant.id, "source": source, "lsn": lsn, "position": position}
    connection.execute(sa.delete(snapshots).where(*_named(scope, source, lsn)))
    connection.execute(sa.insert(snapshots).values(values))


def _named(scope: Scope, source: str, lsn: int) -> tuple[sa.ColumnElement[bool], ...]:
    return snapshots.c.tenant_id == scope.tenant.id, snapshots.c.source == source, snapshots.c.lsn == lsn
