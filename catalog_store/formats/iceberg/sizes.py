"""How many bytes a table holds, and whether a commit brings it new data."""

from collections.abc import Callable
from contextlib import suppress

import pyarrow.compute as pc

from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.scan.segments import SnapshotFiles
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.snapshot_list import added_members
from catalog_store.formats.iceberg.table import summary_count
from catalog_store.model.errors import DamagedTableError
from catalog_store.model.tables import MAIN

_MOST_BYTES = 10**18


def measure(table: TableMetadata, open_snapshot: Callable[[int], SnapshotFiles]) -> tuple[int, int]:
    """The bytes of the current snapshot, and those that other branches have added since they left it."""

    def total(snapshot_id: int) -> int:
        stated = summary_count(table.snapshots[snapshot_id], "total-files-size")
        return _sum_of_files(lambda: open_snapshot(snapshot_id)) if stated is None else stated

    current = table.current_snapshot_id
    beyond = 0
    heads = [
        ref["snapshot-id"] for name, ref in table.refs.items() if ref["type"] == "branch" and name != MAIN
    ]
    counted = set(table.ancestors(current)) if heads else set()
    for head in heads:
        own = [snapshot_id for snapshot_id in table.ancestors(head) if snapshot_id not in counted]
        counted.update(own)
        if own:
            added = sum(summary_count(table.snapshots[one], "added-files-size") or 0 for one in own)
            beyond += min(added, total(head))
    return 0 if current is None else total(current), min(beyond, _MOST_BYTES)


def _sum_of_files(open_snapshot: Callable[[], SnapshotFiles]) -> int:
    """A summary's totals are optional, and some engines leave them out."""
    size = 0
    with suppress(DamagedTableError):
        snapshot = open_snapshot()
        for segment in (*snapshot.segments(), *snapshot.segments(deletes=True)):
            size += pc.sum(segment.entries["file_size_in_bytes"]).as_py() or 0
    return max(0, min(size, _MOST_BYTES))


def adds_data(before: TableMetadata, after: TableMetadata) -> bool:
    """False for deletes, rewrites and rollbacks, even those that leave the table larger."""
    added = added_members(before.document["snapshots"], after.document["snapshots"], "snapshot-id")
    if added:
        return not all(map(_adds_no_rows, added))
    # Publishing a staged snapshot adds its rows. Going back to one that was current before does not.
    current = after.current_snapshot_id
    return current != before.current_snapshot_id and all(
        entry["snapshot-id"] != current for entry in before.document["snapshot-log"]
    )


def _adds_no_rows(snapshot: Json) -> bool:
    def count(key: str) -> int:
        return summary_count(snapshot, key) or 0

    # A copy-on-write delete is an overwrite. The rows that it keeps may compress less well than they did.
    rewrites_fewer = count("added-records") < count("deleted-records") and (
        count("added-files-size") <= 2 * count("removed-files-size")
    )
    return rewrites_fewer or snapshot.get("summary", {}).get("operation") in ("delete", "replace")
