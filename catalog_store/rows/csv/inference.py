"""Finds the types of a CSV file's new columns, and refuses what would turn numbers or dates into text unseen."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.types import DataType
from catalog_store.rows import amounts
from catalog_store.rows.arrays import first_true, null_where
from catalog_store.rows.column_formats import ColumnFormats
from catalog_store.rows.csv.cells import SPREADSHEET_ERROR, are_stand_ins, null_choice
from catalog_store.rows.csv.chunk import CsvChunk, CsvFile
from catalog_store.rows.csv.header import is_total
from catalog_store.rows.evidence import Clue, Witness
from catalog_store.rows.inference import Inferred, MomentReading, NumberReading
from catalog_store.rows.numbers import parse_number
from catalog_store.rows.options import ReadOptions
from catalog_store.rows.problems import BadValueError, Choice, shortened, shown
from catalog_store.rows.text_columns import all_match

_KEEP_AS_TEXT = "Pass types to keep it as text."
# Such as a sort code, or an IP address.
_MAY_BE_A_CODE = re.compile(r"\d\d([-.])\d\d\1\d\d|\d+(?:\.\d{3}){2,}")


class CellProfile:
    """One column, where every cell is text and any other type is a reading of it."""

    def __init__(self, name: str, options: ReadOptions, formats: ColumnFormats) -> None:
        self.name = name
        self.numbers = NumberReading(options)
        self.moments = MomentReading(options)
        # The first cell, such as #DIV/0!, that is neither a value nor sure to be null.
        self.stand_in: Witness | None = None
        # As they would be with no option, so that one meant for another column does not make this one text.
        self._unprompted = {
            reading: type(reading)(ReadOptions())
            for reading, option in ((self.numbers, options.decimal), (self.moments, options.date_format))
            if option
        }
        self._formats = formats
        self._has_values = False
        self._all_booleans = True

    def add(self, texts: pa.Array, row_of: Callable[[int], int]) -> None:
        if self._has_values and not self.is_typed and not self.contradiction():
            return
        if not amounts.are_plain_numbers(texts):
            stand_ins = are_stand_ins(texts)
            if self.stand_in is None and (index := first_true(stand_ins)) is not None:
                self.stand_in = Witness(row_of(index), texts[index].as_py())
            texts = null_where(stand_ins, texts)
        self._has_values |= texts.null_count < len(texts)
        self._all_booleans = self._all_booleans and all_match(texts, "(?i)^(true|false|wahr|falsch)$")
        if self.numbers.possible:
            plain, self.numbers.options = self._formats.numbers(self.name, texts)
            self.numbers.add(plain, row_of)
        if self.moments.possible:
            self.moments.add(self._formats.dates(self.name, texts), row_of)
        for unprompted in self._unprompted.values():
            unprompted.add(texts)

    def contradiction(self) -> tuple[BadValueError, Callable[[], int]] | None:
        """Return the value that does not fit an option, in a column that would be numbers or dates without it."""
        misfits = (reading.misfit for reading, unprompted in self._unprompted.items() if unprompted.possible)
        return None if self.is_typed else next(filter(None, misfits), None)

    @property
    def is_typed(self) -> bool:
        """Whether its values so far are all booleans, all numbers or all dates."""
        return self._has_values and (self._all_booleans or self.numbers.possible or self.moments.possible)

    def result(self) -> Inferred:
        if self._has_values and self._all_booleans:
            return Inferred(types.BOOLEAN)
        # Dates come first for date_format=%Y%m%d.
        if moment := self.moments.result():
            return Inferred(moment)
        inferred = self.numbers.inferred(self.name) or Inferred(types.STRING)
        return (
            replace(inferred, proposed=None) if Clue.PERCENT in self._formats.clues(self.name) else inferred
        )


class CsvInference:
    def __init__(self, file: CsvFile, names: Sequence[str]) -> None:
        self._file = file
        self._profiles = [CellProfile(name, file.options, file.formats) for name in names]

    def run(self, chunks: Iterable[CsvChunk], *, is_new_table: bool) -> dict[str, Inferred]:
        last = None
        for chunk in filter(len, chunks):
            if last is not None:
                self._add(last, last.closing_rows())
            self._add(chunk, range(chunk.closing_rows().start))
            last = chunk
        if last is not None:
            self._add_closing_rows(last, is_new_table)
        for profile in self._profiles:
            if contradiction := profile.contradiction():
                problem, find_row = contradiction
                problem.advise(_KEEP_AS_TEXT, self._type_choice({profile.name: types.STRING}, "text"))
                raise problem.in_row(profile.name.strip(), "Line", find_row())
        typed = [profile for profile in self._profiles if profile.is_typed]
        for profile in typed:
            self._ensure_clear(profile)
        self._ensure_no_amounts([profile for profile in typed if profile.numbers.result()])
        return {profile.name: profile.result() for profile in self._profiles}

    def _add(self, chunk: CsvChunk, rows: range) -> None:
        for profile in self._profiles if rows else ():
            texts = chunk.values(profile.name)[rows.start : rows.stop]
            profile.add(texts, lambda index: chunk.row_number(rows.start + index))

    def _add_closing_rows(self, chunk: CsvChunk, is_new_table: bool) -> None:
        if self._file.options.skip_last == 0:
            self._add(chunk, chunk.closing_rows())
            return
        for index in chunk.closing_rows():
            cells = chunk.row(index)
            typed = [profile for profile in self._profiles if profile.is_typed]
            self._add(chunk, range(index, index + 1))
            retyped = [profile.name for profile in typed if not profile.is_typed]
            # For a new table a total's label is enough, since no column is there to refuse it.
            if is_total(cells) and (is_new_table or retyped):
                problem = "looks like a total of the rows above it."
            elif retyped:
                problem = (
                    f"looks like a note or a summary, and would make the column {shown(retyped[0])} text."
                )
            else:
                continue
            raise self._file.footer.refusal(chunk.row_number(index), problem, filter(None, cells))

    def _ensure_clear(self, profile: CellProfile) -> None:
        formats = self._file.formats
        name = profile.name
        try:
            if profile.numbers.possible:
                formats.ensure_one_number_format(name)
            if profile.moments.possible:
                formats.ensure_one_date_order(name)
        except InvalidInputError as error:
            choices = [*error.details.get("choices", ()), self._type_choice({name: types.STRING}, "text")]
            details = {**error.details, "choices": choices}
            raise InvalidInputError(
                f"{error.message} {_KEEP_AS_TEXT}", field=error.field, **details
            ) from None
        for reading in (profile.numbers, profile.moments):
            if reading.possible and reading.ambiguity:
                problem, row = reading.ambiguity
                formats.narrowed(name, problem).advise(_KEEP_AS_TEXT)
                if _MAY_BE_A_CODE.fullmatch(str(problem.value)):
                    problem.choices.append(self._type_choice({name: types.STRING}, str(problem.value)))
                raise problem.in_row(name.strip(), "Line", row)
        if profile.stand_in and profile.result().type != types.STRING:
            row, text = profile.stand_in
            what = "a spreadsheet's error" if all_match(pa.array([text]), SPREADSHEET_ERROR) else "no value"
            problem = BadValueError(
                text, f"is {what}, in a column that is otherwise {profile.result().type}."
            )
            problem.advise(
                f"Pass null={text} to read it as null in every column, or pass types to keep the column as text.",
                null_choice(text),
                self._type_choice({name: types.STRING}, "text"),
            )
            raise problem.in_row(name.strip(), "Line", row)

    def _ensure_no_amounts(self, numeric: Sequence[CellProfile]) -> None:
        """A number cannot keep its currency, so the user must ask for that. One answer settles every such column."""
        formats = self._file.formats
        signed = [profile for profile in numeric if Clue.AMOUNT in formats.clues(profile.name)]
        if not signed:
            return
        name = signed[0].name
        row, text = formats.clues(name)[Clue.AMOUNT]
        plain, options = formats.numbers(name, pa.array([text]))
        number = parse_number(plain[0].as_py(), options.decimal)
        choices = [
            self._type_choice({one.name: one.numbers.exact_type() for one in signed}, str(number)),
            self._type_choice({one.name: types.STRING for one in signed}, shortened(text)),
        ]
        problem = BadValueError(
            text,
            "is an amount, which as text would neither add up nor sort. "
            "Pass types to make it a number without its sign, or to keep it as text.",
            choices=choices,
        )
        raise problem.in_row(name.strip(), "Line", row)

    def _type_choice(self, chosen: Mapping[str, DataType], example: str) -> Choice:
        """Its value is the whole option, with the types that were given before."""
        given = {column.name: column.type for column in self._file.options.types}
        spelled = {name.strip(): str(data_type) for name, data_type in (given | dict(chosen)).items()}
        return Choice(option="types", value=json.dumps(spelled, ensure_ascii=False), example=example)
