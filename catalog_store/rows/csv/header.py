"""Judges whether a CSV row holds names, values or a total."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from catalog_store.rows.amounts import CURRENCY_CODES
from catalog_store.rows.datetimes import parse_moment
from catalog_store.rows.problems import AmbiguousValueError, BadValueError

Row = Sequence[str]

_MISSING = frozenset(("", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"))
# Digits with any signs, separators and symbols, as in -1.5, $1,200 and 12%.
_NUMERIC = re.compile(r"\W*+\d[\d\W]*+(?:[eE][-+]?\d+)?")
_CURRENCY_CODE = re.compile(rf"^(?:{CURRENCY_CODES}|[a-z]{{1,3}}\$)|(?:{CURRENCY_CODES})$", re.IGNORECASE)
_TOTAL = re.compile(
    r"(?:(?:grand |sub-?)?totals?|sum|(?:zwischen|gesamt)?summe|gesamt(?:ergebnis|betrag)?)(?: [^a-z]+)?:?",
    re.IGNORECASE,
)
_SUMMARY = re.compile(
    r"(?:(?:grand |sub-?)?totals?|sum|average|mean|median|count|min(?:imum)?|max(?:imum)?"
    r"|\w*summe|gesamt\w*|mittelwert|durchschnitt|anzahl)\b",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"[(\[].*[)\]]|[°%‰$€£].{0,3}|\w{1,3}/\w{1,4}|[kmcµ]?[gmls][²³23]?|k?Wh?|h|min|pcs|EUR|USD|GBP"
)
# What a row of units has under a column of text.
_NO_UNIT = re.compile(r"[(\[].*[)\]]|-|text|units?|einheit", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#[\w/]+[!?]|#nv|(?:err|fehler):\d{3}")
_YEAR = re.compile(r"(?:19|20)\d\d")


class _Kind(Enum):
    MISSING = auto()
    BOOLEAN = auto()
    NUMBER = auto()
    DATE = auto()
    TEXT = auto()


def is_evidently_header(row: Row, below: Sequence[Row]) -> bool:
    """Return whether a row has a word above a column of numbers, dates or booleans, and no value itself."""
    has_word_above_values = False
    for position, cell in enumerate(row):
        kind = _kind(cell)
        values = _value_kinds(below, position)
        if kind in values and not _YEAR.fullmatch(cell.strip()):
            return False
        # One that starts with a digit, as 12a does, is more likely an odd value.
        if values and kind == _Kind.TEXT and not cell.strip()[0].isdigit():
            has_word_above_values = True
    return has_word_above_values


def is_evidently_data(row: Row, below: Sequence[Row]) -> bool:
    """Return whether a row has a value like the rest in every column of numbers, dates or booleans."""
    # Years are common as names.
    if all(_kind(cell) in (_Kind.TEXT, _Kind.MISSING) or _YEAR.fullmatch(cell.strip()) for cell in row):
        return False
    typed = [(_kind(cell), _value_kinds(below, position)) for position, cell in enumerate(row)]
    alike = [kind in values for kind, values in typed if values and kind != _Kind.MISSING]
    return bool(alike) and all(alike)


def is_second_header(row: Row, below: Sequence[Row]) -> bool:
    """Return whether a row has nothing but words above columns of values, as a row of units does."""
    if len(row) < 2 or len(below) < 2:
        return False
    filled = {position: cell.strip() for position, cell in enumerate(row) if cell.strip()}
    above_values = {position: cell for position, cell in filled.items() if _value_kinds(below, position)}
    if above_values and all(
        _UNIT.fullmatch(cell) and _kind(cell) == _Kind.TEXT for cell in above_values.values()
    ):
        return True
    others = [cell for position, cell in filled.items() if position not in above_values]
    return is_evidently_header(row, below) and all(map(_NO_UNIT.fullmatch, others))


def is_total(row: Row) -> bool:
    """Return whether a row starts with a word such as Total, and goes on with nothing but numbers."""
    label, *rest = [cell for cell in row if cell.strip()] or [""]
    return bool(_TOTAL.fullmatch(label.strip())) and {_kind(cell) for cell in rest} == {_Kind.NUMBER}


def may_close_file(row: Row) -> bool:
    """Return whether a row starts with a word such as Total or Average, or fills just one of several cells."""
    filled = [cell.strip() for cell in row if cell.strip()]
    return len(row) > 1 and bool(filled) and (len(filled) == 1 or bool(_SUMMARY.match(filled[0])))


def is_number(cell: str) -> bool:
    return _kind(cell) == _Kind.NUMBER


def _value_kinds(rows: Sequence[Row], position: int) -> set[_Kind]:
    """Return the kinds of a column's values, or none if it holds any text."""
    kinds: set[_Kind] = set()
    for row in rows:
        kind = _kind(row[position]) if position < len(row) else _Kind.MISSING
        if kind == _Kind.TEXT:
            return set()
        kinds.add(kind)
    return kinds - {_Kind.MISSING}


def _kind(cell: str) -> _Kind:
    text = cell.strip().lower()
    if text in _MISSING or _SPREADSHEET_ERROR.fullmatch(text):
        return _Kind.MISSING
    if text in ("true", "false", "wahr", "falsch"):
        return _Kind.BOOLEAN
    if not text.isdigit() and _is_date(cell):
        return _Kind.DATE
    return _Kind.NUMBER if _NUMERIC.fullmatch(_CURRENCY_CODE.sub("", text)) else _Kind.TEXT


def _is_date(cell: str) -> bool:
    try:
        parse_moment(cell, None)
    except BadValueError as problem:
        return isinstance(problem, AmbiguousValueError)
    return True
