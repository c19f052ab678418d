"""A checkpoint's `stats_parsed` and `partitionValues_parsed`, which hold as structs what an entry has as text."""

import json
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import partial
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.formats.delta.actions import LoggedFile
from catalog_store.formats.delta.configuration import TableConfiguration
from catalog_store.formats.delta.schemas import Field, Json
from catalog_store.formats.delta.statistics import bounds
from catalog_store.model import types
from catalog_store.model.types import Column, DecimalType, StructType

# The unit to read INT96 in. Spark stores a time with a zone so, and one without in microseconds.
INT96_UNIT = "ms"
_ARROW_TYPES = {
    "boolean": pa.bool_(),
    "byte": pa.int8(),
    "short": pa.int16(),
    "integer": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "string": pa.string(),
    "binary": pa.binary(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "timestamp_ntz": pa.timestamp("us"),
}
_EXACT = Context(prec=80)
_UNBOUNDED = (types.BOOLEAN, types.BINARY)


def as_json(parsed: pa.Array) -> list[str | None]:
    """Return each of a checkpoint's `stats_parsed` as the `stats` of an entry."""
    return [orjson.dumps(found).decode() if found else None for found in _json_values(parsed)]


def statistics_column(files: Sequence[LoggedFile], table_config: TableConfiguration) -> pa.StructArray:
    """Return `stats_parsed`. A statistic that its column's type cannot hold is null."""
    # Not `file.statistics`, whose decimals have passed through a double.
    recorded = [json.loads(f.action["stats"], parse_float=Decimal) if f.statistics else None for f in files]
    partitions = {partition.field.column.id for partition in table_config.partitions}
    columns = [column for column in table_config.schema.columns if column.id not in partitions]
    members = {
        "numRecords": _array(_members(recorded, "numRecords"), pa.int64(), bounds.integer),
        **{
            kind: _struct(_members(recorded, kind), columns, table_config, side)
            for kind, side in (*bounds.SIDES.items(), ("nullCount", None))
        },
        "tightBounds": _array(_members(recorded, "tightBounds"), pa.bool_(), lambda value: value),
    }
    return _joined(members, recorded)


def partitions_column(files: Sequence[LoggedFile], table_config: TableConfiguration) -> pa.StructArray | None:
    """Return `partitionValues_parsed`, or None if there is none or a value cannot be read.

    A null in that value's place would tell readers that its rows are null.
    """
    members = {}
    for partition in table_config.partitions:
        field = partition.field
        texts = [file.action["partitionValues"].get(field.physical[0]) or None for file in files]
        try:
            values = [None if text is None else _partition_value(text, field) for text in texts]
            members[field.physical[0]] = pa.array(values, _arrow_type(field))
        except bounds.UNREADABLE:
            return None
    return _joined(members, files)


def _json_values(array: pa.Array) -> list[Any]:
    """Each value as Delta's JSON spells it, or None for one that it has no spelling for."""
    kind = array.type
    if pa.types.is_struct(kind):
        members = {field.name: _json_values(part) for field, part in zip(kind, array.flatten(), strict=True)}
        return [
            {name: values[row] for name, values in members.items() if values[row] is not None} or None
            for row in range(len(array))
        ]
    if pa.types.is_timestamp(kind):
        zone = "Z" if kind.tz or kind.unit == INT96_UNIT else ""
        # As text, since Python has no year beyond 9999.
        texts = pc.cast(array.cast(pa.timestamp(kind.unit)), pa.string()).to_pylist()
        return [text and text.replace(" ", "T") + zone for text in texts]
    if pa.types.is_date(kind):
        return pc.cast(array, pa.string()).to_pylist()
    if pa.types.is_decimal(kind):
        return [None if n is None else orjson.Fragment(format(n, "f")) for n in array.to_pylist()]
    if pa.types.is_floating(kind):
        return [n if n is None or math.isfinite(n) else json.dumps(n) for n in array.to_pylist()]
    return [value if isinstance(value, int | str) else None for value in array.to_pylist()]


def _members(holders: Sequence[object], name: str) -> list[Any]:
    return [holder.get(name) if isinstance(holder, dict) else None for holder in holders]


def _struct(
    recorded: Sequence[Json | None],
    columns: Sequence[Column],
    table_config: TableConfiguration,
    side: int | None,
) -> pa.StructArray | None:
    """One kind of statistic, for the columns that any file has it for. Without a `side` it is the null count."""
    members = {}
    for column in columns:
        field = table_config.schema.fields[column.id]
        name = field.physical[-1]
        values = _members(recorded, name)
        if all(value is None for value in values):
            continue
        if isinstance(column.type, StructType):
            members[name] = _struct(values, column.type.fields, table_config, side)
        elif side is None:
            members[name] = _array(values, pa.int64(), bounds.integer)
        elif column.type not in _UNBOUNDED and (arrow_type := _arrow_type(field)):
            members[name] = _array(values, arrow_type, partial(_bound, column.type, side))
    return _joined(members, recorded)


def _joined(members: dict[str, pa.Array | None], holders: Sequence[object]) -> pa.StructArray | None:
    """None without any member, since Parquet has no empty struct."""
    present = {name: array for name, array in members.items() if array is not None}
    if not present:
        return None
    absent = pa.array([holder is None for holder in holders], pa.bool_())
    return pa.StructArray.from_arrays(list(present.values()), list(present), mask=absent)


def _array(values: Sequence[Any], arrow_type: pa.DataType, convert: Callable[[Any], Any]) -> pa.Array:
    with suppress(*bounds.UNREADABLE):
        return pa.array([None if value is None else convert(value) for value in values], arrow_type)
    # One at a time is slower, and loses only those that are at fault.
    return pa.array([_held(value, arrow_type, convert) for value in values], arrow_type)


def _held(value: Any, arrow_type: pa.DataType, convert: Callable[[Any], Any]) -> Any:
    with suppress(*bounds.UNREADABLE):
        return pa.scalar(convert(value), arrow_type).as_py()
    return None


def _arrow_type(field: Field) -> pa.DataType | None:
    data_type = field.column.type
    if isinstance(data_type, DecimalType):
        return pa.decimal128(data_type.precision, data_type.scale)
    return None if types.is_nested(data_type) else _ARROW_TYPES.get(field.spelled_type)


def _bound(data_type: types.DataType, side: int, value: Any) -> Any:
    if isinstance(data_type, DecimalType):
        outwards = ROUND_CEILING if side == bounds.UPPER else ROUND_FLOOR
        return Decimal(value).quantize(Decimal(1).scaleb(-data_type.scale), outwards, _EXACT)
    if data_type in types.INTEGERS:
        return bounds.integer(value)
    return _from_text(value, data_type)


def _partition_value(text: str, field: Field) -> Any:
    data_type = field.column.type
    if data_type == types.BOOLEAN:
        return {"true": True, "false": False}[text.lower()]
    if data_type in types.INTEGERS:
        return int(text)
    return Decimal(text) if isinstance(data_type, DecimalType) else _from_text(text, data_type)


def _from_text(text: Any, data_type: types.DataType) -> Any:
    if data_type in types.FLOATS:
        return float(text)
    if data_type == types.DATE:
        return date.fromisoformat(text)
    return datetime.fromisoformat(text) if data_type in types.TIMESTAMPS else text
