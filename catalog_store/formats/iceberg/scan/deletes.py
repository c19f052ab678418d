"""Which delete files apply to which data files, and how many rows they leave."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from catalog_store.formats.iceberg.scan import bounds
from catalog_store.formats.iceberg.scan.manifests import DELETED_PATH_ID, EQUALITY_DELETES
from catalog_store.formats.iceberg.scan.segments import Segment, SnapshotFiles
from catalog_store.formats.iceberg.scan.specs import VOID, Spec
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.pruning.ordering import Ordered

_COUNTED = ["file_path", "sequence_number", "record_count"]
_STATISTICS = ["column_sizes", "value_counts", "null_value_counts", "nan_value_counts"]


@dataclass(frozen=True, eq=False, slots=True)
class ContentFile:
    """A row of `manifests.ENTRY`, with its partition decoded."""

    spec_id: int
    spec: Spec
    partition: tuple[Ordered, ...]
    entry: Json

    @property
    def partition_key(self) -> Hashable:
        # As text NaN equals itself and -0.0 is not 0.0, which is the spec's rule for partitions.
        return self.spec_id, repr(self.partition)


def content_files(segment: Segment, entries: pa.Table) -> list[ContentFile]:
    """`entries` are some of the segment's, with at least their `partition`."""
    columns = [
        bounds.decode(bounds.partition_values(entries, place), field.type).to_pylist()
        for place, field in enumerate(segment.spec)
    ]
    return [
        ContentFile(segment.spec_id, segment.spec, tuple(column[row] for column in columns), entry)
        for row, entry in enumerate(entries.drop_columns("partition").to_pylist())
    ]


class DeleteIndex:
    """The delete files that may apply to some data files."""

    def __init__(self, segments: Iterable[Segment], data_paths: list[str]) -> None:
        self._by_path: dict[str, list[ContentFile]] = defaultdict(list)
        self._by_partition: dict[Hashable, list[ContentFile]] = defaultdict(list)
        self._global: list[ContentFile] = []
        targets = pa.array([*data_paths, None], pa.string())
        for segment in segments:
            is_unpartitioned = all(field.transform == VOID for field in segment.spec)
            for delete in content_files(segment, _aimed_at(segment.entries, targets)):
                is_equality = delete.entry["content"] == EQUALITY_DELETES
                if is_equality and is_unpartitioned:
                    self._global.append(delete)
                elif is_equality or delete.entry["referenced_data_file"] is None:
                    self._by_partition[delete.partition_key].append(delete)
                else:
                    self._by_path[delete.entry["referenced_data_file"]].append(delete)

    def applying_to(self, data: ContentFile) -> list[ContentFile]:
        path = data.entry["file_path"]
        sequence_number = data.entry["sequence_number"]
        equality = []
        position = []
        for delete in (*self._by_path[path], *self._by_partition[data.partition_key], *self._global):
            age = delete.entry["sequence_number"] - sequence_number
            if delete.entry["content"] == EQUALITY_DELETES:
                if age > 0:
                    equality.append(delete)
            elif age >= 0 and _may_name(delete.entry, path):
                position.append(delete)
        # A deletion vector holds all that earlier position deletes did.
        return equality + ([delete for delete in position if _is_vector(delete.entry)] or position)


def _aimed_at(entries: pa.Table, targets: pa.Array) -> pa.Table:
    entries = entries.drop_columns(_STATISTICS).filter(pc.is_in(entries["referenced_data_file"], targets))
    for side in ("lower", "upper"):
        bound = pc.map_lookup(entries[f"{side}_bounds"], pa.scalar(DELETED_PATH_ID, pa.int32()), "first")
        entries = entries.drop_columns(f"{side}_bounds").append_column(f"{side}_path", bound)
    return entries


def _may_name(delete: Json, path: str) -> bool:
    lower = delete["lower_path"]
    upper = delete["upper_path"]
    return lower is None or upper is None or lower <= path.encode() <= upper


def _is_vector(delete: Json) -> bool:
    return delete["file_format"].lower() == "puffin"


def count_live_rows(snapshot: SnapshotFiles) -> int | None:
    """None unless the metadata gives the exact number."""
    deletes: dict[str, list[Json]] = defaultdict(list)
    for delete in _rows(snapshot.segments(deletes=True), "content", "file_format", "referenced_data_file"):
        if delete["content"] == EQUALITY_DELETES or delete["referenced_data_file"] is None:
            return None
        deletes[delete["referenced_data_file"]].append(delete)
    total = 0
    targets = pa.array(list(deletes), pa.string())
    for segment in snapshot.segments():
        files = segment.derive("rows", lambda entries: _copied(entries.select(_COUNTED)))
        # The first Avro writers recorded -1 rows.
        if (pc.min(files["record_count"]).as_py() or 0) < 0:
            return None
        total += pc.sum(files["record_count"], min_count=0).as_py()
        for data in files.filter(pc.is_in(files["file_path"], targets)).to_pylist():
            later = [d for d in deletes[data["file_path"]] if d["sequence_number"] >= data["sequence_number"]]
            counts = [delete["record_count"] for delete in list(filter(_is_vector, later)) or later]
            # Two files may delete the same row.
            if len(counts) > 1 or not 0 <= sum(counts) <= data["record_count"]:
                return None
            total -= sum(counts)
    return total


def _rows(segments: Iterable[Segment], *names: str) -> Iterator[Json]:
    for segment in segments:
        yield from segment.entries.select([*_COUNTED, *names]).to_pylist()


def _copied(entries: pa.Table) -> pa.Table:
    """A view would keep its manifests' whole buffers alive, beyond what the cache has counted."""
    return pa.table({name: entries[name].combine_chunks() for name in entries.column_names})
