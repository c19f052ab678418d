"""Lets each column of an upload settle its own format, as 3/15/2026 settles 3/1/2026, and 1212,5 settles 1,200.

The whole upload is surveyed, once, when a text first needs it. A file of plain numbers and ISO dates never is.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.types import Column, DataType
from catalog_store.rows import amounts
from catalog_store.rows.evidence import UNCLEAR, WITH_DECIMAL_COMMA, Clue, Evidence, Witness
from catalog_store.rows.names import folded
from catalog_store.rows.numbers import decimal_choices, unclear_decimal_mark
from catalog_store.rows.options import ReadOptions
from catalog_store.rows.problems import AmbiguousValueError, BadValueError, Choice, shown
from catalog_store.rows.text_columns import convert_texts

_FORMATTED_NUMBER = rf"^[^a-z]*(?:[,%(]|\d-$|{amounts.CURRENCY})[^a-z]*$"
_YEAR_LAST = r"^\s*\d\d?[-/.]\d\d?[-/.]"
_TWO_PARTS_AND_YEAR = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})(\D|$)"


class TextColumn(NamedTuple):
    """Some of a column's texts, and what gives the row of each."""

    name: str
    texts: pa.Array
    row_of: Callable[[int], int]


class Points(Enum):
    """What the point is in 1.200, where nothing else in its column says."""

    # A workbook's numbers are typed.
    ALWAYS_DECIMAL = auto()
    # Programs write them so, and so does any locale that splits cells at commas.
    USUALLY_DECIMAL = auto()
    # A lone column shows no delimiter. But a writer that pads 1.2 to 1.200 would pad 950 too.
    DECIMAL_IF_EVEN = auto()
    UNCLEAR = auto()


def has_formats(data_type: DataType) -> bool:
    return types.is_numeric(data_type) or data_type in (types.DATE, *types.TIMESTAMPS, *types.NANO_TIMESTAMPS)


class ColumnFormats:
    def __init__(
        self,
        options: ReadOptions,
        unit: str,
        read_texts: Callable[[], Iterable[TextColumn]],
        points: Points = Points.USUALLY_DECIMAL,
    ) -> None:
        self._options = options
        self._unit = unit
        self._read_texts = read_texts
        self._points = points
        self._evidence: Mapping[str, Evidence] | None = None
        # The numeric columns that have been converted, and those of them that were before the survey.
        self._numeric: dict[str, Column] = {}
        self._read_with_point: set[str] = set()
        self._with_clear_point: set[str] = set()

    def convert(self, name: str, texts: pa.Array, column: Column) -> pa.Array:
        if not has_formats(column.type):
            return convert_texts(texts, column, self._options)
        if types.is_numeric(column.type):
            plain, options = self.numbers(name, texts)
            self.ensure_one_number_format(name)
            self._numeric[name] = column
            if self._evidence is None:
                self._read_with_point.add(name)
        else:
            plain = self.dates(name, texts)
            options = self._options
            self.ensure_one_date_order(name)
        try:
            return convert_texts(plain, column, options)
        except BadValueError as problem:
            if plain[problem.index] != texts[problem.index]:
                problem.about(texts[problem.index].as_py())
            raise self.narrowed(name, problem) from None

    def numbers(self, name: str, texts: pa.Array) -> tuple[pa.Array, ReadOptions]:
        """Return the texts without their column's format, and the options by which to read them."""
        if self._evidence is None and (_has_formatted_number(texts) or self._has_unclear_points(name, texts)):
            self._survey()
        clues = self.clues(name)
        options = self._options
        if not clues.keys() - {Clue.INTEGER}:
            return texts, options
        texts = pc.utf8_trim_whitespace(texts)
        if Clue.AMOUNT in clues:
            texts = amounts.without_currency(texts)
        is_percent = pc.match_substring_regex(texts, amounts.PERCENT)
        texts = amounts.without_percent(texts)
        if options.decimal is None and (mark := self._decimal_mark(clues)):
            options = replace(options, decimal=".")
            if mark == ",":
                texts = _with_decimal_point(texts)
        if options.percent == "fraction":
            texts = pc.if_else(is_percent, amounts.as_fractions(texts, options.decimal), texts)
        return texts, options

    def dates(self, name: str, texts: pa.Array) -> pa.Array:
        """Return the texts with the year first, if their column shows where the day is."""
        if self._options.date_format or not pc.match_substring_regex(texts, _YEAR_LAST).true_count:
            return texts
        self._survey()
        clues = self.clues(name)
        if (Clue.DAY_FIRST in clues) == (Clue.MONTH_FIRST in clues):
            return texts
        year_first = r"\3/\2/\1\4" if Clue.DAY_FIRST in clues else r"\3/\1/\2\4"
        return pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), _TWO_PARTS_AND_YEAR, year_first)

    def clues(self, name: str) -> Mapping[Clue, Witness]:
        evidence = (self._evidence or {}).get(folded(name))
        return evidence.clues if evidence else {}

    def narrowed(self, name: str, problem: BadValueError) -> BadValueError:
        """Take from a problem's choices the date formats that the rest of its column rules out."""
        clues = self.clues(name)
        for clue, ruled_out in ((Clue.DAY_FIRST, "%m"), (Clue.MONTH_FIRST, "%d")):
            if clue in clues:
                problem.choices = [
                    one for one in problem.choices if not str(one["value"]).startswith(ruled_out)
                ]
        return problem

    def ensure_one_date_order(self, name: str) -> None:
        clues = self.clues(name)
        if self._options.date_format is None and Clue.DAY_FIRST in clues and Clue.MONTH_FIRST in clues:
            raise self._mixed(
                name,
                {clues[Clue.DAY_FIRST]: "the day first", clues[Clue.MONTH_FIRST]: "the month first"},
                "Write all of its dates in one order.",
            )

    def ensure_one_number_format(self, name: str) -> None:
        clues = self.clues(name)
        if Clue.OTHER_CURRENCY in clues:
            raise self._mixed(
                name,
                {clues[Clue.CURRENCY]: "one currency", clues[Clue.OTHER_CURRENCY]: "another currency"},
                "Give the currency a column of its own.",
            )
        point = self._decimal_point(clues)
        if self._options.decimal is None and point and (comma := clues.get(Clue.DECIMAL_COMMA)):
            error = self._mixed(
                name,
                {point: "a decimal point", comma: "a decimal comma"},
                "Write all of its numbers in one way.",
            )
            if self._points == Points.ALWAYS_DECIMAL:
                error.details["choices"] = decimal_choices(_bare(comma.text))
            raise error
        if self._options.percent is None and (percent := clues.get(Clue.PERCENT)):
            raise self._unclear_percent(name, percent)

    def finish(self) -> None:
        """Refuse a column whose points may set off thousands, once all of the upload has been converted."""
        if self._options.decimal is not None or self._points == Points.ALWAYS_DECIMAL:
            return
        has_commas = any(Clue.DECIMAL_COMMA in self.clues(name) for name in self._numeric)
        for name, column in self._numeric.items():
            clues = self.clues(name)
            if Clue.UNCLEAR_POINT not in clues or Clue.DECIMAL_POINT in clues:
                continue
            if Clue.DECIMAL_COMMA in clues and name not in self._read_with_point:
                continue
            is_uneven = self._points == Points.DECIMAL_IF_EVEN and {Clue.INTEGER, Clue.PADDED_POINT} <= set(
                clues
            )
            if has_commas or is_uneven or self._points == Points.UNCLEAR:
                row, text = clues[Clue.UNCLEAR_POINT]
                raise unclear_decimal_mark(_bare(text)).about(text).in_row(column.name, self._unit, row)

    def _has_unclear_points(self, name: str, texts: pa.Array) -> bool:
        is_in_doubt = self._points in (Points.UNCLEAR, Points.DECIMAL_IF_EVEN)
        if not is_in_doubt or self._options.decimal or name in self._with_clear_point:
            return False
        pointed = texts.filter(pc.match_substring(texts, "."))
        if pc.match_substring_regex(pointed, UNCLEAR).false_count:
            self._with_clear_point.add(name)
            return False
        return len(pointed) > 0

    def _survey(self) -> None:
        if self._evidence is None:
            evidence = defaultdict[str, Evidence](Evidence)
            for name, texts, row_of in self._read_texts():
                evidence[folded(name)].add(texts, row_of)
            self._evidence = evidence

    def _decimal_point(self, clues: Mapping[Clue, Witness]) -> Witness | None:
        if self._points == Points.ALWAYS_DECIMAL and Clue.DECIMAL_POINT not in clues:
            return clues.get(Clue.UNCLEAR_POINT)
        return clues.get(Clue.DECIMAL_POINT)

    def _decimal_mark(self, clues: Mapping[Clue, Witness]) -> str | None:
        has_point = self._decimal_point(clues) is not None
        if has_point == (Clue.DECIMAL_COMMA in clues):
            return None
        return "." if has_point else ","

    def _mixed(self, name: str, forms: Mapping[Witness, str], advice: str) -> InvalidInputError:
        first, second = sorted(forms)
        contrast = f"{shown(first.text)} in {self._unit.lower()} {first.row} has {forms[first]}"
        problem = BadValueError(second.text, f"has {forms[second]}, but {contrast}. {advice}")
        return problem.in_row(name.strip(), self._unit, second.row)

    def _unclear_percent(self, name: str, percent: Witness) -> InvalidInputError:
        number = _bare(percent.text)
        choices = [
            Choice(option="percent", value="fraction", example=f"{number} ÷ 100"),
            Choice(option="percent", value="number", example=number),
        ]
        problem = AmbiguousValueError(
            percent.text,
            "is a percentage, which can be stored as a fraction or as it stands. "
            "Pass percent=fraction or percent=number.",
            choices=choices,
        )
        return problem.in_row(name.strip(), self._unit, percent.row)


def _has_formatted_number(texts: pa.Array) -> bool:
    if amounts.are_plain_numbers(texts):
        return False
    return bool(pc.match_substring_regex(texts, _FORMATTED_NUMBER).true_count)


def _with_decimal_point(texts: pa.Array) -> pa.Array:
    pointed = pc.replace_substring(pc.replace_substring(texts, ".", ""), ",", ".")
    return pc.if_else(pc.match_substring_regex(texts, WITH_DECIMAL_COMMA), pointed, texts)


def _bare(text: str) -> str:
    return amounts.without_percent(amounts.without_currency(pa.array([text])))[0].as_py()
