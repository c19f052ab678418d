"""Tells a CSV's closing total from a real row with the same label, by adding up the rows above it."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.model import types
from catalog_store.model.types import Column
from catalog_store.rows.options import ReadOptions
from catalog_store.rows.problems import BadValueError
from catalog_store.rows.text_columns import convert_texts

# Two numbers often add up to a third by chance, as the ids 1, 2 and 3 do.
_CONVINCING_ADDENDS = 3
# As a share of the total.
_MOST_ROUNDING = 0.02
_NUMBERS = Column("numbers", types.FLOAT64)


class ColumnSum:
    """Adds up a whole column, its last cell included, to see whether that cell is the sum of the others."""

    def __init__(self, last_cell: str, options: ReadOptions) -> None:
        self._last_cell = last_cell
        self._mark = options.decimal or "."
        self._sum = 0.0
        self.addends = -1

    def add(self, texts: pa.Array) -> None:
        numbers = self._read(texts)
        self._sum += pc.sum(numbers, min_count=0).as_py()
        self.addends += pc.not_equal(numbers, 0.0).true_count

    def matches(self) -> bool:
        total = self._read(pa.array([self._last_cell]))[0].as_py()
        if not total or self.addends < 1:
            return False
        rounding = min(self._rounding(), abs(total) * _MOST_ROUNDING)
        return abs(self._sum - 2 * total) <= rounding + abs(total) * 1e-12

    def _rounding(self) -> float:
        """Return how far the sum may be off, since a spreadsheet adds the exact values and saves each one rounded."""
        fraction = re.search(rf"[{self._mark}](\d+)", self._last_cell)
        if fraction is None or self.addends == 1:
            return 0.0
        return (self.addends + 1) * 0.5 * 10.0 ** -len(fraction[1])

    def _read(self, texts: pa.Array) -> pa.Array:
        """Return the cells as numbers, without currency and percent signs, or nulls if any is no number."""
        bare = pc.replace_substring_regex(texts, r"[\p{Sc}%]", "")
        try:
            return convert_texts(bare, _NUMBERS, ReadOptions(decimal=self._mark))
        except BadValueError:
            return pa.nulls(len(texts), pa.float64())


def are_totals(sums: Sequence[ColumnSum]) -> bool:
    """Return whether a row's numbers are sums: all of them, or, beside averages and such, one of many addends."""
    matching = [column for column in sums if column.matches()]
    if any(column.addends >= _CONVINCING_ADDENDS for column in matching):
        return True
    return 0 < len(matching) == len(sums)
