"""How long events waited from their acknowledgement to their commit, as a histogram for each tenant."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from functools import cache

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.capture.schema import capture_lags as lags
from catalog_store.db.database import upsert_for

# Close together above a minute, where the default `flush_seconds` puts a worker that keeps up.
BOUNDS_MS = tuple(1000 * seconds for seconds in (1, 5, 15, 30, 60, 65, 75, 90, 120, 300, 900, 3600))
_UNBOUNDED = 2**63 - 1


@cache
def _adding(dialect: str) -> sa.Insert:
    statement = upsert_for(dialect, lags)
    sums = {name: lags.c[name] + statement.excluded[name] for name in ("events", "total_ms")}
    return statement.on_conflict_do_update(index_elements=["tenant_id", "bound_ms"], set_=sums)


def add(connection: Connection, tenant_id: str, waits: Iterable[tuple[int, int]]) -> None:
    """Count events, given as how many milliseconds some waited and how many they were. Hold the tenant's account."""
    events = Counter[int]()
    total_ms = Counter[int]()
    for waited_ms, count in waits:
        bound = (*BOUNDS_MS, _UNBOUNDED)[bisect_left(BOUNDS_MS, waited_ms)]
        events[bound] += count
        total_ms[bound] += max(0, waited_ms) * count
    rows = [
        {"tenant_id": tenant_id, "bound_ms": bound, "events": count, "total_ms": total_ms[bound]}
        for bound, count in events.items()
        if count
    ]
    if rows:
        connection.execute(_adding(connection.dialect.name), rows)


def totals(connection: Connection) -> tuple[dict[int, int], int]:
    """Return, over all tenants, the events under each bound and above the one before, and the sum of their waits."""
    query = sa.select(lags.c.bound_ms, sa.func.sum(lags.c.events), sa.func.sum(lags.c.total_ms))
    rows = connection.execute(query.group_by(lags.c.bound_ms)).all()
    return {bound: int(events) for bound, events, _ in rows}, sum(int(total) for _, _, total in rows)
