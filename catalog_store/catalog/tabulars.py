"""What is the same for every table and view, whatever its format: opening, listing, renaming, dropping."""

from dataclasses import replace

from sqlalchemy import Connection

from catalog_store.access.store import tenants
from catalog_store.catalog import audit
from catalog_store.catalog.documents import LoadedTable
from catalog_store.catalog.lookup import existing_entry, existing_namespace, missing
from catalog_store.catalog.store import tabulars
from catalog_store.model.access import Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import AlreadyExistsError
from catalog_store.model.names import Namespace, TableName
from catalog_store.model.records import Kind, Page, PageRequest, Tabular, TabularState
from catalog_store.resources import Resources


class Tabulars:
    """With a `table_format`, tables of any other format do not exist here, though their names are taken."""

    def __init__(self, resources: Resources, table_format: str | None = None) -> None:
        self._database, self._documents, self._format = resources.database, resources.documents, table_format

    def find(self, scope: Scope, name: TableName, kind: Kind, permission: Permission) -> Tabular:
        with self._database.read() as connection:
            entry = existing_entry(connection, scope, name, kind, self._format)
        scope.require_on(permission, entry)
        return entry

    def load(self, scope: Scope, name: TableName, kind: Kind, permission: Permission) -> LoadedTable:
        return self._documents.load(scope, self.find(scope, name, kind, permission))

    def list(self, scope: Scope, namespace: Namespace, kind: Kind, page: PageRequest) -> Page[Tabular]:
        with self._database.read() as connection:
            existing_namespace(connection, scope, namespace)
            return tabulars.list_visible(connection, scope, namespace, kind, page, self._format)

    def rename(
        self, scope: Scope, source: TableName, target: TableName, kind: Kind, *, dry_run: bool = False
    ) -> None:
        with self._database.write() as connection:
            entry = self._locked(connection, scope, source, kind)
            existing_namespace(connection, scope, target.namespace)
            scope.require(Permission.DEFINE, target.namespace)
            if holder := tabulars.find(connection, scope, target):
                raise AlreadyExistsError(
                    f"Cannot rename {source} to {target}. {holder.kind.title()} already exists"
                )
            if dry_run:
                return
            tabulars.swap(connection, scope, entry, changed(entry, name=target))
            audit.append_with_receipt(
                connection, scope.caller, scope.tenant.id, f"{kind}.rename", source, to=str(target)
            )

    def drop(self, scope: Scope, name: TableName, kind: Kind, *, purge: bool) -> None:
        """The name is free at once. Nothing is deleted until the time to restore it has passed."""
        with self._database.write() as connection:
            entry = self._locked(connection, scope, name, kind)
            tabulars.swap(
                connection,
                scope,
                entry,
                changed(entry, state=TabularState.DROPPED, dropped_at=now_ms(), purge=purge),
            )
            audit.append_with_receipt(
                connection, scope.caller, scope.tenant.id, f"{kind}.drop", name, purge=purge, id=entry.id
            )

    def unregister(self, scope: Scope, name: TableName) -> LoadedTable:
        """Forget a table and leave its files, for another catalog to take over."""
        while True:
            stored = self.load(scope, name, Kind.TABLE, Permission.DEFINE)
            # There is no restoring it, so this takes the same right as registering it again does.
            scope.require(Permission.WRITE)
            with self._database.write() as connection:
                if self._locked(connection, scope, name, Kind.TABLE) == stored.entry:
                    forget(connection, scope, stored.entry)
                    file = stored.entry.metadata_location
                    audit.append_with_receipt(
                        connection,
                        scope.caller,
                        scope.tenant.id,
                        "table.unregister",
                        name,
                        metadata_location=file,
                        **audit.lifetime(stored.entry),
                    )
                    return stored

    def _locked(self, connection: Connection, scope: Scope, name: TableName, kind: Kind) -> Tabular:
        tenants.lock(connection, scope.tenant)
        entry = existing_entry(connection, scope, name, kind, self._format)
        scope.require_on(Permission.DEFINE, entry)
        if (current := tabulars.lock(connection, scope, entry)) is None:
            raise missing(name, kind)
        return current


def forget(connection: Connection, scope: Scope, entry: Tabular) -> None:
    """Delete the entry and keep its files, even from the purge of a dropped table that was there before.

    Hold the tenant's lock.
    """
    for other in tabulars.find_overlapping(connection, scope, entry.locations):
        if other.id != entry.id and other.state in (TabularState.DROPPED, TabularState.PURGING):
            tabulars.swap(connection, scope, other, changed(other, shares_folders=True))
    tabulars.delete(connection, scope, entry)


def changed(entry: Tabular, **values: object) -> Tabular:
    """A new version, so that a commit prepared against the old one starts over."""
    return replace(entry, version=entry.version + 1, updated_at=now_ms(), **values)  # type: ignore[arg-type]
