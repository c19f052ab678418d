"""Records which fields each row of an upsert leaves out, so that they keep their values.

The rows are staged with one more column, the mask. It has a byte for each of `mask_fields`: 1 if the
row leaves that field out, and otherwise 0.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.model import types
from catalog_store.model.paths import resolve_path
from catalog_store.model.types import Column, StructType
from catalog_store.rows.arrays import first_true, plain
from catalog_store.rows.json.parsing import parse_json
from catalog_store.rows.names import NameIndex
from catalog_store.rows.problems import null_refused

# The names that lead to a column, or to a field of a struct.
FieldPath = tuple[str, ...]
# For each field that any row leaves out, the rows that do. True stands for all of them.
Omitted = dict[FieldPath, pa.BooleanArray | bool]

_MASK = Column("omitted", types.BINARY)


def staged_columns(columns: Sequence[Column], upsert_key: Sequence[str]) -> tuple[Column, ...]:
    """Return the columns of an upload's batches, which for an upsert end with the mask."""
    return (*columns, _MASK) if upsert_key else tuple(columns)


def mask_fields(columns: Sequence[Column]) -> list[tuple[Column, ...]]:
    """Return the fields that a row can leave out, in the mask's order. Lists and maps are set whole."""
    return [chain for chain in types.walk(columns) if types.is_outside_collections(chain)]


def field_path(chain: Sequence[Column]) -> FieldPath:
    return tuple(column.name for column in chain)


def optional_but_for_key(columns: Sequence[Column], key: Sequence[str]) -> tuple[Column, ...]:
    """Return the columns with only the key required, since a row that exists has its other values."""
    chains = [resolve_path(columns, name, field="primary_key").chain for name in key]
    required = {field_path(chain[: depth + 1]) for chain in chains for depth in range(len(chain))}

    def relax(column: Column, path: FieldPath) -> Column:
        if isinstance(column.type, StructType):
            fields = tuple(relax(field, (*path, field.name)) for field in column.type.fields)
            column = replace(column, type=StructType(fields))
        return column if path in required else replace(column, nullable=True)

    return tuple(relax(column, (column.name,)) for column in columns)


def omitted_in_objects(values: Sequence[object], column: Column, path: FieldPath) -> Omitted:
    """Find the fields that a struct's JSON objects leave out. A value that is no object leaves out none."""
    if not isinstance(column.type, StructType):
        return {}
    index = NameIndex(column.type.fields)
    objects = [
        dict(zip(index.fields_named(value), value.values(), strict=True)) if isinstance(value, dict) else None
        for value in values
    ]
    omitted: Omitted = {}
    for field in column.type.fields:
        absent = [members is not None and field.name not in members for members in objects]
        if any(absent):
            omitted[*path, field.name] = pa.array(absent)
        inner = [members.get(field.name) if members else None for members in objects]
        omitted |= omitted_in_objects(inner, field, (*path, field.name))
    return omitted


def omitted_in_array(array: pa.Array, column: Column, path: FieldPath) -> Omitted:
    """Find the fields that a struct's values leave out, which come as Arrow structs or as JSON text."""
    if not isinstance(column.type, StructType) or array.null_count == len(array):
        return {}
    array = plain(array)
    if array.type == pa.string():
        values = [None if text is None else parse_json(text) for text in array.to_pylist()]
        return omitted_in_objects(values, column, path)
    if not isinstance(array.type, pa.StructType):
        return {}
    names = NameIndex(column.type.fields).fields_named(field.name for field in array.type)
    given = dict(zip(names, array.flatten(), strict=True))
    omitted: Omitted = {}
    for field in column.type.fields:
        if field.name in given:
            omitted |= omitted_in_array(given[field.name], field, (*path, field.name))
        else:
            omitted[*path, field.name] = array.is_valid()
    return omitted


def ensure_not_set_to_null(
    array: pa.Array, column: Column, path: FieldPath, omitted: Omitted, given: pa.Array | bool = True
) -> None:
    """Refuse an explicit null for a required field. `given` has the rows that hold the field's parent."""
    if path in omitted:
        given = pc.and_not(given, omitted[path])
    if not column.nullable and (index := first_true(pc.and_(array.is_null(), given))) is not None:
        raise null_refused(index).inside(*path[1:])
    if isinstance(column.type, StructType):
        inside = pc.and_(array.is_valid(), given)
        for field, values in zip(column.type.fields, array.flatten(), strict=True):
            ensure_not_set_to_null(values, field, (*path, field.name), omitted, inside)


def build_mask(omitted: Omitted, fields: Iterable[FieldPath], rows: range) -> pa.Array:
    """Build the mask of some of a chunk's rows."""
    return pc.binary_join_element_wise(pa.repeat(b"", len(rows)), *_mask_parts(omitted, fields, rows), b"")


def _mask_parts(omitted: Omitted, fields: Iterable[FieldPath], rows: range) -> Iterator[pa.Array | bytes]:
    same_in_all_rows = bytearray()
    for path in fields:
        flags = omitted.get(path, False)
        if isinstance(flags, pa.Array):
            yield bytes(same_in_all_rows)
            yield pc.if_else(flags[rows.start : rows.stop], b"\1", b"\0")
            same_in_all_rows.clear()
        else:
            same_in_all_rows.append(flags)
    yield bytes(same_in_all_rows)
