"""Streams a query's rows in one of the five formats."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from catalog_store.model import types
from catalog_store.model.types import Column, DataType
from catalog_store.rows.arrays import BATCH_BYTES, bounded_slices, join_nested, plain, split_lists, uuid_texts
from catalog_store.rows.formats import RowFormat
from catalog_store.rows.json.encoding import concatenate, json_objects, plain_text
from catalog_store.rows.transport import arrow_schema, is_binary, is_list, published_schema, with_type_noted

_ROW_GROUP_BYTES = 4 * BATCH_BYTES
_FORMULA = r"^[\t\r\n]|^\s*[=+\-@＝＋－＠]"
# Every mark that a spreadsheet might take for the delimiter, so that no formula can start after one.
_NEEDS_QUOTES = r'^$|[",;|\t\r\n]|^[\s\x{feff}]|\s$'


@dataclass(frozen=True)
class WriteOptions:
    int64_as_string: bool = False
    escape_formulas: bool = True
    # As spreadsheets expect CSV where numbers are written so: with semicolons between the cells.
    decimal_comma: bool = False


def encode_rows(
    batches: Iterable[pa.RecordBatch], columns: Sequence[Column], row_format: RowFormat, options: WriteOptions
) -> Iterator[bytes]:
    """A column that cannot be carried is refused by this call, before any byte is sent."""
    schema = arrow_schema(columns)
    if row_format in (RowFormat.PARQUET, RowFormat.ARROW):
        # Ids belong to the table. A result's are absent or repeated, which would confuse readers.
        fields = zip(map(_without_ids, published_schema(columns)), columns, strict=True)
        schema = pa.schema(with_type_noted(field, column.type) for field, column in fields)
    conformed = _conformed(batches, schema)
    match row_format:
        case RowFormat.JSON:
            return _json(conformed, columns, options)
        case RowFormat.NDJSON:
            return (_lines(_objects(batch, columns, options)) for batch in conformed)
        case RowFormat.CSV:
            return _csv(conformed, columns, options)
        case RowFormat.PARQUET:
            return _parquet(conformed, schema)
        case RowFormat.ARROW:
            return _arrow(conformed, schema)


def _without_ids(field: pa.Field) -> pa.Field:
    target = field.type
    if isinstance(target, pa.StructType):
        target = pa.struct(_without_ids(child) for child in target)
    elif isinstance(target, pa.MapType):
        target = pa.map_(_without_ids(target.key_field), _without_ids(target.item_field))
    elif is_list(target):
        target = pa.list_(_without_ids(target.value_field))
    return pa.field(field.name, target, field.nullable)


def _conformed(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for piece, _ in bounded_slices(batch):
            arrays = [_conform(array, field.type) for array, field in zip(piece.columns, schema, strict=True)]
            yield pa.RecordBatch.from_arrays(arrays, schema=schema)


def _conform(array: pa.Array, target: pa.DataType) -> pa.Array:
    """Like `cast`, but matches a struct's fields by position."""
    array = plain(array)
    if pa.types.is_null(array.type):
        return pa.nulls(len(array), target)
    if isinstance(target, pa.StructType):
        fields = [_conform(child, field.type) for child, field in zip(array.flatten(), target, strict=True)]
        return join_nested(target, fields, array)
    if isinstance(target, pa.MapType):
        offsets, entries = split_lists(array)
        keys, values = entries.flatten()
        return join_nested(
            target, [_conform(keys, target.key_type), _conform(values, target.item_type)], array, offsets
        )
    if is_list(target):
        offsets, members = split_lists(array)
        return join_nested(target, [_conform(members, target.value_type)], array, offsets)
    if array.type == pa.binary(16) and target == pa.string():
        return uuid_texts(array)
    return array.cast(target)


def _objects(batch: pa.RecordBatch, columns: Sequence[Column], options: WriteOptions) -> pa.Array:
    return json_objects(batch.columns, columns, int64_as_string=options.int64_as_string)


def _join(texts: pa.Array, separator: str) -> bytes:
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), separator)
    return joined[0].as_buffer().to_pybytes()


def _lines(texts: pa.Array) -> bytes:
    return _join(texts, "\n") + b"\n"


def _json(
    batches: Iterable[pa.RecordBatch], columns: Sequence[Column], options: WriteOptions
) -> Iterator[bytes]:
    opening = b"["
    for batch in batches:
        yield opening + _join(_objects(batch, columns, options), ",")
        opening = b","
    yield b"[]" if opening == b"[" else b"]"


def _csv(
    batches: Iterable[pa.RecordBatch], columns: Sequence[Column], options: WriteOptions
) -> Iterator[bytes]:
    delimiter = ";" if options.decimal_comma else ","
    # Readers skip a row of empty cells. In a column that is not text, "" is null too, and keeps the row.
    keeper = next((index for index, column in enumerate(columns) if not _is_text(column.type)), None)
    header = _cells(pa.array([column.name for column in columns]), types.STRING, options)
    if keeper is None:
        # With no such column, a quoted header tells an upload to keep those rows.
        header = pc.if_else(pc.starts_with(header, '"'), header, concatenate('"', header, '"'))
    yield _join(header, delimiter) + b"\n"
    for batch in batches:
        cells = [
            _cells(array, column.type, options) for array, column in zip(batch.columns, columns, strict=True)
        ]
        lines = pc.binary_join_element_wise(*cells, delimiter)
        if keeper is not None:
            empty = delimiter * (len(columns) - 1)
            lines = pc.if_else(pc.equal(lines, empty), f'{empty[:keeper]}""{empty[keeper:]}', lines)
        yield _lines(lines)


def _is_text(data_type: DataType) -> bool:
    return data_type == types.STRING or is_binary(data_type)


def _cells(array: pa.Array, data_type: DataType, options: WriteOptions) -> pa.Array:
    texts = plain_text(array, data_type, int64_as_string=options.int64_as_string)
    if options.decimal_comma and types.is_numeric(data_type):
        texts = pc.replace_substring(texts, ".", ",")
    if _is_text(data_type) and options.escape_formulas:
        texts = pc.if_else(pc.match_substring_regex(texts, _FORMULA), concatenate("'", texts), texts)
    if _is_text(data_type) or not types.is_scalar(data_type):
        special = pc.match_substring_regex(texts, _NEEDS_QUOTES)
        if special.true_count:
            texts = pc.if_else(special, concatenate('"', pc.replace_substring(texts, '"', '""'), '"'), texts)
    return texts.fill_null("")


def _drain(sink: io.BytesIO) -> bytes:
    written = sink.getvalue()
    sink.seek(0)
    sink.truncate()
    return written


def _parquet(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[bytes]:
    sink = io.BytesIO()
    group: list[pa.RecordBatch] = []
    group_bytes = 0
    with pq.ParquetWriter(sink, schema, compression="zstd") as writer:
        for batch in batches:
            group.append(batch)
            group_bytes += batch.nbytes
            if group_bytes >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group = []
                group_bytes = 0
                yield _drain(sink)
        if group:
            writer.write_table(pa.Table.from_batches(group))
    yield _drain(sink)


def _arrow(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[bytes]:
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
            yield _drain(sink)
    yield _drain(sink)
