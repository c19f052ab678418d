"""What runs a kind of job. `engine/jobs` has the two lists of handlers, one for each of a worker's processes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from threading import Event
from typing import Generic, TypeVar, cast

from catalog_store.jobs.kinds import AnyJobKind, CommitResult, JobKind, JobKinds, P, R, ensure_one_each
from catalog_store.jobs.queue import Claim
from catalog_store.model.records import Lane
from catalog_store.services import Catalog


class BaseJobContext:
    """What a job works with, apart from Spark."""

    def __init__(self, catalog: Catalog, claim: Claim) -> None:
        self.catalog = catalog
        self.claim = claim
        # Whether it waits out an outage. A query is better refused soon, as it is cheap to ask again.
        self.is_patient = claim.job.lane == Lane.WRITE
        # From 0 to 1, for work that Spark does not see.
        self.progress = 0.0
        # Set once the job is cancelled or has lost its lease, for work that Spark cannot interrupt.
        self.stopped = Event()

    def report_progress(self, progress: float) -> None:
        self.progress = progress


C = TypeVar("C", bound=BaseJobContext)


@dataclass(frozen=True)
class Handler(Generic[C]):
    kind: AnyJobKind
    run: Callable[[C], Mapping[str, object]]


def handler(kind: JobKind[P, R], run: Callable[[C, P], R | CommitResult]) -> Handler[C]:
    """Pair a kind with its function, which may return only its commit if it has noted the rest of its result."""
    return Handler(kind, lambda context: run(context, cast(P, context.claim.parameters)))


class Handlers(Generic[C]):
    """One process's handlers, which must cover the kinds that need Spark, or else all those that do not."""

    def __init__(self, handlers: Sequence[Handler[C]], kinds: JobKinds, *, with_spark: bool) -> None:
        wanted = (kind for kind in kinds if kind.has_handler and kind.needs_spark == with_spark)
        ensure_one_each("handler", wanted, (one.kind for one in handlers))
        self._by_name = {one.kind.name: one for one in handlers}

    def kinds_by_lane(self) -> dict[Lane, list[str]]:
        lanes: dict[Lane, list[str]] = {}
        for name, one in self._by_name.items():
            lanes.setdefault(one.kind.lane, []).append(name)
        return lanes

    def run(self, context: C) -> Mapping[str, object]:
        return self._by_name[context.claim.job.kind].run(context)
