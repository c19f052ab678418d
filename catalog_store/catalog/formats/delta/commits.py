"""The one path by which the catalog adds to a Delta log, and learns what others have added.

A commit is a file, which cannot share a database transaction, so it takes three steps:

1. A transaction checks the lease and the quotas, and keeps the entry as the table's `pending` one. From here on
   the commit cannot be cancelled.
2. The entry is written, unless its version exists.
3. A transaction records it, or forgets it if another writer took the version.

Whoever opens the table next repeats 2 and 3. They all write the same bytes, so a crash or a pause cannot change
the outcome, and the entry's version lets only one of them record it.
"""

import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version as installed_version

import structlog
from sqlalchemy import Connection

from catalog_store.access import quotas
from catalog_store.access.store import tenants
from catalog_store.catalog import audit, idempotency
from catalog_store.catalog.documents import Document, LoadedTable
from catalog_store.catalog.store import tabulars
from catalog_store.catalog.store.idempotency import find_receipt
from catalog_store.catalog.tabulars import changed
from catalog_store.formats.delta import features, properties
from catalog_store.formats.delta.actions import Actions
from catalog_store.formats.delta.history import LogHistory, catch_up
from catalog_store.formats.delta.log import DeltaLog, StateCache, missing_entry
from catalog_store.formats.delta.schemas import Json
from catalog_store.formats.delta.state import LogState
from catalog_store.formats.delta.statistics import indexing
from catalog_store.formats.delta.table import DeltaTable
from catalog_store.formats.delta.transaction import ensure_removable
from catalog_store.hooks import Commit
from catalog_store.jobs import job_steps
from catalog_store.jobs.store import jobs
from catalog_store.model.access import SYSTEM, Caller, JobLease, Permission, RequestKey, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import (
    CommitFailedError,
    CommitStateUnknownError,
    ConflictError,
    DamagedTableError,
    ForbiddenError,
    LakewardError,
    NoSuchTableError,
    NoSuchTenantError,
    UnavailableError,
)
from catalog_store.model.records import Tabular, TabularState
from catalog_store.resources import Resources

_ATTEMPTS = 20
_CHECKPOINT_INTERVAL = 10
_LAST_MS = 2**63 - 1
_ENGINE = f"Lakeward/{installed_version('lakeward')}"


@dataclass(frozen=True, slots=True)
class Proposal:
    actions: Actions
    # To get past a damaged entry: the version to write, and the state that its checkpoint starts from.
    past_damage: tuple[int, LogState] | None = None


def stamped(actions: Actions, moment_ms: int) -> Actions:
    """The id tells this entry from any other that has the same changes."""
    stamp = {"timestamp": moment_ms, "engineInfo": _ENGINE, "txnId": str(uuid.uuid4())}
    return replace(actions, info={**actions.info, **stamp})


class DeltaCommits:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._database = resources.database
        self._states = StateCache(resources.planner.file_cache)

    def log(self, scope: Scope, tabular: Tabular, history: LogHistory) -> DeltaLog:
        return DeltaLog(self._resources.warehouse.files(scope.tenant, tabular), self._states, history.sizes)

    def open(self, scope: Scope, loaded: LoadedTable) -> DeltaTable:
        """As the log is now. A dropped table's storage is left alone."""
        if loaded.tabular.state == TabularState.LIVE:
            # If only the unfinished commit cannot be written, what came before it can still be read.
            with suppress(CommitStateUnknownError):
                return self._current(scope, loaded)[1]
        return self.as_recorded(scope, loaded)

    def as_recorded(self, scope: Scope, loaded: LoadedTable) -> DeltaTable:
        history = LogHistory.of(loaded.document.parsed)
        return DeltaTable(loaded.tabular, history, self.log(scope, loaded.tabular, history))

    def commit(
        self,
        scope: Scope,
        tabular: Tabular,
        propose: Callable[[DeltaTable], Proposal],
        action: str,
        permission: Permission = Permission.WRITE,
    ) -> DeltaTable:
        """`propose` runs again if another writer comes first. Only `CommitStateUnknownError` leaves a doubt."""
        for _ in range(_ATTEMPTS):
            try:
                loaded, table = self._current(scope, self.load(scope, tabular))
            except CommitStateUnknownError as error:
                raise UnavailableError(f"An earlier commit is not finished. {error.message}") from error
            if loaded.tabular.state != TabularState.LIVE:
                raise NoSuchTableError(f"Table does not exist: {tabular.name}")
            proposal = propose(table)
            if proposal.actions.is_empty:
                with self._database.write() as connection:
                    idempotency.keep_receipt(connection, scope.caller, entry_id=tabular.id)
                return table
            pending, state = _prepare(scope.caller, table, proposal, action)
            _sync_new_files(table, proposal.actions)
            # A promise cannot be taken back, and on a full disk it could not be kept.
            table.files.store.ensure_room(table.tabular.locations[0])
            promised = self._promise(scope, loaded, pending, permission)
            if promised is not None and self._finish(scope, promised):
                self._checkpoint_if_due(table, pending["line"]["version"], state, proposal)
                return self.as_recorded(scope, self.load(scope, tabular))
        raise CommitFailedError("The table kept changing during the commit. Try again.")

    def finish_for(self, tenant_id: str, lease: JobLease) -> None:
        """Settle a job's commit that was on its way when its worker stopped."""
        with self._database.read() as connection:
            tenant = tenants.find_by_id(connection, tenant_id)
            tabular = (
                tabulars.find_by_id(connection, Scope(SYSTEM, tenant), str(lease.entry_id))
                if tenant
                else None
            )
        if tenant is None or tabular is None:
            with self._database.write() as connection:
                jobs.forget_step(connection, lease.job_id, jobs.COMMITTING)
        elif "pending" in (loaded := self.load(scope := Scope(SYSTEM, tenant), tabular)).document.parsed:
            self._finish(scope, loaded)

    def forget(self, scope: Scope, tabular: Tabular, keep: Callable[[LogHistory], LogHistory]) -> None:
        """The versions that are not kept answer as expired from now on. Call it before their files are deleted."""
        while True:
            loaded = self.load(scope, tabular)
            document = loaded.document.parsed
            kept = keep(LogHistory.of(document)).document()
            if kept["versions"] == document["versions"]:
                return
            with self._database.write() as connection:
                if self._swap(connection, scope, loaded.tabular, changed(loaded.tabular), document | kept):
                    return

    def load(self, scope: Scope, tabular: Tabular) -> LoadedTable:
        with self._database.read() as connection:
            current = tabulars.find_by_id(connection, scope, tabular.id)
        return self._resources.documents.load(scope, current or replace(tabular, version=-1))

    def _current(self, scope: Scope, loaded: LoadedTable) -> tuple[LoadedTable, DeltaTable]:
        while True:
            if "pending" in loaded.document.parsed:
                self._finish(scope, loaded)
            else:
                known = LogHistory.of(loaded.document.parsed)
                log = self.log(scope, loaded.tabular, known)
                listing = log.recent(known.head)
                history, damage = catch_up(known, log, listing)
                if history.head == known.head:
                    if damage is None and known.head not in listing.versions:
                        damage = missing_entry(log.entry_location(known.head))
                    return loaded, DeltaTable(loaded.tabular, known, log, listing, damage)
                self._record_others(scope, loaded, _without_cleaned(history, log))
            loaded = self.load(scope, loaded.tabular)

    def _record_others(self, scope: Scope, loaded: LoadedTable, history: LogHistory) -> None:
        scope = Scope(SYSTEM, scope.tenant)
        before = loaded.tabular
        after = changed(before, size_bytes=history.versions[-1]["total_bytes"])
        with self._database.write() as connection:
            if self._swap(connection, scope, before, after, history.document()):
                self._resources.hooks.committed(connection, Commit(scope, before, after, None))
                details = {"snapshot_id": str(history.head), "outside": True}
                audit.append(connection, SYSTEM, scope.tenant.id, "table.commit", after.name, **details)

    def _promise(
        self, scope: Scope, loaded: LoadedTable, pending: Json, permission: Permission
    ) -> LoadedTable | None:
        """None if the table has moved on."""
        before = loaded.tabular
        lease = scope.caller.lease
        # The bytes count from now, so that two tables cannot both take the last of a quota.
        after = changed(before, size_bytes=pending["line"]["total_bytes"])
        document = Document.of({**loaded.document.parsed, "pending": pending})
        packed = document.compressed()
        with self._database.write() as connection:
            if (tenant := tenants.find_by_id(connection, scope.tenant.id)) is None or tenant.dropped_at:
                raise NoSuchTenantError(f"Tenant does not exist: {scope.tenant.name}")
            scope = replace(scope, tenant=tenant)
            scope.require_on(permission, before)
            job = jobs.find(connection, tenant.id, lease.job_id) if lease else None
            if job and self._resources.job_kinds.adds_rows(job):
                quotas.ensure_room(connection, scope, size_bytes=after.size_bytes - before.size_bytes)
            job_steps.ensure_leased(connection, scope)
            if not tabulars.swap(connection, scope, before, after, packed):
                return None
            if (request := scope.caller.request_key) and find_receipt(
                connection, scope.caller.key, request.key
            ):
                raise ConflictError("A request with this Idempotency-Key has just been applied.")
            if lease:
                if jobs.step_outcome(connection, lease.job_id, before.id) is not None:
                    raise ForbiddenError("The job has already committed to this table.")
                jobs.record_step(connection, lease.job_id, jobs.COMMITTING, {"tenant_id": tenant.id})
        return LoadedTable(after, document)

    def _finish(self, scope: Scope, loaded: LoadedTable) -> bool:
        """Whether the pending entry is in the log."""
        pending = loaded.document.parsed["pending"]
        history = LogHistory.of(loaded.document.parsed)
        try:
            log = self.log(scope, loaded.tabular, history)
            landed = log.put_entry(pending["line"]["version"], pending["entry"].encode())
            while loaded.document.parsed.get("pending") == pending and not self._record(
                scope, loaded, landed
            ):
                loaded = self.load(scope, loaded.tabular)
        except UnavailableError as error:
            raise CommitStateUnknownError(
                f"The commit is accepted but not confirmed, and is finished when storage answers. {error.message}"
            ) from error
        return landed

    def _record(self, scope: Scope, loaded: LoadedTable, landed: bool) -> bool:
        pending = loaded.document.parsed["pending"]
        history = LogHistory.of(loaded.document.parsed)
        caller = _read_caller(pending["caller"], scope.tenant.id)
        version = pending["line"]["version"]
        scope = Scope(caller, scope.tenant)
        job_id = caller.lease.job_id if caller.lease else None
        before = replace(loaded.tabular, size_bytes=history.versions[-1]["total_bytes"])
        if landed:
            history = LogHistory(
                [*history.versions, pending["line"]], [*history.layouts, *pending["layouts"]]
            )
        after = changed(loaded.tabular, size_bytes=history.versions[-1]["total_bytes"])
        with self._database.write() as connection:
            if job_id:
                # So that a cancellation or a lapsed lease sees one of the two steps.
                jobs.find(connection, scope.tenant.id, job_id, lock=True)
            if not self._swap(connection, scope, before, after, history.document()):
                return False
            if job_id:
                jobs.forget_step(connection, job_id, jobs.COMMITTING)
            if landed:
                if job_id:
                    jobs.record_step(connection, job_id, after.id, {"snapshot_id": version})
                self._resources.hooks.committed(connection, Commit(scope, before, after, job_id))
                audit.append(
                    connection,
                    caller,
                    scope.tenant.id,
                    pending["action"],
                    after.name,
                    snapshot_id=str(version),
                )
                with suppress(ConflictError):
                    idempotency.keep_receipt(connection, caller, entry_id=after.id)
        return True

    def _swap(
        self, connection: Connection, scope: Scope, before: Tabular, after: Tabular, document: Json
    ) -> bool:
        return tabulars.swap(connection, scope, before, after, Document.of(document).compressed())

    def _checkpoint_if_due(
        self, table: DeltaTable, version: int, state: LogState, proposal: Proposal
    ) -> None:
        if proposal.past_damage:
            try:
                table.log.write_checkpoint(version, state, now_ms=now_ms())
            except UnavailableError as error:
                raise DamagedTableError(
                    f"The table is still damaged, since no checkpoint could be written. {error.message} "
                    "Roll back again, as a new request."
                ) from error
            return
        interval = properties.number(
            state.table_config.properties, properties.CHECKPOINT_INTERVAL, _CHECKPOINT_INTERVAL
        )
        try:
            if table.log.is_checkpoint_due(version, max(interval, 1), table.listing):
                table.log.write_checkpoint(version, state, now_ms=now_ms())
        except LakewardError as error:
            # The commit stands, and the next one tries again.
            structlog.get_logger().warning("checkpoint not written", reason=error.message)


def _sync_new_files(table: DeltaTable, actions: Actions) -> None:
    """Make the files that an entry names durable. Spark does not, and the entry must not outlast them."""
    named = [*(file.action for file in actions.added), *actions.changes]
    table.files.store.sync(table.locations_of(named))


def _prepare(caller: Caller, table: DeltaTable, proposal: Proposal, action: str) -> tuple[Json, LogState]:
    version, base = proposal.past_damage or (table.version + 1, table.writable_state())
    moment = max(now_ms(), _previous_commit_ms(table, version) + 1)
    actions = stamped(proposal.actions, moment)
    state = base.copy()
    history = table.history.copy()
    if not proposal.past_damage:
        ensure_removable(table.table_config, actions)
    gone = state.apply(actions)
    if actions.metadata:
        indexing.ensure_clustering_holds(base, state.table_config)
    if state.table_config.mapped and "columnMapping" not in features.supported(state.table_config.protocol):
        # Readers pass over the mapping of a table whose protocol asks only its writers to know it.
        actions.protocol = features.with_features(state.table_config.protocol, {"columnMapping"})
        state.protocol = actions.protocol
    if properties.is_on(state.table_config.properties, properties.IN_COMMIT_TIMESTAMPS):
        actions.info["inCommitTimestamp"] = moment
    content = actions.encode()
    history.append(version, state, actions, gone, entry_bytes=len(content), stored_ms=moment)
    return {
        "entry": content.decode(),
        "line": history.versions[-1],
        "layouts": history.layouts[len(table.history.layouts) :],
        "action": action,
        "caller": _stored_caller(caller),
    }, state


def _previous_commit_ms(table: DeltaTable, version: int) -> int:
    """The time that `version` must follow. An in-commit timestamp counts even if it lies in the future."""
    recorded = table.snapshot(table.version).committed_ms
    if properties.is_on(table.table_config.properties, properties.IN_COMMIT_TIMESTAMPS):
        with suppress(DamagedTableError):
            stamp = table.log.read_entry(version - 1).info.get("inCommitTimestamp")
            if isinstance(stamp, int) and stamp < _LAST_MS:
                return max(recorded, stamp)
    return recorded


def _stored_caller(caller: Caller) -> Json:
    """Spelled out, since what is stored must not change with the names in the code."""
    lease = caller.lease
    request = caller.request_key
    return {
        "key": caller.key,
        "name": caller.name,
        "role": caller.role,
        "lease": lease and [lease.job_id, lease.attempt, lease.entry_id, lease.writes],
        "request_id": caller.request_id,
        "spans_tenants": caller.spans_tenants,
        "request_key": request and [request.key, request.fingerprint],
    }


def _read_caller(stored: Json, tenant_id: str) -> Caller:
    return Caller(
        stored["key"],
        stored["name"],
        stored["role"],
        tenant_id,
        lease=stored["lease"] and JobLease(*stored["lease"]),
        request_id=stored["request_id"],
        spans_tenants=stored.get("spans_tenants"),
        request_key=stored["request_key"] and RequestKey(*stored["request_key"]),
    )


def _without_cleaned(history: LogHistory, log: DeltaLog) -> LogHistory:
    """Another writer may also have cleaned up the start of the log."""
    if log.files.store.size(log.entry_location(history.versions[0]["version"])) is not None:
        return history
    return history.since(min(log.listing().checkpoints, default=0))
