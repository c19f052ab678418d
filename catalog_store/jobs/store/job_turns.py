"""Which job is next. Tenants with queued jobs wait in a ring, so a claim costs the same however many jobs wait."""

from collections.abc import Collection
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.db.database import upsert_for
from catalog_store.db.schema import job_turns, jobs, tenants
from catalog_store.model.records import Job, JobState, Lane

# Here the jobs that have one target run one at a time, in the order that they were asked for.
_ORDERED_LANES = (Lane.WRITE, Lane.CATALOG)
_TENANTS_AT_A_TIME = 16
_SHARED = ".shared"
# Literals, so that the plan that Postgres keeps for a statement knows how few jobs are running.
_QUEUED = sa.literal_column(f"'{JobState.QUEUED}'", sa.Text)
_RUNNING = sa.literal_column(f"'{JobState.RUNNING}'", sa.Text)


class Ring(NamedTuple):
    """The jobs that can share a Spark job wait apart, so that no slot searches past thousands that are not for it."""

    lane: str
    is_shared: bool = False

    @classmethod
    def of(cls, job: Job) -> "Ring":
        return cls(job.lane, job.shared_bytes is not None)

    def parameters(self, tenant_id: str | None = None) -> dict[str, Any]:
        """Return the values of the statements' parameters, for one tenant's place."""
        name = self.lane + _SHARED if self.is_shared else self.lane
        return {"ring": name, "job_lane": self.lane, "is_shared": self.is_shared, "owner": tenant_id or ""}


_RING = sa.bindparam("ring", type_=sa.Text)
_LANE = sa.bindparam("job_lane", type_=sa.Text)
_OWNER = sa.bindparam("owner", type_=sa.Text)
_IS_SHARED = sa.bindparam("is_shared", type_=sa.Boolean)
_KINDS = sa.bindparam("kinds", type_=sa.Text, expanding=True)
_IS_PLACE = sa.and_(job_turns.c.tenant_id == _OWNER, job_turns.c.lane == _RING)


def _is_in_ring(table: sa.FromClause) -> sa.ColumnElement[bool]:
    return table.c.shared_bytes.is_not(None) == _IS_SHARED


def _is_queued(table: sa.FromClause, *, spanning: bool) -> sa.ColumnElement[bool]:
    mine = table.c.tenant_id.is_(None) if spanning else table.c.tenant_id == _OWNER
    return sa.and_(mine, table.c.state == _QUEUED, table.c.lane == _LANE)


def _last_turn() -> sa.ScalarSelect[Any]:
    # Counted, not timed, so that two turns within one millisecond still have an order.
    ring = job_turns.alias("places")
    last = sa.func.coalesce(sa.func.max(ring.c.turn), 0)
    return sa.select(last + 1).where(ring.c.lane == _RING).scalar_subquery()


@cache
def _joining(dialect: str) -> sa.Insert:
    statement = upsert_for(dialect, job_turns).values(tenant_id=_OWNER, lane=_RING, turn=_last_turn())
    # The update changes nothing, but holds the row against `leave_if_idle` until this job can be seen.
    return statement.on_conflict_do_update(index_elements=["tenant_id", "lane"], set_={"lane": _RING})


def join(connection: Connection, tenant_id: str | None, ring: Ring) -> None:
    """Give a place to the tenant of a job that has been queued. One that is waiting already keeps its own."""
    place = ring.parameters(tenant_id)
    connection.execute(_joining(connection.dialect.name), {"owner": place["owner"], "ring": place["ring"]})


_TO_THE_BACK = sa.update(job_turns).where(_IS_PLACE).values(turn=_last_turn())


def go_to_the_back(connection: Connection, tenant_id: str | None, ring: Ring) -> None:
    connection.execute(_TO_THE_BACK, ring.parameters(tenant_id))


@cache
def _leaving(*, spanning: bool) -> tuple[sa.Select[Any], sa.Delete]:
    idle = ~sa.exists().where(_is_queued(jobs, spanning=spanning), _is_in_ring(jobs))
    locking = sa.select(job_turns.c.turn).where(_IS_PLACE, idle).with_for_update()
    return locking, sa.delete(job_turns).where(_IS_PLACE, idle)


def leave_if_idle(connection: Connection, tenant_id: str | None, ring: Ring) -> bool:
    """Take the place from a tenant that has no job queued in the ring. Return whether it did."""
    locking, deleting = _leaving(spanning=not tenant_id)
    place = ring.parameters(tenant_id)
    if not connection.scalar(locking, place):
        return False
    # Asked again, since a job may have been queued while this waited for the row.
    return bool(connection.execute(deleting, place).rowcount)


def sweep(connection: Connection) -> None:
    """Remove the places of tenants whose last jobs were cancelled side by side, or went with the tenant."""
    ring_name = jobs.c.lane + sa.case((jobs.c.shared_bytes.is_(None), ""), else_=_SHARED)
    mine = (jobs.c.tenant_id == job_turns.c.tenant_id, jobs.c.state == _QUEUED, ring_name == job_turns.c.lane)
    idle = sa.select(job_turns.c.tenant_id, job_turns.c.lane).where(~sa.exists().where(*mine))
    for tenant_id, name in connection.execute(idle).all():
        leave_if_idle(connection, tenant_id, Ring(name.removesuffix(_SHARED), name.endswith(_SHARED)))


def _running(tenant_id: Any) -> sa.Select[Any]:
    return sa.select(sa.func.count()).where(jobs.c.tenant_id == tenant_id, jobs.c.state == _RUNNING)


_LIMITED_OWNER = (
    sa.select(tenants.c.id, tenants.c.max_running_jobs)
    .where(
        tenants.c.id
        == sa.select(jobs.c.tenant_id).where(jobs.c.id == sa.bindparam("job_id")).scalar_subquery(),
        tenants.c.max_running_jobs.is_not(None),
    )
    .with_for_update(key_share=True)
)


def take_slot(connection: Connection, job_id: str) -> bool:
    """Whether the job's tenant may run one more. Holds the tenant, so that two workers cannot both take the last."""
    tenant = connection.execute(_LIMITED_OWNER, {"job_id": job_id}).first()
    return tenant is None or connection.execute(_running(tenant.id)).scalar_one() < tenant.max_running_jobs


_PLACE = (job_turns.c.turn, job_turns.c.tenant_id)
_WAITING = (
    sa.select(*_PLACE)
    .outerjoin(tenants, tenants.c.id == job_turns.c.tenant_id)
    .where(
        job_turns.c.lane == _RING,
        sa.tuple_(*_PLACE) > sa.tuple_(sa.bindparam("turn", type_=sa.BigInteger), _OWNER),
        sa.or_(
            tenants.c.max_running_jobs.is_(None),
            _running(job_turns.c.tenant_id).scalar_subquery() < tenants.c.max_running_jobs,
        ),
    )
    .order_by(*_PLACE)
    .limit(_TENANTS_AT_A_TIME)
)
_HAS_QUEUED_KIND = sa.select(
    sa.exists().where(
        jobs.c.state == _QUEUED, jobs.c.lane == _LANE, jobs.c.kind.in_(_KINDS), _is_in_ring(jobs)
    )
)


@cache
def _oldest_ready(*, spanning: bool, ordered: bool) -> sa.Select[Any]:
    """No search here is ordered by `position` alone: Postgres would walk the primary key, past every finished job."""
    now = sa.bindparam("now", type_=sa.BigInteger)
    other = jobs.alias("other")

    def is_wanted(table: sa.FromClause) -> sa.ColumnElement[bool]:
        return sa.and_(table.c.due_at <= now, table.c.kind.in_(_KINDS), _is_in_ring(table))

    if not ordered:
        has_running_twin = sa.exists().where(other.c.reuse_key == jobs.c.reuse_key, other.c.state == _RUNNING)
        due = sa.select(jobs.c.id).where(
            _is_queued(jobs, spanning=spanning), is_wanted(jobs), ~has_running_twin
        )
        return due.order_by(jobs.c.created_at, jobs.c.position).limit(1)

    def first_with(target: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
        found = sa.select(other.c.position).where(_is_queued(other, spanning=spanning), target)
        first = found.correlate_except(other).order_by(other.c.entry_id, other.c.position).limit(1)
        return jobs.c.position == first.scalar_subquery()

    # Steps through the index from one target's first job to the next one's, past all that wait behind them.
    job = sa.select(
        jobs.c.id, jobs.c.entry_id, jobs.c.position, jobs.c.due_at, jobs.c.kind, jobs.c.shared_bytes
    )
    heads = job.where(first_with(other.c.entry_id.is_not(None))).cte("heads", recursive=True)
    heads = heads.union_all(job.join_from(heads, jobs, first_with(other.c.entry_id > heads.c.entry_id)))
    busy = sa.exists().where(
        other.c.entry_id == heads.c.entry_id,
        other.c.state == _RUNNING,
        other.c.lane.in_(_ORDERED_LANES),
    )
    untargeted = job.where(_is_queued(jobs, spanning=spanning), jobs.c.entry_id.is_(None))
    free = sa.union_all(sa.select(heads).where(~busy), untargeted).subquery()
    # The kind is asked last, so that a job which is left for another slot still holds back its target's later ones.
    return sa.select(free.c.id).where(is_wanted(free)).order_by(free.c.position).limit(1)


def next_in_line(
    connection: Connection, ring: Ring, kinds: Collection[str], *, now: int, passing: Collection[str] = ()
) -> str | None:
    """Return the oldest job of these kinds that can start, of the tenant that has waited longest for a turn.

    `passing` has the ids of tenants to pass over.
    """
    asked = {**ring.parameters(), "kinds": list(kinds), "now": now, "turn": 0}
    has_any = False
    while waiting := connection.execute(_WAITING, asked).all():
        for turn, tenant_id in waiting:
            asked |= {"turn": turn, "owner": tenant_id}
            if tenant_id in passing:
                continue
            ready = _oldest_ready(spanning=not tenant_id, ordered=ring.lane in _ORDERED_LANES)
            if job_id := connection.scalar(ready, asked):
                return job_id
            # Or each poll would visit every tenant whose jobs are all for other workers.
            has_any = has_any or bool(connection.scalar(_HAS_QUEUED_KIND, asked))
            if not has_any:
                return None
    return None
