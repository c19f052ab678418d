from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.db.queries import fetch_page, overlapping
from catalog_store.db.schema import jobs, namespaces, tabulars, tenant_locations, tenants
from catalog_store.model.errors import NoSuchTenantError
from catalog_store.model.location import Location
from catalog_store.model.names import GLOBAL_TENANT
from catalog_store.model.records import (
    UNFINISHED,
    JobState,
    Kind,
    Page,
    PageRequest,
    Quota,
    TabularState,
    Tenant,
    TenantState,
    Usage,
)

IS_LIVE = tenants.c.dropped_at.is_(None)
_UPDATE = sa.update(tenants).where(tenants.c.id == sa.bindparam("tenant_id"))
_INSERT = sa.insert(tenants)
_INSERT_LOCATIONS = sa.insert(tenant_locations)


def from_row(row: Mapping[Any, Any]) -> Tenant:
    c = tenants.c
    return Tenant(
        id=row[c.id],
        name=row[c.name],
        state=TenantState(row[c.state]),
        properties=row[c.properties],
        root=Location.parse(row[c.root]),
        allowed_locations=tuple(map(Location.parse, row[c.allowed_locations])),
        storage=row[c.storage],
        storage_secret=row[c.storage_secret],
        created_at=row[c.created_at],
        dropped_at=row[c.dropped_at],
        purge=row[c.purge],
        purging=row[c.purging],
        quota=Quota(row[c.max_tables], row[c.max_bytes], row[c.requests_per_second], row[c.max_running_jobs]),
    )


@cache
def _selecting(key: str, *, live: bool, lock: bool) -> sa.Select[Any]:
    query = sa.select(tenants).where(tenants.c[key] == sa.bindparam("key"), *([IS_LIVE] if live else []))
    # FOR NO KEY UPDATE, which does not hold up the rows that merely refer to the tenant.
    return query.with_for_update(key_share=True) if lock else query


def _one(connection: Connection, key: str, value: str, *, live: bool, lock: bool) -> Tenant | None:
    row = connection.execute(_selecting(key, live=live, lock=lock), {"key": value}).mappings().first()
    return None if row is None else from_row(row)


def find(connection: Connection, name: str, *, lock: bool = False) -> Tenant | None:
    return _one(connection, "name", name, live=True, lock=lock)


def find_by_id(connection: Connection, tenant_id: str, *, lock: bool = False) -> Tenant | None:
    """Dropped tenants too."""
    return _one(connection, "id", tenant_id, live=False, lock=lock)


def lock(connection: Connection, tenant: Tenant) -> Tenant:
    """Serialises changes to which names and locations a tenant has in use. Returns the tenant as it is now."""
    if (current := _one(connection, "id", tenant.id, live=True, lock=True)) is None:
        raise NoSuchTenantError(f"Tenant does not exist: {tenant.name}")
    return current


def hold(connection: Connection, tenant_ids: Collection[str]) -> Sequence[str]:
    """Those that exist, and which cannot now be deleted until the transaction ends."""
    query = sa.select(tenants.c.id).where(tenants.c.id.in_(tenant_ids))
    return connection.scalars(query.with_for_update(read=True, key_share=True)).all()


def list_live(connection: Connection, page: PageRequest, *conditions: sa.ColumnElement[bool]) -> Page[Tenant]:
    # The first query across tenants makes `global`, which is worth listing once it has content.
    shown = sa.or_(tenants.c.name != GLOBAL_TENANT, sa.exists().where(namespaces.c.tenant_id == tenants.c.id))
    query = sa.select(tenants).where(IS_LIVE, shown, *conditions)
    return fetch_page(connection, query, tenants.c.name, page, from_row)


def name_contains(text: str) -> sa.ColumnElement[bool]:
    return tenants.c.name.contains(text.lower(), autoescape=True)


def list_dropped(connection: Connection, page: PageRequest, *, before: int | None = None) -> Page[Tenant]:
    dropped = ~IS_LIVE if before is None else sa.or_(tenants.c.dropped_at <= before, tenants.c.purging)
    return fetch_page(connection, sa.select(tenants).where(dropped), tenants.c.id, page, from_row)


def save(connection: Connection, tenant: Tenant) -> None:
    values = {column.name: getattr(tenant, column.name, None) for column in tenants.c} | {
        **asdict(tenant.quota),
        "root": str(tenant.root),
        "allowed_locations": [str(location) for location in tenant.allowed_locations],
    }
    changes = {name: value for name, value in values.items() if name != "id"}
    if connection.execute(_UPDATE, {**changes, "tenant_id": tenant.id}).rowcount:
        connection.execute(sa.delete(tenant_locations).where(tenant_locations.c.tenant_id == tenant.id))
    else:
        connection.execute(_INSERT, values)
    connection.execute(
        _INSERT_LOCATIONS,
        [
            {"tenant_id": tenant.id, "location": text}
            for text in set(map(str, (tenant.root, *tenant.allowed_locations)))
        ],
    )


def delete(connection: Connection, tenant: Tenant) -> None:
    connection.execute(sa.delete(tenants).where(tenants.c.id == tenant.id))


def other_holder(connection: Connection, tenant: Tenant) -> str | None:
    """The name of another tenant, dropped or not, whose locations overlap this one's."""
    return connection.scalar(
        sa.select(tenants.c.name)
        .join(tenant_locations)
        .where(tenants.c.id != tenant.id)
        .where(overlapping(tenant_locations.c.location, (tenant.root, *tenant.allowed_locations)))
        .limit(1)
    )


_AMONG: sa.BindParameter[Sequence[str]] = sa.bindparam("ids", expanding=True)
_STORED = (
    # As a float, since the sizes come from clients and SQLite fails a sum that overflows.
    sa.select(
        tabulars.c.tenant_id,
        sa.func.count(),
        sa.func.sum(sa.cast(tabulars.c.size_bytes, sa.Double) + tabulars.c.branch_bytes),
    )
    .where(
        tabulars.c.tenant_id.in_(_AMONG), tabulars.c.state == TabularState.LIVE, tabulars.c.kind == Kind.TABLE
    )
    .group_by(tabulars.c.tenant_id)
)
_JOBS = (
    sa.select(jobs.c.tenant_id, jobs.c.state, sa.func.count())
    .where(jobs.c.tenant_id.in_(_AMONG), jobs.c.state.in_(UNFINISHED))
    .group_by(jobs.c.tenant_id, jobs.c.state)
)


def stored(connection: Connection, tenant_ids: Sequence[str]) -> dict[str, tuple[int, int]]:
    """How many tables and bytes each has."""
    rows = connection.execute(_STORED, {"ids": tenant_ids})
    return dict.fromkeys(tenant_ids, (0, 0)) | {
        tenant_id: (count, min(int(size), 2**63 - 1)) for tenant_id, count, size in rows
    }


def usage(connection: Connection, tenant_ids: Sequence[str]) -> dict[str, Usage]:
    counts = {(tenant_id, state): n for tenant_id, state, n in connection.execute(_JOBS, {"ids": tenant_ids})}
    return {
        tenant_id: Usage(
            *held, counts.get((tenant_id, JobState.RUNNING), 0), counts.get((tenant_id, JobState.QUEUED), 0)
        )
        for tenant_id, held in stored(connection, tenant_ids).items()
    }
