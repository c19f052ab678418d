"""The types that an inferred column can take, so as to lose no value."""

from collections.abc import Iterator, Set
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.capture.model.events import ANY_DECIMAL
from catalog_store.capture.rows.cells import convert_cells, kinds_of
from catalog_store.model import types
from catalog_store.model.evolution import is_convertible, is_promotion
from catalog_store.model.type_parser import MAX_DECIMAL_PRECISION
from catalog_store.model.types import Column, DataType, DecimalType
from catalog_store.rows.numbers import keeps_digits, parse_number
from catalog_store.rows.problems import BadValueError, Number

# Any number of this many characters survives a float64.
_FLOAT_LENGTH = pa.scalar(15, pa.int32())
# Tried after the scale that the new values need, since those in the table may need more.
_WIDER_SCALES = (9, 18)


class Values:
    """One column's values in a flush, with the types that the source declared for them, if any."""

    def __init__(self, values: list[Any], declared: Set[DataType]) -> None:
        self._values = values
        self._declared = declared - {ANY_DECIMAL}
        self._are_decimals = ANY_DECIMAL in declared
        self.kinds = kinds_of(values)
        # Whether anything tells their type. Nulls alone do not, nor do they tell a decimal's scale.
        self.are_typed = bool(self.kinds or self._declared)
        # A source that declares a number may spell it as a string, as a JSON row does a decimal.
        spelled = {str} if declared and all(map(types.is_numeric, self._declared)) else set()
        self._are_numbers = self.kinds <= {int, Number, *spelled} and types.STRING not in declared

    def held_as(self, data_type: DataType) -> pa.Array | None:
        """None unless every value comes through as the same value, and of the same kind."""
        if not self._is_of_kind(data_type):
            return None
        array, misfits = convert_cells(self._values, Column("value", data_type), stop_at_first=True)
        return None if misfits or (data_type == types.FLOAT64 and self._is_rounded(array)) else array

    def first_type(self) -> tuple[DataType, pa.Array | None]:
        """For a new column. Text is the last resort, which has no array yet since it may refuse a value."""
        for candidate in self._ladder(None):
            if (array := self.held_as(candidate)) is not None:
                return candidate, array
        return types.STRING, None

    def promotion(self, old: DataType) -> DataType | None:
        """A wider type that the source now declares, and that the table's files can be read as."""
        return next((new for new in self._in_order() if new != old and is_promotion(old, new)), None)

    def wider_types(self, old: DataType) -> list[DataType]:
        """Best first. Whether the values in the table fit too is for the caller to find out."""
        fitting = [
            candidate
            for candidate in dict.fromkeys(self._ladder(old))
            if candidate != old and is_convertible(old, candidate) and self.held_as(candidate) is not None
        ]
        # Bytes have no spelling as text that a migration and a JSON row agree on.
        return [] if old == types.BINARY else list(dict.fromkeys([*fitting, types.STRING]))

    def _in_order(self) -> list[DataType]:
        return sorted(self._declared, key=str)

    def _ladder(self, old: DataType | None) -> Iterator[DataType]:
        if old == types.BOOLEAN:
            return
        yield from self._in_order()
        if old is None and self.kinds == {bool}:
            yield types.BOOLEAN
        if not (self.kinds and self._are_numbers):
            return
        if old in (None, types.INT32) and self.kinds == {int} and not self._are_decimals:
            yield types.INT64
        whole_numbers = self.kinds == {int} and old not in types.FLOATS
        if not whole_numbers and not isinstance(old, DecimalType) and not self._are_decimals:
            yield types.FLOAT64
        scale = max(self._scale(), old.scale if isinstance(old, DecimalType) else 0)
        for wider in (scale, *_WIDER_SCALES):
            if scale <= wider <= MAX_DECIMAL_PRECISION:
                yield DecimalType(MAX_DECIMAL_PRECISION, wider)

    def _is_of_kind(self, data_type: DataType) -> bool:
        if not self.kinds or data_type == types.STRING:
            return True
        if data_type == types.BOOLEAN:
            return self.kinds == {bool}
        if types.is_numeric(data_type):
            return self._are_numbers and (data_type != types.FLOAT32 or self._declared == {types.FLOAT32})
        return self.kinds == {str} and types.STRING not in self._declared

    def _is_rounded(self, floats: pa.Array) -> bool:
        # Whole numbers have been checked in their conversion.
        spelled = [None if type(v) is int else v for v in self._values] if int in self.kinds else self._values
        texts = pa.array(spelled, pa.string())
        long = pc.greater(pc.binary_length(texts), _FLOAT_LENGTH)
        if not long.true_count:
            return False
        texts = texts.filter(long)
        floats = floats.filter(long)
        doubtful = texts.filter(pc.not_equal(texts, floats.cast(pa.string()))).unique().to_pylist()
        return not all(keeps_digits(number, float(number)) for number in map(_number, doubtful))

    def _scale(self) -> int:
        exponents = (_number(str(value)).as_tuple().exponent for value in self._values if value is not None)
        return max((-exponent for exponent in exponents if isinstance(exponent, int)), default=0)


def _number(text: str) -> Decimal:
    try:
        return parse_number(text, ".")
    except BadValueError:
        return Decimal("NaN")
