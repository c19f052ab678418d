"""Collects what a column's texts show of how it writes numbers and dates."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.rows import amounts
from catalog_store.rows.arrays import first_true
from catalog_store.rows.numbers import THOUSANDS_OR_FRACTION

_SIGN = r"[+\-−]?"
_WHOLE_PART = rf"{_SIGN}(?:\d+|[1-9]\d{{0,2}}(?:[.{amounts.THOUSANDS_SPACING}]\d{{3}})+)"
WITH_DECIMAL_COMMA = rf"^{_WHOLE_PART}(?:,\d+)?$"
UNCLEAR = f"^{THOUSANDS_OR_FRACTION}$"
_COMMA = rf"^{_WHOLE_PART},\d+$"
_POINT = (
    rf"^{_SIGN}(?:[\d,{amounts.THOUSANDS_SPACING}]*\.\d+(?:[eE][+-]?\d+)?|\d{{1,3}}(?:,\d{{2,3}})+,\d{{3}})$"
)
_MONTH = r"(?:0?[1-9]|1[0-2])"
_ONLY_A_DAY = r"(?:1[3-9]|2\d|3[01])"
_YEAR = r"(?:\d{4}|\d\d)(?:\D|$)"
_MAY_BE_A_VALUE = rf"^(?:[^a-z\d]|{amounts.CURRENCY_CODES})*\d"


class Clue(Enum):
    DAY_FIRST = auto()
    MONTH_FIRST = auto()
    DECIMAL_POINT = auto()
    DECIMAL_COMMA = auto()
    # As in 1.200, where the point may set off thousands.
    UNCLEAR_POINT = auto()
    PADDED_POINT = auto()
    INTEGER = auto()
    # A currency sign, or parentheses for a minus.
    AMOUNT = auto()
    CURRENCY = auto()
    OTHER_CURRENCY = auto()
    PERCENT = auto()


class Witness(NamedTuple):
    row: int
    text: str


class Evidence:
    """`clues` has the first value that gave each."""

    def __init__(self) -> None:
        self.clues: dict[Clue, Witness] = {}
        self._currency: str | None = None

    def add(self, texts: pa.Array, row_of: Callable[[int], int]) -> None:
        texts = pc.utf8_trim_whitespace(texts)
        distinct = texts.filter(_matches(texts, _MAY_BE_A_VALUE)).unique()
        is_integer = pc.ascii_is_decimal(pc.ascii_ltrim(distinct, "+-"))
        others = distinct.filter(pc.invert(is_integer))

        def note(clue: Clue, among: pa.Array, mask: pa.Array) -> None:
            if clue not in self.clues and (index := first_true(mask)) is not None:
                text = among[index].as_py()
                self.clues[clue] = Witness(row_of(pc.index(texts, text).as_py()), text)

        note(Clue.INTEGER, distinct, is_integer)
        if len(others):
            for clue, mask in self._masks(others).items():
                note(clue, others, mask)

    def _masks(self, texts: pa.Array) -> dict[Clue, pa.Array]:
        unsigned = amounts.without_currency(texts)
        numbers = amounts.without_percent(unsigned)
        is_unclear = _matches(numbers, UNCLEAR)
        unclear_point = pc.and_(is_unclear, pc.match_substring(numbers, "."))
        is_amount = pc.not_equal(unsigned, texts)
        signs = pc.if_else(is_amount, amounts.currencies(texts), None)
        if self._currency is None and signs.null_count < len(signs):
            self._currency = signs.drop_null()[0].as_py()
        return {
            Clue.DAY_FIRST: _matches(texts, rf"^{_ONLY_A_DAY}[-/.]{_MONTH}[-/.]{_YEAR}"),
            Clue.MONTH_FIRST: _matches(texts, rf"^{_MONTH}[-/.]{_ONLY_A_DAY}[-/.]{_YEAR}"),
            Clue.DECIMAL_POINT: pc.and_not(_matches(numbers, _POINT), is_unclear),
            Clue.DECIMAL_COMMA: pc.and_not(_matches(numbers, _COMMA), is_unclear),
            Clue.UNCLEAR_POINT: unclear_point,
            Clue.PADDED_POINT: pc.and_(unclear_point, pc.ends_with(numbers, "0")),
            Clue.AMOUNT: is_amount,
            Clue.CURRENCY: signs.is_valid(),
            Clue.OTHER_CURRENCY: pc.not_equal(signs, self._currency or ""),
            Clue.PERCENT: pc.not_equal(numbers, unsigned),
        }


def _matches(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, pattern)
