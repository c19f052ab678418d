"""What is the same for every table and view, whatever its format: opening, listing, renaming, dropping."""

from dataclasses import replace

from sqlalchemy import Connection

from catalog_store.access.store import principals, tenants
from catalog_store.catalog import audit
from catalog_store.catalog.documents import LoadedTable
from catalog_store.catalog.lookup import existing_namespace, existing_tabular, missing
from catalog_store.catalog.store import tabulars
from catalog_store.model.access import Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import AlreadyExistsError, ConflictError
from catalog_store.model.names import Namespace, TableName, show_namespace
from catalog_store.model.records import Kind, Page, PageRequest, Tabular, TabularState
from catalog_store.resources import Resources


class Tabulars:
    """With a `table_format`, tables of any other format are listed, and otherwise refused."""

    def __init__(self, resources: Resources, table_format: str | None = None) -> None:
        self._database = resources.database
        self._documents = resources.documents
        self._format = table_format

    def find(self, scope: Scope, name: TableName, kind: Kind, permission: Permission) -> Tabular:
        tabular = self.find_seen(scope, name, kind)
        scope.require_on(permission, tabular)
        return tabular

    def find_seen(self, scope: Scope, name: TableName, kind: Kind | None) -> Tabular:
        """The caller may know of it, but perhaps do nothing with it: check that next."""
        with self._database.read() as connection:
            return existing_tabular(connection, scope, name, kind, self._format)

    def load_found(self, scope: Scope, tabular: Tabular) -> LoadedTable:
        return self._documents.load(scope, tabular)

    def load(self, scope: Scope, name: TableName, kind: Kind, permission: Permission) -> LoadedTable:
        return self._documents.load(scope, self.find(scope, name, kind, permission))

    def list(self, scope: Scope, namespace: Namespace, kind: Kind, page: PageRequest) -> Page[Tabular]:
        with self._database.read() as connection:
            existing_namespace(connection, scope, namespace)
            return tabulars.list_visible(connection, scope, namespace, kind, page)

    def rename(
        self, scope: Scope, source: TableName, target: TableName, kind: Kind, *, dry_run: bool = False
    ) -> None:
        with self._database.write() as connection:
            tabular = self._locked(connection, scope, source, kind)
            existing_namespace(connection, scope, target.namespace)
            scope.require(Permission.DEFINE, target.namespace)
            if holder := tabulars.find(connection, scope, target):
                raise AlreadyExistsError(
                    f"Cannot rename {source} to {target}. {holder.kind.title()} already exists"
                )
            if target.namespace != source.namespace:
                ensure_stays_restricted(connection, tabular, target.namespace)
            if dry_run:
                return
            tabulars.swap(connection, scope, tabular, changed(tabular, name=target))
            audit.append_with_receipt(
                connection, scope.caller, scope.tenant.id, f"{kind}.rename", source, to=str(target)
            )

    def drop(self, scope: Scope, name: TableName, kind: Kind, *, purge: bool) -> None:
        """The name is free at once. Nothing is deleted until the time to restore it has passed."""
        with self._database.write() as connection:
            tabular = self._locked(connection, scope, name, kind)
            tabulars.swap(
                connection,
                scope,
                tabular,
                changed(tabular, state=TabularState.DROPPED, dropped_at=now_ms(), purge=purge),
            )
            audit.append_with_receipt(
                connection, scope.caller, scope.tenant.id, f"{kind}.drop", name, purge=purge, id=tabular.id
            )

    def unregister(self, scope: Scope, name: TableName) -> LoadedTable:
        """Forget a table and leave its files, for another catalog to take over."""
        while True:
            loaded = self.load(scope, name, Kind.TABLE, Permission.DEFINE)
            # There is no restoring it, so this takes the same right as registering it again does.
            scope.require(Permission.WRITE)
            with self._database.write() as connection:
                if self._locked(connection, scope, name, Kind.TABLE) == loaded.tabular:
                    forget(connection, scope, loaded.tabular)
                    file = loaded.tabular.metadata_location
                    audit.append_with_receipt(
                        connection,
                        scope.caller,
                        scope.tenant.id,
                        "table.unregister",
                        name,
                        metadata_location=file,
                        **audit.lifetime(loaded.tabular),
                    )
                    return loaded

    def _locked(self, connection: Connection, scope: Scope, name: TableName, kind: Kind) -> Tabular:
        tenants.lock(connection, scope.tenant)
        tabular = existing_tabular(connection, scope, name, kind, self._format)
        scope.require_on(Permission.DEFINE, tabular)
        if (current := tabulars.lock(connection, scope, tabular)) is None:
            raise missing(name, kind)
        return current


def forget(connection: Connection, scope: Scope, tabular: Tabular) -> None:
    """Delete the record and keep its files, even from the purge of a dropped table that was there before.

    Hold the tenant's lock.
    """
    for other in tabulars.find_overlapping(connection, scope, tabular.locations):
        if other.id != tabular.id and other.state in (TabularState.DROPPED, TabularState.PURGING):
            tabulars.swap(connection, scope, other, changed(other, shares_folders=True))
    tabulars.delete(connection, scope, tabular)


def changed(tabular: Tabular, **values: object) -> Tabular:
    """A new version, so that a commit prepared against the old one starts over."""
    return replace(tabular, version=tabular.version + 1, updated_at=now_ms(), **values)  # type: ignore[arg-type]


def ensure_stays_restricted(connection: Connection, tabular: Tabular, namespace: Namespace) -> None:
    """Under a reader's wider grant, a table that was dropped and made again would be read whole."""
    for granted in principals.namespaces_beside_restriction(connection, tabular.id):
        if namespace[: len(granted)] == granted:
            raise ConflictError(
                f"A principal has a restriction on {tabular.name}, and a grant on all of {show_namespace(granted)}. "
                "Revoke one of the two first."
            )
