"""Moves buffered events to the dead letters without a flush."""

from collections.abc import Sequence

from sqlalchemy import Connection

from catalog_store.capture.model.records import Part, Stream
from catalog_store.capture.rows.flush_events import FlushEvents
from catalog_store.capture.store import accounts, dead_letters, parts


def give_up(connection: Connection, stream: Stream, taken: Sequence[Part], reason: str) -> int:
    """Make dead letters of a stream's oldest events, and return how many. Hold the tenant's account."""
    if not taken:
        return 0
    flush_events = FlushEvents(taken)
    for index in range(len(flush_events.events)):
        flush_events.refuse(index, reason)
    events, size = parts.retire(connection, stream, [part.position for part in taken], len(taken[-1].events))
    dead_letters.insert(connection, stream, flush_events.refusals())
    dead_letters.announce(connection, stream, events)
    accounts.add(connection, stream.tenant_id, size_bytes=-size, events_refused=events)
    return events
