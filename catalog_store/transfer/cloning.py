"""Makes a tenant of copies of another's files. The tenant and all that it has are stored in one transaction."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from threading import Event
from typing import cast

from sqlalchemy import Connection

from catalog_store.catalog import audit
from catalog_store.catalog.changes import Creation
from catalog_store.catalog.documents import LoadedTable
from catalog_store.catalog.formats.base import StagedFormat
from catalog_store.catalog.formats.copying import TablePin, table_name_of
from catalog_store.catalog.rest.service import view_creation
from catalog_store.catalog.store import namespaces, tabulars
from catalog_store.core import Core
from catalog_store.jobs import job_steps
from catalog_store.jobs.queue import Claim
from catalog_store.jobs.store import jobs
from catalog_store.model.access import OPERATOR, SYSTEM, Caller, Scope
from catalog_store.model.clock import now_ms, rfc3339
from catalog_store.model.errors import (
    AlreadyExistsError,
    DamagedTableError,
    InvalidInputError,
    JobCancelledError,
    NoSuchTableError,
)
from catalog_store.model.location import Location
from catalog_store.model.names import TableName
from catalog_store.model.records import (
    Job,
    JobState,
    NamespaceRecord,
    Quota,
    TabularState,
    Tenant,
    TenantState,
    new_id,
)
from catalog_store.storage.copying import FileCopier
from catalog_store.transfer.job_kinds import CloneParameters, CloneResult, PinnedView


def name_taken(name: str) -> AlreadyExistsError:
    return AlreadyExistsError(f"Tenant already exists: {name}", field="to")


def root_of_clone(core: Core, source: Tenant, clone_id: str) -> Location:
    """A tenant that has storage of its own keeps its rows there."""
    return (core.resources.warehouse.root if source.storage is None else source.root.parent) / clone_id


def delete_unfinished(core: Core, source: Tenant, job: Job) -> None:
    """Delete the files of a clone that has not become a tenant."""
    with core.resources.database.read() as connection:
        if jobs.step_outcome(connection, job.id, job.entry_id) is not None:
            return
    root = root_of_clone(core, source, str(job.entry_id))
    core.resources.warehouse.store(source, root).delete_folder(root)


class Cloning:
    """One attempt at a clone job."""

    def __init__(self, core: Core, claim: Claim, stopped: Event, report: Callable[[float], None]) -> None:
        self._core = core
        self._claim = claim
        self._stopped = stopped
        self._report = report
        self._parameters = cast(CloneParameters, claim.parameters)
        self._source = source = claim.scope.tenant
        clone_id = str(claim.job.entry_id)
        tenant = replace(
            source,
            id=clone_id,
            name=self._parameters["to"],
            state=TenantState.ACTIVE,
            root=root_of_clone(core, source, clone_id),
            allowed_locations=(),
            created_at=now_ms(),
        )
        # Without the quota, which the source may be over.
        self._scope = Scope(
            Caller(claim.job.owner, claim.job.actor, OPERATOR, spans_tenants=True),
            replace(tenant, quota=Quota()),
        )
        self._tenant = tenant

    def run(self) -> CloneResult:
        parameters = self._parameters
        result = CloneResult(
            tenant=parameters["to"],
            as_of_ms=parameters["as_of_ms"],
            tables=len(parameters["reads"]),
            views=len(parameters["views"]),
        )
        # Listed before the lease is checked, so that they are an earlier attempt's and not a later one's.
        store = self._core.resources.warehouse.store(self._source, self._tenant.root)
        left = [file.location for file in store.list(self._tenant.root)]
        self._core.job_queue.note_result(self._claim.lease, result)
        if self._core.job_queue.has_committed(self._claim.lease):
            return result
        store.delete(left)
        copies = []
        try:
            for done, pin in enumerate(parameters["reads"]):
                self._report(done / len(parameters["reads"]))
                copies.append(self._copy(pin))
            creations = [copy for copy in copies if isinstance(copy, Creation)]
            staged = [copy for copy in copies if isinstance(copy, LoadedTable)]
            changes = [*creations, *map(_view_creation, parameters["views"])]
            self._core.commits.commit(self._scope, changes, "table.clone", partial(self._store, staged))
        except Exception:
            # `Cleanup` may have come while the last files of a cancelled job were on their way.
            with self._core.resources.database.read() as connection:
                job = jobs.find(connection, self._source.id, self._claim.job.id)
            if job and job.state == JobState.CANCELLED:
                delete_unfinished(self._core, self._source, job)
            raise
        return result

    def _copy(self, pin: TablePin) -> Creation | LoadedTable:
        core = self._core
        scope = Scope(SYSTEM, self._source)
        with core.resources.database.read() as connection:
            tabular = tabulars.find_by_id(connection, scope, pin["id"])
        if tabular is None or tabular.state != TabularState.LIVE:
            raise NoSuchTableError(f"Table does not exist any more: {table_name_of(pin)}")
        warehouse = core.resources.warehouse
        source = warehouse.files(self._source, tabular).store
        files = FileCopier(source, warehouse.store(self._tenant, self._tenant.root), self._ensure_wanted)
        try:
            return core.formats.copier_of(core.formats.open_found(scope, tabular)).copy(
                pin, self._scope, files
            )
        except (DamagedTableError, InvalidInputError) as error:
            raise type(error)(f"{table_name_of(pin)}: {error.message}") from None

    def _ensure_wanted(self) -> None:
        if self._stopped.is_set():
            raise JobCancelledError("The job was cancelled, or its lease has passed to another worker.")

    def _store(
        self, staged: Sequence[LoadedTable], connection: Connection, _tables: Sequence[LoadedTable]
    ) -> None:
        scope = self._scope
        tenant = self._tenant
        if not self._core.tenants.save(connection, scope.caller, tenant, {})[1]:
            raise name_taken(tenant.name)
        job_steps.ensure_leased(connection, self._claim.scope)
        jobs.record_step(connection, self._claim.job.id, tenant.id, {})
        for namespace in self._parameters["namespaces"]:
            record = NamespaceRecord(new_id(), tuple(namespace["name"]), namespace["properties"], now_ms())
            namespaces.insert(connection, scope, record)
        for loaded in staged:
            cast(StagedFormat, self._core.formats.named(loaded.tabular.format)).insert(
                connection, scope, loaded
            )
        details = {
            "from": self._source.name,
            "to": tenant.name,
            "as_of": rfc3339(self._parameters["as_of_ms"]),
        }
        audit.append(connection, scope.caller, self._source.id, "tenant.clone", self._source.name, **details)


def _view_creation(view: PinnedView) -> Creation:
    return view_creation(TableName(tuple(view["namespace"]), view["name"]), dict(view["request"]))
