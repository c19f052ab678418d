"""Reads CSV as people save it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from catalog_store.model import limits, types
from catalog_store.model.types import Column
from catalog_store.rows.column_formats import ColumnFormats, Points, TextColumn
from catalog_store.rows.csv.blocks import Block, Grammar, count_lines
from catalog_store.rows.csv.chunk import CsvChunk, CsvFile
from catalog_store.rows.csv.dialect import SAMPLE_ROWS, CsvDialect, find_dialect
from catalog_store.rows.csv.footer import Footer, without_last_lines
from catalog_store.rows.csv.header import is_number, is_total
from catalog_store.rows.csv.inference import CsvInference
from catalog_store.rows.csv.replay import MAX_REPLAYED_BYTES, ParsedBlock, Replay
from catalog_store.rows.csv.totals import ColumnSum, are_totals
from catalog_store.rows.inference import Inferred
from catalog_store.rows.names import NameIndex
from catalog_store.rows.options import ReadOptions
from catalog_store.rows.spool import read_text
from catalog_store.rows.transport import is_binary


class CsvSource:
    unit = "Line"

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path = path
        self._options = options
        self._file: CsvFile | None = None
        self._replay: Replay | None = None

    def chunks(self, columns: Sequence[Column]) -> Iterator[CsvChunk]:
        last = None
        rows = 0
        for chunk in self._read(columns):
            rows += len(chunk)
            last = chunk if len(chunk) else last
            yield chunk
        if last is not None and self._options.skip_last != 0:
            self._ensure_no_total(last, rows - len(last), columns)
        self._open(columns).formats.finish()

    def infer(self, known: Sequence[Column]) -> dict[str, Inferred]:
        file = self._open(known)
        index = NameIndex(known)
        declared = NameIndex(self._options.types)
        new = [name for name in file.dialect.filled if not index.find(name)]
        if not new:
            return {}
        if self._path.stat().st_size <= MAX_REPLAYED_BYTES:
            self._replay = Replay()
        inference = CsvInference(file, [name for name in new if not declared.find(name)])
        found = inference.run(self._read(known), is_new_table=not known)
        return {name: found.get(name, Inferred(types.STRING)) for name in new}

    def found_options(self) -> Mapping[str, str | int]:
        dialect = self._open(()).dialect
        delimiter = {"delimiter": dialect.delimiter} if len(dialect.names) > 1 else {}
        return {**delimiter, "header_row": dialect.first_line}

    def _find_dialect(self, columns: Sequence[Column]) -> CsvDialect:
        return find_dialect(self._sample(), self._options, columns)

    def _points(self, dialect: CsvDialect) -> Points:
        if len(dialect.names) > 1 and dialect.delimiter == ",":
            return Points.USUALLY_DECIMAL
        return (
            Points.UNCLEAR if len(dialect.names) > 1 or dialect.delimiter == ";" else Points.DECIMAL_IF_EVEN
        )

    def _parse(self, grammar: Grammar, block: Block) -> list[pa.Array]:
        return grammar.parse(block)

    def _open(self, columns: Sequence[Column]) -> CsvFile:
        """The header is found once, so that rows are read by the one from which their columns were inferred."""
        if self._file is None:
            dialect = self._find_dialect(columns)
            footer = Footer(self._whole_text, self._options)
            formats = ColumnFormats(self._options, self.unit, self._text_columns, self._points(dialect))
            self._file = CsvFile(dialect, Grammar(dialect, footer), self._options, formats, footer)
        return self._file

    def _ensure_no_total(self, last: CsvChunk, rows_above: int, columns: Sequence[Column]) -> None:
        totals = [index for index in last.closing_rows() if is_total(last.row(index))]
        if totals and self._adds_up(last.row(totals[0]), rows_above + totals[0] + 1, columns):
            cells = filter(None, last.row(totals[0]))
            footer = self._open(columns).footer
            raise footer.refusal(last.row_number(totals[0]), "is the total of the rows above it.", cells)

    def _adds_up(self, total: Sequence[str], rows: int, columns: Sequence[Column]) -> bool:
        """Return whether a row's numbers are sums of those above it. It is the last of the first `rows`."""
        file = self._open(columns)
        sums = {
            name: ColumnSum(name, cell.strip(), file.formats)
            for name, cell in zip(file.dialect.filled, total, strict=True)
            if is_number(cell)
        }
        for chunk in self._read(columns):
            for name, column_sum in sums.items():
                column_sum.add(chunk.values(name)[: max(rows, 0)])
            rows -= len(chunk)
        return are_totals(list(sums.values()))

    def _read(self, columns: Sequence[Column]) -> Iterator[CsvChunk]:
        file = self._open(columns)
        keeps_null_rows = _keeps_null_rows(file.dialect, columns)
        empty = Block("", file.dialect.last_line + 1)
        yield CsvChunk((empty, file.grammar.parse(empty)), file)
        blocks = self._parsed_blocks(file.grammar)
        if self._replay and not self._replay.is_whole:
            blocks = self._replay.record(blocks)
        for parsed in blocks:
            yield CsvChunk(parsed, file, keeps_null_rows=keeps_null_rows)

    def _text_columns(self) -> Iterator[TextColumn]:
        file = self._open(())
        for parsed in self._parsed_blocks(file.grammar):
            chunk = CsvChunk(parsed, file)
            for name in chunk.names:
                yield TextColumn(name, chunk.values(name), chunk.row_number)

    def _parsed_blocks(self, grammar: Grammar) -> Iterable[ParsedBlock]:
        if self._replay and self._replay.is_whole:
            return self._replay
        return ((block, self._parse(grammar, block)) for block in grammar.blocks(self._text()))

    def _whole_text(self) -> Iterator[str]:
        return read_text(self._path, self._options.encoding)

    def _text(self) -> Iterator[str]:
        return without_last_lines(self._whole_text(), self._options)

    def _sample(self) -> str:
        sample = ""
        lines = SAMPLE_ROWS + (self._options.header_row or 0) + (self._options.skip_rows or 0)
        for text in self._text():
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
