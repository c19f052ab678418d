"""Converts one column of captured values, where a value that does not fit must not stop the others."""

from contextlib import suppress
from dataclasses import replace
from types import NoneType
from typing import Any

import pyarrow as pa

from catalog_store.model import types
from catalog_store.model.types import Column
from catalog_store.rows.json.parsing import written_text
from catalog_store.rows.json.source import convert_at_once
from catalog_store.rows.options import MACHINE_WRITTEN, ReadOptions
from catalog_store.rows.problems import BadValueError
from catalog_store.rows.transport import arrow_type
from catalog_store.rows.values import Converter, value_converter


def kinds_of(values: list[Any]) -> set[type]:
    return set(map(type, values)) - {NoneType}


def convert_cells(
    values: list[Any], column: Column, options: ReadOptions = MACHINE_WRITTEN, *, stop_at_first: bool = False
) -> tuple[pa.Array, dict[int, BadValueError]]:
    """Each value that does not fit becomes a null, and is listed by its index. Nulls always fit here."""
    if not column.nullable:
        column = replace(column, nullable=True)
    with suppress(pa.ArrowInvalid, OverflowError, BadValueError):
        if (array := convert_at_once(values, column, options)) is not None:
            return array, {}
    convert: Converter = _as_text if column.type == types.STRING else value_converter(column, options)
    converted: list[Any] = [None] * len(values)
    misfits = {}
    for index, value in enumerate(values):
        if value is not None:
            try:
                converted[index] = convert(value)
            except BadValueError as problem:
                misfits[index] = problem.with_traceback(None)
                if stop_at_first:
                    break
    return pa.array(converted, arrow_type(column)), misfits


def _as_text(value: object) -> str:
    """Text holds anything: a number as it was written, and a nested value as JSON."""
    return value if isinstance(value, str) else written_text(value)
