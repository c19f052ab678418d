"""Turns a request for a new table into the updates that build it."""

from collections.abc import Mapping, Sequence
from itertools import count

from catalog_store.formats.iceberg import properties, shapes
from catalog_store.formats.iceberg.commit import checks
from catalog_store.formats.iceberg.commit.apply import DEFAULT_FORMAT_VERSION
from catalog_store.formats.iceberg.schemas import (
    assign_ids,
    defaults_by_id,
    read_columns,
    write_schema,
    write_transform,
)
from catalog_store.formats.iceberg.shapes import Json, optional, required
from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.limits import MAX_PROPERTIES
from catalog_store.model.partitioning import IDENTITY, PartitionField, SortField
from catalog_store.model.paths import resolve_path
from catalog_store.model.tables import TableDefinition
from catalog_store.model.types import Column

_DEFAULT_PROPERTIES = {"write.parquet.compression-codec": "zstd"}
# An append loses only to another's success, so a hundred clients that append at once all succeed.
RETRY_PROPERTIES = {"commit.retry.num-retries": "100", "commit.retry.max-wait-ms": "2000"}


def creation_updates(request: Json) -> list[Json]:
    """From the REST protocol's CreateTableRequest. Fields are numbered afresh, as clients expect."""
    given = properties.without_connection_options(shapes.text_map(request, "properties"))
    version = checks.ensure_format_version(
        properties.integer(given, "format-version", DEFAULT_FORMAT_VERSION)
    )
    schema, new_ids = _renumbered(checks.checked_schema(required(request, "schema", dict), version))
    spec = checks.checked_partition_fields(optional(request, "partition-spec", dict) or {"fields": []})
    order = checks.checked_sort_fields(optional(request, "write-order", dict) or {"fields": []})
    for field in (*spec, *order):
        if field["source-id"] not in new_ids:
            raise InvalidInputError(f"Cannot find source column: {field['source-id']}", field="source-id")
        field["source-id"] = new_ids[field["source-id"]]
    defaults = _DEFAULT_PROPERTIES
    if len(defaults | RETRY_PROPERTIES | given) <= MAX_PROPERTIES:
        defaults = defaults | RETRY_PROPERTIES
    location = optional(request, "location", str)
    return [
        {"action": "upgrade-format-version", "format-version": version},
        *use_schema(schema),
        *use_spec([{**field, "field-id": None} for field in spec]),
        {"action": "add-sort-order", "sort-order": {"fields": order}},
        {"action": "set-default-sort-order", "sort-order-id": -1},
        {"action": "set-properties", "updates": defaults | given},
        *([{"action": "set-location", "location": location}] if location else []),
    ]


def use_schema(schema: Json) -> list[Json]:
    return [{"action": "add-schema", "schema": schema}, {"action": "set-current-schema", "schema-id": -1}]


def use_spec(fields: list[Json]) -> list[Json]:
    return [{"action": "add-spec", "spec": {"fields": fields}}, {"action": "set-default-spec", "spec-id": -1}]


def _renumbered(schema: Json) -> tuple[Json, dict[int, int]]:
    before = read_columns(schema)
    after = assign_ids(before, count(1))
    new_ids = {old[-1].id: new[-1].id for old, new in zip(types.walk(before), types.walk(after), strict=True)}
    defaults = {new_ids[old_id]: values for old_id, values in defaults_by_id(schema).items()}
    key_ids = [new_ids[old_id] for old_id in schema.get("identifier-field-ids", ())]
    return write_schema(after, key_ids, defaults=defaults), new_ids


def request_for(definition: TableDefinition) -> Json:
    """The CreateTableRequest for a table defined under /api/v1."""
    columns = assign_ids(definition.columns, count(1))
    key_ids = [source_id(columns, name) for name in definition.primary_key]
    version = {"format-version": "3"} if checks.needs_v3(columns) else {}
    return {
        "schema": write_schema(columns, key_ids, defaults={}),
        "partition-spec": {"fields": partition_fields(definition.partition_by, columns, {})},
        "write-order": {"fields": sort_fields(definition.sort_by, columns)},
        "properties": {**version, **definition.properties},
    }


def sort_fields(fields: Sequence[SortField], columns: Sequence[Column]) -> list[Json]:
    return [
        {
            "source-id": source_id(columns, field.source.column),
            "transform": write_transform(field.source.transform),
            "direction": "desc" if field.descending else "asc",
            "null-order": "nulls-last" if field.descending else "nulls-first",
        }
        for field in fields
    ]


def source_id(columns: Sequence[Column], name: str) -> int:
    return resolve_path(columns, name, field="columns").leaf.id


def partition_fields(
    fields: Sequence[PartitionField], columns: Sequence[Column], names_in_use: Mapping[tuple[int, str], str]
) -> list[Json]:
    """`names_in_use` has the names of the table's earlier partition fields, by source id and transform."""
    taken = {types.dotted(chain) for chain in types.walk(columns)} | set(names_in_use.values())
    written = []
    for field in fields:
        key = (source_id(columns, field.column), write_transform(field.transform))
        name = names_in_use.get(key)
        if name is None and field.transform == IDENTITY and field.column not in names_in_use.values():
            name = field.column
        if name is None:
            stem = f"{field.column}_{field.transform.name}"
            name = next(n for n in (stem if i == 1 else f"{stem}_{i}" for i in count(1)) if n not in taken)
        taken.add(name)
        written.append({"name": name, "source-id": key[0], "transform": key[1]})
    return written
