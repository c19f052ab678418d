"""Whether a bucket answers, learnt without waiting out a request that hangs."""

import time
from concurrent.futures import Future
from contextlib import suppress
from threading import Lock, Thread

from cachetools import LRUCache

from catalog_store.model.errors import UnavailableError
from catalog_store.model.location import Location
from catalog_store.storage.profile import BucketProfile
from catalog_store.storage.s3 import S3Store

# How long an answer stands, and how long after a check began it is waited for.
_FRESH_SECONDS = 1
_PATIENCE_SECONDS = 10


class _Check:
    def __init__(self, store: S3Store, folder: Location) -> None:
        self.started = time.monotonic()
        self.outcome: Future[None] = Future()
        Thread(target=self._run, args=(store, folder), daemon=True).start()

    def is_stale(self) -> bool:
        return self.outcome.done() and time.monotonic() - self.started > _FRESH_SECONDS

    def _run(self, store: S3Store, folder: Location) -> None:
        try:
            store.check(folder)
        except Exception as error:
            self.outcome.set_exception(error)
        else:
            self.outcome.set_result(None)


class Reachability:
    """All who ask about one bucket share a check."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._checks: LRUCache[tuple[BucketProfile, str], _Check] = LRUCache(10_000)

    def ensure(self, store: S3Store, folder: Location) -> None:
        key = (store.profile, folder.bucket)
        with self._lock:
            if key not in self._checks or self._checks[key].is_stale():
                self._checks[key] = _Check(store, folder)
            check = self._checks[key]
        with suppress(TimeoutError):
            if check.outcome.exception(check.started + _PATIENCE_SECONDS - time.monotonic()) is None:
                return
            # The shared check's error names another table's folder, and this folder may answer.
            store.check(folder)
            return
        raise UnavailableError(f"Storage does not answer at {folder}.")
