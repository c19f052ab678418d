"""Gives a filter's JSON literal the type of its column."""

import base64
import math
import reprlib
import struct
import uuid
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal, InvalidOperation
from typing import Any

from catalog_store.model import ticks, types
from catalog_store.model.types import DataType

_EXACT = Context(prec=80)
_INTEGER_BITS = {types.INT32: 32, types.INT64: 64}


@dataclass(frozen=True, slots=True)
class Between:
    """A literal that the column cannot hold, such as 1.5 for an integer, and its nearest neighbours."""

    below: Any
    above: Any


def bind_literal(data_type: DataType, value: Any) -> Any:
    """The column's Python value or a `Between`. Raises ValueError with a reason."""
    if data_type == types.BOOLEAN and isinstance(value, bool):
        return value
    if types.is_numeric(data_type) and not isinstance(value, bool):
        return _number(data_type, value)
    if not isinstance(value, str):
        raise ValueError(f"it cannot be compared with {_shown(value)}")
    if data_type == types.STRING:
        return value
    try:
        if data_type == types.UUID:
            return uuid.UUID(value)
        if data_type == types.BINARY or isinstance(data_type, types.FixedType):
            return base64.b64decode(value, validate=True)
        if data_type == types.DATE or data_type in types.TIMESTAMPS:
            return _moment(data_type, value)
        if data_type in types.TICKS:
            return ticks.from_iso(value, data_type)
    except (ValueError, OverflowError):
        raise ValueError(f"{_shown(value)} is not {_expected_text(data_type)}") from None
    raise ValueError(f"it cannot be compared with {_shown(value)}")


def _shown(value: object) -> str:
    return reprlib.repr(value) if isinstance(value, str) else str(value).lower()[:50]


def _expected_text(data_type: DataType) -> str:
    if data_type == types.UUID:
        return "a UUID"
    if data_type == types.TIME:
        return "a time of day with no zone, such as 09:30:00"
    if data_type in types.NANO_TIMESTAMPS:
        return "an ISO 8601 time from 1678 to 2261, such as 2024-01-31T09:00:00.123456789Z"
    if data_type == types.DATE or data_type in types.TIMESTAMPS:
        return "an ISO 8601 date or time, such as 2024-01-31T09:00:00Z"
    return "base64"


def _number(data_type: DataType, value: Any) -> Any:
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        raise ValueError(f"{_shown(value)} is not a number") from None
    if data_type == types.FLOAT64:
        return float(number)
    if data_type == types.FLOAT32:
        return _nearest_float32(float(number))
    if number.is_nan():
        raise ValueError("it cannot hold NaN")
    if isinstance(data_type, types.DecimalType):
        highest = Decimal(10**data_type.precision - 1).scaleb(-data_type.scale, _EXACT)
        below, above = _neighbours(number, highest.copy_negate(), highest)
    else:
        limit = 2 ** (_INTEGER_BITS[types.Primitive(str(data_type))] - 1)
        neighbours = _neighbours(number, Decimal(-limit), Decimal(limit - 1))
        below, above = (None if neighbour is None else int(neighbour) for neighbour in neighbours)
    return below if below == above else Between(below, above)


def _neighbours(number: Decimal, lowest: Decimal, highest: Decimal) -> tuple[Any, Any]:
    if number < lowest:
        return None, lowest
    if number > highest:
        return highest, None
    return number.quantize(highest, ROUND_FLOOR, _EXACT), number.quantize(highest, ROUND_CEILING, _EXACT)


def _nearest_float32(number: float) -> float | Between:
    """0.1 should find the 0.1 that was loaded, which was rounded the same way."""
    try:
        return struct.unpack("<f", struct.pack("<f", number))[0]
    except OverflowError:
        (largest,) = struct.unpack("<f", b"\xff\xff\x7f\x7f")
        return Between(largest, math.inf) if number > 0 else Between(-math.inf, -largest)


def _moment(data_type: DataType, text: str) -> date | datetime | Between:
    parsed = datetime.fromisoformat(text.upper())
    moment = parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    if data_type == types.TIMESTAMPTZ:
        return moment
    if data_type == types.TIMESTAMP:
        return moment.replace(tzinfo=None)
    day = moment.date()
    return day if moment.time() == time.min else Between(day, day + timedelta(days=1))
