"""Reading across tenants."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from catalog_store.access.store import tenants
from catalog_store.catalog import audit, idempotency
from catalog_store.catalog.formats.base import TransactionalFormat
from catalog_store.core import Core
from catalog_store.data.queries import QueryResult
from catalog_store.fleet.job_kinds import FLEET_QUERY
from catalog_store.fleet.model.filters import parse_unbound
from catalog_store.fleet.planning import Planner
from catalog_store.fleet.warehouse import FleetWarehouse
from catalog_store.formats.iceberg.table import ICEBERG
from catalog_store.jobs.queue import Claim
from catalog_store.jobs.service import enqueue, ensure_queue_room, new_job
from catalog_store.jobs.store import jobs
from catalog_store.model import exact_json
from catalog_store.model.access import OPERATOR, Caller, Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import AlreadyExistsError, ConflictError, JobCancelledError
from catalog_store.model.names import TableName
from catalog_store.model.records import Job, Kind, Lane
from catalog_store.model.tables import RESERVED_COLUMNS, define_table, ensure_unreserved
from catalog_store.model.types import Column

MAX_NAMED_TENANTS = 10_000


class Fleet:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._database = core.resources.database
        self.planner = Planner(core)
        self.warehouse = FleetWarehouse(self._database)

    def submit(
        self, caller: Caller, request: Mapping[str, Any], *, capped: bool, presentation: Mapping[str, Any]
    ) -> Job:
        """Tables are opened by the worker, since there may be thousands."""
        if request.get("into"):
            # It shows every tenant's rows to whoever may read `global`.
            caller.require(Permission.OPERATE)
        parse_unbound(request.get("filter"))
        self.planner.roster(caller, request)
        job = new_job(caller, None, None, FLEET_QUERY)
        table = TableName(tuple(request["namespace"]), request["table"])
        with self._database.write() as connection:
            ensure_queue_room(connection, job, self._core.settings)
            audit.append(connection, caller, None, "job.submit", table, kind=job.kind, job_id=job.id)
            idempotency.keep_receipt(connection, caller, job_id=job.id)
            return enqueue(
                connection, replace(job, result={"presentation": presentation}), {**request, "capped": capped}
            )

    def result(self, job: Job, *, capped: bool) -> QueryResult:
        with self._database.read() as connection:
            home = tenants.find_by_id(connection, FLEET_QUERY.result_of(job)["stored_in"])
        return self._core.queries.stored_result(home, job, capped=capped)

    def take_target(self, claim: Claim, name: TableName, columns: Sequence[Column]) -> Claim:
        """Makes the table of `global` if it is missing, and returns the claim as that of a job which writes to it."""
        scope = Scope(
            Caller(claim.job.owner, claim.job.actor, OPERATOR, spans_tenants=True), claim.scope.tenant
        )
        ensure_unreserved([column for column in columns if column.name not in RESERVED_COLUMNS], field="into")
        parameters = dict(claim.parameters)
        definition = define_table(columns)
        with suppress(AlreadyExistsError):
            self._core.namespaces.create(scope, name.namespace, {})
        with suppress(AlreadyExistsError):
            self._core.formats.named(ICEBERG).create(scope, name, definition)
            # `Cleanup` then removes the table if the job fails.
            parameters["created"] = True
        tabular = self._core.tabulars.find(scope, name, Kind.TABLE, Permission.WRITE)
        # The result goes into a draft, which only `Commits` can publish.
        if not isinstance(self._core.formats.named(tabular.format), TransactionalFormat):
            raise ConflictError(f"into writes only Iceberg tables, and {name} is not one.", field="into")
        with self._database.write() as connection:
            values = {"entry_id": tabular.id, "parameters": exact_json.dumps(parameters)}
            if not jobs.update_leased(connection, claim.lease, now_ms(), **values):
                raise JobCancelledError("The job was cancelled, or its lease has passed to another worker.")
        return replace(claim, job=replace(claim.job, entry_id=tabular.id, lane=Lane.WRITE))
