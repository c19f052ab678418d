"""Writes the manifests and the manifest list of a new snapshot, which the catalog is yet to commit."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.scan.manifests import ADDED, DATA, DELETED, EXISTING, POSITION_DELETES
from catalog_store.formats.iceberg.scan.segments import SnapshotFiles
from catalog_store.formats.iceberg.scan.specs import read_spec
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.table import summary_count
from catalog_store.formats.iceberg.write import manifests
from catalog_store.formats.iceberg.write.new_files import FileWriter, NewFile
from catalog_store.formats.iceberg.write.values import uuid_signs
from catalog_store.model import types
from catalog_store.storage.confined import TableFiles

# A new manifest takes in the newest ones until it has this many files, and then only those no larger than itself.
# So a table has few manifests, and a file's entry is written again only a few times.
_ALWAYS_MERGED_FILES = 16
_MAX_MERGED_FILES = 1_000
# A summary's total, and the counts that add to it and take from it.
_TOTALS = {
    "total-records": ("added-records", "deleted-records"),
    "total-files-size": ("added-files-size", "removed-files-size"),
    "total-data-files": ("added-data-files", "deleted-data-files"),
    "total-delete-files": ("added-delete-files", "removed-delete-files"),
    "total-position-deletes": ("added-position-deletes", "removed-position-deletes"),
    "total-equality-deletes": ("added-equality-deletes", "removed-equality-deletes"),
}
# The spec's id, and whether the manifest holds delete files.
_Kind = tuple[int, bool]


@dataclass(frozen=True, slots=True)
class NewSnapshot:
    # As the table's metadata will have it, less its time.
    snapshot: Json
    # Every file that was written for it.
    paths: Sequence[str]
    # The path, size and rows of each new data file.
    data_files: Sequence[tuple[str, int, int]]


class SnapshotWriter:
    def __init__(
        self, files: TableFiles, metadata: TableMetadata, head: SnapshotFiles, writer: FileWriter
    ) -> None:
        """`head` is the metadata's current snapshot, on which the new one builds."""
        self._metadata = metadata
        self._head = head
        self._writer = writer
        parent_id = metadata.current_snapshot_id
        self._parent = None if parent_id is None else metadata.snapshots[parent_id]
        self._id = 1 + secrets.randbelow(2**63 - 1)
        self._sequence_number = metadata.document["last-sequence-number"] + 1
        listed = (
            manifests.decode_manifest_list(files.read(self._parent["manifest-list"])) if self._parent else []
        )
        # Newest first. One that only recorded removals has served its snapshot.
        self._listed = [record for record in listed if _live_files(record)]

    def write(
        self, added: Sequence[NewFile], removed: Collection[str] = (), *, is_rewrite: bool = False
    ) -> NewSnapshot:
        """Add files, and remove those at these paths. A rewrite changes no row."""
        entries: defaultdict[_Kind, list[Json]] = defaultdict(list)
        # With the old number, a rewrite's rows keep their age.
        sequence_number = self._parent.get("sequence-number", 0) if is_rewrite and self._parent else None
        for spec_id, entry in added:
            numbered = {"status": ADDED, "snapshot_id": self._id, "sequence_number": sequence_number}
            entries[spec_id, entry["content"] != DATA].append(entry | numbered)
        replaced = [record for record in self._listed if removed and self._names_any(record, removed)]
        if self._writer.settings.merges_manifests:
            for kind in {*entries, *map(_kind_of, replaced)}:
                replaced += self._to_merge(kind, len(entries[kind]), replaced)
        return self._finish(entries, replaced, removed, is_rewrite=is_rewrite)

    def merge_manifests(self, paths: Collection[str]) -> NewSnapshot:
        replaced = [record for record in self._listed if record["manifest_path"] in paths]
        return self._finish(defaultdict(list), replaced, (), is_rewrite=True)

    def _names_any(self, record: Json, paths: Collection[str]) -> bool:
        return any(path in paths for path in self._entries_of(record)["file_path"].to_pylist())

    def _entries_of(self, record: Json) -> pa.Table:
        path = record["manifest_path"]
        [segment] = self._head.segments(deletes=_kind_of(record)[1], only=lambda one: one.path == path)
        return segment.entries

    def _to_merge(self, kind: _Kind, count: int, replaced: Sequence[Json]) -> list[Json]:
        count += sum(_live_files(record) for record in replaced if _kind_of(record) == kind)
        merged = []
        for record in self._listed:
            if _kind_of(record) != kind or record in replaced:
                continue
            more = _live_files(record)
            if count + more > _ALWAYS_MERGED_FILES and (more > count or count + more > _MAX_MERGED_FILES):
                break
            merged.append(record)
            count += more
        return merged

    def _finish(
        self,
        added: defaultdict[_Kind, list[Json]],
        replaced: Sequence[Json],
        removed: Collection[str],
        *,
        is_rewrite: bool,
    ) -> NewSnapshot:
        gone = {record["manifest_path"] for record in replaced}
        entries: defaultdict[_Kind, list[Json]] = defaultdict(list)
        # Oldest first, since the order of a commit's files is that of its rows.
        for record in reversed(self._listed):
            if record["manifest_path"] in gone:
                rows = self._entries_of(record).to_pylist()
                entries[_kind_of(record)] += (self._carried(row, removed) for row in rows)
        for kind, new in added.items():
            entries[kind] += new
        written = [
            self._write_manifest(kind, part)
            for kind, some in entries.items()
            for part in self._split(kind, some)
        ]
        kept = [record for record in self._listed if record["manifest_path"] not in gone]
        changed = [(kind, e) for kind, some in entries.items() for e in some if e["status"] != EXISTING]
        snapshot: Json = {"snapshot-id": self._id, "sequence-number": self._sequence_number}
        if self._parent:
            snapshot["parent-snapshot-id"] = self._parent["snapshot-id"]
        listed = sorted([*written, *kept], key=lambda record: record["content"])
        content = manifests.encode_manifest_list(listed, snapshot)
        snapshot |= {
            "manifest-list": self._writer.write(self._writer.settings.metadata_folder, "-snap.avro", content),
            "summary": self._summary(changed, is_rewrite=is_rewrite),
            "schema-id": self._metadata.document["current-schema-id"],
        }
        new_data = (e for _, e in changed if e["status"] == ADDED and e["content"] == DATA)
        data_files = [(e["file_path"], e["file_size_in_bytes"], e["record_count"]) for e in new_data]
        return NewSnapshot(snapshot, self._writer.paths, data_files)

    def _carried(self, entry: Json, removed: Collection[str]) -> Json:
        if entry["file_path"] in removed:
            return entry | {"status": DELETED, "snapshot_id": self._id}
        return entry | {"status": EXISTING}

    def _split(self, kind: _Kind, entries: Sequence[Json]) -> Iterable[Sequence[Json]]:
        """Keep apart the UUID partitions that engines put in different orders, so that a summary holds for all."""
        spec = read_spec(self._metadata, kind[0], named_in="A manifest")
        places = [place for place, field in enumerate(spec) if field.type == types.UUID]
        parts = defaultdict(list)
        for entry in entries:
            uuids = (entry["partition"][place] for place in places)
            parts[tuple(value and uuid_signs(value) for value in uuids)].append(entry)
        return parts.values()

    def _write_manifest(self, kind: _Kind, entries: Sequence[Json]) -> Json:
        content, listed = manifests.encode_manifest(self._metadata, kind[0], entries, holds_deletes=kind[1])
        numbers = (entry["sequence_number"] for entry in entries if entry["status"] != DELETED)
        return listed | {
            "manifest_path": self._writer.write(self._writer.settings.metadata_folder, "-m0.avro", content),
            "manifest_length": len(content),
            "sequence_number": self._sequence_number,
            "min_sequence_number": min((n for n in numbers if n is not None), default=self._sequence_number),
            "added_snapshot_id": self._id,
        }

    def _summary(self, changed: Sequence[tuple[_Kind, Json]], *, is_rewrite: bool) -> dict[str, str]:
        counts = _count_changes(entry for _, entry in changed)
        counts["changed-partition-count"] = len({(kind[0], *entry["partition"]) for kind, entry in changed})
        summary = {"operation": "replace" if is_rewrite else _operation(counts)}
        summary |= {key: str(count) for key, count in counts.items()}
        for total, (more, fewer) in _TOTALS.items():
            before = summary_count(self._parent, total) if self._parent else 0
            if before is not None and (after := before + counts[more] - counts[fewer]) >= 0:
                summary[total] = str(after)
        return summary


def _kind_of(record: Json) -> _Kind:
    return record["partition_spec_id"], bool(record["content"])


def _live_files(record: Json) -> int:
    return record["added_files_count"] + record["existing_files_count"]


def _count_changes(entries: Iterable[Json]) -> Counter[str]:
    counts = Counter[str]()
    for entry in entries:
        side = int(entry["status"] == DELETED)
        counts[_TOTALS["total-files-size"][side]] += entry["file_size_in_bytes"]
        if entry["content"] == DATA:
            counts[_TOTALS["total-data-files"][side]] += 1
            counts[_TOTALS["total-records"][side]] += entry["record_count"]
        else:
            by = "position" if entry["content"] == POSITION_DELETES else "equality"
            counts[_TOTALS["total-delete-files"][side]] += 1
            counts[_TOTALS[f"total-{by}-deletes"][side]] += entry["record_count"]
    return counts


def _operation(counts: Counter[str]) -> str:
    if not counts["added-data-files"]:
        return "delete"
    return "overwrite" if counts["added-delete-files"] or counts["deleted-data-files"] else "append"
