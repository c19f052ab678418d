"""A log's partition values and column bounds as values, allowing for how writers round and cut them."""

import math
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa

from catalog_store.formats.delta.actions import MALFORMED
from catalog_store.formats.pruning import ordering
from catalog_store.formats.pruning.ordering import Ordered
from catalog_store.model import types
from catalog_store.model.types import DataType

UNREADABLE = (*MALFORMED, ArithmeticError, pa.ArrowException)
LOWER = -1
UPPER = 1
# The side that each kind of statistic bounds.
SIDES = {"minValues": LOWER, "maxValues": UPPER}
LAST_CHARACTER = "\U0010ffff"
# A decimal bound passes through a double, in some writers and in our JSON parser.
_DOUBLE_ERROR = Decimal("1e-14")


def partition_value(text: str | None, data_type: DataType) -> Ordered:
    """None also where the text cannot be read."""
    if text is None:
        return None
    with suppress(*UNREADABLE):
        if data_type == types.BOOLEAN:
            return {"true": 1, "false": 0}[text.lower()]
        if data_type in types.INTEGERS:
            return integer(int(text))
        if data_type in types.FLOATS:
            return _narrowed(float(text)) if data_type == types.FLOAT32 else float(text)
        if isinstance(data_type, types.DecimalType):
            return ordering.to_ordered(data_type, Decimal(text))
        return _from_text(text, data_type)
    return None


def widened(value: Any, data_type: DataType, side: int) -> Ordered:
    """Return a recorded bound, moved outwards by as much as writers round it. Raises one of `UNREADABLE`."""
    if data_type == types.BOOLEAN or data_type in types.INTEGERS:
        return integer(value)
    if data_type in types.FLOATS:
        # The digits may be those of a float32, in a column that has been widened since.
        return (max if side == UPPER else min)(float(value), _narrowed(float(value)))
    if isinstance(data_type, types.DecimalType):
        number = Decimal(str(value))
        moved = (number + side * abs(number) * _DOUBLE_ERROR).scaleb(data_type.scale)
        return ordering.from_unscaled(math.floor(moved) if side == UPPER else math.ceil(moved))
    if data_type == types.STRING and side == UPPER:
        # No UTF-8 has this byte.
        return text_prefix(value).encode() + b"\xff"
    bound = _from_text(value, data_type)
    if data_type in types.TIMESTAMPS:
        return bound + 999 if side == UPPER else bound - 999 * (bound <= 0)
    return bound


def text_prefix(maximum: str) -> str:
    """Return what is certain of a recorded maximum: every value sorts before this text, or starts with it.

    Long text is cut to a prefix. Older Sparks then add U+FFFD, which an emoji sorts after.
    """
    return maximum.removesuffix("\ufffd")


def integer(value: Any) -> int:
    if not isinstance(value, int) or not -(2**63) <= value < 2**63:
        raise ValueError(value)
    return int(value)


def _from_text(text: str, data_type: DataType) -> Ordered:
    if data_type == types.DATE:
        return ordering.to_ordered(data_type, date.fromisoformat(text))
    if data_type in types.TIMESTAMPS:
        return ordering.to_ordered(data_type, datetime.fromisoformat(text))
    return text.encode() if data_type == types.STRING else None


def _narrowed(number: float) -> float:
    return pa.scalar(number, pa.float32()).as_py()
