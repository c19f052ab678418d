"""Finds a CSV file's delimiter, and its header below any title."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from catalog_store.model import limits
from catalog_store.model.errors import InvalidInputError, TooLargeError
from catalog_store.model.types import Column
from catalog_store.rows.names import NameIndex, folded, named_twice
from catalog_store.rows.spool import empty_body

SAMPLE_ROWS = 50
# How many rows can pass for a title although they are as wide as the header.
_TITLE_ROWS = 2
_DELIMITERS = (",", ";", "\t", "|")
_NUMERIC = re.compile(r"[-+]?\d[-+\d.,:/ ]*")


@dataclass(frozen=True, slots=True)
class Layout:
    delimiter: str
    # A column that has no name is "".
    names: tuple[str, ...]
    first_line: int
    last_line: int
    # Whether a space follows every delimiter, as in `id, name`.
    is_spaced: bool

    @property
    def filled(self) -> list[str]:
        return [name for name in self.names if name.strip()]


def find_layout(sample: str, delimiter: str | None, columns: Sequence[Column]) -> Layout:
    if not sample.strip():
        raise empty_body()
    readings = [rows for mark in (delimiter or _DELIMITERS) if (rows := _rows(sample, mark))]
    if not readings:
        raise InvalidInputError("Line 1 is not a header. Start the file with the columns' names.", row=1)
    header = _by_names(readings, NameIndex(columns)) or _by_shape(readings)
    _ensure_usable(header)
    return header


def _rows(sample: str, delimiter: str) -> list[Layout]:
    """The first rows that are not blank, each as if it were the header."""
    lines = io.StringIO(sample, newline="").readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows: list[Layout] = []
    last_line = 0
    # A cell too long for the csv module is no name, so the header lies above it.
    with suppress(csv.Error):
        for cells in reader:
            if any(cell.strip() for cell in cells):
                line = lines[last_line]
                is_spaced = len(cells) > 1 and line.count(f"{delimiter} ") == line.count(delimiter) > 0
                rows.append(Layout(delimiter, tuple(cells), last_line + 1, reader.line_num, is_spaced))
            if len(rows) == SAMPLE_ROWS:
                break
            last_line = reader.line_num
    return rows


def _by_names(readings: list[list[Layout]], index: NameIndex) -> Layout | None:
    """The row that names most of the table's columns, provided that no data lies above it."""
    best, most = None, 0
    for rows in readings:
        widest_above = known_above = 0
        for position, row in enumerate(rows):
            width = len(row.filled)
            known = sum(index.find(name) is not None for name in row.filled)
            is_wider = known * 2 > width > widest_above
            is_exact = known == width and not known_above and position <= _TITLE_ROWS
            if known > most and (position == 0 or is_wider or is_exact):
                best, most = row, known
            widest_above, known_above = max(widest_above, width), known_above + known
    return best


def _by_shape(readings: list[list[Layout]]) -> Layout:
    """Prefers the delimiter that splits rows evenly, then the earlier header, then the wider one."""
    ranked = sorted(map(_shape, readings), key=lambda shape: shape[0], reverse=True)
    (score, header), *others = ranked
    if others and score[0] and others[0][0] == score:
        raise InvalidInputError(
            f"Line {header.first_line} could be split at {header.delimiter!r} or at "
            f"{others[0][1].delimiter!r}. Pass delimiter to say which.",
            field="delimiter",
            row=header.first_line,
        )
    return header


def _shape(rows: list[Layout]) -> tuple[tuple[float, ...], Layout]:
    counts = Counter(len(row.names) for row in rows)
    width = max(counts, key=lambda cells: (counts[cells], cells))
    filled = max(len(row.filled) for row in rows if len(row.names) == width)
    start = next((at for at, row in enumerate(rows) if not _is_title(row, width, filled)), 0)
    if _NUMERIC.fullmatch(rows[start].filled[0].strip()):
        start = 0
    header = rows[start]
    even = sum(len(row.names) == len(header.names) for row in islice(rows, start, None))
    is_split = width > 1 and len(header.names) > 1
    return (is_split, is_split * even / (len(rows) - start), -header.first_line, len(header.names)), header


def _is_title(row: Layout, width: int, filled: int) -> bool:
    if row.names[0].startswith("#") and len(row.names) != width:
        return True
    return bool(row.names[0].strip()) and len(row.filled) * 2 <= filled


def _ensure_usable(header: Layout) -> None:
    line = header.first_line
    if len(header.names) > 2 * limits.MAX_COLUMNS or len(header.filled) > limits.MAX_COLUMNS:
        raise TooLargeError(
            f"Line {line} has more than the {limits.MAX_COLUMNS:,} columns of a table.", row=line
        )
    seen = set()
    for name in header.filled:
        if "\0" in name:
            raise InvalidInputError(
                f"Line {line} has NUL bytes. If it is CSV, name its encoding, such as encoding=utf-16-le.",
                field="encoding",
                row=line,
            )
        if folded(name) in seen:
            raise named_twice(name, "Line", line)
        seen.add(folded(name))
