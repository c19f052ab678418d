"""Column types, independent of any table format. `str()` gives the spelling that the API uses."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class Primitive:
    """Tables made by other engines may hold names beyond the constants below, such as `geometry`."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class DecimalType:
    precision: int
    scale: int

    def __str__(self) -> str:
        return f"decimal({self.precision},{self.scale})"


@dataclass(frozen=True, slots=True)
class FixedType:
    length: int

    def __str__(self) -> str:
        return f"fixed({self.length})"


@dataclass(frozen=True, slots=True)
class ListType:
    element: "Column"

    def __str__(self) -> str:
        return f"list<{self.element.type}>"


@dataclass(frozen=True, slots=True)
class MapType:
    key: "Column"
    value: "Column"

    def __str__(self) -> str:
        return f"map<{self.key.type},{self.value.type}>"


@dataclass(frozen=True, slots=True)
class StructType:
    fields: tuple["Column", ...]

    def __str__(self) -> str:
        return "struct<" + ",".join(f"{_spell(field.name)}:{field.type}" for field in self.fields) + ">"


DataType: TypeAlias = Primitive | DecimalType | FixedType | ListType | MapType | StructType


@dataclass(frozen=True, slots=True)
class Column:
    """A column, a struct's field, a list's `element`, or a map's `key` or `value`."""

    name: str
    type: DataType
    nullable: bool = True
    # The format's field id, which survives renames. 0 until the table assigns one.
    id: int = 0
    doc: str | None = None
    # What a row that omits the column gets, spelled as in a JSON row.
    default: object = None


BOOLEAN = Primitive("boolean")
INT32 = Primitive("int32")
INT64 = Primitive("int64")
FLOAT32 = Primitive("float32")
FLOAT64 = Primitive("float64")
STRING = Primitive("string")
BINARY = Primitive("binary")
UUID = Primitive("uuid")
DATE = Primitive("date")
TIMESTAMP = Primitive("timestamp")
TIMESTAMPTZ = Primitive("timestamptz")
VARIANT = Primitive("variant")
TIME = Primitive("time")
TIMESTAMP_NS = Primitive("timestamp_ns")
TIMESTAMPTZ_NS = Primitive("timestamptz_ns")

INTEGERS = (INT32, INT64)
FLOATS = (FLOAT32, FLOAT64)
TIMESTAMPS = (TIMESTAMP, TIMESTAMPTZ)
NANO_TIMESTAMPS = (TIMESTAMP_NS, TIMESTAMPTZ_NS)
# Python and Spark lack these, so in both a value is its count of ticks: see `ticks`.
TICKS = (TIME, *NANO_TIMESTAMPS)
PRIMITIVES = (BOOLEAN, *INTEGERS, *FLOATS, STRING, BINARY, UUID, DATE, *TIMESTAMPS, *TICKS, VARIANT)


def list_of(element: DataType) -> ListType:
    return ListType(Column("element", element))


def map_of(key: DataType, value: DataType) -> MapType:
    return MapType(Column("key", key, nullable=False), Column("value", value))


def children(data_type: DataType) -> tuple[Column, ...]:
    match data_type:
        case StructType(fields):
            return fields
        case ListType(element):
            return (element,)
        case MapType(key, value):
            return (key, value)
    return ()


def with_children(data_type: DataType, columns: Sequence[Column]) -> DataType:
    """The inverse of `children`."""
    match data_type:
        case StructType():
            return StructType(tuple(columns))
        case ListType():
            return ListType(*columns)
        case MapType():
            return MapType(*columns)
    return data_type


def walk(columns: Sequence[Column], prefix: tuple[Column, ...] = ()) -> Iterator[tuple[Column, ...]]:
    """Every column at every depth, parents first, each as the chain that leads to it."""
    for column in columns:
        chain = (*prefix, column)
        yield chain
        yield from walk(children(column.type), chain)


def dotted(chain: Sequence[Column]) -> str:
    return ".".join(column.name for column in chain)


def is_outside_collections(chain: Sequence[Column]) -> bool:
    """Whether a row has one value of this column, rather than one for each member of a list or map."""
    return all(isinstance(column.type, StructType) for column in chain[:-1])


def is_nested(data_type: DataType) -> bool:
    return isinstance(data_type, ListType | MapType | StructType)


def is_scalar(data_type: DataType) -> bool:
    """Whether values can be compared, sorted and grouped."""
    return not is_nested(data_type) and data_type != VARIANT


def is_numeric(data_type: DataType) -> bool:
    return data_type in INTEGERS or data_type in FLOATS or isinstance(data_type, DecimalType)


def holds(data_type: DataType, wanted: DataType) -> bool:
    return data_type == wanted or any(holds(child.type, wanted) for child in children(data_type))


def _spell(name: str) -> str:
    return name if re.fullmatch(r"\w+", name) else "`" + name.replace("`", "``") + "`"
