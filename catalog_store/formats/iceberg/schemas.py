"""Iceberg's JSON for schemas and transforms, to and from the model."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from catalog_store.formats.iceberg.shapes import Json, optional, required, required_id, required_list
from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.limits import MAX_TYPE_DEPTH
from catalog_store.model.partitioning import Transform
from catalog_store.model.type_parser import MAX_DECIMAL_PRECISION
from catalog_store.model.types import Column, DataType

_RENAMED = {"int": types.INT32, "long": types.INT64, "float": types.FLOAT32, "double": types.FLOAT64}
_ICEBERG_NAMES: dict[DataType, str] = {primitive: name for name, primitive in _RENAMED.items()}
_SAME_NAME = re.compile(
    r"boolean|string|binary|uuid|date|time|timestamp(tz)?(_ns)?|variant|unknown"
    r"|geometry(\([^()]+\))?"
    r"|geography(\([^(),]+(,\s*(spherical|vincenty|thomas|andoyer|karney)\s*)?\))?",
    re.I | re.ASCII,
)
_DECIMAL = re.compile(r"decimal\(\s*([0-9]{1,2})\s*,\s*([0-9]{1,2})\s*\)", re.I)
_FIXED = re.compile(r"fixed\[\s*([0-9]{1,9})\s*\]", re.I)
_TRANSFORM = re.compile(r"(identity|year|month|day|hour|void)|(bucket|truncate)\[([1-9][0-9]{0,9})\]")
_LATER_TRANSFORM = re.compile(r"(?!(bucket|truncate)\b)[a-z][a-z0-9_]{0,99}(\[[0-9, ]{1,100}\])?")


def read_columns(struct: Json, depth: int = 0) -> tuple[Column, ...]:
    """The fields of a schema or struct. Anything malformed is refused by name."""
    return tuple(_read_field(field, depth) for field in required_list(struct, "fields", dict))


def _read_field(field: Json, depth: int) -> Column:
    data_type = _read_type(field.get("type"), depth)
    return Column(
        name=required(field, "name", str),
        type=data_type,
        nullable=not required(field, "required", bool),
        id=required_id(field, "id"),
        doc=optional(field, "doc", str),
        default=_read_default(data_type, field.get("write-default")),
    )


def _read_default(data_type: DataType, value: object) -> object:
    if isinstance(value, str) and (data_type == types.BINARY or isinstance(data_type, types.FixedType)):
        try:
            return base64.b64encode(bytes.fromhex(value)).decode()
        except ValueError:
            raise InvalidInputError("A binary default must be hexadecimal.", field="write-default") from None
    return None if types.is_nested(data_type) else value


def _read_type(source: object, depth: int) -> DataType:
    if depth > MAX_TYPE_DEPTH:
        raise InvalidInputError(f"Types nest at most {MAX_TYPE_DEPTH} deep.", field="type")
    if isinstance(source, str):
        if source.lower() in _RENAMED:
            return _RENAMED[source.lower()]
        if _SAME_NAME.fullmatch(source):
            return types.Primitive(source if "(" in source else source.lower())
        if (decimal := _DECIMAL.fullmatch(source)) and 0 < int(decimal[1]) <= MAX_DECIMAL_PRECISION:
            return types.DecimalType(int(decimal[1]), int(decimal[2]))
        if fixed := _FIXED.fullmatch(source):
            return types.FixedType(int(fixed[1]))
    elif isinstance(source, dict):
        match source.get("type"):
            case "struct":
                return types.StructType(read_columns(source, depth + 1))
            case "list":
                return types.ListType(_read_member(source, "element", depth))
            case "map":
                return types.MapType(_read_member(source, "key", depth), _read_member(source, "value", depth))
    raise InvalidInputError(f"Unknown type: {str(source)[:200]}", field="type")


def _read_member(source: Json, name: str, depth: int) -> Column:
    nullable = name != "key" and not required(source, f"{name}-required", bool)
    return Column(name, _read_type(source.get(name), depth + 1), nullable, required_id(source, f"{name}-id"))


def write_schema(columns: Sequence[Column], key_ids: Sequence[int], *, defaults: dict[int, Json]) -> Json:
    """`defaults` holds, by field id, the default values to carry over: see `defaults_by_id`."""
    schema = _write_struct(columns, defaults)
    return {**schema, "identifier-field-ids": list(key_ids)} if key_ids else schema


def write_new_schema(columns: Sequence[Column]) -> Json:
    """For columns that are no table's, such as a result's: they get new ids, and have no key or defaults."""
    return write_schema(assign_ids(columns, count(1)), (), defaults={})


def _write_struct(columns: Sequence[Column], defaults: dict[int, Json]) -> Json:
    fields = [
        {"id": column.id, "name": column.name, "required": not column.nullable}
        | {"type": _write_type(column.type, defaults)}
        | ({"doc": column.doc} if column.doc else {})
        | defaults.get(column.id, {})
        for column in columns
    ]
    return {"type": "struct", "fields": fields}


def _write_type(data_type: DataType, defaults: dict[int, Json]) -> Json | str:
    match data_type:
        case types.StructType(fields):
            return _write_struct(fields, defaults)
        case types.ListType() | types.MapType():
            written: Json = {"type": "list" if isinstance(data_type, types.ListType) else "map"}
            for member in types.children(data_type):
                written |= {f"{member.name}-id": member.id, member.name: _write_type(member.type, defaults)}
                if member.name != "key":
                    written[f"{member.name}-required"] = not member.nullable
            return written
        case types.DecimalType(precision, scale):
            return f"decimal({precision}, {scale})"
        case types.FixedType(length):
            return f"fixed[{length}]"
    return _ICEBERG_NAMES.get(data_type, str(data_type))


def defaults_by_id(source: Json | str) -> dict[int, Json]:
    """The `initial-default` and `write-default` entries anywhere in a schema that `read_columns` took."""
    found: dict[int, Json] = {}
    if isinstance(source, str):
        return found
    for member in {"list": ("element",), "map": ("key", "value")}.get(source["type"], ()):
        found |= defaults_by_id(source[member])
    for field in source["fields"] if source["type"] == "struct" else ():
        keys = [key for key in ("initial-default", "write-default") if field.get(key) is not None]
        if keys:
            found[field["id"]] = {key: field[key] for key in keys}
        found |= defaults_by_id(field["type"])
    return found


def assign_ids(columns: Sequence[Column], ids: Iterator[int], *, keep: bool = False) -> tuple[Column, ...]:
    """Number all siblings first, then their children. With `keep`, only columns that have no id yet."""
    numbered = [column if keep and column.id else replace(column, id=next(ids)) for column in columns]
    return tuple(
        replace(column, type=types.with_children(column.type, assign_ids(below, ids, keep=keep)))
        if (below := types.children(column.type))
        else column
        for column in numbered
    )


def chains_by_id(columns: Sequence[Column]) -> dict[int, tuple[Column, ...]]:
    return {chain[-1].id: chain for chain in types.walk(columns)}


def is_known_transform(text: str) -> bool:
    return _TRANSFORM.fullmatch(text.lower()) is not None


def read_any_transform(text: str) -> Transform:
    """Take a transform of a later specification too, but not a wrong use of a known one."""
    is_later = _LATER_TRANSFORM.fullmatch(text.lower()) and not is_known_transform(text)
    return Transform(text) if is_later else read_transform(text)


def read_transform(text: str) -> Transform:
    match = _TRANSFORM.fullmatch(text.lower())
    if not match or int(match[3] or 0) >= 2**31:
        raise InvalidInputError(f"Unknown transform: {text[:100]}", field="transform")
    return Transform(match[1]) if match[1] else Transform(match[2], int(match[3]))


def write_transform(transform: Transform) -> str:
    return transform.name if transform.width is None else f"{transform.name}[{transform.width}]"
