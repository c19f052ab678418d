"""Spark expressions as text. A user's text enters one only through `name` and `text`, and stays text."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import orjson

from catalog_store.model import types
from catalog_store.model.clock import EPOCH
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.paths import ColumnPath
from catalog_store.model.types import Column, DataType, ListType, MapType, StructType
from catalog_store.rows.transport import is_binary

_PRIMITIVES: dict[DataType, str] = {
    types.BOOLEAN: "BOOLEAN",
    types.INT32: "INT",
    types.INT64: "BIGINT",
    types.FLOAT32: "FLOAT",
    types.FLOAT64: "DOUBLE",
    types.STRING: "STRING",
    types.UUID: "STRING",
    types.BINARY: "BINARY",
    types.DATE: "DATE",
    types.TIMESTAMP: "TIMESTAMP_NTZ",
    types.TIMESTAMPTZ: "TIMESTAMP",
    types.VARIANT: "VARIANT",
    **dict.fromkeys(types.TICKS, "BIGINT"),
}


def name(identifier: str) -> str:
    return "`" + identifier.replace("`", "``") + "`"


def text(value: str) -> str:
    """In hexadecimal, so that no setting of the parser can change where it ends. Spark folds the cast away."""
    return f"CAST(X'{value.encode().hex()}' AS STRING)"


def type_name(data_type: DataType) -> str:
    match data_type:
        case types.DecimalType(precision, scale):
            return f"DECIMAL({precision},{scale})"
        case types.FixedType():
            return "BINARY"
        case ListType(element):
            return f"ARRAY<{type_name(element.type)}>"
        case MapType(key, value):
            return f"MAP<{type_name(key.type)},{type_name(value.type)}>"
        case StructType(fields):
            return (
                "STRUCT<" + ",".join(f"{name(field.name)}:{type_name(field.type)}" for field in fields) + ">"
            )
    if data_type not in _PRIMITIVES:
        raise InvalidInputError(f"Spark cannot work with the type {data_type}.")
    return _PRIMITIVES[data_type]


def cast(expression: str, data_type: DataType) -> str:
    return f"CAST({expression} AS {type_name(data_type)})"


def literal(value: Any, data_type: DataType) -> str:
    """A filter's value, or one in the transport form."""
    if value is None:
        return cast("NULL", data_type)
    match data_type:
        case StructType(fields):
            return struct([(field.name, literal(value[field.name], field.type)) for field in fields])
        case ListType(element):
            return cast(f"array({','.join(literal(item, element.type) for item in value)})", data_type)
        case MapType(key, member):
            pairs = (f"{literal(k, key.type)},{literal(v, member.type)}" for k, v in value)
            return cast(f"map({','.join(pairs)})", data_type)
    return f"parse_json({text(value)})" if data_type == types.VARIANT else _scalar(value, data_type)


def _scalar(value: Any, data_type: DataType) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int) and data_type in (*types.INTEGERS, *types.TICKS):
        return str(value) if data_type == types.INT32 else f"{value}L"
    if isinstance(value, float):
        spelled = repr(value) if math.isfinite(value) else str(Decimal(value))
        return cast(f"CAST('{spelled}' AS DOUBLE)", data_type)
    if isinstance(value, Decimal):
        return cast(f"'{value:f}'", data_type)
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    if isinstance(value, datetime):
        micros = (value.replace(tzinfo=value.tzinfo or EPOCH.tzinfo) - EPOCH) // timedelta(microseconds=1)
        return cast(f"timestamp_micros({micros}L)", data_type)
    if isinstance(value, date):
        return f"date_from_unix_date({(value - EPOCH.date()).days})"
    return text(str(value))


def values_query(values: Sequence[Any], data_type: DataType) -> str:
    """A query with a row for each value, which costs the parser one literal however many there are."""
    as_hex = is_binary(data_type)
    spelled = [v.hex() if as_hex else format(v, "f") if isinstance(v, Decimal) else str(v) for v in values]
    listed = f"explode(from_json({text(orjson.dumps(spelled).decode())}, 'ARRAY<STRING>'))"
    return f"SELECT {'unhex(listed)' if as_hex else cast('listed', data_type)} FROM {listed} AS list(listed)"


def struct(fields: Sequence[tuple[str, str]]) -> str:
    return "named_struct(" + ",".join(f"{text(key)},{value}" for key, value in fields) + ")"


def column(chain: Sequence[Column]) -> str:
    return ".".join(name(step.name) for step in chain)


def path(source: ColumnPath) -> str:
    """Into a variant, the result is a variant, or null where there is no such member."""
    return members(column(source.chain), source.keys)


def members(expression: str, keys: Sequence[str]) -> str:
    """Return what lies at these keys inside a variant."""
    for key in keys:
        member = text(_json_step(key))
        if key.isascii() and key.isdigit() and len(key) < 10:
            # A number is an array's index or an object's key. The lambda names the operand once.
            either = f"coalesce(try_variant_get(v, '$[{int(key)}]'), try_variant_get(v, {member}))"
            expression = f"transform(array({expression}), v -> {either})[0]"
        else:
            expression = f"try_variant_get({expression}, {member})"
    return expression


def _json_step(key: str) -> str:
    if key and "[" not in key:
        return f"$.{key}"
    for quote in "'\"":
        if quote not in key:
            return f"$[{quote}{key}{quote}]"
    raise InvalidInputError(f"A variant's key cannot be reached if it has a bracket and both quotes: {key!r}")


def variant_number(variant: str) -> str:
    """Null unless the variant holds a number. A plain cast would also convert text and booleans."""
    is_number = f"schema_of_variant({variant}) RLIKE '^(BIGINT|DOUBLE|FLOAT|DECIMAL)'"
    return f"IF({is_number}, try_variant_get({variant}, '$', 'double'), NULL)"


def variant_as(variant: str, kind: str) -> str:
    """Null unless the variant holds a `STRING` or a `BOOLEAN`, whichever is asked for."""
    return f"IF(schema_of_variant({variant}) = '{kind}', try_variant_get({variant}, '$', '{kind}'), NULL)"


def variant_or_null(variant: str) -> str:
    return f"IF(is_variant_null({variant}), NULL, {variant})"


def to_transport(expression: str, data_type: DataType) -> str:
    return on_leaves(expression, data_type, {types.VARIANT: lambda one: f"to_json({variant_or_null(one)})"})


def from_transport(expression: str, data_type: DataType) -> str:
    return on_leaves(expression, data_type, {types.VARIANT: lambda json: f"parse_json({json})"})


def on_leaves(
    expression: str, data_type: DataType, conversions: Mapping[DataType, Callable[[str], str]], depth: int = 0
) -> str:
    """Convert the values of these types, wherever they are inside this one."""
    if not any(types.holds(data_type, kind) for kind in conversions):
        return expression
    if data_type in conversions:
        return conversions[data_type](expression)
    if isinstance(data_type, MapType) and (of_key := conversions.get(data_type.key.type)):
        expression = f"transform_keys({expression}, (key{depth}, member{depth}) -> {of_key(f'key{depth}')})"
    return rebuild(
        expression,
        data_type,
        depth,
        lambda inner, member: on_leaves(inner, member.type, conversions, depth + 1),
    )


def rebuild(expression: str, nested: DataType, depth: int, convert: Callable[[str, Column], str]) -> str:
    """A struct, list or map with `convert` applied to each field, element or value."""
    variable = f"member{depth}"
    match nested:
        case ListType(element):
            return f"transform({expression}, {variable} -> {convert(variable, element)})"
        case MapType(_, value):
            return f"transform_values({expression}, (key{depth}, {variable}) -> {convert(variable, value)})"
    members = [
        (field.name, convert(f"{expression}.{name(field.name)}", field)) for field in types.children(nested)
    ]
    return f"IF({expression} IS NULL, NULL, {struct(members)})"
