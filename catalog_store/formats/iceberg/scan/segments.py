"""A snapshot's manifests in runs that are large enough to evaluate at once, and small enough to cache."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress

import orjson
import pyarrow as pa

from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.scan import bounds
from catalog_store.formats.iceberg.scan.cache import ByteCache, T
from catalog_store.formats.iceberg.scan.manifests import ENTRY, Manifest, read_manifest, read_manifest_list
from catalog_store.formats.iceberg.scan.specs import Spec, read_spec
from catalog_store.formats.pruning.pruning import Pruner
from catalog_store.formats.pruning.statistics import ColumnStatistics, integer
from catalog_store.model.errors import DamagedTableError, NoSuchSnapshotError
from catalog_store.model.limits import GIB, MIB
from catalog_store.model.paths import ColumnPath
from catalog_store.storage.confined import TableFiles

_RUN_FILES = 10_000
_RUN_MANIFESTS = 250
_RUN_STORED_BYTES = 8 * MIB
# Runs are cut by the manifest list's numbers, which may be false.
_MAX_SEGMENT_BYTES = GIB
_BYTES_PER_MANIFEST = 400


@dataclass(frozen=True, slots=True)
class TableCache:
    """The planner's caches as one table sees them."""

    files: TableFiles
    manifests: ByteCache
    columns: ByteCache

    @property
    def scope(self) -> Hashable:
        # What passed the check on paths has passed it for these locations only.
        return self.files.table_id, tuple(self.files.locations)


@dataclass(frozen=True, slots=True)
class _Serialised:
    """Entries as one buffer: for a small manifest, Arrow's objects would outweigh the data many times."""

    buffer: pa.Buffer

    @property
    def nbytes(self) -> int:
        return self.buffer.size


class Segment:
    """The live files of some manifests of one spec. It holds what it has read, so keep it briefly."""

    def __init__(self, cache: TableCache, spec: Spec, manifests: Sequence[Manifest], name: Hashable) -> None:
        self.spec = spec
        self.spec_id = manifests[0].spec_id
        self._cache = cache
        self._manifests = manifests
        self._key = (cache.scope, name, spec)

    @cached_property
    def entries(self) -> pa.Table:
        batches = []
        size = 0
        for manifest in self._manifests:
            buffer = self._read(manifest)
            if (size := size + buffer.size) > _MAX_SEGMENT_BYTES:
                raise DamagedTableError(f"{manifest.path} holds far more than its manifest list says.")
            batches.append(pa.ipc.read_record_batch(buffer, ENTRY))
        return pa.Table.from_batches(batches, ENTRY)

    def derive(self, name: Hashable, build: Callable[[pa.Table], T]) -> T:
        """Something computed from the entries, which are not needed again while it stays cached."""
        return self._cache.columns.get((self._key, name), lambda: build(self.entries))

    def count_files(self) -> int:
        """Reads every manifest at least once, and so checks its paths."""
        return self.derive("count", lambda entries: pa.repeat(integer(len(entries)), 1))[0].as_py()

    __len__ = count_files

    def about(self, path: ColumnPath) -> Sequence[ColumnStatistics]:
        column = path.leaf
        found = []
        for place in bounds.partition_places(self.spec, path):
            transform = self.spec[place].transform
            build = partial(bounds.of_partition, place=place, transform=transform, source=column.type)
            found.append(bounds.seen_from(path, self.derive(("partition", place, column.type), build)))
        if not isinstance(path, bounds.TransformedPath):
            build = partial(bounds.of_column, column_id=column.id, data_type=column.type)
            found.append(self.derive(("column", column.id, column.type), build))
        return found

    def _read(self, manifest: Manifest) -> pa.Buffer:
        def load() -> _Serialised:
            return _Serialised(read_manifest(self._cache.files, manifest, len(self.spec)).serialize())

        return self._cache.manifests.get((self._cache.scope, manifest, len(self.spec)), load).buffer


@dataclass(frozen=True, slots=True)
class _Shelf:
    """The manifests of one spec and kind, oldest first, and where each run of them lies."""

    manifests: list[Manifest]
    summaries: pa.Array
    runs: list[tuple[slice, bytes]]


@dataclass(frozen=True, slots=True)
class _ManifestList:
    shelves: list[_Shelf]
    # None where a v1 writer did not count.
    data_files: int | None
    nbytes: int


def _shelve(files: TableFiles, path: str) -> _ManifestList:
    manifests, summaries = read_manifest_list(files, path)
    places = defaultdict(list)
    # Writers put new manifests first, so runs that are cut from the other end outlast a commit.
    for place, manifest in reversed(list(enumerate(manifests))):
        places[manifest.holds_deletes, manifest.spec_id].append(place)
    shelves = []
    for chosen in places.values():
        alike = [manifests[place] for place in chosen]
        shelves.append(_Shelf(alike, summaries.take(pa.array(chosen, pa.int64())), list(_cut_runs(alike))))
    counts = [manifest.live_files for manifest in manifests if not manifest.holds_deletes]
    size = summaries.nbytes + sum(len(manifest.path) + _BYTES_PER_MANIFEST for manifest in manifests)
    return _ManifestList(shelves, None if None in counts else sum(filter(None, counts)), size)


def _cut_runs(manifests: list[Manifest]) -> Iterator[tuple[slice, bytes]]:
    start = files = stored = 0
    for end, manifest in enumerate(manifests, 1):
        files += manifest.live_files or 0
        stored += manifest.length
        is_full = files >= _RUN_FILES or stored >= _RUN_STORED_BYTES or end - start >= _RUN_MANIFESTS
        if is_full or end == len(manifests):
            identity = orjson.dumps(manifests[start:end], default=tuple)
            yield slice(start, end), hashlib.sha256(identity).digest()
            start = end
            files = 0
            stored = 0


@dataclass(frozen=True, slots=True)
class _Summaries:
    """Lets the evaluator treat each manifest of a shelf as one file."""

    cache: TableCache
    list_path: str
    shelf: _Shelf
    spec: Spec

    def __len__(self) -> int:
        return len(self.shelf.manifests)

    def about(self, path: ColumnPath) -> Sequence[ColumnStatistics]:
        found = []
        for place in bounds.partition_places(self.spec, path):
            field = (place, self.spec[place].transform, path.leaf.type)
            key = (self.cache.scope, self.list_path, self.shelf.manifests[0], field)
            build = partial(bounds.of_summaries, self.shelf.summaries, *field)
            found.append(bounds.seen_from(path, self.cache.columns.get(key, build)))
        return found


class SnapshotFiles:
    """One snapshot's manifest list. With no snapshot it is empty."""

    def __init__(self, cache: TableCache, metadata: TableMetadata, snapshot_id: int | None) -> None:
        self._cache = cache
        self._metadata = metadata
        self._path = ""
        self._list = _ManifestList([], 0, 0)
        if snapshot_id is not None:
            self._path = _manifest_list_path(metadata, snapshot_id)
            self._list = cache.columns.get(
                (cache.scope, self._path), partial(_shelve, cache.files, self._path)
            )

    def manifests(self) -> Iterator[Manifest]:
        return (manifest for shelf in self._list.shelves for manifest in shelf.manifests)

    def count_data_files(self) -> int:
        if self._list.data_files is None:
            return sum(segment.count_files() for segment in self.segments())
        return self._list.data_files

    def segments(
        self,
        pruner: Pruner | None = None,
        *,
        deletes: bool = False,
        only: Callable[[Manifest], bool] | None = None,
    ) -> Iterator[Segment]:
        """The data or delete manifests whose partitions may match, in a stable order. None is read yet."""
        for shelf in self._list.shelves:
            if shelf.manifests[0].holds_deletes != deletes:
                continue
            spec = read_spec(self._metadata, shelf.manifests[0].spec_id, named_in=self._path)
            wanted = [True] * len(shelf.manifests)
            if pruner:
                wanted = pruner.may_match(_Summaries(self._cache, self._path, shelf, spec)).to_pylist()
            if only:
                wanted = [kept and only(m) for kept, m in zip(wanted, shelf.manifests, strict=True)]
            for run, digest in shelf.runs:
                if manifests := list(compress(shelf.manifests[run], wanted[run])):
                    yield Segment(self._cache, spec, manifests, (digest, bytes(wanted[run])))


def _manifest_list_path(metadata: TableMetadata, snapshot_id: int) -> str:
    if snapshot_id not in metadata.snapshots:
        raise NoSuchSnapshotError(f"The table has no snapshot {snapshot_id}.")
    if not (path := metadata.snapshots[snapshot_id].get("manifest-list")):
        raise DamagedTableError(f"Snapshot {snapshot_id} has no manifest list.")
    return path
