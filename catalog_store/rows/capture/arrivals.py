"""The events of one flush, in their order of arrival, and which of them have been refused."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain, repeat
from typing import Any, TypeVar

import msgspec

from catalog_store.model.capture.records import Part, Refusal
from catalog_store.model.type_parser import parse_type
from catalog_store.model.types import DataType
from catalog_store.rows.names import as_field, folded
from catalog_store.rows.problems import Number

T = TypeVar("T")
Row = dict[str, Any]
NO_ROW = b"{}"
_ROWS = msgspec.json.Decoder(list[Row | None], float_hook=Number)
_UNREADABLE = (msgspec.DecodeError, RecursionError)


class Arrivals:
    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = parts
        self.events = list(chain.from_iterable(part.events for part in parts))
        # By an event's index: why, and the column at fault.
        self.refused: dict[int, tuple[str, str | None]] = {}

    def of_parts(self, value: Callable[[Part], T]) -> list[T]:
        """For each event, a value that its part decides."""
        return list(chain.from_iterable(repeat(value(part), len(part.events)) for part in self.parts))

    def row_ids(self) -> list[str | None]:
        return [str(event.row_id) if type(event.row_id) is int else event.row_id for event in self.events]  # type: ignore[misc]

    def declared_types(self) -> dict[str, set[DataType]]:
        """By a column's folded name."""
        declared = defaultdict(set)
        for name, spelled in {item for part in self.parts for item in part.types.items()}:
            declared[folded(name)].add(parse_type(spelled, field=name))
        return declared

    def refuse(self, index: int, reason: str, column: str | None = None) -> None:
        self.refused.setdefault(index, (reason, column and as_field(column)))

    def decode(self, images: Sequence[bytes | msgspec.Raw]) -> list[Row]:
        """One image for each event. A null is an empty row."""
        with suppress(*_UNREADABLE):
            return [row or {} for row in read_rows(images)]
        return [self._decode_one(index, image) for index, image in enumerate(images)]

    def refusals(self) -> list[tuple[int, bytes]]:
        parts = self.of_parts(lambda part: part) if self.refused else []
        return [
            (parts[index].received_at, msgspec.json.encode(self._refusal(index, parts[index])))
            for index in sorted(self.refused)
        ]

    def _refusal(self, index: int, part: Part) -> Refusal:
        event = msgspec.Raw(msgspec.json.encode(self.events[index]))
        return Refusal(part.source, part.epoch, part.received_at, part.types, event, *self.refused[index])

    def _decode_one(self, index: int, image: bytes | msgspec.Raw) -> Row:
        try:
            return read_rows([image])[0] or {}
        except _UNREADABLE as error:
            self.refuse(index, f"The row cannot be read: {str(error).partition(' - at ')[0]}.")
            return {}


def read_rows(images: Iterable[bytes | msgspec.Raw]) -> list[Row | None]:
    return _ROWS.decode(b"[" + b",".join(images) + b"]")
