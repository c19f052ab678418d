"""The files that a commit brings to a table, found without reading the manifests that it keeps."""

from collections.abc import Iterator
from contextlib import suppress

from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.scan.manifests import Manifest, read_manifest, read_manifest_list
from catalog_store.formats.iceberg.scan.specs import read_spec
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.snapshot_list import added_members
from catalog_store.model.errors import DamagedTableError
from catalog_store.model.location import Location
from catalog_store.storage.confined import TableFiles


def new_files(files: TableFiles, base: Json, table: TableMetadata) -> Iterator[Location]:
    """Yield the statistics, manifest lists, manifests, data files and delete files that `base` lacks.

    A manifest that cannot be read is passed over: whoever reads the table is told about it.
    """
    for collection in ("statistics", "partition-statistics"):
        for member in _added(base, table.document, collection, "statistics-path"):
            yield files.locate(member["statistics-path"])
    manifests: dict[str, Manifest] = {}
    for snapshot in _added(base, table.document, "snapshots", "manifest-list"):
        yield files.locate(snapshot["manifest-list"])
        with suppress(DamagedTableError):
            for manifest in read_manifest_list(files, snapshot["manifest-list"])[0]:
                if _is_written_for(snapshot, manifest):
                    manifests[manifest.path] = manifest
    for manifest in manifests.values():
        yield files.locate(manifest.path)
        with suppress(DamagedTableError):
            yield from _added_by(files, table, manifest)


def before_last_commit(table: TableMetadata) -> Json:
    """Return a `base` that lacks only the current snapshot, for a table that is being registered."""
    current = table.current_snapshot_id
    return {"snapshots": [snapshot for key, snapshot in table.snapshots.items() if key != current]}


def _added(base: Json, document: Json, collection: str, key: str) -> list[Json]:
    return added_members(base.get(collection, ()), document.get(collection, ()), key)


def _is_written_for(snapshot: Json, manifest: Manifest) -> bool:
    if manifest.snapshot_id in (None, snapshot["snapshot-id"]):
        return True
    # Format version 1 has no sequence numbers, which then read as 0.
    return 0 < snapshot.get("sequence-number", 0) <= manifest.sequence_number


def _added_by(files: TableFiles, table: TableMetadata, manifest: Manifest) -> Iterator[Location]:
    spec = read_spec(table, manifest.spec_id, named_in=manifest.path)
    entries = read_manifest(files, manifest, len(spec))
    if manifest.snapshot_id is not None:
        # A merged manifest also lists files of earlier commits, which have no `added_by`.
        entries = entries.filter(entries["added_by"].is_valid())
    return map(files.locate, entries["file_path"].to_pylist())
