"""The job that works out what some commits changed."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from catalog_store.jobs.kinds import AnyJobKind, JobKind, JobResult, JobTables, TableRead
from catalog_store.model.records import Job, Lane


class ChangesParameters(TypedDict):
    # The fields of each `Step`.
    steps: Sequence[Mapping[str, Any]]
    oldest_snapshot_id: int


class ChangesPart(TypedDict):
    # Each file's location and rows.
    files: Sequence[tuple[str, int]]
    # Each step's key, and its changes by operation.
    steps: Sequence[tuple[str, Sequence[int]]]


class ChangesResult(JobResult, total=False):
    # The `FeedRequest` that waits for the job.
    reading: Mapping[str, Any]
    parts: Sequence[ChangesPart]


def _changes_tables(job: Job, parameters: ChangesParameters) -> JobTables:
    return JobTables([TableRead(job.entry_id, parameters["oldest_snapshot_id"])])


CHANGES = JobKind(
    name="changes",
    lane=Lane.QUERY,
    parameters=ChangesParameters,
    result=ChangesResult,
    tables=_changes_tables,
    needs_spark=True,
    adds_rows=False,
)

KINDS: Sequence[AnyJobKind] = (CHANGES,)
