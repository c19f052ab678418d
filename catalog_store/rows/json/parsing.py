"""Parses the JSON in uploads and prints variants, keeping every number's digits."""

import json
import math
from collections import Counter
from decimal import Decimal
from typing import Any

import orjson

from catalog_store.model import limits
from catalog_store.rows.problems import BadValueError, Number

NOT_UNICODE = "holds half of a surrogate pair, which is not text. Remove it."
NOT_FINITE = "is not a number that a variant can hold. Write it as a string."
TOO_DEEP = f"is nested deeper than {limits.MAX_VARIANT_DEPTH} levels. Flatten it."


class DuplicateKeyError(BadValueError):
    def __init__(self, key: str) -> None:
        super().__init__(key, "is a key twice in one object. Remove one.")
        self.key = key


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise DuplicateKeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return members


# orjson is faster, but rounds numbers and lets the last of two equal keys win.
DECODER = json.JSONDecoder(parse_float=Number, parse_constant=Number, object_pairs_hook=_object)


def parse_json(text: str) -> Any:
    try:
        return DECODER.decode(text)
    except RecursionError:
        raise BadValueError(text, TOO_DEEP) from None
    except ValueError:
        raise BadValueError(text, 'is not JSON. Write it as JSON, in which text has "quotes".') from None


def variant_text(value: object) -> str:
    try:
        text = _dump(value)
        if text.count("[") + text.count("{") <= limits.MAX_VARIANT_DEPTH:
            return text
    except orjson.JSONEncodeError:
        pass
    return _dump(_checked(value, depth=1))


def ensure_unicode(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise BadValueError(text, NOT_UNICODE) from None
    return text


def _dump(value: object) -> str:
    return orjson.dumps(value, default=_digits, option=orjson.OPT_PASSTHROUGH_SUBCLASS).decode()


def _digits(number: object) -> orjson.Fragment:
    text = str(number)
    if not math.isfinite(float(text)):
        raise BadValueError(number, NOT_FINITE)
    return orjson.Fragment(text)


def _checked(value: object, depth: int) -> object:
    """The slow walk, which names what orjson refused and spells integers past 64 bits."""
    if isinstance(value, dict | list) and depth > limits.MAX_VARIANT_DEPTH:
        raise BadValueError(value, TOO_DEEP)
    match value:
        case dict():
            return {ensure_unicode(key): _checked(member, depth + 1) for key, member in value.items()}
        case list():
            return [_checked(member, depth + 1) for member in value]
        case Number() | Decimal() | int() if not isinstance(value, bool):
            return _digits(value)
        case str():
            return ensure_unicode(value)
    return value
