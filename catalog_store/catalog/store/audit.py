"""The audit log."""

from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, RowMapping

from catalog_store.db.database import upsert
from catalog_store.db.queries import fetch_page
from catalog_store.db.schema import audit
from catalog_store.model.records import AuditRecord, Page, PageRequest

_APPEND = sa.insert(audit)


def append(connection: Connection, record: Mapping[str, Any]) -> None:
    connection.execute(_APPEND, {**record, "count": 1})


def count_refusals(connection: Connection, record: Mapping[str, Any], count: int) -> None:
    statement = upsert(connection, audit).values({**record, "count": count})
    connection.execute(
        statement.on_conflict_do_update(
            index_elements=["refusal_key"], set_={"count": audit.c["count"] + count}
        )
    )


def _from_row(row: RowMapping) -> AuditRecord:
    values = {
        name: row[name]
        for name in ("id", "at", "actor", "action", "target", "count", "details", "request_id")
    }
    return AuditRecord(**values, refused=row["refusal_key"] is not None)


def list_audit(
    connection: Connection, tenant_id: str | None, page: PageRequest, equal: Mapping[str, str]
) -> Page[AuditRecord]:
    query = sa.select(audit).filter_by(**equal).where(audit.c.tenant_id == tenant_id)
    return fetch_page(connection, query, audit.c.id, page, _from_row)


def details_since(connection: Connection, tenant_id: str, actions: Collection[str], moment: int) -> list[Any]:
    chosen = (audit.c.tenant_id == tenant_id, audit.c.action.in_(actions), audit.c.at > moment)
    return list(connection.scalars(sa.select(audit.c.details).where(*chosen).order_by(audit.c.id)))
