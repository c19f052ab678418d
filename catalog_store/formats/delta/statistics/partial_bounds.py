"""Finds files whose recorded text bounds cover only some of their row groups.

Tools that convert existing Parquet files to Delta record such bounds, `deltalake` and Spark among them. See
`formats.row_groups`.
"""

import re
from collections.abc import Sequence

from catalog_store.formats.delta.actions import FileKey, LoggedFile, locate
from catalog_store.formats.delta.schemas import Field, Schema
from catalog_store.formats.row_groups import partly_covered_columns
from catalog_store.model import types
from catalog_store.storage.confined import TableFiles

# As Spark and `deltalake` name a file that they write, whose bounds they take from its values.
_WRITTEN_BY_DELTA = re.compile(r"(?:^|/)part-[0-9]+-[0-9a-f-]{36}[-.]c[0-9]+\.[^/]+$")


def may_be_partial(file: LoggedFile) -> bool:
    """Whether the file's bounds may have been merged from its footer."""
    return not _WRITTEN_BY_DELTA.search(file.action["path"])


def find(table: TableFiles, files: Sequence[LoggedFile], schema: Schema) -> dict[FileKey, set[int]]:
    """Return, for each file that has any, the ids of the columns whose bounds its footer does not bear out."""
    texts = [field for field in schema.fields.values() if field.column.type == types.STRING]
    doubtful = [file for file in files if may_be_partial(file) and any(_is_bounded(file, f) for f in texts)]
    locations = [locate(table, file.action["path"]) for file in doubtful]
    found = {}
    for file, columns in zip(doubtful, partly_covered_columns(table, locations), strict=True):
        names = {column.names for column in columns}
        if wrong := {f.column.id for f in texts if f.physical in names and _is_bounded(file, f)}:
            found[file.key] = wrong
    return found


def _is_bounded(file: LoggedFile, field: Field) -> bool:
    return any(file.statistic(kind, field.physical) is not None for kind in ("minValues", "maxValues"))
