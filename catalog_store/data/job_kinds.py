"""The jobs that query a table or change its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NotRequired, TypedDict

from catalog_store.jobs.kinds import (
    AnyJobKind,
    CommitResult,
    JobKind,
    JobResult,
    JobTables,
    TableRead,
    TableWrite,
)
from catalog_store.model.records import Job, Lane
from catalog_store.model.restrictions import Restriction


class QueryParameters(TypedDict):
    query: Mapping[str, Any]
    snapshot_id: int | None
    schema_id: int
    # Whether a query with no limit stops at the default.
    capped: bool
    restrictions: NotRequired[Sequence[Restriction]]


class StoredRows(JobResult, total=False):
    """Where a job left its rows, and how they were asked for."""

    presentation: Mapping[str, Any]
    columns: Any
    # One of these three: Parquet files, the job under which the database has them, or each column's one value.
    files: Sequence[str]
    rows_of: str
    count: int
    skip: int
    rows: int
    capped: bool
    limited: bool
    stats: Mapping[str, Any]
    snapshot_id: int | None
    # By table id, a digest of the restrictions that were applied.
    restricted_by: Mapping[str, str]


class WriteConditions(TypedDict, total=False):
    ref: str
    # None is a table that has no snapshot yet.
    expected_snapshot_id: int | None


class WriteParameters(WriteConditions, total=False):
    # The schema that the request was checked against, which `Writes.submit` adds.
    schema_id: int


class LoadParameters(WriteParameters):
    mode: str
    filter: NotRequired[object]
    # The columns to add first.
    add: NotRequired[Sequence[Mapping[str, str]]]


class UploadParameters(LoadParameters):
    given: Sequence[str]
    omitted: NotRequired[Sequence[int]]
    # Whether the table was made for this job.
    created: bool
    # Whether its rows wait in the database, and not in a private table.
    small: NotRequired[bool]


class AddFilesParameters(LoadParameters):
    paths: Sequence[str]


class ImportParameters(AddFilesParameters):
    format: str
    options: NotRequired[Mapping[str, Any]]


class RowChangeParameters(WriteParameters):
    filter: object
    set: NotRequired[Mapping[str, Any]]


class MigrationParameters(WriteParameters):
    change: Mapping[str, Any]


class WriteResult(CommitResult, total=False):
    rows_written: int
    rows_deleted: int
    rows_updated: int
    files_added: int


class MigrationResult(CommitResult, total=False):
    compatible: bool
    breaking: Sequence[Mapping[str, str]]
    columns: Sequence[Mapping[str, Any]]


def _query_tables(job: Job, parameters: QueryParameters) -> JobTables:
    return JobTables([TableRead(job.entry_id, parameters["snapshot_id"])])


def _write_tables(job: Job, parameters: WriteParameters, paths: Sequence[str] = ()) -> JobTables:
    read = TableRead(job.entry_id, parameters.get("expected_snapshot_id"))
    return JobTables([read], [TableWrite(job.entry_id, paths)])


def _file_tables(job: Job, parameters: AddFilesParameters) -> JobTables:
    return _write_tables(job, parameters, parameters["paths"])


QUERY = JobKind(
    name="query",
    lane=Lane.QUERY,
    parameters=QueryParameters,
    result=StoredRows,
    tables=_query_tables,
    needs_spark=True,
    adds_rows=False,
)
# A kind of its own, so that a worker which knows no restrictions does not run it without them.
RESTRICTED_QUERY = replace(QUERY, name="restricted_query")
# By an upload's mode, which is also its job's kind.
UPLOADS = {
    mode: JobKind(
        name=mode,
        lane=Lane.WRITE,
        parameters=UploadParameters,
        result=WriteResult,
        tables=_write_tables,
        needs_spark=True,
        adds_rows=True,
    )
    for mode in ("append", "overwrite", "upsert")
}
IMPORT = JobKind(
    name="import",
    lane=Lane.WRITE,
    parameters=ImportParameters,
    result=WriteResult,
    tables=_file_tables,
    needs_spark=True,
    adds_rows=True,
)
ADD_FILES = JobKind(
    name="files",
    lane=Lane.WRITE,
    parameters=AddFilesParameters,
    result=WriteResult,
    tables=_file_tables,
    needs_spark=True,
    adds_rows=True,
)
DELETE = JobKind(
    name="delete",
    lane=Lane.WRITE,
    parameters=RowChangeParameters,
    result=WriteResult,
    tables=_write_tables,
    needs_spark=True,
    adds_rows=False,
)
UPDATE = JobKind(
    name="update",
    lane=Lane.WRITE,
    parameters=RowChangeParameters,
    result=WriteResult,
    tables=_write_tables,
    needs_spark=True,
    adds_rows=True,
)
MIGRATE = JobKind(
    name="migrate",
    lane=Lane.WRITE,
    parameters=MigrationParameters,
    result=MigrationResult,
    tables=_write_tables,
    needs_spark=True,
    adds_rows=True,
)

KINDS: Sequence[AnyJobKind] = (
    QUERY,
    RESTRICTED_QUERY,
    *UPLOADS.values(),
    IMPORT,
    ADD_FILES,
    DELETE,
    UPDATE,
    MIGRATE,
)
