"""Reads an upload in any of the five formats into checked batches in the transport form."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from catalog_store.model import limits
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.tables import ensure_valid_columns
from catalog_store.model.types import Column
from catalog_store.rows import omissions
from catalog_store.rows.arrays import BATCH_BYTES
from catalog_store.rows.arrow.partition_folders import PartitionedSource
from catalog_store.rows.arrow.source import ArrowSource
from catalog_store.rows.csv.source import CsvSource
from catalog_store.rows.formats import RowFormat
from catalog_store.rows.json.source import JsonSource
from catalog_store.rows.names import NameIndex, as_field
from catalog_store.rows.omissions import FieldPath, Omitted
from catalog_store.rows.options import ReadOptions
from catalog_store.rows.problems import BadValueError, ensure_row_count, shown
from catalog_store.rows.source import Chunk, RowSource
from catalog_store.rows.spool import spool
from catalog_store.rows.transport import arrow_schema, arrow_type
from catalog_store.rows.values import convert_value

__all__ = ["ReadOptions", "Upload", "open_upload"]


class Upload:
    """A spooled body. Each call reads it from the start."""

    def __init__(self, source: RowSource, digest: str) -> None:
        self.digest = digest
        self._source = source
        self._names: set[str] = set()
        self._omitted: set[FieldPath] = set()

    def infer_columns(self, known: Sequence[Column] = ()) -> tuple[Column, ...]:
        """Nullable columns for what `known` lacks, with types that hold the values of every row."""
        inferred = tuple(Column(name.strip(), found) for name, found in self._source.infer(known).items())
        if inferred:
            ensure_valid_columns(inferred)
        return inferred

    def batches(self, columns: Sequence[Column], upsert_key: Sequence[str] = ()) -> Iterator[pa.RecordBatch]:
        """Yield the checked rows, with the columns that `omissions.staged_columns` lists."""
        schema = arrow_schema(omissions.staged_columns(columns, upsert_key))
        index = NameIndex(columns)
        accepted = omissions.optional_but_for_key(columns, upsert_key) if upsert_key else columns
        fields = _mask_paths(columns) if upsert_key else []
        count = 0
        for chunk in self._source.chunks(columns):
            spellings = self._match(chunk, index)
            count += len(chunk)
            ensure_row_count(count)
            if len(chunk):
                given = self._convert(chunk, spellings, accepted)
                omitted = self._find_omitted(chunk, spellings, columns, given) if upsert_key else {}
                for rows, arrays in _assemble(len(chunk), given, accepted, mask_bytes=len(fields)):
                    if upsert_key:
                        arrays.append(omissions.build_mask(omitted, fields, rows))
                    yield pa.RecordBatch.from_arrays(arrays, schema=schema)

    def given_columns(self, columns: Sequence[Column]) -> tuple[str, ...]:
        """Those that any row carried. Known once `batches` is exhausted."""
        return tuple(column.name for column in columns if column.name in self._names)

    def omitted_fields(self, columns: Sequence[Column]) -> list[int]:
        """Return the mask's positions of the fields that any row left out, once `batches` is exhausted."""
        return [position for position, path in enumerate(_mask_paths(columns)) if path in self._omitted]

    def _match(self, chunk: Chunk, index: NameIndex) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in chunk.names:
            column = index.find(name)
            if column is None:
                raise self._unknown_column(name, chunk.first_mention(name))
            spellings.setdefault(column.name, []).append(name)
        self._names.update(spellings)
        return spellings

    def _unknown_column(self, name: str, row: int | None) -> InvalidInputError:
        problem = (
            f"has the column {shown(name)}, which the table lacks. Remove it, or pass merge_schema=true."
        )
        if row is None:
            return InvalidInputError(f"The upload {problem}", field=as_field(name))
        return InvalidInputError(f"{self._source.unit} {row} {problem}", field=as_field(name), row=row)

    def _find_omitted(
        self,
        chunk: Chunk,
        spellings: dict[str, list[str]],
        columns: Sequence[Column],
        given: dict[str, pa.Array],
    ) -> Omitted:
        omitted: Omitted = {}
        for column in columns:
            path = (column.name,)
            if column.name not in given:
                omitted[path] = True
                continue
            omitted |= chunk.omitted(spellings[column.name], column)
            try:
                omissions.ensure_not_set_to_null(given[column.name], column, path, omitted)
            except BadValueError as problem:
                raise problem.in_row(
                    column.name, self._source.unit, chunk.row_number(problem.index)
                ) from None
        self._omitted.update(omitted)
        return omitted

    def _convert(
        self, chunk: Chunk, spellings: dict[str, list[str]], columns: Sequence[Column]
    ) -> dict[str, pa.Array]:
        arrays = {}
        problems: list[tuple[BadValueError, Column]] = []
        for column in columns:
            try:
                if column.name in spellings:
                    arrays[column.name] = chunk.convert(spellings[column.name], column)
                elif column.default is None and not column.nullable:
                    raise BadValueError(column.name, "is required, but missing. Add the column.")
            except BadValueError as problem:
                problems.append((problem, column))
        if problems:
            first, column = min(problems, key=lambda found: found[0].index)
            raise first.in_row(column.name, self._source.unit, chunk.row_number(first.index))
        return arrays


@contextmanager
def open_upload(
    stream: BinaryIO,
    row_format: RowFormat,
    options: ReadOptions,
    *,
    gzipped: bool = False,
    max_bytes: int = limits.MAX_UPLOAD_BYTES,
    folders: Sequence[str] = (),
) -> Iterator[Upload]:
    """Spool a body. For a stored file, `folders` are those that it lies in."""
    with tempfile.NamedTemporaryFile(prefix="lakeward-upload-") as file:
        digest = spool(stream, file, gzipped=gzipped, max_bytes=max_bytes)
        source = _source(Path(file.name), row_format, options, max_bytes)
        yield Upload(PartitionedSource(source, folders) if folders else source, digest)


def _source(path: Path, row_format: RowFormat, options: ReadOptions, max_bytes: int) -> RowSource:
    match row_format:
        case RowFormat.CSV:
            return CsvSource(path, options)
        case RowFormat.JSON | RowFormat.NDJSON:
            return JsonSource(path, row_format, options)
        case RowFormat.PARQUET | RowFormat.ARROW:
            return ArrowSource(path, row_format, options, max_bytes)


def _mask_paths(columns: Sequence[Column]) -> list[FieldPath]:
    return [omissions.field_path(chain) for chain in omissions.mask_fields(columns)]


def _assemble(
    count: int, given: dict[str, pa.Array], columns: Sequence[Column], *, mask_bytes: int
) -> Iterator[tuple[range, list[pa.Array]]]:
    """Cut a chunk into batches, each as its rows' positions and an array for every column."""
    fillers = {column.name: _filler(column) for column in columns if column.name not in given}
    # Omitted columns take room too: a narrow upload to a wide table grows.
    size = sum(array.nbytes for array in given.values())
    size += count * (mask_bytes + sum(filler.nbytes for filler in fillers.values()))
    step = max(1, count // (1 + size // (2 * BATCH_BYTES)))
    names = [column.name for column in columns]
    for start in range(0, count, step):
        length = min(step, count - start)
        arrays = [
            given[name].slice(start, length) if name in given else pa.repeat(fillers[name][0], length)
            for name in names
        ]
        yield range(start, start + length), arrays


def _filler(column: Column) -> pa.Array:
    return pa.array([convert_value(column, column.default)], arrow_type(column))
