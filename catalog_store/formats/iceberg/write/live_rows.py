"""Reads the rows that a snapshot's data files still hold."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from catalog_store.formats.base import NeedsSparkError
from catalog_store.formats.iceberg.scan.deletes import ContentFile, DeleteIndex, content_files
from catalog_store.formats.iceberg.scan.manifests import EQUALITY_DELETES
from catalog_store.formats.iceberg.scan.segments import SnapshotFiles
from catalog_store.formats.iceberg.write import columns as stored
from catalog_store.formats.iceberg.write.layout import Partition
from catalog_store.formats.iceberg.write.new_files import DELETED_PATH, DELETED_POSITION
from catalog_store.formats.pruning.pruning import Pruner
from catalog_store.model.filters import EVERYTHING, Filter
from catalog_store.model.limits import MIB
from catalog_store.model.types import Column
from catalog_store.rows.arrow.files import checked_footer
from catalog_store.storage.confined import TableFiles

# Up to this size a file is fetched in one request. Of a larger one, only the columns that are needed.
_WHOLE_FILE_BYTES = 4 * MIB
_MAX_DECODED_BYTES = 256 * MIB
_PLANNED = ["file_path", "file_format", "partition", "record_count", "file_size_in_bytes", "sequence_number"]
_NO_POSITIONS = pa.array([], pa.int64())


@dataclass(frozen=True, slots=True)
class PlannedFile:
    """A data file, with the delete files that apply to it."""

    data: ContentFile
    partition: Partition
    deletes: Sequence[ContentFile]

    @property
    def path(self) -> str:
        return self.data.entry["file_path"]

    @property
    def rows(self) -> int:
        return self.data.entry["record_count"]

    @property
    def size(self) -> int:
        return self.data.entry["file_size_in_bytes"]

    def own_deletes(self) -> list[ContentFile]:
        """Return the delete files that name no other data file, and so can be replaced along with it."""
        return [delete for delete in self.deletes if delete.entry["referenced_data_file"] is not None]


def plan_files(snapshot: SnapshotFiles, matching: Filter = EVERYTHING) -> list[PlannedFile]:
    """Return the data files that may hold a matching row, oldest first."""
    pruner = None if matching == EVERYTHING else Pruner(matching)
    found: list[tuple[ContentFile, Partition]] = []
    for segment in snapshot.segments(pruner):
        entries = segment.entries.select(_PLANNED)
        files = zip(
            content_files(segment, entries), map(tuple, entries["partition"].to_pylist()), strict=True
        )
        found += compress(files, pruner.may_match(segment).to_pylist()) if pruner else files
    paths = [data.entry["file_path"] for data, _ in found]
    if len(set(paths)) < len(paths):
        raise NeedsSparkError("The table names a file twice.")
    index = DeleteIndex(snapshot.segments(deletes=True) if found else (), paths)
    found.sort(key=lambda item: item[0].entry["sequence_number"])
    return [PlannedFile(data, partition, index.applying_to(data)) for data, partition in found]


class RowGroup:
    """One row group of a Parquet file, whose columns are read as they are asked for."""

    def __init__(self, file: pq.ParquetFile, index: int, start: int, leaves: Mapping[int, range]) -> None:
        self._file = file
        self._index = index
        self._leaves = leaves
        self._footer = file.metadata.row_group(index)
        # The position of its first row in the file.
        self.start = start
        self.count: int = self._footer.num_rows

    def read(self, column: Column) -> pa.Array:
        """Return the column in the stored form. It is null in a file from before it was added."""
        if (leaves := self._leaves.get(column.id)) is None:
            return stored.nulls(column, self.count)
        if sum(self._footer.column(leaf).total_uncompressed_size for leaf in leaves) > _MAX_DECODED_BYTES:
            raise NeedsSparkError("A column is too large to read at once.")
        found = self._file.reader.read_row_group(self._index, column_indices=list(leaves), use_threads=False)
        array = found.column(0)
        return stored.from_file(array.chunk(0) if array.num_chunks == 1 else array.combine_chunks(), column)

    def lacks(self, column_id: int) -> bool:
        return column_id not in self._leaves


class RowReader:
    def __init__(self, files: TableFiles) -> None:
        self._files = files
        self._deletes: dict[str, tuple[pa.Array, pa.Array]] = {}

    def row_groups(self, planned: PlannedFile, columns: Collection[Column]) -> Iterator[RowGroup]:
        """Yield a data file's row groups, deleted rows and all. `columns` are those that may be read."""
        from_partition = {
            field.source_id for field in planned.data.spec if field.transform.name == "identity"
        }
        with self._opened(planned.data) as groups:
            for group in groups:
                if any(column.id in from_partition and group.lacks(column.id) for column in columns):
                    raise NeedsSparkError("A file leaves a column to its partition.")
                yield group

    def deleted_positions(self, data_path: str, deletes: Sequence[ContentFile]) -> pa.Array:
        """Return the positions that these files delete from a data file, in no order and perhaps repeated."""
        found = [_NO_POSITIONS]
        for delete in deletes:
            paths, positions = self._read_deletes(delete)
            found.append(positions.filter(pc.equal(paths, pa.scalar(data_path, pa.string()))))
        return pa.concat_arrays(found)

    def _read_deletes(self, delete: ContentFile) -> tuple[pa.Array, pa.Array]:
        if delete.entry["content"] == EQUALITY_DELETES:
            raise NeedsSparkError("The table has equality deletes.")
        path = delete.entry["file_path"]
        if path not in self._deletes:
            with self._opened(delete) as groups:
                parts = [(group.read(DELETED_PATH), group.read(DELETED_POSITION)) for group in groups]
            paths, positions = (pa.concat_arrays(list(arrays)) for arrays in zip(*parts, strict=True))
            if paths.null_count or positions.null_count:
                raise NeedsSparkError("A delete file lacks its columns.")
            self._deletes[path] = (paths, positions)
        return self._deletes[path]

    @contextmanager
    def _opened(self, file: ContentFile) -> Iterator[list[RowGroup]]:
        entry = file.entry
        if entry["file_format"].lower() != "parquet":
            raise NeedsSparkError("A file is not Parquet.")
        location = self._files.locate(entry["file_path"])
        if entry["file_size_in_bytes"] <= _WHOLE_FILE_BYTES:
            source = pa.BufferReader(self._files.store.read(location, max_bytes=_WHOLE_FILE_BYTES))
        else:
            source = self._files.store.open(location)
        with source as stream:
            parquet = pq.ParquetFile(stream, pre_buffer=False, arrow_extensions_enabled=False)
            footer = checked_footer(parquet)
            leaves = _leaves_by_id(parquet.schema_arrow)
            groups = []
            start = 0
            for index in range(footer.num_row_groups):
                groups.append(RowGroup(parquet, index, start, leaves))
                start += groups[-1].count
            if start != entry["record_count"]:
                raise NeedsSparkError("A file does not have the rows that its manifest says.")
            yield groups


def _leaves_by_id(schema: pa.Schema) -> dict[int, range]:
    """Return where each top-level column's leaves are among the file's."""
    leaves = {}
    start = 0
    for field in schema:
        end = start + _count_leaves(field.type)
        leaves[stored.field_id(field)] = range(start, end)
        start = end
    return leaves


def _count_leaves(data_type: pa.DataType) -> int:
    if isinstance(data_type, pa.BaseExtensionType):
        data_type = data_type.storage_type
    return sum(_count_leaves(data_type.field(index).type) for index in range(data_type.num_fields)) or 1
