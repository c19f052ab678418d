"""Single values as manifests hold them: serialised for bounds and partitions, and as Avro has a partition."""

import math
import struct

import pyarrow as pa

from catalog_store.formats.base import NeedsSparkError
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.pruning import ordering
from catalog_store.formats.pruning.ordering import Ordered
from catalog_store.formats.pruning.transforms import projector, shortest_bytes
from catalog_store.model import types
from catalog_store.model.partitioning import Transform
from catalog_store.model.types import DataType

_FORMATS: dict[DataType, str] = {
    types.BOOLEAN: "?",
    types.INT32: "<i",
    types.DATE: "<i",
    types.INT64: "<q",
    types.TIMESTAMP: "<q",
    types.TIMESTAMPTZ: "<q",
    types.FLOAT32: "<f",
    types.FLOAT64: "<d",
}
# A promotion rewrites no manifest, so a value may have the width of the type before.
_NARROWER: dict[DataType, str] = {types.INT64: "<i", types.FLOAT64: "<f"}
_AVRO_TYPES: dict[DataType, Json | str] = {
    types.BOOLEAN: "boolean",
    types.INT32: "int",
    types.INT64: "long",
    types.FLOAT32: "float",
    types.FLOAT64: "double",
    types.STRING: "string",
    types.BINARY: "bytes",
    types.DATE: {"type": "int", "logicalType": "date"},
    types.TIMESTAMP: {"type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": False},
    types.TIMESTAMPTZ: {"type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": True},
}
_LAST_POSITIVE_BYTE = 0x7F
_DAYS_BEFORE_1970 = 719_162
_DAYS_TO_10000 = 2_932_897


def comparable(array: pa.Array, data_type: DataType) -> pa.Array:
    """Return a stored array with its times as counts and its text as bytes, which Python takes at any value."""
    if data_type == types.DATE:
        return array.view(pa.int32())
    if data_type in types.TIMESTAMPS:
        return array.view(pa.int64())
    return array.view(pa.binary()) if data_type == types.STRING else array


def as_ordered(value: object, data_type: DataType) -> Ordered:
    """Return a value of a `comparable` array in the form that is compared. Unlike in a filter, -0.0 stays."""
    if value is None or not isinstance(data_type, types.DecimalType):
        return value
    return ordering.to_ordered(data_type, value)


def transformed(array: pa.Array, transform: Transform, source: DataType) -> list[Ordered]:
    """Return the transform's result for each of a stored array's values."""
    if transform.name == "void":
        return [None] * len(array)
    ordered = [as_ordered(value, source) for value in comparable(array, source).to_pylist()]
    _ensure_exact(ordered, transform, source)
    project = projector(transform, source)
    return [None if value is None else project(value) for value in ordered]


def _ensure_exact(ordered: list[Ordered], transform: Transform, source: DataType) -> None:
    """Leave to Spark the values at which `projector` stops short, or whose result does not fit its type."""
    if transform.name in ("year", "month"):
        ticks = ordering.TICKS_PER_DAY[source]
        exact = range(-_DAYS_BEFORE_1970 * ticks, _DAYS_TO_10000 * ticks)
    elif transform.name == "truncate" and source in types.INTEGERS:
        limit = 2**31 if source == types.INT32 else 2**63
        exact = range((transform.width or 0) - limit, limit)
    elif transform.name == "truncate" and isinstance(source, types.DecimalType):
        limit = 10**source.precision
        width = transform.width or 1
        exact = range(-((limit - 1) // width) * width, limit)
        ordered = [None if value is None else ordering.to_unscaled(value) for value in ordered]
    else:
        return
    if not all(value is None or value in exact for value in ordered):
        raise NeedsSparkError("A value is beyond its transform's range.")


def serialise(value: Ordered, data_type: DataType) -> bytes:
    if isinstance(data_type, types.DecimalType):
        return shortest_bytes(ordering.to_unscaled(value))
    if data_type in types.FLOATS and math.isnan(value):
        # Every NaN is one partition.
        value = math.nan
    return struct.pack(_FORMATS[data_type], value) if data_type in _FORMATS else value


def deserialise(serialised: bytes, data_type: DataType) -> Ordered:
    if isinstance(data_type, types.DecimalType):
        return ordering.from_unscaled(int.from_bytes(serialised, signed=True))
    if data_type not in _FORMATS:
        return serialised
    is_narrower = data_type in _NARROWER and len(serialised) == 4
    return struct.unpack((_NARROWER if is_narrower else _FORMATS)[data_type], serialised)[0]


def uuid_signs(serialised: bytes) -> tuple[bool, bool]:
    """Return the signs of a UUID's halves. Java compares by them, so only UUIDs that share them have one order."""
    return serialised[0] > _LAST_POSITIVE_BYTE, serialised[8] > _LAST_POSITIVE_BYTE


def avro_type(data_type: DataType, name: str) -> Json | str:
    """`name` is for a fixed type, and must be unique in the schema."""
    fixed = {"type": "fixed", "name": name}
    match data_type:
        case types.DecimalType(precision, scale):
            decimal = {"logicalType": "decimal", "precision": precision, "scale": scale}
            return {**fixed, "size": _decimal_bytes(precision), **decimal}
        case types.FixedType(length):
            return {**fixed, "size": length}
        case types.UUID:
            return {**fixed, "size": 16, "logicalType": "uuid"}
    return _AVRO_TYPES[data_type]


def for_avro(serialised: bytes | None, data_type: DataType) -> object:
    if serialised is None:
        return None
    if isinstance(data_type, types.DecimalType):
        digits = int.from_bytes(serialised, signed=True)
        return digits.to_bytes(_decimal_bytes(data_type.precision), signed=True)
    return serialised.decode() if data_type == types.STRING else deserialise(serialised, data_type)


def _decimal_bytes(precision: int) -> int:
    return (10**precision - 1).bit_length() // 8 + 1
