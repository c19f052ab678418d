"""Opens Parquet and Arrow files, refusing those that would exhaust memory as they are decoded."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from catalog_store.model import limits
from catalog_store.model.errors import InvalidInputError, TooLargeError
from catalog_store.rows.arrays import BATCH_BYTES, BATCH_ROWS
from catalog_store.rows.arrow import trial_decoding
from catalog_store.rows.arrow.parquet_pages import ChunkSize, measure
from catalog_store.rows.arrow.parquet_types import ParquetTypes, ensure_whole_microseconds
from catalog_store.rows.names import as_field
from catalog_store.rows.problems import BadValueError, ensure_row_count, upload_too_large
from catalog_store.rows.spool import BLOCK_BYTES

# Arrow decompresses a record batch whole, and a page of each Parquet column.
MAX_AT_ONCE_BYTES = limits.GIB
# What may be decoded at once without a trial. Arrow can take four times as much while it does so.
_SAFE_BYTES = 256 * limits.MIB
# A value that shares a prefix can be as long as its page once decoded, and no header says.
_SHARED_PREFIX_ROWS = 1024
_ARROW_FILE_MAGIC = b"ARROW1\0\0"
_MESSAGE_START = b"\xff\xff\xff\xff"
_READER_OPTIONS = {"buffer_size": BLOCK_BYTES // 16, "pre_buffer": False, "page_checksum_verification": True}


@dataclass(frozen=True, slots=True)
class _RowGroupPlan:
    index: int
    # How many to decode at once.
    rows: int
    # The positions of the columns to read as dictionaries.
    dictionaries: list[int]
    # The sum of the columns' largest pages.
    page_bytes: int
    has_large_lists: bool
    # Whether its columns fit in memory while all are being decoded.
    is_small: bool


def parquet_footer(path: Path) -> tuple[pq.FileMetaData, pa.Schema]:
    with _parquet_file(path) as file:
        return file.metadata, file.schema_arrow


def parquet_batches(path: Path, parquet_types: ParquetTypes, max_bytes: int) -> Iterator[pa.RecordBatch]:
    metadata = _checked_metadata(path)
    int96_fields = parquet_types.int96_fields()
    int96_columns = [column for columns in int96_fields.values() for column in columns]
    row = 1
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    ensure_row_count(sum(group.num_rows for group in groups))
    with path.open("rb") as raw:
        measured = [_measure(raw, group, metadata.schema) for group in groups]
    if sum(size.total for sizes in measured for size in sizes) > max_bytes:
        raise upload_too_large(max_bytes)
    plans = [_plan(metadata, index, sizes) for index, sizes in enumerate(measured)]
    _ensure_lists_fit(path, [plan for plan in plans if plan.has_large_lists])
    for plan in plans:
        options = {"metadata": metadata, "read_dictionary": plan.dictionaries}
        with _parquet_file(path, **options) as file, _parquet_file(path, "ns", **options) as in_nanos:
            finer = in_nanos.reader.iter_batches(plan.rows, [plan.index], int96_columns, use_threads=False)
            for batch in file.iter_batches(plan.rows, row_groups=[plan.index], use_threads=plan.is_small):
                if int96_fields:
                    _ensure_nothing_finer(batch.select(list(int96_fields)), next(finer), row)
                row += batch.num_rows
                yield batch


def stream_schema(path: Path) -> pa.Schema:
    return pa.ipc.open_stream(_stream(path)).schema


def stream_batches(path: Path, max_bytes: int) -> Iterator[pa.RecordBatch]:
    limit = min(max_bytes, MAX_AT_ONCE_BYTES)
    dictionaries = 0
    for message in pa.ipc.MessageReader.open_stream(_stream(path)):
        size = _decompressed_size(message)
        dictionaries += size if message.type == "dictionary" else 0
        if max(size, dictionaries) > limit:
            raise TooLargeError(
                f"A compressed record batch expands to more than {limit:,} bytes. Write smaller batches."
            )
    stream = _stream(path)
    yield from pa.ipc.open_stream(stream, options=pa.ipc.IpcReadOptions(use_threads=False))
    # Arrow stops at the first stream's end, and would leave out the rows of a second.
    if stream.read(len(_MESSAGE_START)) == _MESSAGE_START:
        raise InvalidInputError("The body goes on after its Arrow stream. Send one stream at a time.")


def _ensure_nothing_finer(micros: pa.RecordBatch, nanos: pa.RecordBatch, first_row: int) -> None:
    for name, coarse, fine in zip(micros.schema.names, micros.columns, nanos.columns, strict=True):
        try:
            ensure_whole_microseconds(coarse, fine)
        except BadValueError as problem:
            raise problem.in_row(as_field(name), "Row", first_row + problem.index) from None


def _parquet_file(path: Path, int96_unit: str = "us", **options: Any) -> pq.ParquetFile:
    # As nanoseconds, Spark's INT96 timestamps would wrap around outside the years 1677 to 2262.
    return pq.ParquetFile(path, coerce_int96_timestamp_unit=int96_unit, **_READER_OPTIONS, **options)


def checked_footer(file: pq.ParquetFile) -> pq.FileMetaData:
    """On a damaged footer, `RowGroupMetaData.column` aborts the process. Reading no rows raises instead."""
    for index in range(file.num_row_groups):
        if file.metadata.row_group(index).num_rows < 0:
            raise ValueError("a row group has a negative number of rows")
        next(file.reader.iter_batches(0, row_groups=[index], use_threads=False), None)
    return file.metadata


def _checked_metadata(path: Path) -> pq.FileMetaData:
    with _parquet_file(path) as file:
        return checked_footer(file)


def _measure(file: BinaryIO, group: pq.RowGroupMetaData, schema: pq.ParquetSchema) -> list[ChunkSize]:
    return [measure(file, group.column(at), schema.column(at)) for at in range(group.num_columns)]


def _plan(metadata: pq.FileMetaData, index: int, sizes: Sequence[ChunkSize]) -> _RowGroupPlan:
    """Choose how to read a row group in bounded memory, or refuse it if its pages show that none will do."""
    group = metadata.row_group(index)
    total = sum(size.total for size in sizes)
    if total > max(1, group.num_rows) * limits.MAX_ROW_BYTES:
        raise TooLargeError(
            f"The file has rows of more than {limits.MAX_ROW_BYTES:,} bytes. Make them smaller."
        )
    page_bytes = sum(size.largest_page for size in sizes)
    if page_bytes > MAX_AT_ONCE_BYTES:
        raise TooLargeError(
            f"One page of each column expands to more than {MAX_AT_ONCE_BYTES:,} bytes. Write smaller pages."
        )
    chunks = [group.column(at) for at in range(group.num_columns)]
    # The average row says nothing of a run of long ones.
    widest_row = sum(size.widest_value for size in sizes)
    rows = min(BATCH_ROWS, group.num_rows * BATCH_BYTES // max(1, total), _SAFE_BYTES // max(1, widest_row))
    prefixed = [
        size for size, chunk in zip(sizes, chunks, strict=True) if "DELTA_BYTE_ARRAY" in chunk.encodings
    ]
    if prefixed:
        rows = min(rows, _SHARED_PREFIX_ROWS, MAX_AT_ONCE_BYTES // max(1, page_bytes))
    has_large_lists = sum(size.in_lists for size in sizes) > _SAFE_BYTES or any(
        size.in_lists for size in prefixed
    )
    # Left as dictionaries, long values that repeat are measured before they are copied.
    dictionaries = [at for at, chunk in enumerate(chunks) if _is_dictionary_of_bytes(chunk)]
    return _RowGroupPlan(
        index, max(1, rows), dictionaries, page_bytes, has_large_lists, total <= _SAFE_BYTES // 4
    )


def _ensure_lists_fit(path: Path, plans: Sequence[_RowGroupPlan]) -> None:
    """Refuse a list that would exhaust memory. No header shows where a row ends, so only decoding tells."""
    if not plans:
        return
    # A page is held both compressed and not.
    max_bytes = MAX_AT_ONCE_BYTES + 2 * max(plan.page_bytes for plan in plans)
    reads = [(plan.index, plan.rows, plan.dictionaries) for plan in plans]
    if not trial_decoding.fits_in_memory(path, _READER_OPTIONS, reads, max_bytes):
        raise TooLargeError(
            f"The file has lists or maps that take more than {MAX_AT_ONCE_BYTES:,} bytes to decode at once. "
            f"Keep each row under {limits.MAX_ROW_BYTES // limits.MIB} MiB, and write smaller row groups."
        )


def _is_dictionary_of_bytes(chunk: pq.ColumnChunkMetaData) -> bool:
    is_delta = any(encoding.startswith("DELTA") for encoding in chunk.encodings)
    return chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page and not is_delta


def _stream(path: Path) -> pa.BufferReader:
    """Mapped, so that one huge batch costs no memory. An Arrow file is a stream after its magic."""
    with pa.memory_map(str(path)) as file:
        data = file.read_buffer()
    magic = len(_ARROW_FILE_MAGIC)
    return pa.BufferReader(data[magic:] if data[:magic].to_pybytes() == _ARROW_FILE_MAGIC else data)


def _decompressed_size(message: pa.ipc.Message) -> int:
    """What a message's compressed buffers declare. pyarrow does not tell, so this reads Message.fbs."""
    if message.type not in ("record batch", "dictionary"):
        return 0
    data = memoryview(message.metadata)
    batch = _follow(data, struct.unpack_from("<I", data)[0], slot=2)
    if message.type == "dictionary":
        batch = _follow(data, batch, slot=1)
    buffers = _follow(data, batch, slot=2)
    compression = _follow(data, batch, slot=3)
    if not compression:
        return 0
    (count,) = struct.unpack_from("<I", data, buffers)
    spans = struct.iter_unpack("<qq", data[buffers + 4 : buffers + 4 + 16 * count])
    return sum(max(0, struct.unpack_from("<q", message.body, start)[0]) for start, length in spans if length)


def _follow(data: memoryview, table: int, *, slot: int) -> int:
    """Where a FlatBuffers table's field points, or 0 if it is absent."""
    slots = table - struct.unpack_from("<i", data, table)[0]
    entry = 4 + 2 * slot
    if entry >= struct.unpack_from("<H", data, slots)[0]:
        return 0
    (offset,) = struct.unpack_from("<H", data, slots + entry)
    return offset and table + offset + struct.unpack_from("<I", data, table + offset)[0]
