"""Partition transforms over ordered values."""

from collections.abc import Callable
from datetime import date

from pyiceberg.transforms import BucketTransform
from pyiceberg.types import BinaryType, LongType

from catalog_store.formats.pruning import ordering
from catalog_store.formats.pruning.ordering import Ordered
from catalog_store.model import types
from catalog_store.model.partitioning import Transform
from catalog_store.model.types import DataType

TIME_UNITS = ("year", "month", "day", "hour")


def result_type(transform: Transform, source: DataType) -> DataType:
    if transform.name == "day":
        return types.DATE
    return types.INT32 if transform.name in ("bucket", *TIME_UNITS) else source


def projector(transform: Transform, source: DataType) -> Callable[[Ordered], Ordered]:
    """The function from a column's value to its partition's. All but `bucket` keep the order."""
    if transform.name in TIME_UNITS:
        return lambda ticks: _units_since_epoch(transform.name, ticks, ordering.TICKS_PER_DAY[source])
    if transform.width is None:
        return lambda value: value
    return (_bucketer if transform.name == "bucket" else _truncator)(transform.width, source)


def _units_since_epoch(unit: str, ticks: int, ticks_per_day: int) -> int:
    if unit == "hour":
        return ticks * 24 // ticks_per_day
    if unit == "day":
        return ticks // ticks_per_day
    ordinal = ordering.EPOCH.toordinal() + ticks // ticks_per_day
    # The neighbour of a literal can lie one tick outside Python's calendar.
    day = date.fromordinal(min(max(ordinal, 1), date.max.toordinal()))
    years = day.year - ordering.EPOCH.year
    return years if unit == "year" else years * 12 + day.month - 1


def _truncator(width: int, source: DataType) -> Callable[[Ordered], Ordered]:
    if source == types.STRING:
        return lambda text: text.decode()[:width].encode()
    if isinstance(source, types.DecimalType):
        return lambda value: ordering.from_unscaled(ordering.to_unscaled(value) // width * width)
    if source in types.INTEGERS:
        return lambda number: max(number // width * width, -(2**63))
    return lambda content: content[:width]


def _bucketer(count: int, source: DataType) -> Callable[[Ordered], Ordered]:
    of_integer = BucketTransform(count).transform(LongType())
    of_bytes = BucketTransform(count).transform(BinaryType())
    if isinstance(source, types.DecimalType):
        return lambda value: of_bytes(shortest_bytes(ordering.to_unscaled(value)))
    if source in types.NANO_TIMESTAMPS:
        return lambda nanos: of_integer(nanos // 1000)
    return lambda value: of_integer(value) if isinstance(value, int) else of_bytes(value)


def shortest_bytes(number: int) -> bytes:
    return number.to_bytes(max(number, ~number).bit_length() // 8 + 1, signed=True)
