"""Takes Arrow arrays apart, measures their rows and puts them together again."""

import uuid
from collections.abc import Iterator, Sequence
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.model import limits, types
from catalog_store.model.types import Column
from catalog_store.rows.transport import is_list

BATCH_BYTES = 8 * limits.MIB
BATCH_ROWS = 65_536

_PLAIN_TYPES = {
    pa.large_string(): pa.string(),
    pa.string_view(): pa.string(),
    pa.large_binary(): pa.binary(),
    pa.binary_view(): pa.binary(),
    pa.float16(): pa.float32(),
}


def first_true(mask: pa.Array) -> int | None:
    return pc.index(mask, True).as_py() if mask.true_count else None


def null_where(mask: pa.Array, array: pa.Array) -> pa.Array:
    return pc.if_else(mask, pa.scalar(None, array.type), array) if mask.true_count else array


def plain(array: pa.Array) -> pa.Array:
    """The same values without the top level's dictionary, extension, view or 64-bit offsets."""
    if isinstance(array, pa.DictionaryArray):
        values = array.dictionary
        if values.type in (pa.string_view(), pa.binary_view()):
            values = plain(values)
        return plain(values.take(array.indices))
    if isinstance(array, pa.ExtensionArray):
        return pc.not_equal(array.storage, 0) if array.type == pa.bool8() else plain(array.storage)
    for source, target in _PLAIN_TYPES.items():
        if array.type == source:
            return array.cast(target)
    return array


def uuid_texts(array: pa.Array) -> pa.Array:
    return pa.array([value and str(uuid.UUID(bytes=value)) for value in array.to_pylist()], pa.string())


def field_values(array: pa.Array, chain: Sequence[Column]) -> pa.Array:
    """Return a struct's field, given the array of the chain's first column. It is null wherever a parent is."""
    for parent, member in pairwise(chain):
        array = array.flatten()[types.children(parent.type).index(member)]
    return array


def split_lists(array: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The offsets, from 0, and the members of lists or maps. A map's members are structs."""
    if isinstance(array.type, pa.MapType):
        array = array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
    lengths = pc.list_value_length(array).fill_null(0).cast(pa.int32())
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum_checked(lengths)])
    return offsets, array.flatten()


def join_nested(
    target: pa.DataType, children: Sequence[pa.Array], like: pa.Array, offsets: pa.Array | None = None
) -> pa.Array:
    """Structs, lists or maps of the children, null wherever `like` is."""
    mask = like.is_null() if like.null_count else None
    if isinstance(target, pa.StructType):
        return pa.StructArray.from_arrays(children, fields=list(target), mask=mask)
    kind = pa.MapArray if isinstance(target, pa.MapType) else pa.ListArray
    return kind.from_arrays(offsets, *children, type=target, mask=mask)


def bounded_slices(batch: pa.RecordBatch) -> Iterator[tuple[pa.RecordBatch, int]]:
    """Slices with their decoded sizes. Only a slice of one row can be larger than BATCH_BYTES."""
    for start in range(0, batch.num_rows, BATCH_ROWS):
        yield from _halved(batch.slice(start, BATCH_ROWS))


def _halved(batch: pa.RecordBatch) -> Iterator[tuple[pa.RecordBatch, int]]:
    size = sum(_total_size(array) for array in batch.columns)
    if size <= BATCH_BYTES or batch.num_rows == 1:
        yield batch, size
        return
    step = max(1, min(batch.num_rows // 2, batch.num_rows * BATCH_BYTES // size))
    for start in range(0, batch.num_rows, step):
        yield from _halved(batch.slice(start, step))


def _total_size(array: pa.Array) -> int:
    """Unlike `nbytes`, this counts a dictionary's or a view's value each time that it is used."""
    source = array.type
    if isinstance(array, pa.ExtensionArray):
        return _total_size(array.storage)
    if isinstance(source, pa.StructType):
        return sum(_total_size(array.field(index)) for index in range(source.num_fields))
    if is_list(source) or isinstance(source, pa.MapType):
        return 4 * len(array) + _total_size(_members(array))
    if isinstance(source, pa.DictionaryType):
        if (lengths := _lengths(array.dictionary)) is None:
            return len(array) * _total_size(array.dictionary[:1])
        return 4 * len(array) + (pc.sum(lengths.take(array.indices)).as_py() or 0)
    if (lengths := _lengths(array)) is not None:
        return 4 * len(array) + (pc.sum(lengths).as_py() or 0)
    return len(array) * (4 if pa.types.is_null(source) else max(1, source.bit_width // 8))


def _members(array: pa.Array) -> pa.Array:
    if isinstance(array.type, pa.FixedSizeListType):
        size = array.type.list_size
        return array.values.slice(array.offset * size, len(array) * size)
    if not len(array):
        return array.values.slice(0, 0)
    return array.values[array.offsets[0].as_py() : array.offsets[-1].as_py()]


def _lengths(array: pa.Array) -> pa.Array | None:
    if array.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        return pc.binary_length(array)
    if array.type not in (pa.string_view(), pa.binary_view()):
        return None
    # binary_length takes no views. Each view is four 32-bit words, of which the first is its length.
    words = pa.Array.from_buffers(pa.uint32(), 4 * (array.offset + len(array)), [None, array.buffers()[1]])
    return null_where(array.is_null(), words[4 * array.offset :: 4])
