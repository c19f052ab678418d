"""A merge's rules as values, so that Spark's MERGE and an Arrow task follow the very same ones."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Literal, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.model.types import Column


@dataclass(frozen=True, slots=True)
class Old:
    """A column of the table's row, by its position."""

    place: int


@dataclass(frozen=True, slots=True)
class New:
    """A column of the incoming row, by its position."""

    place: int


@dataclass(frozen=True, slots=True)
class Call:
    """The logic is SQL's, with three values. `contains` asks a list for a member."""

    function: Literal["=", "<", "<=", ">", "and", "or", "is not true", "contains"]
    arguments: tuple["Term", ...]


Term: TypeAlias = Old | New | Call | bool | int | str


def compare(left: Term, operator: Literal["=", "<", "<=", ">"], right: Term) -> Call:
    return Call(operator, (left, right))


def all_of(*terms: Term) -> Call:
    return Call("and", terms)


def any_of(*terms: Term) -> Call:
    return Call("or", terms)


def is_not_true(term: Term) -> Call:
    return Call("is not true", (term,))


def contains(members: Term, member: int) -> Call:
    return Call("contains", (members, member))


@dataclass(frozen=True, slots=True)
class RowMerge:
    """What to do with incoming rows, which have the table's columns and then any that the terms need.

    No two of them have one key. The first clause that holds applies, in the order here.
    """

    key: Sequence[tuple[Column, ...]]
    delete_if: Term = False
    update_if: Term = True
    insert_if: Term = True
    # For the table's rows that no incoming row matches.
    delete_unmatched_if: Term = False
    # By a column's position, when an updated row keeps the value that it has.
    keep_if: Mapping[int, Term] = field(default_factory=dict)


def old_places(*terms: Term) -> Iterator[int]:
    """Yield the positions of the table's columns that the terms read."""
    for term in terms:
        if isinstance(term, Old):
            yield term.place
        elif isinstance(term, Call):
            yield from old_places(*term.arguments)


def holds(term: Term, old: Mapping[int, pa.Array], new: pa.RecordBatch | None, count: int) -> pa.Array:
    """Return, for each of `count` pairs of rows, whether the term is true."""
    answer = _evaluate(term, old, new)
    if isinstance(answer, pa.Scalar):
        answer = pa.repeat(answer, count)
    return pc.coalesce(answer, _FALSE) if answer.null_count else answer


def _contains(lists: pa.Array, member: pa.Scalar) -> pa.Array:
    owners = pc.list_parent_indices(lists).filter(pc.equal(lists.flatten(), member))
    return pc.is_in(pa.arange(0, len(lists)), owners)


_FALSE = pa.scalar(False, pa.bool_())
_LITERAL_TYPES = {bool: pa.bool_(), int: pa.int64(), str: pa.string()}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "=": pc.equal,
    "<": pc.less,
    "<=": pc.less_equal,
    ">": pc.greater,
    "and": lambda *values: reduce(pc.and_kleene, values),
    "or": lambda *values: reduce(pc.or_kleene, values),
    "is not true": lambda value: pc.invert(pc.coalesce(value, _FALSE)),
    "contains": _contains,
}


def _evaluate(term: Term, old: Mapping[int, pa.Array], new: Any) -> Any:
    match term:
        case Old(place):
            return old[place]
        case New(place):
            return new.column(place)
        case Call(function, arguments):
            return _FUNCTIONS[function](*(_evaluate(argument, old, new) for argument in arguments))
    return pa.scalar(term, _LITERAL_TYPES[type(term)])


class KeyIndex:
    """Finds rows by a key of one or more columns. As in SQL, a null matches nothing."""

    def __init__(self, key: Sequence[pa.Array]) -> None:
        self._first, *others = key
        # For each further column: its values, and a number for each row's key so far.
        self._steps: list[tuple[pa.Array, pa.Array]] = []
        rows = pc.index_in(self._first, self._first, skip_nulls=True) if others else None
        for values in others:
            numbers = _paired(rows, values, values)
            self._steps.append((values, numbers))
            rows = pc.index_in(numbers, numbers, skip_nulls=True)

    def find(self, key: Sequence[pa.Array]) -> pa.Array:
        """Return, for each of these keys, the position of the first row that has it, or null."""
        rows = pc.index_in(key[0], self._first, skip_nulls=True)
        for sought, (values, numbers) in zip(key[1:], self._steps, strict=True):
            rows = pc.index_in(_paired(rows, sought, values), numbers, skip_nulls=True)
        return rows


def _paired(rows: pa.Array, sought: pa.Array, values: pa.Array) -> pa.Array:
    places = pc.index_in(sought, values, skip_nulls=True).cast(pa.int64())
    return pc.add(pc.multiply(rows.cast(pa.int64()), pa.scalar(len(values), pa.int64())), places)
