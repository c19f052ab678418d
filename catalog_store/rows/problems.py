"""What is wrong with a value, and how that reaches the caller."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Self, TypedDict

from catalog_store.model import limits
from catalog_store.model.errors import InvalidInputError, TooLargeError

_SHOWN_LENGTH = 60


class Number(str):
    """A JSON number with a fraction or an exponent, kept as it was written."""

    __slots__ = ()


class Choice(TypedDict):
    """An option's value that would settle an error. `example` is what the text in doubt is then read as."""

    option: str
    value: str | int
    example: str


class BadValueError(Exception):
    """Raised where the value is known. The callers above add its position, and at last its row."""

    def __init__(self, value: object, reason: str, index: int = 0, *, choices: Sequence[Choice] = ()) -> None:
        super().__init__(f"{shown(value)} {reason}")
        self.value = value
        self._reason = reason
        self.index = index
        self.choices = list(choices)
        self.path: tuple[str, ...] = ()

    def at(self, index: int) -> Self:
        self.index = index
        return self

    def about(self, value: object) -> Self:
        """Quote the value as the user wrote it."""
        self.value = value
        self.args = (f"{shown(value)} {self._reason}",)
        return self

    def advise(self, advice: str, *choices: Choice) -> None:
        self._reason += f" {advice}"
        self.choices += choices
        self.about(self.value)

    def inside(self, *names: str) -> Self:
        self.path = (*names, *self.path)
        return self

    def in_row(self, column: str, unit: str, row: int) -> InvalidInputError:
        path = ".".join((column, *self.path))
        error = InvalidInputError(f"{unit} {row}, column {path!r}: {self}", field=column, row=row)
        if self.choices:
            error.details["choices"] = self.choices
        return error

    def in_column(self, column: str) -> InvalidInputError:
        return InvalidInputError(f"Column {'.'.join((column, *self.path))!r}: {self}", field=column)


class AmbiguousValueError(BadValueError):
    """The value is a number or a date, but an option has to say which."""


def null_refused(index: int = 0) -> BadValueError:
    return BadValueError(None, "is not allowed, since a value is required here. Give one.", index)


def row_too_large(unit: str, row: int, advice: str = "Make it smaller.") -> TooLargeError:
    return TooLargeError(
        f"{unit} {row} is over the limit of {limits.MAX_ROW_BYTES // limits.MIB} MiB a row. {advice}",
        row=row,
    )


def upload_too_large(max_bytes: int) -> TooLargeError:
    return TooLargeError(
        f"The upload is larger than {max_bytes:,} bytes, uncompressed. Split it into several requests."
    )


def ensure_row_count(count: int) -> None:
    if count > limits.MAX_UPLOAD_ROWS:
        raise TooLargeError(
            f"The upload has more than {limits.MAX_UPLOAD_ROWS:,} rows. Split it into several requests."
        )


def shown(value: object) -> str:
    """A short spelling that is safe to put in a message."""
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case dict():
            return "an object"
        case list():
            return "an array"
        case Number() | Decimal():
            text = str(value)
        case _:
            text = repr(value[: _SHOWN_LENGTH + 1] if isinstance(value, str | bytes) else value)
    return shortened(text)


def shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_LENGTH else text[:_SHOWN_LENGTH] + "..."
