"""Lays captured rows out in a table's columns, and finds out how those would have to change."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.capture.model.tables import INFERRED, MAX_COLUMNS, UNTYPED
from catalog_store.capture.rows.cells import convert_cells
from catalog_store.capture.rows.flush_events import Row
from catalog_store.capture.rows.widening import Values
from catalog_store.formats.base import FormatLimits
from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.names import ensure_name
from catalog_store.model.tables import ensure_unreserved
from catalog_store.model.types import Column, DataType
from catalog_store.rows.names import folded
from catalog_store.rows.options import MACHINE_WRITTEN, ReadOptions
from catalog_store.rows.problems import null_refused, shown


class TooManyCellsError(Exception):
    """Lay out fewer rows at a time."""


@dataclass(frozen=True, slots=True)
class ColumnLayout:
    columns: Sequence[Column]
    # Those that change capture fills, whether or not the table has them yet.
    own: Sequence[Column]
    # Inferred columns that have turned out not to be able to change.
    fixed: Set[str] = frozenset()
    max_cells: int | None = None
    limits: FormatLimits = field(default_factory=FormatLimits)
    # For text in the columns whose types no source declares.
    options: ReadOptions = MACHINE_WRITTEN


@dataclass(slots=True)
class SchemaDelta:
    """What the rows ask of the table's columns."""

    added: list[Column] = field(default_factory=list)
    # Columns that have held only nulls, as they are to be now that they have values.
    typed: list[Column] = field(default_factory=list)
    # The types that would hold the new values, best first.
    outgrown: dict[str, list[DataType]] = field(default_factory=dict)


class ColumnBuilder:
    """`refuse` is told of each row that does not fit, by its index. A column that is `outgrown` has no array."""

    def __init__(
        self,
        rows: Sequence[Row],
        layout: ColumnLayout,
        declared: Mapping[str, Set[DataType]],
        refuse: Callable[[int, str, str], None],
    ) -> None:
        self._rows = list(rows)
        self._layout = layout
        self._declared = declared
        self._refuse = refuse
        self.schema_delta = SchemaDelta()
        self.arrays: dict[str, pa.Array] = {}
        own = {folded(column.name) for column in layout.own}
        self.columns = [column for column in layout.columns if folded(column.name) not in own]
        self._spellings = self._named(own)
        width = len({*self._spellings, *(folded(column.name) for column in self.columns)})
        if layout.max_cells and width * len(rows) > layout.max_cells:
            raise TooManyCellsError
        inferred = [column for column in self.columns if self._may_change(column)]
        # These come first, so that a row which they refuse adds and widens nothing.
        for column in self.columns:
            if not self._may_change(column):
                self._convert(column, self._values(column))
        for column in inferred:
            self._adapt(column)
        self._add_columns()
        self._drop_refused_texts()

    def require(self, excused: Callable[[int, Column], bool]) -> None:
        """Refuse the rows that have a null where the table takes none."""
        for column in self.columns:
            if not column.nullable and column.name in self.arrays and self.arrays[column.name].null_count:
                for index in pc.indices_nonzero(self.arrays[column.name].is_null()).to_pylist():
                    if not excused(index, column):
                        self._drop(index, null_refused().in_column(column.name).message, column.name)

    def _may_change(self, column: Column) -> bool:
        is_ours = column.doc in (INFERRED, UNTYPED) and column.name not in self._layout.fixed
        return is_ours and types.is_scalar(column.type)

    def _named(self, own: Set[str]) -> dict[str, list[str]]:
        """Each column's spellings in the rows, by its folded name."""
        known = {folded(column.name) for column in self.columns}
        spellings = defaultdict(list)
        faults = {}
        count = len(self.columns) + len(own)
        limits = self._layout.limits
        in_files = {limits.name_in_files(c.name): c.name for c in (*self.columns, *self._layout.own)}
        for name in _names_in(self._rows):
            is_new = folded(name) not in known and folded(name) not in spellings
            if is_new and (fault := _fault(name, own, count) or _format_fault(name, limits, in_files)):
                faults[name] = fault
            else:
                spellings[folded(name)].append(name)
                count += is_new
        for index, row in enumerate(self._rows if faults else ()):
            if (faulty := next((name for name in row if name in faults), None)) is not None:
                self._drop(index, faults[faulty], faulty)
        if any(len(names) > 1 for names in spellings.values()):
            self._drop_ambiguous()
        return dict(spellings)

    def _drop_ambiguous(self) -> None:
        for index, row in enumerate(self._rows):
            names: dict[str, str] = {}
            if twice := next((name for name in row if names.setdefault(folded(name), name) != name), None):
                self._drop(index, f"The row names the column {shown(twice)} twice, ignoring case.", twice)

    def _values(self, column: Column) -> list[Any]:
        names = self._spellings.get(folded(column.name), [column.name])
        default = column.default
        if len(names) == 1:
            name = names[0]
            return [row.get(name, default) for row in self._rows]
        spellings = set(names)
        return [next((row[name] for name in row if name in spellings), default) for row in self._rows]

    def _convert(self, column: Column, values: list[Any]) -> None:
        options = MACHINE_WRITTEN if folded(column.name) in self._declared else self._layout.options
        self.arrays[column.name], misfits = convert_cells(values, column, options)
        for index, problem in misfits.items():
            self._drop(index, problem.in_column(column.name).message, column.name)

    def _adapt(self, column: Column) -> None:
        cells = self._values(column)
        values = Values(cells, self._declared.get(folded(column.name), frozenset()))
        if column.doc == UNTYPED and column.type == types.STRING and values.kinds:
            self.schema_delta.typed.append(replace(column, type=values.first_type()[0], doc=INFERRED))
        elif column.type == types.STRING:
            self._convert(column, cells)
        elif promoted := values.promotion(column.type):
            self.schema_delta.outgrown[column.name] = [promoted]
        elif (array := values.held_as(column.type)) is not None:
            self.arrays[column.name] = array
        else:
            self.schema_delta.outgrown[column.name] = values.wider_types(column.type)

    def _add_columns(self) -> None:
        known = {folded(column.name) for column in self.columns}
        for key, names in self._spellings.items():
            if key in known or not any(name in row for row in self._rows for name in names):
                continue
            cells = self._values(Column(names[0], types.STRING))
            declared = self._declared.get(key, frozenset())
            values = Values(cells, declared)
            data_type, array = values.first_type()
            column = Column(names[0], data_type, doc=INFERRED if values.are_typed else UNTYPED)
            self.schema_delta.added.append(column)
            self.columns.append(column)
            if array is None:
                self._convert(column, cells)
            else:
                self.arrays[column.name] = array

    def _drop_refused_texts(self) -> None:
        for name, texts in self._layout.limits.refused_texts.items():
            if (array := self.arrays.get(name)) is not None:
                for index in pc.indices_nonzero(pc.is_in(array, pa.array(texts, array.type))).to_pylist():
                    text = shown(array[index].as_py())
                    reason = (
                        f"The table's format would store {text} in the partition column {name!r} as null."
                    )
                    self._drop(index, reason, name)

    def _drop(self, index: int, reason: str, column: str) -> None:
        self._refuse(index, reason, column)
        self._rows[index] = {}


def _names_in(rows: Sequence[Row]) -> list[str]:
    """Return the rows' names in the order of their first mention, which the first row mostly settles."""
    count = len(set[str]().union(*rows))
    names: Row = {}
    for row in rows:
        names |= row
        if len(names) == count:
            break
    return list(names)


def _format_fault(name: str, limits: FormatLimits, in_files: dict[str, str]) -> str | None:
    """Why the table's format takes no column of this name. If it does, the name is added to `in_files`."""
    if folded(name) in limits.reserved_names:
        return f"The column {shown(name)} cannot be added: the table's format or partitioning has taken the name."
    if (other := in_files.setdefault(limits.name_in_files(name), name)) != name:
        return f"The column {shown(name)} cannot be added: in the table's files it has the name of {shown(other)}."
    return None


def _fault(name: str, own: Set[str], column_count: int) -> str | None:
    """Why no column can be added under this name."""
    try:
        ensure_unreserved([Column(ensure_name(name, field="after").strip(), types.STRING)])
    except InvalidInputError as error:
        return f"The column {shown(name)} cannot be added. {error.message}"
    if folded(name) in own:
        return f"The column {shown(name)} cannot be added: change capture fills it."
    if column_count >= MAX_COLUMNS:
        return f"The column {shown(name)} cannot be added: change capture stops at {MAX_COLUMNS:,} columns."
    return None
