"""The stored routes."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.capture.routing.model import Route
from catalog_store.capture.routing.schema import capture_routers as routers
from catalog_store.capture.routing.schema import capture_routes as routes
from catalog_store.db.database import upsert
from catalog_store.db.queries import in_lots
from catalog_store.db.schema import tenants

# A tenant that is restored under another name is no longer its route's.
_IS_GONE = sa.or_(tenants.c.dropped_at.is_not(None), tenants.c.name != routes.c.name)
COLUMNS = (
    routes.c.id,
    routes.c.name,
    routes.c.tenant_id,
    tenants.c.state,
    _IS_GONE,
    routes.c.error,
)
WITH_TENANTS = routes.outerjoin(tenants, tenants.c.id == routes.c.tenant_id)
IS_LIVE = sa.and_(tenants.c.id.is_not(None), ~_IS_GONE)
_ALL = sa.select(*COLUMNS).select_from(WITH_TENANTS).where(routes.c.router_id == sa.bindparam("router"))
_NAMED = _ALL.where(routes.c.name.in_(sa.bindparam("names", expanding=True)))
_CREATED_AT = sa.select(routers.c.created_at).where(routers.c.id == sa.bindparam("router"))
_LOCK = _CREATED_AT.with_for_update(key_share=True)


def add_router(connection: Connection, router_id: str, now: int) -> None:
    connection.execute(
        upsert(connection, routers).values(id=router_id, created_at=now).on_conflict_do_nothing()
    )


def delete_router(connection: Connection, router_id: str) -> None:
    connection.execute(sa.delete(routers).where(routers.c.id == router_id))


def lock_router(connection: Connection, router_id: str) -> bool:
    """Return whether it exists."""
    return connection.scalar(_LOCK, {"router": router_id}) is not None


def router_created_at(connection: Connection, router_id: str) -> int:
    return connection.scalar(_CREATED_AT, {"router": router_id}) or 0


def from_row(row: Sequence[Any]) -> Route:
    route_id, name, tenant_id, state, is_dropped, error = row
    return Route(route_id, name, tenant_id, state, bool(is_dropped), error)


def _by_name(connection: Connection, query: sa.Executable, **values: Any) -> dict[str, Route]:
    return {row[1]: from_row(row) for row in connection.execute(query, values)}


def named(connection: Connection, router_id: str, names: Collection[str]) -> dict[str, Route]:
    found: dict[str, Route] = {}
    for lot in in_lots(list(names)):
        found |= _by_name(connection, _NAMED, router=router_id, names=list(lot))
    return found


def list_all(connection: Connection, router_id: str) -> dict[str, Route]:
    return _by_name(connection, _ALL, router=router_id)


def to_tenant(connection: Connection, router_id: str, tenant_id: str) -> list[str]:
    return list(_by_name(connection, _ALL.where(routes.c.tenant_id == tenant_id, IS_LIVE), router=router_id))


def with_new_tenant(connection: Connection, router_id: str) -> list[str]:
    """Return the names of the routes that have no live tenant, though one has their name."""
    holder = tenants.alias("holder")
    is_held = sa.exists().where(holder.c.name == routes.c.name, holder.c.dropped_at.is_(None))
    return list(_by_name(connection, _ALL.where(~IS_LIVE, is_held), router=router_id))


def never_bound(connection: Connection, router_id: str) -> list[str]:
    return list(_by_name(connection, _ALL.where(routes.c.tenant_id.is_(None)), router=router_id))


def note_delete(connection: Connection, route: Route, offset: int) -> None:
    connection.execute(sa.update(routes).where(routes.c.id == route.id).values(deleted_at=offset))


def deleting_at(connection: Connection, router_id: str, offset: int) -> str | None:
    return connection.scalar(
        sa.select(routes.c.name).where(routes.c.router_id == router_id, routes.c.deleted_at == offset)
    )


def live_tenant_ids(connection: Connection, names: Sequence[str]) -> dict[str, str]:
    live = sa.select(tenants.c.name, tenants.c.id).where(tenants.c.dropped_at.is_(None))
    rows = (row for lot in in_lots(names) for row in connection.execute(live.where(tenants.c.name.in_(lot))))
    return {row.name: row.id for row in rows}


def save(
    connection: Connection, router_id: str, bindings: Mapping[str, tuple[str | None, str | None]]
) -> None:
    """Give each name a tenant's id, and the reason why it has none."""
    statement = upsert(connection, routes)
    changes = {"tenant_id": statement.excluded.tenant_id, "error": statement.excluded.error}
    rows = [
        {"router_id": router_id, "name": name, "tenant_id": tenant_id, "error": error}
        for name, (tenant_id, error) in bindings.items()
    ]
    connection.execute(
        statement.on_conflict_do_update(index_elements=["router_id", "name"], set_=changes), rows
    )
