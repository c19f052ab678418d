"""Reads back the rows that a job left in the warehouse, or in the database."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from catalog_store.formats.iceberg.scratch import transport_columns
from catalog_store.model.limits import MIB
from catalog_store.model.location import Location
from catalog_store.model.records import Tenant
from catalog_store.model.types import Column
from catalog_store.rows.transport import arrow_schema
from catalog_store.storage.warehouse import Warehouse

_BATCH_BYTES = 8 * MIB


def pack_small_rows(rows: pa.Table, columns: Sequence[Column]) -> bytes:
    schema = arrow_schema(transport_columns(columns))
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, schema) as writer:
        writer.write_table(rows.rename_columns(schema.names).cast(schema))
    return sink.getvalue().to_pybytes()


def read_small_rows(content: bytes, skip: int, rows: int) -> Iterator[pa.RecordBatch]:
    batches = pa.ipc.open_stream(content).read_all().slice(skip, rows).to_batches()
    return (batch for batch in batches if len(batch))


def read_rows(
    warehouse: Warehouse, tenant: Tenant, files: Iterable[str], skip: int, rows: int
) -> Iterator[pa.RecordBatch]:
    """Up to `rows` of the files' rows, after the first `skip`."""
    for location in map(Location.parse, files if rows > 0 else ()):
        with warehouse.store(tenant, location).open(location) as stream:
            parquet = pq.ParquetFile(stream, pre_buffer=False, buffer_size=MIB)
            for index in range(parquet.num_row_groups):
                group = parquet.metadata.row_group(index)
                if skip >= group.num_rows:
                    skip -= group.num_rows
                    continue
                size = max(1, min(8192, _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)))
                for batch in parquet.iter_batches(size, row_groups=[index], use_threads=False):
                    if len(kept := batch.slice(min(skip, len(batch)), rows)):
                        yield kept
                    skip = max(0, skip - len(batch))
                    rows = rows - len(kept)
                    if rows <= 0:
                        return
