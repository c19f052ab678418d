"""MongoDB's rules for a filter, on one row, in plain Python. It shares no code with the product."""

import base64
import math
import operator
import re
import struct
import uuid
from datetime import UTC, datetime, time
from decimal import Decimal

_ORDERS = {
    "$eq": operator.eq,
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}
_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}


def matches(filter_document: dict, row: dict, column_types: dict[str, str]) -> bool:
    """`row` holds Python values, and `column_types` the API's spelling of each top-level column's type."""
    return all(_entry_holds(key, operand, row, column_types) for key, operand in filter_document.items())


def _entry_holds(key, operand, row, column_types):
    if key == "$not":
        return not matches(operand, row, column_types)
    if key in ("$and", "$or", "$nor"):
        results = [matches(part, row, column_types) for part in operand]
        return {"$and": all(results), "$or": any(results), "$nor": not any(results)}[key]
    value, kind = _look_up(key, row, column_types)
    return _operators_hold(operand if isinstance(operand, dict) else {"$eq": operand}, value, kind)


def _look_up(path, row, column_types):
    first, *rest = [path] if path in column_types else path.split(".")
    value, kind = row.get(first), column_types[first]
    for name in rest:
        value = value.get(name) if isinstance(value, dict) else None
        kind = kind if kind == "variant" else struct_fields(kind)[name]
    return value, kind


def struct_fields(kind: str) -> dict[str, str]:
    """The type of each field of `struct<a:int32,b:decimal(9,2)>`."""
    fields, depth = [""], 0
    for character in kind.removeprefix("struct<")[:-1]:
        depth += (character in "<(") - (character in ">)")
        if character == "," and depth == 0:
            fields.append("")
        else:
            fields[-1] += character
    return dict(field.strip().split(":", 1) for field in fields)


def _operators_hold(operators, value, kind):
    return all(_operator_holds(name, operators, value, kind) for name in operators if name != "$options")


def _operator_holds(name, operators, value, kind):
    operand = operators[name]
    match name:
        case "$ne":
            return not _compare("$eq", value, operand, kind)
        case "$in" | "$nin":
            return any(_compare("$eq", value, member, kind) for member in operand) == (name == "$in")
        case "$exists":
            return (value is not None) == operand
        case "$not":
            return not _operators_hold(operand, value, kind)
        case "$regex":
            flags = sum({_FLAGS[letter] for letter in operators.get("$options", "")})
            return isinstance(value, str) and re.search(operand, value, flags) is not None
    return _compare(name, value, operand, kind)


def _compare(name, value, literal, kind):
    # Null and NaN each equal themselves, and are neither above nor below anything.
    admits_equal = name in ("$eq", "$gte", "$lte")
    if value is None or literal is None:
        return admits_equal and value is literal
    if kind == "variant" and _json_kind(value) is not _json_kind(literal):
        return False
    value, literal = _comparable(value, literal, kind)
    if _is_nan(value) or _is_nan(literal):
        return admits_equal and _is_nan(value) and _is_nan(literal)
    return _ORDERS[name](value, literal)


def _json_kind(value):
    return float if type(value) in (int, Decimal) else type(value)


def _is_nan(value):
    return isinstance(value, float) and math.isnan(value)


def _comparable(value, literal, kind):
    """Python orders text by code point, which is the order of its UTF-8 bytes."""
    if kind.startswith(("int", "decimal")) or (kind == "variant" and _json_kind(value) is float):
        return Decimal(str(value)), Decimal(str(literal))
    if kind == "float32":
        return value, _as_float32(float(literal))
    if kind == "float64":
        return value, float(literal)
    if kind == "binary":
        return value, base64.b64decode(literal)
    if kind == "uuid":
        return value, uuid.UUID(literal)
    if kind in ("date", "timestamp", "timestamptz"):
        moment = datetime.combine(value, time.min) if kind == "date" else value
        return _in_utc(moment), _in_utc(datetime.fromisoformat(literal))
    return value, literal


def _as_float32(number):
    try:
        return struct.unpack("<f", struct.pack("<f", number))[0]
    except OverflowError:
        return number


def _in_utc(moment):
    return moment.replace(tzinfo=moment.tzinfo or UTC)
