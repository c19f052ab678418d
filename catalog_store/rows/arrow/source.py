"""Reads Parquet and Arrow uploads, whose columns bring their own types."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from catalog_store.model import limits
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.types import Column, DataType
from catalog_store.rows.arrays import bounded_slices, plain
from catalog_store.rows.arrow import files
from catalog_store.rows.arrow.columns import convert_array
from catalog_store.rows.arrow.pandas_index import RangeIndex, named_range_index
from catalog_store.rows.arrow.parquet_types import ParquetTypes
from catalog_store.rows.column_formats import ColumnFormats, TextColumn, has_formats
from catalog_store.rows.formats import RowFormat
from catalog_store.rows.inference import Inferred
from catalog_store.rows.names import NameIndex, as_field, folded
from catalog_store.rows.omissions import Omitted, omitted_in_array
from catalog_store.rows.options import ReadOptions
from catalog_store.rows.problems import ensure_row_count, row_too_large, shown, upload_too_large
from catalog_store.rows.transport import column_type, ensure_not_encoded, noted_type


class ArrowChunk:
    def __init__(
        self,
        names: list[str],
        arrays: Sequence[pa.Array],
        first_row: int,
        options: ReadOptions,
        formats: ColumnFormats,
    ) -> None:
        self.names = names
        self._arrays = dict(zip(names, arrays, strict=True))
        self._first_row = first_row
        self._formats = formats
        self._options = options

    def __len__(self) -> int:
        return len(self._arrays[self.names[0]])

    def row_number(self, index: int) -> int:
        return self._first_row + index

    def first_mention(self, name: str) -> None:
        return None

    def convert(self, names: Sequence[str], column: Column) -> pa.Array:
        if has_formats(column.type) and (texts := self.texts(names[0])) is not None:
            return self._formats.convert(names[0], texts, column)
        return convert_array(self._arrays[names[0]], column, self._options)

    def texts(self, name: str) -> pa.Array | None:
        array = plain(self._arrays[name])
        return array if array.type == pa.string() else None

    def omitted(self, names: Sequence[str], column: Column) -> Omitted:
        return omitted_in_array(self._arrays[names[0]], column, (column.name,))


class ArrowSource:
    unit = "Row"

    def __init__(self, path: Path, row_format: RowFormat, options: ReadOptions, max_bytes: int) -> None:
        self._path = path
        self._is_parquet = row_format == RowFormat.PARQUET
        self._options = options
        self._max_bytes = max_bytes
        self._formats = ColumnFormats(options, self.unit, self._text_columns)
        with self._reading():
            self._parquet = _parquet_types(path) if self._is_parquet else None
            self._schema = self._parquet.restored_schema() if self._parquet else files.stream_schema(path)
            self._index = self._find_index()

    def chunks(self, columns: Sequence[Column]) -> Iterator[ArrowChunk]:
        yield from self._read()
        self._formats.finish()

    def infer(self, known: Sequence[Column]) -> dict[str, Inferred]:
        index = NameIndex(known)
        return {name: Inferred(found) for name, found in self._types().items() if not index.find(name)}

    def found_options(self) -> Mapping[str, str | int]:
        return {}

    def _read(self) -> Iterator[ArrowChunk]:
        names = list(self._types())
        yield ArrowChunk(names, [pa.nulls(0)] * len(names), 1, self._options, self._formats)
        with self._reading():
            for row, piece in self._pieces():
                arrays = self._parquet.restore(piece.columns, row) if self._parquet else piece.columns
                if self._index:
                    arrays.insert(0, self._index.array(row - 1, piece.num_rows))
                yield ArrowChunk(names, arrays, row, self._options, self._formats)

    def _text_columns(self) -> Iterator[TextColumn]:
        for chunk in self._read():
            for name in chunk.names:
                if (texts := chunk.texts(name)) is not None:
                    yield TextColumn(name, texts, chunk.row_number)

    def _pieces(self) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Yield valid batches of a bounded size, each with the number of its first row."""
        if self._parquet:
            batches = files.parquet_batches(self._path, self._parquet, self._max_bytes)
        else:
            batches = files.stream_batches(self._path, self._max_bytes)
        row = 1
        total = 0
        for batch in batches:
            ensure_row_count(row - 1 + batch.num_rows)
            _validate(batch, row)
            for piece, size in bounded_slices(batch):
                total += size
                if size > limits.MAX_ROW_BYTES:
                    raise row_too_large(self.unit, row)
                if total > self._max_bytes:
                    raise upload_too_large(self._max_bytes)
                yield row, piece
                row += piece.num_rows

    def _find_index(self) -> RangeIndex | None:
        index = named_range_index(self._schema)
        if index is None:
            return None
        _ensure_loadable(self._schema)
        # As in pandas, an index of another length is left over from rows that were since filtered.
        return index if len(index.values) == sum(piece.num_rows for _, piece in self._pieces()) else None

    def _types(self) -> dict[str, DataType]:
        with self._reading():
            schema = self._schema
            if self._index:
                schema = schema.insert(0, pa.field(self._index.name, pa.int64()))
            _ensure_loadable(schema)
            found = {field.name: noted_type(field, as_field(field.name)) for field in schema}
        if not found:
            raise InvalidInputError("The upload has no columns. Give it at least one.")
        seen = set()
        for name in schema.names:
            if folded(name) in seen:
                raise InvalidInputError(
                    f"The upload has the column {shown(name)} twice, ignoring case. Remove or rename one.",
                    field=as_field(name),
                )
            seen.add(folded(name))
        return found

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, OverflowError, struct.error) as error:
            # Arrow reports damage as an OSError too, but only the system's own have an errno.
            if isinstance(error, OSError) and error.errno:
                raise
            kind = "Parquet file" if self._is_parquet else "Arrow stream"
            reason = str(error).replace(str(self._path), "body").strip().partition("\n")[0][:200]
            raise InvalidInputError(
                f"The body is not a whole, valid {kind}: {reason.rstrip('.')}. "
                "Check the Content-Type, and that all of the file was sent."
            ) from None


def _parquet_types(path: Path) -> ParquetTypes:
    footer, schema = files.parquet_footer(path)
    _ensure_loadable(schema)
    return ParquetTypes(footer, schema)


def _ensure_loadable(schema: pa.Schema) -> None:
    """Refuse a type that no column can hold, before any of its values is taken apart."""
    for field in schema:
        ensure_not_encoded(field, as_field(field.name))
        column_type(field.type, as_field(field.name))


def _validate(batch: pa.RecordBatch, first_row: int) -> None:
    """Arrow trusts offsets, indices and text until it is asked to check them."""
    batch.validate()
    for name, array in zip(batch.schema.names, batch.columns, strict=True):
        try:
            array.validate(full=True)
        except pa.ArrowException as error:
            raise InvalidInputError(
                f"Column {shown(name)} is damaged in rows {first_row} to {first_row + len(array) - 1}: "
                f"{str(error)[:200]}. Write the file again.",
                field=as_field(name),
                row=first_row,
            ) from None
