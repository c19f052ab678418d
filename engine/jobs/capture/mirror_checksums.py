"""Takes the checksums of a mirror's rows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq

from catalog_store.capture.model.binding import bound_columns, read_binding
from catalog_store.capture.model.shapes import Checksum, Shape
from catalog_store.capture.model.tables import ROW_ID
from catalog_store.capture.rows import checksums
from catalog_store.capture.rows.checksums import Checksums
from catalog_store.formats.base import NeedsSparkError, Table
from catalog_store.model.types import Column
from engine.context import JobContext
from engine.formats import in_arrow, in_spark
from engine.result_files import as_transport, save_rows
from engine.spark import sql


def checksums_of(context: JobContext, table: Table, shape: Shape, marker: Checksum) -> Checksums:
    binding = read_binding(table.definition().properties)
    schema = table.schema()
    row_id = next((column for column in schema.columns if column.name == ROW_ID.name), None)
    if binding is None or binding.lineage != shape.lineage or row_id is None:
        return Checksums(problem="The tenant's table is not a copy of the source's.")
    bound = bound_columns(binding, schema)
    pairs = [(column, bound[column.id]) for column in shape.columns if column.id in bound]
    found = Checksums(incomparable={column.id for column in shape.columns} - bound.keys())
    for rows in _read(context, table, [*(present for _, present in pairs), row_id]):
        found.add(checksums.of_mirror(pairs, rows, is_keyed=marker.is_keyed))
    return found


def _read(context: JobContext, table: Table, columns: Sequence[Column]) -> Iterator[list[pa.Array]]:
    """Yield these columns of all rows, a batch at a time."""
    if table.branch_head(None) is None:
        return
    with suppress(NeedsSparkError):
        rows = in_arrow(context, table).read().select(list(map(table.schema().columns.index, columns)))
        yield from (batch.columns for batch in rows.to_batches())
        return
    whole = in_spark(context, table)
    named = (f"{sql.name(column.name)} AS c{place}" for place, column in enumerate(columns))
    frame = as_transport(whole.read(whole.head()).selectExpr(*named), columns)
    tenant = context.claim.scope.tenant
    for file in save_rows(context, frame, columns, few=False):
        with context.catalog.resources.warehouse.store(tenant, file.location).open(file.location) as stream:
            yield from (batch.columns for batch in pq.ParquetFile(stream).iter_batches(use_threads=False))
