"""Turns the parts of a metadata document that clients send into parts that every engine can load."""

import re
import uuid
from collections.abc import Sequence

from catalog_store.formats.iceberg import shapes
from catalog_store.formats.iceberg.commit.defaults import checked_default
from catalog_store.formats.iceberg.schemas import (
    chains_by_id,
    defaults_by_id,
    is_known_transform,
    read_any_transform,
    read_columns,
    read_transform,
    write_schema,
)
from catalog_store.formats.iceberg.shapes import Json, optional, required
from catalog_store.model import types
from catalog_store.model.errors import IllegalArgumentError, InvalidInputError
from catalog_store.model.limits import MAX_COLUMNS
from catalog_store.model.types import Column

NEWEST_FORMAT_VERSION = 3
NO_SNAPSHOT = -1
_BASE64 = re.compile(r"([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}(==)?|[A-Za-z0-9+/]{3}=?)?")
_NEEDS_V3 = re.compile(r"variant|unknown|geo.*|timestamp(tz)?_ns")
_LATEST_MS = 253_402_300_799_999
_REF_RETENTION = ("max-ref-age-ms", "max-snapshot-age-ms", "min-snapshots-to-keep")


def checked_uuid(text: str) -> str:
    try:
        return str(uuid.UUID(text))
    except ValueError:
        raise InvalidInputError(f"Not a UUID: {text[:100]}", field="uuid") from None


def checked_time(parent: Json, key: str) -> int:
    if not 0 <= (value := required(parent, key, int)) <= _LATEST_MS:
        raise InvalidInputError(f"{key} must be milliseconds since 1970.", field=key)
    return value


def ensure_format_version(version: int) -> int:
    if not 1 <= version <= NEWEST_FORMAT_VERSION:
        raise IllegalArgumentError(
            f"Unsupported format version: v{version} (supported: v{NEWEST_FORMAT_VERSION})",
            field="format-version",
        )
    return version


def needs_v3(columns: Sequence[Column]) -> bool:
    return any(_NEEDS_V3.fullmatch(str(chain[-1].type)) for chain in types.walk(columns))


def checked_schema(schema: Json, format_version: int, max_columns: int = MAX_COLUMNS) -> Json:
    """The schema without its id, in one spelling, so that equal schemas compare equal whoever wrote them."""
    columns = read_columns(schema)
    chains = list(types.walk(columns))
    if len(chains) > max_columns:
        raise InvalidInputError(f"A table has at most {max_columns:,} columns.", field="schema")
    by_id = {chain[-1].id: chain for chain in chains}
    if len(by_id) < len(chains):
        raise IllegalArgumentError("Invalid schema: two fields have the same id", field="schema")
    if len({types.dotted(chain) for chain in chains}) < len(chains):
        raise IllegalArgumentError("Invalid schema: two fields have the same name", field="schema")
    given = defaults_by_id({**schema, "type": "struct"})
    for chain in chains:
        _ensure_supported(chain, given.get(chain[-1].id, {}), format_version)
    defaults = {
        field_id: {
            key: checked_default(types.dotted(by_id[field_id]), by_id[field_id][-1].type, value)
            for key, value in values.items()
        }
        for field_id, values in given.items()
    }
    key_ids = sorted(set(shapes.optional_list(schema, "identifier-field-ids", int)))
    for key_id in key_ids:
        _ensure_identifier(by_id.get(key_id), key_id)
    return write_schema(columns, key_ids, defaults=defaults)


def _ensure_supported(chain: Sequence[Column], defaults: Json, format_version: int) -> None:
    name = types.dotted(chain)
    data_type = str(chain[-1].type)
    problem = None
    if format_version < 3 and _NEEDS_V3.fullmatch(data_type):
        problem = f"Invalid type for {name}: {data_type} is not supported until v3"
    elif format_version < 3 and "initial-default" in defaults:
        problem = f"Invalid initial default for {name}: non-null default is not supported until v3"
    elif data_type == "unknown" and not chain[-1].nullable:
        problem = f"Invalid type for {name}: unknown cannot be required"
    if problem:
        raise IllegalArgumentError(f"Invalid schema for v{format_version}:\n- {problem}", field="schema")


def _ensure_identifier(chain: Sequence[Column] | None, key_id: int) -> None:
    if (
        chain is None
        or not types.is_scalar(chain[-1].type)
        or chain[-1].type in types.FLOATS
        or any(column.nullable for column in chain)
        or not types.is_outside_collections(chain)
    ):
        raise IllegalArgumentError(
            f"Cannot add field {key_id} as an identifier field: it must be a required primitive, "
            "not a float, and not inside a list, a map or an optional struct",
            field="identifier-field-ids",
        )


def checked_partition_fields(spec: Json) -> list[Json]:
    """A field's id is None where the client left it to us."""
    fields = [
        {
            "name": required(field, "name", str),
            "transform": _checked_transform(field),
            "source-id": shapes.required_id(field, "source-id"),
            "field-id": None if field.get("field-id") is None else shapes.required_id(field, "field-id"),
        }
        for field in shapes.required_list(spec, "fields", dict)
    ]
    ensure_distinct(fields, "name", "partition field")
    ensure_distinct(fields, "field-id", "partition field")
    return fields


def ensure_distinct(members: Sequence[Json], key: str, noun: str) -> None:
    values = [member[key] for member in members if member[key] is not None]
    if len(set(values)) < len(values) or "" in values:
        raise IllegalArgumentError(f"Each {noun} needs its own {key}", field=key)


def checked_sort_fields(order: Json) -> list[Json]:
    return [
        {
            "transform": _checked_transform(field),
            "source-id": shapes.required_id(field, "source-id"),
            "direction": shapes.one_of(field, "direction", ("asc", "desc")),
            "null-order": shapes.one_of(field, "null-order", ("nulls-first", "nulls-last")),
        }
        for field in shapes.required_list(order, "fields", dict)
    ]


def _checked_transform(field: Json) -> str:
    read_any_transform(text := required(field, "transform", str))
    return text.lower()


def ensure_sources_fit(
    fields: Sequence[Json], columns: Sequence[Column], kind: str, format_version: int
) -> None:
    chains = chains_by_id(columns)
    for field in fields:
        transform = (read_any_transform if format_version >= 3 else read_transform)(field["transform"])
        chain = chains.get(field["source-id"])
        if transform.name == "void":
            continue
        if chain is None:
            raise InvalidInputError(f"Cannot find source column for {kind} field: {field['source-id']}")
        if not is_known_transform(field["transform"]):
            continue
        if not transform.accepts(chain[-1].type) or not types.is_outside_collections(chain):
            raise InvalidInputError(
                f"Invalid source type {chain[-1].type} of {types.dotted(chain)} for transform: {field['transform']}"
            )


def ensure_no_name_clash(partition_fields: Sequence[Json], columns: Sequence[Column]) -> None:
    """Java cannot load a table in which a partition field has the name of a column other than its source."""
    ids = {types.dotted(chain): chain[-1].id for chain in types.walk(columns)}
    known = set(ids.values())
    for field in partition_fields:
        if field["source-id"] in known and ids.get(field["name"], field["source-id"]) != field["source-id"]:
            raise InvalidInputError(
                f"A column cannot have the name of the partition field {field['name']!r}."
            )


def checked_snapshot(snapshot: Json) -> Json:
    if required(snapshot, "snapshot-id", int) == NO_SNAPSHOT:
        raise InvalidInputError(
            f"snapshot-id cannot be {NO_SNAPSHOT}, which means none.", field="snapshot-id"
        )
    required(snapshot, "manifest-list", str)
    checked_time(snapshot, "timestamp-ms")
    optional(snapshot, "parent-snapshot-id", int)
    for key in ("sequence-number", "first-row-id", "added-rows"):
        if (optional(snapshot, key, int) or 0) < 0:
            raise InvalidInputError(f"{key} cannot be negative.", field=key)
    if snapshot.get("first-row-id") is not None:
        required(snapshot, "added-rows", int)
    if snapshot.get("schema-id") is not None:
        shapes.required_id(snapshot, "schema-id")
    optional(snapshot, "key-id", str)
    shapes.text_map(snapshot, "summary")
    return shapes.without_nulls(snapshot)


def checked_ref(name: str, ref: Json) -> Json:
    checked: Json = {
        "snapshot-id": required(ref, "snapshot-id", int),
        "type": shapes.one_of(ref, "type", ("branch", "tag")),
    }
    if name == "main" and checked["type"] == "tag":
        raise InvalidInputError("Cannot set main to a tag, it must be a branch", field="type")
    for key in _REF_RETENTION:
        if (value := optional(ref, key, int)) is None:
            continue
        if value <= 0 or (key == "min-snapshots-to-keep" and value > shapes.MAX_INT32):
            raise IllegalArgumentError(f"{key} must be greater than 0 and in range", field=key)
        if checked["type"] == "tag" and key != "max-ref-age-ms":
            raise IllegalArgumentError(f"Tags do not support {key}", field=key)
        checked[key] = value
    return checked


def checked_partition_statistics(file: Json) -> Json:
    required(file, "snapshot-id", int)
    required(file, "statistics-path", str)
    required(file, "file-size-in-bytes", int)
    return file


def checked_statistics(file: Json) -> Json:
    required(checked_partition_statistics(file), "file-footer-size-in-bytes", int)
    for blob in shapes.required_list(file, "blob-metadata", dict):
        required(blob, "type", str)
        required(blob, "snapshot-id", int)
        required(blob, "sequence-number", int)
        for field_id in shapes.required_list(blob, "fields", int):
            shapes.ensure_id(field_id, "each of fields")
        shapes.text_map(blob, "properties")
    return {**file, "blob-metadata": [shapes.without_nulls(blob) for blob in file["blob-metadata"]]}


def checked_encryption_key(key: Json) -> Json:
    required(key, "key-id", str)
    if not _BASE64.fullmatch(required(key, "encrypted-key-metadata", str)):
        raise InvalidInputError("encrypted-key-metadata must be base64.", field="encrypted-key-metadata")
    optional(key, "encrypted-by-id", str)
    shapes.text_map(key, "properties")
    return shapes.without_nulls(key)
