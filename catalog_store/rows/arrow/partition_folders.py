"""Gives a file the columns that its writer moved into the names of its folders, as in `day=2026-01-31/`."""

from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import unquote

import pyarrow as pa

from catalog_store.model.types import Column
from catalog_store.rows.inference import Inferred
from catalog_store.rows.names import NameIndex, folded
from catalog_store.rows.omissions import Omitted
from catalog_store.rows.options import MACHINE_WRITTEN
from catalog_store.rows.source import Chunk, RowSource
from catalog_store.rows.text_columns import convert_texts

_NULL = "__HIVE_DEFAULT_PARTITION__"


class PartitionedSource:
    """A folder counts if it names a column that the table has and the file lacks."""

    def __init__(self, source: RowSource, folders: Sequence[str]) -> None:
        self.unit = source.unit
        self._source = source
        pairs = [folder.split("=", 1) for folder in folders if "=" in folder]
        self._values = {
            folded(unquote(name)): None if text == _NULL else unquote(text) for name, text in pairs
        }

    def chunks(self, columns: Sequence[Column]) -> Iterator[Chunk]:
        index = NameIndex(columns)
        known = {name: text for name, text in self._values.items() if index.find(name)}
        for chunk in self._source.chunks(columns):
            own = set(map(folded, chunk.names))
            yield _PartitionedChunk(chunk, {name: text for name, text in known.items() if name not in own})

    def infer(self, known: Sequence[Column]) -> dict[str, Inferred]:
        return self._source.infer(known)

    def found_options(self) -> Mapping[str, str | int]:
        return self._source.found_options()


class _PartitionedChunk:
    def __init__(self, chunk: Chunk, values: Mapping[str, str | None]) -> None:
        self.names = [*chunk.names, *values]
        self._chunk = chunk
        self._values = values

    def __len__(self) -> int:
        return len(self._chunk)

    def row_number(self, index: int) -> int:
        return self._chunk.row_number(index)

    def first_mention(self, name: str) -> int | None:
        return self._chunk.first_mention(name)

    def convert(self, names: Sequence[str], column: Column) -> pa.Array:
        if names[0] not in self._values:
            return self._chunk.convert(names, column)
        value = convert_texts(pa.array([self._values[names[0]]], pa.string()), column, MACHINE_WRITTEN)
        return pa.repeat(value[0], len(self))

    def omitted(self, names: Sequence[str], column: Column) -> Omitted:
        return {} if names[0] in self._values else self._chunk.omitted(names, column)
