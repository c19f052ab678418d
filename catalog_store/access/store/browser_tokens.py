"""Tokens for browsers. They are kept apart from `credentials`, so that none can be taken for its maker's."""

from collections.abc import Mapping
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.access.store import tenants as tenant_rows
from catalog_store.db.schema import browser_tokens, tenants
from catalog_store.model import exact_json
from catalog_store.model.restrictions import Restriction

_INSERT = sa.insert(browser_tokens)
_FIND = (
    sa.select(browser_tokens)
    .join(tenants)
    .where(
        browser_tokens.c.digest == sa.bindparam("digest"),
        browser_tokens.c.expires_at > sa.bindparam("now"),
        tenant_rows.IS_LIVE,
    )
)


@dataclass(frozen=True, slots=True)
class BrowserToken:
    digest: str
    tenant_id: str
    # The digest of its maker's secret.
    made_with: str
    expires_at: int
    # By the id of each table or view.
    tables: Mapping[str, Restriction]


def insert(connection: Connection, token: BrowserToken) -> None:
    values = {column.name: getattr(token, column.name) for column in browser_tokens.c}
    connection.execute(_INSERT, {**values, "tables": exact_json.dumps(token.tables)})


def find(connection: Connection, digest: str, *, now: int) -> BrowserToken | None:
    row = connection.execute(_FIND, {"digest": digest, "now": now}).mappings().first()
    return None if row is None else BrowserToken(**{**row, "tables": exact_json.loads(row["tables"])})


def delete_expired(connection: Connection, *, before: int) -> None:
    connection.execute(sa.delete(browser_tokens).where(browser_tokens.c.expires_at < before))
