"""The events of one flush, in their order of arrival, and which of them have been refused."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain, repeat
from typing import Any, TypeVar

import msgspec

from catalog_store.capture.model.events import ANY_DECIMAL, JSON_TEXT, Check
from catalog_store.capture.model.identity import awaited_row
from catalog_store.capture.model.records import Part, RefusedEvent
from catalog_store.model import types
from catalog_store.model.type_parser import parse_type
from catalog_store.model.types import Column, DataType
from catalog_store.rows.names import as_field, folded
from catalog_store.rows.problems import Number

T = TypeVar("T")
Row = dict[str, Any]
NO_ROW = msgspec.Raw(b"{}")
_ROWS = msgspec.json.Decoder(list[Row | None], float_hook=Number)
_VALUE = msgspec.json.Decoder(float_hook=Number)
_DECLARED_ONLY = {str(JSON_TEXT): types.STRING, str(ANY_DECIMAL): ANY_DECIMAL}
# So that the text of a whole flush is not copied, nor parsed row by row for the sake of one.
_BLOCK_ROWS = 1_000
_UNREADABLE = (msgspec.DecodeError, RecursionError)


class FlushEvents:
    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = parts
        self.events = list(chain.from_iterable(part.events for part in parts))
        # By an event's index: why, and the column at fault.
        self.refused: dict[int, tuple[str, str | None]] = {}
        # Of those, the ones whose order is in doubt, and the ones that the row's next whole event may let in.
        self._in_doubt: set[int] = set()
        self._awaiting: set[int] = set()

    def of_parts(self, value: Callable[[Part], T]) -> list[T]:
        """For each event, a value that its part decides."""
        return list(chain.from_iterable(repeat(value(part), len(part.events)) for part in self.parts))

    @cached_property
    def sources(self) -> list[str]:
        return self.of_parts(lambda part: part.source)

    @cached_property
    def operations(self) -> list[str]:
        return [event.operation for event in self.events]

    @cached_property
    def sequences(self) -> list[int]:
        return [event.sequence for event in self.events]

    @cached_property
    def _row_ids(self) -> list[str | None]:
        return [str(event.row_id) if type(event.row_id) is int else event.row_id for event in self.events]  # type: ignore[misc]

    @cached_property
    def _checks(self) -> set[int]:
        return {event.checks for event in self.events}

    def row_ids(self) -> list[str | None]:
        return self._row_ids

    def asks_for(self, check: Check) -> bool:
        """Return whether any event asks for one of these checks."""
        return any(checks & check for checks in self._checks)

    def declared_types(self) -> dict[str, set[DataType]]:
        """By a column's folded name."""
        declared = defaultdict(set)
        for name, spelled in {item for part in self.parts for item in part.types.items()}:
            declared[folded(name)].add(_DECLARED_ONLY.get(spelled) or parse_type(spelled, field=name))
        return declared

    def refuse(
        self,
        index: int,
        reason: str,
        column: str | None = None,
        *,
        in_doubt: bool = False,
        awaits_row: bool = False,
    ) -> None:
        """The first reason stands."""
        if index in self.refused:
            return
        self.refused[index] = (reason, column and as_field(column))
        if in_doubt:
            self._in_doubt.add(index)
        if awaits_row:
            self._awaiting.add(index)

    def parse_json_text(self, rows: Sequence[Row], columns: Sequence[Column]) -> None:
        """In each event's row, parse the text that its source declares to be JSON, for a column that takes JSON."""
        nested = {folded(column.name) for column in columns if not types.is_scalar(column.type)}
        start = 0
        for part in self.parts if nested else ():
            declared = {folded(name) for name, kind in part.types.items() if kind == str(JSON_TEXT)}
            if parsed := declared & nested:
                for row in rows[start : start + len(part.events)]:
                    row.update(
                        {name: _parsed(value) for name, value in row.items() if folded(name) in parsed}
                    )
            start += len(part.events)

    def decode(self, images: list[msgspec.Raw], indices: Sequence[int] | None = None) -> list[Row]:
        """Parse one image for each event, or for each of those at `indices`. A null is an empty row."""
        indices = indices or range(len(images))
        rows: list[Row] = []
        for start in range(0, len(images), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            try:
                rows += [row or {} for row in read_rows(images[block])]
            except _UNREADABLE:
                rows += map(self._decode_one, indices[block], images[block])
        return rows

    def refusals(self) -> list[tuple[int, bytes]]:
        parts = self.of_parts(lambda part: part) if self.refused else []
        return [
            (parts[index].received_at, msgspec.json.encode(self._refusal(index, parts[index])))
            for index in sorted(self.refused)
        ]

    def awaited_rows(self) -> dict[int, int]:
        """By a refusal's index among `refusals`."""
        return {
            place: awaited_row(self.sources[index], self.events[index].row_id)
            for place, index in enumerate(sorted(self.refused))
            if index in self._awaiting
        }

    def count_refused_again(self) -> int:
        """How many of the refusals were dead letters before."""
        letter_ids = self.of_parts(lambda part: part.letter_id) if self.refused else []
        return sum(letter_ids[index] is not None for index in self.refused)

    def _refusal(self, index: int, part: Part) -> RefusedEvent:
        event = msgspec.Raw(msgspec.json.encode(self.events[index]))
        reason, column = self.refused[index]
        in_doubt = index in self._in_doubt
        return RefusedEvent(
            part.source, part.epoch, part.received_at, part.types, event, reason, column, in_doubt, part.shape
        )

    def _decode_one(self, index: int, image: msgspec.Raw) -> Row:
        try:
            return read_rows([image])[0] or {}
        except _UNREADABLE as error:
            self.refuse(index, f"The row cannot be read: {str(error).partition(' - at ')[0]}.")
            return {}


def indices_of(value: object, column: Sequence[object]) -> list[int]:
    """Return where a column has a value, which it seldom has at all."""
    return [index for index, cell in enumerate(column) if cell == value] if value in column else []


def _parsed(value: object) -> object:
    try:
        return _VALUE.decode(value) if type(value) is str else value
    except _UNREADABLE:
        return value


def read_rows(images: list[msgspec.Raw]) -> list[Row | None]:
    # The encoder only joins the texts, and far faster than `bytes.join` does.
    return _ROWS.decode(msgspec.json.encode(images))
