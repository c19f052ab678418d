"""Reads a MongoDB-style filter and binds it to a table's columns."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from catalog_store.model import limits, types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.filters import (
    EVERYTHING,
    NOTHING,
    And,
    Compare,
    Filter,
    In,
    IsNaN,
    IsNull,
    Matches,
    Not,
    Operator,
    Or,
    StartsWith,
)
from catalog_store.model.literals import Between, bind_literal
from catalog_store.model.paths import ColumnPath, resolve_path
from catalog_store.model.types import Column

_COMPARISONS: dict[str, Operator] = {"$eq": "eq", "$gt": "gt", "$gte": "gte", "$lt": "lt", "$lte": "lte"}
_OPERATORS = (*_COMPARISONS, "$ne", "$in", "$nin", "$exists", "$regex", "$options", "$not")
_CONNECTIVES = ("$and", "$or", "$nor")
_PLAIN_PREFIX = re.compile(r"\^([\w /:@,=-]*)")


def parse_filter(document: object, columns: Sequence[Column], *, field: str = "filter") -> Filter:
    if document is None:
        return EVERYTHING
    return _Parser(columns).read_document(document, field, depth=1)


def with_paths(document: Mapping[str, Any], rename: Callable[[str], str]) -> dict[str, Any]:
    """Return a valid filter with each of its paths replaced."""
    renamed: dict[str, Any] = {}
    for key, value in document.items():
        if key in _CONNECTIVES:
            renamed[key] = [with_paths(part, rename) for part in value]
        elif key == "$not":
            renamed[key] = with_paths(value, rename)
        else:
            renamed[rename(key)] = value
    return renamed


def _all_of(parts: Sequence[Filter]) -> Filter:
    return parts[0] if len(parts) == 1 else And(tuple(parts))


def _any_of(parts: Sequence[Filter]) -> Filter:
    return parts[0] if len(parts) == 1 else Or(tuple(parts))


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


class _Parser:
    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._conditions = 0
        self._values = 0

    def read_document(self, document: object, field: str, depth: int) -> Filter:
        self._count(field, depth)
        if not isinstance(document, dict):
            raise InvalidInputError('A filter is an object, such as {"id": 7}.', field=field)
        return _all_of([self._read_entry(k, v, f"{field}.{k}", depth) for k, v in document.items()])

    def _read_entry(self, key: str, value: Any, field: str, depth: int) -> Filter:
        if key in _CONNECTIVES:
            if not isinstance(value, list) or not value:
                raise InvalidInputError(f"{key} takes a list of one or more filters.", field=field)
            parts = [self.read_document(part, f"{field}[{i}]", depth + 1) for i, part in enumerate(value)]
            if key == "$and":
                return _all_of(parts)
            return _any_of(parts) if key == "$or" else Not(_any_of(parts))
        if key == "$not":
            return Not(self.read_document(value, field, depth + 1))
        if key.startswith("$") and not any(key.startswith(column.name) for column in self._columns):
            raise InvalidInputError(f"{key} cannot stand here: use $and, $or, $nor or $not.", field=field)
        path = resolve_path(self._columns, key, field=field)
        return self._read_operators(path, value if isinstance(value, dict) else {"$eq": value}, field, depth)

    def _read_operators(self, path: ColumnPath, operators: Any, field: str, depth: int) -> Filter:
        if not isinstance(operators, dict) or not operators:
            raise InvalidInputError('Expected operators, such as {"$gt": 1}.', field=field)
        if "$options" in operators and "$regex" not in operators:
            raise InvalidInputError("$options needs $regex.", field=field)
        parts: list[Filter] = []
        for name, operand in operators.items():
            self._count(field, depth)
            if name in _COMPARISONS:
                parts.append(_comparison(path, _COMPARISONS[name], operand, field))
            elif name == "$ne":
                parts.append(Not(_comparison(path, "eq", operand, field)))
            elif name in ("$in", "$nin"):
                member = self._read_membership(path, operand, f"{field}.{name}")
                parts.append(member if name == "$in" else Not(member))
            elif name == "$exists":
                if not isinstance(operand, bool):
                    raise InvalidInputError("$exists takes true or false.", field=field)
                parts.append(Not(IsNull(path)) if operand else IsNull(path))
            elif name == "$regex":
                parts.append(_regex(path, operand, operators.get("$options", ""), field))
            elif name == "$not":
                parts.append(Not(self._read_operators(path, operand, f"{field}.$not", depth + 1)))
            elif name != "$options":
                raise InvalidInputError(
                    f"{name!r} is not an operator. Use {' '.join(_OPERATORS)}, "
                    f"or a dotted path such as '{path}.{name.lstrip('$')}'.",
                    field=field,
                )
        return _all_of(parts)

    def _read_membership(self, path: ColumnPath, operand: Any, field: str) -> Filter:
        if not isinstance(operand, list):
            raise InvalidInputError("$in and $nin take a list of values.", field=field)
        self._values += len(operand)
        if self._values > limits.MAX_FILTER_VALUES:
            raise InvalidInputError(
                f"A filter lists at most {limits.MAX_FILTER_VALUES:,} values.", field=field
            )
        bound = [_literal(path, value, field) for value in operand if value is not None]
        parts: list[Filter] = []
        if values := tuple(value for value in bound if not isinstance(value, Between) and not _is_nan(value)):
            parts.append(In(path, values))
        if any(map(_is_nan, bound)):
            parts.append(IsNaN(path))
        if len(bound) < len(operand):
            parts.append(IsNull(path))
        return _any_of(parts)

    def _count(self, field: str, depth: int) -> None:
        self._conditions += 1
        if depth > limits.MAX_FILTER_DEPTH:
            raise InvalidInputError(f"A filter nests at most {limits.MAX_FILTER_DEPTH} deep.", field=field)
        if self._conditions > limits.MAX_FILTER_CONDITIONS:
            raise InvalidInputError(
                f"A filter has at most {limits.MAX_FILTER_CONDITIONS:,} parts; $in takes many values.",
                field=field,
            )


def _comparison(path: ColumnPath, operator: Operator, operand: Any, field: str) -> Filter:
    admits_equal = operator in ("eq", "gte", "lte")
    if operand is None:
        return IsNull(path) if admits_equal else NOTHING
    value = _literal(path, operand, field)
    if _is_nan(value):
        return IsNaN(path) if admits_equal else NOTHING
    if not isinstance(value, Between):
        return Compare(path, operator, value)
    if operator in ("gt", "gte") and value.above is not None:
        return Compare(path, "gte", value.above)
    if operator in ("lt", "lte") and value.below is not None:
        return Compare(path, "lte", value.below)
    return NOTHING


def _literal(path: ColumnPath, operand: Any, field: str) -> Any:
    if path.type == types.VARIANT and isinstance(operand, bool | int | float | Decimal | str):
        return operand
    if not types.is_scalar(path.type) or isinstance(operand, list | dict):
        kind = "" if path.type == types.VARIANT else f", and {path} is {path.type}"
        raise InvalidInputError(
            f"Only single values can be compared{kind}. "
            "Name a field inside a struct or variant with a dotted path, and several values with $in.",
            field=field,
        )
    try:
        return bind_literal(path.type, operand)
    except ValueError as error:
        raise InvalidInputError(f"Column {str(path)!r} is {path.type}: {error}.", field=field) from None


def _regex(path: ColumnPath, pattern: Any, options: Any, field: str) -> Filter:
    if path.type not in (types.STRING, types.VARIANT):
        raise InvalidInputError(f"$regex needs text, and {path} is {path.type}.", field=field)
    if not isinstance(pattern, str) or len(pattern) > limits.MAX_REGEX_LENGTH:
        raise InvalidInputError(
            f"$regex takes a text of at most {limits.MAX_REGEX_LENGTH:,} characters.", field=field
        )
    if not isinstance(options, str) or not set(options) <= set("imsx"):
        raise InvalidInputError("$options takes the letters i, m, s and x.", field=field)
    if options:
        # `u` makes `i` fold case beyond ASCII, as MongoDB's does.
        return Matches(path, f"(?u{''.join(sorted(set(options)))}){pattern}")
    if prefix := _PLAIN_PREFIX.fullmatch(pattern):
        # Unlike a pattern, a prefix can prune files.
        return StartsWith(path, prefix[1])
    return Matches(path, pattern)
