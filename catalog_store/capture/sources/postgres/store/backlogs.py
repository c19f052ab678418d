"""What a source has in its tenants' buffers."""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.capture.schema import capture_dead_letters as letters
from catalog_store.capture.schema import capture_parts as parts
from catalog_store.capture.schema import capture_streams as streams
from catalog_store.db.schema import tabulars, tenants
from catalog_store.model.names import Namespace, join_namespace
from catalog_store.model.records import TabularState, TenantState

# A flush fails once when a reload takes the place of its events.
_FAILURES_WHEN_STUCK = 2
_OF_SOURCE = streams.c.source_id == sa.bindparam("source")
_IS_BEHIND = sa.and_(_OF_SOURCE, streams.c.oldest_at <= sa.bindparam("time"))
_IS_STUCK = sa.or_(tenants.c.state != TenantState.ACTIVE, streams.c.failures >= _FAILURES_WHEN_STUCK)
_BEHIND = (
    sa.select(tenants.c.name, streams.c.name, tenants.c.state, streams.c.error)
    .join_from(streams, tenants, tenants.c.id == streams.c.tenant_id)
    .where(_IS_BEHIND, tenants.c.dropped_at.is_(None))
)
_MOVING = _BEHIND.where(~_IS_STUCK).limit(1)
_UNHURRIED = sa.select(streams.c.id).where(_IS_BEHIND, ~streams.c.is_urgent, streams.c.job_id.is_(None))


@dataclass(frozen=True, slots=True)
class Behind:
    """A mirror that lacks changes, and will until someone acts. With no tenant, all of the table's mirrors."""

    tenant: str | None
    table: str
    reason: str


def latest_arrival(connection: Connection, source_id: str) -> int:
    query = sa.select(sa.func.max(parts.c.received_at)).join_from(parts, streams).where(_OF_SOURCE)
    return connection.scalar(query, {"source": source_id}) or 0


def unhurried(connection: Connection, source_id: str, time: int) -> list[str]:
    """Return the ids of the streams that hold parts from before a time, and are not due."""
    return list(connection.scalars(_UNHURRIED, {"source": source_id, "time": time}))


def failing(connection: Connection, source_id: str) -> list[str]:
    query = sa.select(streams.c.id).where(_OF_SOURCE, streams.c.failures > 0)
    return list(connection.scalars(query, {"source": source_id}))


def is_moving(connection: Connection, source_id: str, time: int) -> bool:
    """Whether any stream holds parts from before a time that it can still flush."""
    return connection.execute(_MOVING, {"source": source_id, "time": time}).first() is not None


def stuck(connection: Connection, source_id: str, time: int) -> list[Behind]:
    rows = connection.execute(_BEHIND.where(_IS_STUCK), {"source": source_id, "time": time})
    return [
        Behind(
            tenant,
            table,
            error if state == TenantState.ACTIVE else f"The tenant is {state.replace('_', '-')}.",
        )
        for tenant, table, state, error in rows
    ]


def count_dead_letters(connection: Connection, source_id: str) -> int:
    query = sa.select(sa.func.count()).join_from(letters, streams).where(_OF_SOURCE)
    return connection.execute(query, {"source": source_id}).scalar_one()


def with_dead_letters(connection: Connection, source_id: str, source_name: str) -> list[Behind]:
    names = (tenants.c.name, streams.c.name)
    query = sa.select(*names, sa.func.count()).join_from(letters, streams).where(_OF_SOURCE).group_by(*names)
    rows = connection.execute(query.join(tenants, tenants.c.id == streams.c.tenant_id), {"source": source_id})
    return [
        Behind(
            tenant,
            table,
            f"Its dead letters ({count:,}) say which values do not fit. Correct those in Postgres, and then run: "
            f"lakeward source resync {source_name} --table TABLE",
        )
        for tenant, table, count in rows
    ]


def mirrors_except(connection: Connection, source_id: str, names: Collection[str]) -> list[tuple[str, str]]:
    """Return the tenant and the name of each of the source's live mirrors that has none of these names."""
    query = (
        sa.select(tenants.c.name, streams.c.name)
        .join_from(streams, tenants, tenants.c.id == streams.c.tenant_id)
        .join(tabulars, tabulars.c.id == streams.c.entry_id)
        .where(_OF_SOURCE, streams.c.name.not_in(names))
        .where(tenants.c.dropped_at.is_(None), tabulars.c.state == TabularState.LIVE)
    )
    return [(tenant, name) for tenant, name in connection.execute(query, {"source": source_id})]


def oldest_arrival(connection: Connection, source_id: str) -> int | None:
    return connection.scalar(
        sa.select(sa.func.min(streams.c.oldest_at)).where(_OF_SOURCE), {"source": source_id}
    )


def release(connection: Connection, source_id: str, source_name: str) -> None:
    """Let another source feed the tables. What is buffered still goes to them."""
    released = sa.update(streams).where(streams.c.source_id == source_id)
    connection.execute(released.values(source_id=None, former_source=source_name))


def former_tenants(connection: Connection, source_name: str, namespace: Namespace) -> dict[str, str]:
    """Return, by name, the ids of the tenants that still have the mirrors of a dropped source."""
    query = sa.select(tenants.c.name, tenants.c.id).join_from(
        streams, tenants, tenants.c.id == streams.c.tenant_id
    )
    left = (streams.c.former_source == source_name, streams.c.source_id.is_(None))
    here = (streams.c.namespace == join_namespace(namespace), tenants.c.dropped_at.is_(None))
    return {row.name: row.id for row in connection.execute(query.where(*left, *here).distinct())}
