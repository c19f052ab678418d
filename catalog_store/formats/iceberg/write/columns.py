"""Arrays in the form that Iceberg stores: the transport form, but with UUIDs and fixed lengths as fixed bytes."""

import binascii
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.formats.base import NeedsSparkError
from catalog_store.formats.iceberg.file_names import name_in_files
from catalog_store.formats.row_groups import FIELD_ID
from catalog_store.model import types
from catalog_store.model.evolution import is_promotion
from catalog_store.model.types import Column
from catalog_store.rows.arrays import join_nested, plain, split_lists, uuid_texts
from catalog_store.rows.transport import arrow_type, column_type

_UUID_BYTES = 16


def stored_field(column: Column, *, annotated: bool = False) -> pa.Field:
    """Return a field with the column's id. Only `annotated` UUIDs are marked in Parquet, and only others compare."""
    members = [stored_field(member, annotated=annotated) for member in types.children(column.type)]
    match column.type:
        case types.StructType():
            stored = pa.struct(members)
        case types.ListType():
            stored = pa.list_(members[0])
        case types.MapType():
            stored = pa.map_(members[0].with_nullable(False), members[1])
        case types.FixedType(length):
            stored = pa.binary(length)
        case types.UUID:
            stored = pa.uuid() if annotated else pa.binary(_UUID_BYTES)
        case _:
            stored = arrow_type(column)
    return pa.field(name_in_files(column.name), stored, metadata={FIELD_ID: str(column.id)})


def from_transport(array: pa.Array, column: Column) -> pa.Array:
    return _converted(array, column, stored_field(column).type, _leaf_from_transport)


def to_transport(array: pa.Array, column: Column) -> pa.Array:
    return _converted(array, column, arrow_type(column), _leaf_to_transport)


def annotated(array: pa.Array, column: Column) -> pa.Array:
    return _converted(array, column, stored_field(column, annotated=True).type, _leaf_annotated)


def from_file(array: pa.Array, column: Column) -> pa.Array:
    """Return a file's array as the column is now. Members are found by their ids, and one that it lacks is null."""
    target = stored_field(column).type
    members = types.children(column.type)
    if isinstance(column.type, types.StructType):
        found = dict(zip(map(field_id, array.type), array.flatten(), strict=True))
        children = [
            from_file(found[member.id], member) if member.id in found else nulls(member, len(array))
            for member in members
        ]
        return join_nested(target, children, array)
    if members:
        offsets, children = _split_collection(array, column)
        return join_nested(target, list(map(from_file, children, members)), array, offsets)
    return _leaf_from_file(plain(array), column, target)


def field_id(field: pa.Field) -> int:
    number = int((field.metadata or {}).get(FIELD_ID, -1))
    if number < 0:
        raise NeedsSparkError("A file has no field ids.")
    return number


def nulls(column: Column, count: int) -> pa.Array:
    return pa.nulls(count, stored_field(column).type)


def ensure_required(array: pa.Array, column: Column, given: pa.Array | None = None) -> None:
    """Leave a null in a required field to Spark, which says where it is. `given` has the rows that hold its parent."""
    is_doubtful = not column.nullable and array.null_count
    if is_doubtful and (given is None or pc.and_(array.is_null(), given).true_count):
        raise NeedsSparkError("A required field is null.")
    members = types.children(column.type)
    if isinstance(column.type, types.StructType):
        for values, member in zip(array.flatten(), members, strict=True):
            ensure_required(values, member, array.is_valid())
    elif members:
        for values, member in zip(_split_collection(array, column)[1], members, strict=True):
            ensure_required(values, member)


_ConvertLeaf = Callable[[pa.Array, types.DataType, pa.DataType], pa.Array]


def _converted(array: pa.Array, column: Column, target: pa.DataType, convert: _ConvertLeaf) -> pa.Array:
    members = types.children(column.type)
    if not members:
        return array if array.type == target else convert(array, column.type, target)
    offsets = None
    if isinstance(target, pa.StructType):
        children = array.flatten()
        targets = [field.type for field in target]
    else:
        offsets, children = _split_collection(array, column)
        is_map = isinstance(target, pa.MapType)
        targets = [target.key_type, target.item_type] if is_map else [target.value_type]
    converted = [_converted(*member, convert) for member in zip(children, members, targets, strict=True)]
    return join_nested(target, converted, array, offsets)


def _split_collection(array: pa.Array, column: Column) -> tuple[pa.Array, list[pa.Array]]:
    offsets, members = split_lists(array)
    return offsets, members.flatten() if isinstance(column.type, types.MapType) else [members]


def _leaf_from_transport(array: pa.Array, data_type: types.DataType, target: pa.DataType) -> pa.Array:
    if data_type == types.UUID:
        return _uuid_bytes(array) if len(array) else pa.array([], target)
    return array.cast(target)


def _uuid_bytes(texts: pa.Array) -> pa.Array:
    digits = (
        pc.replace_substring(texts, "-", "").fill_null("00" * _UUID_BYTES).cast(pa.binary(2 * _UUID_BYTES))
    )
    spelled = digits.buffers()[1].slice(digits.offset * 2 * _UUID_BYTES, len(digits) * 2 * _UUID_BYTES)
    content = pa.py_buffer(binascii.unhexlify(spelled))
    filled = pa.Array.from_buffers(pa.binary(_UUID_BYTES), len(texts), [None, content])
    return pc.if_else(texts.is_valid(), filled, None)


def _leaf_to_transport(array: pa.Array, data_type: types.DataType, target: pa.DataType) -> pa.Array:
    return uuid_texts(array) if data_type == types.UUID else array.cast(target)


def _leaf_annotated(array: pa.Array, _data_type: types.DataType, target: pa.DataType) -> pa.Array:
    return pa.ExtensionArray.from_storage(target, array)


def _leaf_from_file(array: pa.Array, column: Column, target: pa.DataType) -> pa.Array:
    source = array.type
    if source == target:
        return array
    # Engines disagree about other units and about unsigned numbers.
    is_doubtful = pa.types.is_unsigned_integer(source) or getattr(source, "unit", "us") != "us"
    if is_doubtful or not is_promotion(column_type(source, column.name), column.type):
        raise NeedsSparkError(f"A file has {source} for a column of {column.type}.")
    return array.cast(target)
