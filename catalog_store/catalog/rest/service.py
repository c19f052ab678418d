"""The Iceberg REST protocol's operations on tables and views."""

import gzip
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from io import BytesIO

import orjson

from catalog_store.catalog import locations
from catalog_store.catalog.changes import Change, Creation, Edit
from catalog_store.catalog.commits import Commits
from catalog_store.catalog.documents import Document, LoadedTable
from catalog_store.catalog.lookup import ensure_no_holder, find_tabular, visible
from catalog_store.catalog.store import tabulars
from catalog_store.catalog.tabulars import Tabulars
from catalog_store.formats.iceberg import adopt, shapes, trimmed
from catalog_store.formats.iceberg.commit import apply, create, guards, requirements, views
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.table import ICEBERG
from catalog_store.model.access import Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import (
    AlreadyExistsError,
    CommitFailedError,
    CommitStateUnknownError,
    ConflictError,
    ForbiddenError,
    InvalidInputError,
    NoSuchTableError,
    NotFoundError,
    TooLargeError,
    ViewExistsError,
)
from catalog_store.model.limits import MAX_METADATA_BYTES
from catalog_store.model.location import Location
from catalog_store.model.names import TableName
from catalog_store.model.records import Kind, Tabular, TabularState
from catalog_store.resources import Resources


@dataclass(frozen=True, slots=True)
class CommitRequest:
    name: TableName
    requirements: Sequence[Json]
    updates: Sequence[Json]
    # The table of this name, if the request has read it.
    found: Tabular | None = None


class IcebergCatalog:
    def __init__(self, resources: Resources, commits: Commits) -> None:
        self._resources = resources
        self._commits = commits
        self.tabulars = Tabulars(resources, ICEBERG)

    def load_found(self, scope: Scope, name: TableName, tabular: Tabular | None) -> LoadedTable:
        """Load the table, of any format, that came with the request's authentication. So a load is one query."""
        if scope.caller.lease:
            return self.tabulars.load(scope, name, Kind.TABLE, Permission.READ)
        return self._resources.documents.load(scope, self.authorised(scope, name, tabular, Permission.READ))

    def authorised(
        self, scope: Scope, name: TableName, tabular: Tabular | None, permission: Permission
    ) -> Tabular:
        """Return that table, if the caller has the permission. For a job, and in `fleet`, the name means another."""
        if scope.in_fleet or scope.caller.lease:
            with self._resources.database.read() as connection:
                tabular = find_tabular(connection, scope, name)
        tabular = visible(scope, name, tabular, Kind.TABLE)
        scope.require_on(permission, tabular)
        return tabular

    def load_by_id(self, scope: Scope, entry_id: str) -> LoadedTable:
        """What an earlier request made or changed, wherever it is now."""
        with self._resources.database.read() as connection:
            tabular = tabulars.find_by_id(connection, scope, entry_id)
        if tabular is None or not scope.can_on(Permission.READ, tabular):
            # No 4xx, which would tell the client that its commit was not stored.
            raise CommitStateUnknownError("This request was applied, but its table can no longer be loaded.")
        return self._resources.documents.load(scope, tabular)

    def document_for(
        self, scope: Scope, name: TableName, loaded: LoadedTable, *, only_refs: bool = False
    ) -> Document:
        """The metadata as this caller gets it."""
        if scope.caller.lease:
            pinned = trimmed.pinned_by_name(loaded.document.metadata, name.name)
            return Document(orjson.dumps(trimmed.for_worker(pinned, self._resources.settings)))
        if only_refs:
            return loaded.document.with_only_refs
        return loaded.document

    def create_table(
        self, scope: Scope, name: TableName, request: Json, *, staged: bool = False
    ) -> LoadedTable:
        state, action = (
            (TabularState.STAGED, "table.stage") if staged else (TabularState.LIVE, "table.create")
        )
        return self._commits.commit(
            scope, [_table_creation(name, create.creation_updates(_placed(scope, request)), state)], action
        )[0]

    def commit_tables(self, scope: Scope, requests: Sequence[CommitRequest]) -> list[LoadedTable]:
        changes = [_table_change(_unmoved(scope, request)) for request in requests]
        creates = all(isinstance(change, Creation) for change in changes)
        try:
            return self._commits.commit(scope, changes, "table.create" if creates else "table.commit")
        except (ConflictError, ForbiddenError, InvalidInputError, NotFoundError) as refusal:
            if loaded := self._stored_before(scope, requests):
                return loaded
            if isinstance(refusal, AlreadyExistsError) and not isinstance(refusal, ViewExistsError):
                raise CommitFailedError(
                    f"Requirement failed: table already exists. {refusal.message}"
                ) from None
            raise

    def _stored_before(self, scope: Scope, requests: Sequence[CommitRequest]) -> list[LoadedTable]:
        """The tables, if these are a stored commit arriving again, as when a proxy or a client resends it.

        Its requirements no longer hold, but a 4xx would make the client delete files that a table now names.
        """
        added = [apply.added_snapshots(request.updates) for request in requests]
        if not any(added):
            return []
        found: list[tuple[LoadedTable, CommitRequest, list[Json]]] = []
        for request, snapshots in zip(requests, added, strict=True):
            with suppress(NoSuchTableError, ForbiddenError):
                found.append(
                    (
                        self.tabulars.load(scope, request.name, Kind.TABLE, Permission.WRITE),
                        request,
                        snapshots,
                    )
                )
        if not any(apply.holds_any(loaded.document.metadata, snapshots) for loaded, _, snapshots in found):
            return []
        if len(found) < len(requests) or not all(
            apply.shows_whole(loaded.document.metadata, request.updates) for loaded, request, _ in found
        ):
            raise CommitStateUnknownError(
                "A snapshot of this commit is stored already, but the rest of it does not show. "
                "Nothing was changed now: load the table, and keep your files."
            )
        return [loaded for loaded, _, _ in found]

    def create_view(self, scope: Scope, name: TableName, request: Json) -> LoadedTable:
        return self._commits.commit(scope, [view_creation(name, _placed(scope, request))], "view.create")[0]

    def commit_view(self, scope: Scope, request: CommitRequest) -> LoadedTable:
        def transform(loaded: LoadedTable) -> Json:
            requirements.ensure_requirements(loaded.document.parsed, request.requirements)
            return views.update_view(
                loaded.document.parsed, _unmoved(scope, request).updates, now_ms=now_ms()
            )

        return self._commits.commit(scope, [Edit(request.name, Kind.VIEW, transform)], "view.commit")[0]

    def drop_view(self, scope: Scope, name: TableName) -> None:
        """Its own folder holds only what we wrote, and goes with it. One that was chosen may hold anything."""
        tabular = self.tabulars.find(scope, name, Kind.VIEW, Permission.DEFINE)
        self.tabulars.drop(
            scope, name, Kind.VIEW, purge=tabular.locations == (scope.tenant.root / tabular.id,)
        )

    def register(
        self,
        scope: Scope,
        name: TableName,
        kind: Kind,
        path: str,
        *,
        overwrite: bool = False,
        original: str | None = None,
    ) -> LoadedTable:
        scope.require(Permission.WRITE)
        document = self._adopted(scope, kind, path, ())
        with self._resources.database.read() as connection:
            replaces = (
                overwrite and (tabular := find_tabular(connection, scope, name)) and tabular.kind == kind
            )
        change: Change = Creation(
            name, kind, lambda _: document, registered_file=path, registered_from=original or path
        )
        if replaces:
            change = Edit(name, kind, lambda _: document, registered_file=path)
        return self._commits.commit(scope, [change], f"{kind}.register")[0]

    def rehearse_registration(
        self, scope: Scope, name: TableName, path: str, omitted: Sequence[str]
    ) -> LoadedTable:
        """Raise what registering the table without these properties would, and store nothing."""
        document = self._adopted(scope, Kind.TABLE, path, omitted)
        with self._resources.database.read() as connection:
            ensure_no_holder(connection, scope, name, Kind.TABLE)
        return self._commits.rehearse_creation(
            scope, Creation(name, Kind.TABLE, lambda _: document, registered_file=path)
        )

    def _adopted(self, scope: Scope, kind: Kind, path: str, omitted: Sequence[str]) -> Json:
        source = self.read_metadata_file(scope, path).parsed
        if omitted:
            kept = {
                key: value
                for key, value in shapes.text_map(source, "properties").items()
                if key not in omitted
            }
            source = {**source, "properties": kept}
        document = adopt.adopt_table(source) if kind == Kind.TABLE else views.adopt_view(source)
        if not any(folder.contains(Location.parse(path)) for folder in guards.written_folders(document)):
            raise InvalidInputError(f"{path} is outside the location that it gives: {document['location']}")
        return document

    def read_metadata_file(self, scope: Scope, path: str) -> Document:
        location = Location.parse(path, field="metadata-location")
        locations.ensure_permitted(scope.tenant, location, field="metadata-location")
        content = self._resources.warehouse.store(scope.tenant, location).read(
            location, max_bytes=MAX_METADATA_BYTES
        )
        try:
            if path.endswith((".gz.metadata.json", ".metadata.json.gz")):
                content = gzip.GzipFile(fileobj=BytesIO(content)).read(MAX_METADATA_BYTES + 1)
            if len(content) > MAX_METADATA_BYTES:
                raise TooLargeError(f"{path} holds more than {MAX_METADATA_BYTES:,} bytes.")
            return Document.of(shapes.ensure(orjson.loads(content), dict, "the metadata file"))
        except (ValueError, OSError, EOFError, zlib.error):
            raise InvalidInputError(
                f"{path} is not an Iceberg metadata file.", field="metadata-location"
            ) from None


def _placed(scope: Scope, request: Json) -> Json:
    """Leave out a location that a client has only made up from its namespace's."""
    return {**request, "location": None} if _is_made_up(scope, request.get("location")) else request


def _unmoved(scope: Scope, request: CommitRequest) -> CommitRequest:
    """Trino makes up a new location each time that it replaces a view."""
    updates = [
        update
        for update in request.updates
        if update.get("action") != "set-location" or not _is_made_up(scope, update.get("location"))
    ]
    return replace(request, updates=updates)


def _is_made_up(scope: Scope, location: object) -> bool:
    return str(location).startswith(f"{scope.tenant.any_location}/")


def view_creation(name: TableName, request: Json) -> Creation:
    updates = views.view_creation_updates(request)

    def build(location: str) -> Json:
        return views.build_view(updates, default_location=location, now_ms=now_ms())

    return Creation(name, Kind.VIEW, build)


def _table_change(request: CommitRequest) -> Change:
    if requirements.asserts_create(request.requirements):
        return _table_creation(request.name, request.updates, TabularState.LIVE)

    def transform(loaded: LoadedTable) -> Json:
        requirements.ensure_requirements(loaded.document.parsed, request.requirements)
        return apply.update_table(loaded.document.parsed, request.updates, now_ms=now_ms())

    return Edit(request.name, Kind.TABLE, transform, found=request.found)


def _table_creation(name: TableName, updates: Sequence[Json], state: TabularState) -> Creation:
    def build(location: str) -> Json:
        return apply.build_table(updates, default_location=location, now_ms=now_ms())

    return Creation(name, Kind.TABLE, build, state)
