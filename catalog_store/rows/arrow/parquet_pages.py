"""Measures a Parquet column by its pages' own headers, which Arrow decodes by, whatever the footer says."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import pyarrow.parquet as pq
from thrift.protocol.TCompactProtocol import TCompactProtocol
from thrift.Thrift import TException, TType
from thrift.transport.TTransport import TFileObjectTransport

from catalog_store.model.limits import MAX_ROW_BYTES

# Fields of parquet.thrift's PageHeader. A data page's own header, of either version, begins with its values' count.
_UNCOMPRESSED = 2
_COMPRESSED = 3
_DATA_PAGE = 5
_DATA_PAGE_V2 = 8
_VALUES = 1
_LONGEST_LIST = 1000
_LEVEL_BYTES = 4


@dataclass(frozen=True, slots=True)
class ChunkSize:
    # In bytes once decoded, at the least.
    total: int
    # In bytes once decompressed.
    largest_page: int
    # The bytes of a value, in the page where they are longest.
    widest_value: int
    # The bytes of a list's values with their levels, all of which may be one row's. Otherwise 0.
    in_lists: int


def measure(file: BinaryIO, chunk: pq.ColumnChunkMetaData, column: pq.ColumnSchema) -> ChunkSize:
    width = 1 if chunk.physical_type == "BOOLEAN" else max(4, column.length)
    total = largest = widest = count = 0
    for size, values in _pages(file, chunk):
        total += max(size, values * width)
        largest = max(largest, size)
        if values:
            widest = max(widest, width, size // values)
            count += values
    in_lists = total + count * _LEVEL_BYTES if column.max_repetition_level else 0
    return ChunkSize(total, largest, widest, in_lists)


def _pages(file: BinaryIO, chunk: pq.ColumnChunkMetaData) -> Iterator[tuple[int, int]]:
    offsets = (chunk.data_page_offset, chunk.dictionary_page_offset)
    start = min((offset for offset in offsets if offset and offset > 0), default=0)
    seen = 0
    protocol = TCompactProtocol(TFileObjectTransport(file), MAX_ROW_BYTES, _LONGEST_LIST)
    file.seek(start)
    while seen < chunk.num_values and file.tell() < start + chunk.total_compressed_size:
        try:
            header = _numbers(protocol)
            values = header.get(_DATA_PAGE, {}).get(_VALUES, 0) + header.get(_DATA_PAGE_V2, {}).get(
                _VALUES, 0
            )
            sizes = (header[_UNCOMPRESSED], header[_COMPRESSED], values)
            if min(sizes) < 0:
                raise ValueError
        except (TException, EOFError, LookupError, TypeError, AttributeError, ValueError, RecursionError):
            raise ValueError("a page's header is damaged") from None
        yield max(sizes[:2]), values
        seen += values
        file.seek(file.tell() + header[_COMPRESSED])


def _numbers(protocol: TCompactProtocol) -> dict[int, Any]:
    """A struct's 32-bit numbers and inner structs, by field id."""
    found: dict[int, Any] = {}
    protocol.readStructBegin()
    while (field := protocol.readFieldBegin())[1] != TType.STOP:
        _, kind, number = field
        if kind == TType.I32:
            found[number] = protocol.readI32()
        elif kind == TType.STRUCT:
            found[number] = _numbers(protocol)
        elif kind == TType.STRING:
            # `skip` would take the statistics' bytes for text.
            protocol.readBinary()
        else:
            protocol.skip(kind)
        protocol.readFieldEnd()
    protocol.readStructEnd()
    return found
