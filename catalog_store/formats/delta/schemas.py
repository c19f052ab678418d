"""Delta's schema JSON as columns, and back."""

import re
import uuid
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, TypeAlias

import orjson

from catalog_store.formats.delta.defaults import CURRENT_DEFAULT, read_default
from catalog_store.model import limits, types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.types import Column, DataType, DecimalType, ListType, MapType, StructType

Json: TypeAlias = dict[str, Any]

MAPPING_ID = "delta.columnMapping.id"
PHYSICAL_NAME = "delta.columnMapping.physicalName"
TEXT_LIMIT = "__CHAR_VARCHAR_TYPE_STRING"
TYPE_CHANGES = "delta.typeChanges"
_NAMES: dict[DataType, str] = {
    types.BOOLEAN: "boolean",
    types.INT32: "integer",
    types.INT64: "long",
    types.FLOAT32: "float",
    types.FLOAT64: "double",
    types.STRING: "string",
    types.BINARY: "binary",
    types.DATE: "date",
    types.TIMESTAMP: "timestamp_ntz",
    types.TIMESTAMPTZ: "timestamp",
    types.VARIANT: "variant",
}
_TYPES = {name: kind for kind, name in _NAMES.items()} | {"byte": types.INT32, "short": types.INT32}
_DECIMAL = re.compile(r"decimal\(\s*([0-9]{1,2})\s*,\s*([0-9]{1,2})\s*\)")


@dataclass(frozen=True, slots=True)
class Field:
    """What the log says of one column."""

    column: Column
    # The names under which files and statistics hold it, from the top.
    physical: tuple[str, ...]
    spelled_type: Any
    metadata: Json


@dataclass(slots=True)
class Schema:
    columns: tuple[Column, ...] = ()
    fields: dict[int, Field] = field(default_factory=dict)


@lru_cache(maxsize=64)
def read_schema(text: str, mapped: bool) -> Schema:
    """Raises `ValueError`, `KeyError` or `TypeError` for what is no schema."""
    schema = Schema()
    root = _read_type(orjson.loads(text), (), mapped, schema.fields)
    if not isinstance(root, StructType):
        raise ValueError("a schema is a struct")
    schema.columns = root.fields
    return schema


def read_decimal(spelled: str) -> DecimalType | None:
    match = _DECIMAL.fullmatch(spelled)
    return DecimalType(*map(int, match.groups())) if match else None


def _read_type(source: Any, path: tuple[str, ...], mapped: bool, found: dict[int, Field]) -> DataType:
    if isinstance(source, str):
        return read_decimal(source) or _TYPES.get(source, types.Primitive(source))
    if len(path) > 2 * limits.MAX_TYPE_DEPTH or len(found) > 2 * limits.MAX_COLUMNS:
        raise ValueError("the schema is too large")

    def member(name: str, kind: Any, nullable: bool, metadata: Json) -> Column:
        physical = (*path, metadata.get(PHYSICAL_NAME, name) if mapped else name)
        data_type = _read_type(kind, physical, mapped, found)
        # Only some Delta tables number their columns, but in all of them the physical name outlasts a rename.
        number = zlib.crc32("\0".join(physical).encode()) % 2**30 + 1
        while number in found:
            number += 1
        doc = metadata.get("comment")
        column = Column(str(name), data_type, bool(nullable), number, doc if isinstance(doc, str) else None)
        if CURRENT_DEFAULT in metadata:
            column = replace(column, default=read_default(column, metadata))
        found[number] = Field(column, physical, kind, metadata)
        return column

    if source["type"] == "array":
        return ListType(member("element", source["elementType"], source["containsNull"], {}))
    if source["type"] == "map":
        key = member("key", source["keyType"], False, {})
        return MapType(key, member("value", source["valueType"], source["valueContainsNull"], {}))
    return StructType(
        tuple(
            member(f["name"], f["type"], f["nullable"], dict(f.get("metadata") or {}))
            for f in source["fields"]
        )
    )


@dataclass(frozen=True, slots=True)
class SchemaWriter:
    """Columns that `old` has keep what it says of them."""

    old: Schema
    # Numbers for the columns that have none, or None in a table without column mapping.
    mapping_ids: Iterator[int] | None = None
    # More metadata, by a column's dotted name. None removes an entry.
    marks: Mapping[str, Json] = field(default_factory=dict)
    records_widening: bool = False

    def write(self, columns: Sequence[Column]) -> str:
        return orjson.dumps(self._struct(columns, ())).decode()

    def _struct(self, columns: Sequence[Column], parents: tuple[Column, ...]) -> Json:
        return {"type": "struct", "fields": [self._field((*parents, column)) for column in columns]}

    def _field(self, chain: tuple[Column, ...]) -> Json:
        column = chain[-1]
        old = self.old.fields.get(chain[-1].id)
        marks = self.marks.get(types.dotted(chain), {})
        metadata = {**(old.metadata if old else {}), **marks}
        for name in [name for name, value in marks.items() if value is None]:
            del metadata[name]
        if column.doc is not None:
            metadata["comment"] = column.doc
        if old and _has_new_leaf_type(old.column, column):
            # Spark takes this for the column's type, whatever the schema says.
            metadata.pop(TEXT_LIMIT, None)
        if self.mapping_ids is not None and MAPPING_ID not in metadata:
            metadata[MAPPING_ID] = next(self.mapping_ids)
            metadata[PHYSICAL_NAME] = old.physical[-1] if old else f"col-{uuid.uuid4()}"
        if self.records_widening and (widened := list(self._widenings(column, ()))):
            metadata[TYPE_CHANGES] = [*metadata.get(TYPE_CHANGES, ()), *widened]
        return {
            "name": column.name,
            "type": self._type(chain),
            "nullable": column.nullable,
            "metadata": metadata,
        }

    def _type(self, chain: tuple[Column, ...]) -> Any:
        match chain[-1].type:
            case StructType(fields):
                return self._struct(fields, chain)
            case ListType(element):
                return {
                    "type": "array",
                    "elementType": self._type((*chain, element)),
                    "containsNull": element.nullable,
                }
            case MapType(key, value):
                return {
                    "type": "map",
                    "keyType": self._type((*chain, key)),
                    "valueType": self._type((*chain, value)),
                    "valueContainsNull": value.nullable,
                }
        old = self.old.fields.get(chain[-1].id)
        return old.spelled_type if old and old.column.type == chain[-1].type else _spelled(chain)

    def _widenings(self, column: Column, path: tuple[str, ...]) -> Iterator[Json]:
        old = self.old.fields.get(column.id)
        if isinstance(column.type, ListType | MapType):
            for member in types.children(column.type):
                yield from self._widenings(member, (*path, member.name))
        elif old and not types.is_nested(column.type) and old.column.type != column.type:
            where = {"fieldPath": ".".join(path)} if path else {}
            yield {"fromType": old.spelled_type, "toType": _spelled((column,)), **where}


def _has_new_leaf_type(old: Column, new: Column) -> bool:
    before = {chain[-1].id: chain[-1].type for chain in types.walk([old])}
    leaves = (chain[-1] for chain in types.walk([new]) if not types.is_nested(chain[-1].type))
    return any(before.get(leaf.id, leaf.type) != leaf.type for leaf in leaves)


def _spelled(chain: tuple[Column, ...]) -> str:
    data_type = chain[-1].type
    if isinstance(data_type, DecimalType):
        return str(data_type)
    if data_type not in _NAMES:
        hint = "string" if data_type == types.UUID else "another type"
        raise InvalidInputError(
            f"Delta has no type {data_type}: use {hint} for {types.dotted(chain)}, or an Iceberg table.",
            field=types.dotted(chain),
        )
    return _NAMES[data_type]
