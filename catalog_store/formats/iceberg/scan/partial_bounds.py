"""Finds manifest entries whose bounds cover only some of their file's row groups.

PyIceberg records such bounds, and so does Iceberg's Java code for existing files. See `formats.row_groups`.
"""

from contextlib import suppress
from functools import reduce

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.properties import NAME_MAPPING
from catalog_store.formats.pruning.statistics import FALSE, integer
from catalog_store.formats.row_groups import FileColumn, partly_covered_columns
from catalog_store.model import types
from catalog_store.model.types import DataType
from catalog_store.storage.confined import TableFiles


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


def find(files: TableFiles, metadata: TableMetadata, entries: pa.Table) -> dict[str, set[int]]:
    """By path, the ids of the columns whose recorded bounds the file's footer does not bear out."""
    paths = entries["file_path"].to_pylist()
    found = {}
    for row, columns in enumerate(partly_covered_columns(files, list(map(files.locate, paths)))):
        column_ids = {_field_id(column, metadata) for column in columns}
        if column_ids and (wrong := _bounded_columns(entries, row) & column_ids):
            found[paths[row]] = wrong
    return found


def _bounded_columns(entries: pa.Table, row: int) -> set[int]:
    sides = (entries[side][row].as_py() or () for side in ("lower_bounds", "upper_bounds"))
    return {column_id for bounds in sides for column_id, _ in bounds}


def _field_id(column: FileColumn, metadata: TableMetadata) -> int | None:
    """The column's own id, or else the one that the table's name mapping gives it."""
    if column.field_id is not None:
        return column.field_id
    # The mapping is a tenant's text, and one that is malformed maps nothing.
    with suppress(LookupError, StopIteration, TypeError, ValueError):
        entry = {"fields": orjson.loads(metadata.properties[NAME_MAPPING])}
        for name in column.names:
            entry = next(field for field in entry["fields"] if name in field["names"])
        return int(entry["field-id"])
    return None
