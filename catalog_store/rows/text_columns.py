"""Converts a column of text: at once where Arrow reads it as `values` does, or else value by value."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.model import types
from catalog_store.model.types import Column, DataType, DecimalType
from catalog_store.rows.arrays import first_true
from catalog_store.rows.options import ReadOptions
from catalog_store.rows.problems import BadValueError, null_refused
from catalog_store.rows.transport import arrow_type
from catalog_store.rows.values import Converter, text_converter

# 0001-01-01 and 9999-12-31, in days since 1970.
FIRST_DAY = -719_162
LAST_DAY = 2_932_896
MICROS_PER_DAY = 86_400_000_000

_CANONICAL_UUID = "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"
# As scalars, since Arrow takes longer to infer a number's type than to compare a short column with it.
_ZERO = pa.scalar(0.0)
_EXACT_BELOW: dict[DataType, pa.Scalar] = {
    types.FLOAT32: pa.scalar(2.0**24),
    types.FLOAT64: pa.scalar(2.0**53),
}


def convert_texts(texts: pa.Array, column: Column, options: ReadOptions) -> pa.Array:
    ensure_present(texts, column)
    if column.type == types.STRING:
        return texts
    target = arrow_type(column)
    convert = text_converter(column, options)
    with suppress(pa.ArrowInvalid, BadValueError):
        if (converted := _at_once(texts, column.type, target, options, convert)) is not None:
            return converted
    encoded = texts.dictionary_encode()
    values = []
    for text in encoded.dictionary.to_pylist():
        try:
            values.append(convert(text))
        except BadValueError as problem:
            raise problem.at(pc.index(texts, text).as_py()) from None
    return pa.array(values, target).take(encoded.indices)


def ensure_present(array: pa.Array, column: Column) -> None:
    if array.null_count and not column.nullable:
        raise null_refused(first_true(array.is_null()) or 0)


def all_match(texts: pa.Array, pattern: str) -> bool:
    return not pc.match_substring_regex(texts, pattern).false_count


def outside_years(moments: pa.Array) -> pa.Array:
    """Which dates or microsecond timestamps have no four-digit year."""
    is_date = moments.type == pa.date32()
    per_day = 1 if is_date else MICROS_PER_DAY
    counts = moments.view(pa.int32() if is_date else pa.int64())
    return pc.or_(pc.less(counts, FIRST_DAY * per_day), pc.greater_equal(counts, (LAST_DAY + 1) * per_day))


def cast_iso(texts: pa.Array, target: pa.DataType) -> pa.Array | None:
    """None unless every text is an ISO 8601 value of exactly this type."""
    try:
        # A cast that fails is slow, since it words an error for every value.
        texts.drop_null()[:8].cast(target)
        moments = texts.cast(target)
    except pa.ArrowInvalid:
        return None
    return None if outside_years(moments).true_count else moments


def _at_once(
    texts: pa.Array, data_type: DataType, target: pa.DataType, options: ReadOptions, convert: Converter
) -> pa.Array | None:
    if data_type == types.BOOLEAN:
        return texts.cast(target)
    if data_type == types.UUID:
        return texts if all_match(texts, _CANONICAL_UUID) else None
    if data_type in types.INTEGERS:
        # Arrow would read 0xFFFFFFFF as -1.
        is_decimal = not pc.ascii_is_decimal(texts).false_count or _only_digits_after_sign(texts)
        return texts.cast(target) if is_decimal else None
    if types.is_numeric(data_type):
        return _fractions(texts, data_type, target, options, convert)
    if data_type in types.NANO_TIMESTAMPS and not options.date_format:
        return _nanos(texts)
    if options.date_format or not pa.types.is_temporal(target):
        return None
    if data_type == types.DATE:
        return cast_iso(texts, target)
    for zone in ("UTC", None):
        if (moments := cast_iso(texts, pa.timestamp("us", zone))) is not None:
            return moments.view(target)
    return None


def _nanos(texts: pa.Array) -> pa.Array | None:
    # Years near the ends of the range go value by value, where the range is checked to the nanosecond.
    if not all_match(texts, r"^(1[7-9]|2[01])"):
        return None
    zone = "UTC" if all_match(texts, "Z$") else None
    return texts.cast(pa.timestamp("ns", zone)).view(pa.int64())


def _only_digits_after_sign(texts: pa.Array) -> bool:
    return not pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-")).false_count


def _fractions(
    texts: pa.Array, data_type: DataType, target: pa.DataType, options: ReadOptions, convert: Converter
) -> pa.Array | None:
    pointed = texts
    if options.decimal == ",":
        if pc.match_substring(texts, ".").true_count:
            return None
        pointed = pc.replace_substring(texts, ",", ".")
    if isinstance(data_type, DecimalType):
        # Arrow lets a long number wrap around, so it gets only those that plainly fit.
        whole = data_type.precision - data_type.scale
        fits = rf"^-?(0|\d{{{min(1, whole)},{whole}}})(\.\d{{0,{data_type.scale}}})?$"
        return pointed.cast(target) if all_match(pointed, fits) else None
    floats = pointed.cast(target)
    # Only these can have underflowed, overflowed or lost an integer's digits.
    sizes = pc.abs(floats)
    ordinary = pc.and_(pc.greater(sizes, _ZERO), pc.less(sizes, _EXACT_BELOW[data_type]))
    if ordinary.false_count:
        for text in texts.filter(pc.invert(ordinary)).unique().to_pylist():
            convert(text)
    return floats
