"""Tells a CSV's closing total from a real row with the same label, by adding up the rows above it."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.model import types
from catalog_store.model.types import Column
from catalog_store.rows.column_formats import ColumnFormats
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

    def __init__(self, name: str, last_cell: str, formats: ColumnFormats) -> None:
        self._name = name
        self._last_cell = last_cell
        self._formats = formats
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
        plain, options = self._formats.numbers(self._name, pa.array([self._last_cell]))
        fraction = re.search(rf"[{options.decimal or '.'}](\d+)", plain[0].as_py())
        if fraction is None or self.addends == 1:
            return 0.0
        return (self.addends + 1) * 0.5 * 10.0 ** -len(fraction[1])

    def _read(self, texts: pa.Array) -> pa.Array:
        """Return the cells as numbers, without currency and percent signs, or nulls if any is no number."""
        plain, options = self._formats.numbers(self._name, texts)
        try:
            return convert_texts(plain, _NUMBERS, ReadOptions(decimal=options.decimal or "."))
        except BadValueError:
            return pa.nulls(len(texts), pa.float64())


def are_totals(sums: Sequence[ColumnSum]) -> bool:
    """Return whether a row's numbers are sums: all of them, or, beside averages and such, one of many addends."""
    matching = [column for column in sums if column.matches()]
    if any(column.addends >= _CONVINCING_ADDENDS for column in matching):
        return True
    return 0 < len(matching) == len(sums)
