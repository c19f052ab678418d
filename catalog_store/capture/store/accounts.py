"""Each tenant's totals and settings."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.capture.model.records import Account, PackedPart
from catalog_store.capture.schema import capture_accounts as accounts
from catalog_store.capture.settings import OVERRIDABLE
from catalog_store.db.database import upsert
from catalog_store.db.queries import in_lots

_COLUMNS = tuple(accounts.c[field.name] for field in fields(Account))
_FIND = sa.select(*_COLUMNS).where(accounts.c.tenant_id == sa.bindparam("tenant_id"))
_LOCK = _FIND.with_for_update(key_share=True)
_LOCK_ALL = (
    sa.select(accounts.c.tenant_id, *_COLUMNS)
    .where(accounts.c.tenant_id.in_(sa.bindparam("ids", expanding=True)))
    .order_by(accounts.c.tenant_id)
    .with_for_update(key_share=True)
)
_COUNTS = tuple(column for column in accounts.c if column.default is not None)
_THIS = accounts.c.tenant_id == sa.bindparam("tenant")
_OVERRIDES = sa.select(*(accounts.c[name] for name in OVERRIDABLE)).where(_THIS)
_UPDATE = sa.update(accounts).where(_THIS)
_ADD = _UPDATE.values({column: column + sa.bindparam(f"more_{column.name}") for column in _COUNTS})


def find(connection: Connection, tenant_id: str) -> Account:
    return Account(*connection.execute(_FIND, {"tenant_id": tenant_id}).first() or ())


def lock(connection: Connection, tenant_id: str) -> Account:
    """Serialises the changes to a tenant's buffer."""
    while (row := connection.execute(_LOCK, {"tenant_id": tenant_id}).first()) is None:
        connection.execute(upsert(connection, accounts).values(tenant_id=tenant_id).on_conflict_do_nothing())
    return Account(*row)


def lock_all(connection: Connection, tenant_ids: Collection[str]) -> dict[str, Account]:
    """`lock`, in one order, so that two sources cannot deadlock."""
    found: dict[str, Account] = {}
    for lot in in_lots(sorted(tenant_ids)):
        query = sa.select(accounts.c.tenant_id).where(accounts.c.tenant_id.in_(lot))
        if missing := sorted(set(lot).difference(connection.scalars(query))):
            rows = [{"tenant_id": tenant_id} for tenant_id in missing]
            connection.execute(upsert(connection, accounts).on_conflict_do_nothing(), rows)
        found |= {row[0]: Account(*row[1:]) for row in connection.execute(_LOCK_ALL, {"ids": list(lot)})}
    return found


def add_parts(connection: Connection, added: Sequence[tuple[str, PackedPart]]) -> None:
    """Count parts that have been buffered, each given with its tenant's id."""
    rows = [
        _amounts(
            tenant_id, {"position": 1, "size_bytes": part.size_bytes, "events_received": part.event_count}
        )
        for tenant_id, part in added
    ]
    connection.execute(_ADD, rows)


def add(connection: Connection, tenant_id: str, **amounts: int) -> None:
    connection.execute(_ADD, _amounts(tenant_id, amounts))


def _amounts(tenant_id: str, amounts: Mapping[str, int]) -> dict[str, object]:
    return {"tenant": tenant_id, **{f"more_{column.name}": amounts.get(column.name, 0) for column in _COUNTS}}


def update(connection: Connection, tenant_id: str, values: Mapping[str, Any]) -> None:
    connection.execute(_UPDATE, {"tenant": tenant_id, **values})


def overrides(connection: Connection, tenant_id: str) -> dict[str, Any]:
    row = connection.execute(_OVERRIDES, {"tenant": tenant_id}).first() or ()
    return {name: value for name, value in zip(OVERRIDABLE, row, strict=False) if value is not None}


def totals(connection: Connection) -> dict[str, int]:
    """Over all tenants."""
    sums = connection.execute(sa.select(*map(sa.func.sum, _COUNTS))).one()
    return {column.name: int(total or 0) for column, total in zip(_COUNTS, sums, strict=True)}
