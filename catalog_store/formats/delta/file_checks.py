"""What Delta's protocol asks of a data file that a user wrote, beyond what Iceberg's tables do.

Each error continues the sentence "The file cannot be added:".
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from catalog_store.formats.added_files import ensure_values_hold, stored_fields
from catalog_store.formats.delta.actions import LoggedFile
from catalog_store.formats.delta.configuration import TableConfiguration
from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.evolution import Chain
from catalog_store.rows.transport import column_type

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
