"""The table of one name in every tenant."""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.access.store import tenants as tenant_rows
from catalog_store.catalog.store import tabulars as tabular_rows
from catalog_store.db.schema import tabulars, tenants
from catalog_store.model.names import GLOBAL_TENANT, TableName, join_namespace
from catalog_store.model.records import Kind, Tabular, Tenant


def tables_named(
    connection: Connection, name: TableName, tenant_names: Collection[str] | None
) -> list[tuple[Tenant, Tabular | None]]:
    """By tenant name. With no names, every tenant but `global`, whose rows came from the others."""
    named = sa.and_(
        tabulars.c.tenant_id == tenants.c.id,
        tabulars.c.namespace == join_namespace(name.namespace),
        tabulars.c.name == name.name,
        tabulars.c.kind == Kind.TABLE,
        tabular_rows.IS_LIVE,
    )
    chosen = tenants.c.name != GLOBAL_TENANT if tenant_names is None else tenants.c.name.in_(tenant_names)
    query = (
        sa.select(tenants, *tabular_rows.COLUMNS)
        .select_from(tenants.outerjoin(tabulars, named))
        .where(tenant_rows.IS_LIVE, chosen)
        .order_by(tenants.c.name)
    )
    return [
        (tenant_rows.from_row(row), tabular_rows.from_row(row) if row[tabulars.c.id] else None)
        for row in connection.execute(query).mappings()
    ]
