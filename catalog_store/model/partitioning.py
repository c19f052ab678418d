"""Partition and sort fields, as the API spells them: `day(ts)`, `bucket(16, id)`, `-id`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.paths import resolve_path
from catalog_store.model.types import Column, DataType

_TIME_UNITS = ("year", "month", "day", "hour")
_CALL = re.compile(r"(\w+)\s*\(\s*(?:([0-9]{1,10})\s*,)?(.+)\)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Transform:
    """`identity`, a unit of time, `void`, or `bucket` or `truncate` with a width."""

    name: str
    width: int | None = None

    def accepts(self, data_type: DataType) -> bool:
        is_time = str(data_type).startswith("timestamp")
        if self.name == "void":
            return True
        if not types.is_scalar(data_type) or str(data_type).startswith("geo"):
            return False
        if self.name in _TIME_UNITS:
            return is_time or (data_type == types.DATE and self.name != "hour")
        if self.name == "bucket":
            return data_type != types.BOOLEAN and data_type not in types.FLOATS
        if self.name == "truncate":
            exact_number = types.is_numeric(data_type) and data_type not in types.FLOATS
            return exact_number or data_type in (types.STRING, types.BINARY)
        return self.name == "identity"

    def spell(self, column: str) -> str:
        if self == IDENTITY:
            return column
        return f"{self.name}({column})" if self.width is None else f"{self.name}({self.width}, {column})"


IDENTITY = Transform("identity")


@dataclass(frozen=True, slots=True)
class PartitionField:
    column: str
    transform: Transform = IDENTITY

    def __str__(self) -> str:
        return self.transform.spell(self.column)


@dataclass(frozen=True, slots=True)
class SortField:
    source: PartitionField
    descending: bool = False

    def __str__(self) -> str:
        return ("-" if self.descending else "") + str(self.source)


def parse_partitioning(texts: Sequence[str], columns: Sequence[Column]) -> tuple[PartitionField, ...]:
    fields: list[PartitionField] = []
    for index, text in enumerate(texts):
        where = f"partition_by[{index}]"
        field = _parse_field(text, columns, where)
        source = resolve_path(columns, field.column, field=where).type
        if source in types.NANO_TIMESTAMPS or (source == types.TIME and field.transform == IDENTITY):
            raise InvalidInputError(
                f"Spark cannot partition by {field}, which is {source}. Use a timestamp column.", field=where
            )
        for earlier in fields:
            both_time = {earlier.transform.name, field.transform.name} <= set(_TIME_UNITS)
            if earlier == field or (earlier.column == field.column and both_time):
                raise InvalidInputError(f"{field} is redundant beside {earlier}.", field=where)
        fields.append(field)
    return tuple(fields)


def parse_sorting(texts: Sequence[str], columns: Sequence[Column]) -> tuple[SortField, ...]:
    return tuple(
        SortField(_parse_field(text.removeprefix("-"), columns, f"sort_by[{index}]"), text.startswith("-"))
        for index, text in enumerate(texts)
    )


def _parse_field(text: str, columns: Sequence[Column], where: str) -> PartitionField:
    transform = IDENTITY
    column = text
    if (call := _CALL.fullmatch(text.strip())) and all(known.name != text for known in columns):
        transform = Transform(call[1].lower(), int(call[2]) if call[2] else None)
        column = call[3].strip()
        sized = transform.name in ("bucket", "truncate") and 0 < (transform.width or 0) < 2**31
        if not sized and not (transform.name in (*_TIME_UNITS, "identity") and transform.width is None):
            raise InvalidInputError(
                f"Cannot read {text!r}: use a column, year(c), month(c), day(c), hour(c), "
                "bucket(n, c) or truncate(n, c), with n above 0.",
                field=where,
            )
    path = resolve_path(columns, column, field=where)
    if not transform.accepts(path.type):
        raise InvalidInputError(f"Cannot use {text!r}, as {column} is {path.type}.", field=where)
    return PartitionField(str(path), transform)
