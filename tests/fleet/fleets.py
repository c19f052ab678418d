"""Tenants that have one table in common, filled by PyIceberg, which is quicker than a job for each."""

from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import manifest
from pyiceberg.typedef import Record

from tests.formats.pruning.tables import DeleteManifestWriter
from tests.support.client import Client
from tests.support.tables import spanning, unique

COUNT = {"n": {"$count": "*"}}
ORDERS = {"id": "int64", "amount": "int64"}
# The reserved field ids of a position delete file.
_DELETED_PATH, _DELETED_POSITION = 2147483546, 2147483545


class Fleet:
    """Tenants are named by a suffix. The server has others, so queries name these unless told otherwise."""

    def __init__(self, server):
        self.server, self.prefix, self.table, self.tenants = server, unique("f") + "-", unique(), {}
        self.analyst = spanning(server, "analyst")

    def add(self, suffix, columns=None, *files, storage=None, **definition):
        """Each list of rows becomes a commit. With no columns, the tenant lacks the table."""
        fields = {"storage": storage} if storage else {}
        tenant = self.tenants[suffix] = self.server.operator.new_tenant(self.prefix + suffix, **fields)
        if columns is None:
            return tenant.table(self.table)
        table = tenant.new_table(columns, self.table, **definition)
        for rows in files:
            append(table, rows)
        return table

    def name(self, suffix):
        return self.prefix + suffix

    def request(self, **terms):
        return {"namespace": "db", "table": self.table, "tenants": list(map(self.name, self.tenants))} | terms

    def query(self, expect=None, **terms):
        return self.analyst.post("/api/v1/query", self.request(**terms), expect=expect)

    def rows(self, **terms):
        """As tuples, with each tenant as its suffix."""
        return [
            tuple(v.removeprefix(self.prefix) if k == "_tenant" else v for k, v in row.items())
            for row in self.query(**terms)["rows"]
        ]

    def refresh(self, into, expect=None, **terms):
        return self.server.operator.post("/api/v1/query", self.request(into=into, **terms), expect=expect)

    def in_global(self, path):
        return Client(self.server.url, self.analyst.token, f"/api/v1/tenants/global/{path}")


def orders(*ids):
    return [{"id": n, "amount": 10 * n} for n in ids]


def load(table):
    return table.tenant.pyiceberg().load_table((table.namespace, table.name))


def append(table, rows):
    loaded = load(table)
    loaded.append(pa.Table.from_pylist(rows, loaded.schema().as_arrow()))


def moment(table):
    """When the newest snapshot was committed."""
    return table.snapshots()[0]["committed_at"]


def ms(time):
    return round(datetime.fromisoformat(time).astimezone(UTC).timestamp() * 1000)


def write_file(table, columns, partition=(), **entry):
    """A Parquet file in the table's folder, from `{(name, field id): values}`, and its manifest entry."""
    loaded = load(table)
    arrays = [pa.array(values) for values in columns.values()]
    schema = pa.schema(
        pa.field(name, array.type, metadata={"PARQUET:field_id": str(field_id)})
        for (name, field_id), array in zip(columns, arrays, strict=True)
    )
    output = loaded.io.new_output(f"{loaded.location()}/data/{unique()}.parquet")
    with output.create() as stream:
        pq.write_table(pa.table(arrays, schema=schema), stream)
    described = {
        "content": manifest.DataFileContent.DATA,
        "file_path": output.location,
        "file_format": manifest.FileFormat.PARQUET,
        "partition": Record(*partition),
        "record_count": len(arrays[0]),
        "file_size_in_bytes": len(output),
    }
    return manifest.DataFile.from_args(**described | entry)


def position_deletes(table, paths, positions):
    columns = {("file_path", _DELETED_PATH): paths, ("pos", _DELETED_POSITION): positions}
    return write_file(table, columns, content=manifest.DataFileContent.POSITION_DELETES)


def commit_file(table, file):
    """As any engine could, whatever the entry says."""
    loaded = load(table)
    parent, number = loaded.current_snapshot(), loaded.metadata.last_sequence_number + 1
    listed, listing = (loaded.io.new_output(f"{loaded.location()}/metadata/{unique()}.avro") for _ in "ab")
    is_data = file.content == manifest.DataFileContent.DATA
    kind = manifest.ManifestWriterV2 if is_data else DeleteManifestWriter
    with kind(loaded.spec(), loaded.schema(), listed, number, "null") as writer:
        writer.add(manifest.ManifestEntry.from_args(data_file=file))
    with manifest.write_manifest_list(
        2, listing, number, parent and parent.snapshot_id, number, "null"
    ) as out:
        out.add_manifests([writer.to_manifest_file(), *(parent.manifests(loaded.io) if parent else ())])
    snapshot = {
        "snapshot-id": number,
        "sequence-number": number,
        "timestamp-ms": loaded.metadata.last_updated_ms + 1,
        "manifest-list": listing.location,
        "summary": {"operation": "append" if is_data else "delete"},
    } | ({"parent-snapshot-id": parent.snapshot_id} if parent else {})
    head = {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": number}
    table.v1.post("", {"updates": [{"action": "add-snapshot", "snapshot": snapshot}, head]})
