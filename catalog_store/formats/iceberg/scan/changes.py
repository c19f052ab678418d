"""The files whose live rows differ between a snapshot and its parent."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.formats.iceberg.scan.deletes import ContentFile, DeleteIndex, content_files
from catalog_store.formats.iceberg.scan.manifests import EQUALITY_DELETES
from catalog_store.formats.iceberg.scan.segments import Segment, SnapshotFiles
from catalog_store.formats.iceberg.scan.tasks import TaskWriter
from catalog_store.formats.iceberg.shapes import Json

_WRITER = TaskWriter(True, frozenset(), null_partitions=True)


@dataclass(frozen=True, slots=True)
class FileRead:
    """Data files with the delete files that one of the two snapshots applies to them."""

    # As Iceberg's REST protocol has them.
    tasks: Json
    # Whether it is the rows that the delete files take out that count, and not those that they leave.
    deleted_rows: bool
    # No more rows than these count.
    most_rows: int


def changed_files(parent: SnapshotFiles, child: SnapshotFiles) -> tuple[list[FileRead], list[FileRead]]:
    """What to read for the rows that went, and for those that came. A row that is in both did not change.

    Of a file that stayed, the rows deleted now count as gone, and those deleted before as come. Those cancel
    out to the newly deleted ones, and the rows that are live throughout are never compared.
    """
    old = _unshared(parent, child, deletes=False)
    new = _unshared(child, parent, deletes=False)
    removed = _without(old, new)
    added = _without(new, old)
    candidates = _without(_under_changed_deletes(parent, child), added)
    before = _index(parent, removed + candidates)
    after = _index(child, added + candidates)
    touched = [
        file
        for file in candidates
        if set(map(_identity, before.applying_to(file))) != set(map(_identity, after.applying_to(file)))
    ]
    return (
        [*_live_rows(removed, before), *_deleted_rows(touched, after)],
        [*_live_rows(added, after), *_deleted_rows(touched, before)],
    )


def _identity(file: ContentFile) -> Hashable:
    # One file holds many deletion vectors.
    return file.entry["file_path"], file.entry["content_offset"], file.entry["sequence_number"]


def _files(segments: Iterable[Segment], paths: pa.Array | None = None) -> list[ContentFile]:
    found = []
    for segment in segments:
        entries = _WRITER.needed(segment.entries)
        chosen = entries if paths is None else entries.filter(pc.is_in(entries["file_path"], paths))
        found += content_files(segment, chosen)
    return found


def _unshared(snapshot: SnapshotFiles, other: SnapshotFiles, *, deletes: bool) -> list[ContentFile]:
    shared = set(other.manifests())
    return _files(snapshot.segments(deletes=deletes, only=lambda manifest: manifest not in shared))


def _without(files: list[ContentFile], others: list[ContentFile]) -> list[ContentFile]:
    """A table can list a file twice, and its rows then count twice."""
    left = Counter(map(_identity, others))
    kept = []
    for file in files:
        left[identity := _identity(file)] -= 1
        if left[identity] < 0:
            kept.append(file)
    return kept


def _under_changed_deletes(parent: SnapshotFiles, child: SnapshotFiles) -> list[ContentFile]:
    """The child's data files to which a delete file that came or went may apply."""
    old = _unshared(parent, child, deletes=True)
    new = _unshared(child, parent, deletes=True)
    targets = {
        None if delete.entry["content"] == EQUALITY_DELETES else delete.entry["referenced_data_file"]
        for delete in (*_without(old, new), *_without(new, old))
    }
    if not targets:
        return []
    return _files(child.segments(), None if None in targets else pa.array(list(targets), pa.string()))


def _index(snapshot: SnapshotFiles, files: list[ContentFile]) -> DeleteIndex:
    segments = snapshot.segments(deletes=True) if files else ()
    return DeleteIndex(segments, [file.entry["file_path"] for file in files])


def _live_rows(files: list[ContentFile], deletes: DeleteIndex) -> Iterator[FileRead]:
    if files:
        yield FileRead(_WRITER.write(files, deletes), False, sum(f.entry["record_count"] for f in files))


def _deleted_rows(files: list[ContentFile], deletes: DeleteIndex) -> Iterator[FileRead]:
    if files := [file for file in files if deletes.applying_to(file)]:
        yield FileRead(_WRITER.write(files, deletes), True, sum(_most_deleted(f, deletes) for f in files))


def _most_deleted(file: ContentFile, deletes: DeleteIndex) -> int:
    # One equality delete can match every row.
    counts = (
        (file if delete.entry["content"] == EQUALITY_DELETES else delete).entry["record_count"]
        for delete in deletes.applying_to(file)
    )
    return min(sum(counts), file.entry["record_count"])
