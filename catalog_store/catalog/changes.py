"""What can be asked of `Commits`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from sqlalchemy import Connection

from catalog_store.catalog.documents import LoadedTable
from catalog_store.formats.iceberg import sizes
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.model.access import Permission
from catalog_store.model.location import Location
from catalog_store.model.names import TableName
from catalog_store.model.records import Kind, Tabular, TabularState


@dataclass(frozen=True, slots=True)
class Edit:
    """`transform` runs again if another writer comes first. It returns the same document to change nothing."""

    name: TableName
    kind: Kind
    transform: Callable[[LoadedTable], Json]
    permission: Permission = Permission.WRITE
    # Set when the metadata file exists already, and none is to be written.
    registered_file: str | None = None
    # Set by a writer that has synced the files that it adds, so that the commit need not look for them.
    files_are_durable: bool = False
    # The table as the request has just read it. The swap fails if it has changed since.
    found: Tabular | None = None


@dataclass(frozen=True, slots=True)
class Creation:
    """`build` is given the location to use unless the request names one."""

    name: TableName
    kind: Kind
    build: Callable[[str], Json]
    state: TabularState = TabularState.LIVE
    registered_file: str | None = None
    # The file that the caller named, of which the registered one may be an edited copy.
    registered_from: str | None = None
    # For a table whose files are in the folder of this id already, and have been synced.
    entry_id: str | None = None

    @property
    def files_are_durable(self) -> bool:
        return self.entry_id is not None


Change: TypeAlias = Edit | Creation
# Runs first in a commit's transaction, given the tables as they will be. It may raise, to call the commit off.
Prelude: TypeAlias = Callable[[Connection, Sequence[LoadedTable]], None]


@dataclass(frozen=True, slots=True)
class PreparedChange:
    """A change that has been applied and checked, but not stored."""

    change: Change
    old: LoadedTable | None
    new: LoadedTable
    # The metadata file to write first, and those to delete once the commit is known to be stored.
    file: Location | None = None
    obsolete: Sequence[str] = ()

    @property
    def changed(self) -> bool:
        return self.new is not self.old

    @property
    def claims_something(self) -> bool:
        """Whether it takes a name or a location."""
        return (
            self.old is None
            or isinstance(self.change, Creation)
            or self.new.tabular.locations != self.old.tabular.locations
        )

    @property
    def makes_a_table(self) -> bool:
        return isinstance(self.change, Creation) and self.change.kind == Kind.TABLE

    def charged_bytes(self) -> int:
        """What it adds to its tenant's bytes, or takes away. Growth that brings no new data is not held against it."""
        tabular = self.new.tabular
        if tabular.kind != Kind.TABLE or tabular.state != TabularState.LIVE:
            return 0
        if self.old is None or self.makes_a_table:
            return tabular.stored_bytes
        growth = tabular.stored_bytes - self.old.tabular.stored_bytes
        if growth <= 0 or self.change.registered_file is not None:
            return growth
        return growth if sizes.adds_data(self.old.document.metadata, self.new.document.metadata) else 0

    def moved_refs(self) -> dict[str, int]:
        before = self.old.document.parsed.get("refs", {}) if self.old else {}
        after = self.new.document.parsed.get("refs", {})
        return {name: ref["snapshot-id"] for name, ref in after.items() if before.get(name) != ref}

    def audit_details(self) -> dict[str, Any]:
        before = self.old.document.parsed if self.old else {}
        after = self.new.document.parsed
        details: dict[str, Any] = {"version": self.new.tabular.version}
        if before:
            bookkeeping = ("last-", "metadata-log", "snapshot-log", "lakeward-")
            details["changed"] = [
                k for k in after if after[k] != before.get(k) and not k.startswith(bookkeeping)
            ]
        if isinstance(self.change, Creation) and self.change.registered_from:
            details["id"] = self.new.tabular.id
            details["registered_from"] = self.change.registered_from
            details["metadata_location"] = self.new.tabular.metadata_location
        if refs := self.moved_refs():
            details["refs"] = {name: str(snapshot_id) for name, snapshot_id in refs.items()}
        return details
