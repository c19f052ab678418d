"""Gives rows the columns and types that a Delta table's files have."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from catalog_store.formats.delta import configuration
from catalog_store.formats.delta.configuration import TableConfiguration
from catalog_store.formats.delta.drafts import spark_schema
from engine.spark import sql


def with_hidden(rows: DataFrame, target: TableConfiguration) -> DataFrame:
    """Add the generated partition columns that the rows lack."""
    missing = [p for p in target.partitions if p.hidden and p.field.column.name not in rows.columns]
    generated = (f"{configuration.generation(p.source)} AS {sql.name(p.field.column.name)}" for p in missing)
    return rows.selectExpr("*", *generated) if missing else rows


def as_stored(rows: DataFrame, target: TableConfiguration, *more: str) -> DataFrame:
    """Return the table's columns as the log spells their types, and then the columns `more`.

    Another writer's table may have narrower integers than the API does.
    """
    rows = with_hidden(rows, target)
    stored = StructType.fromJson(spark_schema(target)).fields
    given = [(f.name, f.dataType, f.metadata) for f in rows.schema.fields if f.name not in more]
    # Each cast takes a dozen calls to the JVM.
    if given == [(f.name, f.dataType, {}) for f in stored]:
        return rows
    return rows.select(*(F.col(sql.name(f.name)).cast(f.dataType).alias(f.name) for f in stored), *more)
