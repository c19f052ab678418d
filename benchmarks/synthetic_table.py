"""The metadata of a large Iceberg table, with no data files behind it, for planning benchmarks."""

import struct
import uuid
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import fastavro
import orjson
from pyiceberg.manifest import MANIFEST_LIST_FILE_SCHEMAS, data_file_with_partition
from pyiceberg.manifest import manifest_entry_schema_with_data_file as entry_schema
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.transforms import DayTransform
from pyiceberg.types import DoubleType, IntegerType, LongType, NestedField, StringType, TimestamptzType
from pyiceberg.utils.schema_conversion import AvroSchemaConversion

# File n holds the ids from n * ROWS_PER_FILE up to the next file's first.
ROWS_PER_FILE = 10_000
DAYS = 365

# Naming a union's branch spares fastavro from validating the value to find it.
_Branch = tuple[str, list[Any]]

_EPOCH = date(1970, 1, 1)
_FIRST_DAY = (date(2025, 1, 1) - _EPOCH).days
_MICROS_PER_DAY = 86_400_000_000
_SNAPSHOT_ID = 1
_COMMITTED_MS = 1_767_225_600_000
_SCHEMA = Schema(
    NestedField(1, "id", LongType(), required=True),
    NestedField(2, "ts", TimestamptzType(), required=True),
    NestedField(3, "customer", StringType()),
    NestedField(4, "amount", DoubleType()),
    NestedField(5, "quantity", IntegerType()),
)
_SPEC = PartitionSpec(PartitionField(2, 1000, DayTransform(), "ts_day"))


def write_table(folder: Path, files: int, *, files_per_manifest: int = 1000) -> Path:
    """Files are spread evenly over the days of 2025, in the order of time. Returns the metadata file."""
    folder = folder.resolve()
    (folder / "metadata").mkdir(parents=True, exist_ok=True)
    manifests = list(_write_manifests(folder, files, files_per_manifest))
    manifest_list = folder / "metadata" / f"snap-{_SNAPSHOT_ID}.avro"
    list_schema = AvroSchemaConversion().iceberg_to_avro(MANIFEST_LIST_FILE_SCHEMAS[2], "manifest_file")
    _write_avro(manifest_list, list_schema, manifests, {"snapshot-id": str(_SNAPSHOT_ID)})
    path = folder / "metadata" / f"00000-{uuid.uuid4()}.metadata.json"
    path.write_bytes(orjson.dumps(_document(folder, manifest_list, files)))
    return path


def _write_manifests(folder: Path, files: int, files_per_manifest: int) -> Iterator[dict[str, Any]]:
    data_file = data_file_with_partition(_SPEC.partition_type(_SCHEMA), 2)
    schema = AvroSchemaConversion().iceberg_to_avro(entry_schema(2, data_file), "manifest_entry")
    header = {
        "schema": _SCHEMA.model_dump_json(),
        "partition-spec": orjson.dumps(_SPEC.model_dump()["fields"]).decode(),
        "partition-spec-id": "0",
        "content": "data",
    }
    for first in range(0, files, files_per_manifest):
        numbers = range(first, min(first + files_per_manifest, files))
        path = folder / "metadata" / f"m{first // files_per_manifest}.avro"
        _write_avro(path, schema, [_entry(folder, number, files) for number in numbers], header)
        lower, upper = (struct.pack("<i", _day(number, files)) for number in (numbers[0], numbers[-1]))
        yield {
            "manifest_path": f"file://{path}",
            "manifest_length": path.stat().st_size,
            "partition_spec_id": 0,
            "content": 0,
            "sequence_number": 1,
            "min_sequence_number": 1,
            "added_snapshot_id": _SNAPSHOT_ID,
            "added_files_count": len(numbers),
            "existing_files_count": 0,
            "deleted_files_count": 0,
            "added_rows_count": len(numbers) * ROWS_PER_FILE,
            "existing_rows_count": 0,
            "deleted_rows_count": 0,
            "partitions": [
                {"contains_null": False, "contains_nan": False, "lower_bound": lower, "upper_bound": upper}
            ],
        }


def _write_avro(path: Path, schema: Any, records: list[dict[str, Any]], header: dict[str, str]) -> None:
    with path.open("wb") as stream:
        fastavro.writer(stream, schema, records, codec="deflate", metadata={**header, "format-version": "2"})


def _day(number: int, files: int) -> int:
    return _FIRST_DAY + number * DAYS // files


def _entry(folder: Path, number: int, files: int) -> dict[str, Any]:
    day = _day(number, files)
    name = uuid.uuid5(uuid.NAMESPACE_OID, str(number))
    first_id = number * ROWS_PER_FILE
    midnight = day * _MICROS_PER_DAY
    jitter = name.int % 1000
    return {
        "status": 1,
        "snapshot_id": _SNAPSHOT_ID,
        "data_file": {
            "content": 0,
            "file_path": f"file://{folder}/data/ts_day={_EPOCH + timedelta(day)}/00000-0-{name}.parquet",
            "file_format": "PARQUET",
            "partition": {"ts_day": day},
            "record_count": ROWS_PER_FILE,
            "file_size_in_bytes": 220_000 + 5 * jitter,
            "column_sizes": _by_field(*(size + jitter for size in (20_000, 60_000, 50_000, 78_000, 10_000))),
            "value_counts": _by_field(*[ROWS_PER_FILE] * 5),
            "null_value_counts": _by_field(0, 0, jitter % 7, jitter % 3, 0),
            "nan_value_counts": _by_field(0, first_id=4),
            "lower_bounds": _bounds(first_id, midnight + jitter, jitter, jitter / 100, 1),
            "upper_bounds": _bounds(
                first_id + ROWS_PER_FILE - 1,
                midnight + _MICROS_PER_DAY - 1 - jitter,
                99_999 - jitter,
                9e3,
                99,
            ),
            "split_offsets": ("array", [4]),
            "sort_order_id": 0,
        },
    }


def _bounds(row_id: int, micros: int, customer: int, amount: float, quantity: int) -> _Branch:
    return _by_field(
        struct.pack("<q", row_id),
        struct.pack("<q", micros),
        b"customer-%05d" % customer,
        struct.pack("<d", amount),
        struct.pack("<i", quantity),
    )


def _by_field(*values: object, first_id: int = 1) -> _Branch:
    return "array", [{"key": field_id, "value": value} for field_id, value in enumerate(values, first_id)]


def _document(folder: Path, manifest_list: Path, files: int) -> dict[str, Any]:
    snapshot = {
        "snapshot-id": _SNAPSHOT_ID,
        "sequence-number": 1,
        "timestamp-ms": _COMMITTED_MS,
        "manifest-list": f"file://{manifest_list}",
        "schema-id": 0,
        "summary": {
            "operation": "append",
            "total-data-files": str(files),
            "total-records": str(files * ROWS_PER_FILE),
        },
    }
    return {
        "format-version": 2,
        "table-uuid": str(uuid.uuid4()),
        "location": f"file://{folder}",
        "last-sequence-number": 1,
        "last-updated-ms": _COMMITTED_MS,
        "last-column-id": _SCHEMA.highest_field_id,
        "current-schema-id": 0,
        "schemas": [_SCHEMA.model_dump()],
        "default-spec-id": 0,
        "partition-specs": [_SPEC.model_dump()],
        "last-partition-id": 1000,
        "default-sort-order-id": 0,
        "sort-orders": [{"order-id": 0, "fields": []}],
        "properties": {},
        "current-snapshot-id": _SNAPSHOT_ID,
        "refs": {"main": {"snapshot-id": _SNAPSHOT_ID, "type": "branch"}},
        "snapshots": [snapshot],
        "snapshot-log": [{"snapshot-id": _SNAPSHOT_ID, "timestamp-ms": _COMMITTED_MS}],
        "metadata-log": [],
    }
