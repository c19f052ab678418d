"""Requests for a flush, and the outcomes that wait for a commit."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from catalog_store.capture.model.records import FlushRequest
from catalog_store.capture.schema import capture_outcomes as outcomes
from catalog_store.capture.schema import capture_requests as requests
from catalog_store.capture.schema import capture_streams as streams

_STAGE = sa.insert(outcomes)
_UNSTAGE = sa.delete(outcomes).where(outcomes.c.stream_id == sa.bindparam("stream"))
_TAKE = (
    sa.delete(outcomes)
    .where(outcomes.c.job_id == sa.bindparam("job"))
    .returning(outcomes.c.stream_id, outcomes.c.outcome)
)


def stage(connection: Connection, stream_id: str, job_id: str, outcome: bytes) -> None:
    unstage(connection, stream_id)
    connection.execute(_STAGE, {"stream_id": stream_id, "job_id": job_id, "outcome": outcome})


def unstage(connection: Connection, stream_id: str) -> None:
    connection.execute(_UNSTAGE, {"stream": stream_id})


def take_staged(connection: Connection, job_id: str) -> tuple[str, bytes] | None:
    """The stream's id and the outcome."""
    row = connection.execute(_TAKE, {"job": job_id}).first()
    return None if row is None else (row.stream_id, row.outcome)


def add_request(
    connection: Connection, tenant_id: str, job_id: str, position: int, before: Mapping[str, Any]
) -> None:
    values = {"job_id": job_id, "tenant_id": tenant_id, "position": position, "before": before}
    connection.execute(sa.insert(requests).values(values))


_MET = sa.select(requests).where(
    ~sa.exists().where(
        streams.c.tenant_id == requests.c.tenant_id,
        streams.c.oldest_position < requests.c.position,
        streams.c.failed_position < requests.c.position,
    )
)


def met_requests(connection: Connection, tenant_id: str | None) -> list[FlushRequest]:
    """Those for which every table has been flushed, or has failed in a flush that began after them."""
    query = _MET if tenant_id is None else _MET.where(requests.c.tenant_id == tenant_id)
    return [FlushRequest(**row) for row in connection.execute(query).mappings()]


def delete_request(connection: Connection, request: FlushRequest) -> None:
    connection.execute(sa.delete(requests).where(requests.c.job_id == request.job_id))
