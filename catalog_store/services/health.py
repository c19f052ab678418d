from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock

from catalog_store.db import jobs
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import LakewardError
from catalog_store.services.resources import Resources

OK = "ok"
_STORAGE_WAIT_SECONDS = 2


class Health:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._lock = Lock()
        self._prober = ThreadPoolExecutor(1, "storage-probe")
        self._probe: Future[None] | None = None

    def checks(self) -> dict[str, str]:
        """Each is "ok" or the reason. Anyone may ask, so a reason names no host or path."""
        try:
            database, worker = (
                OK,
                OK if self.workers() else "no worker is running; one takes some seconds to start",
            )
        except LakewardError:
            database, worker = "the database is not answering", "unknown without the database"
        return {"database": database, "storage": self._storage(), "worker": worker}

    def workers(self) -> int:
        since = now_ms() - int(self._resources.settings.job_lease_seconds * 1000)
        with self._resources.database.read() as connection:
            return jobs.count_workers(connection, seen_since=since)

    def unfinished_jobs(self) -> dict[tuple[str, str], int]:
        """By lane and state."""
        with self._resources.database.read() as connection:
            return jobs.count_unfinished(connection)

    def _storage(self) -> str:
        # One probe at a time, shared, so that storage that hangs cannot hold up or pile up health checks.
        with self._lock:
            if self._probe is None or self._probe.done():
                self._probe = self._prober.submit(self._resources.warehouse.check)
            probe = self._probe
        try:
            probe.result(_STORAGE_WAIT_SECONDS)
        except (LakewardError, TimeoutError):
            return "the warehouse is not answering, or refuses the server's keys"
        return OK
