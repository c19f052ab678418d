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
# Of the slots and of those bytes, since the jobs of a tenant whose bucket is slow stay long.
_TENANTS_SHARE = 1 / 4


class SharedSlots:
    def __init__(self, queue: JobQueue, count: int, kinds: Collection[str]) -> None:
        self.count = count
        self._queue = queue
        self._kinds = kinds
        self._lock = Lock()
        # By tenant.
        self._jobs: Counter[str] = Counter()
        self._bytes: Counter[str] = Counter()

    def claim(self) -> Claim | None:
        with self._lock:
            if self._bytes.total() >= _HELD_BYTES:
                return None
            passing = [tenant_id for tenant_id in self._jobs if self._has_its_share(tenant_id)]
        if claim := self._queue.claim_from(Ring(Lane.WRITE, is_shared=True), self._kinds, passing):
            self._count(claim, 1)
        return claim

    def release(self, claim: Claim) -> None:
        self._count(claim, -1)

    def _has_its_share(self, tenant_id: str) -> bool:
        has_slots = self._jobs[tenant_id] >= _TENANTS_SHARE * self.count
        return has_slots or self._bytes[tenant_id] >= _TENANTS_SHARE * _HELD_BYTES

    def _count(self, claim: Claim, change: int) -> None:
        tenant_id = str(claim.job.tenant_id)
        with self._lock:
            self._jobs += Counter({tenant_id: change})
            self._bytes += Counter({tenant_id: change * (claim.job.shared_bytes or 0)})
