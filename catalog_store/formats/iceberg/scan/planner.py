"""Answers questions about a snapshot's files from its manifests."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.scan import partial_bounds
from catalog_store.formats.iceberg.scan.cache import ByteCache
from catalog_store.formats.iceberg.scan.deletes import count_live_rows
from catalog_store.formats.iceberg.scan.listing import FileList, describe
from catalog_store.formats.iceberg.scan.segments import Segment, SnapshotFiles, TableCache
from catalog_store.formats.pruning.pruning import Pruner
from catalog_store.model.filters import Filter
from catalog_store.model.tables import FileDiff, FilePlan
from catalog_store.storage.confined import TableFiles


class IcebergPlanner:
    """Thread-safe. A snapshot id of None is a table that was never written.

    Every method raises `DamagedTableError` when a manifest list or a manifest that it reads is corrupt or
    names a file outside the table, so none ever reads or returns such a path. A plan does not read the
    manifests that its filter rules out, nor a diff those that are shared: `ensure_confined` reads all.
    """

    def __init__(self, cache_bytes: int) -> None:
        # Two budgets, so that reading a huge table's manifests cannot evict the columns made from them.
        self._manifests = ByteCache(cache_bytes // 2)
        self._columns = ByteCache(cache_bytes // 2)

    @property
    def file_cache(self) -> ByteCache:
        """Where decoded manifests are kept. Delta's states go there too, so that one budget holds both."""
        return self._manifests

    @property
    def cached_bytes(self) -> int:
        return self._manifests.nbytes + self._columns.nbytes

    def open(self, files: TableFiles, metadata: TableMetadata, snapshot_id: int | None) -> SnapshotFiles:
        return SnapshotFiles(TableCache(files, self._manifests, self._columns), metadata, snapshot_id)

    def plan(
        self, files: TableFiles, metadata: TableMetadata, snapshot_id: int | None, filter: Filter
    ) -> FilePlan:
        snapshot = self.open(files, metadata, snapshot_id)
        return FilePlan(snapshot.count_data_files(), FileList(_matching(snapshot, filter)))

    def plan_json(
        self, files: TableFiles, metadata: TableMetadata, snapshot_id: int | None, filter: Filter
    ) -> tuple[int, int, bytes]:
        """How many data files there are, how many may match, and the JSON array of those."""
        snapshot = self.open(files, metadata, snapshot_id)
        matched = FileList(_matching(snapshot, filter))
        return snapshot.count_data_files(), len(matched), matched.to_json()

    def diff(
        self,
        files: TableFiles,
        metadata: TableMetadata,
        from_snapshot_id: int | None,
        to_snapshot_id: int | None,
    ) -> FileDiff:
        before, after = (self.open(files, metadata, one) for one in (from_snapshot_id, to_snapshot_id))
        old = _unshared(before, after)
        new = _unshared(after, before)
        return FileDiff(added=_missing_from(old, new), removed=_missing_from(new, old))

    def live_rows(self, files: TableFiles, metadata: TableMetadata, snapshot_id: int | None) -> int | None:
        """The rows that remain after deletes, or None when only reading the data could tell."""
        self.ensure_confined(files, metadata, snapshot_id)
        return count_live_rows(self.open(files, metadata, snapshot_id))

    def wrong_bounds(
        self, files: TableFiles, metadata: TableMetadata, snapshot_id: int | None, filter: Filter
    ) -> dict[str, set[int]]:
        """Of the files that may match, those with wrong bounds, each with the ids of the columns.

        It alone opens data files, for their footers, and only those whose entries leave a doubt.
        """
        pruner = Pruner(filter)
        found: dict[str, set[int]] = {}
        for segment in self.open(files, metadata, snapshot_id).segments(pruner):
            doubtful = pc.and_(
                segment.derive("doubtful", partial_bounds.may_be_partial), pruner.may_match(segment)
            )
            if doubtful.true_count:
                found |= partial_bounds.find(files, metadata, segment.entries.filter(doubtful))
        return found

    def ensure_confined(self, files: TableFiles, metadata: TableMetadata, snapshot_id: int | None) -> None:
        snapshot = self.open(files, metadata, snapshot_id)
        _check_paths(snapshot.segments())
        _check_paths(snapshot.segments(deletes=True))


def _matching(snapshot: SnapshotFiles, filter: Filter) -> Iterator[pa.Array]:
    pruner = Pruner(filter)
    _check_paths(snapshot.segments(pruner, deletes=True))
    for segment in snapshot.segments(pruner):
        matched = pruner.may_match(segment)
        if matched.true_count:
            descriptions = describe(segment)
            yield descriptions.filter(matched) if matched.false_count else descriptions


def _check_paths(segments: Iterator[Segment]) -> None:
    for segment in segments:
        segment.count_files()


def _unshared(snapshot: SnapshotFiles, other: SnapshotFiles) -> pa.Table:
    """The data files in manifests that the other snapshot lacks."""
    shared = {manifest.path for manifest in other.manifests()}
    _check_paths(snapshot.segments(deletes=True, only=lambda manifest: manifest.path not in shared))
    paths = []
    descriptions = []
    for segment in snapshot.segments(only=lambda manifest: manifest.path not in shared):
        paths.append(segment.entries["file_path"].combine_chunks())
        descriptions.append(describe(segment))
    return pa.table(
        {
            "path": pa.chunked_array(paths, pa.string()),
            "json": pa.chunked_array(descriptions, pa.large_binary()),
        }
    )


def _missing_from(others: pa.Table, files: pa.Table) -> FileList:
    return FileList(files["json"].filter(pc.invert(pc.is_in(files["path"], others["path"]))).chunks)
