"""The job that runs a query in SQL."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from catalog_store.data.job_kinds import StoredRows
from catalog_store.jobs.kinds import AnyJobKind, JobKind, JobTables, TableRead
from catalog_store.model.records import Job, Lane


class PinnedTable(TypedDict):
    id: str
    # As it was named when the query was checked.
    name: str
    snapshot_id: int | None
    schema_id: int


class SqlParameters(TypedDict):
    # As the user wrote it, which serves only to place an error, and as it was generated from the checked tree.
    text: str
    sql: str
    parameters: Mapping[str, Any]
    # The job's token reaches these. `sql` names each by its position.
    reads: Sequence[PinnedTable]
    # Whether a query with no limit stops at the default, and whether it has a limit.
    capped: bool
    limited: bool


class SqlResult(StoredRows, total=False):
    reads: Sequence[PinnedTable]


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

KINDS: Sequence[AnyJobKind] = (SQL,)
