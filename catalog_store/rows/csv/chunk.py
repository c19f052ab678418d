"""A block of a CSV file's rows, as cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.types import Column
from catalog_store.rows.arrays import first_true
from catalog_store.rows.column_formats import ColumnFormats
from catalog_store.rows.csv.blocks import Grammar
from catalog_store.rows.csv.cells import NOT_AVAILABLE, NULLS, are_stand_ins, null_choice, without
from catalog_store.rows.csv.dialect import CsvDialect
from catalog_store.rows.csv.footer import MAX_FOOTER_LINES, Footer
from catalog_store.rows.csv.header import may_close_file
from catalog_store.rows.csv.replay import ParsedBlock
from catalog_store.rows.omissions import Omitted, omitted_in_array
from catalog_store.rows.options import ReadOptions
from catalog_store.rows.problems import BadValueError, shown
from catalog_store.rows.transport import is_binary


@dataclass(frozen=True, slots=True)
class CsvFile:
    """What all of a file's chunks share."""

    dialect: CsvDialect
    grammar: Grammar
    options: ReadOptions
    formats: ColumnFormats
    footer: Footer


class CsvChunk:
    def __init__(self, parsed: ParsedBlock, file: CsvFile, *, keeps_null_rows: bool = False) -> None:
        block, cells = parsed
        self._block = block
        self._file = file
        self._kept = pc.invert(_blank_rows(cells))
        if keeps_null_rows and self._kept.false_count:
            self._kept = pc.or_(self._kept, file.grammar.bare_records(block))
        if self._kept.false_count:
            cells = [texts.filter(self._kept) for texts in cells]
        self._cells = dict(zip(file.dialect.names, cells, strict=True))
        self.names = file.dialect.filled
        for position, name in enumerate(file.dialect.names):
            if not name.strip():
                self._ensure_unused(position, cells[position])

    def __len__(self) -> int:
        return self._kept.true_count

    def row_number(self, index: int) -> int:
        return self._lines[index].as_py()

    @cached_property
    def _lines(self) -> pa.Array:
        return pa.array(self._file.grammar.lines_of(self._block), pa.int64()).filter(self._kept)

    def first_mention(self, name: str) -> int:
        return self._file.dialect.first_line

    def convert(self, names: Sequence[str], column: Column) -> pa.Array:
        name = names[0]
        if column.type == types.STRING:
            texts = without(self._cells[name], self._file.options.null)
        elif is_binary(column.type):
            # NULL is base64, and so is no text at all.
            texts = self._trimmed(name, [NOT_AVAILABLE])
        else:
            texts = self.values(name)
        try:
            return self._file.formats.convert(name, texts, column)
        except BadValueError as problem:
            if not problem.path and (text := texts[problem.index].as_py()):
                self._advise(problem, text)
            raise

    def omitted(self, names: Sequence[str], column: Column) -> Omitted:
        if not isinstance(column.type, types.StructType):
            return {}
        return omitted_in_array(self.values(names[0]), column, (column.name,))

    def values(self, name: str) -> pa.Array:
        """The cells as a column that is not text reads them."""
        return self._trimmed(name, [*NULLS, ""])

    def row(self, index: int) -> list[str]:
        return [self._cells[name][index].as_py() or "" for name in self.names]

    def closing_rows(self) -> range:
        """Return the last rows, as far back as each looks like a total or a note."""
        start = len(self)
        while start > max(0, len(self) - MAX_FOOTER_LINES):
            if not may_close_file(self.row(start - 1)):
                break
            start -= 1
        return range(start, len(self))

    def _trimmed(self, name: str, nulls: Sequence[str]) -> pa.Array:
        markers = [*nulls, *(marker.strip() for marker in self._file.options.null)]
        return without(pc.utf8_trim_whitespace(self._cells[name]), markers)

    def _advise(self, problem: BadValueError, text: str) -> None:
        if problem.index in self.closing_rows():
            for choice in self._file.footer.choices(self.row_number(problem.index)):
                problem.advise(f"If the rows end above it, pass skip_last={choice['value']}.", choice)
        is_word = len(text) < 10 and not any(map(str.isdigit, text))
        if is_word or are_stand_ins(pa.array([text])).true_count:
            problem.advise(f"If it stands for no value in any column, pass null={text}", null_choice(text))

    def _ensure_unused(self, position: int, texts: pa.Array) -> None:
        if (index := first_true(pc.not_equal(pc.utf8_trim_whitespace(texts), ""))) is not None:
            line = self.row_number(index)
            raise InvalidInputError(
                f"Line {line} has {shown(texts[index].as_py())} in column {position + 1}, which has no name "
                f"in the header on line {self._file.dialect.first_line}. Name the column or remove it. "
                "Pass header_row if that is not the header.",
                row=line,
            )


def _blank_rows(cells: Sequence[pa.Array]) -> pa.Array:
    """Empty lines, and the rows of bare delimiters that spreadsheets save."""
    blank = pa.repeat(True, len(cells[0]))
    for texts in cells:
        blank = pc.and_(blank, texts.is_null())
        if not blank.true_count:
            break
    return blank
