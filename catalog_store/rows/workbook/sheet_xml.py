"""Finds in a sheet's XML what calamine does not pass on: formulas, number formats, and the numbers behind dates."""

import io
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from xml.etree import ElementTree

from catalog_store.rows.workbook.code_formats import CodeFormat

# Some libraries give each element a prefix.
_FORMULA_CELL = re.compile(
    rb"<(?:\w+:)?c ([^>]*)><(?:\w+:)?f[^<]*(?:</(?:\w+:)?f>)?"
    rb"(?:(<(?:\w+:)?v ?/>)|<(?:\w+:)?v>([^<]*)</(?:\w+:)?v>)?</(?:\w+:)?c>"
)
# It starts with a literal, and so passes over a sheet with no formula far sooner than the above.
_FORMULA = re.compile(rb"f[ >/](?<=[<:]f.)")


class SheetXml:
    def __init__(self, source: str, name: str) -> None:
        with zipfile.ZipFile(source) as archive:
            self._workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
            sheets = self._workbook.iterfind("{*}sheets/{*}sheet")
            [sheet] = (one for one in sheets if one.get("name") == name)
            [link] = (value for key, value in sheet.items() if key.endswith("}id"))
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            [target] = (one.attrib["Target"] for one in links if one.get("Id") == link)
            self._content = archive.read(posixpath.join("xl", target).lstrip("/"))
            self._styles = _optional_part(archive, "xl/styles.xml")
            application = _optional_part(archive, "docProps/app.xml").findtext("{*}Application", "")
        # It takes 1900 for a leap year, so others number the days before that March differently.
        self.counts_days_as_excel = "Excel" in application

    def formula_without_result(self) -> str | None:
        """Return such a cell's address. Libraries write them with no result or with 0, which calamine passes on."""
        if not _FORMULA.search(self._content):
            return None
        may_be_placeholders = self._workbook.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
        first = None
        for cell in _FORMULA_CELL.finditer(self._content):
            attributes, empty, result = cell.groups()
            is_text = b't="str"' in attributes and (empty or result is not None)
            if not result and not is_text:
                return _address(attributes)
            first = first or attributes
            may_be_placeholders &= result == b"0"
        return _address(first) if first and may_be_placeholders else None

    def code_formats(self) -> dict[int, dict[int, CodeFormat]]:
        """By column and then by row, both from 1, for the cells that have one."""
        by_style = self._code_styles()
        found: defaultdict[int, dict[int, CodeFormat]] = defaultdict(dict)
        for row, column, cell in self._cells() if by_style else ():
            if code_format := by_style.get(int(cell.get("s", 0))):
                found[column][row] = code_format
        return found

    @cached_property
    def negative_cells(self) -> set[tuple[int, int]]:
        """Their rows and columns, both from 1."""
        cells = self._cells() if b"v>-" in self._content else ()
        return {(row, column) for row, column, cell in cells if cell.findtext("{*}v", "").startswith("-")}

    def _code_styles(self) -> dict[int, CodeFormat]:
        """No built-in format pads with zeros, so only the workbook's own count."""
        styles = self._styles
        formats = {
            one.get("numFmtId"): CodeFormat(one.get("formatCode", ""))
            for one in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        used = (formats.get(one.get("numFmtId")) for one in styles.iterfind("{*}cellXfs/{*}xf"))
        return {style: one for style, one in enumerate(used) if one and one.makes_codes}

    def _cells(self) -> Iterator[tuple[int, int, ElementTree.Element]]:
        """A row or a cell with no address follows the one before."""
        row = 0
        for _, element in ElementTree.iterparse(io.BytesIO(self._content)):
            if not element.tag.endswith("}row"):
                continue
            row = int(element.get("r", row + 1))
            column = 0
            for cell in element:
                letters = cell.get("r", "").rstrip("0123456789")
                column = _column_number(letters) if letters else column + 1
                yield row, column, cell
            element.clear()


def _optional_part(archive: zipfile.ZipFile, name: str) -> ElementTree.Element:
    return ElementTree.fromstring(archive.read(name) if name in archive.namelist() else "<none/>")


@cache
def _column_number(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number


def _address(attributes: bytes) -> str:
    found = re.search(rb'\br="(\w+)"', attributes)
    return found[1].decode() if found else "that has no address"
