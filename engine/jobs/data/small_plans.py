"""A query over few rows spends its time on compiling code and on starting stages, so it does without both."""

from collections.abc import Sequence
from math import prod

from catalog_store.data.pinning import PinnedRead
from catalog_store.model.limits import MIB
from engine.context import JobContext

_MOST_FILES = 32
_MOST_BYTES = 8 * MIB
_MOST_ROWS = 100_000
# Of a join in which every row matches every other.
_MOST_JOINED_ROWS = 10_000_000
_OPTIONS = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.ui.explainMode": "simple",
}


def few_rows(read: PinnedRead) -> int | None:
    """Return how many rows the table has, unless it is large or that is not known."""
    snapshot_id = read.version.snapshot_id
    if snapshot_id is None:
        return 0
    snapshot = read.table.snapshot(snapshot_id)
    if snapshot.total_files is None or snapshot.total_bytes is None:
        return None
    if snapshot.total_files > _MOST_FILES or snapshot.total_bytes > _MOST_BYTES:
        return None
    return read.table.row_count(snapshot_id)


def plan_small(context: JobContext, scans: Sequence[int | None]) -> bool:
    """Set the session up for a small query, if these counts of rows make one. Its frames should then be coalesced."""
    counts = [max(1, rows) for rows in scans if rows is not None]
    if len(counts) < len(scans) or sum(counts) > _MOST_ROWS or prod(counts) > _MOST_JOINED_ROWS:
        return False
    context.configure(_OPTIONS)
    return True
