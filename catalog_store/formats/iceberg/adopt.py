"""Checks a table's metadata file that another catalog wrote, and fills in what old writers leave out."""

from itertools import count

from catalog_store.formats.iceberg import properties, shapes
from catalog_store.formats.iceberg.commit import checks
from catalog_store.formats.iceberg.commit.apply import (
    GUARDED_IDS,
    LAYOUT_LOG,
    blank_table,
    ensure_layout_fits,
    set_derived_fields,
)
from catalog_store.formats.iceberg.commit.updates import FIRST_PARTITION_FIELD_ID, UNSORTED_ORDER_ID
from catalog_store.formats.iceberg.schemas import chains_by_id, read_columns
from catalog_store.formats.iceberg.shapes import Json, optional, optional_list, required, required_id
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.tables import MAIN


def adopt_table(source: Json) -> Json:
    version = required(source, "format-version", int)
    if "view-uuid" in source:
        raise InvalidInputError("This is a view's metadata, not a table's.", field="metadata-location")
    document = blank_table(version) | shapes.without_nulls(source)
    document["table-uuid"] = checks.checked_uuid(required(document, "table-uuid", str))
    required(document, "location", str)
    required(document, "last-sequence-number", int)
    optional(document, "next-row-id", int)
    checks.checked_time(document, "last-updated-ms")
    properties.ensure_safe(shapes.text_map(document, "properties"))
    _adopt_schemas(document, version)
    _adopt_specs(document)
    _adopt_sort_orders(document)
    _adopt_history(document)
    for collection, check in (
        ("statistics", checks.checked_statistics),
        ("partition-statistics", checks.checked_partition_statistics),
        ("encryption-keys", checks.checked_encryption_key),
    ):
        if collection in document:
            document[collection] = [check(member) for member in optional_list(document, collection, dict)]
    optional_list(document, GUARDED_IDS, int)
    for entry in optional_list(document, LAYOUT_LOG, dict):
        for name in ("until-ms", "spec-id", "sort-order-id"):
            required(entry, name, int)
    ensure_layout_fits(document)
    set_derived_fields(document)
    return document


def _ensure_current(document: Json, key: str, collection: str, id_key: str) -> None:
    checks.ensure_distinct(document[collection], id_key, f"of the {collection}")
    if document[key] is None and len(document[collection]) == 1:
        document[key] = document[collection][0][id_key]
    if required(document, key, int) not in [member[id_key] for member in document[collection]]:
        raise InvalidInputError(f"{key} is not among the {collection}.", field=key)


def _adopt_schemas(document: Json, version: int) -> None:
    given = optional_list(document, "schemas", dict) or [
        {"schema-id": 0, **required(document, "schema", dict)}
    ]
    document["schemas"] = [
        {"schema-id": required_id(schema, "schema-id"), **checks.checked_schema(schema, version)}
        for schema in given
    ]
    _ensure_current(document, "current-schema-id", "schemas", "schema-id")
    ids = [field_id for schema in given for field_id in chains_by_id(read_columns(schema))]
    document["last-column-id"] = max([required_id(document, "last-column-id"), *ids])


def _adopt_specs(document: Json) -> None:
    given = optional_list(document, "partition-specs", dict) or [
        {"spec-id": 0, "fields": optional_list(document, "partition-spec", dict)}
    ]
    document["partition-specs"] = [
        {"spec-id": required_id(spec, "spec-id"), "fields": checks.checked_partition_fields(spec)}
        for spec in given
    ]
    last_id = required_id(document, "last-partition-id")
    for spec in document["partition-specs"]:
        for position_id, field in zip(count(FIRST_PARTITION_FIELD_ID), spec["fields"]):
            field["field-id"] = position_id if field["field-id"] is None else field["field-id"]
            last_id = max(last_id, field["field-id"])
    document["last-partition-id"] = last_id
    _ensure_current(document, "default-spec-id", "partition-specs", "spec-id")


def _adopt_sort_orders(document: Json) -> None:
    given = optional_list(document, "sort-orders", dict) or [{"order-id": 0, "fields": []}]
    document["sort-orders"] = [
        {"order-id": required_id(order, "order-id"), "fields": checks.checked_sort_fields(order)}
        for order in given
    ]
    if any(
        (order["order-id"] == UNSORTED_ORDER_ID) == bool(order["fields"]) for order in document["sort-orders"]
    ):
        raise InvalidInputError("The unsorted order, and no other, has the order-id 0.", field="order-id")
    _ensure_current(document, "default-sort-order-id", "sort-orders", "order-id")


def _adopt_history(document: Json) -> None:
    document["snapshots"] = [checks.checked_snapshot(s) for s in optional_list(document, "snapshots", dict)]
    checks.ensure_distinct(document["snapshots"], "snapshot-id", "snapshot")
    highest = max((snapshot.get("sequence-number", 0) for snapshot in document["snapshots"]), default=0)
    if document["last-sequence-number"] < highest or (
        document["format-version"] == 1 and document["last-sequence-number"]
    ):
        raise InvalidInputError(
            "last-sequence-number must be 0 in format v1, and never below a snapshot's.",
            field="last-sequence-number",
        )
    refs = {
        name: checks.checked_ref(name, shapes.ensure(ref, dict, "refs"))
        for name, ref in required(document, "refs", dict).items()
    }
    if (current := optional(document, "current-snapshot-id", int)) not in (None, checks.NO_SNAPSHOT):
        refs.setdefault(MAIN, {"snapshot-id": current, "type": "branch"})
    known = {snapshot["snapshot-id"] for snapshot in document["snapshots"]}
    for name, ref in refs.items():
        if ref["snapshot-id"] not in known:
            raise InvalidInputError(f"{name} names the unknown snapshot {ref['snapshot-id']}.", field="refs")
    document["refs"] = refs
    for log, key, kind in (("snapshot-log", "snapshot-id", int), ("metadata-log", "metadata-file", str)):
        entries = []
        latest = 0
        for entry in optional_list(document, log, dict):
            # Java cannot load a log that runs backwards, or ahead of the table.
            latest = max(latest, checks.checked_time(entry, "timestamp-ms"))
            entries.append({"timestamp-ms": latest, key: required(entry, key, kind)})
        document[log], document["last-updated-ms"] = entries, max(document["last-updated-ms"], latest)
