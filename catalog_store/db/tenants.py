from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, RowMapping

from catalog_store.db.queries import fetch_page, overlapping
from catalog_store.db.schema.core import entries, tenant_locations, tenants
from catalog_store.model.errors import NoSuchTenantError
from catalog_store.model.location import Location
from catalog_store.model.records import EntryState, Kind, Page, PageRequest, Tenant, TenantState, Usage

IS_LIVE = tenants.c.dropped_at.is_(None)


def from_row(row: RowMapping) -> Tenant:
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
    )


def _one(connection: Connection, *conditions: Any, lock: bool) -> Tenant | None:
    query = sa.select(tenants).where(*conditions)
    # FOR NO KEY UPDATE, which does not hold up the rows that merely refer to the tenant.
    row = connection.execute(query.with_for_update(key_share=True) if lock else query).mappings().first()
    return None if row is None else from_row(row)


def find(connection: Connection, name: str, *, lock: bool = False) -> Tenant | None:
    return _one(connection, tenants.c.name == name, IS_LIVE, lock=lock)


def find_by_id(connection: Connection, tenant_id: str, *, lock: bool = False) -> Tenant | None:
    """Dropped tenants too."""
    return _one(connection, tenants.c.id == tenant_id, lock=lock)


def lock(connection: Connection, tenant: Tenant) -> Tenant:
    """Serialises changes to which names and locations a tenant has in use. Returns the tenant as it is now."""
    if (current := _one(connection, tenants.c.id == tenant.id, IS_LIVE, lock=True)) is None:
        raise NoSuchTenantError(f"Tenant does not exist: {tenant.name}")
    return current


def hold(connection: Connection, tenant_ids: Collection[str]) -> Sequence[str]:
    """Those that exist, and which cannot now be deleted until the transaction ends."""
    query = sa.select(tenants.c.id).where(tenants.c.id.in_(tenant_ids))
    return connection.scalars(query.with_for_update(read=True, key_share=True)).all()


def list_live(connection: Connection, page: PageRequest) -> Page[Tenant]:
    return fetch_page(connection, sa.select(tenants).where(IS_LIVE), tenants.c.name, page, from_row)


def list_dropped(connection: Connection, page: PageRequest, *, before: int | None = None) -> Page[Tenant]:
    dropped = ~IS_LIVE if before is None else sa.or_(tenants.c.dropped_at <= before, tenants.c.purging)
    return fetch_page(connection, sa.select(tenants).where(dropped), tenants.c.id, page, from_row)


def save(connection: Connection, tenant: Tenant) -> None:
    values = {column.name: getattr(tenant, column.name) for column in tenants.c} | {
        "root": str(tenant.root),
        "allowed_locations": [str(location) for location in tenant.allowed_locations],
    }
    if not connection.execute(sa.update(tenants).where(tenants.c.id == tenant.id).values(values)).rowcount:
        connection.execute(sa.insert(tenants).values(values))
    connection.execute(sa.delete(tenant_locations).where(tenant_locations.c.tenant_id == tenant.id))
    connection.execute(
        sa.insert(tenant_locations),
        [
            {"tenant_id": tenant.id, "location": text}
            for text in {values["root"], *values["allowed_locations"]}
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


def usage(connection: Connection, tenant_ids: Sequence[str]) -> dict[str, Usage]:
    rows = connection.execute(
        # As a float, since the sizes come from clients and SQLite fails a sum that overflows.
        sa.select(entries.c.tenant_id, sa.func.count(), sa.func.sum(sa.cast(entries.c.size_bytes, sa.Double)))
        .where(
            entries.c.tenant_id.in_(tenant_ids),
            entries.c.state == EntryState.LIVE,
            entries.c.kind == Kind.TABLE,
        )
        .group_by(entries.c.tenant_id)
    )
    found = {tenant_id: Usage(count, min(int(size), 2**63 - 1)) for tenant_id, count, size in rows}
    return {tenant_id: found.get(tenant_id, Usage()) for tenant_id in tenant_ids}
