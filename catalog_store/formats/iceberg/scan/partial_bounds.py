"""Finds manifest entries whose bounds cover only some of their file's row groups.

A Parquet writer may leave a row group without a minimum and maximum: pyarrow does for a text over 4 KiB, and others
for NaN. PyIceberg, and Iceberg's Java code for existing files, then record the bounds of the remaining groups.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from threading import Lock
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from cachetools import LRUCache, cached

from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.properties import NAME_MAPPING
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.model import types
from catalog_store.model.types import DataType
from catalog_store.planning.statistics import FALSE, integer
from catalog_store.rows.arrow_files import checked_footer
from catalog_store.storage.base import MissingFileError
from catalog_store.storage.confined import TableFiles

FIELD_ID = b"PARQUET:field_id"
_REMEMBERED_FILES = 50_000
_PARALLEL_READS = 16


def may_lack_bounds(data_type: DataType) -> bool:
    """Whether writers leave a row group without bounds because of the values that it holds."""
    return data_type in (types.STRING, types.BINARY, *types.FLOATS) or isinstance(data_type, types.FixedType)


def may_be_partial(entries: pa.Table) -> pa.Array:
    """Which entries look as if their bounds were merged from the footers of several row groups.

    Java's own writer, which has seen the values, sets both the split offsets and a sort order. DuckDB, which has
    too, records no value counts.
    """
    groups = pc.coalesce(pc.list_value_length(entries["split_offsets"]).cast(pa.int64()), integer(0))
    is_from_java = pc.and_(pc.greater(groups, integer(0)), entries["sort_order_id"].is_valid())
    signs = (
        pc.equal(pc.utf8_lower(entries["file_format"]), pa.scalar("parquet")),
        entries["value_counts"].is_valid(),
        pc.not_equal(groups, integer(1)),
        pc.invert(is_from_java),
    )
    return pc.coalesce(reduce(pc.and_, signs), FALSE).combine_chunks()


def is_complete(chunk: Any) -> bool:
    """Whether one row group's statistics for a column say all that a file's are merged from."""
    if chunk is None or not chunk.has_null_count:
        return False
    if not chunk.num_values:
        return True
    if not chunk.has_min_max:
        return False
    is_float = chunk.physical_type in ("FLOAT", "DOUBLE")
    return not (is_float and (math.isnan(chunk.min_raw) or math.isnan(chunk.max_raw)))


class PartialBoundsFinder:
    """Reads the footers of the entries that `may_be_partial`. A data file never changes, so each is read once."""

    def __init__(self) -> None:
        remember = cached(
            LRUCache(_REMEMBERED_FILES),
            key=lambda files, mapping, path: (files.table_id, path),
            lock=Lock(),
        )
        self._incomplete_columns = remember(_incomplete_columns)

    def find(self, files: TableFiles, metadata: TableMetadata, entries: pa.Table) -> dict[str, set[int]]:
        """By path, the ids of the columns whose recorded bounds the file's footer does not bear out."""
        paths = entries["file_path"].to_pylist()
        read = partial(self._incomplete_columns, files, metadata.properties.get(NAME_MAPPING, "[]"))
        with ThreadPoolExecutor(_PARALLEL_READS) as pool:
            incomplete = list(pool.map(read, paths))
        found = {}
        for row, (path, column_ids) in enumerate(zip(paths, incomplete, strict=True)):
            if column_ids and (wrong := _bounded_columns(entries, row) & column_ids):
                found[path] = wrong
        return found


def _bounded_columns(entries: pa.Table, row: int) -> set[int]:
    sides = (entries[side][row].as_py() or () for side in ("lower_bounds", "upper_bounds"))
    return {column_id for bounds in sides for column_id, _ in bounds}


def _incomplete_columns(files: TableFiles, name_mapping: str, path: str) -> frozenset[int]:
    try:
        with files.store.open(files.locate(path)) as stream:
            footer = checked_footer(pq.ParquetFile(stream, pre_buffer=False, buffer_size=4096))
        fields = list(_field_ids(footer.schema.to_arrow_schema(), orjson.loads(name_mapping), ""))
    except (MissingFileError, pa.ArrowException, OSError, ValueError):
        # No row can be had from such a file, and whoever reads it reports the damage.
        return frozenset()
    groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
    groups = [group for group in groups if group.num_rows]
    if len(groups) < 2:
        return frozenset()
    incomplete = {
        footer.schema.column(index).path
        for index in range(footer.num_columns)
        if not all(is_complete(group.column(index).statistics) for group in groups)
    }
    return frozenset(field_id for name, field_id in fields if name in incomplete)


def _field_ids(fields: Sequence[pa.Field], mapping: Sequence[Json], prefix: str) -> Iterator[tuple[str, int]]:
    """Each column's dotted path in the file, with its own id or else the one that the name mapping gives it."""
    mapped = {name: entry for entry in mapping for name in entry.get("names", ())}
    for field in fields:
        entry = mapped.get(field.name, {})
        own_id = int((field.metadata or {}).get(FIELD_ID, -1))
        yield prefix + field.name, own_id if own_id >= 0 else entry.get("field-id", -1)
        if pa.types.is_struct(field.type):
            yield from _field_ids(field.type, entry.get("fields", ()), f"{prefix}{field.name}.")
