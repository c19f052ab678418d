"""Splits rows by the table's partitioning, and puts each part in its sort order."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.formats.base import NeedsSparkError
from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.scan.specs import VOID, SpecField, read_spec
from catalog_store.formats.iceberg.schemas import chains_by_id, read_transform
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.write import values
from catalog_store.formats.pruning import ordering
from catalog_store.formats.pruning.transforms import result_type
from catalog_store.model import types
from catalog_store.model.partitioning import IDENTITY
from catalog_store.rows.arrays import field_values

# Each is a file, and one task writes them in turn.
MAX_PARTITIONS = 100
# Its values, serialised.
Partition = tuple[bytes | None, ...]
_BITS: dict[types.DataType, pa.DataType] = {types.FLOAT32: pa.int32(), types.FLOAT64: pa.int64()}


class RowLayout:
    def __init__(self, metadata: TableMetadata) -> None:
        self.spec_id: int = metadata.document["default-spec-id"]
        self.sort_order_id: int = metadata.document["default-sort-order-id"]
        self._spec = read_spec(metadata, self.spec_id, named_in="The table")
        self._order = [f for f in metadata.sort_orders[self.sort_order_id] if f["transform"] != "void"]
        self.sorted_ids = {field["source-id"] for field in self._order}
        self._columns = metadata.schema().columns
        self._chains = chains_by_id(self._columns)

    @property
    def is_free(self) -> bool:
        """Whether any row may go into any file."""
        return not self._order and all(field.transform == VOID for field in self._spec)

    def arrange(self, rows: pa.RecordBatch) -> Iterator[tuple[Partition, pa.RecordBatch]]:
        """Rows that the sort order does not tell apart stay in the order given."""
        if self._order:
            rows = rows.take(self._sort_indices(rows))
        if all(field.transform == VOID for field in self._spec):
            yield (None,) * len(self._spec), rows
            return
        places: defaultdict[Partition, list[int]] = defaultdict(list)
        partitions = zip(*(self._partition_values(rows, field) for field in self._spec), strict=True)
        for place, partition in enumerate(partitions):
            places[partition].append(place)
        if len(places) > MAX_PARTITIONS:
            raise NeedsSparkError("The rows are in too many partitions.")
        for partition, chosen in places.items():
            yield partition, rows.take(pa.array(chosen, pa.int64()))

    def _source(self, rows: pa.RecordBatch, source_id: int | None) -> tuple[pa.Array, types.DataType]:
        chain = self._chains[source_id or 0]
        return field_values(rows.column(self._columns.index(chain[0])), chain), chain[-1].type

    def _partition_values(self, rows: pa.RecordBatch, field: SpecField) -> Sequence[bytes | None]:
        if field.transform == VOID:
            return [None] * len(rows)
        array, source = self._source(rows, field.source_id)
        # By their bits, since -0.0 and 0.0 are two partitions.
        distinct = array.view(_BITS.get(source, array.type)).dictionary_encode(null_encoding="encode")
        results = values.transformed(distinct.dictionary.view(array.type), field.transform, source)
        serialised = [None if value is None else values.serialise(value, field.type) for value in results]
        return [serialised[index] for index in distinct.indices.to_pylist()]

    def _sort_indices(self, rows: pa.RecordBatch) -> pa.Array:
        keys = [key for field in self._order for key in self._sort_keys(rows, field)]
        names = [f"key{place}" for place in range(len(keys))]
        directions = [(name, direction) for name, (_, direction) in zip(names, keys, strict=True)]
        return pc.sort_indices(pa.record_batch([array for array, _ in keys], names), directions)

    def _sort_keys(self, rows: pa.RecordBatch, field: Json) -> Iterator[tuple[pa.Array, str]]:
        array, source = self._source(rows, field["source-id"])
        direction = "descending" if field["direction"] == "desc" else "ascending"
        yield array.is_null(), "descending" if field["null-order"] == "nulls-first" else "ascending"
        if source in types.FLOATS:
            # Iceberg has NaN above every number, and Arrow beside the nulls.
            yield pc.is_nan(array), direction
        transform = read_transform(field["transform"])
        if transform != IDENTITY:
            results = values.transformed(array, transform, source)
            array = pa.array(results, ordering.arrow_type(result_type(transform, source)))
        yield array, direction
