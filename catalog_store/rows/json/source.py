"""Reads JSON and NDJSON rows, a column at a time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from types import NoneType
from typing import Any

import pyarrow as pa

from catalog_store.model import limits, types
from catalog_store.model.errors import TooLargeError
from catalog_store.model.types import Column
from catalog_store.rows.column_formats import ColumnFormats, TextColumn, has_formats
from catalog_store.rows.formats import RowFormat
from catalog_store.rows.inference import Inferred, ValueProfile
from catalog_store.rows.json.parsing import ensure_unicode
from catalog_store.rows.json.splitting import array_rows, ndjson_rows
from catalog_store.rows.names import NameIndex, as_field, folded, named_twice
from catalog_store.rows.omissions import Omitted, omitted_in_objects
from catalog_store.rows.options import MACHINE_WRITTEN, ReadOptions
from catalog_store.rows.problems import BadValueError, Number
from catalog_store.rows.spool import BLOCK_BYTES, read_text
from catalog_store.rows.text_columns import convert_texts, ensure_present
from catalog_store.rows.transport import arrow_type
from catalog_store.rows.values import value_converter

# Sparse rows are small as text, but take a cell in every column.
_CHUNK_CELLS = 1_000_000
_ABSENT = object()


class JsonChunk:
    def __init__(
        self,
        unit: str,
        numbers: list[int],
        rows: list[dict[str, Any]],
        options: ReadOptions,
        formats: ColumnFormats,
    ) -> None:
        self._formats = formats
        self._unit = unit
        self._numbers = numbers
        self._options = options
        self.rows = rows
        self.names = list(dict.fromkeys(chain.from_iterable(rows)))

    def __len__(self) -> int:
        return len(self.rows)

    def row_number(self, index: int) -> int:
        return self._numbers[index]

    def first_mention(self, name: str) -> int:
        return next(number for number, row in zip(self._numbers, self.rows, strict=True) if name in row)

    def convert(self, names: Sequence[str], column: Column) -> pa.Array:
        values = self._values(names, column.default)
        if has_formats(column.type) and set(map(type, values)) - {NoneType} == {str}:
            with suppress(UnicodeEncodeError):
                return self._formats.convert(names[0], pa.array(values, pa.string()), column)
        with suppress(pa.ArrowInvalid, OverflowError, UnicodeEncodeError, BadValueError):
            if (array := convert_at_once(values, column, self._options)) is not None:
                ensure_present(array, column)
                return array
        convert = value_converter(column, self._options)
        for index, value in enumerate(values):
            try:
                values[index] = convert(value)
            except BadValueError as problem:
                raise problem.at(index) from None
        return pa.array(values, arrow_type(column))

    def omitted(self, names: Sequence[str], column: Column) -> Omitted:
        values = self._values(names, _ABSENT)
        omitted = omitted_in_objects(values, column, (column.name,))
        if _ABSENT in values:
            omitted[(column.name,)] = pa.array([value is _ABSENT for value in values])
        return omitted

    def _values(self, names: Sequence[str], default: object) -> list[Any]:
        if len(names) == 1:
            (name,) = names
            return [row.get(name, default) for row in self.rows]
        spellings = set(names)
        values = []
        for number, row in zip(self._numbers, self.rows, strict=True):
            given = [name for name in row if name in spellings]
            if len(given) > 1:
                raise named_twice(given[1], self._unit, number)
            values.append(row[given[0]] if given else default)
        return values


class JsonSource:
    def __init__(self, path: Path, row_format: RowFormat, options: ReadOptions) -> None:
        self._path = path
        self._options = options
        self._split = array_rows if row_format == RowFormat.JSON else ndjson_rows
        self.unit = "Row" if row_format == RowFormat.JSON else "Line"
        self._formats = ColumnFormats(options, self.unit, self._text_columns)

    def chunks(self, columns: Sequence[Column]) -> Iterator[JsonChunk]:
        yield from self._read(columns)
        self._formats.finish()

    def found_options(self) -> Mapping[str, str | int]:
        return {}

    def _read(self, columns: Sequence[Column]) -> Iterator[JsonChunk]:
        max_rows = _CHUNK_CELLS // max(1, sum(1 for _ in types.walk(columns)))
        numbers: list[int] = []
        rows: list[dict[str, Any]] = []
        size = 0
        for number, row, length in self._split(read_text(self._path, self._options.encoding)):
            numbers.append(number)
            rows.append(row)
            size += length
            if size >= BLOCK_BYTES or len(rows) >= max_rows:
                yield JsonChunk(self.unit, numbers, rows, self._options, self._formats)
                numbers = []
                rows = []
                size = 0
        if rows:
            yield JsonChunk(self.unit, numbers, rows, self._options, self._formats)

    def infer(self, known: Sequence[Column]) -> dict[str, Inferred]:
        index = NameIndex(known)
        profiles: dict[str, tuple[str, ValueProfile]] = {}
        for chunk in self._read(known):
            new_names = [name for name in chunk.names if not index.find(name)]
            values = _present_values(chunk.rows) if new_names else {}
            for name in new_names:
                if folded(name) not in profiles:
                    self._ensure_can_add(name, chunk, len(known) + len(profiles))
                    profiles[folded(name)] = (name, ValueProfile(self._options))
                profiles[folded(name)][1].add(values[name])
        return {name: profile.inferred(name) for name, profile in profiles.values()}

    def _text_columns(self) -> Iterator[TextColumn]:
        for chunk in self._read(()):
            texts = defaultdict(list)
            numbers = defaultdict(list)
            for index, row in enumerate(chunk.rows):
                for name, value in row.items():
                    if type(value) is str:
                        texts[name].append(value.encode(errors="replace"))
                        numbers[name].append(chunk.row_number(index))
            for name, some in texts.items():
                yield TextColumn(name, pa.array(some, pa.string()), numbers[name].__getitem__)

    def _ensure_can_add(self, name: str, chunk: JsonChunk, column_count: int) -> None:
        try:
            if not ensure_unicode(name).strip():
                raise BadValueError(name, "cannot be a column's name. Rename it.")
        except BadValueError as problem:
            raise problem.in_row(as_field(name), self.unit, chunk.first_mention(name)) from None
        if column_count >= limits.MAX_COLUMNS:
            row = chunk.first_mention(name)
            raise TooLargeError(
                f"{self.unit} {row} takes the table past {limits.MAX_COLUMNS:,} columns. "
                "Put keys that vary in an object, which becomes one variant column.",
                field=as_field(name),
                row=row,
            )


def _present_values(rows: list[dict[str, Any]]) -> dict[str, list[object]]:
    values = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            if value is not None:
                values[name].append(value)
    return values


def convert_at_once(values: list[Any], column: Column, options: ReadOptions) -> pa.Array | None:
    data_type = column.type
    kinds = set(map(type, values)) - {NoneType}
    if kinds == {str} and types.is_scalar(data_type):
        return convert_texts(pa.array(values, pa.string()), column, options)
    if (kinds == {bool} and data_type == types.BOOLEAN) or (kinds == {int} and data_type in types.INTEGERS):
        return pa.array(values, arrow_type(column))
    if kinds <= {int, Number} and types.is_numeric(data_type):
        texts = [None if value is None else str(value) for value in values] if int in kinds else values
        return convert_texts(pa.array(texts, pa.string()), column, MACHINE_WRITTEN)
    return None
