"""JSON whose numbers stay exact, for filters and values.

A fraction, and an integer past 64 bits, is read as a `Decimal`.
"""

import sys
from decimal import Decimal
from typing import Any

import msgspec
import orjson

from catalog_store.model.errors import InvalidInputError

_DECODER = msgspec.json.Decoder(float_hook=Decimal)
_LARGEST = Decimal(sys.float_info.max)


def loads(text: bytes | str, *, field: str | None = None) -> Any:
    """Parse JSON, refusing what could not be stored: NaN, lone surrogates and numbers past a double's range."""
    try:
        return _checked(_DECODER.decode(text))
    except ArithmeticError:
        raise InvalidInputError("The JSON is not valid: a number is out of range.", field=field) from None
    except (ValueError, RecursionError) as error:
        reason = str(error).removeprefix("JSON is malformed: ")
        raise InvalidInputError(f"The JSON is not valid: {reason}", field=field) from None


def dumps(value: Any) -> bytes:
    return orjson.dumps(value, default=_decimal)


def _checked(value: Any) -> Any:
    """Refuse numbers out of range, and turn integers past 64 bits, which orjson cannot write, into decimals."""
    kind = type(value)
    if kind is dict:
        for key, member in value.items():
            if type(member) is not str:
                value[key] = _checked(member)
    elif kind is list:
        return list(map(_checked, value))
    elif kind is int and not -(2**63) <= value < 2**63:
        return _checked(Decimal(value))
    elif kind is Decimal and value.copy_abs() > _LARGEST:
        raise OverflowError
    return value


def _decimal(value: object) -> orjson.Fragment:
    if not isinstance(value, Decimal):
        raise TypeError(type(value))
    return orjson.Fragment(str(value))
