"""JSON whose numbers stay exact, for filters and values: a fraction is read as a `Decimal`."""

import json
from decimal import Decimal
from typing import Any

import orjson

from catalog_store.model.errors import InvalidInputError


def loads(text: bytes | str, *, field: str | None = None) -> Any:
    try:
        # orjson is the strict one: it refuses NaN and lone surrogates, which could not be stored.
        orjson.loads(text)
        return json.loads(text, parse_float=Decimal, parse_int=_integer)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"The JSON is not valid: {error}", field=field) from None


def dumps(value: Any) -> bytes:
    return orjson.dumps(value, default=_decimal)


def _integer(text: str) -> int | Decimal:
    number = int(text)
    return number if -(2**63) <= number < 2**63 else Decimal(text)


def _decimal(value: object) -> orjson.Fragment:
    if not isinstance(value, Decimal):
        raise TypeError(type(value))
    return orjson.Fragment(str(value))
