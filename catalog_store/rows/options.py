"""The query parameters that settle what an upload leaves ambiguous."""

import codecs
import re
from dataclasses import dataclass
from datetime import UTC, datetime

from catalog_store.model.errors import InvalidInputError
from catalog_store.model.types import Column

MAX_HEADER_ROW = 1000
MAX_SKIPPED_LINES = 1000
PERCENT_READINGS = ("fraction", "number")
# Python has these codecs, but no file is saved in one.
_NOT_CHARSETS = ("idna", "punycode", "raw-unicode-escape", "unicode-escape", "utf-7")
_PROBE = datetime(2012, 11, 23, tzinfo=UTC)


@dataclass(frozen=True)
class ReadOptions:
    delimiter: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    null: tuple[str, ...] = ()
    encoding: str = "utf-8"
    header_row: int | None = None
    # With 0, a row that looks like units, or like a total, is loaded all the same.
    skip_rows: int | None = None
    skip_last: int | None = None
    sheet: str | None = None
    percent: str | None = None
    # New columns whose types are not to be inferred.
    types: tuple[Column, ...] = ()

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and not re.fullmatch(r'(?![\w"\r\n])[\x01-\x7f]', self.delimiter):
            raise InvalidInputError(
                f"delimiter is one punctuation mark, a space or 'tab', not {self.delimiter!r}.",
                field="delimiter",
            )
        if self.header_row is not None and not 1 <= self.header_row <= MAX_HEADER_ROW:
            raise InvalidInputError(
                f"header_row is a line's number, from 1 to {MAX_HEADER_ROW:,}, not {self.header_row}.",
                field="header_row",
            )
        for name in ("skip_rows", "skip_last"):
            if not 0 <= (getattr(self, name) or 0) <= MAX_SKIPPED_LINES:
                raise InvalidInputError(
                    f"{name} is a number of lines, from 0 to {MAX_SKIPPED_LINES:,}.", field=name
                )
        if self.percent not in (None, *PERCENT_READINGS):
            raise InvalidInputError(
                f"percent is 'fraction' or 'number', not {self.percent!r}.", field="percent"
            )
        if self.decimal not in (None, ".", ","):
            raise InvalidInputError(f"decimal is '.' or ',', not {self.decimal!r}.", field="decimal")
        if self.date_format is not None and not _spells_a_date(self.date_format):
            raise InvalidInputError(
                "date_format is a strptime pattern with a year, a month and a day, such as %d/%m/%Y, "
                f"and not {self.date_format!r}. In a URL, write each % as %25.",
                field="date_format",
            )
        if any(re.search(r"[\ud800-\udfff]", marker) for marker in self.null):
            raise InvalidInputError("null must be valid Unicode text.", field="null")
        if not _is_charset(self.encoding):
            raise InvalidInputError(
                f"encoding is a character set such as utf-8, utf-16 or cp1252, not {self.encoding!r}.",
                field="encoding",
            )


def _spells_a_date(pattern: str) -> bool:
    try:
        parsed = datetime.strptime(_PROBE.strftime(pattern), pattern).replace(tzinfo=UTC)
    except (ValueError, re.error):
        return False
    return parsed.date() == _PROBE.date()


def _is_charset(name: str) -> bool:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        return False
    return codecs.lookup(name).name not in _NOT_CHARSETS


# Values that a program wrote, in which a point is always the decimal mark.
MACHINE_WRITTEN = ReadOptions(decimal=".")
