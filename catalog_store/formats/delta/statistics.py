"""A log's partition values and file statistics, in the form that the pruner takes."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa

from catalog_store.formats.delta.actions import MALFORMED, LoggedFile
from catalog_store.formats.delta.layout import Layout, Partition
from catalog_store.formats.iceberg.scan.specs import SpecField
from catalog_store.formats.iceberg.scan.spelling import for_people
from catalog_store.model import types
from catalog_store.model.filters import EVERYTHING, Filter
from catalog_store.model.partitioning import IDENTITY
from catalog_store.model.paths import ColumnPath
from catalog_store.model.types import DataType
from catalog_store.planning import ordering
from catalog_store.planning.ordering import Ordered
from catalog_store.planning.pruning import Pruner
from catalog_store.planning.statistics import ColumnStatistics, from_counts, from_values

_UNREADABLE = (*MALFORMED, ArithmeticError, pa.ArrowException)
# A decimal bound passes through a double, in some writers and in our JSON parser.
_DOUBLE_ERROR = Decimal("1e-14")


def matching(files: Sequence[LoggedFile], layout: Layout, row_filter: Filter) -> list[LoggedFile]:
    """The files that may hold a row which the filter matches."""
    if row_filter == EVERYTHING or not files:
        return list(files)
    answers = Pruner(row_filter).may_match(_Statistics(files, layout)).to_pylist()
    return [file for file, answer in zip(files, answers, strict=True) if answer]


def shown_partition(file: LoggedFile, partitions: Sequence[Partition]) -> dict[str, object]:
    shown: dict[str, object] = {}
    for partition in partitions:
        column, text = partition.field.column, _partition_text(file, partition)
        value = None if partition.hidden else _partition_value(text, column.type)
        field = SpecField(column.name, None, IDENTITY, column.type)
        shown[column.name] = text if value is None else for_people(field, value)
    return shown


class _Statistics:
    """A hidden partition says nothing here: writers compute it in their own time zone. Its source has bounds."""

    def __init__(self, files: Sequence[LoggedFile], layout: Layout) -> None:
        self._files, self._layout = files, layout
        self._known: dict[int, ColumnStatistics] = {}

    def __len__(self) -> int:
        return len(self._files)

    def about(self, path: ColumnPath) -> Sequence[ColumnStatistics]:
        if (field := self._layout.schema.fields.get(path.leaf.id)) is None:
            return ()
        if path.leaf.id not in self._known:
            partition = next((p for p in self._layout.partitions if p.field.column.id == path.leaf.id), None)
            self._known[path.leaf.id] = (
                self._of_partition(partition, path.type)
                if partition
                else self._of_column(field.physical, path.type)
            )
        return (self._known[path.leaf.id],)

    def _of_partition(self, partition: Partition, data_type: DataType) -> ColumnStatistics:
        texts = [_partition_text(file, partition) for file in self._files]
        values = {text: _partition_value(text, data_type) for text in set(texts)}
        return from_values(
            pa.array([values[text] for text in texts], ordering.arrow_type(data_type)),
            is_null=pa.array([text is None for text in texts], pa.bool_()),
        )

    def _of_column(self, physical: Sequence[str], data_type: DataType) -> ColumnStatistics:
        def gathered(kind: str, convert: Callable[[Any], Any], arrow_type: pa.DataType | None) -> pa.Array:
            found = []
            for file in self._files:
                try:
                    value = file.statistics[kind]
                    for name in physical:
                        value = value[name]
                    found.append(convert(value))
                except _UNREADABLE:
                    found.append(None)
            return pa.array(found, arrow_type)

        ordered = ordering.arrow_type(data_type)
        rows = pa.array([file.statistics.get("numRecords") for file in self._files], pa.int64())
        return from_counts(
            gathered("minValues", lambda value: _bound(value, data_type, -1), ordered),
            gathered("maxValues", lambda value: _bound(value, data_type, 1), ordered),
            rows=rows,
            values=rows,
            nulls=gathered("nullCount", _integer, pa.int64()),
            nans=pa.nulls(len(rows), pa.int64()),
        )


def _partition_text(file: LoggedFile, partition: Partition) -> str | None:
    """To Delta, empty text is null."""
    return file.action["partitionValues"].get(partition.field.physical[0]) or None


def _partition_value(text: str | None, data_type: DataType) -> Ordered:
    """None also where the text cannot be read."""
    if text is None:
        return None
    with suppress(*_UNREADABLE):
        if data_type == types.BOOLEAN:
            return {"true": 1, "false": 0}[text.lower()]
        if data_type in types.INTEGERS:
            return _integer(int(text))
        if data_type in types.FLOATS:
            return _narrowed(float(text)) if data_type == types.FLOAT32 else float(text)
        if isinstance(data_type, types.DecimalType):
            return ordering.to_ordered(data_type, Decimal(text))
        return _from_text(text, data_type)
    return None


def _from_text(text: str, data_type: DataType) -> Ordered:
    if data_type == types.DATE:
        return ordering.to_ordered(data_type, date.fromisoformat(text))
    if data_type in types.TIMESTAMPS:
        return ordering.to_ordered(data_type, datetime.fromisoformat(text))
    return text.encode() if data_type == types.STRING else None


def _bound(value: Any, data_type: DataType, side: int) -> Ordered:
    """Moved outwards by as much as writers round it. `side` is -1 for a lower bound and 1 for an upper one."""
    if data_type == types.BOOLEAN or data_type in types.INTEGERS:
        return _integer(value)
    if data_type in types.FLOATS:
        # The digits may be those of a float32, in a column that has been widened since.
        return (max if side > 0 else min)(float(value), _narrowed(float(value)))
    if isinstance(data_type, types.DecimalType):
        number = Decimal(str(value))
        moved = (number + side * abs(number) * _DOUBLE_ERROR).scaleb(data_type.scale)
        return ordering.from_unscaled(math.floor(moved) if side > 0 else math.ceil(moved))
    bound = _from_text(value, data_type)
    if data_type in types.TIMESTAMPS:
        return bound + 999 if side > 0 else bound - 999 * (bound <= 0)
    # Long text is cut to a prefix, and no UTF-8 has this byte.
    return bound + b"\xff" if data_type == types.STRING and side > 0 else bound


def _integer(value: Any) -> int:
    if not isinstance(value, int) or not -(2**63) <= value < 2**63:
        raise ValueError(value)
    return int(value)


def _narrowed(number: float) -> float:
    return pa.scalar(number, pa.float32()).as_py()
