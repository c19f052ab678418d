"""Reads an upload in any format into checked batches in the transport form."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import IO, BinaryIO

import pyarrow as pa

from catalog_store.model import limits
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.tables import ensure_valid_columns
from catalog_store.model.types import Column, DataType
from catalog_store.rows import archives, omissions
from catalog_store.rows.arrays import BATCH_BYTES
from catalog_store.rows.arrow.partition_folders import PartitionedSource
from catalog_store.rows.arrow.source import ArrowSource
from catalog_store.rows.csv.source import CsvSource
from catalog_store.rows.formats import Container, RowFormat, UploadFormat
from catalog_store.rows.json.source import JsonSource
from catalog_store.rows.names import NameIndex, as_field
from catalog_store.rows.omissions import FieldPath, Omitted
from catalog_store.rows.options import ReadOptions
from catalog_store.rows.problems import BadValueError, Choice, ensure_row_count, shown
from catalog_store.rows.source import Chunk, RowSource
from catalog_store.rows.spool import spool
from catalog_store.rows.transport import arrow_schema, arrow_type
from catalog_store.rows.values import convert_value
from catalog_store.rows.workbook.source import WorkbookSource

__all__ = ["ReadOptions", "Upload", "digest_of_upload", "open_upload"]


class Upload:
    """A spooled body. Each call reads it from the start."""

    def __init__(self, source: RowSource, digest: str, options: ReadOptions) -> None:
        self.digest = digest
        # By new column, a type that may suit it better. Known after `infer_columns`.
        self.proposed_types: dict[str, DataType] = {}
        self._options = options
        self._source = source
        self._names: set[str] = set()
        self._omitted: set[FieldPath] = set()

    def infer_columns(self, known: Sequence[Column] = ()) -> tuple[Column, ...]:
        """Nullable columns for what `known` lacks, with types that hold the values of every row."""
        declared = NameIndex(self._options.types)
        inferred = []
        for name, found in self._source.infer(known).items():
            given = declared.find(name)
            inferred.append(Column(name.strip(), given.type if given else found.type))
            if found.proposed and not given:
                self.proposed_types[name.strip()] = found.proposed
        if inferred:
            ensure_valid_columns(inferred)
        return tuple(inferred)

    def ensure_types_apply(self, columns: Sequence[Column]) -> None:
        """Refuse `types` that the upload's columns, new or not, do not end up with."""
        index = NameIndex(columns)
        for given in self._options.types:
            column = index.find(given.name)
            if column is None:
                problem = "is not a column of the table, nor one that the upload adds"
            elif column.type != given.type:
                problem = f"is {column.type} in the table already. Change its type there"
            else:
                continue
            raise InvalidInputError(f"{shown(given.name)} was given a type, but {problem}.", field="types")

    def options_used(self) -> dict[str, object]:
        """The options that read the upload in this way, given or found. Known once `batches` is exhausted."""
        given = {one.name: getattr(self._options, one.name) for one in fields(ReadOptions)}
        given["types"] = {column.name: str(column.type) for column in self._options.types}
        used = {name: value for name, value in given.items() if value or value == 0}
        return {**used, **self._source.found_options()}

    def batches(self, columns: Sequence[Column], upsert_key: Sequence[str] = ()) -> Iterator[pa.RecordBatch]:
        """Yield the checked rows, with the columns that `omissions.staged_columns` lists."""
        schema = arrow_schema(omissions.staged_columns(columns, upsert_key))
        index = NameIndex(columns)
        accepted = omissions.optional_but_for_key(columns, upsert_key) if upsert_key else columns
        paths = _mask_paths(columns) if upsert_key else []
        count = 0
        for chunk in self._source.chunks(columns):
            spellings = self._match(chunk, index)
            count += len(chunk)
            ensure_row_count(count)
            if len(chunk):
                given = self._convert(chunk, spellings, accepted)
                omitted = self._find_omitted(chunk, spellings, columns, given) if upsert_key else {}
                for rows, arrays in _assemble(len(chunk), given, accepted, mask_bytes=len(paths)):
                    if upsert_key:
                        arrays.append(omissions.build_mask(omitted, paths, rows))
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
        error = InvalidInputError(
            f"{'The upload' if row is None else f'{self._source.unit} {row}'} has the column {shown(name)}, "
            "which the table lacks. Remove it, or add it to the table. To add it now, pass merge_schema=true.",
            field=as_field(name),
            choices=[Choice(option="merge_schema", value="true", example=f"a new column {shown(name)}")],
        )
        if row is not None:
            error.details["row"] = row
        return error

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
    declared: UploadFormat,
    options: ReadOptions,
    *,
    gzipped: bool = False,
    max_bytes: int = limits.MAX_UPLOAD_BYTES,
    folders: Sequence[str] = (),
) -> Iterator[Upload]:
    """Spool a body. For a stored file, `folders` are those that it lies in."""
    with ExitStack() as stack:

        def new_file() -> IO[bytes]:
            return stack.enter_context(tempfile.NamedTemporaryFile(prefix="lakeward-upload-"))

        file = new_file()
        digest = spool(stream, file, gzipped=gzipped, max_bytes=max_bytes)
        found = archives.true_format(Path(file.name), declared)
        if found == Container.ZIP:
            archive = Path(file.name)
            file = new_file()
            found = archives.extract(archive, file, declared, max_bytes)
        if isinstance(found, RowFormat):
            source = _source(Path(file.name), found, options, max_bytes)
        else:
            source = WorkbookSource(Path(file.name), Path(new_file().name), options, max_bytes)
        yield Upload(PartitionedSource(source, folders) if folders else source, digest, options)


def digest_of_upload(stream: BinaryIO, *, gzipped: bool) -> str:
    with tempfile.TemporaryFile(prefix="lakeward-upload-") as file:
        return spool(stream, file, gzipped=gzipped, max_bytes=limits.MAX_UPLOAD_BYTES)


def _source(path: Path, row_format: RowFormat, options: ReadOptions, max_bytes: int) -> RowSource:
    if options.sheet is not None:
        raise InvalidInputError(f"sheet is for a workbook, and the upload is {row_format}.", field="sheet")
    for name in ("skip_rows", "skip_last"):
        if getattr(options, name) and row_format != RowFormat.CSV:
            raise InvalidInputError(
                f"{name} is for CSV and workbooks, and the upload is {row_format}.", field=name
            )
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
