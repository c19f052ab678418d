"""Reads one sheet of an .xlsx workbook, by the rules of a CSV file whose lines are the sheet's rows."""

import json
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from threading import BoundedSemaphore
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.model import limits
from catalog_store.model.errors import InvalidInputError, TooLargeError
from catalog_store.model.types import Column
from catalog_store.rows.column_formats import Points
from catalog_store.rows.csv.blocks import Block, Grammar
from catalog_store.rows.csv.dialect import CsvDialect
from catalog_store.rows.csv.source import CsvSource
from catalog_store.rows.numbers import unclear_decimal_mark
from catalog_store.rows.options import ReadOptions
from catalog_store.rows.problems import Choice, shortened, shown, upload_too_large
from catalog_store.rows.workbook import conversion

MAX_MEMORY_BYTES = 2 * limits.GIB
_MAX_SECONDS = 300
_MAX_CHOICES = 100
# Each conversion may take all of that memory.
_CONVERSIONS = BoundedSemaphore(2)


class WorkbookSource(CsvSource):
    def __init__(self, path: Path, scratch: Path, options: ReadOptions, max_bytes: int) -> None:
        """The sheet is written to `scratch`."""
        self._sheet = _convert(path, scratch, options, max_bytes)
        super().__init__(scratch, replace(options, delimiter=",", encoding="utf-8"))

    def found_options(self) -> Mapping[str, str | int]:
        return {"sheet": self._sheet, "header_row": super().found_options()["header_row"]}

    def _find_dialect(self, columns: Sequence[Column]) -> CsvDialect:
        return replace(super()._find_dialect(columns), is_spaced=False)

    def _points(self, dialect: CsvDialect) -> Points:
        return Points.ALWAYS_DECIMAL

    def _parse(self, grammar: Grammar, block: Block) -> list[pa.Array]:
        cells = grammar.parse(block)
        if conversion.LINE_BREAK not in block.text:
            return cells
        return [pc.replace_substring(texts, conversion.LINE_BREAK, "\n") for texts in cells]


def _convert(path: Path, target: Path, options: ReadOptions, max_bytes: int) -> str:
    """Return the name of the sheet that was written."""
    request = {
        "source": str(path),
        "target": str(target),
        "name": options.sheet,
        "decimal_mark": options.decimal,
        "max_bytes": max_bytes,
        "max_memory": MAX_MEMORY_BYTES,
    }
    answer = _run(request)
    if "sheets" in answer:
        raise _no_sheet(options.sheet, answer["sheets"])
    if "uncalculated" in answer:
        raise InvalidInputError(
            f"The cell {answer['uncalculated']} has a formula whose result was never saved. "
            "Open the workbook in a spreadsheet, and save it again."
        )
    if "unclear" in answer:
        problem = unclear_decimal_mark(re.sub(r"[^\d.]", "", answer["unclear"])).about(answer["unclear"])
        line = answer["line"]
        raise InvalidInputError(
            f"Line {line}: the text {problem}", field="decimal", row=line, choices=problem.choices
        )
    if "inexact" in answer:
        raise InvalidInputError(
            f"Line {answer['line']} has a number with more digits than a workbook keeps: {answer['inexact']}. "
            "In the spreadsheet, make that cell text.",
            row=answer["line"],
        )
    if "too_early" in answer:
        raise InvalidInputError(
            f"Line {answer['line']} has a date before March 1900 or a time below zero, which spreadsheets store "
            "in different ways. In the spreadsheet, make that cell text, or save the sheet as CSV.",
            row=answer["line"],
        )
    if "too_long" in answer:
        raise upload_too_large(max_bytes)
    if "damage" in answer:
        raise InvalidInputError(f"The body is not a whole, valid .xlsx workbook: {answer['damage'][:200]}")
    if "too_large" in answer:
        raise TooLargeError(
            f"The sheet takes over {MAX_MEMORY_BYTES // limits.GIB} GiB of memory or {_MAX_SECONDS} seconds to read. "
            "Clear any cells that are far from the others, or save it as CSV."
        )
    if not target.stat().st_size:
        raise InvalidInputError(f"The sheet {shown(answer['sheet'])} is empty.", field="sheet")
    return answer["sheet"]


def _run(request: Mapping[str, object]) -> Mapping[str, Any]:
    # -P keeps the working folder off the import path.
    command = [sys.executable, "-P", "-m", conversion.__name__]
    try:
        with _CONVERSIONS:
            ran = subprocess.run(
                command,
                input=json.dumps(request),
                text=True,
                capture_output=True,
                timeout=_MAX_SECONDS,
                check=False,
            )
    except subprocess.TimeoutExpired:
        return {"too_large": True}
    # Rust aborts when it is refused memory.
    if ran.returncode < 0:
        return {"too_large": True}
    if "PanicException" in ran.stderr:
        return {"damage": "a cell cannot be read."}
    if ran.returncode:
        raise RuntimeError(f"A workbook's conversion failed: {ran.stderr[-500:]}")
    return json.loads(ran.stdout)


def _no_sheet(asked: str | None, first_rows: Mapping[str, list[str]]) -> InvalidInputError:
    if not first_rows:
        return InvalidInputError("The workbook has no visible sheet with data.", field="sheet")
    problem = (
        f"has no sheet {shown(asked)}" if asked is not None else f"has {len(first_rows)} sheets with data"
    )
    choices = [
        Choice(option="sheet", value=name, example=shortened(" | ".join(row)))
        for name, row in list(first_rows.items())[:_MAX_CHOICES]
    ]
    return InvalidInputError(
        f"The workbook {problem}. Pass sheet to say which.", field="sheet", choices=choices
    )
