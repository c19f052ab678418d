"""Lets the small works of many jobs share one Spark job, whose fixed cost is far above that of each."""

import pickle
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import Any, TypeVar

import structlog

from catalog_store.formats.base import NeedsSparkError
from catalog_store.model.records import new_id
from engine.spark.session import Spark
from engine.spark.tasks import WORK_MODULES, Declined, run_works

T = TypeVar("T")

POOL = "shared"
# While one Spark job runs, the next can start with the works that have come since.
_SPARK_JOBS_AT_ONCE = 2
# A task costs about as much as a few works do.
_WORKS_PER_TASK = 16
# While a Spark job runs, the next waits this long at most for enough works to fill a task.
_GATHERING_SECONDS = 0.25
_POLL_SECONDS = 0.01

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class _Waiting:
    work: bytes
    outcome: Future[bytes] = field(default_factory=Future)


class SharedSparkJobs:
    """A work is a function that can be pickled. It runs in an executor's Python, perhaps more than once."""

    def __init__(self, spark: Spark) -> None:
        self._spark = spark
        self._waiting: SimpleQueue[_Waiting] = SimpleQueue()
        self._gathering = Lock()
        self._running: set[str] = set()
        # Whether the executors can run works. It has no result until they have been tried.
        self.is_available: Future[bool] = Future()

    def start(self) -> None:
        Thread(target=self._try_executors, daemon=True).start()
        for _ in range(_SPARK_JOBS_AT_ONCE):
            Thread(target=self._serve, daemon=True).start()

    def run(self, work: Callable[[], T]) -> T:
        """Run a work beside whichever others are waiting. If it fails in any way, raise `NeedsSparkError`."""
        waiting = _Waiting(pickle.dumps(work, pickle.HIGHEST_PROTOCOL))
        self._waiting.put(waiting)
        return _result(waiting)

    def run_alone(self, work: Callable[[], T], group: str, pool: str) -> T:
        """`run` for a work that is too large to keep others waiting for it, as a Spark job of this group."""
        if not self.is_available.result():
            raise NeedsSparkError("The executors cannot run Python.")
        waiting = _Waiting(pickle.dumps(work, pickle.HIGHEST_PROTOCOL))
        self._submit([waiting], group, pool)
        return _result(waiting)

    def _try_executors(self) -> None:
        try:
            self._spark.ship_code()
            self._spark.map_in_tasks(_import_all, [WORK_MODULES], new_id(), POOL)
        except Exception as error:
            self.is_available.set_result(False)
            if self._spark.alive:
                log.warning(
                    "executors cannot run Python, so no work shares a Spark job", cause=_described(error)
                )
        else:
            self.is_available.set_result(True)

    def _serve(self) -> None:
        while True:
            group = f"shared_{new_id()}"
            with self._gathering:
                gathered = self._gather()
                self._running.add(group)
            self._submit(gathered, group, POOL)
            self._running.discard(group)

    def _gather(self) -> list[_Waiting]:
        gathered = [self._waiting.get()]
        deadline = time.monotonic() + _GATHERING_SECONDS
        while self._running and self._waiting.qsize() + 1 < _WORKS_PER_TASK and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        with suppress(Empty):
            while True:
                gathered.append(self._waiting.get_nowait())
        return gathered

    def _submit(self, gathered: Sequence[_Waiting], group: str, pool: str) -> None:
        count = -(-len(gathered) // _WORKS_PER_TASK)
        shares = [gathered[start::count] for start in range(count)]
        try:
            results = self._spark.map_in_tasks(
                run_works, [[one.work for one in s] for s in shares], group, pool
            )
        except Exception as error:
            self._narrow_down(gathered, error, group, pool)
            return
        for share, outcomes in zip(shares, results, strict=True):
            for waiting, outcome in zip(share, outcomes, strict=True):
                waiting.outcome.set_result(outcome)

    def _narrow_down(self, gathered: Sequence[_Waiting], error: Exception, group: str, pool: str) -> None:
        """Find the work that brought its Python down, so that the others still get done."""
        if not self._spark.survives(0.2):
            for waiting in gathered:
                waiting.outcome.set_exception(error)
        elif half := len(gathered) // 2:
            self._submit(gathered[:half], group, pool)
            self._submit(gathered[half:], group, pool)
        else:
            gathered[0].outcome.set_result(pickle.dumps(Declined("Its task failed.", _described(error))))


def _described(error: Exception) -> str:
    """A Java error asks the JVM for its text, which may be unable to answer."""
    try:
        return str(error)[:2000]
    except Exception:
        return type(error).__name__


def _import_all(names: Sequence[str]) -> None:
    for name in names:
        import_module(name)


def _result(waiting: _Waiting) -> Any:
    result = pickle.loads(waiting.outcome.result())
    if not isinstance(result, Declined):
        return result
    if result.fault:
        log.warning("an Arrow task failed, so Spark's own writer tries", cause=result.reason, at=result.fault)
    raise NeedsSparkError(result.reason)
