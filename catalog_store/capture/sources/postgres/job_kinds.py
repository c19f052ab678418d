"""The jobs of a source: two scans of its tables, which its reader starts, and two that the operator waits for."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from catalog_store.jobs.kinds import AnyJobKind, JobKind, JobResult, JobTables
from catalog_store.model.records import Job, Lane


class SourceParameters(TypedDict):
    source_id: str


class ScanParameters(SourceParameters):
    # The name of an exported snapshot, which lasts while the reader does, and its position in the stream.
    snapshot: str
    lsn: int


class CopyParameters(ScanParameters):
    copy_ids: Sequence[str]
    # That of every copied row.
    sequence: int


class ChecksumParameters(ScanParameters):
    table_ids: Sequence[str]


class ScanResult(JobResult, total=False):
    rows: int


class SyncResult(JobResult, total=False):
    complete: bool
    behind: Sequence[Mapping[str, Any]]
    unrouted_rows: int
    dead_letters: int
    orphaned: Sequence[Mapping[str, Any]]


class VerifyResult(JobResult, total=False):
    matches: bool
    differences: Sequence[Mapping[str, Any]]
    difference_count: int
    tables_compared: int
    rows_compared: int
    unrouted_rows: int
    orphaned: Sequence[Mapping[str, Any]]


def _no_tables(_job: Job, _parameters: object) -> JobTables:
    """Only the tenants' own jobs touch their tables."""
    return JobTables()


COPY = JobKind(
    name="source_copy",
    lane=Lane.SOURCE,
    parameters=CopyParameters,
    result=ScanResult,
    tables=_no_tables,
    needs_spark=True,
    adds_rows=False,
    when_cancelled="the tables that it had not finished will be copied again, unless the source is paused",
)
CHECKSUM = JobKind(
    name="source_checksum",
    lane=Lane.SOURCE,
    parameters=ChecksumParameters,
    result=ScanResult,
    tables=_no_tables,
    needs_spark=True,
    adds_rows=False,
)
# The reader ends these two. In a worker they would hold a slot for as long as a copy takes.
SYNC = JobKind(
    name="source_sync",
    lane=Lane.CATALOG,
    parameters=SourceParameters,
    result=SyncResult,
    tables=_no_tables,
    needs_spark=False,
    adds_rows=False,
    when_cancelled="no longer waits: the source goes on as usual",
    has_handler=False,
)
VERIFY = JobKind(
    name="source_verify",
    lane=Lane.CATALOG,
    parameters=SourceParameters,
    result=VerifyResult,
    tables=_no_tables,
    needs_spark=False,
    adds_rows=False,
    has_handler=False,
)

KINDS: Sequence[AnyJobKind] = (COPY, CHECKSUM, SYNC, VERIFY)
