"""Maintenance policies, and when each table is looked at next."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.db.database import upsert
from catalog_store.db.schema import jobs
from catalog_store.maintenance.schema import table_maintenance as tables
from catalog_store.maintenance.schema import tenant_maintenance
from catalog_store.model.access import SYSTEM, Scope
from catalog_store.model.records import UNFINISHED, JobState


@dataclass(frozen=True, slots=True)
class TableRecord:
    policy: Mapping[str, Any] = field(default_factory=dict)
    requested_file_bytes: int | None = None
    runs: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


def _is(scope: Scope, entry_id: str) -> sa.ColumnElement[bool]:
    return sa.and_(tables.c.tenant_id == scope.tenant.id, tables.c.entry_id == entry_id)


def tenant_policy(connection: Connection, scope: Scope) -> dict[str, Any]:
    query = sa.select(tenant_maintenance.c.policy).where(tenant_maintenance.c.tenant_id == scope.tenant.id)
    return connection.scalar(query) or {}


def set_tenant_policy(connection: Connection, scope: Scope, policy: Mapping[str, Any], *, now: int) -> None:
    """Replaces it, and has each of the tenant's tables looked at again."""
    statement = upsert(connection, tenant_maintenance).values(tenant_id=scope.tenant.id, policy=policy)
    connection.execute(statement.on_conflict_do_update(index_elements=["tenant_id"], set_={"policy": policy}))
    # In the order that a transaction over several tables takes them, so that the two cannot deadlock.
    own = sa.select(tables.c.entry_id).where(tables.c.tenant_id == scope.tenant.id)
    locked = own.order_by(tables.c.entry_id).with_for_update()
    connection.execute(sa.update(tables).where(tables.c.entry_id.in_(locked)).values(due_at=now))


def table_record(connection: Connection, scope: Scope, entry_id: str) -> TableRecord:
    row = connection.execute(sa.select(tables).where(_is(scope, entry_id))).first()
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
        (tables.c.due_at <= now, tables.c.due_at),
        (tables.c.commits + 1 >= sa.bindparam("busy"), now),
        (since + longest < now + quiet, since + longest),
        else_=now + quiet,
    )
    chosen = sa.update(tables).where(tables.c.entry_id == sa.bindparam("id"))
    return chosen.values(commits=tables.c.commits + 1, waiting_since=since, due_at=due_at)


_NOTE_COMMIT = _noting_a_commit()


def note_commit(
    connection: Connection, scope: Scope, entry_id: str, *, now: int, quiet: int, longest: int, busy: int
) -> None:
    values = {"id": entry_id, "now": now, "quiet": quiet, "longest": longest, "busy": busy}
    if not connection.execute(_NOTE_COMMIT, values).rowcount:
        update_table(connection, scope, entry_id, due_at=now + quiet)


def next_due(connection: Connection, *, now: int) -> str | None:
    """Across tenants, for the scheduler."""
    query = sa.select(tables.c.entry_id).where(tables.c.due_at <= now).order_by(tables.c.due_at)
    return connection.scalar(query.limit(1))


def take_due(connection: Connection, entry_id: str, *, now: int, until: int) -> str | None:
    """The table's tenant, unless another worker came first. If this one dies, the table is due again `until`."""
    due = sa.update(tables).where(tables.c.entry_id == entry_id, tables.c.due_at <= now)
    return connection.scalar(
        due.values(due_at=until, commits=0, waiting_since=None).returning(tables.c.tenant_id)
    )


def look_again(connection: Connection, entry_id: str, at: int | None, *, taken_until: int) -> None:
    """None is "not before its next commit". An earlier time that was set during the look stays."""
    taken = sa.and_(tables.c.due_at == taken_until, tables.c.commits == 0)
    if at is not None:
        taken = sa.or_(taken, tables.c.due_at > at)
    connection.execute(sa.update(tables).where(tables.c.entry_id == entry_id, taken).values(due_at=at))


def count_due(connection: Connection, *, now: int) -> int:
    return connection.execute(sa.select(sa.func.count()).where(tables.c.due_at <= now)).scalar_one()


def count_automatic_jobs(connection: Connection, kinds: Collection[str], *, queued_since: int = 0) -> int:
    chosen = (jobs.c.state.in_(UNFINISHED), jobs.c.owner == SYSTEM.key, jobs.c.kind.in_(kinds))
    is_active = sa.or_(jobs.c.state == JobState.RUNNING, jobs.c.created_at >= queued_since)
    return connection.execute(sa.select(sa.func.count()).where(*chosen, is_active)).scalar_one()


def is_running(connection: Connection, entry_id: str, kind: str) -> bool:
    running = sa.exists().where(
        jobs.c.entry_id == entry_id, jobs.c.state == JobState.RUNNING, jobs.c.kind == kind
    )
    return bool(connection.scalar(sa.select(running)))
