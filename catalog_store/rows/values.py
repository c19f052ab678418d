"""Converts one JSON value to the transport form. The vectorised paths must agree with these rules."""

import base64
import re
import uuid
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from catalog_store.model import types
from catalog_store.model.types import Column, DataType, FixedType, ListType, MapType, StructType
from catalog_store.rows.datetimes import fit_moment, parse_moment, parse_nanos, parse_time_of_day
from catalog_store.rows.json.parsing import ensure_unicode, parse_json, variant_text
from catalog_store.rows.names import NameIndex
from catalog_store.rows.numbers import fit_number, parse_number
from catalog_store.rows.options import ReadOptions
from catalog_store.rows.problems import BadValueError, Number, null_refused
from catalog_store.rows.transport import arrow_type, is_binary

Converter = Callable[[Any], Any]

_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "wahr"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "falsch"), False),
}
_UUID = re.compile(r"(?:urn:uuid:|\{)?([0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12})\}?")


def convert_value(column: Column, value: object) -> object:
    """A struct becomes a dict, and a map a list of pairs, as `pyarrow.array` takes them."""
    arrow_type(column)  # Refuses a type that cannot be carried.
    try:
        return value_converter(column, ReadOptions())(value)
    except BadValueError as problem:
        raise problem.in_column(column.name) from None


def value_converter(column: Column, options: ReadOptions) -> Converter:
    convert = _converter(column.type, options)

    def convert_or_null(value: object) -> object:
        if value is not None:
            return convert(value)
        if column.nullable:
            return None
        raise null_refused()

    return convert_or_null


def text_converter(column: Column, options: ReadOptions) -> Converter:
    """For CSV cells and map keys, which spell variants and nested values as JSON text."""
    convert = value_converter(column, options)
    if types.is_scalar(column.type):
        return convert
    return lambda text: convert(parse_json(text))


def _converter(data_type: DataType, options: ReadOptions) -> Converter:
    match data_type:
        case StructType(fields):
            converters = {field.name: value_converter(field, options) for field in fields}
            return partial(_struct, fields, NameIndex(fields), converters)
        case ListType(element):
            return partial(_list, value_converter(element, options))
        case MapType(key, value):
            return partial(_map, text_converter(key, options), value_converter(value, options))
        case types.VARIANT:
            return variant_text
        case types.BOOLEAN:
            return _boolean
        case types.STRING:
            return _string
        case types.UUID:
            return _uuid
    if is_binary(data_type):
        return partial(_binary, data_type)
    if types.is_numeric(data_type):
        return partial(_number, data_type, options.decimal)
    return partial(_moment, data_type, options.date_format)


def _boolean(value: object) -> bool:
    if isinstance(value, int | str) and (spelled := str(value).strip().lower()) in _BOOLEANS:
        return _BOOLEANS[spelled]
    raise BadValueError(value, "is not a boolean. Write true or false.")


def _string(value: object) -> str:
    if type(value) is not str:
        raise BadValueError(value, "is not text. Put it in quotes, or use a variant column.")
    return ensure_unicode(value)


def _uuid(value: object) -> str:
    if type(value) is str and (match := _UUID.fullmatch(value.strip().lower())):
        return str(uuid.UUID(match[1]))
    raise BadValueError(value, "is not a UUID. Write it as 123e4567-e89b-12d3-a456-426614174000.")


def _binary(data_type: DataType, value: object) -> bytes:
    try:
        if type(value) is not str:
            raise ValueError(value)
        decoded = base64.b64decode(value, validate=True)
    except ValueError:
        raise BadValueError(value, "is not base64. Encode the bytes as base64, with padding.") from None
    if isinstance(data_type, FixedType) and len(decoded) != data_type.length:
        raise BadValueError(value, f"has {len(decoded)} bytes. Give exactly {data_type.length}.")
    return decoded


def _number(data_type: DataType, decimal_mark: str | None, value: object) -> object:
    if type(value) is str:
        number = parse_number(value, decimal_mark, whole=data_type in types.INTEGERS)
    elif isinstance(value, Number):
        number = parse_number(value, ".")
    elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        number = Decimal(str(value))
    else:
        raise BadValueError(value, "is not a number. Correct it.")
    return fit_number(number, data_type)


def _moment(data_type: DataType, date_format: str | None, value: object) -> object:
    if type(value) is not str:
        raise BadValueError(value, 'is not a date or time. Write it as text, such as "2012-01-31T09:30:00Z".')
    if data_type == types.TIME:
        return parse_time_of_day(value)
    if data_type in types.NANO_TIMESTAMPS:
        return parse_nanos(value, date_format)
    return fit_moment(parse_moment(value, date_format), data_type, value)


def _list(convert: Converter, value: object) -> list[object]:
    if not isinstance(value, list):
        raise BadValueError(value, "is not a list. Write a JSON array.")
    return [_member(str(index), convert, element) for index, element in enumerate(value)]


def _map(convert_key: Converter, convert: Converter, value: object) -> list[tuple[object, object]]:
    if not isinstance(value, dict):
        raise BadValueError(value, "is not a map. Write a JSON object.")
    entries: dict[str, tuple[object, object]] = {}
    for spelled, member in value.items():
        key = convert_key(spelled)
        if repr(key) in entries:
            raise BadValueError(spelled, "is a key twice in one map. Remove one.")
        entries[repr(key)] = (key, _member(spelled, convert, member))
    return list(entries.values())


def _struct(
    fields: tuple[Column, ...], names: NameIndex, converters: dict[str, Converter], value: object
) -> dict[str, object]:
    if not isinstance(value, dict):
        raise BadValueError(value, "is not a struct. Write a JSON object.")
    if not value.keys() <= converters.keys():
        value = dict(zip(names.fields_named(value), value.values(), strict=True))
    return {
        field.name: _member(field.name, converters[field.name], value.get(field.name, field.default))
        for field in fields
    }


def _member(name: str, convert: Converter, value: object) -> object:
    try:
        return convert(value)
    except BadValueError as problem:
        raise problem.inside(name) from None
