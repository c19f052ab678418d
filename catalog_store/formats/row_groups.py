"""Finds the columns of a Parquet file that only some of its row groups have statistics for.

pyarrow leaves a row group without bounds if it has a text over 4 KiB, and other writers if it has a NaN. Tools that
take a file's bounds from its footer then record those of the remaining groups, which leave values out.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Lock
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from cachetools import LRUCache, cached

from catalog_store.model.errors import MissingFileError, UnusableNameError
from catalog_store.model.location import Location
from catalog_store.rows.arrow.files import checked_footer
from catalog_store.storage.confined import TableFiles

FIELD_ID = b"PARQUET:field_id"
_REMEMBERED_FILES = 50_000
_PARALLEL_READS = 16


class FileColumn(NamedTuple):
    # From the top level down, as the file spells them.
    names: tuple[str, ...]
    field_id: int | None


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


def partly_covered_columns(table: TableFiles, files: Sequence[Location]) -> list[Sequence[FileColumn]]:
    """Return, for each file, the columns outside lists and maps that a row group has no complete statistics for."""
    with ThreadPoolExecutor(_PARALLEL_READS) as pool:
        return list(pool.map(partial(_in_file, table), files))


def _in_file(table: TableFiles, file: Location) -> Sequence[FileColumn]:
    try:
        return _read_footer(table, file)
    except (MissingFileError, UnusableNameError, pa.ArrowException, OSError, ValueError):
        # No row can be had from such a file, and whoever reads it reports the damage.
        return ()


# A data file never changes.
@cached(LRUCache(_REMEMBERED_FILES), key=lambda table, file: (table.table_id, file), lock=Lock())
def _read_footer(table: TableFiles, file: Location) -> Sequence[FileColumn]:
    with table.store.open(file) as stream:
        footer = checked_footer(pq.ParquetFile(stream, pre_buffer=False, buffer_size=4096))
    groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
    groups = [group for group in groups if group.num_rows]
    if len(groups) < 2:
        return ()
    incomplete = {
        footer.schema.column(index).path
        for index in range(footer.num_columns)
        if not all(is_complete(group.column(index).statistics) for group in groups)
    }
    columns = _columns(footer.schema.to_arrow_schema(), ())
    return tuple(column for column in columns if ".".join(column.names) in incomplete)


def _columns(fields: Sequence[pa.Field], parents: tuple[str, ...]) -> list[FileColumn]:
    found = []
    for field in fields:
        names = (*parents, field.name)
        field_id = int((field.metadata or {}).get(FIELD_ID, -1))
        found.append(FileColumn(names, field_id if field_id >= 0 else None))
        if pa.types.is_struct(field.type):
            found += _columns(field.type, names)
    return found
