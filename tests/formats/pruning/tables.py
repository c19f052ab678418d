"""Tables that are only metadata: PyIceberg writes their manifests, with honest statistics of given rows."""

import itertools
import math
import uuid
from collections import defaultdict
from datetime import date, datetime

import fastavro
from pyiceberg import manifest as iceberg
from pyiceberg.conversions import to_bytes
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.typedef import Record
from pyiceberg.utils.datetime import date_to_days, datetime_to_micros
from pyiceberg.utils.truncate import truncate_upper_bound_binary_string, truncate_upper_bound_text_string

from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.scan.planner import IcebergPlanner
from catalog_store.formats.iceberg.schemas import assign_ids, write_schema, write_transform
from catalog_store.model import exact_json, types
from catalog_store.model.filter_parser import parse_filter
from catalog_store.model.location import Location
from catalog_store.model.partitioning import parse_partitioning
from catalog_store.model.type_parser import parse_type
from catalog_store.storage.confined import TableFiles
from catalog_store.storage.local import LocalStore
from tests.support.generated import value_at

_IO = PyArrowFileIO()


class RecordingStore(LocalStore):
    def __init__(self):
        self.reads = []

    def read(self, location, *, max_bytes):
        self.reads.append(location.parts[-1])
        return super().read(location, max_bytes=max_bytes)


class DeleteManifestWriter(iceberg.ManifestWriterV2):
    def content(self):
        return iceberg.ManifestContent.DELETES


class Table:
    def __init__(self, folder, columns, partition_by=(), *, version=2, cache_bytes=2**26):
        self.folder = folder
        self.version = version
        self.store = RecordingStore()
        self.files = TableFiles(str(uuid.uuid4()), self.store, [Location.parse(str(folder))])
        self.planner = IcebergPlanner(cache_bytes)
        self.document = {"schemas": [], "partition-specs": [], "snapshots": [], "refs": {}}
        self.manifests = []
        self._numbers = itertools.count(1)
        self.set_columns(columns)
        self.set_partitioning(partition_by)

    @property
    def metadata(self):
        return TableMetadata(self.document)

    @property
    def snapshot_id(self):
        return self.metadata.current_snapshot_id

    def set_columns(self, columns):
        """Ids follow positions, so new columns go last."""
        fresh = [types.Column(name, parse_type(kind)) for name, kind in columns.items()]
        schema_id = len(self.document["schemas"])
        written = write_schema(assign_ids(fresh, itertools.count(1)), [], defaults={})
        self.document["schemas"].append(written | {"schema-id": schema_id})
        self.document["current-schema-id"] = schema_id
        self.schema = Schema.model_validate(written)

    def set_partitioning(self, partition_by):
        fields = [
            {
                "source-id": self.schema.find_field(field.column).field_id,
                "field-id": 1000 + next(self._numbers),
                "name": f"{field.column}_{field.transform.name}".replace(".", "_").removesuffix("_identity"),
                "transform": write_transform(field.transform),
            }
            for field in parse_partitioning(partition_by, self.metadata.schema().columns)
        ]
        written = {"spec-id": len(self.document["partition-specs"]), "fields": fields}
        self.document["partition-specs"].append(written)
        self.spec = PartitionSpec.model_validate(written)

    def partition_of(self, row):
        values = []
        for field in self.spec.fields:
            value = _stored(value_at(row, self.schema.find_column_name(field.source_id)))
            values.append(field.transform.transform(self.schema.find_type(field.source_id))(value))
        return tuple(values)

    def split(self, rows):
        """The rows of each partition."""
        groups = defaultdict(list)
        for row in rows:
            groups[repr(self.partition_of(row))].append(row)
        return list(groups.values())

    def file(self, name, rows, **changes):
        """The entry for rows of one partition. `changes` replace any of its fields."""
        fields = {
            "content": iceberg.DataFileContent.DATA,
            "file_path": self.path(name),
            "file_format": iceberg.FileFormat.PARQUET,
            "partition": self.partition_of(rows[0]),
            "record_count": len(rows),
            "file_size_in_bytes": 100,
            "split_offsets": [4],
        }
        fields |= self._statistics(rows) | changes
        return iceberg.DataFile.from_args(**fields | {"partition": Record(*fields["partition"])})

    def path(self, name):
        return f"file://{self.folder}/data/{name}"

    def _statistics(self, rows):
        found = defaultdict(dict)
        for column_id in self.schema.field_ids:
            kind = self.schema.find_type(column_id)
            if not kind.is_primitive:
                continue
            values = [_stored(value_at(row, self.schema.find_column_name(column_id))) for row in rows]
            present = [value for value in values if value is not None]
            ordered = [value for value in present if not (isinstance(value, float) and math.isnan(value))]
            found["value_counts"][column_id] = len(values)
            found["null_value_counts"][column_id] = len(values) - len(present)
            if str(kind) in ("float", "double"):
                found["nan_value_counts"][column_id] = len(present) - len(ordered)
            if ordered:
                lower, upper = _truncated(min(ordered), max(ordered))
                found["lower_bounds"][column_id] = to_bytes(kind, lower)
                if upper is not None:
                    found["upper_bounds"][column_id] = to_bytes(kind, upper)
        return found

    def write_manifest(self, added=(), *, existing=(), deleted=()):
        """For the next commit. `existing` and `deleted` are taken to come from the first."""
        output = _IO.new_output(f"file://{self.folder}/metadata/m{next(self._numbers)}.avro")
        (self.folder / "metadata").mkdir(parents=True, exist_ok=True)
        arguments = (self.spec, self.schema, output, len(self.document["snapshots"]) + 1, "null")
        holds_deletes = any(file.content != iceberg.DataFileContent.DATA for file in added)
        writer = (
            DeleteManifestWriter(*arguments)
            if holds_deletes
            else iceberg.write_manifest(self.version, *arguments)
        )
        with writer:
            for file in added:
                writer.add(iceberg.ManifestEntry.from_args(data_file=file))
            for write, files in ((writer.existing, existing), (writer.delete, deleted)):
                for file in files:
                    origin = {"snapshot_id": 1, "sequence_number": 1, "file_sequence_number": 1}
                    write(iceberg.ManifestEntry.from_args(data_file=file, **origin))
        return writer.to_manifest_file()

    def commit(self, manifests, operation="append"):
        """Snapshot ids and sequence numbers both count from 1."""
        number, parent = len(self.document["snapshots"]) + 1, self.snapshot_id
        output = _IO.new_output(f"file://{self.folder}/metadata/snap-{number}.avro")
        with iceberg.write_manifest_list(self.version, output, number, parent, number, "null") as writer:
            writer.add_manifests(manifests)
        self.manifests = list(iceberg.read_manifest_list(output.to_input_file()))
        self.document["snapshots"].append(
            {
                "snapshot-id": number,
                "parent-snapshot-id": parent,
                "manifest-list": output.location,
                "schema-id": self.document["current-schema-id"],
                "summary": {"operation": operation},
            }
        )
        self.document["refs"] = {"main": {"snapshot-id": number, "type": "branch"}}
        return number

    def append(self, *files, operation="append"):
        return self.commit([self.write_manifest(files), *self.manifests], operation)

    def add(self, **rows_by_name):
        return self.append(*(self.file(name, rows) for name, rows in rows_by_name.items()))

    def call(self, method, *arguments):
        return getattr(self.planner, method)(self.files, self.metadata, *arguments)

    def parse(self, filter_document):
        return parse_filter(
            exact_json.loads(exact_json.dumps(filter_document)), self.metadata.schema().columns
        )

    def plan(self, filter_document=None):
        return self.call("plan", self.snapshot_id, self.parse(filter_document))

    def kept(self, filter_document=None):
        return names(self.plan(filter_document).files)

    def manifest_file(self):
        """The newest manifest."""
        return self.folder / "metadata" / self.manifests[0].manifest_path.rpartition("/")[2]

    def list_file(self):
        return self.folder / "metadata" / f"snap-{self.snapshot_id}.avro"


def names(data_files):
    return {file.path.rpartition("/")[2] for file in data_files}


def rewrite(path, change=lambda schema, records: None, codec="null"):
    """Write an Avro file again, after `change` has edited its schema and records in place."""
    with path.open("rb") as stream:
        reader = fastavro.reader(stream)
        schema, records = exact_json.loads(reader.metadata["avro.schema"]), list(reader)
    change(schema, records)
    with path.open("wb") as stream:
        fastavro.writer(stream, schema, records, codec=codec)


def add_optional_field(record_schema, field_id, name, kind):
    record_schema["fields"].append(
        {"name": name, "type": ["null", kind], "default": None, "field-id": field_id}
    )


def data_file_schema(entry_schema):
    return next(field["type"] for field in entry_schema["fields"] if field["name"] == "data_file")


def _stored(value):
    if isinstance(value, datetime):
        return datetime_to_micros(value)
    return date_to_days(value) if isinstance(value, date) else value


def _truncated(lower, upper):
    if isinstance(lower, bytes):
        return lower[:16], truncate_upper_bound_binary_string(upper, 16)
    if isinstance(lower, str):
        # PyIceberg cannot step past the last code point, and a writer may always leave a bound out.
        return lower[:16], None if "\U0010ffff" in upper else truncate_upper_bound_text_string(upper, 16)
    return lower, upper
