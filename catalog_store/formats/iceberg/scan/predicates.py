"""Iceberg's predicates as filters that keep every row which any client would match.

Clients disagree at the edges. Java puts NaN above every number and -0.0 below 0.0, and orders UUIDs as
signed numbers; the spec and PyIceberg do none of these.
"""

import math
from contextlib import suppress
from datetime import time, timedelta
from typing import Any, NamedTuple

from pyiceberg.utils import datetime as times

from catalog_store.formats.pruning import ordering
from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.filters import (
    EVERYTHING,
    Compare,
    Filter,
    In,
    IsNaN,
    IsNull,
    Not,
    Operator,
    Or,
    StartsWith,
)
from catalog_store.model.literals import Between, bind_literal
from catalog_store.model.paths import ColumnPath
from catalog_store.model.types import DataType

_NEGATIVES = {
    "not-null": "is-null",
    "not-nan": "is-nan",
    "not-eq": "eq",
    "not-in": "in",
    "not-starts-with": "starts-with",
}
_ORDERS: dict[str, Operator] = {"lt": "lt", "lt-eq": "lte", "gt": "gt", "gt-eq": "gte"}
_INCLUSIVE: dict[str, Operator] = {"lt": "lte", "gt": "gte"}
_STRICT: dict[str, Operator] = {"lte": "lt", "gte": "gt"}


class Predicate(NamedTuple):
    kind: str
    path: ColumnPath
    # As the request spelled them.
    literals: tuple[Any, ...]


def widest_filter(predicate: Predicate, *, negated: bool) -> Filter:
    kind = _NEGATIVES.get(predicate.kind, predicate.kind)
    path = predicate.path
    negated ^= predicate.kind in _NEGATIVES
    values = [_bind(path, literal) for literal in predicate.literals]
    if kind == "starts-with" and path.type != types.STRING:
        raise InvalidInputError(f"{predicate.kind} needs text, and {path} is {path.type}.", field="filter")
    in_collection = not all(isinstance(parent.type, types.StructType) for parent in path.chain[:-1])
    if in_collection or None in values or (kind in _ORDERS and path.type == types.UUID):
        return EVERYTHING
    is_float = path.type in types.FLOATS
    condition: Filter
    if kind in _ORDERS:
        operator = _ORDERS[kind]
        if is_float and values[0] == 0:
            operator = (_STRICT if negated else _INCLUSIVE).get(operator, operator)
        condition = Compare(path, operator, values[0])
        if is_float and not negated and operator in ("gt", "gte"):
            condition = Or((condition, IsNaN(path)))
    elif kind in ("eq", "in"):
        condition = In(path, tuple(value for value in values if not (negated and is_float and value == 0)))
    elif kind == "starts-with":
        condition = StartsWith(path, values[0])
    else:
        condition = IsNull(path) if kind == "is-null" else IsNaN(path)
    return Not(condition) if negated else condition


def _bind(path: ColumnPath, literal: Any) -> Any:
    """The literal as the column's type, or None where clients might convert it in different ways."""
    if ordering.arrow_type(path.type) is None:
        return None
    try:
        value = _convert(path.type, literal)
    except (ValueError, OverflowError) as error:
        raise InvalidInputError(f"Column {str(path)!r} is {path.type}: {error}.", field="filter") from None
    return None if isinstance(value, Between) or (isinstance(value, float) and math.isnan(value)) else value


def _convert(data_type: DataType, literal: Any) -> Any:
    is_bytes = data_type == types.BINARY or isinstance(data_type, types.FixedType)
    if isinstance(literal, str) and is_bytes:
        return bytes.fromhex(literal)
    if isinstance(literal, str) and data_type == types.TIME:
        return times.time_to_micros(time.fromisoformat(literal))
    if data_type in types.NANO_TIMESTAMPS:
        # Java reads a number as microseconds, yet writes one that it has bound as nanoseconds.
        return _nanoseconds(data_type, literal) if isinstance(literal, str) else None
    if type(literal) is int and (data_type == types.TIME or data_type in ordering.TICKS_PER_DAY):
        with suppress(OverflowError):
            ordering.EPOCH + (
                timedelta(days=literal) if data_type == types.DATE else timedelta(0, 0, literal)
            )
            return literal
        return None
    return bind_literal(data_type, literal)


def _nanoseconds(data_type: DataType, text: str) -> int | None:
    nanos = (times.timestamptz_to_nanos if "tz" in str(data_type) else times.timestamp_to_nanos)(text)
    return nanos if abs(nanos) < 2**63 else None
