"""Claims the jobs that share Spark jobs, so that no tenant takes all the slots and their rows fit in memory."""

from collections import Counter
from collections.abc import Collection
from threading import Lock

from catalog_store.jobs.queue import Claim, JobQueue
from catalog_store.jobs.store.job_turns import Ring
from catalog_store.model.limits import MIB
from catalog_store.model.records import Lane

# Events take some ten times their size while they are decoded.
_HELD_BYTES = 24 * MIB
# The jobs of a tenant whose bucket hangs stay in their slots.
_SLOTS_PER_TENANT = 1 / 2


class SharedSlots:
    def __init__(self, queue: JobQueue, count: int, kinds: Collection[str]) -> None:
        self.count = count
        self._queue = queue
        self._kinds = kinds
        self._lock = Lock()
        self._by_tenant: Counter[str] = Counter()
        self._held_bytes = 0

    def claim(self) -> Claim | None:
        with self._lock:
            if self._held_bytes >= _HELD_BYTES:
                return None
            most = max(1, self.count * _SLOTS_PER_TENANT)
            passing = [tenant_id for tenant_id, jobs in self._by_tenant.items() if jobs >= most]
        if claim := self._queue.claim_from(Ring(Lane.WRITE, is_shared=True), self._kinds, passing):
            self._count(claim, 1)
        return claim

    def release(self, claim: Claim) -> None:
        self._count(claim, -1)

    def _count(self, claim: Claim, change: int) -> None:
        with self._lock:
            self._by_tenant += Counter({str(claim.job.tenant_id): change})
            self._held_bytes += change * (claim.job.shared_bytes or 0)
