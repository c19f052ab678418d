"""Finds a `$regex`, or a function of a user's SQL, that still runs after its job. Java cannot interrupt one."""

import time
from collections import deque
from dataclasses import dataclass, replace
from threading import Event

from engine.spark.session import BusyThread, Spark

# How long a cancelled job gets to end.
_GRACE_SECONDS = 5.0
# Other code may only be slow to stop, so it gets so many graces.
_GRACES_OF_SQL = 4


@dataclass(frozen=True, slots=True)
class _Watched:
    stages: set[int]
    returned: Event
    due: float
    # How many more times it may be found running outside a pattern. With None, any number.
    graces: int | None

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

    def add(self, stages: set[int], returned: Event, *, is_sql: bool) -> None:
        """Watch a job with a pattern that has ended or was cancelled. `returned` is set once its handler has."""
        graces = _GRACES_OF_SQL if is_sql else None
        self._watched.append(_Watched(stages, returned, time.monotonic() + _GRACE_SECONDS, graces))

    def has_runaway(self) -> bool:
        now = time.monotonic()
        if not self._is_due(now):
            return False
        busy = self._spark.busy_threads()
        while self._is_due(now):
            job = self._watched.popleft()
            own = [thread for thread in busy if job.may_own(thread)]
            # A handler also waits for ever if the thread that was to send it rows has died.
            is_stuck = bool(own) or (job.graces is not None and not job.returned.is_set())
            if any(thread.is_matching for thread in own) or (is_stuck and job.graces == 0):
                return True
            if is_stuck:
                self._watched.append(
                    replace(job, due=now + _GRACE_SECONDS, graces=job.graces and job.graces - 1)
                )
        return False

    def _is_due(self, now: float) -> bool:
        return bool(self._watched) and self._watched[0].due <= now
