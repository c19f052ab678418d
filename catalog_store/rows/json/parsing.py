"""Parses the JSON in uploads and prints variants, keeping every number's digits."""

import json
import math
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from decimal import Context, Decimal, Inexact
from typing import Any

import orjson

from catalog_store.model import limits
from catalog_store.model.type_parser import MAX_DECIMAL_PRECISION
from catalog_store.rows.numbers import keeps_digits
from catalog_store.rows.problems import BadValueError, Number

NOT_UNICODE = "holds half of a surrogate pair, which is not text. Remove it."
NOT_FINITE = "is not a number that a variant can hold. Write it as a string."
TOO_DEEP = f"is nested deeper than {limits.MAX_VARIANT_DEPTH} levels. Flatten it."
TOO_MANY_DIGITS = "would be rounded in a variant, which holds 38 digits or a double. Write it as a string."

_DOUBLE_DIGITS = 17
_VARIANT_DECIMAL = Context(prec=MAX_DECIMAL_PRECISION, traps=[Inexact])
_NumberSpeller = Callable[[object], orjson.Fragment]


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
    """Return a value as JSON from which Spark makes a variant with the same numbers."""
    return _text(value, _variant_number)


def written_text(value: object) -> str:
    """Return a value as JSON, with each number as it was written."""
    return _text(value, _written_number)


def ensure_unicode(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise BadValueError(text, NOT_UNICODE) from None
    return text


def _text(value: object, spell: _NumberSpeller) -> str:
    try:
        text = orjson.dumps(value, default=spell, option=orjson.OPT_PASSTHROUGH_SUBCLASS).decode()
        if text.count("[") + text.count("{") <= limits.MAX_VARIANT_DEPTH:
            return text
    except orjson.JSONEncodeError:
        pass
    return orjson.dumps(_checked(value, spell, depth=1)).decode()


def _written_number(number: object) -> orjson.Fragment:
    text = str(number)
    if not math.isfinite(float(text)):
        raise BadValueError(number, NOT_FINITE)
    return orjson.Fragment(text)


def _variant_number(number: object) -> orjson.Fragment:
    """Spell a number so that it keeps its value. Spark makes a double of a long one, or one with an exponent."""
    written = _written_number(number)
    text = str(number)
    if len(text) <= MAX_DECIMAL_PRECISION and "e" not in text and "E" not in text:
        return written
    # Decimal raises for an exponent that it cannot hold, and for digits that `normalize` would round.
    with suppress(ArithmeticError):
        exact = Decimal(text).normalize(_VARIANT_DECIMAL)
        _, digits, exponent = exact.as_tuple()
        if len(digits) <= _DOUBLE_DIGITS and keeps_digits(exact, float(text)):
            return written
        if max(0, exact.adjusted() + 1) + max(0, -int(exponent)) <= MAX_DECIMAL_PRECISION:
            return orjson.Fragment(f"{exact:f}")
    raise BadValueError(number, TOO_MANY_DIGITS)


def _checked(value: object, spell: _NumberSpeller, depth: int) -> object:
    """The slow walk, which names what orjson refused and spells integers past 64 bits."""
    if isinstance(value, dict | list) and depth > limits.MAX_VARIANT_DEPTH:
        raise BadValueError(value, TOO_DEEP)
    match value:
        case dict():
            return {ensure_unicode(key): _checked(member, spell, depth + 1) for key, member in value.items()}
        case list():
            return [_checked(member, spell, depth + 1) for member in value]
        case Number() | Decimal() | int() if not isinstance(value, bool):
            return spell(value)
        case str():
            return ensure_unicode(value)
    return value
