"""A data file's column statistics. They come from its values, since a footer leaves out NaN and long text."""

from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.write import values
from catalog_store.model import types
from catalog_store.model.types import Column, DataType
from catalog_store.rows.arrays import field_values

# Iceberg's defaults: `truncate(16)`, for the first 100 columns and those that the table is sorted by.
_BOUND_LENGTH = 16
_MEASURED_COLUMNS = 100
_LAST_BEFORE_SURROGATES = 0xD7FF
_FIRST_AFTER_SURROGATES = 0xE000
_LAST_CODE_POINT = 0x10FFFF
_NAMES = ("value_counts", "null_value_counts", "nan_value_counts", "lower_bounds", "upper_bounds")


def column_metrics(
    arrays: Sequence[pa.Array], columns: Sequence[Column], sorted_ids: Collection[int]
) -> Json:
    """Return a manifest entry's counts and bounds. Members of lists and maps have none."""
    metrics: Json = {name: [] for name in _NAMES}
    leaves = [
        (array, chain)
        for array, column in zip(arrays, columns, strict=True)
        for chain in types.walk([column])
        if types.is_scalar(chain[-1].type) and types.is_outside_collections(chain)
    ]
    for place, (array, chain) in enumerate(leaves):
        leaf = chain[-1]
        if place < _MEASURED_COLUMNS or leaf.id in sorted_ids:
            for name, value in zip(_NAMES, _measure(field_values(array, chain), leaf.type), strict=True):
                if value is not None:
                    metrics[name].append((leaf.id, value))
    return metrics


def _measure(array: pa.Array, data_type: DataType) -> tuple[int, int, int | None, bytes | None, bytes | None]:
    nans = None
    numbers = values.comparable(array, data_type)
    if data_type in types.FLOATS:
        is_nan = pc.is_nan(array)
        nans = is_nan.true_count
        numbers = array.filter(pc.invert(is_nan)) if nans else array
    lowest, highest = (values.as_ordered(end.as_py(), data_type) for end in pc.min_max(numbers).values())
    if lowest is None or (data_type == types.UUID and not _have_one_order(array)):
        return len(array), array.null_count, nans, None, None
    if data_type in types.FLOATS:
        # Arrow takes the two zeros for equal, and Iceberg does not.
        lowest = lowest or -0.0
        highest = highest or 0.0
    lower = values.serialise(lowest, data_type)
    upper = values.serialise(highest, data_type)
    if nans:
        # DuckDB has NaN above every number, and skips a file by its upper bound whatever its count of NaN.
        return len(array), array.null_count, nans, lower, None
    if data_type == types.STRING:
        return len(array), array.null_count, nans, _text_below(lower), _text_above(upper)
    if data_type == types.BINARY:
        return len(array), array.null_count, nans, lower[:_BOUND_LENGTH], _bytes_above(upper)
    return len(array), array.null_count, nans, lower, upper


def _have_one_order(uuids: pa.Array) -> bool:
    signs = (values.uuid_signs(one.as_py()) for one in uuids.drop_null())
    first = next(signs)
    return all(other == first for other in signs)


def _text_below(text: bytes) -> bytes:
    return text.decode()[:_BOUND_LENGTH].encode()


def _text_above(text: bytes) -> bytes | None:
    """Return a short text that is not below this one, or None if there is none."""
    whole = text.decode()
    if len(whole) <= _BOUND_LENGTH:
        return text
    start = whole[:_BOUND_LENGTH].rstrip(chr(_LAST_CODE_POINT))
    if not start:
        return None
    last = ord(start[-1])
    following = _FIRST_AFTER_SURROGATES if last == _LAST_BEFORE_SURROGATES else last + 1
    return (start[:-1] + chr(following)).encode()


def _bytes_above(content: bytes) -> bytes | None:
    if len(content) <= _BOUND_LENGTH:
        return content
    start = content[:_BOUND_LENGTH].rstrip(b"\xff")
    return start[:-1] + bytes([start[-1] + 1]) if start else None
