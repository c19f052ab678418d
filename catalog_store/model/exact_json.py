"""JSON whose numbers stay exact, for filters and values.

A fraction, and an integer past 64 bits, is read as a `Decimal`.
"""

import sys
from decimal import Decimal
from types import NoneType
from typing import Any

import msgspec
import orjson

from catalog_store.model.errors import InvalidInputError

_DECODER = msgspec.json.Decoder(float_hook=Decimal)
_LARGEST = Decimal(sys.float_info.max)
_LOWEST = -(2**63)
_HIGHEST = 2**63 - 1
_PLAIN = frozenset((str, bool, NoneType))


def loads(text: bytes | str, *, field: str | None = None) -> Any:
    """Parse JSON, refusing what could not be stored: NaN, lone surrogates and numbers past a double's range."""
    try:
        return checked(_DECODER.decode(text))
    except ArithmeticError:
        raise InvalidInputError("The JSON is not valid: a number is out of range.", field=field) from None
    except (ValueError, RecursionError) as error:
        reason = str(error).removeprefix("JSON is malformed: ")
        raise InvalidInputError(f"The JSON is not valid: {reason}", field=field) from None


def decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    """Return a parser for JSON of a known shape. Pass the values that it gives through `checked`."""
    return msgspec.json.Decoder(shape, float_hook=Decimal)


def dumps(value: Any) -> bytes:
    return orjson.dumps(value, default=_decimal)


def checked(value: Any) -> Any:
    """Turn integers past 64 bits, which orjson cannot write, into decimals. Overflow past a double's range."""
    kind = type(value)
    if kind is dict:
        for key, member in value.items():
            kind = type(member)
            if not (kind in _PLAIN or (kind is int and _LOWEST <= member <= _HIGHEST)):
                value[key] = checked(member)
    elif kind is list:
        return list(map(checked, value))
    elif kind is int and not _LOWEST <= value <= _HIGHEST:
        return checked(Decimal(value))
    elif kind is Decimal and value.copy_abs() > _LARGEST:
        raise OverflowError
    return value


def _decimal(value: object) -> orjson.Fragment:
    if not isinstance(value, Decimal):
        raise TypeError(type(value))
    return orjson.Fragment(str(value))
