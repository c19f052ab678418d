"""Principals, their credentials and their grants. A `tenant_id` of None means those that span tenants."""

from dataclasses import asdict

import sqlalchemy as sa
from sqlalchemy import Connection, RowMapping

from catalog_store.db.database import upsert
from catalog_store.db.queries import fetch_page
from catalog_store.db.schema import credentials, grants, namespaces, principals, tabulars
from catalog_store.model import exact_json
from catalog_store.model.names import Namespace, split_namespace
from catalog_store.model.records import Grant, Page, PageRequest, Principal, TabularState

_ADD_CREDENTIAL = sa.insert(credentials)


def _from_row(row: RowMapping) -> Principal:
    return Principal(**{column.name: row[column] for column in principals.c})


def find(connection: Connection, tenant_id: str | None, name: str, *, lock: bool = False) -> Principal | None:
    query = sa.select(principals).where(principals.c.tenant_id == tenant_id, principals.c.name == name)
    row = connection.execute(query.with_for_update() if lock else query).mappings().first()
    return None if row is None else _from_row(row)


def list_all(connection: Connection, tenant_id: str | None, page: PageRequest) -> Page[Principal]:
    query = sa.select(principals).where(principals.c.tenant_id == tenant_id)
    return fetch_page(connection, query, principals.c.name, page, _from_row)


def insert(connection: Connection, principal: Principal) -> bool:
    """False when the name is taken."""
    statement = upsert(connection, principals).values(asdict(principal)).on_conflict_do_nothing()
    return connection.scalar(statement.returning(principals.c.id)) is not None


def update(connection: Connection, principal: Principal) -> None:
    values = {"role": principal.role, "rotated_at": principal.rotated_at}
    connection.execute(sa.update(principals).where(principals.c.id == principal.id).values(values))


def delete(connection: Connection, principal: Principal) -> None:
    connection.execute(sa.delete(principals).where(principals.c.id == principal.id))


def add_credential(connection: Connection, digest: str, **values: object) -> None:
    connection.execute(_ADD_CREDENTIAL, {"digest": digest, **values})


def valid_until(connection: Connection, principal_id: str, digest: str, *, at_most: int) -> int:
    """When the credential ends, which is 0 if it is gone. Waits for a rotation that is under way."""
    connection.execute(
        sa.select(principals.c.id).where(principals.c.id == principal_id).with_for_update(read=True)
    )
    end = sa.func.coalesce(credentials.c.expires_at, at_most)
    return min(connection.scalar(sa.select(end).where(credentials.c.digest == digest)) or 0, at_most)


def expire_credentials(connection: Connection, principal: Principal, *, at: int) -> None:
    later = sa.or_(credentials.c.expires_at.is_(None), credentials.c.expires_at > at)
    connection.execute(
        sa.update(credentials).where(credentials.c.principal_id == principal.id, later).values(expires_at=at)
    )


def delete_expired_credentials(connection: Connection, *, before: int) -> None:
    connection.execute(sa.delete(credentials).where(credentials.c.expires_at < before))


def list_grants(
    connection: Connection, principal_id: str, page: PageRequest, *, with_dropped: bool = False
) -> Page[Grant]:
    """A grant on a dropped table is kept for its restore, and allows nothing until then."""
    states = (TabularState.LIVE, TabularState.DROPPED) if with_dropped else (TabularState.LIVE,)
    namespace = sa.func.coalesce(tabulars.c.namespace, namespaces.c.name).label("namespace")
    query = (
        sa.select(grants, namespace, tabulars.c.name, tabulars.c.state)
        .select_from(
            grants.outerjoin(tabulars).outerjoin(namespaces, namespaces.c.id == grants.c.namespace_id)
        )
        .where(grants.c.principal_id == principal_id)
        .where(sa.or_(grants.c.entry_id.is_(None), tabulars.c.state.in_(states)))
    )

    def build(row: RowMapping) -> Grant:
        levels = split_namespace(row["namespace"])
        restrictions = (exact_json.loads(row["restriction"]),) if row["restriction"] else ()
        is_on_dropped = row["state"] == TabularState.DROPPED
        return Grant(
            row["id"], row["role"], levels, row["entry_id"], row["name"], restrictions, is_on_dropped
        )

    return fetch_page(connection, query, grants.c.id, page, build)


def restricted_table(connection: Connection, principal: Principal) -> str | None:
    """Return the name of a table on which the principal has a restriction. A dropped one counts, until it is purged."""
    held = (grants.c.principal_id == principal.id, grants.c.restriction.is_not(None))
    return connection.scalar(sa.select(tabulars.c.name).join(grants).where(*held).limit(1))


def namespaces_beside_restriction(connection: Connection, entry_id: str) -> list[Namespace]:
    """Return the namespaces that are granted whole to principals with a restriction on this table."""
    narrow = grants.alias()
    restricted = sa.select(narrow.c.principal_id).where(
        narrow.c.entry_id == entry_id, narrow.c.restriction.is_not(None)
    )
    query = sa.select(namespaces.c.name).join(grants).where(grants.c.principal_id.in_(restricted))
    return [split_namespace(name) for name in connection.scalars(query)]


def save_grant(connection: Connection, principal: Principal, grant: Grant, namespace_id: str) -> None:
    """A grant on a table names only the table, so that it follows a rename."""
    target = {"entry_id": grant.entry_id} if grant.entry_id else {"namespace_id": namespace_id}
    rights = {"role": grant.role, "restriction": next(map(exact_json.dumps, grant.restrictions), None)}
    statement = upsert(connection, grants).values(id=grant.id, principal_id=principal.id, **rights, **target)
    connection.execute(statement.on_conflict_do_update(index_elements=["id"], set_=rights))


def delete_grant(connection: Connection, grant: Grant) -> None:
    connection.execute(sa.delete(grants).where(grants.c.id == grant.id))


def delete_issued_token(connection: Connection, digest: str) -> None:
    """Never a principal's own secret, which only a rotation ends."""
    issued = credentials.c.issued_for.is_not(None)
    connection.execute(sa.delete(credentials).where(credentials.c.digest == digest, issued))
