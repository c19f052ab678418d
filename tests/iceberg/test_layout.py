"""Schemas, partition specs, sort orders, format versions, properties and requirements."""

import uuid

import pytest

from catalog_store.formats.iceberg.commit.create import RETRY_PROPERTIES
from tests.iceberg.bodies import (
    SCHEMA,
    create_table,
    field,
    files_in,
    partition,
    requirement,
    set_properties,
    sort_key,
    struct,
    update,
    use_schema,
    view_version,
)


def test_create_numbers_siblings_before_their_children_and_remaps_every_source(tenant):
    pairs = {
        "type": "map",
        "key-id": 71,
        "key": "string",
        "value-id": 70,
        "value": "int",
        "value-required": False,
    }
    schema = struct(
        field(50, "point", struct(field(9, "x", "int"))),
        field(40, "tags", pairs),
        field(30, "id", "long", True),
    )
    metadata = create_table(
        tenant,
        schema=schema | {"schema-id": 7, "identifier-field-ids": [30]},
        partition_spec={"spec-id": 5, "fields": [partition(30, "bucket[4]", "b", field_id=2000)]},
        write_order={"order-id": 9, "fields": [sort_key(9)]},
    ).metadata()
    renumbered = struct(
        field(1, "point", struct(field(4, "x", "int"))),
        field(2, "tags", pairs | {"key-id": 5, "value-id": 6}),
        field(3, "id", "long", True),
    )
    assert metadata["schemas"] == [renumbered | {"schema-id": 0, "identifier-field-ids": [3]}]
    assert metadata["partition-specs"] == [
        {"spec-id": 0, "fields": [partition(3, "bucket[4]", "b", field_id=1000)]}
    ]
    assert metadata["sort-orders"] == [{"order-id": 1, "fields": [sort_key(4)]}]
    assert (metadata["last-column-id"], metadata["last-partition-id"]) == (6, 1000)


def test_an_equal_schema_keeps_its_id_however_it_is_spelled_and_last_column_id_never_falls(table):
    wider = struct(*SCHEMA["fields"], field(9, "price", "decimal(9, 2)"))
    assert table.commit(*use_schema(wider))["current-schema-id"] == 1
    narrowed = table.commit(
        update("add-schema", schema=SCHEMA, last_column_id=3), update("set-current-schema", schema_id=-1)
    )
    assert (narrowed["current-schema-id"], narrowed["last-column-id"]) == (0, 9)
    respelled = struct(*SCHEMA["fields"], field(9, "price", "decimal(9,2)", doc=None, initial_default=None))
    again = table.commit(*use_schema(respelled | {"schema-id": 8, "identifier-field-ids": []}))
    assert (again["current-schema-id"], again["schemas"][1:]) == (1, [wider | {"schema-id": 1}])
    assert [s["schema-id"] for s in table.commit(update("remove-schemas", schema_ids=[0]))["schemas"]] == [1]


def test_specs_and_their_fields_reuse_ids(table):
    def use(*fields):
        metadata = table.commit(
            update("add-spec", spec={"fields": fields}), update("set-default-spec", spec_id=-1)
        )
        spec = next(s for s in metadata["partition-specs"] if s["spec-id"] == metadata["default-spec-id"])
        return spec["spec-id"], [member["field-id"] for member in spec["fields"]]

    day, bucket = partition(2, "day", "d"), partition(1, "bucket[8]", "b")
    assert [use(day), use(bucket, day), use(day), use()] == [
        (1, [1000]),
        (2, [1001, 1000]),
        (1, [1000]),
        (0, []),
    ]
    metadata = table.commit(update("remove-partition-specs", spec_ids=[2]))
    assert ([spec["spec-id"] for spec in metadata["partition-specs"]], metadata["last-partition-id"]) == (
        [0, 1],
        1001,
    )


def test_sort_orders_reuse_ids_and_unsorted_is_always_0(tenant):
    table = create_table(tenant, write_order={"fields": [sort_key(1)]})

    def use(*keys):
        adding = update("add-sort-order", sort_order={"order-id": 5, "fields": keys})
        return table.commit(adding, update("set-default-sort-order", sort_order_id=-1))[
            "default-sort-order-id"
        ]

    assert [use(sort_key(2)), use(), use(sort_key(1))] == [2, 0, 1]


def adding_spec(*fields):
    return [update("add-spec", spec={"fields": fields})]


def with_column(*arguments, **others):
    return use_schema(struct(*SCHEMA["fields"], field(*arguments, **others)))


def test_updates_that_would_break_the_table_are_refused_by_cause(tenant):
    table = create_table(tenant, partition_spec={"fields": [partition(2, "day", "d")]})
    for cause, updates in {
        "Unknown update action: explode": [set_properties({"a": "1"}), update("explode")],
        "Unknown update action: add-view-version": [update("add-view-version", view_version=view_version())],
        "Cannot reassign uuid": [update("assign-uuid", uuid=str(uuid.uuid4()))],
        "Cannot downgrade v2 table to v1": [update("upgrade-format-version", format_version=1)],
        "Unsupported format version: v4": [update("upgrade-format-version", format_version=4)],
        "no schema has been added": [update("set-current-schema", schema_id=-1)],
        "unknown schema: 5": [update("set-current-schema", schema_id=5)],
        "unknown spec: 5": [update("set-default-spec", spec_id=5)],
        "unknown sort order: 5": [update("set-default-sort-order", sort_order_id=5)],
        "Cannot remove the current schema": [update("remove-schemas", schema_ids=[0])],
        "Cannot remove the default partition spec": [update("remove-partition-specs", spec_ids=[0])],
        "Cannot find source column for partition field: 2": use_schema(struct(SCHEMA["fields"][0])),
        "the same id": with_column(3, "other", "int"),
        "the same name": with_column(4, "id", "int"),
        "the name of the partition field 'd'": with_column(4, "d", "int"),
        "Unknown type: ſtring": with_column(4, "x", "ſtring"),
        "Unknown type: geography(a, b)": with_column(4, "x", "geography(a, b)"),
        "geography(srid:4326, karney) is not supported until v3": with_column(
            4, "x", "geography(srid:4326, karney)"
        ),
        "variant is not supported until v3": with_column(4, "x", "variant"),
        "timestamp_ns is not supported until v3": with_column(4, "x", "timestamp_ns"),
        "non-null default is not supported until v3": with_column(4, "x", "int", initial_default=1),
        "as an identifier field": use_schema(SCHEMA | {"identifier-field-ids": [3]}),
        "of note for transform: hour": adding_spec(partition(3, "hour", "h")),
        "of note for transform: day": [update("add-sort-order", sort_order={"fields": [sort_key(3, "day")]})],
        "Unknown transform: bucket[0]": adding_spec(partition(1, "bucket[0]", "b")),
        "its own field-id": adding_spec(partition(2, "day", "e"), partition(1, "void", "v", field_id=1000)),
        "field-id must be between": adding_spec(
            partition(1, "void", "v", field_id=2**31 - 1), partition(3, "void", "w")
        ),
        "must be an integer, not 'many'": [set_properties({"write.metadata.previous-versions-max": "many"})],
    }.items():
        assert cause in table.refusal(*updates)


def test_a_table_goes_from_v1_to_v3(tenant):
    table = create_table(tenant, version=1)
    first = table.metadata()
    assert (first["schema"], first["partition-spec"]) == (SCHEMA | {"schema-id": 0}, [])
    assert "required in v1" in table.refusal(*adding_spec(partition(2, "day", "d", field_id=1005)))
    second = table.commit(update("upgrade-format-version", format_version=2))
    assert (second["current-snapshot-id"], second.keys() & {"schema", "partition-spec", "next-row-id"}) == (
        -1,
        set(),
    )
    third = table.commit(
        update("upgrade-format-version", format_version=3), *with_column(4, "data", "variant")
    )
    assert (third["current-snapshot-id"], third["next-row-id"]) == (None, 0)
    assert third["schemas"][1]["fields"][3] == field(4, "data", "variant")
    assert "unknown cannot be required" in table.refusal(*with_column(4, "x", "unknown", True))


def test_defaults_are_kept_in_the_form_that_java_reads(tenant):
    cases = [
        ("boolean", False, False),
        ("int", 0, 0),
        ("long", -(2**63), -(2**63)),
        ("double", 1, 1.0),
        ("decimal(4, 2)", "1.5", "1.50"),
        ("decimal(2, 2)", "0", "0.00"),
        ("string", "", ""),
        ("fixed[2]", "0AFF", "0AFF"),
        ("date", "2024-02-29", "2024-02-29"),
        ("timestamptz_ns", "2024-01-01T00:00:00.123456789+00:00", "2024-01-01T00:00:00.123456789+00:00"),
    ]
    given = [
        field(50 - n, f"c{n}", kind, initial_default=v, write_default=v)
        for n, (kind, v, _) in enumerate(cases)
    ]
    stored = create_table(tenant, version=3, schema=struct(*given)).metadata()["schemas"][0]["fields"]
    assert [repr((f["initial-default"], f["write-default"])) for f in stored] == [
        repr((v, v)) for *_, v in cases
    ]


def test_a_default_that_java_could_not_load_is_refused(tenant):
    table = create_table(tenant, version=3)
    for kind, value in [
        ("int", "1"),
        ("int", True),
        ("int", 2**31),
        ("long", 1.5),
        ("string", 1),
        ("decimal(4, 2)", "1.555"),
        ("decimal(4, 2)", "100"),
        ("decimal(4, 2)", "NaN"),
        ("fixed[2]", "0A"),
        ("uuid", "0"),
        ("date", "2023-02-29"),
        ("timestamptz", "2024-01-01T00:00:00+02:00"),
        ("variant", "a"),
        (struct(field(5, "y", "int")), {}),
    ]:
        assert "Invalid default for x" in table.refusal(*with_column(4, "x", kind, initial_default=value)), (
            kind
        )


def test_reserved_properties_are_never_stored(table):
    metadata = table.commit(set_properties({"a": "1", "b": "2", "uuid": "x", "format-version": "3"}))
    assert metadata["format-version"] == 2
    metadata = table.commit(update("remove-properties", removals=["a", "absent"]))
    assert metadata["properties"] == {"write.parquet.compression-codec": "zstd", "b": "2", **RETRY_PROPERTIES}


def test_a_commit_that_changes_nothing_writes_nothing(local_api, table):
    before = table.get()
    same = update("assign-uuid", uuid=before["metadata"]["table-uuid"].upper())
    assert table.commit() == table.commit(same, *use_schema(SCHEMA), set_properties({})) == before["metadata"]
    assert files_in(local_api, before["metadata"]["location"]) == [before["metadata-location"]]


def test_encryption_keys_are_added_once_and_removed(tenant):
    table = create_table(tenant, version=3)
    key = {"key-id": "k", "encrypted-key-metadata": "AAEC"}
    adding = update("add-encryption-key", encryption_key=key | {"properties": None})
    assert table.commit(adding, adding)["encryption-keys"] == [key]
    assert "base64" in table.refusal(
        update("add-encryption-key", encryption_key=key | {"encrypted-key-metadata": "A"})
    )
    assert table.commit(update("remove-encryption-key", key_id="k"))["encryption-keys"] == []


@pytest.mark.parametrize(
    ("kind", "actual", "message"),
    [
        ("last-assigned-field-id", 3, "last assigned field id changed"),
        ("current-schema-id", 0, "current schema changed"),
        ("last-assigned-partition-id", 999, "last assigned partition id changed"),
        ("default-spec-id", 0, "default partition spec changed"),
        ("default-sort-order-id", 0, "default sort order changed"),
    ],
)
def test_an_id_requirement_holds_only_for_the_tables_own_id(table, kind, actual, message):
    change = set_properties({"a": "1"})
    refusal = table.refusal(change, requirements=[requirement(kind, **{kind: 7})], status=409)
    assert refusal == f"Requirement failed: {message}: expected id 7 != {actual}"
    assert table.commit(change, requirements=[requirement(kind, **{kind: actual})])["properties"]["a"] == "1"


def test_uuid_ref_and_create_requirements(table):
    def ref(name, snapshot_id):
        return requirement("ref-snapshot-id", ref=name, snapshot_id=snapshot_id)

    change, own = set_properties({"a": "1"}), table.append(1)["table-uuid"]
    for cause, failing in {
        "UUID does not match": requirement("table-uuid", uuid=str(uuid.uuid4())),
        "branch main was created concurrently": ref("main", None),
        "branch main has changed: expected id 2 != 1": ref("main", 2),
        "branch or tag b is missing": ref("b", 1),
        "table already exists": requirement("create"),
    }.items():
        assert f"Requirement failed: {cause}" in table.refusal(change, requirements=[failing], status=409)
    assert "Unknown table requirement" in table.refusal(
        requirements=[ref("main", 2), requirement("view-uuid", uuid=own)]
    )
    holding = [requirement("table-uuid", uuid=own.upper()), ref("main", 1), ref("b", None)]
    assert table.commit(change, requirements=holding)["properties"]["a"] == "1"
