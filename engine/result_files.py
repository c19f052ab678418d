"""Leaves a frame's rows in the job's folder as Parquet, in their order."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame

from catalog_store.data.job_kinds import StoredRows
from catalog_store.data.result_rows import pack_small_rows
from catalog_store.formats.iceberg.scratch import ScratchFile, transport_columns
from catalog_store.jobs.private_tables import spool_rows
from catalog_store.model.types import Column
from engine.context import JobContext
from engine.spark import failures, sql

_SMALL_RESULT_BYTES = 64 * 1024


def as_transport(frame: DataFrame, columns: Sequence[Column]) -> DataFrame:
    """The frame has these columns as `c0`, `c1` and so on."""
    # The cast makes every nested field nullable, without which Arrow refuses a null struct.
    pairs = enumerate(zip(columns, transport_columns(columns), strict=True))
    return frame.selectExpr(
        *(f"{sql.cast(sql.to_transport(f'c{i}', c.type), t.type)} AS c{i}" for i, (c, t) in pairs)
    )


def save_rows(
    context: JobContext,
    frame: DataFrame,
    columns: Sequence[Column],
    *,
    few: bool,
    file_bytes: int | None = None,
) -> list[ScratchFile]:
    """The frame comes from `as_transport`. A `few` rows come through the driver, which is quicker than a write."""
    collected = collect_rows(frame) if few else None
    if collected is None:
        return _write(context, frame, columns, file_bytes)
    return [store_rows(context, collected, columns)]


def collect_rows(frame: DataFrame) -> pa.Table | None:
    """None when the rows, though few, are too wide for the driver."""
    try:
        return frame.toArrow()
    except Exception as error:
        if any("maxResultSize" in text for text in (str(error), *(m for _, m in failures.causes(error)))):
            return None
        raise


def keep_rows(context: JobContext, collected: pa.Table, columns: Sequence[Column]) -> StoredRows:
    """Store a query's result, and return where it is. A small one is spared the round trip through storage."""
    if collected.nbytes > _SMALL_RESULT_BYTES:
        return {"files": [str(store_rows(context, collected, columns).location)]}
    context.small_rows = pack_small_rows(collected, columns)
    return {"rows_of": context.claim.job.id}


def store_rows(context: JobContext, collected: pa.Table, columns: Sequence[Column]) -> ScratchFile:
    with spool_rows(collected.to_batches(), columns) as spooled:
        return context.catalog.private_tables.store_file(context.claim.scope, context.claim.job.id, spooled)


def _write(
    context: JobContext, frame: DataFrame, columns: Sequence[Column], file_bytes: int | None
) -> list[ScratchFile]:
    private = context.catalog.private_tables
    scope = context.claim.scope
    name = private.create(scope, context.claim.job.id, columns)
    options = {"distribution-mode": "none", "check-nullability": "false"}
    if file_bytes:
        options["target-file-size-bytes"] = str(file_bytes)
    frame.writeTo(context.identifier(name)).options(**options).append()
    files = private.data_files(scope, name)
    # A file's name starts with the number of its Spark partition and ends with its own, which keeps a sort's order.
    files.sort(key=lambda file: (int(file.location.parts[-1].partition("-")[0]), file.location.parts[-1]))
    return files
