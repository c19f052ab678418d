"""Refuses a CSV column in which a point may set off thousands, as in 1.200."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.model.errors import InvalidInputError
from catalog_store.rows.arrays import first_true
from catalog_store.rows.csv.dialect import CsvDialect
from catalog_store.rows.numbers import THOUSANDS_OR_FRACTION, unclear_decimal_mark


class DecimalPointCheck:
    """Reads a file's columns of fractions to the end, since any one value such as 0.5 settles its column.

    A file that is split at commas is not in doubt: where the comma is the decimal mark, another one is used.
    """

    def __init__(self, dialect: CsvDialect) -> None:
        self._has_delimiter = len(dialect.names) > 1 or dialect.delimiter == ";"
        self._is_split_at_commas = len(dialect.names) > 1 and dialect.delimiter == ","
        self._settled: set[str] = set()
        self._doubts: dict[str, InvalidInputError] = {}
        self._with_integers: set[str] = set()
        self._with_padding: set[str] = set()

    def add(self, column: str, texts: pa.Array, line_of: Callable[[int], int]) -> None:
        if self._is_split_at_commas or column in self._settled:
            return
        has_point = pc.match_substring(texts, ".")
        unclear = pc.and_(has_point, pc.match_substring_regex(texts, f"^{THOUSANDS_OR_FRACTION}$"))
        if has_point.true_count > unclear.true_count:
            self._settled.add(column)
            self._doubts.pop(column, None)
            return
        if column not in self._doubts and (index := first_true(unclear)) is not None:
            problem = unclear_decimal_mark(texts[index].as_py())
            self._doubts[column] = problem.in_row(column, "Line", line_of(index))
        if pc.ascii_is_decimal(pc.ascii_ltrim(texts, "+-")).true_count:
            self._with_integers.add(column)
        if pc.and_(unclear, pc.ends_with(texts, "0")).true_count:
            self._with_padding.add(column)

    def finish(self) -> None:
        for column, error in self._doubts.items():
            # A lone column shows no delimiter. But a writer that pads 1.2 to 1.200 would pad 950 too.
            if self._has_delimiter or column in self._with_integers & self._with_padding:
                raise error
