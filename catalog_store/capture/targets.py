"""Finds the table that a stream's events go to."""

from sqlalchemy import Connection

from catalog_store.capture.store import streams
from catalog_store.catalog.store import tabulars
from catalog_store.model.access import Permission, Scope
from catalog_store.model.names import TableName
from catalog_store.model.records import Tabular, TabularState


def find_target(connection: Connection, scope: Scope, name: TableName) -> Tabular | None:
    """Return what has the name, or else the table that its stream fed before that was renamed."""
    if (tabular := tabulars.find(connection, scope, name)) is not None:
        return tabular
    stream = streams.find_named(connection, scope.tenant.id, name)
    if stream is None or stream.entry_id is None:
        return None
    tabular = tabulars.find_by_id(connection, scope, stream.entry_id)
    return tabular if tabular and tabular.state == TabularState.LIVE else None


def writable_target(connection: Connection, scope: Scope, name: TableName) -> Tabular | None:
    """`find_target`, for a caller who must be allowed to write to it, or to make it."""
    tabular = find_target(connection, scope, name)
    if not (
        scope.can_on(Permission.WRITE, tabular) if tabular else scope.can(Permission.WRITE, name.namespace)
    ):
        raise scope.caller.refusal(Permission.WRITE, str(name))
    return tabular
