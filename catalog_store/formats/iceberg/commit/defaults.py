"""Default values. Java parses them as it loads a table, so one of the wrong form makes the table unreadable."""

import re
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal

from catalog_store.model import ticks, types
from catalog_store.model.errors import IllegalArgumentError
from catalog_store.model.types import DataType

_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = r"[0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,9})?)?"
# A type's form as text, and what then refuses a 30th of February.
_TEXTS: dict[str, tuple[str, Callable[[str], object]]] = {
    "string": (r"(?s:.*)", str),
    "binary": (r"[0-9a-fA-F]*", bytes.fromhex),
    "uuid": (r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", str),
    "date": (_DATE, date.fromisoformat),
    "time": (_TIME, time.fromisoformat),
    "timestamp": (f"{_DATE}T{_TIME}", datetime.fromisoformat),
    "timestamptz": (rf"{_DATE}T{_TIME}(Z|\+00:00)", datetime.fromisoformat),
}
_INTEGER_BITS: dict[DataType, int] = {types.INT32: 32, types.INT64: 64}


def checked_default(name: str, data_type: DataType, value: object) -> object:
    """The value as Iceberg's JSON spells it."""
    try:
        return _spelled(data_type, value)
    except (ValueError, ArithmeticError):
        raise IllegalArgumentError(
            f"Invalid default for {name}: {str(value)[:100]!r} is not a default that {data_type} takes",
            field="schema",
        ) from None


def _spelled(data_type: DataType, value: object) -> object:
    match data_type, value:
        case _, bool():
            if data_type == types.BOOLEAN:
                return value
        case _, int() | float() if data_type in types.FLOATS:
            return float(value)
        case _, int() if bits := _INTEGER_BITS.get(data_type):
            if -(2 ** (bits - 1)) <= value < 2 ** (bits - 1):
                return value
        case types.DecimalType(precision, scale), str():
            number = Decimal(value)
            if number.is_finite() and number.adjusted() < precision - scale + number.is_zero():
                text = f"{number:.{scale}f}"
                if Decimal(text) == number:
                    return text
        case types.FixedType(length), str() if len(value) == 2 * length:
            return _spelled(types.BINARY, value)
        case types.Primitive(), str() if form := _TEXTS.get(str(data_type).removesuffix("_ns")):
            if re.fullmatch(form[0], value):
                form[1](value)
                if data_type in types.TICKS:
                    ticks.from_iso(value, data_type)
                return value
    raise ValueError(value)
