"""Reaches the values inside structs, lists and maps, in the order of a Parquet file's columns."""

from bisect import bisect_right
from collections.abc import Callable, Iterator

import pyarrow as pa

from catalog_store.rows.arrays import join_nested, split_lists
from catalog_store.rows.problems import BadValueError
from catalog_store.rows.transport import is_list


def leaves(array: pa.Array) -> Iterator[pa.Array]:
    array = _unwrapped(array)
    if isinstance(array.type, pa.StructType):
        for child in array.flatten():
            yield from leaves(child)
    elif is_list(array.type) or isinstance(array.type, pa.MapType):
        yield from leaves(split_lists(array)[1])
    else:
        yield array


def map_leaves(array: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Rebuild an array with each leaf converted. A `BadValueError` gets the position of its row."""
    array = _unwrapped(array)
    if isinstance(array.type, pa.StructType):
        names = [field.name for field in array.type]
        children = [_field(name, child, convert) for name, child in zip(names, array.flatten(), strict=True)]
        fields = [pa.field(name, child.type) for name, child in zip(names, children, strict=True)]
        return join_nested(pa.struct(fields), children, array)
    if not is_list(array.type) and not isinstance(array.type, pa.MapType):
        return convert(array)
    offsets, members = split_lists(array)
    try:
        members = map_leaves(members, convert)
    except BadValueError as problem:
        raise problem.at(bisect_right(offsets.to_pylist(), problem.index) - 1) from None
    if is_list(array.type):
        return join_nested(pa.list_(members.type), [members], array, offsets)
    keys, values = members.flatten()
    return join_nested(pa.map_(keys.type, values.type), [keys, values], array, offsets)


def _field(name: str, array: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    try:
        return map_leaves(array, convert)
    except BadValueError as problem:
        raise problem.inside(name) from None


def _unwrapped(array: pa.Array) -> pa.Array:
    is_wrapped = isinstance(array, pa.ExtensionArray) and pa.types.is_nested(array.storage.type)
    return array.storage if is_wrapped else array
