"""When tenants gave up a name and took it again, from the operator's audit log, which outlasts a purge."""

from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.db.schema import audit
from catalog_store.model.clock import HOUR_MS

_DROP = "tenant.drop"
_RESTORE = "tenant.restore"
_IN_OPERATORS_LOG = audit.c.tenant_id.is_(None)
# Times have no index, so this walks back to the first record that is too old, and spares the rest of the log.
_LAST_TOO_OLD = (
    sa.select(audit.c.id)
    .where(_IN_OPERATORS_LOG, audit.c.at < sa.bindparam("too_old"))
    .order_by(audit.c.id.desc())
    .limit(1)
    .correlate(None)
    .scalar_subquery()
)
_CHANGES = (
    sa.select(audit.c.details, audit.c.action, audit.c.at)
    .where(
        _IN_OPERATORS_LOG,
        audit.c.id > sa.func.coalesce(_LAST_TOO_OLD, 0),
        audit.c.at >= sa.bindparam("since"),
        audit.c.action.in_((_DROP, _RESTORE)),
        audit.c.target == sa.bindparam("name"),
    )
    .order_by(audit.c.id)
)


@dataclass(frozen=True, slots=True)
class NameChange:
    """A tenant was dropped while it had the name, or else restored under it."""

    tenant_id: str
    dropped: bool
    at: int


def changes_since(connection: Connection, name: str, since: int) -> list[NameChange]:
    """Return the drops and restores of tenants of this name, oldest first."""
    # Several servers write the log, so it is only roughly in the order of time.
    rows = connection.execute(_CHANGES, {"name": name, "since": since, "too_old": since - HOUR_MS})
    return [NameChange(details["id"], action == _DROP, at) for details, action, at in rows]
