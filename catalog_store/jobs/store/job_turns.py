"""Which job is next. Tenants with queued jobs wait in a ring, so a claim costs the same however many jobs wait."""

from collections.abc import Collection
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.db.database import upsert
from catalog_store.db.schema import job_turns, jobs, tenants
from catalog_store.model.records import JobState, Lane

# Here the jobs that have one target run one at a time, in the order that they were asked for.
_ORDERED_LANES = (Lane.WRITE, Lane.CATALOG)
_TENANTS_AT_A_TIME = 16
# Literals, so that the plan that Postgres keeps for a statement knows how few jobs are running.
_QUEUED, _RUNNING = (
    sa.literal_column(f"'{state}'", sa.Text) for state in (JobState.QUEUED, JobState.RUNNING)
)


def _key(tenant_id: str | None) -> dict[str, str]:
    return {"tenant_id": tenant_id or ""}


def _last_turn(lane: str) -> sa.ScalarSelect[Any]:
    # Counted, not timed, so that two turns within one millisecond still have an order.
    ring = job_turns.alias("ring")
    return (
        sa.select(sa.func.coalesce(sa.func.max(ring.c.turn), 0) + 1)
        .where(ring.c.lane == lane)
        .scalar_subquery()
    )


def join(connection: Connection, tenant_id: str | None, lane: str) -> None:
    """A job has been queued. A tenant that is waiting already keeps its place."""
    statement = upsert(connection, job_turns).values(**_key(tenant_id), lane=lane, turn=_last_turn(lane))
    # The update changes nothing, but holds the row against `leave_if_idle` until this job can be seen.
    connection.execute(
        statement.on_conflict_do_update(index_elements=["tenant_id", "lane"], set_={"lane": lane})
    )


def go_to_the_back(connection: Connection, tenant_id: str | None, lane: str) -> None:
    place = sa.update(job_turns).filter_by(**_key(tenant_id), lane=lane)
    connection.execute(place.values(turn=_last_turn(lane)))


def leave_if_idle(connection: Connection, tenant_id: str | None, lane: str) -> None:
    place = {**_key(tenant_id), "lane": lane}
    idle = ~sa.exists().where(jobs.c.tenant_id == tenant_id, jobs.c.state == _QUEUED, jobs.c.lane == lane)
    if connection.scalar(sa.select(job_turns.c.turn).filter_by(**place).where(idle).with_for_update()):
        # Asked again, since a job may have been queued while this waited for the row.
        connection.execute(sa.delete(job_turns).filter_by(**place).where(idle))


def sweep(connection: Connection) -> None:
    """The places of tenants whose last jobs were cancelled side by side, or went with the tenant."""
    mine = (jobs.c.state == _QUEUED, jobs.c.lane == job_turns.c.lane)
    idle = ~sa.exists().where(jobs.c.tenant_id == job_turns.c.tenant_id, *mine)
    for tenant_id, lane in connection.execute(
        sa.select(job_turns.c.tenant_id, job_turns.c.lane).where(idle)
    ).all():
        leave_if_idle(connection, tenant_id or None, lane)


def _running(tenant_id: Any) -> sa.Select[Any]:
    return sa.select(sa.func.count()).where(jobs.c.tenant_id == tenant_id, jobs.c.state == _RUNNING)


def take_slot(connection: Connection, job_id: str) -> bool:
    """Whether the job's tenant may run one more. Holds the tenant, so that two workers cannot both take the last."""
    owner = sa.select(jobs.c.tenant_id).where(jobs.c.id == job_id).scalar_subquery()
    limited = sa.select(tenants.c.id, tenants.c.max_running_jobs).where(
        tenants.c.id == owner, tenants.c.max_running_jobs.is_not(None)
    )
    tenant = connection.execute(limited.with_for_update(key_share=True)).first()
    return tenant is None or connection.execute(_running(tenant.id)).scalar_one() < tenant.max_running_jobs


_PLACE = (job_turns.c.turn, job_turns.c.tenant_id)
_WAITING = (
    sa.select(*_PLACE)
    .outerjoin(tenants, tenants.c.id == job_turns.c.tenant_id)
    .where(
        job_turns.c.lane == sa.bindparam("lane"),
        sa.tuple_(*_PLACE) > sa.tuple_(sa.bindparam("turn", type_=sa.BigInteger), sa.bindparam("tenant_id")),
        sa.or_(
            tenants.c.max_running_jobs.is_(None),
            _running(job_turns.c.tenant_id).scalar_subquery() < tenants.c.max_running_jobs,
        ),
    )
    .order_by(*_PLACE)
    .limit(_TENANTS_AT_A_TIME)
)
_KINDS = sa.bindparam("kinds", type_=sa.Text, expanding=True)
_HAS_QUEUED_KIND = sa.select(
    sa.exists().where(jobs.c.state == _QUEUED, jobs.c.lane == sa.bindparam("lane"), jobs.c.kind.in_(_KINDS))
)


@cache
def _oldest_ready(*, spanning: bool, ordered: bool) -> sa.Select[Any]:
    """No search here is ordered by `position` alone: Postgres would walk the primary key, past every finished job."""

    def queued(table: sa.FromClause) -> sa.ColumnElement[bool]:
        mine = table.c.tenant_id.is_(None) if spanning else table.c.tenant_id == sa.bindparam("tenant_id")
        return sa.and_(mine, table.c.state == _QUEUED, table.c.lane == sa.bindparam("lane"))

    now = sa.bindparam("now", type_=sa.BigInteger)
    other = jobs.alias("other")
    if not ordered:
        due = sa.select(jobs.c.id).where(queued(jobs), jobs.c.due_at <= now, jobs.c.kind.in_(_KINDS))
        return due.order_by(jobs.c.created_at, jobs.c.position).limit(1)

    def first_with(target: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
        found = sa.select(other.c.position).where(queued(other), target).correlate_except(other)
        return (
            jobs.c.position == found.order_by(other.c.entry_id, other.c.position).limit(1).scalar_subquery()
        )

    # Steps through the index from one target's first job to the next one's, past all that wait behind them.
    job = sa.select(jobs.c.id, jobs.c.entry_id, jobs.c.position, jobs.c.due_at, jobs.c.kind)
    heads = job.where(first_with(other.c.entry_id.is_not(None))).cte("heads", recursive=True)
    heads = heads.union_all(job.join_from(heads, jobs, first_with(other.c.entry_id > heads.c.entry_id)))
    busy = sa.exists().where(
        other.c.entry_id == heads.c.entry_id,
        other.c.state == _RUNNING,
        other.c.lane.in_(_ORDERED_LANES),
    )
    free = sa.union_all(
        sa.select(heads).where(~busy), job.where(queued(jobs), jobs.c.entry_id.is_(None))
    ).subquery()
    # The kind is asked last, so that a job which is left for another worker still holds back its target's later ones.
    ready = sa.select(free.c.id).where(free.c.due_at <= now, free.c.kind.in_(_KINDS))
    return ready.order_by(free.c.position).limit(1)


def next_in_line(connection: Connection, lane: Lane, kinds: Collection[str], *, now: int) -> str | None:
    """Return the oldest job of these kinds that can start, of the tenant that has waited longest for a turn."""
    asked = {"lane": lane, "kinds": list(kinds), "now": now, "turn": 0, "tenant_id": ""}
    has_any = False
    while waiting := connection.execute(_WAITING, asked).all():
        for turn, tenant_id in waiting:
            asked |= {"turn": turn, "tenant_id": tenant_id}
            ready = _oldest_ready(spanning=not tenant_id, ordered=lane in _ORDERED_LANES)
            if job_id := connection.scalar(ready, asked):
                return job_id
            # Or each poll would visit every tenant whose jobs are all for other workers.
            has_any = has_any or bool(connection.scalar(_HAS_QUEUED_KIND, asked))
            if not has_any:
                return None
    return None
