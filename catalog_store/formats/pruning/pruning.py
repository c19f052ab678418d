"""Decides, for many files at once, which of them may hold a row that a filter matches.

Every step answers "is there such a row in this file?" with true, false or null for "not known", and only
false rules a file out. A `Not` asks the opposite question of its child, since negating an answer about
some row would say nothing about the others.
"""

from collections.abc import Iterable
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.formats.pruning import ordering
from catalog_store.formats.pruning.ordering import Ordered
from catalog_store.formats.pruning.statistics import FALSE, TRUE, ColumnStatistics, FileStatistics, integer
from catalog_store.formats.pruning.transforms import projector
from catalog_store.model import types
from catalog_store.model.filters import (
    And,
    Compare,
    Condition,
    Filter,
    In,
    IsNaN,
    IsNull,
    Not,
    Or,
    StartsWith,
)
from catalog_store.model.partitioning import IDENTITY, Transform

_OPPOSITES = {"lt": "gte", "lte": "gt", "gt": "lte", "gte": "lt"}
# No UTF-8 text has this byte, so a prefix with it appended follows every text that has the prefix.
_AFTER_ALL_TEXT = b"\xff"


class Pruner:
    """One filter, applied to any number of sets of files. Its literals are converted once."""

    def __init__(self, filter: Filter) -> None:
        self._filter = filter
        self._members: dict[tuple[int, Transform], pa.Array] = {}

    def may_match(self, files: FileStatistics) -> pa.BooleanArray:
        answer = pc.coalesce(self._has_row(self._filter, True, files), TRUE)
        return pa.repeat(answer, len(files)) if isinstance(answer, pa.Scalar) else answer

    def _has_row(self, node: Filter, matching: bool, files: FileStatistics) -> pa.Array:
        if isinstance(node, Not):
            return self._has_row(node.child, not matching, files)
        if isinstance(node, And | Or):
            combine = _all if isinstance(node, And) == matching else _any
            return combine(self._has_row(child, matching, files) for child in node.children)
        if ordering.arrow_type(node.path.type) is None:
            return TRUE
        ask = self._has_match if matching else self._has_mismatch
        return _all(ask(node, column) for column in files.about(node.path))

    def _has_match(self, condition: Condition, column: ColumnStatistics) -> pa.Array:
        match condition:
            case IsNull():
                return column.has_null
            case IsNaN():
                return column.has_nan
            case In() | Compare(operator="eq"):
                within = _spans_member(column, self._sorted_members(condition, column.transform))
            case Compare():
                within = _reaches(column, condition, condition.operator)
            case StartsWith() if column.transform.name != "bucket":
                prefix = projector(column.transform, types.STRING)(condition.prefix.encode())
                within = pc.and_kleene(
                    pc.greater_equal(column.upper, _like(column, prefix)),
                    pc.less(column.lower, _like(column, prefix + _AFTER_ALL_TEXT)),
                )
            case _:
                within = TRUE
        return pc.and_kleene(column.has_value, within)

    def _has_mismatch(self, condition: Condition, column: ColumnStatistics) -> pa.Array:
        match condition:
            case IsNull():
                return pc.or_kleene(column.has_value, column.has_nan)
            case IsNaN():
                return pc.or_kleene(column.has_value, column.has_null)
            case In() | Compare(operator="eq") if column.transform == IDENTITY:
                is_member = _spans_member(column, self._sorted_members(condition, IDENTITY))
                beyond = pc.or_kleene(pc.not_equal(column.lower, column.upper), pc.invert(is_member))
            case Compare() if condition.operator != "eq":
                beyond = _reaches(column, condition, _OPPOSITES[condition.operator])
            case StartsWith() if column.transform.name != "bucket":
                # A truncated value has the prefix only if the whole value has.
                prefix = condition.prefix.encode()
                beyond = pc.or_kleene(
                    pc.less(column.lower, _like(column, prefix)),
                    pc.greater_equal(column.upper, _like(column, prefix + _AFTER_ALL_TEXT)),
                )
            case _:
                beyond = TRUE
        return _any((column.has_null, column.has_nan, pc.and_kleene(column.has_value, beyond)))

    def _sorted_members(self, condition: In | Compare, transform: Transform) -> pa.Array:
        key = (id(condition), transform)
        if key not in self._members:
            source = condition.path.type
            project = projector(transform, source)
            values = condition.values if isinstance(condition, In) else (condition.value,)
            members = sorted({project(ordering.to_ordered(source, value)) for value in values})
            keeps_type = transform.name in ("identity", "truncate")
            self._members[key] = pa.array(members, ordering.arrow_type(source) if keeps_type else pa.int64())
        return self._members[key]


def _all(answers: Iterable[pa.Array]) -> pa.Array:
    return reduce(pc.and_kleene, answers, TRUE)


def _any(answers: Iterable[pa.Array]) -> pa.Array:
    return reduce(pc.or_kleene, answers, FALSE)


def _like(column: ColumnStatistics, value: Ordered) -> pa.Scalar:
    return pa.scalar(value, column.lower.type)


def _spans_member(column: ColumnStatistics, members: pa.Array) -> pa.Array:
    if len(members) == 1:
        return pc.and_kleene(
            pc.less_equal(column.lower, members[0]), pc.greater_equal(column.upper, members[0])
        )
    first = pc.search_sorted(members, column.lower, side="left").cast(pa.int64())
    end = pc.search_sorted(members, column.upper, side="right").cast(pa.int64())
    return pc.less(pc.coalesce(first, integer(0)), pc.coalesce(end, integer(len(members))))


def _reaches(column: ColumnStatistics, comparison: Compare, operator: str) -> pa.Array:
    """Whether the bounds allow a value that stands in the relation `operator` to the literal."""
    if column.transform.name == "bucket":
        return TRUE
    source = comparison.path.type
    value = ordering.to_ordered(source, comparison.value)
    strict = operator in ("lt", "gt")
    upward = operator in ("gt", "gte")
    if strict and column.transform != IDENTITY:
        # A transform merges values, so only an inclusive limit carries over to it.
        strict = False
        step = 1 if upward else -1
        if isinstance(value, int):
            value = min(max(value + step, -(2**63)), 2**63 - 1)
        elif isinstance(source, types.DecimalType):
            value = ordering.from_unscaled(ordering.to_unscaled(value) + step)
    limit = _like(column, projector(column.transform, source)(value))
    if upward:
        return (pc.greater if strict else pc.greater_equal)(column.upper, limit)
    return (pc.less if strict else pc.less_equal)(column.lower, limit)
