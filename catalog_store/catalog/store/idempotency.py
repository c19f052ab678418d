"""The receipts of requests that carried an `Idempotency-Key`."""

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.db.database import upsert
from catalog_store.db.schema import receipts
from catalog_store.model.records import Receipt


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
