"""Each tenant's request rate. It is kept in memory, for each API process, so that a request costs no write."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock

from cachetools import LRUCache

from catalog_store.model.errors import RateLimitedError
from catalog_store.model.records import Tenant

_MOST_TENANTS = 100_000


@dataclass(slots=True)
class _Meter:
    at: float
    # Its minutes are counted from its first request.
    minute_began: float
    # What the tenant has taken from its allowance of one second's requests, which refills at its rate.
    taken: float = 0
    this_minute: int = 0
    minute_before: int = 0

    def advance(self, now: float, rate: float | None) -> None:
        self.taken = 0 if rate is None else max(0, min(self.taken, max(rate, 1)) - (now - self.at) * rate)
        if minutes := (now - self.minute_began) // 60:
            self.minute_began += 60 * minutes
            self.this_minute, self.minute_before = 0, self.this_minute if minutes == 1 else 0
        self.at = now


class Rates:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = Lock()
        self._meters: LRUCache[str, _Meter] = LRUCache(_MOST_TENANTS)

    def charge(self, tenant: Tenant) -> None:
        """Count one request, or refuse it. A refused one costs nothing, so a client that retries gets through."""
        rate = tenant.quota.requests_per_second
        with self._lock:
            meter = self._meter(tenant)
            if rate is not None and (lacking := meter.taken + 1 - max(rate, 1)) > 0:
                raise RateLimitedError(
                    f"{tenant.name} is past its {rate:g} requests a second.",
                    retry_after_ms=math.ceil(1000 * lacking / rate),
                )
            meter.taken += rate is not None
            meter.this_minute += 1

    def last_minute(self, tenant: Tenant) -> int:
        """The requests admitted, taking those of the minute before as evenly spread."""
        with self._lock:
            meter = self._meter(tenant)
            return meter.this_minute + round(meter.minute_before * (1 - (meter.at - meter.minute_began) / 60))

    def _meter(self, tenant: Tenant) -> _Meter:
        now = self._clock()
        meter = self._meters.setdefault(tenant.id, _Meter(now, now))
        meter.advance(now, tenant.quota.requests_per_second)
        return meter
