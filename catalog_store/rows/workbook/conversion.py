"""Writes a workbook's sheet as CSV, a row a line, in a process of its own.

Calamine holds a sheet as one dense grid, so two cells far apart can ask for more memory than there is, which
aborts the process. The process runs this file, so it imports nothing else of ours.
"""

import csv
import json
import posixpath
import re
import resource
import sys
import zipfile
from contextlib import suppress
from datetime import timedelta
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

# Stands for a line break inside a cell. XML cannot hold it.
LINE_BREAK = "\uffff"
# A spreadsheet shows and saves this many. Further ones are the noise of its arithmetic.
_DIGITS = 15
_FORMULA_WITHOUT_RESULT = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)


def _convert(source: str, target: str, name: str | None, decimal_mark: str) -> dict[str, Any]:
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
    if cell := _formula_without_result(source, str(name)):
        return {"uncalculated": cell}
    with Path(target).open("w", encoding="utf-8", newline="") as file:
        _write(_sheet(workbook, str(name)), file, decimal_mark)
    return {"sheet": name}


def _sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _first_row(sheet: CalamineSheet) -> list[str]:
    rows = sheet.to_python(nrows=1, preserve_errors=True)
    return [_text(cell, ".").replace(LINE_BREAK, " ") for row in rows for cell in row if cell != ""]


def _write(sheet: CalamineSheet, file: TextIO, decimal_mark: str) -> None:
    if sheet.start is None:
        return
    writer = csv.writer(file, lineterminator="\n")
    for row in sheet.iter_rows(preserve_errors=True):
        cells = [_text(cell, decimal_mark) for cell in row]
        writer.writerow(cells if any(cells) else [])


def _text(cell: object, decimal_mark: str) -> str:
    match cell:
        case str():
            return re.sub(r"\r\n?|\n", LINE_BREAK, cell)
        case bool():
            return str(cell).lower()
        case float() if cell.is_integer() and abs(cell) < 2**53:
            return str(int(cell))
        case float():
            return f"{cell:.{_DIGITS}g}".replace(".", decimal_mark)
        case timedelta():
            minutes, seconds = divmod(round(abs(cell).total_seconds()), 60)
            return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case CellError():
            return cell.value
    return str(cell)


def _formula_without_result(source: str, name: str) -> str | None:
    """Return such a cell's address. Libraries write them, and calamine reads them as empty."""
    with zipfile.ZipFile(source) as archive:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
        [sheet] = (one for one in sheets if one.get("name") == name)
        [link] = (value for key, value in sheet.items() if key.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        [target] = (one.attrib["Target"] for one in links if one.get("Id") == link)
        found = _FORMULA_WITHOUT_RESULT.search(archive.read(posixpath.join("xl", target).lstrip("/")))
    return found[1].decode() if found else None


def _main() -> None:
    request = json.load(sys.stdin)
    # macOS refuses the limit on memory.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (request["max_bytes"],) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        answer = _convert(request["source"], request["target"], request["sheet"], request["decimal_mark"])
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError, ValueError) as error:
        answer = {"too_large": True} if "Cell limit exceeded" in str(error) else {"damage": str(error)}
    except MemoryError:
        answer = {"too_large": True}
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    _main()
