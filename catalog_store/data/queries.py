"""Answers a query: from metadata, with an earlier result, or by a job on Spark."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from catalog_store.catalog.audit import AuditLog
from catalog_store.catalog.formats.base import TableFormats
from catalog_store.catalog.store import tabulars
from catalog_store.catalog.tabulars import Tabulars
from catalog_store.data.job_kinds import QUERY, RESTRICTED_QUERY, QueryParameters, StoredRows
from catalog_store.data.pinning import PinnedRead, pin
from catalog_store.data.result_rows import read_rows, read_small_rows
from catalog_store.formats.iceberg.schemas import read_columns, write_new_schema
from catalog_store.jobs.kinds import AnyJobKind
from catalog_store.jobs.reuse import reused_result
from catalog_store.jobs.service import enqueue, ensure_queue_room, new_job
from catalog_store.jobs.store import jobs
from catalog_store.model import exact_json
from catalog_store.model.access import Permission, Scope
from catalog_store.model.clock import HOUR_MS, now_ms
from catalog_store.model.errors import ForbiddenError, NotFoundError
from catalog_store.model.filters import EVERYTHING
from catalog_store.model.limits import DEFAULT_JSON_ROWS
from catalog_store.model.names import TableName
from catalog_store.model.query import Query, bind_query
from catalog_store.model.records import Job, JobState, Kind, Tenant
from catalog_store.model.tables import PointInTime
from catalog_store.model.types import Column
from catalog_store.resources import Resources
from catalog_store.rows.transport import arrow_schema

_EXPIRED = "The query's result has expired: run the query again."


@dataclass(frozen=True, slots=True)
class QueryOptions:
    # Whether a query with no limit stops at the default.
    capped: bool
    presentation: Mapping[str, Any]
    # Whether Spark must run it, even if its answer is known.
    fresh: bool = False


@dataclass(frozen=True, slots=True)
class QueryResult:
    columns: Sequence[Column]
    batches: Iterator[pa.RecordBatch]
    truncated: bool
    snapshot_id: int | None
    stats: Mapping[str, Any]


class Queries:
    def __init__(
        self, resources: Resources, finder: Tabulars, formats: TableFormats, audit_log: AuditLog
    ) -> None:
        self._database = resources.database
        self._warehouse = resources.warehouse
        self._settings = resources.settings
        self._bells = resources.bells
        self._tabulars = finder
        self._formats = formats
        self._audit_log = audit_log

    def submit(
        self,
        scope: Scope,
        name: TableName,
        point: PointInTime,
        request: Mapping[str, Any],
        options: QueryOptions,
    ) -> Job:
        """The snapshot is chosen now, however long the job then waits."""
        read = pin(self._formats, scope, self._tabulars.find_seen(scope, name, Kind.TABLE), point)
        tabular = read.table.tabular
        version = read.version
        query = bind_query(request, read.columns)
        # Refuses a column that no result can carry.
        arrow_schema(query.columns)
        self._audit_log.note_read(scope, tabular, "query")
        job = new_job(
            scope.caller, scope.tenant.id, tabular.id, RESTRICTED_QUERY if read.restrictions else QUERY
        )
        job = replace(job, result=opening_result([read], options) | {"snapshot_id": version.snapshot_id})
        if _only_counts(query) and (counted := count_from_metadata(job, read, query.columns, options)):
            return counted
        parameters = QueryParameters(
            query=request,
            snapshot_id=version.snapshot_id,
            schema_id=version.schema.schema_id,
            capped=options.capped,
        )
        if read.restrictions:
            parameters["restrictions"] = read.restrictions
        return self.start(job, parameters, None if options.fresh else reuse_key(QUERY, parameters, [read]))

    def start(self, job: Job, parameters: Mapping[str, Any], key: str | None) -> Job:
        """Queue a job, or return it finished if one with the same key has left its result."""
        if key is not None:
            # Only in the first half of its life, so that it is not deleted while it is being sent.
            since = now_ms() - int(self._settings.result_hours * HOUR_MS / 2)
            with self._database.read() as connection:
                earlier = jobs.find_reusable(connection, key, finished_since=since)
            if earlier is not None:
                return replace(job, state=JobState.SUCCEEDED, result=reused_result(earlier, job))
        with self._database.write() as connection:
            ensure_queue_room(connection, job, self._settings)
            job = enqueue(connection, replace(job, reuse_key=key), parameters)
        self._bells.queued.ring(job.id)
        return job

    def result(self, scope: Scope, job: Job, table_ids: Sequence[str], *, capped: bool) -> QueryResult:
        """The caller may not be the one who asked, or may have lost some of its rights since."""
        scope.require_somewhere(Permission.READ)
        if not table_ids and job.owner != scope.caller.key:
            scope.require(Permission.READ)
        with self._database.read() as connection:
            found = tabulars.find_by_ids(connection, scope, table_ids)
        applied = QUERY.result_of(job).get("restricted_by", {})
        for tabular in found:
            restrictions = scope.restrictions_on(tabular)
            if (
                restrictions
                and tabular.kind == Kind.TABLE
                and _digest(restrictions) != applied.get(tabular.id)
            ):
                raise ForbiddenError(f"Your restriction on {tabular.name} has changed: run the query again.")
        is_whole = len(found) == len(set(table_ids))
        return self.stored_result(scope.tenant if is_whole else None, job, capped=capped)

    def stored_result(self, tenant: Tenant | None, job: Job, *, capped: bool) -> QueryResult:
        """For a caller who may read it. No tenant means that the result has nowhere to be any more."""
        result = QUERY.result_of(job)
        if job.cleaned or tenant is None:
            raise NotFoundError(_EXPIRED)
        rows = (
            min(result["rows"], DEFAULT_JSON_ROWS)
            if (capped or result["capped"]) and not result["limited"]
            else result["rows"]
        )
        columns = read_columns(result["columns"])
        return QueryResult(
            columns=columns,
            batches=self._batches(tenant, result, columns, rows),
            truncated=rows < result["rows"],
            snapshot_id=result.get("snapshot_id"),
            stats=result["stats"],
        )

    def _batches(
        self, tenant: Tenant, result: StoredRows, columns: Sequence[Column], rows: int
    ) -> Iterator[pa.RecordBatch]:
        if "count" in result:
            return iter([pa.record_batch({column.name: [result["count"]] for column in columns})])
        if "rows_of" not in result:
            return read_rows(self._warehouse, tenant, result["files"], result["skip"], rows)
        with self._database.read() as connection:
            content = jobs.read_input(connection, result["rows_of"])
        if content is None:
            raise NotFoundError(_EXPIRED)
        return read_small_rows(content, result["skip"], rows)


def opening_result(reads: Sequence[PinnedRead], options: QueryOptions) -> StoredRows:
    """Return what is known of a result before its job runs."""
    restricted_by = {read.table.tabular.id: _digest(read.restrictions) for read in reads if read.restrictions}
    return StoredRows(presentation=options.presentation, restricted_by=restricted_by)


def reuse_key(kind: AnyJobKind, query: Mapping[str, Any], reads: Sequence[PinnedRead]) -> str:
    """`query` must hold all that the result depends on, besides the tables' rows."""
    return _digest([kind.name, query, *(repr(read.identity()) for read in reads)])


def count_from_metadata(
    job: Job, read: PinnedRead, columns: Sequence[Column], options: QueryOptions
) -> Job | None:
    """Return the job finished, with the table's count of rows in each column. None if only Spark can count."""
    if options.fresh or (rows := read.counted_rows()) is None:
        return None
    result = StoredRows(
        count=rows,
        rows=1,
        capped=False,
        limited=True,
        columns=write_new_schema(columns),
        stats={"files_total": read.files_total()} | ({} if read.restrictions else {"files_scanned": 0}),
    )
    return replace(job, state=JobState.SUCCEEDED, result={**(job.result or {}), **result})


def _only_counts(query: Query) -> bool:
    return query.counts_only and query.filter == EVERYTHING and query.limit != 0 and not query.offset


def _digest(value: object) -> str:
    return hashlib.sha256(exact_json.dumps(value)).hexdigest()
