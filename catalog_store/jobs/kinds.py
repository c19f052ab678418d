"""What a kind of job is. Each feature declares its own in `job_kinds.py`, and `services.py` lists them all."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypedDict, TypeVar, cast

from catalog_store.model.errors import LakewardError
from catalog_store.model.records import Job, JobState, Lane

P = TypeVar("P", bound=Mapping[str, object])
R = TypeVar("R", bound=Mapping[str, object])

# In place of a table's id, for a job that chooses its tables as it runs.
ANY_TABLE = None


@dataclass(frozen=True, slots=True)
class TableRead:
    """A job reads the table as it has been since the job was queued, and from this snapshot or time on."""

    table_id: str | None
    snapshot_id: int | None = None
    as_of_ms: int | None = None


@dataclass(frozen=True, slots=True)
class TableWrite:
    """A job writes to the table. `paths` are existing files that it is going to add or load."""

    table_id: str | None
    paths: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class JobTables:
    reads: Sequence[TableRead] = ()
    writes: Sequence[TableWrite] = ()


class NoParameters(TypedDict):
    pass


class JobResult(TypedDict, total=False):
    """No key of a result is required, since it is put together from what the job notes, commits and returns."""

    retries: int


class CommitResult(JobResult, total=False):
    snapshot_id: int | None


@dataclass(frozen=True, eq=False, kw_only=True)
class JobKind(Generic[P, R]):
    """Its name and the keys of its parameters and result are stored, so a key that is added is never required."""

    name: str
    lane: Lane
    parameters: type[P]
    result: type[R]
    # The tables that a job reads and writes. Vacuum keeps what these need until the job ends.
    tables: Callable[[Job, P], JobTables]
    needs_spark: bool
    # Only these are held to a tenant's `max_bytes`. The others may add delete files, or files that compress less well.
    adds_rows: bool
    # Completes "The job was cancelled, and …".
    when_cancelled: str = "changed nothing"
    # False for a job that only waits for others, which no worker claims.
    has_handler: bool = True

    def result_of(self, job: Job) -> R:
        """Return a finished job's result, or raise its error."""
        return cast(R, result_of(job))


AnyJobKind = JobKind[Any, Any]


class JobKinds:
    """The kinds that this release knows. The database may also hold jobs that a later one has queued."""

    def __init__(self, kinds: Iterable[AnyJobKind]) -> None:
        self._by_name: dict[str, AnyJobKind] = {}
        for kind in kinds:
            if kind.name in self._by_name:
                raise ValueError(f"Two kinds of job are called {kind.name!r}.")
            self._by_name[kind.name] = kind

    def __iter__(self) -> Iterator[AnyJobKind]:
        return iter(self._by_name.values())

    def of(self, job: Job) -> AnyJobKind | None:
        return self._by_name.get(job.kind)

    def adds_rows(self, job: Job) -> bool:
        kind = self.of(job)
        return kind is None or kind.adds_rows


def ensure_one_each(what: str, wanted: Iterable[AnyJobKind], given: Iterable[AnyJobKind]) -> None:
    """Stop a process as it starts unless its list has one handler, or presenter, for each kind and no more."""
    surplus = [kind.name for kind in given]
    for kind in wanted:
        if kind.name not in surplus:
            raise ValueError(f"The job kind {kind.name!r} has no {what}.")
        surplus.remove(kind.name)
    if surplus:
        raise ValueError(f"The {what} of {surplus[0]!r} is listed twice, or its kind does not belong here.")


def result_of(job: Job) -> Mapping[str, Any]:
    """Return a finished job's result, or raise its error."""
    if job.state != JobState.SUCCEEDED:
        raise LakewardError.from_record({**(job.error or {}), "job_id": job.id})
    return job.result or {}


def writes_its_table(job: Job, _parameters: object) -> JobTables:
    """List the tables of a job that starts from its table's current snapshot, and commits to it."""
    return JobTables([TableRead(job.entry_id)], [TableWrite(job.entry_id)])
