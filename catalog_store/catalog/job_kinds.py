"""The job that deletes a dropped table, view or tenant for good."""

from collections.abc import Sequence

from catalog_store.jobs.kinds import AnyJobKind, JobKind, JobResult, JobTables, NoParameters, TableWrite
from catalog_store.model.records import Job, Lane


class PurgeResult(JobResult, total=False):
    files_deleted: bool


def _purge_tables(job: Job, _parameters: NoParameters) -> JobTables:
    # A tenant's purge has the tenant's id in place of a table's.
    return JobTables(writes=[TableWrite(job.entry_id)] if job.tenant_id else [])


PURGE = JobKind(
    name="purge",
    lane=Lane.WRITE,
    parameters=NoParameters,
    result=PurgeResult,
    tables=_purge_tables,
    needs_spark=False,
    adds_rows=False,
)

KINDS: Sequence[AnyJobKind] = (PURGE,)
