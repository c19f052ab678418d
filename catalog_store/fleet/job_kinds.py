"""The job that queries one table in many tenants."""

from collections.abc import Mapping, Sequence
from typing import Any, Required, TypedDict

from catalog_store.data.job_kinds import StoredRows
from catalog_store.jobs.kinds import ANY_TABLE, AnyJobKind, JobKind, JobTables, TableRead, TableWrite
from catalog_store.model.records import Job, Lane


class TargetTable(TypedDict):
    namespace: Sequence[str]
    table: str


class FleetQueryParameters(TargetTable, total=False):
    capped: Required[bool]
    tenants: Sequence[str] | None
    as_of_ms: int | None
    into: TargetTable | None
    # Whether the table of `into` was made for this job.
    created: bool
    filter: object
    select: Sequence[str]
    group_by: Sequence[str]
    aggregate: Mapping[str, Any]
    sort: Sequence[str]
    limit: int | None
    offset: int | None


class FleetQueryResult(StoredRows, total=False):
    skipped: Sequence[Mapping[str, str]]
    missing_columns: Sequence[Mapping[str, Any]]
    # The id of the tenant whose folder has the rows.
    stored_in: str
    # With `into`, these take the rows' place.
    tenant: str
    namespace: Sequence[str]
    table: str
    rows_written: int


def _fleet_tables(job: Job, parameters: FleetQueryParameters) -> JobTables:
    read = TableRead(ANY_TABLE, as_of_ms=parameters.get("as_of_ms"))
    return JobTables([read], [TableWrite(job.entry_id)] if parameters.get("into") else [])


FLEET_QUERY = JobKind(
    name="fleet_query",
    lane=Lane.FLEET,
    parameters=FleetQueryParameters,
    result=FleetQueryResult,
    tables=_fleet_tables,
    needs_spark=True,
    adds_rows=True,
)

KINDS: Sequence[AnyJobKind] = (FLEET_QUERY,)
