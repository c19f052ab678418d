"""The job queue. `tenant_id` None means the jobs that belong to no one tenant."""

from collections.abc import Collection, Mapping
from dataclasses import fields
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, RowMapping

from catalog_store.db.database import upsert, upsert_for
from catalog_store.db.queries import fetch_page
from catalog_store.db.schema import job_inputs, job_steps, jobs, workers
from catalog_store.jobs.store import job_turns
from catalog_store.jobs.store.job_turns import Ring
from catalog_store.model.access import JobLease
from catalog_store.model.clock import HOUR_MS
from catalog_store.model.records import UNFINISHED, Job, JobState, Lane, Page, PageRequest

_COLUMNS = tuple(jobs.c[field.name] for field in fields(Job))
_IS_UNFINISHED = jobs.c.state.in_(UNFINISHED)
# The step of a job whose commit is on its way to a Delta log, and can no longer be called back.
COMMITTING = "committing"

# Every job runs these, and building a statement costs more than running it.
_THIS = jobs.c.id == sa.bindparam("job_id")
_INSERT = sa.insert(jobs)
_UPDATE = sa.update(jobs).where(_THIS).returning(*_COLUMNS)
_START = _UPDATE.where(jobs.c.state == JobState.QUEUED).values(
    state=JobState.RUNNING, attempts=jobs.c.attempts + 1
)
_PARAMETERS = sa.select(jobs.c.parameters).where(_THIS)
_STATES = sa.select(jobs.c.id, jobs.c.state).where(jobs.c.id.in_(sa.bindparam("job_ids", expanding=True)))
_INSERT_INPUT = sa.insert(job_inputs)
_READ_INPUT = sa.select(job_inputs.c.content).where(job_inputs.c.job_id == sa.bindparam("job"))
_DELETE_INPUT = sa.delete(job_inputs).where(job_inputs.c.job_id == sa.bindparam("job"))
_STEP_OUTCOME = sa.select(job_steps.c.outcome).where(
    job_steps.c.job_id == sa.bindparam("job_id"), job_steps.c.step == sa.bindparam("step")
)


def _from_row(row: RowMapping) -> Job:
    values: dict[str, Any] = {column.name: row[column] for column in _COLUMNS}
    values["state"] = JobState(values["state"])
    return Job(**values)


def _all(connection: Connection, statement: Any, **values: Any) -> list[Job]:
    return [_from_row(row) for row in connection.execute(statement, values).mappings()]


def select_jobs(connection: Connection, *conditions: Any) -> list[Job]:
    return _all(connection, sa.select(*_COLUMNS).where(*conditions))


def insert(connection: Connection, job: Job, parameters: bytes) -> None:
    values = {column.name: getattr(job, column.name) for column in _COLUMNS}
    connection.execute(_INSERT, {**values, "due_at": 0, "parameters": parameters})
    if job.state == JobState.QUEUED:
        job_turns.join(connection, job.tenant_id, Ring.of(job))


@cache
def _one_job(*, spanning: bool, lock: bool) -> sa.Select[Any]:
    """Return `find`'s statement. It is built once, since every job runs it several times."""
    tenant_id = None if spanning else sa.bindparam("tenant_id", type_=jobs.c.tenant_id.type)
    query = sa.select(*_COLUMNS).where(jobs.c.id == sa.bindparam("job_id"), jobs.c.tenant_id == tenant_id)
    return query.with_for_update(key_share=True) if lock else query


def find(connection: Connection, tenant_id: str | None, job_id: str, *, lock: bool = False) -> Job | None:
    query = _one_job(spanning=tenant_id is None, lock=lock)
    row = connection.execute(query, {"job_id": job_id, "tenant_id": tenant_id}).mappings().first()
    return None if row is None else _from_row(row)


_HAS_KEY = jobs.c.reuse_key == sa.bindparam("key")
_REUSABLE = (
    sa.select(*_COLUMNS)
    .where(_HAS_KEY, jobs.c.state == JobState.SUCCEEDED, jobs.c.finished_at > sa.bindparam("since"))
    .limit(1)
)
# One that is locked is being cancelled, or claimed.
_QUEUED_WITH = (
    sa.select(*_COLUMNS)
    .where(_HAS_KEY, jobs.c.state == JobState.QUEUED)
    .with_for_update(key_share=True, skip_locked=True)
)


def find_reusable(connection: Connection, key: str, *, finished_since: int) -> Job | None:
    return next(iter(_all(connection, _REUSABLE, key=key, since=finished_since)), None)


def lock_queued_with(connection: Connection, key: str) -> list[Job]:
    return _all(connection, _QUEUED_WITH, key=key)


def parameters(connection: Connection, job_id: str) -> bytes:
    return connection.scalar(_PARAMETERS, {"job_id": job_id}) or b"{}"


def list_all(
    connection: Connection,
    tenant_id: str | None,
    page: PageRequest,
    *,
    owner: str | None,
    state: str | None,
    target_id: str | None = None,
) -> Page[Job]:
    query = sa.select(jobs.c.position, *_COLUMNS).where(
        jobs.c.tenant_id == tenant_id, jobs.c.state != JobState.PREPARING
    )
    for column, value in ((jobs.c.owner, owner), (jobs.c.state, state), (jobs.c.entry_id, target_id)):
        query = query if value is None else query.where(column == value)
    return fetch_page(connection, query, jobs.c.position, page, _from_row)


def unfinished_for(connection: Connection, target_id: str) -> list[Job]:
    return select_jobs(connection, jobs.c.entry_id == target_id, _IS_UNFINISHED)


def unfinished_among(connection: Connection, job_ids: Collection[str]) -> set[str]:
    found = connection.execute(_STATES, {"job_ids": list(job_ids)})
    return {job_id for job_id, state in found if state in UNFINISHED}


def unfinished_in(connection: Connection, tenant_id: str) -> list[Job]:
    return select_jobs(connection, jobs.c.tenant_id == tenant_id, _IS_UNFINISHED)


def unfinished_reaching(connection: Connection, tenant_id: str) -> list[tuple[Job, bytes]]:
    """Return the unfinished jobs that may use a tenant's tables, with their parameters."""
    reaches = sa.or_(jobs.c.tenant_id == tenant_id, jobs.c.tenant_id.is_(None))
    query = sa.select(*_COLUMNS, jobs.c.parameters).where(reaches, _IS_UNFINISHED)
    return [(_from_row(row), row[jobs.c.parameters]) for row in connection.execute(query).mappings()]


def update(connection: Connection, job_id: str, **values: Any) -> Job:
    [job] = _all(connection, _UPDATE, job_id=job_id, **values)
    if "state" in values:
        move = job_turns.join if job.state == JobState.QUEUED else job_turns.leave_if_idle
        move(connection, job.tenant_id, Ring.of(job))
    return job


def start(connection: Connection, job_id: str, *, now: int, lease_until: int) -> Job | None:
    """None when another worker came first, to this job or to its tenant's last slot."""
    if not job_turns.take_slot(connection, job_id):
        return None
    job = next(iter(_all(connection, _START, job_id=job_id, started_at=now, due_at=lease_until)), None)
    if job is not None and not job_turns.leave_if_idle(connection, job.tenant_id, Ring.of(job)):
        job_turns.go_to_the_back(connection, job.tenant_id, Ring.of(job))
    return job


_LEASED = sa.update(jobs).where(
    jobs.c.id == sa.bindparam("job_id"),
    jobs.c.state == JobState.RUNNING,
    jobs.c.attempts == sa.bindparam("attempt"),
    jobs.c.due_at > sa.bindparam("now"),
)
_HOLD_LEASED = _LEASED.values(attempts=jobs.c.attempts)


def update_leased(connection: Connection, lease: JobLease, now: int, **values: Any) -> bool:
    """Changes the job, and holds its row, only while this attempt's lease lasts."""
    held = {"job_id": lease.job_id, "attempt": lease.attempt, "now": now}
    return bool(connection.execute(_LEASED.values(values) if values else _HOLD_LEASED, held).rowcount)


def count_conflict(connection: Connection, lease: JobLease, now: int) -> None:
    # After its commit, a job can only conflict with itself, when Spark sends that commit again.
    if step_outcome(connection, lease.job_id, lease.entry_id) is None:
        update_leased(connection, lease, now, conflicts=jobs.c.conflicts + 1)


def lapsed(connection: Connection, *, now: int) -> list[Job]:
    return _all(
        connection, sa.select(*_COLUMNS).where(jobs.c.state == JobState.RUNNING, jobs.c.due_at <= now)
    )


def lock_if_lapsed(connection: Connection, job: Job, *, now: int) -> Job | None:
    query = sa.select(*_COLUMNS).where(
        jobs.c.id == job.id, jobs.c.state == JobState.RUNNING, jobs.c.due_at <= now
    )
    return next(iter(_all(connection, query.with_for_update(key_share=True))), None)


@cache
def _recording(dialect: str) -> sa.Insert:
    return upsert_for(dialect, job_steps).on_conflict_do_nothing().returning(job_steps.c.step)


def record_step(connection: Connection, job_id: str, step: str, outcome: Mapping[str, Any]) -> bool:
    """False when the step has been committed before."""
    row = {"job_id": job_id, "step": step, "outcome": outcome}
    return connection.scalar(_recording(connection.dialect.name), row) is not None


def forget_step(connection: Connection, job_id: str, step: str) -> None:
    connection.execute(sa.delete(job_steps).where(job_steps.c.job_id == job_id, job_steps.c.step == step))


def step_outcome(connection: Connection, job_id: str, step: str | None) -> dict[str, Any] | None:
    return connection.scalar(_STEP_OUTCOME, {"job_id": job_id, "step": step})


def to_clean(connection: Connection, *, results_before: int, except_for: Collection[str | None]) -> list[Job]:
    """Finished jobs whose files are no longer needed: only a query's result is kept for a while."""
    keeps_result = sa.and_(jobs.c.lane.not_in((Lane.WRITE, Lane.CATALOG)), jobs.c.state == JobState.SUCCEEDED)
    due = sa.or_(~keeps_result, jobs.c.finished_at <= results_before)
    query = sa.select(*_COLUMNS).where(jobs.c.cleaned == sa.false(), jobs.c.finished_at.is_not(None), due)
    others = sa.func.coalesce(jobs.c.tenant_id, "").not_in([tenant_id or "" for tenant_id in except_for])
    return _all(connection, query.where(others).limit(1000))


def insert_input(connection: Connection, job_id: str, content: bytes) -> None:
    connection.execute(_INSERT_INPUT, {"job_id": job_id, "content": content})


def read_input(connection: Connection, job_id: str) -> bytes | None:
    return connection.scalar(_READ_INPUT, {"job": job_id})


def delete_input(connection: Connection, job_id: str) -> None:
    connection.execute(_DELETE_INPUT, {"job": job_id})


def mark_cleaned(connection: Connection, job_id: str) -> None:
    delete_input(connection, job_id)
    connection.execute(sa.update(jobs).where(jobs.c.id == job_id).values(cleaned=True, reuse_key=None))


def abandon_preparing(
    connection: Connection, *, now: int, job_id: str | None = None, before: int = 0
) -> None:
    """One job, or all that began before a time. They stay hidden, and are cleaned up as finished jobs are."""
    chosen = sa.or_(jobs.c.id == job_id, jobs.c.created_at <= before)
    abandoned = sa.update(jobs).where(
        jobs.c.state == JobState.PREPARING, jobs.c.finished_at.is_(None), chosen
    )
    connection.execute(abandoned.values(finished_at=now))


def delete_finished(connection: Connection, *, before: int) -> None:
    connection.execute(sa.delete(jobs).where(jobs.c.cleaned == sa.true(), jobs.c.finished_at <= before))
    job_turns.sweep(connection)


def count_unfinished(connection: Connection) -> dict[tuple[str, str], int]:
    query = sa.select(jobs.c.lane, jobs.c.state, sa.func.count()).where(_IS_UNFINISHED)
    return {
        (lane, state): n for lane, state, n in connection.execute(query.group_by(jobs.c.lane, jobs.c.state))
    }


def count_queued(connection: Connection, tenant_id: str | None, lane: str, *, now: int) -> int:
    asked = {"tenant_id": tenant_id, "lane": lane, "staged_since": now - HOUR_MS}
    return connection.execute(_counting_queued(spanning=tenant_id is None), asked).scalar_one()


@cache
def _counting_queued(*, spanning: bool) -> sa.Select[Any]:
    mine = jobs.c.tenant_id.is_(None) if spanning else jobs.c.tenant_id == sa.bindparam("tenant_id")
    states = jobs.c.state.in_((JobState.PREPARING, JobState.QUEUED))
    waiting = sa.or_(jobs.c.state == JobState.QUEUED, _is_being_staged(sa.bindparam("staged_since")))
    return sa.select(sa.func.count()).where(mine, states, jobs.c.lane == sa.bindparam("lane"), waiting)


def staged_bytes(connection: Connection, tenant_id: str, *, now: int) -> int:
    """Sum the uploads of a tenant's jobs that have not ended."""
    states = jobs.c.state.in_((JobState.PREPARING, *UNFINISHED))
    query = sa.select(sa.func.sum(jobs.c.staged_bytes)).where(
        jobs.c.tenant_id == tenant_id, states, sa.or_(_IS_UNFINISHED, _is_being_staged(now - HOUR_MS))
    )
    return int(connection.scalar(query) or 0)


def _is_being_staged(since: int | sa.BindParameter[int]) -> sa.ColumnElement[bool]:
    # A server that died while it staged an upload must not hold the tenant's room until the next day's cleaning.
    return sa.and_(
        jobs.c.state == JobState.PREPARING, jobs.c.finished_at.is_(None), jobs.c.created_at > since
    )


def announce_worker(connection: Connection, worker_id: str, *, now: int, lacks_python: bool) -> None:
    state = {"seen_at": now, "lacks_python": lacks_python}
    statement = upsert(connection, workers).values(id=worker_id, **state)
    connection.execute(statement.on_conflict_do_update(index_elements=["id"], set_=state))
    connection.execute(sa.delete(workers).where(workers.c.seen_at < now - HOUR_MS))


def any_worker_lacks_python(connection: Connection, *, seen_since: int) -> bool:
    found = sa.exists().where(workers.c.seen_at >= seen_since, workers.c.lacks_python)
    return bool(connection.scalar(sa.select(found)))


def retire_worker(connection: Connection, worker_id: str) -> None:
    connection.execute(sa.delete(workers).where(workers.c.id == worker_id))


def count_workers(connection: Connection, *, seen_since: int) -> int:
    return connection.execute(sa.select(sa.func.count()).where(workers.c.seen_at >= seen_since)).scalar_one()
