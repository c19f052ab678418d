"""Writes data files and position delete files, and describes each as a manifest's entry does."""

import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from catalog_store.formats.base import NeedsSparkError
from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.scan.manifests import DATA, DELETED_PATH_ID, POSITION_DELETES
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.write import columns as stored
from catalog_store.formats.iceberg.write.layout import Partition, RowLayout
from catalog_store.formats.iceberg.write.metrics import column_metrics
from catalog_store.formats.iceberg.write.support import WriteSettings
from catalog_store.formats.iceberg.write.values import serialise
from catalog_store.model import types
from catalog_store.model.types import Column
from catalog_store.rows.arrays import field_values
from catalog_store.storage.confined import TableFiles

DELETED_PATH = Column("file_path", types.STRING, nullable=False, id=DELETED_PATH_ID)
DELETED_POSITION = Column("pos", types.INT64, nullable=False, id=DELETED_PATH_ID - 1)
# Iceberg's writers let a file pass its target by a little, too.
_OVERSIZED = 1.1


class NewFile(NamedTuple):
    spec_id: int
    # With the names of `manifests.ENTRY`.
    entry: Json


class FileWriter:
    """Each file is durable once it is written. `paths` lists them, for deleting them if they are never committed."""

    def __init__(self, files: TableFiles, metadata: TableMetadata) -> None:
        self.settings = WriteSettings.of(metadata)
        self.paths: list[str] = []
        self._files = files
        self._metadata = metadata

    def write(self, folder: str, suffix: str, content: bytes) -> str:
        path = f"{folder}/{uuid.uuid4()}{suffix}"
        location = self._files.locate(path)
        self.paths.append(path)
        self._files.store.write(location, content)
        return path

    def write_rows(self, rows: pa.RecordBatch) -> list[NewFile]:
        """Write rows of the table's columns, in the stored form, as one file for each partition."""
        if not len(rows):
            return []
        columns = self._metadata.schema().columns
        for array, column in zip(rows.columns, columns, strict=True):
            stored.ensure_required(array, column)
        layout = RowLayout(self._metadata)
        written = []
        for partition, part in layout.arrange(rows):
            arrays = part.columns
            entry = self._write_parquet(arrays, columns, ".parquet")
            entry |= column_metrics(arrays, columns, layout.sorted_ids)
            entry |= {"content": DATA, "partition": partition, "sort_order_id": layout.sort_order_id}
            written.append(NewFile(layout.spec_id, entry))
        return written

    def write_deletes(
        self, spec_id: int, partition: Partition, data_path: str, positions: pa.Array
    ) -> NewFile:
        """Write the positions, which must be sorted, of one data file's deleted rows."""
        paths = pa.repeat(pa.scalar(data_path, pa.string()), len(positions))
        entry = self._write_parquet([paths, positions], (DELETED_PATH, DELETED_POSITION), "-deletes.parquet")
        entry |= {"content": POSITION_DELETES, "partition": partition, "referenced_data_file": data_path}
        for side, position in (("lower_bounds", positions[0]), ("upper_bounds", positions[-1])):
            entry[side] = [
                (DELETED_PATH.id, data_path.encode()),
                (DELETED_POSITION.id, serialise(position.as_py(), types.INT64)),
            ]
        return NewFile(spec_id, entry)

    def _write_parquet(self, arrays: Sequence[pa.Array], columns: Sequence[Column], suffix: str) -> Json:
        fields = [stored.stored_field(c, annotated=True).with_nullable(c.nullable) for c in columns]
        rows = pa.Table.from_arrays(list(map(stored.annotated, arrays, columns)), schema=pa.schema(fields))
        footers: list[Any] = []
        output = pa.BufferOutputStream()
        pq.write_table(
            rows,
            output,
            row_group_size=max(1, len(rows) * self.settings.row_group_bytes // max(1, rows.nbytes)),
            compression=self.settings.compression,
            # Iceberg's vectorised reader knows only the encodings that Java's writer uses for each type.
            use_dictionary=[f.name for f, c in zip(fields, columns, strict=True) if _takes_dictionary(c)],
            write_statistics=_with_statistics(arrays, columns, fields),
            data_page_version="1.0",
            store_decimal_as_integer=True,
            store_schema=False,
            metadata_collector=footers,
        )
        content = output.getvalue().to_pybytes()
        if len(content) > _OVERSIZED * self.settings.file_bytes:
            raise NeedsSparkError("The rows take more than one file.")
        return {
            "file_path": self.write(self.settings.data_folder, suffix, content),
            "file_format": "PARQUET",
            "record_count": len(rows),
            "file_size_in_bytes": len(content),
            **_sizes(footers[0], columns),
        }


def _with_statistics(
    arrays: Sequence[pa.Array], columns: Sequence[Column], fields: Sequence[pa.Field]
) -> bool | list[str]:
    """Return which columns get bounds in the footer. Arrow's leave NaN out, and DuckDB would then skip its rows."""
    with_nan = [_holds_nan(array, column) for array, column in zip(arrays, columns, strict=True)]
    return (
        [field.name for field, holds in zip(fields, with_nan, strict=True) if not holds]
        if any(with_nan)
        else True
    )


def _holds_nan(array: pa.Array, column: Column) -> bool:
    floats = (chain for chain in types.walk([column]) if chain[-1].type in types.FLOATS)
    return any(
        pc.is_nan(field_values(array, chain)).true_count
        for chain in floats
        if types.is_outside_collections(chain)
    )


def _takes_dictionary(column: Column) -> bool:
    return isinstance(column.type, types.Primitive) and column.type not in (types.UUID, types.BOOLEAN)


def _sizes(footer: pq.FileMetaData, columns: Sequence[Column]) -> Json:
    leaf_ids = [chain[-1].id for chain in types.walk(columns) if not types.is_nested(chain[-1].type)]
    sizes = dict.fromkeys(leaf_ids, 0)
    starts = []
    for index in range(footer.num_row_groups):
        group = footer.row_group(index)
        chunks = [group.column(place) for place in range(group.num_columns)]
        starts.append(chunks[0].dictionary_page_offset or chunks[0].data_page_offset)
        for leaf_id, chunk in zip(leaf_ids, chunks, strict=True):
            sizes[leaf_id] += chunk.total_compressed_size
    return {"column_sizes": list(sizes.items()), "split_offsets": starts}
