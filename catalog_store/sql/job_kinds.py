"""The jobs that run a query in SQL, and that find a view's columns."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from catalog_store.data.job_kinds import StoredRows
from catalog_store.jobs.kinds import AnyJobKind, JobKind, JobResult, JobTables, TableRead
from catalog_store.model.records import Job, Lane
from catalog_store.model.restrictions import Restriction


class PinnedTable(TypedDict):
    id: str
    # As it was named when the query was checked.
    name: str
    snapshot_id: int | None
    schema_id: int
    restrictions: Sequence[Restriction]
    # A filter that all the rows pass which the query can use.
    wanted: Mapping[str, Any]


class QueryTexts(TypedDict):
    # As the user wrote it, which serves only to place an error, and as it was generated from the checked tree.
    text: str
    sql: str


class SqlParameters(QueryTexts):
    parameters: Mapping[str, Any]
    # The job's token reaches these. `sql` names each by its position.
    reads: Sequence[PinnedTable]
    # Whether a query with no limit stops at the default, and whether it has a limit.
    capped: bool
    limited: bool


class SqlResult(StoredRows, total=False):
    # By table name.
    snapshots: Mapping[str, int | None]
    # The ids of the tables and views that the query names.
    named: Sequence[str]


class DescribedQuery(QueryTexts):
    # The view's.
    name: str
    # The Iceberg schema of each table that `sql` names by its position.
    tables: Sequence[Any]


class DescribeParameters(TypedDict):
    queries: Sequence[DescribedQuery]


class DescribeResult(JobResult, total=False):
    # An Iceberg schema for each query.
    schemas: Sequence[Any]


def _tables(_job: Job, parameters: SqlParameters) -> JobTables:
    return JobTables([TableRead(table["id"], table["snapshot_id"]) for table in parameters["reads"]])


SQL = JobKind(
    name="sql",
    lane=Lane.QUERY,
    parameters=SqlParameters,
    result=SqlResult,
    tables=_tables,
    needs_spark=True,
    adds_rows=False,
)
DESCRIBE = JobKind(
    name="describe",
    lane=Lane.QUERY,
    parameters=DescribeParameters,
    result=DescribeResult,
    tables=lambda _job, _parameters: JobTables(),
    needs_spark=True,
    adds_rows=False,
)

KINDS: Sequence[AnyJobKind] = (SQL, DESCRIBE)
