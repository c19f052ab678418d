"""The audit log, and the receipts of requests that carried an `Idempotency-Key`."""

from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, RowMapping

from catalog_store.db.database import upsert
from catalog_store.db.queries import fetch_page
from catalog_store.db.schema import audit, receipts
from catalog_store.model.records import AuditRecord, Page, PageRequest, Receipt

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


def find_receipt(connection: Connection, owner: str, key: str) -> Receipt | None:
    columns = (receipts.c.fingerprint, receipts.c.details, receipts.c.status, receipts.c.body)
    row = connection.execute(
        sa.select(*columns).where(receipts.c.owner == owner, receipts.c.key == key)
    ).first()
    return None if row is None else Receipt(*row)


def add_receipt(connection: Connection, owner: str, key: str, receipt: Receipt, *, now: int) -> bool:
    """False when the key has one already."""
    statement = upsert(connection, receipts).values(
        owner=owner,
        key=key,
        fingerprint=receipt.fingerprint,
        details=receipt.details,
        status=receipt.status,
        body=receipt.body,
        created_at=now,
    )
    return connection.scalar(statement.on_conflict_do_nothing().returning(receipts.c.key)) is not None


def set_response(connection: Connection, owner: str, key: str, status: int, body: bytes) -> None:
    connection.execute(
        sa.update(receipts)
        .where(receipts.c.owner == owner, receipts.c.key == key)
        .values(status=status, body=body)
    )


def delete_receipts(connection: Connection, *, before: int) -> None:
    connection.execute(sa.delete(receipts).where(receipts.c.created_at < before))
