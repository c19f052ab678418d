"""The jobs that wait for a source, and the checksums that they compare."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.capture.rows.checksums import Checksums
from catalog_store.capture.sources.postgres.model.progress import Request, RequestKind
from catalog_store.capture.sources.postgres.schema import source_checksums as checksums
from catalog_store.capture.sources.postgres.schema import source_requests as requests
from catalog_store.db.database import upsert
from catalog_store.db.schema import jobs
from catalog_store.model.records import UNFINISHED

_NO_ROWS = msgspec.json.encode(Checksums())
_OF_SOURCE = (
    sa.select(requests, jobs.c.state.in_(UNFINISHED).label("is_open"))
    .join(jobs, jobs.c.id == requests.c.job_id)
    .where(requests.c.source_id == sa.bindparam("source"))
    .order_by(requests.c.created_at)
)


def add(connection: Connection, source_id: str, job_id: str, kind: RequestKind, now: int) -> None:
    values = {"job_id": job_id, "source_id": source_id, "kind": kind, "created_at": now, "rounds": 0}
    connection.execute(sa.insert(requests), values)


def list_all(connection: Connection, source_id: str) -> list[tuple[Request, bool]]:
    """Return them oldest first, each with whether its job still waits."""
    return [
        (
            Request(row.job_id, RequestKind(row.kind), row.lsn, row.scan_id, row.rounds, row.received_by),
            row.is_open,
        )
        for row in connection.execute(_OF_SOURCE, {"source": source_id})
    ]


def update(connection: Connection, job_id: str, **values: Any) -> None:
    connection.execute(sa.update(requests).where(requests.c.job_id == job_id).values(values))


def delete(connection: Connection, request: Request) -> None:
    delete_checksums(connection, request.scan_id)
    connection.execute(sa.delete(requests).where(requests.c.job_id == request.job_id))


def is_awaited(connection: Connection, scan_id: str) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(requests.c.scan_id == scan_id))))


def add_checksums(
    connection: Connection, scan_id: str, table_id: str, by_route: Mapping[str, Checksums], *, is_mirror: bool
) -> None:
    named = {"scan_id": scan_id, "table_id": table_id, "is_mirror": is_mirror}
    rows = [
        {**named, "route": route, "checksums": msgspec.json.encode(one)} for route, one in by_route.items()
    ]
    if rows and is_awaited(connection, scan_id):
        statement = upsert(connection, checksums)
        newer = {"checksums": statement.excluded.checksums}
        connection.execute(
            statement.on_conflict_do_update(index_elements=list(checksums.primary_key), set_=newer), rows
        )


def expect_checksums(connection: Connection, scan_id: str, table_id: str, routes: Collection[str]) -> None:
    """Give these routes the checksums of no rows, unless the scan finds some."""
    named = {"scan_id": scan_id, "table_id": table_id, "is_mirror": False, "checksums": _NO_ROWS}
    if routes:
        rows = [{**named, "route": route} for route in routes]
        connection.execute(upsert(connection, checksums).on_conflict_do_nothing(), rows)


def read_checksums(
    connection: Connection, scan_id: str, table_id: str, *, is_mirror: bool
) -> dict[str, Checksums]:
    """Return them by route."""
    query = sa.select(checksums.c.route, checksums.c.checksums).where(
        checksums.c.scan_id == scan_id, checksums.c.table_id == table_id, checksums.c.is_mirror == is_mirror
    )
    return {route: msgspec.json.decode(stored, type=Checksums) for route, stored in connection.execute(query)}


def delete_checksums(connection: Connection, scan_id: str | None) -> None:
    connection.execute(sa.delete(checksums).where(checksums.c.scan_id == scan_id))
