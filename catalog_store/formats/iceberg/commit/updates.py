"""One function for each update that the REST protocol can make to a table."""

from itertools import count

from catalog_store.formats.iceberg.commit import checks
from catalog_store.formats.iceberg.commit.builder import SHARED_UPDATES, MetadataBuilder, Update
from catalog_store.formats.iceberg.schemas import chains_by_id, read_columns
from catalog_store.formats.iceberg.shapes import Json, required, required_id, required_list
from catalog_store.formats.iceberg.snapshot_list import SnapshotsById, appended
from catalog_store.model.errors import CommitFailedError, IllegalArgumentError, InvalidInputError

FIRST_PARTITION_FIELD_ID = 1000
UNSORTED_ORDER_ID = 0


def assign_uuid(builder: MetadataBuilder, update: Json) -> None:
    given = checks.checked_uuid(required(update, "uuid", str))
    if not builder.creating and given != builder.document["table-uuid"]:
        raise IllegalArgumentError("Cannot reassign uuid", field="uuid")
    builder.document["table-uuid"] = given


def upgrade_format_version(builder: MetadataBuilder, update: Json) -> None:
    version = checks.ensure_format_version(required(update, "format-version", int))
    if version < builder.document["format-version"]:
        raise IllegalArgumentError(
            f"Cannot downgrade v{builder.document['format-version']} table to v{version}"
        )
    builder.document["format-version"] = version


def add_schema(builder: MetadataBuilder, update: Json) -> None:
    schema = checks.checked_schema(
        required(update, "schema", dict), builder.document["format-version"], builder.max_columns
    )
    builder.document["last-column-id"] = max(
        [builder.document["last-column-id"], *chains_by_id(read_columns(schema))]
    )
    builder.add("schemas", "schema-id", schema)


def set_current_schema(builder: MetadataBuilder, update: Json) -> None:
    schema = builder.find("schemas", "schema-id", required(update, "schema-id", int), "schema")
    builder.document["current-schema-id"] = schema["schema-id"]


def remove_schemas(builder: MetadataBuilder, update: Json) -> None:
    ids = set(required_list(update, "schema-ids", int))
    if builder.document["current-schema-id"] in ids:
        raise IllegalArgumentError("Cannot remove the current schema")
    builder.remove("schemas", "schema-id", ids)


def add_spec(builder: MetadataBuilder, update: Json) -> None:
    document = builder.document
    fields = checks.checked_partition_fields(required(update, "spec", dict))
    for spec in document["partition-specs"]:
        if _without_ids(spec["fields"]) == _without_ids(fields):
            builder.note_added("partition-specs", spec["spec-id"])
            return
    known = {
        (field["source-id"], field["transform"]): field["field-id"]
        for spec in document["partition-specs"]
        for field in spec["fields"]
    }
    fresh = count(max([document["last-partition-id"], *(field["field-id"] or 0 for field in fields)]) + 1)
    for field in fields:
        if field["field-id"] is None:
            field["field-id"] = known.pop((field["source-id"], field["transform"]), None) or next(fresh)
    checks.ensure_distinct(fields, "field-id", "partition field")
    ids = [required_id(field, "field-id") for field in fields]
    if document["format-version"] == 1 and ids != [FIRST_PARTITION_FIELD_ID + n for n in range(len(ids))]:
        raise InvalidInputError("Spec does not use sequential IDs that are required in v1")
    document["last-partition-id"] = max([document["last-partition-id"], *ids])
    builder.add("partition-specs", "spec-id", {"fields": fields})


def _without_ids(fields: list[Json]) -> list[tuple[object, ...]]:
    return [(field["name"], field["source-id"], field["transform"]) for field in fields]


def set_default_spec(builder: MetadataBuilder, update: Json) -> None:
    spec = builder.find("partition-specs", "spec-id", required(update, "spec-id", int), "spec")
    builder.document["default-spec-id"] = spec["spec-id"]


def remove_partition_specs(builder: MetadataBuilder, update: Json) -> None:
    ids = set(required_list(update, "spec-ids", int))
    if builder.document["default-spec-id"] in ids:
        raise IllegalArgumentError("Cannot remove the default partition spec")
    builder.remove("partition-specs", "spec-id", ids)


def add_sort_order(builder: MetadataBuilder, update: Json) -> None:
    if fields := checks.checked_sort_fields(required(update, "sort-order", dict)):
        builder.add("sort-orders", "order-id", {"fields": fields}, first_id=UNSORTED_ORDER_ID + 1)
        return
    unsorted = {"order-id": builder.note_added("sort-orders", UNSORTED_ORDER_ID), "fields": []}
    if unsorted not in builder.document["sort-orders"]:
        builder.document["sort-orders"] = [*builder.document["sort-orders"], unsorted]


def set_default_sort_order(builder: MetadataBuilder, update: Json) -> None:
    order = builder.find("sort-orders", "order-id", required(update, "sort-order-id", int), "sort order")
    builder.document["default-sort-order-id"] = order["order-id"]


def add_snapshot(builder: MetadataBuilder, update: Json) -> None:
    document = builder.document
    snapshot = checks.checked_snapshot(required(update, "snapshot", dict))
    if _has_snapshot(document, snapshot["snapshot-id"]):
        raise InvalidInputError(f"Snapshot already exists for id: {snapshot['snapshot-id']}")
    if document["format-version"] == 1:
        if snapshot.get("sequence-number"):
            raise InvalidInputError("sequence-number must be 0 in format v1.", field="sequence-number")
    else:
        sequence_number = required(snapshot, "sequence-number", int)
        last = document["last-sequence-number"]
        if sequence_number <= last and "parent-snapshot-id" in snapshot:
            raise CommitFailedError(
                f"Cannot add snapshot with sequence number {sequence_number} "
                f"older than last sequence number {last}"
            )
        document["last-sequence-number"] = max(last, sequence_number)
    if document["format-version"] > 2:
        first_row_id = required(snapshot, "first-row-id", int)
        next_row_id = document.get("next-row-id", 0)
        if first_row_id < next_row_id:
            raise CommitFailedError(
                f"Cannot add a snapshot, first-row-id is behind table next-row-id: {first_row_id} < {next_row_id}"
            )
        if first_row_id + snapshot["added-rows"] >= 2**63:
            raise InvalidInputError("added-rows is out of range.", field="added-rows")
        document["next-row-id"] = first_row_id + snapshot["added-rows"]
    document["snapshots"] = appended(document["snapshots"], snapshot)
    builder.note_added("snapshots", snapshot["snapshot-id"])


def _has_snapshot(document: Json, snapshot_id: int) -> bool:
    return snapshot_id in SnapshotsById(document["snapshots"])


def remove_snapshots(builder: MetadataBuilder, update: Json) -> None:
    ids = set(required_list(update, "snapshot-ids", int))
    # An expiry asserts nothing, so it may have raced with a new tag or a rollback.
    for name, ref in builder.document["refs"].items():
        if ref["snapshot-id"] in ids:
            raise CommitFailedError(
                f"Cannot remove snapshot {ref['snapshot-id']}: {ref['type']} {name} names it"
            )
    for collection in ("snapshots", "statistics", "partition-statistics"):
        builder.remove(collection, "snapshot-id", ids)


def set_snapshot_ref(builder: MetadataBuilder, update: Json) -> None:
    name = required(update, "ref-name", str)
    ref = checks.checked_ref(name, update)
    if not _has_snapshot(builder.document, ref["snapshot-id"]):
        raise InvalidInputError(f"Cannot set {name} to unknown snapshot: {ref['snapshot-id']}")
    builder.document["refs"] = {**builder.document["refs"], name: ref}


def remove_snapshot_ref(builder: MetadataBuilder, update: Json) -> None:
    name = required(update, "ref-name", str)
    builder.document["refs"] = {key: ref for key, ref in builder.document["refs"].items() if key != name}


def set_statistics(builder: MetadataBuilder, update: Json) -> None:
    _replace_for_snapshot(
        builder, "statistics", checks.checked_statistics(required(update, "statistics", dict))
    )


def set_partition_statistics(builder: MetadataBuilder, update: Json) -> None:
    file = checks.checked_partition_statistics(required(update, "partition-statistics", dict))
    _replace_for_snapshot(builder, "partition-statistics", file)


def _replace_for_snapshot(builder: MetadataBuilder, collection: str, file: Json) -> None:
    builder.remove(collection, "snapshot-id", [file["snapshot-id"]])
    builder.document[collection] = [*builder.document[collection], file]


def remove_statistics(builder: MetadataBuilder, update: Json) -> None:
    builder.remove("statistics", "snapshot-id", [required(update, "snapshot-id", int)])


def remove_partition_statistics(builder: MetadataBuilder, update: Json) -> None:
    builder.remove("partition-statistics", "snapshot-id", [required(update, "snapshot-id", int)])


def add_encryption_key(builder: MetadataBuilder, update: Json) -> None:
    key = checks.checked_encryption_key(required(update, "encryption-key", dict))
    keys = builder.document.get("encryption-keys", [])
    if all(known["key-id"] != key["key-id"] for known in keys):
        builder.document["encryption-keys"] = [*keys, key]


def remove_encryption_key(builder: MetadataBuilder, update: Json) -> None:
    builder.remove("encryption-keys", "key-id", [required(update, "key-id", str)])


TABLE_UPDATES: dict[str, Update] = {
    **SHARED_UPDATES,
    "assign-uuid": assign_uuid,
    "upgrade-format-version": upgrade_format_version,
    "add-schema": add_schema,
    "set-current-schema": set_current_schema,
    "remove-schemas": remove_schemas,
    "add-spec": add_spec,
    "set-default-spec": set_default_spec,
    "remove-partition-specs": remove_partition_specs,
    "add-sort-order": add_sort_order,
    "set-default-sort-order": set_default_sort_order,
    "add-snapshot": add_snapshot,
    "remove-snapshots": remove_snapshots,
    "set-snapshot-ref": set_snapshot_ref,
    "remove-snapshot-ref": remove_snapshot_ref,
    "set-statistics": set_statistics,
    "remove-statistics": remove_statistics,
    "set-partition-statistics": set_partition_statistics,
    "remove-partition-statistics": remove_partition_statistics,
    "add-encryption-key": add_encryption_key,
    "remove-encryption-key": remove_encryption_key,
}
