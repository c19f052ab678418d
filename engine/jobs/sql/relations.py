"""Shows the session a query's tables, each as a temporary view, which has no metadata columns."""

from collections.abc import Sequence, Set

from catalog_store.catalog.lookup import further_table_name
from catalog_store.jobs.private_tables import job_table
from catalog_store.model import types
from catalog_store.model.access import Permission
from catalog_store.model.errors import NoSuchSnapshotError, NoSuchTableError
from catalog_store.model.filters import Filter, IsNull, Not, Or
from catalog_store.model.paths import ColumnPath
from catalog_store.model.tables import TableVersion
from catalog_store.model.types import Column
from catalog_store.sql.job_kinds import PinnedTable
from catalog_store.sql.model.references import relation_name
from engine.context import JobContext
from engine.formats import in_spark
from engine.formats.iceberg.table import choose_reader
from engine.spark import sql


def show_tables(context: JobContext, reads: Sequence[PinnedTable]) -> int | None:
    """Return how many data files they have, if that is known."""
    counts = []
    stored: list[Column] = []
    for position, read in enumerate(reads):
        try:
            name = job_table(further_table_name(read["id"]))
            table = context.catalog.formats.open(context.claim.scope, name, Permission.READ)
        except NoSuchTableError:
            raise NoSuchTableError(f"Table does not exist any more: {read['name']}") from None
        version = TableVersion(read["snapshot_id"], table.schema(read["schema_id"]))
        if version.schema.schema_id != read["schema_id"]:
            raise NoSuchSnapshotError("The schema that the query was checked against has expired.")
        counts.append(0 if version.snapshot_id is None else table.snapshot(version.snapshot_id).total_files)
        stored += (column for schema in table.schemas() for column in schema.columns)
        misjudged = table.unprunable_columns(version.snapshot_id, _on_every_field(version.schema.columns))
        shown = [_shown(column, misjudged) for column in version.schema.columns]
        frame = in_spark(context, table).read(version)
        frame.selectExpr(*shown).createOrReplaceTempView(relation_name(position))
    # The session has one reader for all of them.
    choose_reader(context, stored)
    return None if None in counts else sum(filter(None, counts))


def _on_every_field(columns: Sequence[Column]) -> Filter:
    """A filter that names each field, and that every row matches."""
    chains = (chain for chain in types.walk(columns) if types.is_outside_collections(chain))
    tests = [IsNull(ColumnPath(chain)) for chain in chains if types.is_scalar(chain[-1].type)]
    return Or((*tests, *map(Not, tests)))


def _shown(column: Column, misjudged: Set[int]) -> str:
    """Keep from the table the conditions by which it would prune wrongly: see `engine.spark.conditions`."""
    name = sql.name(column.name)
    leaves = (chain[-1] for chain in types.walk([column]) if types.is_outside_collections(chain))
    if any(leaf.type in (*types.FLOATS, types.UUID) or leaf.id in misjudged for leaf in leaves):
        return f"element_at(array({name}), 1) AS {name}"
    return name
