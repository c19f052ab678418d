"""The jobs that maintain a table."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

from catalog_store.data.job_kinds import WriteParameters
from catalog_store.jobs.kinds import (
    AnyJobKind,
    CommitResult,
    JobKind,
    JobTables,
    TableRead,
    TableWrite,
    writes_its_table,
)
from catalog_store.model.records import Job, Lane


class CompactionParameters(WriteParameters):
    strategy: str
    columns: Sequence[str]
    target_file_size_bytes: int
    min_files: int
    order: NotRequired[str]
    filter: NotRequired[object]
    verify: NotRequired[bool]
    # The most to rewrite. Only the scheduler gives it.
    budget_bytes: NotRequired[int]


class CompactionResult(CommitResult, total=False):
    files_before: int
    files_after: int
    bytes_before: int
    bytes_after: int
    rows: int | None
    files_rewritten: int
    files_written: int
    rows_rewritten: int
    delete_files_removed: int
    verified: bool
    skip_rate: Mapping[str, Mapping[str, float]]
    duration_ms: int


class DeduplicationParameters(WriteParameters, total=False):
    primary_key: Sequence[str]
    keep: str
    order_by: str


class DeduplicationResult(CommitResult, total=False):
    duplicates_removed: int
    files_rewritten: int


class VacuumParameters(TypedDict):
    retention_hours: float
    dry_run: NotRequired[bool]
    expected_preview_id: NotRequired[str]


class VacuumResult(CommitResult, total=False):
    dry_run: bool
    preview_id: str
    retention_hours: float
    snapshots_expired: int
    refs_expired: Sequence[str]
    files_scanned: int
    files_retained: int
    files_deleted: int
    files_remaining: int
    bytes_freed: int
    files_to_delete: Sequence[str]
    errors: Sequence[str]


class CheckpointParameters(WriteParameters, total=False):
    keep_versions: int | None
    keep_from_snapshot_id: int
    # Never true: a dry run is answered without a job.
    dry_run: bool


class CheckpointResult(CommitResult, total=False):
    manifests_before: int | None
    manifests_after: int | None
    metadata_files_deleted: int
    snapshots_expired: int
    oldest_snapshot_id: int | None


def _checkpoint_tables(job: Job, parameters: CheckpointParameters) -> JobTables:
    read = TableRead(job.entry_id, parameters.get("keep_from_snapshot_id"))
    return JobTables([read], [TableWrite(job.entry_id)])


COMPACT = JobKind(
    name="compact",
    lane=Lane.WRITE,
    parameters=CompactionParameters,
    result=CompactionResult,
    tables=writes_its_table,
    needs_spark=True,
    adds_rows=False,
)
DEDUPLICATE = JobKind(
    name="deduplicate",
    lane=Lane.WRITE,
    parameters=DeduplicationParameters,
    result=DeduplicationResult,
    tables=writes_its_table,
    needs_spark=True,
    adds_rows=False,
)
VACUUM = JobKind(
    name="vacuum",
    # It changes nothing that a write depends on, so it does not take a writer's turn.
    lane=Lane.QUERY,
    parameters=VacuumParameters,
    result=VacuumResult,
    tables=writes_its_table,
    needs_spark=False,
    adds_rows=False,
)
CHECKPOINT = JobKind(
    name="checkpoint",
    lane=Lane.WRITE,
    parameters=CheckpointParameters,
    result=CheckpointResult,
    tables=_checkpoint_tables,
    needs_spark=True,
    adds_rows=False,
)

KINDS: Sequence[AnyJobKind] = (COMPACT, DEDUPLICATE, VACUUM, CHECKPOINT)
