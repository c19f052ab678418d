import secrets
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Lock

from catalog_store.catalog.warehouse_mark import WarehouseMark
from catalog_store.db import installation
from catalog_store.jobs.store import jobs
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import LakewardError, StorageFullError
from catalog_store.resources import Resources
from catalog_store.storage.disk_space import is_full

OK = "ok"
DATABASE_DOWN = "the database is not answering"
DATABASE_FULL = "the database's disk is full"
_CONTESTED = "another copy of this catalog has used the warehouse, so no files are deleted"
_NOT_SHARING = (
    "Spark's executors lack Python or Lakeward's libraries, so each small write takes a Spark job of its own"
)
_STORAGE_WAIT_SECONDS = 2
_TRIAL_BYTES = 32 * 1024


class Health:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._lock = Lock()
        self._trying = Lock()
        self._prober = ThreadPoolExecutor(1, "storage-probe")
        self._probe: Future[None] | None = None

    def checks(self) -> dict[str, str]:
        """Each is "ok" or the reason. Anyone may ask, so a reason names no host or path."""
        try:
            worker = OK if self.workers() else "no worker is running; one takes some seconds to start"
            database = OK
        except LakewardError:
            database = DATABASE_DOWN
            worker = "unknown without the database"
        if database == OK and self._is_database_full():
            database = DATABASE_FULL
        storage = self._storage()
        if storage == OK and database == OK and self._is_warehouse_contested():
            storage = _CONTESTED
        return {"database": database, "storage": storage, "worker": worker}

    def notices(self) -> list[str]:
        """Return what works, but not as well as it could."""
        with suppress(LakewardError), self._resources.database.read() as connection:
            if jobs.any_worker_lacks_python(connection, seen_since=self._alive_since()):
                return [_NOT_SHARING]
        return []

    def workers(self) -> int:
        with self._resources.database.read() as connection:
            return jobs.count_workers(connection, seen_since=self._alive_since())

    def _alive_since(self) -> int:
        return now_ms() - int(self._resources.settings.job_lease_seconds * 1000)

    def unfinished_jobs(self) -> dict[tuple[str, str], int]:
        """By lane and state."""
        with self._resources.database.read() as connection:
            return jobs.count_unfinished(connection)

    def _is_warehouse_contested(self) -> bool:
        try:
            return not WarehouseMark(self._resources).was_alone()
        except LakewardError:
            return False

    def _is_database_full(self) -> bool:
        """Look at SQLite's disk. Postgres's is out of sight, so after a refused write, try one."""
        database = self._resources.database
        file = installation.database_file(database.engine)
        if file is not None and is_full(file.parent):
            return True
        # One trial at a time, so that health checks do not queue for the database's lock.
        if database.was_full and self._trying.acquire(blocking=False):
            try:
                with suppress(LakewardError):
                    with database.write() as connection:
                        installation.write(connection, installation.TRIAL, secrets.token_hex(_TRIAL_BYTES))
                    with database.write() as connection:
                        installation.delete(connection, installation.TRIAL)
                    database.was_full = False
            finally:
                self._trying.release()
        return database.was_full

    def _storage(self) -> str:
        # One probe at a time, shared, so that storage that hangs cannot hold up or pile up health checks.
        with self._lock:
            if self._probe is None or self._probe.done():
                self._probe = self._prober.submit(self._resources.warehouse.check)
            probe = self._probe
        try:
            probe.result(_STORAGE_WAIT_SECONDS)
        except StorageFullError:
            return "the warehouse's disk is full"
        except (LakewardError, TimeoutError):
            return "the warehouse is not answering, or refuses the server's keys"
        return "the temporary folder's disk is full" if is_full(Path(tempfile.gettempdir())) else OK
