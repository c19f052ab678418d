"""The copies that are wanted or under way. Hold their source to change them."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, Row

from catalog_store.capture.sources.postgres.model.progress import Copy, CopyState, Position
from catalog_store.capture.sources.postgres.schema import source_copies as copies
from catalog_store.model.records import new_id

_OF_SOURCE = sa.select(copies).where(copies.c.source_id == sa.bindparam("source"))
_UPDATE = sa.update(copies).where(copies.c.id == sa.bindparam("copy"))
_START = Position(0)


def _from_row(row: Row[Any]) -> Copy:
    return Copy(
        row.id,
        row.table_id,
        None if row.routes is None else frozenset(row.routes),
        CopyState(row.state),
        Position(row.position_lsn, row.position_index),
        row.held_lsn,
        row.row_count,
        row.progress,
        row.failures,
        row.retry_at,
        row.error,
    )


def list_all(connection: Connection, source_id: str) -> list[Copy]:
    return list(map(_from_row, connection.execute(_OF_SOURCE, {"source": source_id})))


def of_table(connection: Connection, table_id: str) -> list[Copy]:
    return list(map(_from_row, connection.execute(sa.select(copies).where(copies.c.table_id == table_id))))


def find(connection: Connection, copy_id: str) -> Copy | None:
    row = connection.execute(sa.select(copies).where(copies.c.id == copy_id)).first()
    return None if row is None else _from_row(row)


def want(
    connection: Connection,
    source_id: str,
    table_id: str,
    routes: Collection[str] | None = None,
    *,
    since: Position = _START,
    retry_at: int = 0,
) -> str:
    """Ask for a copy of these routes' rows, or of all, which are whole before `since`. Return its id.

    It joins a copy that is wanted already. One of all routes also takes the place of those under way.
    """
    others = of_table(connection, table_id)
    joined = [copy for copy in others if routes is None or copy.state == CopyState.WANTED]
    names = None
    if routes is not None and all(copy.routes is not None for copy in joined):
        names = sorted({*routes, *(name for copy in joined for name in copy.routes or ())})
    position = min([since, *(copy.position for copy in joined)])
    delete(connection, [copy.id for copy in joined])
    values = {
        "id": new_id(),
        "source_id": source_id,
        "table_id": table_id,
        "routes": names,
        "state": CopyState.WANTED,
        "position_lsn": position.lsn,
        "position_index": position.index,
        "retry_at": min([retry_at, *(copy.retry_at for copy in joined)]),
    }
    connection.execute(sa.insert(copies), values | dict.fromkeys(("row_count", "progress", "failures"), 0))
    return str(values["id"])


def update(connection: Connection, copy_id: str, **values: Any) -> bool:
    """Return False if another copy has taken its place."""
    if "position" in values:
        values["position_lsn"], values["position_index"] = values.pop("position")
    return bool(connection.execute(_UPDATE, {"copy": copy_id, **values}).rowcount)


def give_back(connection: Connection, copy: Copy, error: str | None, now: int) -> None:
    """Have a copy that did not finish run again. With an `error`, it waits longer each time."""
    failures = copy.failures + (error is not None)
    pause_ms = min(1000 * 4**failures // 4, 600_000) if error else 0
    values = {"state": CopyState.WANTED, "held_lsn": None, "row_count": 0, "progress": 0}
    update(
        connection, copy.id, **values, failures=failures, error=error or copy.error, retry_at=now + pause_ms
    )


def delete(connection: Connection, copy_ids: Collection[str]) -> None:
    if copy_ids:
        connection.execute(
            sa.delete(copies).where(copies.c.id == sa.bindparam("copy")), [{"copy": one} for one in copy_ids]
        )


def delete_of_table(connection: Connection, table_id: str) -> None:
    connection.execute(sa.delete(copies).where(copies.c.table_id == table_id))
