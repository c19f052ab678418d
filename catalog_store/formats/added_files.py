"""What any table asks of the values in a Parquet file that a user wrote, as far as its footer shows them.

Each error continues the sentence "The file cannot be added:".
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.evolution import Chain
from catalog_store.model.types import Column
from catalog_store.rows.arrow.legacy_calendar import is_legacy_calendar

# From these on, Spark's legacy calendar and its time zones agree with today's.
_FIRST_PLAIN_DAY = (date(1582, 10, 15) - date(1970, 1, 1)).days
_FIRST_PLAIN_MICROSECOND = int(datetime(1900, 1, 1, tzinfo=UTC).timestamp()) * 1_000_000


def ensure_values_hold(
    footer: pq.FileMetaData, chunks: Mapping[Chain, Sequence[Any]], columns: Sequence[Column]
) -> None:
    """`chunks` has the statistics of each leaf in the file, for each row group."""
    for chain, field in stored_fields(list(footer.schema.to_arrow_schema()), columns, ()):
        if field.nullable and not chain[-1].nullable:
            _ensure_no_nulls(chain, chunks)
    if is_legacy_calendar(footer):
        for chain, found in chunks.items():
            _ensure_same_in_both_calendars(chain, found)


def stored_fields(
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
        yield from stored_fields(members, types.children(chain[-1].type), chain)


def _ensure_no_nulls(chain: Chain, chunks: Mapping[Chain, Sequence[Any]]) -> None:
    """A leaf counts the nulls of all that leads to it, so one without any clears each of those."""
    leaves = (found for leaf, found in chunks.items() if leaf[: len(chain)] == chain)
    if not any(all(map(_is_free_of_nulls, found)) for found in leaves):
        raise InvalidInputError(
            f"{types.dotted(chain)} is required, and the file does not show it free of nulls."
        )


def _is_free_of_nulls(chunk: Any) -> bool:
    return chunk is not None and chunk.has_null_count and not chunk.null_count


def _ensure_same_in_both_calendars(chain: Chain, chunks: Sequence[Any]) -> None:
    """Some engines shift older values as they read them, and others do not."""
    if chain[-1].type not in (types.DATE, types.TIMESTAMPTZ):
        return
    first = _FIRST_PLAIN_DAY if chain[-1].type == types.DATE else _FIRST_PLAIN_MICROSECOND
    for chunk in chunks:
        if chunk is None or (chunk.num_values and (not chunk.has_min_max or chunk.min_raw < first)):
            raise InvalidInputError(
                f"it is in Spark's or Hive's legacy calendar, and engines would read early values of "
                f"{types.dotted(chain)} differently."
            )
