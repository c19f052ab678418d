"""Spells columns in the transport form as text and as JSON, a whole array at a time."""

import base64
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.model import types
from catalog_store.model.types import Column, DataType, DecimalType, ListType, MapType, StructType
from catalog_store.rows.arrays import join_nested, null_where, split_lists
from catalog_store.rows.text_columns import MICROS_PER_DAY, outside_years
from catalog_store.rows.transport import is_binary

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAYS_IN_400_YEARS = 146_097


def concatenate(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def plain_text(array: pa.Array, data_type: DataType, *, int64_as_string: bool = False) -> pa.Array:
    """Each value as a CSV cell or a map's key holds it. Null stays null."""
    if types.is_nested(data_type):
        return null_where(array.is_null(), json_text(array, data_type, int64_as_string=int64_as_string))
    if data_type in types.FLOATS:
        return _floats(array)
    if data_type == types.DATE or data_type in types.TIMESTAMPS:
        return _moments(array, data_type)
    if data_type in types.TICKS:
        return _ticks(array, data_type)
    if is_binary(data_type):
        encoded = [None if value is None else base64.b64encode(value) for value in array.to_pylist()]
        return pa.array(encoded, pa.string())
    texts = array.cast(pa.string())
    if isinstance(data_type, DecimalType) and pc.match_substring(texts, "E").true_count:
        return pa.array([None if value is None else f"{value:f}" for value in array.to_pylist()], pa.string())
    return texts


def json_text(array: pa.Array, data_type: DataType, *, int64_as_string: bool = False) -> pa.Array:
    match data_type:
        case StructType(fields):
            objects = json_objects(array.flatten(), fields, int64_as_string=int64_as_string)
            texts = null_where(array.is_null(), objects)
        case ListType(element):
            offsets, members = split_lists(array)
            elements = json_text(members, element.type, int64_as_string=int64_as_string)
            texts = concatenate("[", _joined(elements, array, offsets), "]")
        case MapType(key, value):
            offsets, entries = split_lists(array)
            keys = _quoted(plain_text(entries.field(0), key.type))
            values = json_text(entries.field(1), value.type, int64_as_string=int64_as_string)
            texts = concatenate("{", _joined(concatenate(keys, ":", values), array, offsets), "}")
        case types.STRING:
            texts = _quoted(array)
        case types.VARIANT:
            # In JSON text a line break can only be spacing, and NDJSON has no room for it.
            texts = pc.replace_substring(array, "\n", " ")
        case _:
            texts = _scalars(array, data_type, int64_as_string)
    return texts.fill_null("null")


def json_objects(arrays: Sequence[pa.Array], columns: Sequence[Column], *, int64_as_string: bool) -> pa.Array:
    parts: list[pa.Array | str] = []
    for array, column in zip(arrays, columns, strict=True):
        parts.append(("," if parts else "{") + orjson.dumps(column.name).decode() + ":")
        parts.append(json_text(array, column.type, int64_as_string=int64_as_string))
    return concatenate(*parts, "}")


def _scalars(array: pa.Array, data_type: DataType, int64_as_string: bool) -> pa.Array:
    texts = plain_text(array, data_type)
    if data_type in types.FLOATS:
        finite = pc.is_finite(array)
        return pc.if_else(finite, texts, concatenate('"', texts, '"')) if finite.false_count else texts
    is_bare = data_type in (types.BOOLEAN, types.INT32) or (data_type == types.INT64 and not int64_as_string)
    return texts if is_bare else concatenate('"', texts, '"')


def _joined(members: pa.Array, like: pa.Array, offsets: pa.Array) -> pa.Array:
    return pc.binary_join(join_nested(pa.list_(pa.string()), [members], like, offsets), ",")


def _quoted(texts: pa.Array) -> pa.Array:
    special = pc.match_substring_regex(texts, r'[\x00-\x1f"\\]').fill_null(False)
    quoted = concatenate('"', texts, '"')
    if not special.true_count:
        return quoted
    escaped = [orjson.dumps(text) for text in texts.filter(special).to_pylist()]
    return pc.replace_with_mask(quoted, special, pa.array(escaped, pa.string()))


def _floats(array: pa.Array) -> pa.Array:
    texts = array.cast(pa.string())
    # With ".0", readers see a float, and -0.0 keeps its sign.
    texts = pc.if_else(pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-")), concatenate(texts, ".0"), texts)
    if pc.is_finite(array).false_count:
        texts = pc.if_else(pc.is_nan(array), "NaN", pc.replace_substring(texts, "inf", "Infinity"))
    return texts


def _moments(array: pa.Array, data_type: DataType) -> pa.Array:
    if outside_years(array).true_count:
        counts = array.view(pa.int32() if data_type == types.DATE else pa.int64()).to_pylist()
        texts = pa.array([_far_moment(count, data_type) for count in counts], pa.string())
    elif data_type == types.DATE:
        texts = array.cast(pa.string())
    else:
        texts = pc.binary_replace_slice(array.view(pa.timestamp("us")).cast(pa.string()), 10, 11, "T")
        texts = pc.replace_substring(texts, ".000000", "")
    return concatenate(texts, "Z") if data_type == types.TIMESTAMPTZ else texts


def _ticks(array: pa.Array, data_type: DataType) -> pa.Array:
    if data_type == types.TIME:
        return pc.replace_substring(array.view(pa.time64("us")).cast(pa.string()), ".000000", "")
    texts = pc.binary_replace_slice(array.view(pa.timestamp("ns")).cast(pa.string()), 10, 11, "T")
    texts = pc.replace_substring(texts, ".000000000", "")
    return concatenate(texts, "Z") if data_type == types.TIMESTAMPTZ_NS else texts


def _far_moment(count: int | None, data_type: DataType) -> str | None:
    """ISO 8601's signed years, which other engines can write. The calendar repeats every 400 years."""
    if count is None:
        return None
    days, micros = (count, 0) if data_type == types.DATE else divmod(count, MICROS_PER_DAY)
    cycles, days = divmod(days, _DAYS_IN_400_YEARS)
    moment = (_EPOCH + timedelta(days, microseconds=micros)).replace(tzinfo=None)
    year = moment.year + 400 * cycles
    rest = (moment.date() if data_type == types.DATE else moment).isoformat()[4:]
    return (f"{year:04}" if 0 <= year <= 9999 else f"{year:+05}") + rest
