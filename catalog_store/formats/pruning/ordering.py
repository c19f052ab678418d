"""Every comparable value as an int, a float or bytes, in the order that filters give it.

Statistics are kept in this form, so one evaluator serves every type and a widened column needs no rewrite.
"""

from datetime import UTC, date, datetime, timedelta
from decimal import Context, Decimal
from typing import Any, TypeAlias
from uuid import UUID

import pyarrow as pa

from catalog_store.model import types
from catalog_store.model.types import DataType

# An int, a float or bytes, as `arrow_type` says for the column.
Ordered: TypeAlias = Any

MICROS_PER_DAY = 86_400_000_000
TICKS_PER_DAY: dict[DataType, int] = {
    types.DATE: 1,
    **dict.fromkeys(types.TIMESTAMPS, MICROS_PER_DAY),
    **dict.fromkeys(types.NANO_TIMESTAMPS, MICROS_PER_DAY * 1000),
}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_DECIMAL_BIAS = 2**127
_EXACT = Context(prec=80)


def arrow_type(data_type: DataType) -> pa.DataType | None:
    """None for a type that has no order, such as a list, a variant or a geometry."""
    if data_type in (types.BOOLEAN, types.TIME, *types.INTEGERS) or data_type in TICKS_PER_DAY:
        return pa.int64()
    if data_type in types.FLOATS:
        return pa.float64()
    is_sized = isinstance(data_type, types.DecimalType | types.FixedType)
    return pa.binary() if is_sized or data_type in (types.STRING, types.BINARY, types.UUID) else None


def to_ordered(data_type: DataType, value: Any) -> Ordered:
    """`value` is a filter's literal. A time of any kind may also be its count of days or ticks."""
    if isinstance(data_type, types.DecimalType):
        return from_unscaled(int(value.scaleb(data_type.scale, _EXACT)))
    match value:
        case int():
            return int(value)
        case float():
            return value + 0.0  # -0.0 becomes 0.0
        case str():
            return value.encode()
        case UUID():
            return value.bytes
        case datetime():
            return (value.replace(tzinfo=value.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)
        case date():
            return (value - EPOCH.date()).days
    return value


def from_unscaled(digits: int) -> bytes:
    """Arrow cannot search sorted decimals, so they are biased into bytes that sort the same way."""
    return min(max(digits + _DECIMAL_BIAS, 0), 2 * _DECIMAL_BIAS - 1).to_bytes(16)


def to_unscaled(value: bytes) -> int:
    return int.from_bytes(value) - _DECIMAL_BIAS


def to_decimal(data_type: types.DecimalType, value: bytes) -> Decimal:
    return Decimal(to_unscaled(value)).scaleb(-data_type.scale, _EXACT)
