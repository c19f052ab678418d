"""Turns the bounds, counts and partition values in Iceberg's metadata into the evaluator's statistics."""

from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.formats.iceberg.scan.partial_bounds import may_be_partial, may_lack_bounds
from catalog_store.formats.iceberg.scan.specs import Spec
from catalog_store.formats.pruning import ordering, statistics
from catalog_store.formats.pruning.statistics import ColumnStatistics, integer, keep_where
from catalog_store.formats.pruning.transforms import result_type
from catalog_store.model import types
from catalog_store.model.partitioning import IDENTITY, Transform
from catalog_store.model.paths import ColumnPath
from catalog_store.model.types import DataType


@dataclass(frozen=True, slots=True)
class TransformedPath(ColumnPath):
    """A transform of a column, which Iceberg's expressions can test. Only partitions tell about one."""

    transform: Transform = IDENTITY

    @property
    def type(self) -> DataType:
        return result_type(self.transform, self.leaf.type)


def partition_places(spec: Spec, path: ColumnPath) -> list[int]:
    """The positions of the partition fields that tell about `path`."""
    return [
        place
        for place, field in enumerate(spec)
        if field.tells_about(path.leaf.id, path.leaf.type)
        and (not isinstance(path, TransformedPath) or field.transform == path.transform)
    ]


def seen_from(path: ColumnPath, partition: ColumnStatistics) -> ColumnStatistics:
    return replace(partition, transform=IDENTITY) if isinstance(path, TransformedPath) else partition


def decode(serialised: pa.Array, data_type: DataType) -> pa.Array:
    """Iceberg's single-value bytes as ordered values, or null where they do not fit the type.

    A promotion rewrites no bounds, so their length tells which type they were written as.
    """
    if isinstance(data_type, types.DecimalType):
        digits = (int.from_bytes(value, signed=True) if value else None for value in serialised.to_pylist())
        return pa.array([None if n is None else ordering.from_unscaled(n) for n in digits], pa.binary())
    if data_type == types.BOOLEAN:
        return pc.sign(_numbers(serialised, pa.uint8())).cast(pa.int64())
    if data_type == types.UUID:
        return _of_length(serialised, 16)
    if data_type in types.FLOATS:
        return pc.coalesce(_numbers(serialised, pa.float64()), _numbers(serialised, pa.float32()))
    if ordering.arrow_type(data_type) != pa.int64():
        return serialised
    short = _numbers(serialised, pa.int32()).cast(pa.int64())
    if data_type == types.DATE:
        return short
    if ticks := ordering.TICKS_PER_DAY.get(data_type):
        short = pc.multiply(
            keep_where(pc.less(pc.abs(short), integer(2**63 // ticks)), short), integer(ticks)
        )
    return pc.coalesce(_numbers(serialised, pa.int64()), short)


def _of_length(serialised: pa.Array, length: int) -> pa.Array:
    return keep_where(pc.equal(pc.binary_length(serialised), integer(length)), serialised)


def _numbers(serialised: pa.Array, kind: pa.DataType) -> pa.Array:
    return _of_length(serialised, kind.byte_width).cast(pa.binary(kind.byte_width)).view(kind)


def partition_values(entries: pa.Table, place: int) -> pa.Array:
    return pc.list_element(entries["partition"], integer(place)).combine_chunks()


def of_column(entries: pa.Table, column_id: int, data_type: DataType) -> ColumnStatistics:
    """A file that predates the column has no statistics for it, and so is kept whatever its default."""

    def look_up(name: str) -> pa.Array:
        return pc.map_lookup(entries[name], pa.scalar(column_id, pa.int32()), "first").combine_chunks()

    lower = decode(look_up("lower_bounds"), data_type)
    upper = decode(look_up("upper_bounds"), data_type)
    if data_type == types.UUID:
        # Java merges the unsigned bounds of row groups in its signed order, which can lose either end.
        single = pc.equal(pc.list_value_length(entries["split_offsets"]), integer(1)).combine_chunks()
        lower, upper = _uuid_bounds(keep_where(single, lower), keep_where(single, upper))
    elif may_lack_bounds(data_type):
        trusted = pc.invert(may_be_partial(entries))
        lower = keep_where(trusted, lower)
        upper = keep_where(trusted, upper)
    return statistics.from_counts(
        lower,
        upper,
        rows=entries["record_count"].combine_chunks(),
        values=look_up("value_counts"),
        nulls=look_up("null_value_counts"),
        nans=look_up("nan_value_counts"),
    )


def of_partition(entries: pa.Table, place: int, transform: Transform, source: DataType) -> ColumnStatistics:
    serialised = partition_values(entries, place)
    values = decode(serialised, result_type(transform, source))
    return statistics.of_partition(
        statistics.from_values(values, is_null=serialised.is_null()), transform, source
    )


def of_summaries(summaries: pa.Array, place: int, transform: Transform, source: DataType) -> ColumnStatistics:
    """Statistics with an element per manifest, from the manifest list."""
    present = pc.greater(pc.list_value_length(summaries), integer(place))
    summary = pc.list_element(keep_where(present, summaries), integer(place))
    has_null, has_nan, lowest, highest = summary.flatten()
    stored_type = result_type(transform, source)
    lower = decode(lowest, stored_type)
    upper = decode(highest, stored_type)
    if stored_type == types.UUID:
        lower, upper = _uuid_bounds(lower, upper)
    # Bounds are left out when every value is null or NaN.
    has_value = pc.or_kleene(lowest.is_valid(), pc.invert(pc.or_kleene(has_null, has_nan)))
    found = statistics.from_ranges(lower, upper, has_null=has_null, has_nan=has_nan, has_value=has_value)
    return statistics.of_partition(found, transform, source)


def _uuid_bounds(lower: pa.Array, upper: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Bounds that hold whether the writer compared bytes or, as Java does, two signed halves.

    Signed bounds that cross zero run backwards as bytes. Otherwise the orders agree on the first half.
    """
    forwards = pc.less_equal(lower, upper)
    exact = pc.equal(lower, upper)
    widened = (
        pc.if_else(exact, bound, pc.binary_replace_slice(bound, 8, 16, filler * 8))
        for bound, filler in ((lower, b"\x00"), (upper, b"\xff"))
    )
    lower, upper = (keep_where(forwards, bound) for bound in widened)
    return lower, upper
