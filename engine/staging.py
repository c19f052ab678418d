"""Brings rows from this process to Spark."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame

from catalog_store.jobs.private_tables import spool_rows
from catalog_store.model.types import Column
from engine.context import JobContext
from engine.spark import sql

_BATCH_ROWS = 32_768


def stage(context: JobContext, rows: pa.Table, columns: Sequence[Column]) -> DataFrame:
    """Its columns are named by position, as `c0` and so on."""
    session = context.session
    private = context.catalog.private_tables
    scope = context.claim.scope
    job_id = context.claim.job.id
    with spool_rows(rows.to_batches(_BATCH_ROWS), columns) as spooled:
        name = private.create(scope, job_id, columns, [private.store_file(scope, job_id, spooled)])
    return session.table(context.identifier(name))


def staged_value(place: int, column: Column, prefix: str = "") -> str:
    return sql.cast(sql.from_transport(f"{prefix}c{place}", column.type), column.type)
