"""Reads CSV as people save it."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.model import limits, types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.types import Column, DataType
from catalog_store.rows.arrays import first_true, null_where
from catalog_store.rows.csv.blocks import Block, Grammar, count_lines
from catalog_store.rows.csv.decimals import DecimalPointCheck
from catalog_store.rows.csv.dialect import SAMPLE_ROWS, CsvDialect, find_dialect
from catalog_store.rows.csv.header import is_number, is_total
from catalog_store.rows.csv.replay import MAX_REPLAYED_BYTES, ParsedBlock, Replay
from catalog_store.rows.csv.totals import ColumnSum, are_totals
from catalog_store.rows.inference import CellProfile
from catalog_store.rows.names import NameIndex
from catalog_store.rows.omissions import Omitted, omitted_in_array
from catalog_store.rows.options import ReadOptions
from catalog_store.rows.problems import AmbiguousValueError, BadValueError, Choice, shown
from catalog_store.rows.spool import read_text
from catalog_store.rows.text_columns import convert_texts
from catalog_store.rows.transport import is_binary

_NOT_AVAILABLE = "NA"


class CsvChunk:
    def __init__(
        self,
        parsed: ParsedBlock,
        grammar: Grammar,
        dialect: CsvDialect,
        options: ReadOptions,
        points: DecimalPointCheck,
        *,
        keeps_null_rows: bool = False,
    ) -> None:
        block, cells = parsed
        self._block = block
        self._grammar = grammar
        self._dialect = dialect
        self._options = options
        self._points = points
        self._kept = pc.invert(_blank_rows(cells))
        if keeps_null_rows and self._kept.false_count:
            self._kept = pc.or_(self._kept, grammar.bare_records(block))
        if self._kept.false_count:
            cells = [texts.filter(self._kept) for texts in cells]
        self._cells = dict(zip(dialect.names, cells, strict=True))
        self.names = dialect.filled
        for position, name in enumerate(dialect.names):
            if not name.strip():
                self._ensure_unused(position, cells[position])

    def __len__(self) -> int:
        return self._kept.true_count

    def row_number(self, index: int) -> int:
        return self._grammar.line_of(self._block, pc.indices_nonzero(self._kept)[index].as_py())

    def first_mention(self, name: str) -> int:
        return self._dialect.first_line

    def convert(self, names: Sequence[str], column: Column) -> pa.Array:
        if column.type == types.STRING:
            texts = _without(self._cells[names[0]], self._options.null)
        else:
            texts = self.values(names[0], keep_empty=is_binary(column.type))
        if (
            self._options.decimal is None
            and types.is_numeric(column.type)
            and column.type not in types.INTEGERS
        ):
            self._points.add(column.name, texts, self.row_number)
        try:
            return convert_texts(texts, column, self._options)
        except BadValueError as problem:
            text = texts[problem.index].as_py()
            if text and not problem.path and len(text) < 10 and not any(map(str.isdigit, text)):
                problem.args = (f"{problem} If it stands for no value, pass null={text}",)
                problem.choices.append(Choice(option="null", value=text, example="null"))
            raise

    def omitted(self, names: Sequence[str], column: Column) -> Omitted:
        if not isinstance(column.type, types.StructType):
            return {}
        return omitted_in_array(self.values(names[0]), column, (column.name,))

    def values(self, name: str, *, keep_empty: bool = False) -> pa.Array:
        """The cells as a column that is not text reads them."""
        markers = [_NOT_AVAILABLE, *(marker.strip() for marker in self._options.null)]
        return _without(pc.utf8_trim_whitespace(self._cells[name]), markers if keep_empty else [*markers, ""])

    def ends_like_total(self) -> bool:
        """Return whether the last row is a word such as Total, and nothing else but numbers."""
        return is_total([texts[-1].as_py() or "" for texts in self._cells.values()])

    def total_refused(self, problem: str) -> InvalidInputError:
        line = self.row_number(len(self) - 1)
        return InvalidInputError(f"Line {line} {problem}", row=line)

    def _ensure_unused(self, position: int, texts: pa.Array) -> None:
        if (index := first_true(pc.not_equal(pc.utf8_trim_whitespace(texts), ""))) is not None:
            line = self.row_number(index)
            raise InvalidInputError(
                f"Line {line} has {shown(texts[index].as_py())} in column {position + 1}, which has no name "
                f"in the header on line {self._dialect.first_line}. Name the column or remove it, "
                "or pass header_row if that is not the header.",
                row=line,
            )


class CsvSource:
    unit = "Line"

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path = path
        self._options = options
        self._dialect: CsvDialect | None = None
        self._replay: Replay | None = None

    def chunks(self, columns: Sequence[Column]) -> Iterator[CsvChunk]:
        last = None
        for chunk in self._read(columns):
            last = chunk if len(chunk) else last
            yield chunk
        if last is not None and last.ends_like_total() and self._adds_up(last, columns):
            raise last.total_refused(
                "is the total of the rows above it. Remove it, or, to load it as a row, move it up or send it alone."
            )

    def infer(self, known: Sequence[Column]) -> dict[str, DataType]:
        index = NameIndex(known)
        chunks = self.chunks(known)
        profiles = {name: CellProfile(self._options) for name in next(chunks).names if not index.find(name)}
        if profiles and self._path.stat().st_size <= MAX_REPLAYED_BYTES:
            self._replay = Replay()
        lines: dict[AmbiguousValueError, int] = {}
        last = None
        for chunk in chunks if profiles else ():
            last = chunk if len(chunk) else last
            for name, profile in profiles.items():
                profile.add(chunk.values(name))
                if (ambiguity := profile.ambiguity()) and ambiguity not in lines:
                    lines[ambiguity] = chunk.row_number(ambiguity.index)
        # For a new table the label is enough, since it would make text of a column of numbers or dates.
        if last is not None and not known and last.ends_like_total():
            raise last.total_refused(
                "looks like a total of the rows above it. Remove it, or, to load it as a row, create the table first."
            )
        for name, profile in profiles.items():
            if ambiguity := profile.ambiguity():
                ambiguity.args = (f"{ambiguity} (To keep it as text, first declare it as a string column.)",)
                raise ambiguity.in_row(name.strip(), self.unit, lines[ambiguity])
        return {name: profile.result() for name, profile in profiles.items()}

    def _adds_up(self, last: CsvChunk, columns: Sequence[Column]) -> bool:
        """Return whether the last row's numbers are sums of their columns. This reads the file once more."""
        cells = {name: last.values(name)[-1].as_py() for name in last.names}
        sums = {
            name: ColumnSum(cell, self._options) for name, cell in cells.items() if cell and is_number(cell)
        }
        for chunk in self._read(columns):
            for name, column_sum in sums.items():
                column_sum.add(chunk.values(name))
        return are_totals(list(sums.values()))

    def _read(self, columns: Sequence[Column]) -> Iterator[CsvChunk]:
        # Found once, so that rows are read by the header from which their columns were inferred.
        self._dialect = dialect = self._dialect or find_dialect(self._sample(), self._options, columns)
        grammar = Grammar(dialect)
        keeps_null_rows = _keeps_null_rows(dialect, columns)
        points = DecimalPointCheck(dialect)
        empty = Block("", dialect.last_line + 1)
        yield CsvChunk((empty, grammar.parse(empty)), grammar, dialect, self._options, points)
        for parsed in self._parsed_blocks(grammar):
            yield CsvChunk(parsed, grammar, dialect, self._options, points, keeps_null_rows=keeps_null_rows)
        points.finish()

    def _parsed_blocks(self, grammar: Grammar) -> Iterable[ParsedBlock]:
        if self._replay and self._replay.is_whole:
            return self._replay
        blocks = grammar.blocks(read_text(self._path, self._options.encoding))
        parsed = ((block, grammar.parse(block)) for block in blocks)
        return self._replay.record(parsed) if self._replay else parsed

    def _sample(self) -> str:
        sample = ""
        lines = SAMPLE_ROWS + (self._options.header_row or 0)
        for text in read_text(self._path, self._options.encoding):
            sample += text
            if count_lines(sample) > lines or len(sample) > limits.MAX_ROW_BYTES:
                break
        return sample


def _keeps_null_rows(dialect: CsvDialect, columns: Sequence[Column]) -> bool:
    """Return whether bare delimiters are a row of nulls, which text columns can spell in no other way."""
    named = map(NameIndex(columns).find, dialect.names)
    return dialect.is_quoted and all(
        column and column.nullable and (column.type == types.STRING or is_binary(column.type))
        for column in named
    )


def _without(texts: pa.Array, markers: Sequence[str]) -> pa.Array:
    for marker in markers:
        texts = null_where(pc.equal(texts, marker), texts)
    return texts


def _blank_rows(cells: Sequence[pa.Array]) -> pa.Array:
    """Empty lines, and the rows of bare delimiters that spreadsheets save."""
    blank = pa.repeat(True, len(cells[0]))
    for texts in cells:
        blank = pc.and_(blank, texts.is_null())
        if not blank.true_count:
            break
    return blank
