"""Finds files whose recorded text bounds cover only some of their row groups.

pyarrow leaves a row group without bounds if it has a text over 4 KiB. Tools that convert existing Parquet files to
Delta, `deltalake` and Spark among them, then record the bounds of the remaining groups.
"""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Lock

import pyarrow as pa
import pyarrow.parquet as pq
from cachetools import LRUCache, cached

from catalog_store.formats.delta.actions import FileKey, LoggedFile, locate
from catalog_store.formats.delta.schemas import Field, Schema
from catalog_store.model import types
from catalog_store.rows.arrow_files import checked_footer
from catalog_store.storage.base import MissingFileError, UnusableNameError
from catalog_store.storage.confined import TableFiles

# As Spark and `deltalake` name a file that they write, whose bounds they take from its values.
_WRITTEN_BY_DELTA = re.compile(r"(?:^|/)part-[0-9]+-[0-9a-f-]{36}[-.]c[0-9]+\.[^/]+$")
_REMEMBERED_FILES = 50_000
_PARALLEL_READS = 16


def may_be_partial(file: LoggedFile) -> bool:
    """Whether the file's bounds may have been merged from its footer."""
    return not _WRITTEN_BY_DELTA.search(file.action["path"])


def find(table: TableFiles, files: Sequence[LoggedFile], schema: Schema) -> dict[FileKey, set[int]]:
    """Return, for each file that has any, the ids of the columns whose bounds its footer does not bear out."""
    texts = [field for field in schema.fields.values() if field.column.type == types.STRING]
    doubtful = [file for file in files if may_be_partial(file) and any(_is_bounded(file, f) for f in texts)]
    with ThreadPoolExecutor(_PARALLEL_READS) as pool:
        found = pool.map(partial(_wrongly_bounded, table, texts), doubtful)
        return {file.key: ids for file, ids in zip(doubtful, found, strict=True) if ids}


def _wrongly_bounded(table: TableFiles, texts: Sequence[Field], file: LoggedFile) -> set[int]:
    bounded = [field for field in texts if _is_bounded(file, field)]
    try:
        incomplete = _incomplete_columns(table, file)
    except (MissingFileError, UnusableNameError):
        return set()
    except (pa.ArrowException, OSError, ValueError):
        # A footer that cannot be read bears nothing out.
        return {field.column.id for field in bounded}
    return {field.column.id for field in bounded if ".".join(field.physical) in incomplete}


def _is_bounded(file: LoggedFile, field: Field) -> bool:
    return any(file.statistic(kind, field.physical) is not None for kind in ("minValues", "maxValues"))


@cached(
    LRUCache(_REMEMBERED_FILES),
    key=lambda table, file: (table.table_id, file.key[0], file.size),
    lock=Lock(),
)
def _incomplete_columns(table: TableFiles, file: LoggedFile) -> frozenset[str]:
    """The dotted names of the columns that some row group has values but no bounds for."""
    with table.store.open(locate(table, file.action["path"])) as stream:
        footer = checked_footer(pq.ParquetFile(stream, pre_buffer=False, buffer_size=4096))
    groups = map(footer.row_group, range(footer.num_row_groups))
    chunks = (group.column(index) for group in groups if group.num_rows for index in range(group.num_columns))
    return frozenset(
        chunk.path_in_schema
        for chunk in chunks
        if chunk.statistics is None or (chunk.statistics.num_values and not chunk.statistics.has_min_max)
    )
