"""Checksums of a table's columns that do not depend on the order of its rows."""

from collections.abc import Sequence
from contextlib import suppress

import mmh3
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from catalog_store.capture.model.shapes import ShapeColumn
from catalog_store.model import types
from catalog_store.model.types import Column
from catalog_store.rows.json.encoding import json_text
from catalog_store.rows.transport import arrow_type

_CASTING_ERRORS = (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError)


class Checksums(Struct):
    """`sums` are by a column's id at the source. JSON has a second one, of its parsed values, for a variant."""

    rows: int = 0
    sums: dict[str, int] = {}
    # The ids of the mirror's columns whose values cannot be had as the source's type.
    incomparable: set[int] = set()
    # Why the mirror could not be read at all.
    problem: str | None = None

    def add(self, other: "Checksums") -> None:
        self.rows += other.rows
        self.incomparable |= other.incomparable
        for name, total in other.sums.items():
            self.sums[name] = (self.sums.get(name, 0) + total) % 2**63

    def differing(self, source: "Checksums") -> set[int]:
        """Return the ids of this mirror's columns that differ from the source's."""
        return {
            int(name.split()[0]) for name, total in self.sums.items() if total != source.sums.get(name, 0)
        }


def of_source(columns: Sequence[ShapeColumn], rows: Sequence[pa.Array], *, is_keyed: bool) -> Checksums:
    """`rows` have their ids last. If `is_keyed`, a value counts only for its own row."""
    *arrays, ids = rows
    row_ids = ids if is_keyed else None
    found = Checksums(len(ids))
    for column, array in zip(columns, arrays, strict=True):
        found.sums[str(column.id)] = _sum(json_text(array, column.as_column().type), row_ids)
        if column.is_json:
            found.sums[_parsed_name(column)] = _sum(_parsed(array), row_ids)
    return found


def of_mirror(
    columns: Sequence[tuple[ShapeColumn, Column]], rows: Sequence[pa.Array], *, is_keyed: bool
) -> Checksums:
    """Each of `columns` is the source's and the mirror's, which a template may have given another type."""
    *arrays, ids = rows
    row_ids = ids if is_keyed else None
    found = Checksums(len(ids))
    for (declared, present), array in zip(columns, arrays, strict=True):
        if declared.is_json and present.type == types.VARIANT:
            found.sums[_parsed_name(declared)] = _sum(_parsed(array), row_ids)
            continue
        wanted = declared.as_column()
        try:
            converted = array if str(present.type) == str(wanted.type) else array.cast(arrow_type(wanted))
        except _CASTING_ERRORS:
            found.incomparable.add(declared.id)
        else:
            found.sums[str(declared.id)] = _sum(json_text(converted, wanted.type), row_ids)
    return found


def _parsed_name(column: ShapeColumn) -> str:
    return f"{column.id} parsed"


def _sum(texts: pa.Array, row_ids: pa.Array | None) -> int:
    if row_ids is not None:
        texts = pc.binary_join_element_wise(row_ids, texts, "\0", null_handling="replace")
    return sum(map(mmh3.mmh3_32_uintdigest, texts.cast(pa.binary()).to_pylist())) % 2**63


def _parsed(texts: pa.Array) -> pa.Array:
    return pa.array(map(_canonical, texts.fill_null("null").to_pylist()), pa.string(), size=len(texts))


def _canonical(text: str) -> str | bytes:
    """A variant keeps neither the order of an object's keys, nor how a number was spelled."""
    with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError, RecursionError):
        return orjson.dumps(_with_floats(orjson.loads(text)), option=orjson.OPT_SORT_KEYS)
    return text


def _with_floats(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_floats(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_with_floats, value))
    return float(value) + 0.0 if type(value) in (int, float) else value  # type: ignore[arg-type]
