"""The statistics that Spark is shown in a draft, and those that go back to the table.

Spark takes a bound for exact, and skips a file by it in a delete, an update or a merge. Other writers round
decimals, cut text and leave NaN out. So Spark gets only bounds as wide as the planner takes them to be.
"""

import json
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

import orjson

from catalog_store.formats.delta.actions import LoggedFile
from catalog_store.formats.delta.schemas import Json, Schema
from catalog_store.formats.delta.statistics import bounds, partial_bounds
from catalog_store.formats.pruning import ordering
from catalog_store.model import types
from catalog_store.model.types import Column, DataType, StructType


def safe_to_skip_by(file: LoggedFile, schema: Schema, columns: Sequence[Column]) -> str | None:
    """Return the file's statistics for these columns, with bounds widened, and without those that cannot be."""
    if not file.statistics or not columns:
        return file.counted_only()
    safe = {
        "numRecords": file.statistics["numRecords"],
        "nullCount": _converted(file.statistics.get("nullCount"), columns, schema, _null_count),
    }
    trusts_text = not partial_bounds.may_be_partial(file)
    for kind, side in bounds.SIDES.items():
        convert = partial(_bound, side=side, trusts_text=trusts_text)
        safe[kind] = _converted(file.statistics.get(kind), columns, schema, convert)
    return orjson.dumps(safe).decode()


def after_deleting_rows(original: LoggedFile, rewritten: LoggedFile) -> str:
    """Return the statistics of a file that got a new deletion vector: its own, marked as no longer tight.

    Those that Spark gives back are the draft's. For a file without any, Spark takes them from the footer, and
    passes over row groups that have no bounds. So only its count is kept.
    """
    if not original.statistics:
        return orjson.dumps({"numRecords": rewritten.statistics["numRecords"], "tightBounds": False}).decode()
    # Each number keeps its digits, which a decimal's would not as a double.
    exact = json.loads(original.action["stats"], parse_float=orjson.Fragment, parse_int=orjson.Fragment)
    return orjson.dumps(exact | {"tightBounds": False}).decode()


def _converted(
    recorded: object, columns: Sequence[Column], schema: Schema, convert: Callable[[Any, DataType], Any]
) -> Json:
    """One kind of statistic, column by column. What cannot be read or converted is left out."""
    if not isinstance(recorded, dict):
        return {}
    converted = {}
    for column in columns:
        name = schema.fields[column.id].physical[-1]
        if (value := recorded.get(name)) is None:
            continue
        if isinstance(column.type, StructType):
            converted[name] = _converted(value, column.type.fields, schema, convert)
        elif types.is_scalar(column.type):
            try:
                converted[name] = convert(value, column.type)
            except bounds.UNREADABLE:
                continue
    return converted


def _null_count(value: Any, data_type: DataType) -> int:
    return bounds.integer(value)


def _bound(value: Any, data_type: DataType, *, side: int, trusts_text: bool) -> Any:
    """None for a float, whose maximum may leave out NaN, which to Spark is the greatest number."""
    if data_type in types.INTEGERS or data_type == types.DATE:
        return value
    if data_type == types.STRING and trusts_text:
        return bounds.text_prefix(value) + bounds.LAST_CHARACTER if side == bounds.UPPER else value
    if isinstance(data_type, types.DecimalType):
        number = ordering.to_decimal(data_type, bounds.widened(value, data_type, side))
        return orjson.Fragment(format(number, "f"))
    if data_type in types.TIMESTAMPS:
        moment = ordering.EPOCH + timedelta(microseconds=bounds.widened(value, data_type, side))
        return (moment if data_type == types.TIMESTAMPTZ else moment.replace(tzinfo=None)).isoformat()
    return None
