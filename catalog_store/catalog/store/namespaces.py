from collections.abc import Mapping

import sqlalchemy as sa
from sqlalchemy import Connection, RowMapping

from catalog_store.db.queries import below, fetch_page
from catalog_store.db.schema import namespaces
from catalog_store.model.access import Permission, Scope
from catalog_store.model.names import NAMESPACE_SEPARATOR, Namespace, join_namespace, split_namespace
from catalog_store.model.records import NamespaceRecord, Page, PageRequest

_FIND = sa.select(namespaces).where(
    namespaces.c.tenant_id == sa.bindparam("tenant_id"), namespaces.c.name == sa.bindparam("name")
)
_INSERT = sa.insert(namespaces)


def _from_row(row: RowMapping) -> NamespaceRecord:
    return NamespaceRecord(row["id"], split_namespace(row["name"]), row["properties"], row["created_at"])


def _in(scope: Scope) -> sa.ColumnElement[bool]:
    return namespaces.c.tenant_id == scope.tenant.id


def find(connection: Connection, scope: Scope, levels: Namespace) -> NamespaceRecord | None:
    row = (
        connection.execute(_FIND, {"tenant_id": scope.tenant.id, "name": join_namespace(levels)})
        .mappings()
        .first()
    )
    return None if row is None else _from_row(row)


def list_visible(
    connection: Connection, scope: Scope, parent: Namespace | None, page: PageRequest
) -> Page[NamespaceRecord]:
    """The children of `parent`, or with None, the namespaces at every depth."""
    query = sa.select(namespaces).where(_in(scope))
    if parent is not None:
        query = query.where(namespaces.c.parent == join_namespace(parent))
    if not scope.can(Permission.DESCRIBE, parent or ()):
        grants = scope.caller.grants
        leading = {
            join_namespace(g.namespace[: depth + 1]) for g in grants for depth in range(len(g.namespace))
        }
        covering = {join_namespace(grant.namespace) for grant in grants if grant.entry_id is None}
        covered = (below(namespaces.c.name, name, NAMESPACE_SEPARATOR) for name in covering)
        query = query.where(sa.or_(namespaces.c.name.in_(leading), *covered))
    return fetch_page(connection, query, namespaces.c.name, page, _from_row)


def has_children(connection: Connection, scope: Scope, levels: Namespace) -> bool:
    children = sa.exists().where(_in(scope), namespaces.c.parent == join_namespace(levels))
    return bool(connection.scalar(sa.select(children)))


def insert(connection: Connection, scope: Scope, record: NamespaceRecord) -> None:
    values = {
        "id": record.id,
        "tenant_id": scope.tenant.id,
        "name": join_namespace(record.levels),
        "parent": join_namespace(record.levels[:-1]),
        "properties": record.properties,
        "created_at": record.created_at,
    }
    connection.execute(_INSERT, values)


def set_properties(
    connection: Connection, scope: Scope, record: NamespaceRecord, properties: Mapping[str, str]
) -> None:
    connection.execute(
        sa.update(namespaces).where(_in(scope), namespaces.c.id == record.id).values(properties=properties)
    )


def delete(connection: Connection, scope: Scope, record: NamespaceRecord) -> None:
    connection.execute(sa.delete(namespaces).where(_in(scope), namespaces.c.id == record.id))
