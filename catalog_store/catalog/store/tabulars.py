"""Tables and views."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.db.queries import fetch_page, overlapping
from catalog_store.db.schema import entries, entry_locations, tenants
from catalog_store.model.access import Permission, Scope
from catalog_store.model.location import Location
from catalog_store.model.names import Namespace, TableName, join_namespace, split_namespace
from catalog_store.model.records import GONE, Kind, Page, PageRequest, Tabular, TabularState

COLUMNS = tuple(column for column in entries.c if column is not entries.c.document)
# A literal, not a parameter: only then can the databases use the partial index on live names.
IS_LIVE = entries.c.state == sa.literal_column("'live'")
_MOST_OVERLAPS = 1000

# Built once, since building them took a third of a commit's time.
_OWN = entries.c.tenant_id == sa.bindparam("owner")
_THIS = (_OWN, entries.c.id == sa.bindparam("entry_id"))
_NAMED = (entries.c.namespace == sa.bindparam("namespace"), entries.c.name == sa.bindparam("name"))
_FIND = sa.select(*COLUMNS).where(_OWN, *_NAMED, IS_LIVE)
_READ = sa.select(entries).where(*_THIS)
_STORED = sa.select(*COLUMNS).where(_OWN, entries.c.state != TabularState.PRIVATE)
_INSERT, _INDEX = sa.insert(entries), sa.insert(entry_locations)
_SWAP = sa.update(entries).where(*_THIS, entries.c.version == sa.bindparam("expected"))


def from_row(row: Mapping[Any, Any]) -> Tabular:
    values: dict[str, Any] = {column.name: row[column] for column in COLUMNS}
    values["name"] = TableName(split_namespace(values.pop("namespace")), values["name"])
    values["kind"], values["state"] = Kind(values["kind"]), TabularState(values["state"])
    values["locations"] = tuple(map(Location.parse, values["locations"]))
    return Tabular(**values)


def _to_row(entry: Tabular) -> dict[str, Any]:
    return {column.name: getattr(entry, column.name, None) for column in COLUMNS} | {
        "namespace": join_namespace(entry.name.namespace),
        "name": entry.name.name,
        "locations": [str(location) for location in entry.locations],
    }


def _select(scope: Scope, *conditions: Any) -> sa.Select[Any]:
    return sa.select(*COLUMNS).where(entries.c.tenant_id == scope.tenant.id, *conditions)


def _all(connection: Connection, query: sa.Select[Any], **values: object) -> list[Tabular]:
    return [from_row(row) for row in connection.execute(query, values).mappings()]


def _first(connection: Connection, query: sa.Select[Any]) -> Tabular | None:
    return next(iter(_all(connection, query.limit(1))), None)


def _named(name: TableName) -> sa.ColumnElement[bool]:
    return sa.and_(entries.c.namespace == join_namespace(name.namespace), entries.c.name == name.name)


def _is(scope: Scope, entry: Tabular) -> sa.ColumnElement[bool]:
    return sa.and_(entries.c.tenant_id == scope.tenant.id, entries.c.id == entry.id)


def find(connection: Connection, scope: Scope, name: TableName) -> Tabular | None:
    found = _all(
        connection, _FIND, owner=scope.tenant.id, namespace=join_namespace(name.namespace), name=name.name
    )
    return next(iter(found), None)


def find_by_id(connection: Connection, scope: Scope, entry_id: str) -> Tabular | None:
    """In any state."""
    return _first(connection, _select(scope, entries.c.id == entry_id))


def find_staged(connection: Connection, scope: Scope, name: TableName) -> list[Tabular]:
    return _all(connection, _select(scope, _named(name), entries.c.state == TabularState.STAGED))


def find_private(connection: Connection, scope: Scope, job_id: str, name: TableName) -> Tabular | None:
    return _first(connection, _select(scope, _named(name), entries.c.job_id == job_id))


def find_overlapping(connection: Connection, scope: Scope, locations: Sequence[Location]) -> list[Tabular]:
    """Tenants' locations never overlap, so only this tenant's entries can."""
    holders = sa.select(entry_locations.c.entry_id).where(overlapping(entry_locations.c.location, locations))
    # Dropped ones last, so that no number of them can hide one that still holds its folder.
    query = _select(scope, entries.c.id.in_(holders)).order_by(entries.c.state == TabularState.DROPPED)
    return _all(connection, query.limit(_MOST_OVERLAPS))


def read_document(connection: Connection, scope: Scope, entry: Tabular) -> tuple[Tabular, bytes] | None:
    """The entry again with its document, as one statement, since it may have moved on."""
    row = connection.execute(_READ, {"owner": scope.tenant.id, "entry_id": entry.id}).mappings().first()
    return None if row is None else (from_row(row), row[entries.c.document])


def list_visible(
    connection: Connection,
    scope: Scope,
    namespace: Namespace,
    kind: Kind,
    page: PageRequest,
    table_format: str | None,
) -> Page[Tabular]:
    query = _select(scope, entries.c.namespace == join_namespace(namespace), entries.c.kind == kind, IS_LIVE)
    if table_format is not None:
        query = query.where(entries.c.format == table_format)
    if not scope.can(Permission.DESCRIBE, namespace):
        query = query.where(
            entries.c.id.in_([grant.entry_id for grant in scope.caller.grants if grant.entry_id])
        )
    return fetch_page(connection, query, entries.c.name, page, from_row)


def list_dropped(connection: Connection, scope: Scope, page: PageRequest) -> Page[Tabular]:
    return fetch_page(connection, _select(scope, entries.c.state.in_(GONE)), entries.c.id, page, from_row)


def list_stored(connection: Connection, scope: Scope) -> list[Tabular]:
    """All that has files of its own."""
    return _all(connection, _STORED, owner=scope.tenant.id)


def any_live(connection: Connection, scope: Scope, namespace: Namespace | None = None) -> bool:
    inside = [] if namespace is None else [entries.c.namespace == join_namespace(namespace)]
    return _first(connection, _select(scope, IS_LIVE, *inside)) is not None


def list_expired(connection: Connection, *, dropped_before: int, staged_before: int) -> list[Tabular]:
    """Across tenants, for the worker's housekeeping."""
    dropped = sa.and_(entries.c.state == TabularState.DROPPED, entries.c.dropped_at <= dropped_before)
    abandoned = sa.and_(entries.c.state == TabularState.STAGED, entries.c.created_at <= staged_before)
    due = sa.or_(dropped, abandoned, entries.c.state == TabularState.PURGING)
    query = sa.select(*COLUMNS).join(tenants).where(due, tenants.c.dropped_at.is_(None))
    return _all(connection, query.limit(1000))


def insert(connection: Connection, entry: Tabular, document: bytes) -> None:
    connection.execute(_INSERT, {**_to_row(entry), "document": document})
    if entry.state != TabularState.PRIVATE:
        _index_locations(connection, entry)


def swap(
    connection: Connection, scope: Scope, old: Tabular, new: Tabular, document: bytes | None = None
) -> bool:
    """Replace `old`, unless another writer came first. Every change must raise `version`."""
    values = _to_row(new) if document is None else {**_to_row(new), "document": document}
    del values["id"], values["tenant_id"]
    values |= {"owner": scope.tenant.id, "entry_id": old.id, "expected": old.version}
    if not connection.execute(_SWAP, values).rowcount:
        return False
    if new.locations != old.locations and new.state != TabularState.PRIVATE:
        connection.execute(sa.delete(entry_locations).where(entry_locations.c.entry_id == new.id))
        _index_locations(connection, new)
    return True


def lock(connection: Connection, scope: Scope, entry: Tabular) -> Tabular | None:
    """The entry as it is now, and will stay until the transaction ends."""
    return _first(connection, _select(scope, entries.c.id == entry.id).with_for_update(key_share=True))


def delete(connection: Connection, scope: Scope, entry: Tabular) -> None:
    connection.execute(sa.delete(entries).where(_is(scope, entry)))


def delete_private(connection: Connection, job_id: str) -> None:
    connection.execute(sa.delete(entries).where(entries.c.job_id == job_id))


def _index_locations(connection: Connection, entry: Tabular) -> None:
    rows = [{"entry_id": entry.id, "location": str(location)} for location in entry.locations]
    connection.execute(_INDEX, rows)
