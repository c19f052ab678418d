"""Server-side scan planning for Iceberg's REST protocol."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.scan.deletes import ContentFile, DeleteIndex, content_files
from catalog_store.formats.iceberg.scan.expressions import ColumnNames, ExpressionReader
from catalog_store.formats.iceberg.scan.manifests import Manifest
from catalog_store.formats.iceberg.scan.planner import IcebergPlanner
from catalog_store.formats.iceberg.scan.segments import Segment
from catalog_store.formats.iceberg.scan.tasks import TaskWriter
from catalog_store.formats.iceberg.shapes import Json, ensure, optional, optional_list
from catalog_store.formats.pruning.pruning import Pruner
from catalog_store.formats.pruning.statistics import FALSE, integer
from catalog_store.model import exact_json
from catalog_store.model.errors import InvalidInputError, NoSuchSnapshotError, TooLargeError
from catalog_store.model.limits import MIB
from catalog_store.storage.confined import TableFiles

DEFAULT_PAGE_TASKS = 10_000
# Every task repeats the filter, so a long one must come in short pages.
MAX_RESIDUAL_BYTES = 64 * MIB

# Not in the spec: it keeps the filter's names bound to the same columns after the schema has changed.
_PINNED_SCHEMA = "pinned-schema-id"
_CARRIED = ("case-sensitive", "stats-fields", "min-rows-requested")

_Matches = Iterable[tuple[Segment, pa.Array]]


@dataclass(frozen=True, slots=True)
class ScanPage:
    # `file-scan-tasks`, and the `delete-files` that they refer to.
    tasks: Json
    # The matched files on all pages.
    total: int
    # Gives the same files in the same order after further commits.
    pinned_request: Json


def page_limit(request: Json) -> int:
    """The `limit` to use with a request. Pass a page's `pinned_request`, or the client's own."""
    length = len(repr(ensure(request, dict, "The request").get("filter")).encode())
    # Half the maximum, since the residual may spell the filter at greater length.
    return max(1, min(DEFAULT_PAGE_TASKS, MAX_RESIDUAL_BYTES // 2 // length))


def plan_scan(
    planner: IcebergPlanner,
    files: TableFiles,
    metadata: TableMetadata,
    request: Json,
    *,
    offset: int = 0,
    limit: int = DEFAULT_PAGE_TASKS,
    null_partitions: bool = True,
) -> ScanPage:
    """Plan a `PlanTableScanRequest`, and give the matched files from `offset` on.

    PyIceberg 0.12 rejects a null in a partition tuple, which Java needs. It does without the tuple, so for
    that client `null_partitions=False` leaves out those that hold a null.
    """
    start_id, snapshot_id = _read_snapshots(metadata, ensure(request, dict, "The request"))
    schema = metadata.schema(_read_schema_id(metadata, request, snapshot_id))
    names = ColumnNames(schema.columns, case_sensitive=optional(request, "case-sensitive", bool) is not False)
    # A projection changes no task, and may name an engine's own columns, such as `_file`.
    optional_list(request, "select", str)
    stats_fields = optional_list(request, "stats-fields", str)
    stats_ids = {names.named(name, field="stats-fields")[-1].id for name in stats_fields}
    min_rows = optional(request, "min-rows-requested", int)
    if min_rows is not None and min_rows < 0:
        raise InvalidInputError("min-rows-requested cannot be negative.", field="min-rows-requested")
    expression = True if request.get("filter") is None else request["filter"]
    row_filter, residual = ExpressionReader(names).read(expression)

    pruner = Pruner(row_filter)
    pinned = {key: request[key] for key in _CARRIED if key in request}
    pinned |= {_PINNED_SCHEMA: schema.schema_id, "filter": expression}
    delete_segments: Iterable[Segment] = ()
    matches: _Matches
    if start_id is not None:
        pinned |= {"start-snapshot-id": start_id, "end-snapshot-id": snapshot_id}
        matches = _appended(planner, files, metadata, _appends_after(metadata, start_id, snapshot_id), pruner)
    else:
        # A table with no snapshot has none to pin, and must stay empty.
        pinned |= {"filter": False} if snapshot_id is None else {"snapshot-id": snapshot_id}
        snapshot = planner.open(files, metadata, snapshot_id)
        matches = ((segment, pruner.may_match(segment)) for segment in snapshot.segments(pruner))
        delete_segments = snapshot.segments(pruner, deletes=True)
        if (
            min_rows is not None
            and residual is True
            and not any(m.holds_deletes for m in snapshot.manifests())
        ):
            matches = _enough_for(min_rows, matches)

    writer = TaskWriter(residual, stats_ids, null_partitions=null_partitions)
    page, total = _cut_page(matches, offset, limit, writer)
    if len(page) > 1 and len(page) * len(exact_json.dumps(residual)) > MAX_RESIDUAL_BYTES:
        raise TooLargeError(f"The filter is too long to repeat in {len(page):,} scan tasks.", field="filter")
    deletes = DeleteIndex(delete_segments, [file.entry["file_path"] for file in page])
    return ScanPage(writer.write(page, deletes), total, pinned)


def _read_snapshots(metadata: TableMetadata, request: Json) -> tuple[int | None, int | None]:
    """Where an incremental scan starts, if it is one, and the snapshot that the scan ends at."""
    keys = ("snapshot-id", "start-snapshot-id", "end-snapshot-id")
    chosen, start, end = (optional(request, key, int) for key in keys)
    if (start is None) != (end is None) or (chosen is not None and start is not None):
        raise InvalidInputError(
            "Give either snapshot-id, or both start-snapshot-id and end-snapshot-id.", field="snapshot-id"
        )
    snapshot_id = next((one for one in (chosen, end) if one is not None), metadata.current_snapshot_id)
    if snapshot_id is not None and snapshot_id not in metadata.snapshots:
        raise NoSuchSnapshotError(f"The table has no snapshot {snapshot_id}.")
    return start, snapshot_id


def _read_schema_id(metadata: TableMetadata, request: Json, snapshot_id: int | None) -> int | None:
    pinned = optional(request, _PINNED_SCHEMA, int)
    if optional(request, "use-snapshot-schema", bool) and pinned is None and snapshot_id is not None:
        return metadata.snapshots[snapshot_id].get("schema-id")
    return pinned


def _appends_after(metadata: TableMetadata, start_id: int, end_id: int | None) -> list[int]:
    """Oldest first. The start is exclusive, so it may itself have expired."""
    appends = []
    for snapshot_id in metadata.ancestors(end_id):
        snapshot = metadata.snapshots[snapshot_id]
        if snapshot_id == start_id:
            return []
        if (snapshot.get("summary") or {}).get("operation") == "append":
            appends.append(snapshot_id)
        if snapshot.get("parent-snapshot-id") == start_id:
            return appends[::-1]
    if start_id not in metadata.snapshots:
        raise NoSuchSnapshotError(f"The table has no snapshot {start_id}.")
    raise InvalidInputError(f"Snapshot {start_id} is not an ancestor of {end_id}.", field="start-snapshot-id")


def _appended(
    planner: IcebergPlanner,
    files: TableFiles,
    metadata: TableMetadata,
    snapshot_ids: list[int],
    pruner: Pruner,
) -> Iterator[tuple[Segment, pa.Array]]:
    for snapshot_id in snapshot_ids:
        snapshot = planner.open(files, metadata, snapshot_id)
        for segment in snapshot.segments(pruner, only=partial(_is_written_by, snapshot_id)):
            # A commit that merges manifests carries older files along.
            is_new = pc.equal(segment.entries["added_by"].combine_chunks(), integer(snapshot_id))
            yield segment, pc.and_(pruner.may_match(segment), pc.coalesce(is_new, FALSE))


def _is_written_by(snapshot_id: int, manifest: Manifest) -> bool:
    return manifest.snapshot_id in (snapshot_id, None)


def _enough_for(rows: int, matches: _Matches) -> Iterator[tuple[Segment, pa.Array]]:
    """The first files that together hold that many rows, when every row counts."""
    for segment, _ in matches:
        if rows <= 0:
            return
        counts = segment.entries["record_count"].combine_chunks()
        yield segment, pc.less(pc.subtract(pc.cumulative_sum(counts), counts), integer(rows))
        rows -= pc.sum(counts, min_count=0).as_py()


def _cut_page(
    matches: _Matches, offset: int, limit: int, writer: TaskWriter
) -> tuple[list[ContentFile], int]:
    page: list[ContentFile] = []
    total = 0
    for segment, matched in matches:
        skipped = max(offset - total, 0)
        wanted = limit - len(page)
        total += matched.true_count
        if wanted > 0 and skipped < matched.true_count:
            entries = writer.needed(segment.entries).filter(matched)
            page += content_files(segment, entries.slice(skipped, min(wanted, len(entries))))
    return page, total
