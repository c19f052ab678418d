"""Waits for jobs to end. All of a process's waiting requests share one query."""

import time
from threading import Event, Lock

from catalog_store.db.database import Database
from catalog_store.jobs.bells import Bell
from catalog_store.jobs.store import jobs

_FASTEST_POLL_SECONDS = 0.01
_SLOWEST_POLL_SECONDS = 0.5
# For a job that a worker on another machine runs.
_POLL_BESIDE_BELL_SECONDS = 0.1


class JobWatcher:
    def __init__(self, database: Database, bell: Bell) -> None:
        self._bell = bell
        self._database = database
        self._lock = Lock()
        self._awaited: dict[Event, str] = {}
        self._polled = float("-inf")

    def wait(self, job_id: str, seconds: float, *, rings: bool = False) -> None:
        """Return once the job may have ended, or the time has passed. `rings` is whether its end rings the bell."""
        if rings:
            self._bell.listen(self._wake)
        ended = Event()
        with self._lock:
            self._awaited[ended] = job_id
        started = time.monotonic()
        try:
            while (waited := time.monotonic() - started) < seconds:
                # Polling adds at most a twentieth to the time that the job took.
                fastest = (
                    _POLL_BESIDE_BELL_SECONDS if rings and self._bell.is_heard else _FASTEST_POLL_SECONDS
                )
                pause = min(max(waited / 40, fastest), _SLOWEST_POLL_SECONDS)
                if ended.wait(min(pause, seconds - waited)):
                    return
                self._poll(unless_within=pause)
        finally:
            with self._lock:
                del self._awaited[ended]

    def _wake(self, job_id: str) -> None:
        with self._lock:
            for ended, awaited_id in self._awaited.items():
                if awaited_id == job_id:
                    ended.set()

    def _poll(self, *, unless_within: float) -> None:
        with self._lock:
            if time.monotonic() - self._polled < unless_within:
                return
            self._polled = time.monotonic()
            awaited = dict(self._awaited)
        with self._database.read() as connection:
            unfinished = jobs.unfinished_among(connection, set(awaited.values()))
        for ended, job_id in awaited.items():
            if job_id not in unfinished:
                ended.set()
