"""Finds a `$regex` that is still being matched after its job. Java cannot interrupt one."""

import time
from collections import deque
from dataclasses import dataclass
from threading import Event

from engine.spark.session import BusyThread, Spark

# How long a cancelled job gets to end.
_GRACE_SECONDS = 5.0


@dataclass(frozen=True, slots=True)
class _Watched:
    stages: set[int]
    returned: Event
    due: float

    def may_own(self, thread: BusyThread) -> bool:
        if thread.stage is None:
            # Spark matches some rows while it plans, outside any task, and the handler then waits for it.
            return not self.returned.is_set()
        return thread.stage in self.stages


class PatternWatch:
    """Any thread may `add`, and one asks `has_runaway`."""

    def __init__(self, spark: Spark) -> None:
        self._spark = spark
        # The next that is due comes first.
        self._watched: deque[_Watched] = deque()

    def add(self, stages: set[int], returned: Event) -> None:
        """Watch a job with a pattern that has ended or was cancelled. `returned` is set once its handler has."""
        self._watched.append(_Watched(stages, returned, time.monotonic() + _GRACE_SECONDS))

    def has_runaway(self) -> bool:
        now = time.monotonic()
        if not self._is_due(now):
            return False
        busy = self._spark.busy_threads()
        while self._is_due(now):
            job = self._watched.popleft()
            own = [thread for thread in busy if job.may_own(thread)]
            if any(thread.is_matching for thread in own):
                return True
            if own:
                self.add(job.stages, job.returned)
        return False

    def _is_due(self, now: float) -> bool:
        return bool(self._watched) and self._watched[0].due <= now
