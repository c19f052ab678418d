"""The one path by which any Iceberg metadata changes, whoever asks and through whichever API."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from threading import Lock
from weakref import WeakValueDictionary

import structlog
from sqlalchemy import Connection

from catalog_store.access import quotas
from catalog_store.access.store import tenants
from catalog_store.catalog import audit, idempotency, locations
from catalog_store.catalog.changes import Change, Creation, Edit, Prelude, PreparedChange
from catalog_store.catalog.documents import Document, LoadedTable
from catalog_store.catalog.lookup import ensure_name_free, existing_tabular, visible
from catalog_store.catalog.store import tabulars
from catalog_store.catalog.warehouse_mark import WarehouseMark
from catalog_store.formats.iceberg import metadata_log, sizes, snapshot_list
from catalog_store.formats.iceberg.commit import guards
from catalog_store.formats.iceberg.commit.apply import metadata_folder
from catalog_store.formats.iceberg.new_files import before_last_commit, new_files
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.table import ICEBERG
from catalog_store.hooks import Commit
from catalog_store.jobs import job_steps
from catalog_store.jobs.kinds import JobKinds
from catalog_store.jobs.store import jobs
from catalog_store.model.access import Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import (
    CommitFailedError,
    CommitStateUnknownError,
    InvalidInputError,
    LakewardError,
    StorageFullError,
)
from catalog_store.model.location import Location
from catalog_store.model.records import Kind, Tabular, TabularState, new_id
from catalog_store.resources import Resources
from catalog_store.storage.confined import TableFiles
from catalog_store.storage.traits import traits_of

_ATTEMPTS = 20
_FILES_AT_ONCE = 16


class _OvertakenError(Exception):
    """Another writer moved a pointer between our read and our swap."""


class Commits:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._database = resources.database
        self._mark = WarehouseMark(resources)
        self._locks: WeakValueDictionary[tuple[str, str], Lock] = WeakValueDictionary()
        self._locks_guard = Lock()

    def commit(
        self, scope: Scope, changes: Sequence[Change], action: str, first: Prelude | None = None
    ) -> list[LoadedTable]:
        """All or nothing. Any error but `CommitStateUnknownError` means that nothing was stored.

        `first` may make the tenant and the namespaces that the changes need.
        """
        if len({change.name for change in changes}) < len(changes):
            raise InvalidInputError("A transaction can change each table only once.", field="table-changes")
        try:
            with self._one_at_a_time(scope, changes):
                for _ in range(_ATTEMPTS):
                    try:
                        return self._attempt(scope, changes, action, first)
                    except _OvertakenError:
                        changes = _to_read_again(changes)
            raise CommitFailedError("The table kept changing during the commit. Try again.")
        except CommitFailedError:
            if scope.caller.lease:
                with self._database.write() as connection:
                    jobs.count_conflict(connection, scope.caller.lease, now_ms())
            raise

    def rehearse(self, scope: Scope, edit: Edit) -> None:
        """Raise what the edit's own checks would, and store nothing."""
        self._edit(scope, edit)

    def rehearse_creation(self, scope: Scope, creation: Creation) -> LoadedTable:
        """Likewise, apart from the checks of its name. Return the table as it would be."""
        return self._create(scope, creation, look_ahead=False).new

    @contextmanager
    def _one_at_a_time(self, scope: Scope, changes: Sequence[Change]) -> Iterator[None]:
        """Only to save this process's threads from wasted work: the swap is what keeps a commit safe."""
        owner = scope.caller.key if scope.caller.lease else scope.tenant.id
        keys = sorted({(owner, str(change.name)) for change in changes})
        with self._locks_guard:
            locks = [self._locks.setdefault(key, Lock()) for key in keys]
        with ExitStack() as stack:
            for lock in locks:
                stack.enter_context(lock)
            yield

    def _attempt(
        self, scope: Scope, changes: Sequence[Change], action: str, first: Prelude | None
    ) -> list[LoadedTable]:
        prepared = [
            self._edit(scope, c) if isinstance(c, Edit) else self._create(scope, c, look_ahead=first is None)
            for c in changes
        ]
        if first is None and not any(item.changed for item in prepared):
            if scope.caller.request_key:
                # Sent again later, the same request might change something.
                with self._database.write() as connection:
                    idempotency.keep_receipt(connection, scope.caller, entry_id=prepared[0].new.tabular.id)
            return [item.new for item in prepared]
        committing = False
        try:
            for item in prepared:
                self._sync_new_files(scope, item)
            self._write_files(scope, prepared)
            packed = {
                item.new.tabular.id: item.new.document.compressed() for item in prepared if item.changed
            }
            with self._database.write() as connection:
                if first is not None:
                    first(connection, [item.new for item in prepared])
                _store(connection, scope, prepared, packed, action, self._resources)
                committing = True
        except Exception as error:
            if committing and not isinstance(error, StorageFullError):
                raise CommitStateUnknownError(
                    "The database did not confirm the change, which may or may not be stored."
                ) from error
            self._delete_quietly(scope, prepared, lambda item: [item.file] if item.file else [])
            raise
        self._delete_quietly(scope, prepared, self._obsolete_files)
        return [self._resources.documents.remember(item.new) for item in prepared]

    def _sync_new_files(self, scope: Scope, item: PreparedChange) -> None:
        """Sync the local files that the commit adds. Engines do not, and the commit must not outlive them."""
        if item.change.files_are_durable:
            return
        tabular = item.new.tabular
        if not item.changed or tabular.kind != Kind.TABLE or not traits_of(tabular.locations[0]).needs_sync:
            return
        files = self._files(scope, tabular)
        table = item.new.document.metadata
        base = item.old.document.parsed if item.old else {}
        if item.change.registered_file is not None:
            files.store.sync([Location.parse(item.change.registered_file)])
            base = before_last_commit(table)
        files.store.sync(new_files(files, base, table))

    def _write_files(self, scope: Scope, prepared: Sequence[PreparedChange]) -> None:
        def write(item: PreparedChange) -> None:
            if item.file is not None:
                self._files(scope, item.new.tabular).store.write(item.file, item.new.document.content)

        if (
            sum(item.file is not None for item in prepared) > 1
            and traits_of(scope.tenant.root).has_round_trips
        ):
            with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
                list(pool.map(write, prepared))
        else:
            for item in prepared:
                write(item)

    def _edit(self, scope: Scope, edit: Edit) -> PreparedChange:
        if edit.found and self._resources.documents.is_newest_known(edit.found):
            tabular = visible(scope, edit.name, edit.found, edit.kind, ICEBERG)
        else:
            with self._database.read() as connection:
                tabular = existing_tabular(connection, scope, edit.name, edit.kind, ICEBERG)
        scope.require_on(edit.permission, tabular)
        old = self._resources.documents.load(scope, tabular)
        if (old.tabular.name, old.tabular.state) != (tabular.name, tabular.state):
            raise _OvertakenError
        parsed = edit.transform(old)
        obsolete = list[str]()
        if parsed is old.document.parsed:
            return PreparedChange(edit, old, old)
        if edit.kind == Kind.TABLE and edit.registered_file is None:
            parsed, obsolete = self._with_previous_file(scope, old, parsed)
            parsed["snapshots"] = snapshot_list.sealed(parsed["snapshots"])
        prepared = self._prepare(scope, edit, old, old.tabular, Document.of(parsed))
        files = self._files(scope, prepared.new.tabular)
        return replace(prepared, obsolete=[path for path in obsolete if is_metadata_file_of(files, path)])

    def _with_previous_file(self, scope: Scope, old: LoadedTable, parsed: Json) -> tuple[Json, list[str]]:
        """Return a new document that logs the file which it replaces, and the files that are then to be deleted."""
        parsed, obsolete = metadata_log.with_previous_file(
            parsed, old.document.parsed, str(old.tabular.metadata_location)
        )
        count = metadata_log.files_within_budget(parsed, old.document.size)
        if count is not None and self._may_trim_metadata_log(scope, old.tabular):
            return metadata_log.keeping(parsed, count)
        return parsed, obsolete

    def _may_trim_metadata_log(self, scope: Scope, tabular: Tabular) -> bool:
        """Only our own writes of rows trim it, so that a table which other engines write keeps Iceberg's defaults."""
        lease = scope.caller.lease
        if lease is None or tabular.state != TabularState.LIVE or tabular.shares_folders:
            return False
        # Any other folder may hold the files of the catalog that the table came from.
        if tabular.locations != (scope.tenant.root / tabular.id,):
            return False
        with self._database.read() as connection:
            job = jobs.find(connection, scope.tenant.id, lease.job_id)
            if job is None or not self._resources.job_kinds.adds_rows(job):
                return False
            return not any(
                spares(connection, scope, tabular) for spares in self._resources.hooks.spares_metadata_files
            )

    def _create(self, scope: Scope, creation: Creation, *, look_ahead: bool) -> PreparedChange:
        scope.require(Permission.DEFINE, creation.name.namespace)
        entry_id = creation.entry_id or new_id()
        now = now_ms()
        staged = list[Tabular]()
        if look_ahead:
            with self._database.read() as connection:
                ensure_name_free(connection, scope, creation.name, creation.kind)
                if creation.state == TabularState.LIVE:
                    staged = tabulars.find_staged(connection, scope, creation.name)
        document = Document.of(creation.build(str(scope.tenant.root / entry_id)))
        location = guards.written_folders(document.parsed)[0]
        # A staged table already holds its location, and becomes the live one.
        if earlier := next((tabular for tabular in staged if location in tabular.locations), None):
            old = self._resources.documents.load(scope, earlier)
            return self._prepare(
                scope, creation, old, replace(old.tabular, state=TabularState.LIVE), document
            )
        tabular = Tabular(
            entry_id,
            scope.tenant.id,
            creation.name,
            creation.kind,
            ICEBERG,
            creation.state,
            (),
            None,
            -1,
            now,
            now,
        )
        return self._prepare(scope, creation, None, tabular, document)

    def _prepare(
        self, scope: Scope, change: Change, old: LoadedTable | None, tabular: Tabular, document: Document
    ) -> PreparedChange:
        parsed = document.parsed
        held = tabular.locations
        folders = guards.written_folders(parsed)
        tabular = replace(
            tabular,
            locations=locations.extended(held, folders),
            version=tabular.version + 1,
            updated_at=now_ms(),
        )
        if tabular.locations != held:
            if scope.caller.lease:
                raise InvalidInputError("A job cannot move a table.")
            # Before anything is written there, and again under the tenant's lock.
            with self._database.read() as connection:
                locations.ensure_claimable(connection, scope, tabular, held)
            self._resources.warehouse.ensure_vendable(scope.tenant, tabular.locations)
        if tabular.kind == Kind.TABLE:
            base = old.document.parsed if old else None
            files = self._files(scope, tabular)
            guards.ensure_files_inside(base, parsed, files)
            if change.registered_file is None:
                guards.ensure_migrations_hold(base, parsed, files, self._resources.planner)
            size, beyond = sizes.measure(
                document.metadata, partial(self._resources.planner.open, files, document.metadata)
            )
            tabular = replace(tabular, size_bytes=size, branch_bytes=beyond)
        if change.registered_file is not None or tabular.state == TabularState.STAGED:
            return PreparedChange(
                change, old, LoadedTable(replace(tabular, metadata_location=change.registered_file), document)
            )
        path = f"{metadata_folder(parsed)}/{tabular.version:05d}-{uuid.uuid4()}.metadata.json"
        # Only the job's Spark reads a private table, and it takes the document from us.
        file = None if tabular.state == TabularState.PRIVATE else Location.parse(path)
        return PreparedChange(
            change, old, LoadedTable(replace(tabular, metadata_location=path), document), file
        )

    def _files(self, scope: Scope, tabular: Tabular) -> TableFiles:
        return self._resources.warehouse.files(scope.tenant, tabular)

    def _obsolete_files(self, item: PreparedChange) -> Sequence[str]:
        """Return the metadata files that the commit leaves behind, unless another copy of the catalog may name them."""
        return item.obsolete if item.obsolete and self._mark.was_alone() else ()

    def _delete_quietly(
        self,
        scope: Scope,
        prepared: Sequence[PreparedChange],
        choose: Callable[[PreparedChange], Sequence[Location | str]],
    ) -> None:
        """A file left behind is only an orphan, and must not change the commit's answer."""
        for item in prepared:
            try:
                if paths := choose(item):
                    self._files(scope, item.new.tabular).store.delete(
                        Location.parse(str(path)) for path in paths
                    )
            except LakewardError as error:
                structlog.get_logger().warning("metadata file left behind", reason=error.message)


def _to_read_again(changes: Sequence[Change]) -> list[Change]:
    return [replace(change, found=None) if isinstance(change, Edit) else change for change in changes]


def is_metadata_file_of(files: TableFiles, path: str) -> bool:
    """A registered table's log is the tenant's input, and may name anything."""
    try:
        return path.endswith((".metadata.json", ".metadata.json.gz")) and bool(files.locate(path))
    except LakewardError:
        return False


def _store(
    connection: Connection,
    scope: Scope,
    prepared: Sequence[PreparedChange],
    packed: Mapping[str, bytes],
    action: str,
    resources: Resources,
) -> None:
    if any(item.claims_something for item in prepared):
        scope = replace(scope, tenant=tenants.lock(connection, scope.tenant))
    _ensure_room(connection, scope, prepared, resources.job_kinds)
    job_steps.ensure_leased(connection, scope)
    # In one order, so that two transactions cannot deadlock.
    for item in sorted(prepared, key=lambda item: item.new.tabular.id):
        tabular = item.new.tabular
        if item.claims_something:
            _claim(connection, scope, item)
        if item.old is None:
            tabulars.insert(connection, tabular, packed[tabular.id])
        elif not tabulars.swap(connection, scope, item.old.tabular, tabular, packed.get(tabular.id)):
            raise _OvertakenError
        if item.changed and tabular.state != TabularState.PRIVATE:
            lease = scope.caller.lease
            commit = Commit(
                scope, item.old.tabular if item.old else None, tabular, lease.job_id if lease else None
            )
            job_steps.record(connection, scope, item)
            resources.hooks.committed(connection, commit)
            audit.append(
                connection, scope.caller, scope.tenant.id, action, tabular.name, **item.audit_details()
            )
    if prepared:
        idempotency.keep_receipt(connection, scope.caller, entry_id=prepared[0].new.tabular.id)


def _ensure_room(
    connection: Connection, scope: Scope, prepared: Sequence[PreparedChange], kinds: JobKinds
) -> None:
    """For the transaction as a whole, which may move rows from one table to another."""
    limited = scope.tenant.quota.max_bytes is not None
    lease = scope.caller.lease
    growth = sum(item.charged_bytes() for item in prepared) if limited else 0
    job = jobs.find(connection, scope.tenant.id, lease.job_id) if lease and growth > 0 else None
    if job and not kinds.adds_rows(job):
        growth = 0
    tables = sum(item.makes_a_table for item in prepared)
    quotas.ensure_room(connection, scope, tables=tables, size_bytes=growth)


def _claim(connection: Connection, scope: Scope, item: PreparedChange) -> None:
    tabular = item.new.tabular
    if isinstance(item.change, Creation):
        ensure_name_free(connection, scope, tabular.name, tabular.kind)
        # The tenant's storage may have moved since the default location was chosen.
        locations.ensure_permitted(scope.tenant, tabular.locations[0])
    for other in locations.ensure_claimable(
        connection, scope, tabular, item.old.tabular.locations if item.old else ()
    ):
        # Registering a dropped table's files takes them over, and so cancels its purge.
        if other.state == TabularState.STAGED or item.change.registered_file is not None:
            tabulars.delete(connection, scope, other)
