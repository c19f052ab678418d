"""Queues a query for Spark, and reads its result back from the warehouse."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from catalog_store.catalog.formats.base import TableFormats
from catalog_store.catalog.store import tabulars
from catalog_store.data.job_kinds import QUERY, QueryParameters, StoredRows
from catalog_store.data.result_rows import read_rows
from catalog_store.formats.iceberg.schemas import read_columns
from catalog_store.jobs.service import enqueue, ensure_queue_room, new_job
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import NotFoundError
from catalog_store.model.limits import DEFAULT_JSON_ROWS
from catalog_store.model.names import TableName
from catalog_store.model.query import bind_query
from catalog_store.model.records import Job, Tenant
from catalog_store.model.tables import PointInTime
from catalog_store.model.types import Column
from catalog_store.resources import Resources
from catalog_store.rows.transport import arrow_schema


@dataclass(frozen=True, slots=True)
class QueryResult:
    columns: Sequence[Column]
    batches: Iterator[pa.RecordBatch]
    truncated: bool
    snapshot_id: int | None
    stats: Mapping[str, Any]


class Queries:
    def __init__(self, resources: Resources, formats: TableFormats) -> None:
        self._database = resources.database
        self._warehouse = resources.warehouse
        self._formats = formats
        self._settings = resources.settings

    def submit(
        self,
        scope: Scope,
        name: TableName,
        point: PointInTime,
        request: Mapping[str, Any],
        *,
        capped: bool,
        presentation: Mapping[str, Any],
    ) -> Job:
        """The snapshot is chosen now, however long the job then waits. `capped` results stop at the default limit."""
        table = self._formats.open(scope, name, Permission.READ)
        version = table.resolve(point)
        # Spark cannot open a table that has a type which we cannot carry, whichever columns are asked for.
        arrow_schema(version.schema.columns)
        bind_query(request, version.schema.columns)
        parameters = QueryParameters(
            query=request, snapshot_id=version.snapshot_id, schema_id=version.schema.schema_id, capped=capped
        )
        job = new_job(scope.caller, scope.tenant.id, table.tabular.id, QUERY)
        with self._database.write() as connection:
            ensure_queue_room(connection, job, self._settings)
            return enqueue(connection, replace(job, result=StoredRows(presentation=presentation)), parameters)

    def result(self, scope: Scope, job: Job, *, capped: bool) -> QueryResult:
        with self._database.read() as connection:
            tabular = tabulars.find_by_id(connection, scope, str(job.entry_id))
        if tabular is not None:
            # The caller may have lost the table since it asked.
            scope.require_on(Permission.READ, tabular)
        return self.stored_result(scope.tenant if tabular else None, job, capped=capped)

    def stored_result(self, tenant: Tenant | None, job: Job, *, capped: bool) -> QueryResult:
        """For a caller who may read it. No tenant means that the result has nowhere to be any more."""
        result = QUERY.result_of(job)
        if job.cleaned or tenant is None:
            raise NotFoundError("The query's result has expired: run the query again.")
        rows = (
            min(result["rows"], DEFAULT_JSON_ROWS)
            if (capped or result["capped"]) and not result["limited"]
            else result["rows"]
        )
        return QueryResult(
            columns=read_columns(result["columns"]),
            batches=read_rows(self._warehouse, tenant, result["files"], result["skip"], rows),
            truncated=rows < result["rows"],
            snapshot_id=result.get("snapshot_id"),
            stats=result["stats"],
        )
