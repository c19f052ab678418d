"""The files that snapshots name. They are read from storage and never from a cache, which may outlive a file."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.scan.manifests import Manifest, read_file_paths, read_other_manifests
from catalog_store.formats.iceberg.scan.specs import read_spec
from catalog_store.model.location import Location
from catalog_store.storage.confined import TableFiles
from catalog_store.storage.traits import traits_of

_READERS = 8
T = TypeVar("T")
R = TypeVar("R")


def named_files(
    files: TableFiles, table: TableMetadata, snapshot_ids: Iterable[int], seen: set[str]
) -> Iterator[Location]:
    """Manifest lists, manifests, data files and delete files. `seen` has what was opened before, and grows."""
    lists = {table.snapshots[snapshot_id]["manifest-list"] for snapshot_id in snapshot_ids} - seen
    manifests: dict[str, Manifest] = {}
    for listed in _fetched(files, lambda path: read_other_manifests(files, path, manifests), lists):
        manifests.update((manifest.path, manifest) for manifest in listed if manifest.path not in seen)

    def paths_in(manifest: Manifest) -> list[str]:
        spec = read_spec(table, manifest.spec_id, named_in=manifest.path)
        return read_file_paths(files, manifest, len(spec))

    for paths in _fetched(files, paths_in, manifests.values()):
        yield from map(files.locate, paths)
    yield from map(files.locate, (*manifests, *lists))
    seen.update(manifests, lists)


def _fetched(files: TableFiles, read: Callable[[T], R], sources: Iterable[T]) -> Iterator[R]:
    """Several at a time, since a bucket answers slowly, and only a few in memory."""
    if not traits_of(files.locations[0]).has_round_trips:
        # Threads would only contend for the interpreter.
        yield from map(read, sources)
        return
    waiting = iter(sources)
    with ThreadPoolExecutor(_READERS) as pool:
        while some := list(islice(waiting, 4 * _READERS)):
            yield from pool.map(read, some)
