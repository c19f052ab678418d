"""The updates behind what /api/v1 can change about an Iceberg table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

from catalog_store.formats.iceberg.commit import checks
from catalog_store.formats.iceberg.commit.apply import GUARDED_IDS, LAYOUT_LOG, update_table
from catalog_store.formats.iceberg.commit.create import partition_fields, use_schema, use_spec
from catalog_store.formats.iceberg.schemas import assign_ids, defaults_by_id, write_schema
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.table import IcebergTable
from catalog_store.model import types
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.evolution import Evolution
from catalog_store.model.partitioning import PartitionField
from catalog_store.model.tables import MAIN, Ref, TableVersion
from catalog_store.model.types import Column


def with_schema(table: IcebergTable, evolution: Evolution, *, now_ms: int) -> Json:
    """A retyped column gets a new field id, since its old files cannot be read as the new type."""
    document = table.metadata.document
    current = table.metadata.schemas[document["current-schema-id"]]
    columns = assign_ids(
        _without_ids(evolution.columns, evolution), count(document["last-column-id"] + 1), keep=True
    )
    key_ids = current.get("identifier-field-ids", ())
    if evolution.primary_key is not None:
        ids = {column.name: column.id for column in columns}
        key_ids = [ids[name] for name in evolution.primary_key]
    schema = write_schema(columns, key_ids, defaults=defaults_by_id(current))
    upgrade: list[Json] = (
        [{"action": "upgrade-format-version", "format-version": 3}] if checks.needs_v3(columns) else []
    )
    updated = update_table(document, [*upgrade, *use_schema(schema)], now_ms=now_ms)
    guarded = {
        field_id
        for old, new in zip(types.walk(evolution.columns), types.walk(columns), strict=True)
        if old[-1].id in evolution.retyped or old[-1].id in evolution.required
        for field_id in (old[-1].id, new[-1].id)
    }
    return (
        {**updated, GUARDED_IDS: sorted({*document.get(GUARDED_IDS, ()), *guarded})} if guarded else updated
    )


def _without_ids(columns: Sequence[Column], evolution: Evolution) -> list[Column]:
    return [
        replace(
            column,
            id=0 if column.id in evolution.retyped else column.id,
            type=types.with_children(column.type, _without_ids(types.children(column.type), evolution)),
        )
        for column in columns
    ]


def property_updates(properties: Mapping[str, str | None]) -> list[Json]:
    """None removes a property."""
    updates: list[Json] = [
        {"action": "set-properties", "updates": {k: v for k, v in properties.items() if v is not None}},
        {"action": "remove-properties", "removals": [k for k, v in properties.items() if v is None]},
    ]
    if version := properties.get("format-version"):
        number = int(version) if re.fullmatch(r"[0-9]", version) else 0
        updates.append({"action": "upgrade-format-version", "format-version": number})
    return updates


def partitioning_updates(table: IcebergTable, fields: Sequence[PartitionField]) -> list[Json]:
    specs = table.metadata.specs
    names = {
        (field["source-id"], field["transform"]): field["name"] for spec in specs.values() for field in spec
    }
    wanted = partition_fields(fields, table.schema().columns, names)
    if table.format_version > 1:
        return use_spec(wanted)
    # In v1 a field's id is its position, so a removed field stays as `void` and new ones go last.
    kept = []
    for field in specs[table.metadata.document["default-spec-id"]]:
        same = {key: field[key] for key in ("name", "source-id", "transform")}
        if same in wanted:
            wanted.remove(same)
        elif field["transform"] != "void":
            field = {**field, "transform": "void", "name": f"{field['name']}_{field['field-id']}"}
        kept.append(field)
    first_id = table.metadata.document["last-partition-id"] + 1
    return use_spec([*kept, *({**field, "field-id": first_id + index} for index, field in enumerate(wanted))])


def rollback_updates(table: IcebergTable, target: TableVersion) -> list[Json]:
    """The schema, spec and sort order come back too, or a migrated column would read as null."""
    if target.snapshot_id is None:
        raise InvalidInputError(f"{table.tabular.name} has no snapshot to roll back to.")
    document = table.metadata.document
    committed_ms = table.snapshot(target.snapshot_id).committed_ms
    updates = [
        *ref_updates(table, Ref(MAIN, "branch", target.snapshot_id), {}),
        {"action": "set-current-schema", "schema-id": target.schema.schema_id},
    ]
    layout = next(
        (entry for entry in document.get(LAYOUT_LOG, ()) if entry["until-ms"] >= committed_ms), None
    )
    if layout and layout["spec-id"] in table.metadata.specs:
        updates.append({"action": "set-default-spec", "spec-id": layout["spec-id"]})
    if layout and layout["sort-order-id"] in table.metadata.sort_orders:
        updates.append({"action": "set-default-sort-order", "sort-order-id": layout["sort-order-id"]})
    return updates


def ref_updates(table: IcebergTable, ref: Ref, retention: Json) -> list[Json]:
    """Retention that the ref already has is kept unless given."""
    existing = table.metadata.refs.get(ref.name, {})
    if existing.get("type", ref.type) != ref.type:
        raise InvalidInputError(
            f"{ref.name!r} is a {existing['type']}: delete it to make it a {ref.type}.", field="type"
        )
    given = {key.replace("_", "-"): value for key, value in retention.items()}
    target = {"type": ref.type, "snapshot-id": ref.snapshot_id}
    return [{"action": "set-snapshot-ref", "ref-name": ref.name, **existing, **given, **target}]
