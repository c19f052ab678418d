"""Maintenance policies, and when each table is looked at next."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.db.database import upsert
from catalog_store.db.schema import jobs, workers
from catalog_store.maintenance.model.pools import Pool
from catalog_store.maintenance.schema import table_maintenance as tables
from catalog_store.maintenance.schema import tenant_maintenance
from catalog_store.model.access import SYSTEM, Scope
from catalog_store.model.records import UNFINISHED, JobState, Lane

# A table that needs a job from a full pool waits in that pool's line. A line is a range of `due_at` below zero,
# so its tables count as due, and one index gives the order of every line.
_LINE_LENGTH = 2**50
_LINE_STARTS = {Pool.WRITE: -_LINE_LENGTH, Pool.VACUUM: -2 * _LINE_LENGTH}

# Every look runs these, and building a statement costs more than running it.
_NOW = sa.bindparam("now", type_=sa.BigInteger)
_UNTIL = sa.bindparam("until", type_=sa.BigInteger)
_AT = sa.bindparam("at", type_=sa.BigInteger)
_THIS = tables.c.entry_id == sa.bindparam("id")
_TENANT_POLICY = sa.select(tenant_maintenance.c.policy).where(
    tenant_maintenance.c.tenant_id == sa.bindparam("owner")
)
_RECORD = sa.select(tables).where(_THIS, tables.c.tenant_id == sa.bindparam("owner"))
_ANY_DUE = sa.select(tables.c.entry_id).where(tables.c.due_at <= _NOW).order_by(tables.c.due_at).limit(1)
_DUE_BETWEEN = (
    sa.select(tables.c.entry_id)
    .where(tables.c.due_at.between(_AT, _UNTIL))
    .order_by(tables.c.due_at)
    .limit(sa.bindparam("most"))
)
_TAKE = (
    sa.update(tables)
    .where(_THIS, tables.c.due_at <= _NOW)
    .values(due_at=_UNTIL, commits=0, waiting_since=None)
    .returning(tables.c.tenant_id)
)
_IS_AS_TAKEN = sa.and_(tables.c.due_at == _UNTIL, tables.c.commits == 0)
_LOOK_AGAIN = sa.update(tables).where(_THIS, sa.or_(_IS_AS_TAKEN, tables.c.due_at > _AT)).values(due_at=_AT)
_AUTOMATIC_JOBS = (
    sa.select(jobs.c.lane, sa.func.count(), sa.func.count(jobs.c.shared_bytes))
    .where(
        jobs.c.state.in_(UNFINISHED),
        jobs.c.owner == SYSTEM.key,
        jobs.c.kind.in_(sa.bindparam("kinds", expanding=True)),
        sa.or_(jobs.c.state == JobState.RUNNING, jobs.c.created_at >= _AT),
    )
    .group_by(jobs.c.lane)
)
_WORKERS = sa.select(workers.c.lacks_python).where(workers.c.seen_at >= _AT)


@dataclass(frozen=True, slots=True)
class TableRecord:
    policy: Mapping[str, Any] = field(default_factory=dict)
    requested_file_bytes: int | None = None
    runs: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


def tenant_policy(connection: Connection, scope: Scope) -> dict[str, Any]:
    return connection.scalar(_TENANT_POLICY, {"owner": scope.tenant.id}) or {}


def set_tenant_policy(connection: Connection, scope: Scope, policy: Mapping[str, Any], *, now: int) -> None:
    """Replaces it, and has each of the tenant's tables looked at again."""
    statement = upsert(connection, tenant_maintenance).values(tenant_id=scope.tenant.id, policy=policy)
    connection.execute(statement.on_conflict_do_update(index_elements=["tenant_id"], set_={"policy": policy}))
    # In the order that a transaction over several tables takes them, so that the two cannot deadlock.
    own = sa.select(tables.c.entry_id).where(tables.c.tenant_id == scope.tenant.id)
    locked = own.order_by(tables.c.entry_id).with_for_update()
    connection.execute(sa.update(tables).where(tables.c.entry_id.in_(locked)).values(due_at=now))


def table_record(connection: Connection, scope: Scope, entry_id: str) -> TableRecord:
    row = connection.execute(_RECORD, {"owner": scope.tenant.id, "id": entry_id}).first()
    return TableRecord(row.policy or {}, row.requested_file_bytes, row.runs or {}) if row else TableRecord()


def update_table(connection: Connection, scope: Scope, entry_id: str, **values: Any) -> None:
    statement = upsert(connection, tables).values(
        entry_id=entry_id, tenant_id=scope.tenant.id, commits=0, **values
    )
    connection.execute(statement.on_conflict_do_update(index_elements=["entry_id"], set_=values))


def _noting_a_commit() -> sa.Update:
    now, quiet, longest = (sa.bindparam(name, type_=sa.BigInteger) for name in ("now", "quiet", "longest"))
    since = sa.func.coalesce(tables.c.waiting_since, now)
    due_at = sa.case(
        # The earlier time stays, so that a busy table does not keep losing its place in the line.
        # It does leave the line for a vacuum, which may be too long for its compactions to wait.
        (tables.c.due_at.between(_LINE_STARTS[Pool.WRITE], now), tables.c.due_at),
        (tables.c.commits + 1 >= sa.bindparam("busy"), now),
        (since + longest < now + quiet, since + longest),
        else_=now + quiet,
    )
    chosen = sa.update(tables).where(_THIS)
    return chosen.values(commits=tables.c.commits + 1, waiting_since=since, due_at=due_at)


_NOTE_COMMIT = _noting_a_commit()


def note_commit(
    connection: Connection, scope: Scope, entry_id: str, *, now: int, quiet: int, longest: int, busy: int
) -> None:
    values = {"id": entry_id, "now": now, "quiet": quiet, "longest": longest, "busy": busy}
    if not connection.execute(_NOTE_COMMIT, values).rowcount:
        update_table(connection, scope, entry_id, due_at=now + quiet)


def is_any_due(connection: Connection, *, now: int) -> bool:
    return connection.scalar(_ANY_DUE, {"now": now}) is not None


def next_due(connection: Connection, most: int, *, now: int) -> Sequence[str]:
    """Return the ids of the tables that have been due longest and are in no line, across tenants."""
    return connection.scalars(_DUE_BETWEEN, {"at": 0, "until": now, "most": most}).all()


def next_in_line(connection: Connection, pool: Pool, most: int) -> Sequence[str]:
    """Return the ids of the tables that have waited longest for a pool, across tenants."""
    start = _LINE_STARTS[pool]
    bounds = {"at": start, "until": start + _LINE_LENGTH - 1}
    return connection.scalars(_DUE_BETWEEN, {**bounds, "most": most}).all()


def place_in_line(pool: Pool, *, since: int) -> int:
    """Return the time to give `look_again` for a table that joins a pool's line."""
    return _LINE_STARTS[pool] + since


def take_due(connection: Connection, entry_id: str, *, now: int, until: int) -> str | None:
    """The table's tenant, unless another worker came first. If this one dies, the table is due again `until`."""
    return connection.scalar(_TAKE, {"id": entry_id, "now": now, "until": until})


def look_again(connection: Connection, entry_id: str, at: int | None, *, taken_until: int) -> None:
    """None is "not before its next commit". An earlier time that was set during the look stays."""
    connection.execute(_LOOK_AGAIN, {"id": entry_id, "at": at, "until": taken_until})


def count_due(connection: Connection, *, now: int) -> int:
    return connection.execute(sa.select(sa.func.count()).where(tables.c.due_at <= now)).scalar_one()


def count_automatic_jobs(
    connection: Connection, kinds: Collection[str], *, queued_since: int = 0
) -> Counter[Pool]:
    """Count the scheduler's unfinished jobs in each pool."""
    counts = Counter[Pool]()
    for lane, total, shared in connection.execute(
        _AUTOMATIC_JOBS, {"kinds": list(kinds), "at": queued_since}
    ):
        counts[Pool.WRITE if lane == Lane.WRITE else Pool.VACUUM] += total - shared
        counts[Pool.SHARED] += shared
    return counts


def count_workers(connection: Connection, *, seen_since: int) -> tuple[int, int]:
    """Count the workers, and those that can run shared jobs. With none alive, the one to come is counted."""
    lack_python = connection.scalars(_WORKERS, {"at": seen_since}).all() or [False]
    return len(lack_python), sum(not lacks for lacks in lack_python)


def is_running(connection: Connection, entry_id: str, kind: str) -> bool:
    running = sa.exists().where(
        jobs.c.entry_id == entry_id, jobs.c.state == JobState.RUNNING, jobs.c.kind == kind
    )
    return bool(connection.scalar(sa.select(running)))
