"""Finds the type that holds every value of a CSV or JSON column."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.model import types
from catalog_store.model.type_parser import MAX_DECIMAL_PRECISION
from catalog_store.model.types import DataType, DecimalType
from catalog_store.rows.datetimes import fit_moment, parse_moment
from catalog_store.rows.numbers import keeps_digits, parse_number
from catalog_store.rows.options import MACHINE_WRITTEN, ReadOptions
from catalog_store.rows.problems import AmbiguousValueError, BadValueError, Number
from catalog_store.rows.text_columns import all_match, cast_iso

# Any number of this many digits survives a float64.
_FLOAT_DIGITS = 15
_SIMPLE_NUMBER = r"^-?(0|[1-9]\d*)(\.\d+)?$"
# Postcodes, phone numbers and the like, which a number would change.
_CODE = r"^(\+\d+$|[+-]?0\d|\+?\d+( \d+)+$)"
_ISO_START = r"^\d{4}-\d\d-\d\d"
_ISO_TYPES: dict[DataType, pa.DataType] = {
    types.DATE: pa.date32(),
    types.TIMESTAMP: pa.timestamp("us"),
    types.TIMESTAMPTZ: pa.timestamp("us", "UTC"),
}
_AMOUNT_PRECISION = 18
_AMOUNT_SCALE = 2
_AMOUNT_NAME = re.compile(
    "amount|balance|cost|fee|paid|price|revenue|salary|sales|tax|total|betrag|kosten|preis|summe|umsatz",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Inferred:
    type: DataType
    # What a preview offers instead. A program that sends no `types` relies on the type above.
    proposed: DataType | None = None


class _Reading(ABC):
    """One way to read a column, which holds until a value rules it out."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.possible = True
        # The first value that needs an option, and its row.
        self.ambiguity: tuple[BadValueError, int] | None = None
        # The value that ruled it out, and what gives its row.
        self.misfit: tuple[BadValueError, Callable[[], int]] | None = None

    def add(self, texts: pa.Array, row_of: Callable[[int], int] = int) -> None:
        if not self.possible:
            return
        rest = self._add_at_once(texts)
        for text in rest.unique().to_pylist():
            try:
                self._add_one(text)
            except AmbiguousValueError as problem:
                self.ambiguity = self.ambiguity or (problem, row_of(pc.index(texts, text).as_py()))
            except BadValueError as problem:
                self.possible = False
                self.misfit = (problem, partial(row_of, pc.index(texts, text).as_py()))
                return

    @abstractmethod
    def _add_at_once(self, texts: pa.Array) -> pa.Array:
        """Returns the texts, none of them null, that need a closer look."""

    @abstractmethod
    def _add_one(self, text: str) -> None:
        """Raises BadValueError if the text rules this reading out."""


class NumberReading(_Reading):
    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        self._whole_digits = self._scale = 0
        self._all_integers = self._all_finite = self._fits_int64 = self._fits_float = True

    def result(self) -> DataType | None:
        if not self.possible or not self._whole_digits:
            return None
        if self._all_integers and self._fits_int64:
            return types.INT64
        if self._fits_float and not self._all_integers:
            return types.FLOAT64
        if self._all_finite and self._whole_digits + self._scale <= MAX_DECIMAL_PRECISION:
            return DecimalType(MAX_DECIMAL_PRECISION, self._scale)
        return None

    def inferred(self, name: str) -> Inferred | None:
        """Cents are proposed as a decimal, since a float's sums show noise such as 3300.2999999999997."""
        if (found := self.result()) is None:
            return None
        has_cents = self._scale == _AMOUNT_SCALE or (
            self._scale < _AMOUNT_SCALE and _AMOUNT_NAME.search(name)
        )
        is_amount = found == types.FLOAT64 and has_cents and self._all_finite
        return Inferred(found, self.exact_type() if is_amount else None)

    def exact_type(self) -> DataType:
        """Return a decimal that holds the values, with room for larger amounts."""
        scale = max(self._scale, _AMOUNT_SCALE)
        precision = max(self._whole_digits + scale, _AMOUNT_PRECISION)
        if precision > MAX_DECIMAL_PRECISION or not self._all_finite:
            return types.FLOAT64
        return DecimalType(precision, scale)

    def _add_at_once(self, texts: pa.Array) -> pa.Array:
        texts = texts.drop_null().unique()
        simple = pc.and_(
            pc.match_substring_regex(
                texts, _SIMPLE_NUMBER if self.options.decimal != "," else r"^-?[1-9]\d*$"
            ),
            pc.less_equal(pc.binary_length(texts), _FLOAT_DIGITS),
        )
        if simple.true_count:
            digits = pc.ascii_ltrim(texts.filter(simple), "-")
            lengths = pc.binary_length(digits)
            points = pc.find_substring(digits, ".")
            wholes = pc.if_else(pc.less(points, 0), lengths, points)
            scale = max(0, pc.max(pc.subtract(lengths, wholes)).as_py() - 1)
            self._widen(pc.max(wholes).as_py(), scale, integers=not scale)
        rest = texts.filter(pc.invert(simple))
        self.possible = not pc.match_substring_regex(rest, _CODE).true_count
        return rest if self.possible else rest[:0]

    def _add_one(self, text: str) -> None:
        number = parse_number(text, self.options.decimal)
        exponent = number.as_tuple().exponent
        if not isinstance(exponent, int):
            self._all_integers = self._all_finite = False
            return
        self._widen(max(1, number.adjusted() + 1), max(0, -exponent), integers=exponent == 0)
        self._fits_int64 = self._fits_int64 and -(2**63) <= number < 2**63
        self._fits_float = self._fits_float and keeps_digits(number, float(number))

    def _widen(self, whole_digits: int, scale: int, *, integers: bool) -> None:
        self._whole_digits = max(self._whole_digits, whole_digits)
        self._scale = max(self._scale, scale)
        self._all_integers &= integers


class MomentReading(_Reading):
    def __init__(self, options: ReadOptions) -> None:
        super().__init__(options)
        self._kinds: set[DataType] = set()

    def result(self) -> DataType | None:
        kinds = self._kinds - {types.DATE} if types.TIMESTAMP in self._kinds else self._kinds
        return next(iter(kinds)) if self.possible and len(kinds) == 1 else None

    def _add_at_once(self, texts: pa.Array) -> pa.Array:
        texts = texts.drop_null()
        if len(texts) and not self.options.date_format:
            for kind, target in _ISO_TYPES.items():
                if cast_iso(texts, target) is not None:
                    self._kinds.add(kind)
                    return texts[:0]
        return texts

    def _add_one(self, text: str) -> None:
        if text.isdigit() and not self.options.date_format:
            raise BadValueError(text, "is more likely a code than a date.")
        moment = parse_moment(text, self.options.date_format)
        kind = types.DATE
        if isinstance(moment, datetime):
            kind = types.TIMESTAMPTZ if moment.tzinfo else types.TIMESTAMP
        fit_moment(moment, kind, text)
        self._kinds.add(kind)


class ValueProfile:
    """For JSON, where a value has a kind of its own. Only dates hide in strings."""

    def __init__(self, options: ReadOptions) -> None:
        self._numbers = NumberReading(MACHINE_WRITTEN)
        self._moments = MomentReading(options)
        self._kinds: set[type] = set()

    def add(self, values: Sequence[object]) -> None:
        self._kinds.update(map(type, values))
        if self._kinds <= {int, Number}:
            self._numbers.add(pa.array(list(map(str, values)), pa.string()))
        elif self._kinds == {str} and self._moments.possible:
            texts = pa.array([str(value).encode(errors="replace") for value in values], pa.string())
            self._moments.possible = bool(self._moments.options.date_format) or all_match(texts, _ISO_START)
            self._moments.add(texts)

    def result(self) -> DataType:
        return self.inferred("").type

    def inferred(self, name: str) -> Inferred:
        if self._kinds <= {str}:
            return Inferred(self._moments.result() or types.STRING)
        if self._kinds <= {int, Number}:
            return self._numbers.inferred(name) or Inferred(types.VARIANT)
        return Inferred(types.BOOLEAN if self._kinds == {bool} else types.VARIANT)
