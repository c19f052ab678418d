"""Applies what a Parquet footer says about its values, where Arrow's reader does not."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from catalog_store.model.errors import InvalidInputError
from catalog_store.rows import datetimes
from catalog_store.rows.arrays import first_true, plain
from catalog_store.rows.arrow import legacy_calendar
from catalog_store.rows.leaves import leaves, map_leaves
from catalog_store.rows.names import as_field
from catalog_store.rows.problems import BadValueError, Number


class ParquetTypes:
    """`schema` is the file's as Arrow reads it. Each of its fields covers one or more of the footer's columns."""

    def __init__(self, footer: pq.FileMetaData, schema: pa.Schema) -> None:
        self._footer = footer
        self._schema = schema
        self._zone = legacy_calendar.writers_zone(footer)
        self._is_sparks = legacy_calendar.SPARK_SCHEMA_KEY in (footer.metadata or {})
        self._columns = [footer.schema.column(at) for at in range(footer.num_columns)]
        self._legacy = {
            at for at, column in enumerate(self._columns) if legacy_calendar.is_legacy_column(footer, column)
        }
        self._int96 = {at for at, column in enumerate(self._columns) if column.physical_type == "INT96"}
        annotated = {
            at for at, column in enumerate(self._columns) if column.logical_type.type in ("ENUM", "JSON")
        }
        self._misread = self._legacy | self._int96 | annotated
        positions = iter(range(footer.num_columns))
        self._positions = [list(islice(positions, len(_empty_leaves(field)))) for field in schema]

    def restored_schema(self) -> pa.Schema:
        """Return the schema of the restored rows. A type that Arrow would take for another is refused."""
        self._ensure_no_intervals()
        empty = [pa.nulls(0, field.type) for field in self._schema]
        restored = zip(self._schema, self.restore(empty, 1), strict=True)
        return pa.schema([field.with_type(array.type) for field, array in restored], self._schema.metadata)

    def restore(self, arrays: Sequence[pa.Array], first_row: int) -> list[pa.Array]:
        """Return some rows' columns with the values and types that their writer meant."""
        restored = []
        for name, array, positions in zip(self._schema.names, arrays, self._positions, strict=True):
            try:
                restored.append(self._restore_field(array, positions))
            except BadValueError as problem:
                raise problem.in_row(as_field(name), "Row", first_row + problem.index) from None
        return restored

    def int96_fields(self) -> dict[int, list[int]]:
        """Return the fields that hold an INT96, by position, each with the positions of its columns."""
        return {
            at: columns for at, columns in enumerate(self._positions) if self._int96.intersection(columns)
        }

    def _restore_field(self, array: pa.Array, positions: Sequence[int]) -> pa.Array:
        if self._misread.isdisjoint(positions):
            return array
        remaining = iter(positions)
        return map_leaves(array, lambda leaf: self._restore_leaf(leaf, next(remaining)))

    def _restore_leaf(self, leaf: pa.Array, position: int) -> pa.Array:
        if position not in self._misread:
            return leaf
        leaf = plain(leaf)
        annotation = self._columns[position].logical_type.type
        if annotation == "ENUM":
            return leaf.cast(pa.string())
        if annotation == "JSON":
            # Read as a dictionary, it has become mere text.
            return pa.ExtensionArray.from_storage(pa.json_(), leaf.cast(pa.string()))
        if position in self._legacy:
            leaf = legacy_calendar.to_gregorian(leaf, self._zone)
        # INT96 has no flag for UTC, but Spark uses it for instants alone.
        return leaf.view(pa.timestamp("us", "UTC")) if position in self._int96 and self._is_sparks else leaf

    def _ensure_no_intervals(self) -> None:
        """Arrow reads Parquet's intervals as bytes, and Spark's as counts of months or microseconds."""
        in_spark = _spark_intervals(self._footer)
        for field, positions in zip(self._schema, self._positions, strict=True):
            is_interval = any(self._columns[at].converted_type == "INTERVAL" for at in positions)
            has_counts = field.name in in_spark and any(
                pa.types.is_integer(leaf.type) for leaf in _empty_leaves(field)
            )
            if is_interval or has_counts:
                name = as_field(field.name)
                raise InvalidInputError(
                    f"Column {name!r} has an interval, which no column can hold. Cast it to text or a number.",
                    field=name,
                )


def ensure_whole_microseconds(micros: pa.Array, nanos: pa.Array) -> None:
    """Refuse an INT96 that lost digits as microseconds, given the same field read as nanoseconds."""
    finer = leaves(nanos)

    def check(leaf: pa.Array) -> pa.Array:
        fine = next(finer)
        if isinstance(leaf.type, pa.TimestampType) and leaf.type.unit != fine.type.unit:
            # Outside the years 1677 to 2262 both sides wrap around, and by the same amount.
            lost = pc.not_equal(pc.multiply(leaf.view(pa.int64()), 1000), fine.view(pa.int64()))
            if (index := first_true(lost)) is not None:
                value = leaf.slice(index, 1).cast(pa.string())[0].as_py()
                raise BadValueError(Number(f"{value}..."), datetimes.TOO_PRECISE, index)
        return leaf

    map_leaves(micros, check)


def _empty_leaves(field: pa.Field) -> list[pa.Array]:
    return list(leaves(pa.nulls(0, field.type)))


def _spark_intervals(footer: pq.FileMetaData) -> set[str]:
    """Return the names of the fields that hold an interval, by the schema that Spark left in the footer."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        fields = orjson.loads((footer.metadata or {})[legacy_calendar.SPARK_SCHEMA_KEY])["fields"]
        return {
            field["name"]
            for field in fields
            if any(name.startswith("interval") for name in _spark_types(field))
        }
    return set()


def _spark_types(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict):
        inner = [node.get(key) for key in ("type", "elementType", "keyType", "valueType")]
        for child in (*inner, *node.get("fields", ())):
            yield from _spark_types(child)
