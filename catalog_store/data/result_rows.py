"""Reads back the rows that a job left in the warehouse."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from catalog_store.model.limits import MIB
from catalog_store.model.location import Location
from catalog_store.model.records import Tenant
from catalog_store.storage.warehouse import Warehouse

_BATCH_BYTES = 8 * MIB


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
