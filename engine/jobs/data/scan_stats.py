"""The figures that come with a query's result."""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from catalog_store.data.pinning import PinnedRead
from engine.formats.base import SparkTable


def scan_stats(
    reads: Sequence[PinnedRead], sources: Sequence[SparkTable], frame: DataFrame
) -> dict[str, int | None]:
    """The frame has run. A restricted reader gets no figures, which would tell of the hidden rows."""
    if any(read.restrictions for read in reads):
        return {"files_total": None}
    totals = [read.files_total() for read in reads]
    by_format: dict[type[SparkTable], list[SparkTable]] = {}
    for source in sources:
        by_format.setdefault(type(source), []).append(source)
    return {
        "files_total": None if None in totals else sum(filter(None, totals)),
        "files_scanned": sum(kind.files_scanned(frame, tables) for kind, tables in by_format.items()),
    }
