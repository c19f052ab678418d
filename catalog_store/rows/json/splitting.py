"""Splits a JSON array or NDJSON into rows, holding only a block of the text at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

from catalog_store.model import limits
from catalog_store.model.errors import InvalidInputError
from catalog_store.rows.json.parsing import DECODER, TOO_DEEP, DuplicateKeyError
from catalog_store.rows.names import as_field
from catalog_store.rows.problems import row_too_large, shown
from catalog_store.rows.spool import empty_body

# A row's number, its members and the length of its text.
Row = tuple[int, dict[str, Any], int]

_NOT_SPACE = re.compile(r"[^ \t\r\n]")
# What is left when a parse has only met the block's end: part of a token, such as `-Infin`, or of a string.
_CUT_SHORT = re.compile(r'.{0,15}|"(?:[^"\\]++|\\.?)*+', re.DOTALL)


def ndjson_rows(texts: Iterator[str]) -> Iterator[Row]:
    is_empty = True
    for number, line in enumerate(_lines(texts), 1):
        _ensure_fits(line, "Line", number)
        # Files that were joined keep their byte order marks.
        if not (text := line.strip(" \t\r\ufeff")):
            continue
        is_empty = False
        try:
            row, end = DECODER.raw_decode(text)
            if end < len(text):
                raise json.JSONDecodeError("Extra data", text, end)
        except (ValueError, RecursionError, DuplicateKeyError) as error:
            raise _unparsable(error, "Line", number, "Write one JSON object on each line.") from None
        if type(row) is not dict:
            raise _not_an_object(row, "Line", number)
        yield number, row, end
    if is_empty:
        raise empty_body()


def array_rows(texts: Iterator[str]) -> Iterator[Row]:
    cursor = _Cursor(texts)
    if not cursor.peek():
        raise empty_body()
    if cursor.take() != "[":
        raise InvalidInputError(
            "The body is not a JSON array. Send [{...}, {...}], or send lines as application/x-ndjson.",
            row=1,
        )
    number = 0
    mark = cursor.take() if cursor.peek() == "]" else ","
    while mark == ",":
        number += 1
        row, size = cursor.value(number)
        if type(row) is not dict:
            raise _not_an_object(row, "Row", number)
        yield number, row, size
        mark = cursor.take()
    if mark != "]":
        found = shown(mark) if mark else "the end of the body"
        raise InvalidInputError(f"Row {number} is followed by {found}. Write ',' or ']' there.", row=number)
    if cursor.peek():
        raise InvalidInputError(
            f"The body goes on after its array of {number} rows. Remove the rest.", row=number
        )


class _Cursor:
    def __init__(self, texts: Iterator[str]) -> None:
        self._texts = texts
        self._text = ""
        self._at = 0

    def peek(self) -> str:
        """The next character that is not a space, or "" at the end."""
        while not (match := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = match.start()
        return match[0]

    def take(self) -> str:
        character = self.peek()
        self._at += 1
        return character

    def value(self, number: int) -> tuple[Any, int]:
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
                break
            except (ValueError, RecursionError, DuplicateKeyError) as error:
                is_cut = isinstance(error, json.JSONDecodeError) and _CUT_SHORT.fullmatch(
                    self._text, error.pos
                )
                if is_cut and len(self._text) - self._at > limits.MAX_ROW_BYTES:
                    raise row_too_large("Row", number) from None
                if not (is_cut and self._read_more()):
                    raise _unparsable(error, "Row", number, "Correct it.") from None
        start = self._at
        self._at = end
        if end - start > limits.MAX_ROW_BYTES // 4:
            _ensure_fits(self._text[start:end], "Row", number)
        return value, end - start

    def _read_more(self) -> bool:
        more = next(self._texts, "")
        self._text = self._text[self._at :] + more
        self._at = 0
        return bool(more)


def _lines(texts: Iterator[str]) -> Iterator[str]:
    rest = ""
    for text in texts:
        *lines, rest = (rest + text).split("\n")
        yield from lines
        if len(rest) > limits.MAX_ROW_BYTES:
            break
    yield rest


def _ensure_fits(text: str, unit: str, number: int) -> None:
    if len(text) > limits.MAX_ROW_BYTES // 4 and len(text.encode()) > limits.MAX_ROW_BYTES:
        raise row_too_large(unit, number)


def _not_an_object(value: object, unit: str, number: int) -> InvalidInputError:
    return InvalidInputError(
        f'{unit} {number} is {shown(value)}. Write each row as an object: {{"column": value}}.', row=number
    )


def _unparsable(error: Exception, unit: str, number: int, advice: str) -> InvalidInputError:
    match error:
        case DuplicateKeyError():
            return InvalidInputError(f"{unit} {number}: {error}", field=as_field(error.key), row=number)
        case RecursionError():
            problem = TOO_DEEP
        case json.JSONDecodeError():
            rest = error.doc[error.pos : error.pos + 30]
            place = shown(rest) if rest else "its end"
            problem = f"is not valid JSON: {error.msg.removesuffix(' at')} at {place}. {advice}"
        case _:
            problem = "has an integer of thousands of digits. Write it as a string."
    return InvalidInputError(f"{unit} {number} {problem}", row=number)
