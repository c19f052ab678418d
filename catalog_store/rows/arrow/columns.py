"""Converts a column of a Parquet or Arrow upload to the transport form, refusing what would change."""

from bisect import bisect_right
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.model import types
from catalog_store.model.types import Column, DataType, FixedType, ListType, MapType, StructType
from catalog_store.rows import datetimes
from catalog_store.rows.arrays import first_true, join_nested, null_where, plain, split_lists, uuid_texts
from catalog_store.rows.json.encoding import json_text, plain_text
from catalog_store.rows.json.parsing import NOT_FINITE
from catalog_store.rows.leaves import map_leaves
from catalog_store.rows.names import NameIndex
from catalog_store.rows.numbers import fit_number
from catalog_store.rows.options import MACHINE_WRITTEN, ReadOptions
from catalog_store.rows.problems import BadValueError, Number, null_refused
from catalog_store.rows.text_columns import FIRST_DAY, LAST_DAY, MICROS_PER_DAY, convert_texts, ensure_present
from catalog_store.rows.transport import PUBLISHED, arrow_type, column_type, is_binary, is_list
from catalog_store.rows.values import value_converter

_TICKS_PER_DAY = {"s": 86_400, "ms": 86_400_000, "us": MICROS_PER_DAY, "ns": 1000 * MICROS_PER_DAY}


def convert_array(array: pa.Array, column: Column, options: ReadOptions) -> pa.Array:
    own_type = column_type(array.type, column.name)
    array = plain(array)
    ensure_present(array, column)
    if array.null_count == len(array):
        return pa.nulls(len(array), arrow_type(column))
    if array.type == pa.string() and not is_binary(column.type):
        return convert_texts(array, column, options)
    if column.type == types.VARIANT:
        own = convert_array(array, Column(column.name, own_type), options)
        return null_where(array.is_null(), _variants(own, own_type))
    if own_type == types.UUID and column.type == types.STRING:
        return uuid_texts(array)
    converted = _nested(array, column, options) if types.is_nested(column.type) else _scalars(array, column)
    if converted is None:
        raise _refusal(array, array.is_valid(), f"is {own_type}, but the column is {column.type}. Cast it.")
    return converted


def _variants(array: pa.Array, own_type: DataType) -> pa.Array:
    return json_text(map_leaves(array, _variant_leaf), _decimals_as_json(own_type))


def _variant_leaf(array: pa.Array) -> pa.Array:
    if pa.types.is_floating(array.type):
        _refuse_where(array, pc.invert(pc.is_finite(array)), NOT_FINITE)
    if pa.types.is_decimal(array.type):
        return plain_text(array, types.DecimalType(array.type.precision, array.type.scale))
    return array


def _decimals_as_json(data_type: DataType) -> DataType:
    # In a JSON row a decimal is a string, but a variant can hold it as the number that it is.
    if isinstance(data_type, types.DecimalType):
        return types.VARIANT
    members = [replace(child, type=_decimals_as_json(child.type)) for child in types.children(data_type)]
    return types.with_children(data_type, members)


def _refusal(array: pa.Array, mask: pa.Array, reason: str) -> BadValueError:
    index = first_true(mask) or 0
    value = array.slice(index, 1)
    if pa.types.is_nested(value.type):
        return BadValueError({} if isinstance(value.type, pa.StructType | pa.MapType) else [], reason, index)
    if isinstance(value.type, pa.TimestampType):
        value = value.view(pa.timestamp(value.type.unit))
    if pa.types.is_temporal(value.type) or _is_number(value.type):
        return BadValueError(Number(value.cast(pa.string())[0].as_py()), reason, index)
    return BadValueError(value[0].as_py(), reason, index)


def _refuse_where(array: pa.Array, mask: pa.Array, reason: str) -> None:
    if mask.true_count:
        raise _refusal(array, mask, reason)


def _is_number(source: pa.DataType) -> bool:
    return pa.types.is_integer(source) or pa.types.is_floating(source) or pa.types.is_decimal(source)


def _scalars(array: pa.Array, column: Column) -> pa.Array | None:
    source = array.type
    target = PUBLISHED.get(column.type) or arrow_type(column)
    if _is_number(source) and _is_number(target):
        return _numbers(array, column, target)
    if pa.types.is_time(source) or pa.types.is_time(target):
        return _times_of_day(array) if pa.types.is_time(source) and pa.types.is_time(target) else None
    if pa.types.is_temporal(source) and pa.types.is_temporal(target):
        return _moments(array, target).view(arrow_type(column))
    if source == target == pa.bool_():
        return array
    if source == pa.string():
        return convert_texts(array, column, MACHINE_WRITTEN)
    if source != pa.binary() and not pa.types.is_fixed_size_binary(source):
        return None
    length = (
        16 if column.type == types.UUID else column.type.length if isinstance(column.type, FixedType) else 0
    )
    if length:
        _refuse_where(
            array, pc.not_equal(pc.binary_length(array), length), f"is not {length} bytes. Correct it."
        )
    if column.type == types.UUID:
        return uuid_texts(array)
    return array.cast(target) if is_binary(column.type) else None


def _numbers(array: pa.Array, column: Column, target: pa.DataType) -> pa.Array:
    source = array.type
    if pa.types.is_floating(source) and pa.types.is_floating(target):
        rounded = array.cast(target)
        if source.bit_width > target.bit_width:
            overflowed = pc.and_(pc.is_inf(rounded), pc.is_finite(array))
            underflowed = pc.and_(pc.equal(rounded, 0.0), pc.not_equal(array, 0.0))
            _refuse_where(array, pc.or_(overflowed, underflowed), "is out of range for float32. Use float64.")
            # From 2**53 on, every float64 is whole, and is no more exact than a fraction.
            is_integer = pc.and_(pc.equal(pc.floor(array), array), pc.less(pc.abs(array), 2.0**53))
            _ensure_digits_kept(array, pc.and_(is_integer, pc.not_equal(rounded, array)), column)
        return rounded
    if source == target:
        return array
    # Between a decimal and a float, Arrow rounds without saying so. Their text is exact.
    if pa.types.is_integer(source) or pa.types.is_integer(target):
        with suppress(pa.ArrowInvalid):
            return array.cast(target)
    texts = array.cast(pa.string())
    converted = convert_texts(texts, column, MACHINE_WRITTEN)
    if pa.types.is_decimal(source) and pa.types.is_floating(target):
        _ensure_digits_kept(array, pc.match_substring_regex(texts, r"\d{8}\.0+$"), column)
    return converted


def _ensure_digits_kept(array: pa.Array, integers: pa.Array, column: Column) -> None:
    """Refuse any of these whole numbers that the column's float would change, as for one written as text."""
    for index in pc.indices_nonzero(integers).to_pylist():
        try:
            fit_number(Decimal(int(array[index].as_py())), column.type)
        except BadValueError as problem:
            raise problem.at(index) from None


def _moments(array: pa.Array, target: pa.DataType) -> pa.Array:
    if array.type == pa.date32():
        ticks = array.view(pa.int32()).cast(pa.int64())
        per_day = 1
    else:
        ticks = array.view(pa.int64())
        per_day = _TICKS_PER_DAY[getattr(array.type, "unit", "ms")]
    # Nanoseconds cannot leave those years.
    if per_day <= MICROS_PER_DAY:
        outside = pc.or_(
            pc.less(ticks, FIRST_DAY * per_day), pc.greater_equal(ticks, (LAST_DAY + 1) * per_day)
        )
        _refuse_where(array, outside, datetimes.OUTSIDE_YEARS)
    is_date = target == pa.date32()
    wanted = 1 if is_date else _TICKS_PER_DAY[target.unit]
    if per_day > wanted:
        coarse = pc.divide(ticks, per_day // wanted)
        inexact = pc.not_equal(pc.multiply(coarse, per_day // wanted), ticks)
        _refuse_where(array, inexact, datetimes.HAS_TIME_OF_DAY if is_date else datetimes.HAS_NANOSECONDS)
        ticks = coarse
    elif per_day < wanted:
        too_far = pc.greater(pc.abs(ticks), (2**63 - 1) // (wanted // per_day))
        _refuse_where(array, too_far, datetimes.OUTSIDE_NANO_YEARS)
        ticks = pc.multiply(ticks, wanted // per_day)
    return (ticks.cast(pa.int32()) if is_date else ticks).view(target)


def _times_of_day(array: pa.Array) -> pa.Array:
    ticks = array.view(pa.int32()).cast(pa.int64()) if array.type.bit_width == 32 else array.view(pa.int64())
    is_outside = pc.or_(pc.less(ticks, 0), pc.greater_equal(ticks, _TICKS_PER_DAY[array.type.unit]))
    _refuse_where(ticks, is_outside, "is not a time of day. Correct it.")
    micros = array.cast(pa.time64("us"), safe=False)
    _refuse_where(array, pc.not_equal(micros.cast(array.type), array), datetimes.TOO_PRECISE)
    return micros.view(pa.int64())


def _nested(array: pa.Array, column: Column, options: ReadOptions) -> pa.Array | None:
    target = arrow_type(column)
    if isinstance(column.type, StructType) and isinstance(array.type, pa.StructType):
        return join_nested(target, _fields(array, column.type.fields, options), array)
    is_map = isinstance(column.type, MapType) and isinstance(array.type, pa.MapType)
    if not is_map and not (isinstance(column.type, ListType) and is_list(array.type)):
        return None
    offsets, members = split_lists(array)
    parts = zip(members.flatten() if is_map else [members], types.children(column.type), strict=True)
    try:
        children = [_child(part, child, options) for part, child in parts]
        if is_map:
            _ensure_distinct_keys(offsets, plain_text(children[0], types.children(column.type)[0].type))
    except BadValueError as problem:
        raise problem.at(bisect_right(offsets.to_pylist(), problem.index) - 1) from None
    return join_nested(target, children, array, offsets)


def _child(array: pa.Array, column: Column, options: ReadOptions) -> pa.Array:
    try:
        return convert_array(array, column, options)
    except BadValueError as problem:
        raise problem.inside(column.name) from None


def _fields(array: pa.Array, fields: tuple[Column, ...], options: ReadOptions) -> list[pa.Array]:
    names = NameIndex(fields).fields_named(field.name for field in array.type)
    given = dict(zip(names, array.flatten(), strict=True))
    children = []
    for field in fields:
        optional = replace(field, nullable=True)
        if field.name in given:
            child = _child(given[field.name], optional, options)
        else:
            default = pa.scalar(value_converter(optional, options)(field.default), arrow_type(field))
            child = pa.repeat(default, len(array))
        # A required field may be null where the struct itself is.
        if (
            not field.nullable
            and (index := first_true(pc.and_(child.is_null(), array.is_valid()))) is not None
        ):
            raise null_refused(index).inside(field.name)
        children.append(child)
    return children


def _ensure_distinct_keys(offsets: pa.Array, keys: pa.Array) -> None:
    """Spark fails a whole job on a map that repeats a key."""
    maps = pc.list_parent_indices(pa.ListArray.from_arrays(offsets, keys))
    codes = pc.add(pc.multiply(maps, len(keys)), keys.dictionary_encode().indices.cast(pa.int64()))
    if len(codes.unique()) < len(codes):
        repeated = pc.not_equal(pc.index_in(codes, codes).cast(pa.int64()), pa.arange(0, len(codes)))
        raise _refusal(keys, repeated, "is a key twice in one map. Remove one.")
