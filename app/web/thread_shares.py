"""Shares an API process's threads among its callers, so that none can hold them all."""

from collections import Counter
from threading import Lock

from catalog_store.model.errors import RateLimitedError

# Every caller who is not signed in.
ANONYMOUS = "anonymous"
_RETRY_MS = 1_000


class ThreadShares:
    """A holder gets at most half of the threads that the others leave, and anonymous callers a sixteenth of all.

    Another sixteenth is given to nobody, and so stays free for `/health` and for Spark's calls.
    """

    def __init__(self, threads: int) -> None:
        self._sixteenth = threads // 16
        self._lock = Lock()
        self._held: Counter[str] = Counter()
        self._free = threads

    def acquire(self, holder: str) -> None:
        """Count one more thread as this holder's, or raise `RateLimitedError`."""
        with self._lock:
            held = self._held[holder]
            share = min(self._free, max(self._sixteenth, 1)) if holder == ANONYMOUS else self._free
            if held >= share or self._free <= self._sixteenth:
                raise RateLimitedError(
                    f"This caller has {held:,} requests under way, and the server takes no more of them now.",
                    retry_after_ms=_RETRY_MS,
                )
            self._held[holder] += 1
            self._free -= 1

    def release(self, holder: str) -> None:
        with self._lock:
            self._free += 1
            self._held[holder] -= 1
            if not self._held[holder]:
                del self._held[holder]
