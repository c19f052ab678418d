"""Each tenant's totals and settings."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.capture.model.records import Account
from catalog_store.capture.schema import capture_accounts as accounts
from catalog_store.capture.settings import OVERRIDABLE
from catalog_store.db.database import upsert

_COLUMNS = tuple(accounts.c[field.name] for field in fields(Account))
_FIND = sa.select(*_COLUMNS).where(accounts.c.tenant_id == sa.bindparam("tenant_id"))
_LOCK = _FIND.with_for_update(key_share=True)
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


def add(connection: Connection, tenant_id: str, **amounts: int) -> None:
    more = {f"more_{column.name}": amounts.get(column.name, 0) for column in _COUNTS}
    connection.execute(_ADD, {"tenant": tenant_id, **more})


def update(connection: Connection, tenant_id: str, values: Mapping[str, Any]) -> None:
    connection.execute(_UPDATE, {"tenant": tenant_id, **values})


def overrides(connection: Connection, tenant_id: str) -> dict[str, Any]:
    row = connection.execute(_OVERRIDES, {"tenant": tenant_id}).first() or ()
    return {name: value for name, value in zip(OVERRIDABLE, row, strict=False) if value is not None}


def totals(connection: Connection) -> dict[str, int]:
    """Over all tenants."""
    sums = connection.execute(sa.select(*map(sa.func.sum, _COUNTS))).one()
    return {column.name: int(total or 0) for column, total in zip(_COUNTS, sums, strict=True)}
