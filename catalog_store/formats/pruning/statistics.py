"""What a table's metadata says about the values in each of many files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.formats.pruning.transforms import TIME_UNITS
from catalog_store.model import types
from catalog_store.model.partitioning import IDENTITY, Transform
from catalog_store.model.paths import ColumnPath
from catalog_store.model.types import DataType

TRUE = pa.scalar(True)
FALSE = pa.scalar(False)


def integer(number: int) -> pa.Scalar:
    return pa.scalar(number, pa.int64())


def keep_where(condition: pa.Array, values: pa.Array) -> pa.Array:
    """`values`, with null wherever `condition` is not true."""
    return pc.if_else(condition, values, pa.scalar(None, values.type))


@dataclass(frozen=True, slots=True)
class ColumnStatistics:
    """One column, or a transform of it, with an element per file. Null always means "not known".

    The bounds are inclusive, need not be tight, and are in the form of `formats.pruning.ordering`.
    """

    lower: pa.Array
    upper: pa.Array
    has_null: pa.Array
    has_nan: pa.Array
    # Whether anything in the file is neither null nor NaN.
    has_value: pa.Array
    transform: Transform = IDENTITY

    @property
    def nbytes(self) -> int:
        return sum(a.nbytes for a in (self.lower, self.upper, self.has_null, self.has_nan, self.has_value))


class FileStatistics(Protocol):
    """What a table format gives the evaluator."""

    def __len__(self) -> int: ...

    def about(self, path: ColumnPath) -> Sequence[ColumnStatistics]:
        """The column's own statistics and those of each partition field made from it, or none."""


def from_counts(
    lower: pa.Array, upper: pa.Array, *, rows: pa.Array, values: pa.Array, nulls: pa.Array, nans: pa.Array
) -> ColumnStatistics:
    """`values` counts nulls and NaNs too. `nans` is ignored unless the bounds are floats."""
    zero = integer(0)
    nans = nans if pa.types.is_floating(lower.type) else pa.repeat(zero, len(rows))
    # Some writers leave the rows whose parent struct is null out of a field's counts.
    uncounted = pc.coalesce(pc.not_equal(values, rows), FALSE)
    others = pc.add(pc.coalesce(nulls, zero), pc.coalesce(nans, zero))
    return from_ranges(
        lower,
        upper,
        has_null=pc.or_kleene(pc.greater(nulls, zero), uncounted),
        has_nan=pc.greater(nans, zero),
        has_value=pc.greater(values, others),
    )


def from_ranges(
    lower: pa.Array, upper: pa.Array, *, has_null: pa.Array, has_nan: pa.Array, has_value: pa.Array
) -> ColumnStatistics:
    if pa.types.is_floating(lower.type):
        # Old writers let NaN into a bound, after which neither can be trusted. Adding 0.0 removes -0.0.
        sound = pc.invert(pc.coalesce(pc.or_kleene(pc.is_nan(lower), pc.is_nan(upper)), FALSE))
        lower, upper = (keep_where(sound, pc.add(bound, pa.scalar(0.0))) for bound in (lower, upper))
    else:
        has_nan = pa.repeat(FALSE, len(lower))
    return ColumnStatistics(lower, upper, has_null, has_nan, has_value)


def from_values(values: pa.Array, *, is_null: pa.Array) -> ColumnStatistics:
    """For files that each hold one value, as of a partition field."""
    is_nan = pc.is_nan(values) if pa.types.is_floating(values.type) else FALSE
    has_nan = pc.and_kleene(pc.invert(is_null), is_nan)
    has_value = pc.invert(pc.or_kleene(is_null, is_nan))
    return from_ranges(values, values, has_null=is_null, has_nan=has_nan, has_value=has_value)


def of_partition(found: ColumnStatistics, transform: Transform, source: DataType) -> ColumnStatistics:
    """Marks statistics as a partition field's, widened by the errors that writers have made in those."""
    lower = found.lower
    upper = found.upper
    if transform.name in TIME_UNITS and (transform.name, source) != ("day", types.DATE):
        # Before 1970, Iceberg up to 0.10 rounded towards zero, one unit too high. Its successors are one
        # too low for the last microsecond of a unit's first second.
        lower = pc.if_else(pc.less_equal(lower, integer(0)), pc.subtract(lower, integer(1)), lower)
        upper = pc.if_else(pc.less(upper, integer(-1)), pc.add(upper, integer(1)), upper)
    elif transform.name == "truncate" and transform.width and source in types.INTEGERS:
        # In Java the lowest integers wrap around to a partition among the highest.
        for highest in (2**31 - 1, 2**63 - 1):
            below = pc.less_equal(upper, integer(highest - transform.width))
            lower = keep_where(pc.or_(below, pc.greater(lower, integer(highest))), lower)
    return replace(found, lower=lower, upper=upper, transform=transform)
