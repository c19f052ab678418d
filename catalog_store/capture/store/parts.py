"""The buffered events, as one row for each table in each batch."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa
from sqlalchemy import Connection, Row

from catalog_store.capture.model.packing import Packed, pack_events, unpack_events
from catalog_store.capture.model.records import Part, Stream
from catalog_store.capture.schema import capture_parts as parts
from catalog_store.capture.schema import capture_streams
from catalog_store.capture.store import streams

# A flush names its parts, and a statement takes only so many parameters.
MAX_PER_FLUSH = 10_000
_INSERT = sa.insert(parts)
_IN_STREAM = parts.c.stream_id == sa.bindparam("stream")
_IS_NAMED = sa.and_(_IN_STREAM, parts.c.position.in_(sa.bindparam("positions", expanding=True)))
_OLDEST_SIZES = (
    sa.select(parts.c.position, parts.c.size_bytes, parts.c.event_count)
    .where(_IN_STREAM)
    .order_by(parts.c.position)
    .limit(MAX_PER_FLUSH)
)
_OLDEST_POSITION = sa.select(sa.func.min(parts.c.position)).where(_IN_STREAM)
_READ = sa.select(parts).where(_IS_NAMED).order_by(parts.c.position)
_SOURCES = sa.select(parts.c.source).where(_IN_STREAM).distinct()
_COUNT = sa.select(sa.func.count()).where(_IS_NAMED)
_DELETE = sa.delete(parts).where(_IS_NAMED).returning(parts.c.event_count, parts.c.size_bytes)
_IS_AT = sa.and_(_IN_STREAM, parts.c.position == sa.bindparam("at"))
_LONGER = sa.select(parts).where(_IS_AT, parts.c.event_count > sa.bindparam("count"))
_REPLACE = sa.update(parts).where(_IS_AT)
_FIND_OLDEST = (
    sa.update(capture_streams)
    .where(capture_streams.c.id == sa.bindparam("stream"))
    .values(oldest_at=sa.select(sa.func.min(parts.c.received_at)).where(_IN_STREAM).scalar_subquery())
)
_SHRINK = _FIND_OLDEST.values(
    {name: sa.bindparam(f"new_{name}") for name in ("batch_count", "event_count", "size_bytes")}
)


def insert(
    connection: Connection,
    stream_id: str,
    packed: Packed,
    *,
    position: int,
    source: str,
    epoch: int,
    types: Mapping[str, str],
    now: int,
) -> None:
    origin = {"position": position, "source": source, "epoch": epoch, "types": types, "received_at": now}
    content = {"event_count": packed.event_count, "size_bytes": packed.size_bytes, "events": packed.content}
    connection.execute(_INSERT, {"stream_id": stream_id, **origin, **content})
    streams.grow(
        connection, stream_id, position=position, events=packed.event_count, size=packed.size_bytes, now=now
    )


def oldest_sizes(connection: Connection, stream: Stream) -> Sequence[Row[int, int, int]]:
    return connection.execute(_OLDEST_SIZES, {"stream": stream.id}).all()


def oldest_position(connection: Connection, stream: Stream) -> int | None:
    return connection.scalar(_OLDEST_POSITION, {"stream": stream.id})


def read(connection: Connection, stream: Stream, positions: Sequence[int]) -> list[Part]:
    return [
        Part(row.position, row.source, row.epoch, row.received_at, row.types, unpack_events(row.events))
        for row in connection.execute(_READ, {"stream": stream.id, "positions": positions}).all()
    ]


def sources_of(connection: Connection, stream: Stream) -> Sequence[str]:
    return connection.scalars(_SOURCES, {"stream": stream.id}).all()


def count_present(connection: Connection, stream: Stream, positions: Sequence[int]) -> int:
    return connection.execute(_COUNT, {"stream": stream.id, "positions": positions}).scalar_one()


def retire(
    connection: Connection, stream: Stream, positions: Sequence[int], taken_of_last: int | None = None
) -> tuple[int, int]:
    """Remove parts, of the last perhaps only its first events. Return how many events and bytes that was.

    Hold the tenant's account.
    """
    events = size = 0
    if taken_of_last is not None and (cut := _cut(connection, stream, positions[-1], taken_of_last)):
        events, size = cut
        positions = positions[:-1]
    gone = connection.execute(_DELETE, {"stream": stream.id, "positions": positions}).all()
    events += sum(row.event_count for row in gone)
    size += sum(row.size_bytes for row in gone)
    totals = {
        "new_batch_count": stream.batch_count - len(gone),
        "new_event_count": stream.event_count - events,
        "new_size_bytes": stream.size_bytes - size,
    }
    connection.execute(_SHRINK, {"stream": stream.id, **totals})
    return events, size


def _cut(connection: Connection, stream: Stream, position: int, count: int) -> tuple[int, int] | None:
    """Remove a part's first events, and return their number and bytes. None if it has no others."""
    named = {"stream": stream.id, "at": position}
    old = connection.execute(_LONGER, {**named, "count": count}).first()
    if old is None:
        return None
    rest = pack_events(unpack_events(old.events)[count:])
    content = {"event_count": rest.event_count, "size_bytes": rest.size_bytes, "events": rest.content}
    connection.execute(_REPLACE, named | content)
    return count, old.size_bytes - rest.size_bytes


def find_oldest(connection: Connection, stream_id: str) -> None:
    """For when parts have gone, or come back with the time of their first arrival."""
    connection.execute(_FIND_OLDEST, {"stream": stream_id})


def count_before(connection: Connection, tenant_id: str, position: int) -> tuple[int, int]:
    """A tenant's batches and events."""
    query = (
        sa.select(sa.func.count(parts.c.position.distinct()), sa.func.sum(parts.c.event_count))
        .join(capture_streams, capture_streams.c.id == parts.c.stream_id)
        .where(capture_streams.c.tenant_id == tenant_id, parts.c.position < position)
    )
    batches, events = connection.execute(query).one()
    return batches, int(events or 0)
