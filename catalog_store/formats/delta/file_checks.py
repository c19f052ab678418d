"""What Delta's protocol asks of a data file that a user wrote, beyond what Iceberg's tables do.

Each error continues the sentence "The file cannot be added:".
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from catalog_store.formats.added_files import ensure_values_hold, stored_fields
from catalog_store.formats.delta.actions import LoggedFile
from catalog_store.formats.delta.configuration import TableConfiguration
from catalog_store.formats.delta.schemas import TEXT_LIMIT
from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.evolution import Chain
from catalog_store.rows.transport import column_type

# Each text type in a mark such as `struct<code:varchar(3),note:string>`. A field's name is followed by a colon.
_TEXT_TYPES = re.compile(r"\b(?:(?:var)?char\(([0-9]{1,9})\)|string)(?![\w:`])")
_TEXTS_AT_ONCE = 1024
_INTEGERS = {"byte": pa.int8(), "short": pa.int16(), "integer": pa.int32(), "long": pa.int64()}


def ensure_visible(path: str) -> None:
    """A folder whose name starts with an underscore is hidden, unless it is a partition's."""
    for folder in path.split("/")[:-1]:
        if folder.startswith("_") and "=" not in folder:
            raise InvalidInputError(f"Delta keeps no data files in a hidden folder, as {folder} is.")


def ensure_conforms(
    footer: pq.FileMetaData, chunks: Mapping[Chain, Sequence[Any]], table_config: TableConfiguration
) -> None:
    """`chunks` has the statistics of each leaf in the file, for each row group."""
    stored = dict(stored_fields(list(footer.schema.to_arrow_schema()), table_config.columns, ()))
    for chain, field in stored.items():
        if not types.is_nested(chain[-1].type):
            _ensure_same_type(chain, field.type, table_config)
    for column in table_config.columns:
        if column.default is not None and (column,) not in stored:
            raise InvalidInputError(f"it lacks {column.name}, which would be null in place of its default.")
    ensure_values_hold(footer, chunks, table_config.columns)


def ensure_texts_fit(
    parquet: pq.ParquetFile, leaves: Sequence[Chain], table_config: TableConfiguration
) -> None:
    """Read each `varchar(n)` and `char(n)` column, since a footer does not show the longest text."""
    for index, chain in enumerate(leaves):
        if chain[-1].type != types.STRING or (limit := _text_limit(chain, table_config)) is None:
            continue
        for batch in parquet.reader.iter_batches(
            _TEXTS_AT_ONCE, row_groups=range(parquet.num_row_groups), column_indices=[index]
        ):
            if _longest_text(batch.column(0)) > limit:
                raise InvalidInputError(f"{types.dotted(chain)} has a text of over {limit:,} characters.")


def _text_limit(chain: Chain, table_config: TableConfiguration) -> int | None:
    """Return a text's limit. A nested column has one mark, which spells the types of all its texts in order."""
    for column in reversed(chain):
        mark = table_config.schema.fields[column.id].metadata.get(TEXT_LIMIT)
        limits = [int(limit) if limit else None for limit in _TEXT_TYPES.findall(str(mark))]
        if not limits:
            continue
        text_ids = [inner[-1].id for inner in types.walk([column]) if inner[-1].type == types.STRING]
        if len(text_ids) != len(limits):
            # The column has changed since it was marked.
            return min((limit for limit in limits if limit is not None), default=None)
        return limits[text_ids.index(chain[-1].id)]
    return None


def _longest_text(values: pa.Array) -> int:
    """The values are one leaf's, inside whatever holds it."""
    if pa.types.is_struct(values.type):
        return max(map(_longest_text, values.flatten()))
    if pa.types.is_nested(values.type):
        return _longest_text(values.values)
    return pc.max(pc.utf8_length(values.cast(pa.large_string()))).as_py() or 0


def ensure_indexed(file: LoggedFile, clustering: Sequence[Chain]) -> None:
    for chain in clustering:
        names = [column.name for column in chain]
        if file.statistic("maxValues", names) is None and file.statistic("nullCount", names) != file.rows:
            raise InvalidInputError(f"its footer cannot bound {types.dotted(chain)}, a clustering column.")


def _ensure_same_type(chain: Chain, stored: pa.DataType, table_config: TableConfiguration) -> None:
    """Delta's readers widen a type only where the table records that it has changed."""
    column = chain[-1]
    spelled = table_config.schema.fields[column.id].spelled_type
    if pa.types.is_dictionary(stored):
        stored = stored.value_type
    if column_type(stored, column.name) != column.type or stored != _INTEGERS.get(spelled, stored):
        raise InvalidInputError(
            f"{types.dotted(chain)} is {stored} in the file, and {_INTEGERS.get(spelled, column.type)} in the table."
        )
