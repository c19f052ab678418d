"""Job-private Iceberg tables, which carry uploads to Spark and large results back.

Spark reads plain files on S3 only through Hadoop, with the server's keys. It reaches these tables with scoped ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import count

from pyiceberg import manifest
from pyiceberg.io import InputFile, OutputFile, OutputStream
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.schema import Schema
from pyiceberg.typedef import Record

from catalog_store.formats.iceberg.commit.apply import build_table
from catalog_store.formats.iceberg.commit.checks import needs_v3
from catalog_store.formats.iceberg.commit.create import use_schema
from catalog_store.formats.iceberg.schemas import assign_ids, write_schema
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.model import types
from catalog_store.model.limits import MAX_COLUMNS
from catalog_store.model.location import Location
from catalog_store.model.types import Column
from catalog_store.storage.base import Store

_SNAPSHOT_ID = 1
# A job may carry columns of its own beside those of the widest table.
_MAX_COLUMNS = MAX_COLUMNS + 100


@dataclass(frozen=True, slots=True)
class ScratchFile:
    location: Location
    rows: int
    size: int


def transport_columns(columns: Sequence[Column]) -> tuple[Column, ...]:
    """The columns as `transport.arrow_schema` carries them, named and numbered by position."""
    renamed = [replace(column, name=f"c{index}") for index, column in enumerate(_carried(columns))]
    return assign_ids(renamed, count(1))


def _carried(columns: Sequence[Column]) -> list[Column]:
    carried = []
    for column in columns:
        data_type = types.with_children(column.type, _carried(types.children(column.type)))
        if data_type in (types.UUID, types.VARIANT):
            data_type = types.STRING
        carried.append(
            Column(column.name, types.BINARY if isinstance(data_type, types.FixedType) else data_type)
        )
    return carried


def scratch_table(
    store: Store, folder: Location, columns: Sequence[Column], files: Sequence[ScratchFile], *, now_ms: int
) -> Json:
    """`columns` come from `transport_columns`. Writes the manifests that list the files."""
    updates = use_schema(write_schema(columns, (), defaults={}))
    if is_v3 := needs_v3(columns):
        updates.insert(0, {"action": "upgrade-format-version", "format-version": 3})
    if files:
        snapshot = {
            "snapshot-id": _SNAPSHOT_ID,
            "sequence-number": 1,
            "timestamp-ms": now_ms,
            "manifest-list": _write_manifests(store, folder, files),
            "summary": {
                "operation": "append",
                "total-records": str(sum(file.rows for file in files)),
                "total-files-size": str(sum(file.size for file in files)),
            },
        }
        if is_v3:
            snapshot |= {"first-row-id": 0, "added-rows": sum(file.rows for file in files)}
        updates += [
            {"action": "add-snapshot", "snapshot": snapshot},
            {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": _SNAPSHOT_ID},
        ]
    return build_table(updates, default_location=str(folder), now_ms=now_ms, max_columns=_MAX_COLUMNS)


def _write_manifests(store: Store, folder: Location, files: Sequence[ScratchFile]) -> str:
    output = StoredOutput(store, folder / "metadata/files.avro")
    # A manifest's schema matters only for its partitions, and there are none.
    with manifest.write_manifest(
        2, UNPARTITIONED_PARTITION_SPEC, Schema(), output, _SNAPSHOT_ID, "null"
    ) as writer:
        for file in files:
            data_file = manifest.DataFile.from_args(
                content=manifest.DataFileContent.DATA,
                file_path=str(file.location),
                file_format=manifest.FileFormat.PARQUET,
                partition=Record(),
                record_count=file.rows,
                file_size_in_bytes=file.size,
            )
            writer.add(manifest.ManifestEntry.from_args(data_file=data_file))
    listing = StoredOutput(store, folder / "metadata/snapshot.avro")
    with manifest.write_manifest_list(2, listing, _SNAPSHOT_ID, None, 1, "null") as list_writer:
        list_writer.add_manifests([writer.to_manifest_file()])
    return listing.location


class StoredOutput(OutputFile):
    """Lets PyIceberg's writers write through our storage."""

    def __init__(self, store: Store, location: Location) -> None:
        super().__init__(str(location))
        self._store = store
        self._target = location
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def exists(self) -> bool:
        return self._size > 0

    def to_input_file(self) -> InputFile:
        raise NotImplementedError("Manifests are read back by the planner.")

    def create(self, overwrite: bool = False) -> OutputStream:
        return _Buffer(self)

    def save(self, content: bytes) -> None:
        self._store.write(self._target, content)
        self._size = len(content)


class _Buffer(BytesIO):
    def __init__(self, output: StoredOutput) -> None:
        super().__init__()
        self._output = output

    def close(self) -> None:
        if not self.closed:
            content = self.getvalue()
            super().close()
            self._output.save(content)
