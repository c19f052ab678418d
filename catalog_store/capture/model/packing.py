"""The stored form of events."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import zstandard

from catalog_store.capture.model.events import Event
from catalog_store.model.errors import InvalidInputError

_EVENTS = msgspec.json.Decoder(list[Event])
_ANYTHING = msgspec.json.Decoder(msgspec.Raw)
_SPARE_LEVELS = 200


@dataclass(frozen=True, slots=True)
class Packed:
    event_count: int
    # As JSON, which is what the limits count.
    size_bytes: int
    content: bytes


def pack_events(events: Sequence[Event]) -> Packed:
    text = msgspec.json.encode(events)
    return Packed(len(events), len(text), zstandard.compress(text, 1))


def unpack_events(content: bytes) -> list[Event]:
    return _EVENTS.decode(zstandard.decompress(content))


def ensure_readable(events: msgspec.Raw) -> None:
    """How deep a parser can go depends on its caller's stack, and a flush must read all that was accepted."""
    try:
        _ANYTHING.decode(b"".join((b"[" * _SPARE_LEVELS, events, b"]" * _SPARE_LEVELS)))
    except RecursionError:
        raise InvalidInputError("A row is nested too deeply.", field="events") from None
