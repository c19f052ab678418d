"""Shows the session a query's tables, each as a temporary view, which has no metadata columns."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

from catalog_store.data.pinning import PinnedRead
from catalog_store.model import types
from catalog_store.model.filter_parser import parse_filter
from catalog_store.model.filters import Filter, IsNull, Not, Or
from catalog_store.model.paths import ColumnPath
from catalog_store.model.types import Column
from catalog_store.sql.job_kinds import PinnedTable
from catalog_store.sql.model.references import relation_name
from engine.context import JobContext
from engine.formats import in_spark
from engine.formats.base import SparkTable
from engine.formats.iceberg.table import choose_reader
from engine.jobs.data.restricted import pinned_again, restricted_rows
from engine.spark import sql, ticks


def open_tables(context: JobContext, pinned: Sequence[PinnedTable]) -> list[PinnedRead]:
    reads = []
    for one in pinned:
        table = context.open_further_table(one["id"], one["name"])
        reads.append(pinned_again(context, table, one["snapshot_id"], one["schema_id"], one["restrictions"]))
    return reads


def show_tables(
    context: JobContext,
    reads: Sequence[PinnedRead],
    filters: Sequence[Mapping[str, Any]],
    *,
    in_one_task: bool,
) -> list[SparkTable]:
    """Of each table, the query uses only rows that match its filter."""
    sources = [in_spark(context, read.table) for read in reads]
    for position, (read, source, document) in enumerate(zip(reads, sources, filters, strict=True)):
        wanted = parse_filter(document, read.columns)
        if read.restrictions:
            frame = restricted_rows(context, source, read, wanted)
        else:
            frame = source.read(read.version, matching=wanted)
        if in_one_task:
            frame = frame.coalesce(1)
        version = read.version
        misjudged = read.table.unprunable_columns(
            version.snapshot_id, _on_every_field(version.schema.columns)
        )
        shown = [_shown(column, misjudged) for column in read.columns]
        if shown != [sql.name(column.name) for column in read.columns]:
            frame = frame.selectExpr(*shown)
        frame.createOrReplaceTempView(relation_name(position))
    # The session has one reader for all of them.
    choose_reader(
        context, [column for read in reads for schema in read.table.schemas() for column in schema.columns]
    )
    return sources


def _on_every_field(columns: Sequence[Column]) -> Filter:
    """A filter that names each field, and that every row matches."""
    chains = (chain for chain in types.walk(columns) if types.is_outside_collections(chain))
    tests = [IsNull(ColumnPath(chain)) for chain in chains if types.is_scalar(chain[-1].type)]
    return Or((*tests, *map(Not, tests)))


def _shown(column: Column, misjudged: Set[int]) -> str:
    """Keep from the table the conditions by which it would prune wrongly: see `engine.spark.conditions`."""
    name = sql.name(column.name)
    leaves = (chain[-1] for chain in types.walk([column]) if types.is_outside_collections(chain))
    value = name
    if any(leaf.type in (*types.FLOATS, types.UUID) or leaf.id in misjudged for leaf in leaves):
        value = f"element_at(array({name}), 1)"
    value = sql.on_leaves(value, column.type, ticks.AS_SPARK_TYPES)
    return name if value == name else f"{value} AS {name}"
