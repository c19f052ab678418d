"""The jobs of change capture: one table's flush, and a caller's request to flush a whole tenant."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

from catalog_store.jobs.kinds import (
    AnyJobKind,
    CommitResult,
    JobKind,
    JobResult,
    JobTables,
    NoParameters,
    writes_its_table,
)
from catalog_store.model.records import Lane


class TableFlushParameters(TypedDict):
    stream_id: str
    positions: Sequence[int]
    # How many of the events at those positions it takes. By default, all.
    events: NotRequired[int]


class MarkerParameters(TypedDict):
    stream_id: str
    position: int


class TableFlushResult(CommitResult, total=False):
    bytes_written: int


class FlushRequestResult(JobResult, total=False):
    success: bool
    batches_flushed: int
    events_flushed: int
    dead_letters: int
    bytes_written: int
    duration_ms: int
    errors: Sequence[Mapping[str, str]]


TABLE_FLUSH = JobKind(
    name="capture",
    lane=Lane.WRITE,
    parameters=TableFlushParameters,
    result=TableFlushResult,
    tables=writes_its_table,
    needs_spark=True,
    adds_rows=True,
    when_cancelled="its events stay in the buffer. The table keeps any columns that it has added",
)
# Carries out the marker at the head of a table's backlog. See `model.shapes`.
MARKER = JobKind(
    name="mirror",
    lane=Lane.WRITE,
    parameters=MarkerParameters,
    result=TableFlushResult,
    tables=writes_its_table,
    needs_spark=True,
    adds_rows=True,
    when_cancelled="will be tried again",
)
# The scheduler ends it. In a worker it would hold a slot that the flushes themselves need.
FLUSH_REQUEST = JobKind(
    name="flush",
    lane=Lane.WRITE,
    parameters=NoParameters,
    result=FlushRequestResult,
    tables=lambda _job, _parameters: JobTables(),
    needs_spark=False,
    adds_rows=False,
    when_cancelled="no longer waits: what has been flushed stays in its tables, and the rest follows as usual",
    has_handler=False,
)

KINDS: Sequence[AnyJobKind] = (TABLE_FLUSH, MARKER, FLUSH_REQUEST)
