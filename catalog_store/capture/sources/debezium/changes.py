"""Turns an envelope into the events that it means for its table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from catalog_store.capture.model.events import Event, keyed_event
from catalog_store.capture.sources.debezium.envelopes import Envelope, refusal
from catalog_store.model.names import TableName


@dataclass(frozen=True, slots=True)
class TargetTable:
    """What an envelope's events depend on in the table, which may not exist yet."""

    name: TableName
    entry_id: str | None
    key: Sequence[str]
    has_primary_key: bool
    # Whether neither the table nor the request named the key.
    is_key_assumed: bool
    is_mirror: bool
    # Variants, structs, lists and maps.
    nested_columns: Sequence[str]


def events_of(envelope: Envelope, target: TargetTable, *, may_lose_values: bool) -> list[Event]:
    """Return one event, or a delete and an insert if the row's key has changed. They have no sequence yet."""
    try:
        return _events(envelope, target, may_lose_values=may_lose_values or not target.is_mirror)
    except TypeError:
        # JSON is read to a greater depth than it is written.
        raise refusal(envelope.index, "after", "a row is nested too deeply.") from None


def _events(envelope: Envelope, target: TargetTable, *, may_lose_values: bool) -> list[Event]:
    before = envelope.before
    after = envelope.after
    event = partial(keyed_event, envelope.table, key=target.key, timestamp=envelope.position.time_ms)
    if envelope.op == "t":
        return [event("TRUNCATE")]
    if after is None:
        return [event("DELETE", before=before)]
    old_key = [(before or {}).get(name) for name in target.key]
    moved = envelope.op == "u" and None not in old_key and old_key != [after.get(name) for name in target.key]
    nulls = () if may_lose_values else envelope.doubtful_nulls()
    change = partial(event, after=after, unchanged=envelope.unavailable, doubtful_nulls=nulls)
    if envelope.op == "u" and not moved:
        return [change("UPDATE", before=before)]
    # Under its new key the mirror has no large value to keep. An insert then stores null, and an update is a
    # dead letter.
    is_incomplete = envelope.unavailable and not may_lose_values
    added = change("UPDATE" if is_incomplete else "INSERT")
    return [event("DELETE", before=before), added] if moved else [added]
