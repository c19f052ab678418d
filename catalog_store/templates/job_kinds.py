"""The job that brings a template's tenants up to one of its versions."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

from catalog_store.jobs.kinds import ANY_TABLE, AnyJobKind, JobKind, JobResult, JobTables, TableWrite
from catalog_store.model.records import Lane


class RolloutParameters(TypedDict):
    version: int
    dry_run: bool
    migrate: bool
    # None is all of the template's.
    tenant_ids: Sequence[str] | None
    # The dry run that it is held to.
    preview_job_id: NotRequired[str | None]


class RolloutResult(JobResult, total=False):
    template: str
    version: int
    dry_run: bool
    preview_id: str
    counts: Mapping[str, int]


# A table whose rows must be rewritten gets a `migrate` job of its own.
ROLLOUT = JobKind(
    name="rollout",
    lane=Lane.CATALOG,
    parameters=RolloutParameters,
    result=RolloutResult,
    tables=lambda _job, _parameters: JobTables(writes=[TableWrite(ANY_TABLE)]),
    needs_spark=False,
    adds_rows=False,
    when_cancelled="keeps what its report lists",
)

KINDS: Sequence[AnyJobKind] = (ROLLOUT,)
