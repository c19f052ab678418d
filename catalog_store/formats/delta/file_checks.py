"""What Delta's protocol asks of a data file that a user wrote, beyond what Iceberg's tables do.

Each error continues the sentence "The file cannot be added:".
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from catalog_store.formats.delta.actions import LoggedFile
from catalog_store.formats.delta.layout import Layout
from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.evolution import Chain
from catalog_store.model.types import Column
from catalog_store.rows.arrow_types import column_type

_INTEGERS = {"byte": pa.int8(), "short": pa.int16(), "integer": pa.int32(), "long": pa.int64()}
# From these on, Spark's legacy calendar and its time zones agree with today's.
_FIRST_PLAIN_DAY = (date(1582, 10, 15) - date(1970, 1, 1)).days
_FIRST_PLAIN_MICROSECOND = int(datetime(1900, 1, 1, tzinfo=UTC).timestamp()) * 1_000_000


def ensure_visible(path: str) -> None:
    """A folder whose name starts with an underscore is hidden, unless it is a partition's."""
    for folder in path.split("/")[:-1]:
        if folder.startswith("_") and "=" not in folder:
            raise InvalidInputError(f"Delta keeps no data files in a hidden folder, as {folder} is.")


def ensure_conforms(footer: pq.FileMetaData, chunks: Mapping[Chain, Sequence[Any]], layout: Layout) -> None:
    """`chunks` has the statistics of each leaf in the file, for each row group."""
    stored = dict(_stored_fields(list(footer.schema.to_arrow_schema()), layout.columns, ()))
    for chain, field in stored.items():
        if not types.is_nested(chain[-1].type):
            _ensure_same_type(chain, field.type, layout)
        if field.nullable and not chain[-1].nullable:
            _ensure_no_nulls(chain, chunks)
    for column in layout.columns:
        if column.default is not None and (column,) not in stored:
            raise InvalidInputError(f"it lacks {column.name}, which would be null in place of its default.")
    if _has_legacy_calendar(footer):
        for chain, found in chunks.items():
            _ensure_same_in_both_calendars(chain, found)


def ensure_indexed(file: LoggedFile, clustering: Sequence[Chain]) -> None:
    for chain in clustering:
        names = [column.name for column in chain]
        if file.statistic("maxValues", names) is None and file.statistic("nullCount", names) != file.rows:
            raise InvalidInputError(f"its footer cannot bound {types.dotted(chain)}, a clustering column.")


def _stored_fields(
    fields: Sequence[pa.Field], columns: Sequence[Column], parents: Chain
) -> Iterator[tuple[Chain, pa.Field]]:
    """Each of the file's fields, at every depth, with its column. They are known to match."""
    by_name = {column.name: column for column in columns}
    in_struct = not parents or isinstance(parents[-1].type, types.StructType)
    for index, field in enumerate(fields):
        chain = (*parents, by_name[field.name] if in_struct else columns[index])
        yield chain, field
        if isinstance(field.type, pa.MapType):
            members = [field.type.key_field, field.type.item_field]
        else:
            members = [field.type.field(n) for n in range(field.type.num_fields)]
        yield from _stored_fields(members, types.children(chain[-1].type), chain)


def _ensure_same_type(chain: Chain, stored: pa.DataType, layout: Layout) -> None:
    """Delta's readers widen a type only where the table records that it has changed."""
    column = chain[-1]
    spelled = layout.schema.fields[column.id].spelled_type
    if pa.types.is_dictionary(stored):
        stored = stored.value_type
    if column_type(stored, column.name) != column.type or stored != _INTEGERS.get(spelled, stored):
        raise InvalidInputError(
            f"{types.dotted(chain)} is {stored} in the file, and {_INTEGERS.get(spelled, column.type)} in the table."
        )


def _ensure_no_nulls(chain: Chain, chunks: Mapping[Chain, Sequence[Any]]) -> None:
    """A leaf counts the nulls of all that leads to it, so one without any clears each of those."""
    leaves = (found for leaf, found in chunks.items() if leaf[: len(chain)] == chain)
    if not any(all(map(_is_free_of_nulls, found)) for found in leaves):
        raise InvalidInputError(
            f"{types.dotted(chain)} is required, and the file does not show it free of nulls."
        )


def _is_free_of_nulls(chunk: Any) -> bool:
    return chunk is not None and chunk.has_null_count and not chunk.null_count


def _has_legacy_calendar(footer: pq.FileMetaData) -> bool:
    marks = footer.metadata or {}
    return b"org.apache.spark.legacyDateTime" in marks or marks.get(b"org.apache.spark.version", b"3") < b"3"


def _ensure_same_in_both_calendars(chain: Chain, chunks: Sequence[Any]) -> None:
    """Spark shifts older values as it reads them, so that the footer's bounds would not be theirs."""
    if chain[-1].type not in (types.DATE, types.TIMESTAMPTZ):
        return
    first = _FIRST_PLAIN_DAY if chain[-1].type == types.DATE else _FIRST_PLAIN_MICROSECOND
    for chunk in chunks:
        if chunk is None or (chunk.num_values and (not chunk.has_min_max or chunk.min_raw < first)):
            raise InvalidInputError(
                f"it is in Spark's legacy calendar, and engines would read early values of "
                f"{types.dotted(chain)} differently."
            )
