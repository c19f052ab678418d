"""Finds a CSV file's delimiter, and its header below any title."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from catalog_store.model import limits
from catalog_store.model.errors import InvalidInputError, TooLargeError
from catalog_store.model.types import STRING, Column
from catalog_store.rows.csv.header import is_evidently_data, is_evidently_header, is_second_header
from catalog_store.rows.names import NameIndex, folded, named_twice
from catalog_store.rows.options import ReadOptions
from catalog_store.rows.problems import Choice, shortened, shown
from catalog_store.rows.spool import empty_body

SAMPLE_ROWS = 50
# How many rows can pass for a title although they are as wide as the header.
_TITLE_ROWS = 2
_DELIMITERS = (",", ";", "\t", "|")
# Stands for the delimiter of a file with one column, whose cells may hold any of those.
_UNIT_SEPARATOR = "\x1f"
# Excel's way to name the delimiter, in a line above the header.
_SEP_LINE = re.compile(r'"?sep=([,;\t|])"?[\r\n]', re.IGNORECASE)
# A name that is wrapped in its cell. A workbook's has U+FFFF for the break.
_LINE_BREAK = re.compile(r" ?[\r\n\uffff]+ ?")
_NUMERIC = re.compile(r"[-+]?\d[-+\d.,:/ ]*")


@dataclass(frozen=True, slots=True)
class CsvDialect:
    delimiter: str
    # A column that has no name is "".
    names: tuple[str, ...]
    first_line: int
    # The last line above the rows.
    last_line: int
    # Whether a space follows every delimiter, as in `id, name`.
    is_spaced: bool
    # Whether every name is in quotes, as programs write a header and spreadsheets do not.
    is_quoted: bool

    @property
    def filled(self) -> list[str]:
        return [name for name in self.names if name.strip()]


def find_dialect(sample: str, options: ReadOptions, columns: Sequence[Column]) -> CsvDialect:
    """Find the header in the start of a file that is to be loaded into these columns."""
    if not sample.strip():
        raise empty_body()
    sep_line = _SEP_LINE.match(sample)
    delimiter = options.delimiter or (sep_line[1] if sep_line else None)
    first_line = options.header_row or (2 if sep_line else 1)
    lines = io.StringIO(sample, newline="").readlines()
    readings = [rows for mark in (delimiter or _DELIMITERS) if (rows := _rows(lines, mark, first_line))]
    if options.header_row:
        header = _at_line(readings, options.header_row, NameIndex(columns))
        if len(header.names) == 1 and not delimiter:
            header = replace(header, delimiter=_UNIT_SEPARATOR)
    elif readings:
        header = _by_names(readings, NameIndex(columns)) or _by_shape(readings)
    else:
        raise InvalidInputError("Line 1 is not a header. Start the file with the columns' names.", row=1)
    _ensure_usable(header)
    if options.skip_rows != 0:
        header = replace(header, last_line=header.last_line + (options.skip_rows or 0))
        _ensure_no_units(header, _rows(lines, header.delimiter, header.last_line + 1), options, columns)
    return header


def _ensure_no_units(
    header: CsvDialect, rows: list[CsvDialect], options: ReadOptions, columns: Sequence[Column]
) -> None:
    """Refuse a first row of words above numbers or dates, unless the table has text columns for them."""
    if not rows or not is_second_header(rows[0].names, [row.names for row in rows[1:]]):
        return
    first = rows[0]
    index = NameIndex([*columns, *options.types])
    below = [index.find(name) for name, cell in zip(header.names, first.names, strict=False) if cell.strip()]
    is_null = all(cell.strip() in options.null for cell in first.filled)
    if is_null or all(column and column.type == STRING for column in below):
        return
    skipped = first.last_line - header.last_line + (options.skip_rows or 0)
    choices = [Choice(option="skip_rows", value=skipped, example=f"without line {first.first_line}")]
    if not options.skip_rows:
        choices.append(
            Choice(option="skip_rows", value=0, example=shortened(f"with the row {_listed(first)}"))
        )
    if len(first.filled) == len(header.filled):
        choices.append(_header_choice(first))
    advice = " or ".join(f"{choice['option']}={choice['value']}" for choice in choices)
    raise InvalidInputError(
        f"Line {first.first_line} looks like units or a second header: {shown(_text(first))}. Pass {advice}.",
        field="skip_rows",
        row=first.first_line,
        choices=choices,
    )


def _rows(lines: Sequence[str], delimiter: str, first_line: int) -> list[CsvDialect]:
    """The first rows from that line on that are not blank, each as if it were the header."""
    skipped = first_line - 1
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows: list[CsvDialect] = []
    lines_above = skipped
    # A cell too long for the csv module is no name, so the header lies above it.
    with suppress(csv.Error):
        for cells in reader:
            last_line = skipped + reader.line_num
            if any(cell.strip() for cell in cells):
                line = lines[lines_above]
                is_spaced = len(cells) > 1 and line.count(f"{delimiter} ") == line.count(delimiter) > 0
                quoted = delimiter.join('"' + cell.replace('"', '""') + '"' for cell in cells)
                is_quoted = "".join(lines[lines_above:last_line]).rstrip("\r\n") == quoted
                names = tuple(_LINE_BREAK.sub(" ", cell) for cell in cells)
                rows.append(CsvDialect(delimiter, names, lines_above + 1, last_line, is_spaced, is_quoted))
            if len(rows) == SAMPLE_ROWS:
                break
            lines_above = last_line
    return rows


def _at_line(readings: list[list[CsvDialect]], line: int, index: NameIndex) -> CsvDialect:
    """Choose the delimiter for a header that is known to be on this line."""
    if not readings or any(rows[0].first_line != line for rows in readings):
        raise InvalidInputError(
            f"header_row is {line}, but the file has no names on that line. Lines count from 1, blank ones too.",
            field="header_row",
            row=line,
        )
    by_names = _by_names([rows[:1] for rows in readings], index)
    return by_names or _best_split([(rows, 0) for rows in readings])[0][0]


def _by_names(readings: list[list[CsvDialect]], index: NameIndex) -> CsvDialect | None:
    """The row that names most of the table's columns, provided that no data lies above it."""
    best = None
    most = 0
    for rows in readings:
        widest_above = known_above = 0
        for position, row in enumerate(rows):
            width = len(row.filled)
            known = sum(index.find(name) is not None for name in row.filled)
            is_wider = known * 2 > width > widest_above
            is_exact = known == width and not known_above and position <= _TITLE_ROWS
            if known > most and (position == 0 or is_wider or is_exact):
                best = row
                most = known
            # Columns' names above a row that is no wider are the header, even if a later row has more of them.
            if known == width and any(len(below.filled) <= width for below in rows[position + 1 :][:1]):
                break
            widest_above = max(widest_above, width)
            known_above += known
    return best


def _by_shape(readings: list[list[CsvDialect]]) -> CsvDialect:
    """Find the header among rows that name no known column. No row is passed over on a guess."""
    rows, start = _best_split([(rows, _title_rows(rows)) for rows in readings])
    header = rows[start]
    below = [row.names for row in rows[start + 1 :]]
    if start:
        # "Doe, John" under a line of one cell is more likely a cell of the only column.
        may_be_prose = header.is_spaced and len(rows[start - 1].names) == 1
        values = below[1:] if below and is_second_header(below[0], below[1:]) else below
        if may_be_prose or not is_evidently_header(header.names, values):
            raise _unclear_header(rows[0], header)
    elif is_evidently_data(header.names, below):
        raise InvalidInputError(
            f"Line {header.first_line} looks like a row of values, not a header: {shown(_text(header))}. "
            f"Put the columns' names above it. Pass header_row={header.first_line} if these are they.",
            field="header_row",
            row=header.first_line,
            choices=[_header_choice(header)],
        )
    elif _is_set_apart(rows) and is_evidently_header(below[0], below[1:]):
        raise _unclear_header(header, rows[1])
    return header


def _best_split(candidates: list[tuple[list[CsvDialect], int]]) -> tuple[list[CsvDialect], int]:
    """Choose among each delimiter's rows, which come with the position of their header."""
    best, *others = sorted(candidates, key=lambda candidate: _score(*candidate), reverse=True)
    score = _score(*best)
    if others and score[0] and _score(*others[0]) == score:
        first, second = (rows[start] for rows, start in (best, others[0]))
        raise InvalidInputError(
            f"Line {first.first_line} could be split at {first.delimiter!r} or at "
            f"{second.delimiter!r}. Pass delimiter to say which.",
            field="delimiter",
            row=first.first_line,
            choices=[
                Choice(option="delimiter", value=header.delimiter, example=_listed(header))
                for header in (first, second)
            ],
        )
    return best


def _score(rows: list[CsvDialect], start: int) -> tuple[float, ...]:
    """Prefer the delimiter that splits rows evenly, then the earlier header, then the wider one."""
    header = rows[start]
    even = sum(len(row.names) == len(header.names) for row in islice(rows, start, None))
    is_split = _usual_width(rows) > 1 and len(header.names) > 1
    return is_split, is_split * even / (len(rows) - start), -header.first_line, len(header.names)


def _usual_width(rows: list[CsvDialect]) -> int:
    counts = Counter(len(row.names) for row in rows)
    return max(counts, key=lambda cells: (counts[cells], cells))


def _title_rows(rows: list[CsvDialect]) -> int:
    """Count the first rows that have the shape of a title."""
    width = _usual_width(rows)
    filled = max(len(row.filled) for row in rows if len(row.names) == width)
    start = next((at for at, row in enumerate(rows) if not _is_title(row, width, filled)), 0)
    return 0 if _NUMERIC.fullmatch(rows[start].filled[0].strip()) else start


def _is_set_apart(rows: list[CsvDialect]) -> bool:
    """Return whether a blank line follows the first row, and none the second."""
    if len(rows) < 3:
        return False
    return rows[1].first_line > rows[0].last_line + 1 and rows[2].first_line == rows[1].last_line + 1


def _is_title(row: CsvDialect, width: int, filled: int) -> bool:
    if row.names[0].startswith("#") and len(row.names) != width:
        return True
    return bool(row.names[0].strip()) and len(row.filled) * 2 <= filled


def _unclear_header(first: CsvDialect, second: CsvDialect) -> InvalidInputError:
    return InvalidInputError(
        f"The header could be line {first.first_line}, {shown(_text(first))}, or, below a title, line "
        f"{second.first_line}, {shown(_text(second))}. Pass header_row={first.first_line} or "
        f"header_row={second.first_line}.",
        field="header_row",
        row=first.first_line,
        choices=[_header_choice(first), _header_choice(second)],
    )


def _header_choice(header: CsvDialect) -> Choice:
    return Choice(option="header_row", value=header.first_line, example=_listed(header))


def _listed(header: CsvDialect) -> str:
    return shortened(" | ".join(header.filled))


def _text(row: CsvDialect) -> str:
    return (row.delimiter + " " * row.is_spaced).join(row.names)


def _ensure_usable(header: CsvDialect) -> None:
    line = header.first_line
    if len(header.names) > 2 * limits.MAX_COLUMNS or len(header.filled) > limits.MAX_COLUMNS:
        raise TooLargeError(
            f"Line {line} has more than the {limits.MAX_COLUMNS:,} columns of a table.", row=line
        )
    seen = set()
    for name in header.filled:
        if "\0" in name:
            raise InvalidInputError(
                f"Line {line} has NUL bytes, which no CSV has. If it is text, pass encoding=utf-16-le or such.",
                field="encoding",
                row=line,
            )
        if folded(name) in seen:
            raise named_twice(name, "Line", line)
        seen.add(folded(name))
