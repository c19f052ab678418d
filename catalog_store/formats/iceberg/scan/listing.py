"""Data files as the API lists them. Each file's JSON is built once, so an answer only joins it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import overload

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.formats.iceberg.scan import bounds, partition_encoding
from catalog_store.formats.iceberg.scan.segments import Segment
from catalog_store.formats.iceberg.scan.specs import VOID, Spec, SpecField
from catalog_store.model.tables import DataFile


def describe(segment: Segment) -> pa.Array:
    """A JSON object for each file, followed by a comma."""
    return segment.derive("json", partial(_describe, segment.spec))


def _describe(spec: Spec, entries: pa.Table) -> pa.Array:
    # A path has no control characters, so these are the only escapes.
    paths = pc.replace_substring(pc.replace_substring(entries["file_path"], "\\", "\\\\"), '"', '\\"')
    pieces: list[pa.Array | str] = ['{"path":"', paths, '","partition":{']
    shown = [(place, field) for place, field in enumerate(spec) if field.transform != VOID]
    for position, (place, field) in enumerate(shown):
        name = ("," if position else "") + orjson.dumps(field.name).decode()
        pieces += [f"{name}:", _spell_values(field, bounds.partition_values(entries, place))]
    pieces += [
        '},"row_count":',
        entries["record_count"],
        ',"size_bytes":',
        entries["file_size_in_bytes"],
        "},",
    ]
    texts = [pa.scalar(p, pa.string()) if isinstance(p, str) else p.cast(pa.string()) for p in pieces]
    return pc.binary_join_element_wise(*texts, pa.scalar("")).cast(pa.large_binary()).combine_chunks()


def _spell_values(field: SpecField, serialised: pa.Array) -> pa.Array:
    distinct = serialised.dictionary_encode(null_encoding="encode")
    values = bounds.decode(distinct.dictionary, field.type).to_pylist()
    texts = [orjson.dumps(partition_encoding.for_people(field, value)) for value in values]
    return pa.array(texts, pa.string()).take(distinct.indices)


class FileList(Sequence[DataFile]):
    """Makes a `DataFile` only when one is asked for."""

    def __init__(self, descriptions: Iterable[pa.Array]) -> None:
        self._descriptions = pa.chunked_array(list(descriptions), pa.large_binary())

    def __len__(self) -> int:
        return len(self._descriptions)

    @overload
    def __getitem__(self, index: int) -> DataFile: ...

    @overload
    def __getitem__(self, index: slice) -> "FileList": ...

    def __getitem__(self, index: int | slice) -> "DataFile | FileList":
        if isinstance(index, slice):
            return FileList(self._descriptions[index].chunks)
        return _data_file(self._descriptions[index].as_py())

    def __iter__(self) -> Iterator[DataFile]:
        return (_data_file(text) for chunk in self._descriptions.chunks for text in chunk.to_pylist())

    def to_json(self) -> bytes:
        parts = [_contents(chunk) for chunk in self._descriptions.chunks if len(chunk)]
        return b"".join([b"[", *parts[:-1], parts[-1][:-1], b"]"]) if parts else b"[]"


def _data_file(description: bytes) -> DataFile:
    return DataFile(**orjson.loads(description[:-1]))


def _contents(texts: pa.Array) -> memoryview:
    """Arrow stores an array's texts end to end, which is the joined form already."""
    _, offsets, data = texts.buffers()
    ends = memoryview(offsets).cast("q")
    return memoryview(data)[ends[texts.offset] : ends[texts.offset + len(texts)]]
