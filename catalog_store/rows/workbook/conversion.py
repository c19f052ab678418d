"""Writes a workbook's sheet as CSV, a row a line, in a process of its own.

Calamine holds a sheet as one dense grid, so two cells far apart can ask for more memory than there is, which
aborts the process. It imports little, so that it starts quickly.
"""

import csv
import json
import re
import resource
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO
from xml.etree import ElementTree

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from catalog_store.rows.workbook.sheet_xml import SheetXml

# Stands for a line break inside a cell. XML cannot hold it.
LINE_BREAK = "\uffff"
# A spreadsheet shows and saves this many. Further ones are the noise of its arithmetic.
_DIGITS = 15
_CLEARLY_FEWER_DIGITS = 13
_MOMENTS = (date, time)
_THOUSANDS_OR_FRACTION = re.compile(r"\W*[1-9]\d{0,2}\.\d{3}\W*")


class _RefusalError(Exception):
    """Its argument is the process's answer."""


def _convert(
    source: str, target: str, name: str | None, decimal_mark: str | None, max_bytes: int
) -> dict[str, Any]:
    with Path(source).open("rb") as file:
        workbook = CalamineWorkbook.from_filelike(file)
    sheets = [one for one in workbook.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
    if name not in [one.name for one in sheets]:
        visible = [one.name for one in sheets if one.visible == SheetVisibleEnum.Visible]
        first_rows = {one: _first_row(_sheet(workbook, one)) for one in visible}
        with_data = {one: row for one, row in first_rows.items() if row}
        if name is not None or len(with_data) != 1:
            return {"sheets": with_data}
        [name] = with_data
    xml = SheetXml(source, str(name))
    if cell := xml.formula_without_result():
        return {"uncalculated": cell}
    rows = _rows(_sheet(workbook, str(name)), xml)
    with Path(target).open("w", encoding="utf-8", newline="") as file:
        _write(rows, file, decimal_mark, max_bytes)
    return {"sheet": name}


def _sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _first_row(sheet: CalamineSheet) -> list[str]:
    rows = sheet.to_python(nrows=1)
    return [str(cell).removesuffix(".0").replace("\n", " ") for row in rows for cell in row if cell != ""]


def _rows(sheet: CalamineSheet, xml: SheetXml) -> Iterator[list[Any]]:
    """They start at the sheet's first row, and at its first column that has a value."""
    if sheet.start is None:
        return
    codes = xml.code_formats()
    first_column = sheet.start[1] + 1
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for line, row in enumerate(rows, 1):
        for column, cell in enumerate(row, first_column):
            if column in codes and line in codes[column]:
                row[column - first_column] = codes[column][line].show(cell)
            elif isinstance(cell, _MOMENTS) and _is_misread(cell, (line, column), xml):
                raise _RefusalError({"too_early": True, "line": line})
        yield row


def _is_misread(cell: date | time, address: tuple[int, int], xml: SheetXml) -> bool:
    # Of a date or a time that is below zero, calamine keeps only the fraction.
    if isinstance(cell, time):
        return address in xml.negative_cells
    return (cell.year, cell.month) < (1900, 3) and not xml.counts_days_as_excel


def _write(rows: Iterator[list[Any]], file: TextIO, decimal_mark: str | None, max_bytes: int) -> None:
    writer = csv.writer(file, lineterminator="\n")
    size = 0
    for line, row in enumerate(rows, 1):
        for cell in row:
            # Once it is in the CSV, such text looks like a typed number.
            if decimal_mark is None and isinstance(cell, str) and _THOUSANDS_OR_FRACTION.fullmatch(cell):
                raise _RefusalError({"unclear": cell, "line": line})
            if isinstance(cell, float) and abs(cell) >= 2**53 and float(f"{cell:.{_DIGITS}g}") != cell:
                raise _RefusalError({"inexact": repr(cell), "line": line})
        cells = [_text(cell, decimal_mark or ".") for cell in row]
        size += writer.writerow(cells if any(cells) else [])
        if size > max_bytes:
            raise _RefusalError({"too_long": True})


def _number(cell: float) -> str:
    rounded = Decimal(f"{cell:.{_DIGITS}g}")
    is_noise = len(rounded.normalize().as_tuple().digits) <= _CLEARLY_FEWER_DIGITS
    number = rounded if is_noise and not cell.is_integer() else Decimal(repr(cell))
    return f"{number.to_integral_value():f}" if cell.is_integer() and abs(cell) < 2**63 else str(number)


def _text(cell: object, decimal_mark: str) -> str:
    match cell:
        case str():
            return re.sub(r"\r\n?|\n", LINE_BREAK, cell)
        case bool():
            return str(cell).lower()
        case float():
            return _number(cell).replace(".", decimal_mark)
        case timedelta():
            minutes, seconds = divmod(round(abs(cell).total_seconds(), 3), 60)
            clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
            return "-" * (cell.days < 0) + clock.removesuffix(".000")
        case CellError():
            return cell.value
    return str(cell)


def _main() -> None:
    request = json.load(sys.stdin)
    max_memory = request.pop("max_memory")
    # macOS refuses the limit on memory.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (max_memory, max_memory))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        answer = _convert(**request)
    except _RefusalError as refusal:
        [answer] = refusal.args
    except (
        CalamineError,
        zipfile.BadZipFile,
        ElementTree.ParseError,
        KeyError,
        ValueError,
        OverflowError,
    ) as error:
        answer = {"too_large": True} if "Cell limit exceeded" in str(error) else {"damage": str(error)}
    except MemoryError:
        answer = {"too_large": True}
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    _main()
