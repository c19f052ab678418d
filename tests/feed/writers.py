"""Commits that come from outside our API."""

import time
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import manifest
from pyiceberg.typedef import Record

from tests.formats.pruning.tables import DeleteManifestWriter

MERGE_ON_READ = {f"write.{kind}.mode": "merge-on-read" for kind in ("delete", "update", "merge")}


def in_pyiceberg(table):
    return table.tenant.pyiceberg().load_table((table.namespace, table.name))


def append(table, rows):
    """Returns the new snapshot's id."""
    loaded = in_pyiceberg(table)
    loaded.append(pa.Table.from_pylist(rows, loaded.schema().as_arrow()))
    return str(loaded.current_snapshot().snapshot_id)


def expire(table, *snapshot_ids):
    update = {"action": "remove-snapshots", "snapshot-ids": [int(one) for one in snapshot_ids]}
    table.v1.post("", {"requirements": [], "updates": [update]})


def commit(table, operation, new_manifests=lambda loaded, snapshot_id: [], *, keep_earlier=True):
    """A snapshot with its parent's manifests, and any new ones."""
    loaded = in_pyiceberg(table)
    parent, sequence = loaded.current_snapshot(), loaded.metadata.next_sequence_number()
    snapshot_id, listing = parent.snapshot_id // 2 + sequence, _new_file(loaded, "avro")
    with manifest.write_manifest_list(
        2, listing, snapshot_id, parent.snapshot_id, sequence, "null"
    ) as writer:
        writer.add_manifests(
            [*new_manifests(loaded, snapshot_id), *(parent.manifests(loaded.io) if keep_earlier else ())]
        )
    snapshot = {
        "snapshot-id": snapshot_id,
        "parent-snapshot-id": parent.snapshot_id,
        "sequence-number": sequence,
        "timestamp-ms": time.time_ns() // 1_000_000,
        "manifest-list": listing.location,
        "schema-id": loaded.schema().schema_id,
        "summary": {"operation": operation},
    }
    updates = [
        {"action": "add-snapshot", "snapshot": snapshot},
        {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": snapshot_id},
    ]
    table.v1.post("", {"requirements": [], "updates": updates})
    return str(snapshot_id)


def upsert_by_equality(table, column, deleted, rows=()):
    """As Flink writes: an equality delete file, and in the same commit the rows that replace the old ones."""

    def manifests(loaded, snapshot_id):
        keys = pa.Table.from_pydict({column: deleted}, loaded.schema().select(column).as_arrow())
        equality = {
            "content": manifest.DataFileContent.EQUALITY_DELETES,
            "equality_ids": [loaded.schema().find_field(column).field_id],
        }
        yield _manifest(DeleteManifestWriter, loaded, snapshot_id, keys, equality)
        if rows:
            data = pa.Table.from_pylist(rows, loaded.schema().as_arrow())
            content = {"content": manifest.DataFileContent.DATA}
            yield _manifest(manifest.ManifestWriterV2, loaded, snapshot_id, data, content)

    return commit(table, "overwrite" if rows else "delete", manifests)


def _manifest(writer_class, loaded, snapshot_id, rows, described):
    file = _new_file(loaded, "parquet")
    with file.create() as stream:
        pq.write_table(rows, stream)
    data_file = manifest.DataFile.from_args(
        file_path=file.location,
        file_format=manifest.FileFormat.PARQUET,
        partition=Record(),
        record_count=len(rows),
        file_size_in_bytes=len(file),
        **described,
    )
    with writer_class(
        loaded.spec(), loaded.schema(), _new_file(loaded, "avro"), snapshot_id, "null"
    ) as writer:
        writer.add(manifest.ManifestEntry.from_args(data_file=data_file))
    written = writer.to_manifest_file()
    # PyIceberg declares `equality_ids` as longs, against the spec, and Java cannot read that.
    path, declared = Path(written.manifest_path.removeprefix("file://")), b'"element-id": 136, "items": '
    path.write_bytes(path.read_bytes().replace(declared + b'"long"', declared + b' "int"'))
    return written


def _new_file(loaded, extension):
    return loaded.io.new_output(f"{loaded.location()}/metadata/{uuid.uuid4().hex}.{extension}")
