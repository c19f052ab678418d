"""Appends or upserts a small upload in an Arrow task. What is wrong with its rows is left for Spark to report."""

from collections.abc import Collection, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.formats.base import NeedsSparkError
from catalog_store.formats.merging import KeyIndex, New, RowMerge, Term
from catalog_store.model.types import Column
from catalog_store.rows.arrays import field_values
from catalog_store.rows.omissions import FieldPath
from catalog_store.rows.transport import arrow_type
from engine.formats.arrow_table import ArrowTable

_OMITTED = pa.scalar(b"\x01", pa.binary())


class SmallLoad:
    def __init__(self, staged: pa.Table, columns: Sequence[Column], sources: Mapping[str, int]) -> None:
        """`sources` says where each of the table's columns is among the staged ones, if it is."""
        self._staged = staged
        self._places = {column.name: place for place, column in enumerate(columns)}
        self._arrays = [
            staged.column(sources[column.name]).combine_chunks()
            if column.name in sources
            else pa.nulls(len(staged), arrow_type(column))
            for column in columns
        ]

    def append_to(self, table: ArrowTable) -> None:
        table.append(_as_table(self._arrays))

    def upsert_into(
        self,
        table: ArrowTable,
        key: Sequence[tuple[Column, ...]],
        given: Collection[str],
        omitted: Mapping[FieldPath, int],
    ) -> None:
        """`given` and `omitted` are as in `Upsert`. The mask is the last of the staged columns."""
        if not key:
            raise NeedsSparkError("The table has lost its key.")
        keys = [field_values(self._arrays[self._places[chain[0].name]], chain) for chain in key]
        if pc.count_distinct(KeyIndex(keys).find(keys)).as_py() < len(self._staged):
            raise NeedsSparkError("A key is repeated.")
        if any(len(path) > 1 for path in omitted):
            raise NeedsSparkError("A row leaves out part of a struct.")
        arrays = list(self._arrays)
        keep_if: dict[int, Term] = {place: True for name, place in self._places.items() if name not in given}
        for (name, *_), position in omitted.items():
            if name in given:
                keep_if[self._places[name]] = New(len(arrays))
                flags = pc.binary_slice(self._staged.columns[-1].combine_chunks(), position, position + 1)
                arrays.append(pc.equal(flags, _OMITTED))
        table.merge(_as_table(arrays), RowMerge(key, keep_if=keep_if))


def _as_table(arrays: Sequence[pa.Array]) -> pa.Table:
    return pa.table(arrays, [f"c{place}" for place in range(len(arrays))])
