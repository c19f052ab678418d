"""The stored form of events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
import zstandard

from catalog_store.capture.model.events import Event
from catalog_store.model.errors import InvalidInputError

T = TypeVar("T")
_EVENTS = msgspec.json.Decoder(list[Event])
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


class ShallowDecoder(Generic[T]):
    """Parses JSON, and raises `RecursionError` well before the parser's own limit on nesting.

    That limit depends on the caller's stack, and a flush must read all that was accepted.
    """

    def __init__(self, shape: type[T]) -> None:
        nested: Any = shape
        for _ in range(_SPARE_LEVELS):
            # With one item at each level, no text can close the brackets around it and still be valid.
            nested = tuple[nested]
        self._decoder = msgspec.json.Decoder(nested)

    def decode(self, text: bytes | msgspec.Raw) -> T:
        value = self._decoder.decode(b"".join((b"[" * _SPARE_LEVELS, text, b"]" * _SPARE_LEVELS)))
        for _ in range(_SPARE_LEVELS):
            (value,) = value
        return value


_ANYTHING = ShallowDecoder(msgspec.Raw)


def ensure_readable(events: msgspec.Raw) -> None:
    try:
        _ANYTHING.decode(events)
    except RecursionError:
        raise InvalidInputError("A row is nested too deeply.", field="events") from None
