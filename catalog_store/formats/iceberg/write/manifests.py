"""Encodes manifests and manifest lists, in format v2."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from io import BytesIO
from typing import Any

import fastavro
import orjson

from catalog_store.formats.base import NeedsSparkError
from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.scan.avro import AvroReader
from catalog_store.formats.iceberg.scan.manifests import ADDED, DELETED, EXISTING
from catalog_store.formats.iceberg.scan.specs import Spec, read_spec
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.write import values
from catalog_store.model import types
from catalog_store.model.types import DataType


def _required(field_id: int, name: str, kind: Any) -> Json:
    return {"name": name, "type": kind, "field-id": field_id}


def _optional(field_id: int, name: str, kind: Any) -> Json:
    return {"name": name, "type": ["null", kind], "default": None, "field-id": field_id}


def _record(name: str, fields: Iterable[Json]) -> Json:
    return {"type": "record", "name": name, "fields": list(fields)}


def _list(element_id: int, kind: Any) -> Json:
    return {"type": "array", "items": kind, "element-id": element_id}


def _by_column(key_id: int, value_type: str) -> Json:
    fields = (_required(key_id, "key", "int"), _required(key_id + 1, "value", value_type))
    return {"type": "array", "logicalType": "map", "items": _record(f"k{key_id}_v{key_id + 1}", fields)}


_METRICS = (
    _optional(108, "column_sizes", _by_column(117, "long")),
    _optional(109, "value_counts", _by_column(119, "long")),
    _optional(110, "null_value_counts", _by_column(121, "long")),
    _optional(137, "nan_value_counts", _by_column(138, "long")),
    _optional(125, "lower_bounds", _by_column(126, "bytes")),
    _optional(128, "upper_bounds", _by_column(129, "bytes")),
)
_SUMMARY_FIELDS = (
    _required(509, "contains_null", "boolean"),
    _optional(518, "contains_nan", "boolean"),
    _optional(510, "lower_bound", "bytes"),
    _optional(511, "upper_bound", "bytes"),
)
_STATUSES = {"added": ADDED, "existing": EXISTING, "deleted": DELETED}
_LIST_FIELDS = (
    _required(500, "manifest_path", "string"),
    _required(501, "manifest_length", "long"),
    _required(502, "partition_spec_id", "int"),
    _required(517, "content", "int"),
    _required(515, "sequence_number", "long"),
    _required(516, "min_sequence_number", "long"),
    _required(503, "added_snapshot_id", "long"),
    *(_required(504 + place, f"{name}_files_count", "int") for place, name in enumerate(_STATUSES)),
    *(_required(512 + place, f"{name}_rows_count", "long") for place, name in enumerate(_STATUSES)),
    _optional(507, "partitions", _list(508, _record("r508", _SUMMARY_FIELDS))),
    _optional(519, "key_metadata", "bytes"),
)
_LIST_SCHEMA = fastavro.parse_schema(_record("manifest_file", _LIST_FIELDS))
_LISTS = AvroReader({field["field-id"]: field["name"] for field in (*_LIST_FIELDS, *_SUMMARY_FIELDS)})
# What a manifest of format v1 leaves out.
_FROM_V1 = {"content": 0, "sequence_number": 0, "min_sequence_number": 0}


@lru_cache(maxsize=64)
def _entry_schema(partition_fields: tuple[tuple[int, str, DataType], ...]) -> Any:
    partition = (
        _optional(field_id, name, values.avro_type(data_type, f"fixed_{field_id}"))
        for field_id, name, data_type in partition_fields
    )
    file_fields = (
        _required(134, "content", "int"),
        _required(100, "file_path", "string"),
        _required(101, "file_format", "string"),
        _required(102, "partition", _record("r102", partition)),
        _required(103, "record_count", "long"),
        _required(104, "file_size_in_bytes", "long"),
        *_METRICS,
        _optional(131, "key_metadata", "bytes"),
        _optional(132, "split_offsets", _list(133, "long")),
        _optional(135, "equality_ids", _list(136, "int")),
        _optional(140, "sort_order_id", "int"),
        _optional(143, "referenced_data_file", "string"),
    )
    entry_fields = (
        _required(0, "status", "int"),
        _optional(1, "snapshot_id", "long"),
        _optional(3, "sequence_number", "long"),
        _optional(4, "file_sequence_number", "long"),
        _required(2, "data_file", _record("r2", file_fields)),
    )
    return fastavro.parse_schema(_record("manifest_entry", entry_fields))


def encode_manifest(
    metadata: TableMetadata, spec_id: int, entries: Sequence[Json], *, holds_deletes: bool
) -> tuple[bytes, Json]:
    """Return the file, and what a manifest list says of its entries. Those are rows of `ENTRY` with a `status`."""
    spec = read_spec(metadata, spec_id, named_in="A manifest")
    declared = metadata.specs[spec_id]
    fields = tuple(
        (field["field-id"], _avro_name(field), typed.type)
        for field, typed in zip(declared, spec, strict=True)
    )
    schema_id = metadata.document["current-schema-id"]
    header = {
        "schema": orjson.dumps(_schema_for(metadata, declared)).decode(),
        "schema-id": str(schema_id),
        "partition-spec": orjson.dumps(declared).decode(),
        "partition-spec-id": str(spec_id),
        "format-version": "2",
        "content": "deletes" if holds_deletes else "data",
    }
    records = [_entry_record(entry, fields) for entry in entries]
    listed: Json = {"partition_spec_id": spec_id, "content": int(holds_deletes)}
    for name, status in _STATUSES.items():
        counts = [entry["record_count"] for entry in entries if entry["status"] == status]
        listed |= {f"{name}_files_count": len(counts), f"{name}_rows_count": sum(counts)}
    listed["partitions"] = _summaries(spec, entries)
    return _encode(_entry_schema(fields), records, header), listed


def encode_manifest_list(records: Sequence[Json], snapshot: Json) -> bytes:
    header = {
        "snapshot-id": str(snapshot["snapshot-id"]),
        "parent-snapshot-id": str(snapshot.get("parent-snapshot-id", "null")),
        "sequence-number": str(snapshot["sequence-number"]),
        "format-version": "2",
    }
    return _encode(_LIST_SCHEMA, records, header)


def decode_manifest_list(content: bytes) -> list[Json]:
    """Return the records whole, to be listed again."""
    records = [_FROM_V1 | record for batch in _LISTS.read(content)[1] for record in batch]
    needed = [field["name"] for field in _LIST_FIELDS if "default" not in field]
    if any(record.get(name) is None for record in records for name in needed):
        raise NeedsSparkError("A manifest of format v1 was listed without its counts.")
    return records


def _encode(schema: Any, records: Sequence[Json], header: Mapping[str, str]) -> bytes:
    output = BytesIO()
    fastavro.writer(
        output, schema, records, codec="deflate", metadata=dict(header), codec_compression_level=1
    )
    return output.getvalue()


def _avro_name(field: Json) -> str:
    """Readers go by the field's id, and some refuse any name that Avro's specification does."""
    name: str = field["name"]
    return name if name.isascii() and name.isidentifier() else f"field_{field['field-id']}"


def _schema_for(metadata: TableMetadata, partition_fields: Sequence[Json]) -> Json:
    """Return the newest schema that has all of the spec's columns, to which a reader binds the spec."""
    needed = {field["source-id"] for field in partition_fields if field["transform"] != "void"}
    for schema_id in (metadata.document["current-schema-id"], *sorted(metadata.schemas, reverse=True)):
        if needed <= {chain[-1].id for chain in types.walk(metadata.schema(schema_id).columns)}:
            return metadata.schemas[schema_id]
    raise NeedsSparkError("No schema has the columns of an old partition spec.")


def _entry_record(entry: Json, fields: Sequence[tuple[int, str, DataType]]) -> Json:
    file = dict(entry)
    file["partition"] = {
        name: values.for_avro(value, data_type)
        for (_, name, data_type), value in zip(fields, entry["partition"], strict=True)
    }
    for field in _METRICS:
        if (pairs := entry.get(field["name"])) is not None:
            file[field["name"]] = [{"key": key, "value": value} for key, value in pairs]
    return {**entry, "data_file": file}


def _with_sign(value: float) -> tuple[float, float]:
    """Sorts -0.0 before 0.0."""
    return value, math.copysign(1, value)


def _summaries(spec: Spec, entries: Sequence[Json]) -> list[Json]:
    summaries = []
    for place, field in enumerate(spec):
        serialised = {entry["partition"][place] for entry in entries}
        found = [values.deserialise(value, field.type) for value in serialised if value is not None]
        is_float = field.type in types.FLOATS
        ordered = [value for value in found if not (is_float and math.isnan(value))]
        ordered.sort(key=_with_sign if is_float else None)
        summary: Json = {"contains_null": None in serialised, "contains_nan": len(ordered) < len(found)}
        if ordered:
            summary["lower_bound"] = values.serialise(ordered[0], field.type)
            summary["upper_bound"] = values.serialise(ordered[-1], field.type)
        summaries.append(summary)
    return summaries
