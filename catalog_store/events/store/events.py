"""The audit log as a stream.

Postgres commits ids out of order, so a cursor over them would skip a late one. A record gets its position only once it
has been committed, and under a lock, so positions show in their order.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, RowMapping

from catalog_store.db import installation
from catalog_store.db.database import lock_globally
from catalog_store.db.schema import audit, tenants
from catalog_store.db.schema import installation as facts
from catalog_store.events.model import Event, Selection

NUMBERED_AT_A_TIME = 2_000
# So that a selection which few events match takes no longer than this many do.
_SEARCHED_AT_A_TIME = 50_000
# These are in the tenant's log and again in the operator's, which outlasts the tenant.
_RECORDED_TWICE = ("tenant.drop", "tenant.restore")

_UNNUMBERED = (
    sa.select(audit.c.id)
    .where(audit.c.position.is_(None), audit.c.refusal_key.is_(None))
    .order_by(audit.c.id)
)
_HEAD = sa.select(facts.c.value).where(facts.c.name == installation.LAST_EVENT)
_TENANT = sa.func.coalesce(tenants.c.name, sa.case((audit.c.action.startswith("tenant."), audit.c.target)))
_EVENTS = sa.select(audit, _TENANT.label("tenant")).outerjoin(tenants).order_by(audit.c.position)


def head(connection: Connection) -> int:
    """Return the last position that has been given out. Its record may have gone with its tenant."""
    return int(connection.scalar(_HEAD) or 0)


def any_unnumbered(connection: Connection) -> bool:
    return connection.scalar(_UNNUMBERED.limit(1)) is not None


def number(connection: Connection) -> int:
    """Give positions to the oldest records that have none, and return how many there were."""
    lock_globally(connection, "events")
    # One that is locked is being deleted with its tenant.
    ids = connection.scalars(_UNNUMBERED.limit(NUMBERED_AT_A_TIME).with_for_update(skip_locked=True)).all()
    if ids:
        shift = head(connection) + 1 - ids[0]
        connection.execute(sa.update(audit).where(audit.c.id.in_(ids)).values(position=audit.c.id + shift))
        installation.write(connection, installation.LAST_EVENT, str(ids[-1] + shift))
    return len(ids)


def read(
    connection: Connection, chosen: Selection, *, after: int, until: int, most: int
) -> tuple[list[Event], int]:
    """Return the next events, and the position up to which there are no others."""
    in_log = [] if chosen.tenant_id is None else [audit.c.tenant_id == chosen.tenant_id]
    ahead = sa.select(audit.c.position).where(audit.c.position > after, audit.c.position <= until, *in_log)
    end = connection.scalar(ahead.order_by(audit.c.position).offset(_SEARCHED_AT_A_TIME).limit(1)) or until
    query = _EVENTS.where(audit.c.position > after, audit.c.position <= end, *in_log, *_conditions(chosen))
    found = [_from_row(row) for row in connection.execute(query.limit(most)).mappings()]
    return found, found[-1].position if len(found) == most else end


def at_positions(connection: Connection, chosen: Selection, positions: Sequence[int]) -> list[Event]:
    query = _EVENTS.where(audit.c.position.in_(positions), *_conditions(chosen))
    return [_from_row(row) for row in connection.execute(query).mappings()]


def _conditions(chosen: Selection) -> list[sa.ColumnElement[bool]]:
    conditions: list[sa.ColumnElement[bool]] = []
    if chosen.tenant_id is None:
        conditions.append(sa.or_(audit.c.tenant_id.is_(None), audit.c.action.not_in(_RECORDED_TWICE)))
    if chosen.types is not None:
        families = (audit.c.action.startswith(one[:-1]) for one in chosen.types if one.endswith("*"))
        conditions.append(sa.or_(audit.c.action.in_(chosen.types), *families))
    if chosen.tenants is not None:
        conditions.append(_TENANT.in_(chosen.tenants))
    return conditions


def _from_row(row: RowMapping) -> Event:
    data: dict[str, Any] = {**row["details"], "actor": row["actor"], "request_id": row["request_id"]}
    # With the time, since a database that is restored gives its ids out again.
    event_id = f"evt_{row['at']}_{row['id']}"
    return Event(row["position"], event_id, row["action"], row["at"], row["tenant"], row["target"], data)
