"""Cuts CSV text into blocks of whole records, and parses each into columns of text.

Arrow's own streaming reader knows no line numbers, and lets an unclosed quote swallow the rest of a file.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.csv

from catalog_store.model import limits
from catalog_store.model.errors import InvalidInputError
from catalog_store.rows.csv.dialect import CsvDialect
from catalog_store.rows.csv.footer import Footer
from catalog_store.rows.problems import row_too_large, shown

# Each repeated group is atomic, since before Python 3.11.5 `(?:…)*+` kept what a failed last try had consumed.
_QUOTED = r'"[^"]*+(?>""[^"]*+)*+"'
_LINE_END = r"(?:\r\n|\n|\r(?!\Z))"


def count_lines(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


@dataclass(frozen=True, slots=True)
class Block:
    text: str
    first_line: int


class Grammar:
    def __init__(self, dialect: CsvDialect, footer: Footer) -> None:
        self._dialect = dialect
        self._footer = footer
        mark = re.escape(dialect.delimiter)
        # A quote opens a cell only at its start. Elsewhere, as in 5" disk, it is a character.
        start = rf"(?<![^{mark}\r\n])"
        if dialect.is_spaced:
            start = rf"(?:{start}|(?<={mark} ))"
        quote = rf'(?:{start}{_QUOTED}(?=[{mark}\r\n])|(?!{start})")'
        body = rf'[^"\r\n]*+(?>{quote}[^"\r\n]*+)*+'
        self._body = re.compile(body)
        self._record = re.compile(rf"{body}(?:\r\n|\n|\r)")
        self._records = re.compile(rf"(?>{body}{_LINE_END})*+")
        self._quoted_cell = re.compile(start + _QUOTED)
        self._spacing = re.compile(rf"({start}{_QUOTED})|(?<={mark}) ")
        self._blank = re.compile(rf"[\s{mark}]*")

    def blocks(self, texts: Iterable[str]) -> Iterator[Block]:
        """The records below the header."""
        line = 1
        rest = ""
        for text in texts:
            rest += text
            while line <= self._dialect.last_line and (line_end := re.search(_LINE_END, rest)):
                line = line + 1
                rest = rest[line_end.end() :]
            if line > self._dialect.last_line and (end := self._whole_records(rest)):
                block = Block(rest[:end], line)
                rest = rest[end:]
                self._ensure_first_fits(block)
                yield block
                line += count_lines(block.text)
            if line > self._dialect.last_line:
                self._ensure_can_continue(rest, line)
        if rest and line > self._dialect.last_line:
            block = Block(rest + "\n", line)
            if self._whole_records(block.text) < len(block.text):
                raise _bad_quote(rest, line)
            self._ensure_first_fits(block)
            yield block

    def parse(self, block: Block) -> list[pa.Array]:
        """One row a record, blank ones included. Only an unquoted empty cell is null."""
        try:
            return self._parse(block.text)
        except pa.ArrowInvalid:
            return self._parse("".join(self._evened(record, block) for record in self._each_record(block)))

    def bare_records(self, block: Block) -> pa.Array:
        """Return which records have a cell for each column, and nothing in any."""
        bare = self._dialect.delimiter * (len(self._dialect.names) - 1)
        return pa.array(
            [record.text.rstrip("\r\n") == bare for record in self._each_record(block)], pa.bool_()
        )

    def lines_of(self, block: Block) -> Sequence[int]:
        """Return the line on which each record starts."""
        if '"' not in block.text:
            return range(block.first_line, block.first_line + count_lines(block.text))
        return [record.first_line for record in self._each_record(block)]

    def _whole_records(self, text: str) -> int:
        if '"' not in text:
            return max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        return _end(self._records, text)

    def _ensure_first_fits(self, block: Block) -> None:
        # Blocks are far smaller than the limit, but for a first record that began in earlier ones.
        if len(block.text[: _end(self._record, block.text)].encode()) > limits.MAX_ROW_BYTES:
            raise row_too_large("Line", block.first_line)

    def _ensure_can_continue(self, rest: str, line: int) -> None:
        closed = re.compile(_QUOTED).match(rest, _end(self._body, rest))
        if closed and closed.end() < len(rest):
            raise _bad_quote(rest, line)
        if len(rest) > limits.MAX_ROW_BYTES:
            raise row_too_large("Line", line, "Make it smaller, or close the quote that it leaves open.")

    def _each_record(self, block: Block) -> Iterator[Block]:
        line = block.first_line
        for record in self._record.finditer(block.text):
            yield Block(record[0], line)
            line += count_lines(record[0])

    def _evened(self, record: Block, block: Block) -> str:
        if self._blank.fullmatch(record.text):
            return "\r\n"
        delimiter = self._dialect.delimiter
        expected = len(self._dialect.names)
        cells = self._count_cells(record)
        if cells == expected:
            return record.text
        if cells < expected and not "".join(self._dialect.names[cells:]).strip():
            return record.text.rstrip("\r\n") + delimiter * (expected - cells) + "\n"
        error = InvalidInputError(
            f"Line {record.first_line} has {cells} cell{'s' * (cells != 1)}, but the header on line "
            f"{self._dialect.first_line} has {expected}: {shown(record.text.rstrip())}. Give every column "
            f"a cell, and quote the cells that hold {delimiter!r}. Pass delimiter or header_row if either is wrong.",
            row=record.first_line,
        )
        # A note or a total starts with a word, where a row that was cut short may not.
        is_wordy = cells < expected and record.text.lstrip('"#*- ')[:1].isalpha()
        if (
            is_wordy
            and not self._has_rows_below(record, block)
            and (choices := self._footer.choices(record.first_line))
        ):
            error.details["choices"] = choices
        raise error

    def _count_cells(self, record: Block) -> int:
        return self._quoted_cell.sub("", record.text).count(self._dialect.delimiter) + 1

    def _has_rows_below(self, record: Block, block: Block) -> bool:
        below = (one for one in self._each_record(block) if one.first_line > record.first_line)
        width = len(self._dialect.names)
        return any(self._count_cells(one) >= width and not self._blank.fullmatch(one.text) for one in below)

    def _parse(self, text: str) -> list[pa.Array]:
        if self._dialect.is_spaced:
            text = self._spacing.sub(r"\1", text)
        # Arrow would drop a U+FEFF that starts the text, so a blank row goes first.
        data = b"\r\n" + text.encode()
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=[str(position) for position in range(len(self._dialect.names))],
                block_size=len(data) + 1,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._dialect.delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                default_column_type=pa.string(),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        return [column.combine_chunks()[1:] for column in table.columns]


def _end(pattern: re.Pattern[str], text: str) -> int:
    match = pattern.match(text)
    return match.end() if match else 0


def _bad_quote(record: str, line: int) -> InvalidInputError:
    return InvalidInputError(
        f"Line {line} has a quoted cell that is not closed at its end: {shown(record)}. "
        'Close it, and write each quote inside it as "".',
        row=line,
    )
