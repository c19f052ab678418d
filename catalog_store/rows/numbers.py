"""Reads one number, and fits it to a column without changing it."""

import math
import re
import struct
from decimal import Context, Decimal, Inexact, InvalidOperation

from catalog_store.model import types
from catalog_store.model.types import DataType, DecimalType
from catalog_store.rows.problems import AmbiguousValueError, BadValueError, Choice, shortened

THOUSANDS_OR_FRACTION = r"[+\-−]?[1-9][0-9]{0,2}[.,][0-9]{3}"

_EXACT = Context(prec=80, traps=[Inexact, InvalidOperation])
_PLAIN = re.compile(
    r"[+-]?(?:(?:\d++(?:\.\d*+)?|\.\d++)(?:e[+-]?\d{1,9})?|nan|inf|infinity)", re.ASCII | re.I
)
_THOUSANDS_OR_FRACTION = re.compile(THOUSANDS_OR_FRACTION)
# Thousands, or India's lakhs, set off by one kind of mark.
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<mark>[, '’\u00a0\u202f])(?:(?:\d{3}(?P=mark))*|(?:\d\d,)+)\d{3}(?:\.\d*)?",
    re.ASCII,
)
_PADDING = re.compile(r"\.000$|(?<=\.[1-9])00$|(?<=\.\d[1-9])0$")
_SWAP_MARKS = str.maketrans(",.", ".,")


def parse_number(text: str, decimal_mark: str | None, *, whole: bool = False) -> Decimal:
    """With no `decimal_mark` it is a point, and a comma is read only where it can mean nothing else."""
    spelled = text.strip().replace("−", "-")
    if decimal_mark is None and (whole or "," in spelled) and _THOUSANDS_OR_FRACTION.fullmatch(spelled):
        raise unclear_decimal_mark(text)
    number = _read(spelled.translate(_SWAP_MARKS) if decimal_mark == "," else spelled)
    if number is not None:
        return number
    if decimal_mark is None and _read(spelled.translate(_SWAP_MARKS)) is not None:
        raise AmbiguousValueError(
            text,
            "is a number only if the decimal mark is a comma. Pass decimal=, if it is.",
            choices=decimal_choices(text),
        )
    with_mark = " with a decimal comma" if decimal_mark == "," else ""
    raise BadValueError(text, f"is not a number{with_mark}. Correct it.")


def unclear_decimal_mark(text: str) -> AmbiguousValueError:
    return AmbiguousValueError(
        text,
        "could have thousands or a fraction. Pass decimal=. or decimal=, to name the decimal mark.",
        choices=decimal_choices(text),
    )


def fit_number(number: Decimal, data_type: DataType) -> int | float | Decimal:
    if data_type in types.FLOATS:
        return _fit_float(number, data_type)
    if not number.is_finite():
        raise BadValueError(number, f"does not fit {data_type}. Use null, or a float64 column.")
    if isinstance(data_type, DecimalType):
        return _fit_decimal(number, data_type)
    limit = 2**31 if data_type == types.INT32 else 2**63
    if not -limit <= number < limit:
        raise _out_of_range(number, data_type)
    if number != number.to_integral_value():
        raise BadValueError(number, f"is not a whole number. Round it, or change the type from {data_type}.")
    return int(number)


def keeps_digits(number: Decimal, rounded: float) -> bool:
    """Whether the float, printed to as many digits as the number has, is that number again."""
    if not number.is_finite() or Decimal(repr(rounded)) == number:
        return True
    digits = len(bytes(number.as_tuple().digits).rstrip(b"\0"))
    return Decimal(f"{rounded:.{digits - 1}e}") == number


def decimal_choices(text: str) -> list[Choice]:
    spelled = text.strip().replace("−", "-")
    readings = {".": _read(spelled), ",": _read(spelled.translate(_SWAP_MARKS))}
    return [
        Choice(option="decimal", value=mark, example=shortened(_PADDING.sub("", str(number))))
        for mark, number in readings.items()
        if number is not None
    ]


def _read(spelled: str) -> Decimal | None:
    if _PLAIN.fullmatch(spelled):
        return Decimal(spelled)
    if grouped := _GROUPED.fullmatch(spelled):
        return Decimal(spelled.replace(grouped["mark"], ""))
    return None


def _fit_float(number: Decimal, data_type: DataType) -> float:
    rounded = float(number)
    if data_type == types.FLOAT32:
        try:
            (rounded,) = struct.unpack("<f", struct.pack("<f", rounded))
        except OverflowError:
            raise _out_of_range(number, data_type) from None
    if not number.is_finite():
        return rounded
    if math.isinf(rounded) or (number and not rounded):
        raise _out_of_range(number, data_type)
    # A fraction is expected to round. A number written as an integer is often an id.
    if number.as_tuple().exponent == 0 and not keeps_digits(number, rounded):
        raise BadValueError(number, f"would lose digits as {data_type}. Use an integer or decimal column.")
    return rounded


def _fit_decimal(number: Decimal, data_type: DecimalType) -> Decimal:
    if number and number.adjusted() >= data_type.precision - data_type.scale:
        raise _out_of_range(number, data_type)
    try:
        return number.quantize(Decimal(1).scaleb(-data_type.scale), context=_EXACT)
    except Inexact:
        raise BadValueError(number, f"has more decimal places than {data_type}. Round it.") from None


def _out_of_range(number: Decimal, data_type: DataType) -> BadValueError:
    return BadValueError(number, f"is out of range for {data_type}. Correct it, or widen the column's type.")
