from concurrent.futures import ThreadPoolExecutor

import pytest

from catalog_store.formats.iceberg.commit.create import RETRY_PROPERTIES
from tests.conftest import LOCAL
from tests.support.servers import InProcess
from tests.support.tables import ID, ID_COLUMNS, append, names, read_ids, view_request, with_token

TABLES = "namespaces/db/tables"
TYPES = [
    *("boolean", "int32", "int64", "float32", "float64", "decimal(38,10)", "string", "binary", "uuid"),
    *(
        "date",
        "timestamp",
        "timestamptz",
        "list<string>",
        "map<string,list<int64>>",
        "struct<a:int32,b:date>",
    ),
]


@pytest.fixture(scope="module")
def empty(shared):
    return shared(InProcess, LOCAL).operator.new_tenant()


def column(type_name, name="c", **others):
    return {"columns": [{"name": name, "type": type_name, **others}]}


def test_a_new_table_shows_its_definition(tenant):
    request = {
        "name": "events",
        "columns": [{"name": "id", "type": "long", "doc": "Unique."}, {"name": "ts", "type": "timestamptz"}],
        "partition_by": ["day(ts)", "bucket(16, id)"],
        "sort_by": ["-ts", "id"],
        "primary_key": ["id"],
        "properties": {"owner": "me"},
    }
    created = tenant.post(TABLES, request, expect=201)
    assert tenant.table("events").get() == created
    assert created == request | {
        "columns": [
            {"name": "id", "type": "int64", "nullable": False, "doc": "Unique."},
            {"name": "ts", "type": "timestamptz", "nullable": True, "doc": None},
        ],
        "properties": {"owner": "me", "write.parquet.compression-codec": "zstd", **RETRY_PROPERTIES},
        "namespace": "db",
        "format": "iceberg",
        "format_version": 2,
        "location": f"{tenant.get()['location']}/{created['id']}",
        "snapshot_id": None,
        "earliest_as_of": None,
        "row_count": 0,
        "file_count": 0,
        "size_bytes": 0,
        **{key: created[key] for key in ("id", "metadata_location", "created_at", "updated_at")},
    }
    assert tenant.post(TABLES, request, expect=409)["type"] == "AlreadyExistsException"
    assert tenant.post("namespaces/absent/tables", request, expect=404)["type"] == "NoSuchNamespaceException"


def test_every_type_and_transform_is_kept_and_is_what_pyiceberg_reads(tenant):
    transforms = [
        "c0",
        "year(c9)",
        "month(c10)",
        "hour(c11)",
        "day(c14.b)",
        "bucket(4, c8)",
        "truncate(2, c6)",
    ]
    table = tenant.new_table({f"c{index}": name for index, name in enumerate(TYPES)}, partition_by=transforms)
    described, loaded = table.get(), tenant.pyiceberg().load_table(("db", table.name))
    assert ([c["type"] for c in described["columns"]], described["partition_by"]) == (TYPES, transforms)
    assert [str(field.field_type) for field in loaded.schema().fields[:14]] == [
        *("boolean", "int", "long", "float", "double", "decimal(38, 10)", "string", "binary", "uuid"),
        *("date", "timestamp", "timestamptz", "list<string>", "map<string, list<long>>"),
    ]
    spelled = ["identity", "year", "month", "hour", "day", "bucket[4]", "truncate[2]"]
    assert [str(field.transform) for field in loaded.spec().fields] == spelled
    assert tenant.new_table({"data": "list<variant>"}).get()["format_version"] == 3


@pytest.mark.parametrize(
    ("flaw", "field"),
    [
        ({"name": None}, "name"),
        ({"name": "x" * 256}, "name"),
        ({"format": "hudi"}, "format"),
        ({"location": "/elsewhere"}, "location"),
        ({"columns": []}, "columns"),
        ({"columns": ["id"]}, "columns[0]"),
        ({"columns": [{"name": "id"}]}, "columns[0].type"),
        ({"columns": [*ID_COLUMNS, {"name": "ID", "type": "string"}]}, "columns"),
        ({"columns": [{"name": f"c{n}", "type": "int32"} for n in range(10_001)]}, "columns"),
        (column("int64", required=True), "columns[0].required"),
        (column("int64", nullable="maybe"), "columns[0].nullable"),
        (column("int64", "_tenant"), "columns"),
        (column("varchar"), "columns[0].type"),
        (column("decimal(39,0)"), "columns[0].type"),
        (column("map<list<int32>,int32>"), "columns[0].type"),
        (column("list<" * 33 + "int32" + ">" * 33), "columns[0].type"),
        ({"partition_by": ["absent"]}, "partition_by[0]"),
        ({"partition_by": ["id", "day(id)"]}, "partition_by[1]"),
        ({"partition_by": ["bucket(0, id)"]}, "partition_by[0]"),
        ({"partition_by": "id"}, "partition_by"),
        ({"sort_by": ["-absent"]}, "sort_by[0]"),
        ({"primary_key": ["absent"]}, "primary_key"),
        (column("int64", nullable=True) | {"primary_key": ["c"]}, "primary_key"),
        (column("float64") | {"primary_key": ["c"]}, "primary_key"),
        ({"properties": {"a": 1}}, "properties.a"),
        ({"properties": {"s3.endpoint": "http://127.0.0.1:1"}}, "properties.s3.endpoint"),
        ({"properties": dict.fromkeys(map(str, range(1001)), "")}, "properties"),
    ],
)
def test_a_bad_definition_names_its_field_and_makes_nothing(empty, flaw, field):
    error = empty.post(TABLES, {"name": "t", "columns": ID_COLUMNS} | flaw, expect=400)
    assert (error["field"], error["retryable"], empty.get(TABLES)["items"]) == (field, False, [])


def test_a_table_at_the_limits_of_depth_and_properties_is_accepted(tenant):
    deepest = "struct<a:" * 32 + "int32" + ">" * 32
    # One more is the server's own.
    table = tenant.new_table({"c": deepest}, properties=dict.fromkeys(map(str, range(999)), ""))
    assert (table.get()["columns"][0]["type"], len(table.get()["properties"])) == (deepest, 1000)
    assert len(table.v1.get()["metadata"]["schemas"]) == 1


def test_size_and_rows_follow_what_an_engine_writes(tenant):
    append(table := tenant.new_table(ID), [1, 2])
    append(table, [3])
    described, (newest, oldest) = table.get(), table.snapshots()
    assert (described["row_count"], described["file_count"]) == (3, 2)
    assert described["size_bytes"] == sum(file["size_bytes"] for file in table.files())
    assert described["snapshot_id"] == newest["snapshot_id"]
    assert described["earliest_as_of"] == oldest["committed_at"]


def test_tables_are_listed_in_pages_without_views(tenant):
    for name in ("b", "a", "C"):
        tenant.new_table(ID, name)
    tenant.v1.post("namespaces/db/views", view_request("aa"))
    first = tenant.get(f"{TABLES}?page_size=2")
    second = tenant.get(f"{TABLES}?page_token={first['next_page_token']}")
    assert (names(first), names(second), second["next_page_token"]) == (["C", "a"], ["b"], None)
    tenant.table("aa").get(expect=404)


def test_patch_renames_moves_and_changes_properties(tenant):
    before = (table := tenant.new_table(ID, "t", properties={"a": "1", "b": "2"})).get()
    tenant.post("namespaces", {"name": "other"})
    after = table.patch("", {"namespace": "other", "name": "u/v", "properties": {"a": None, "c": "3"}})
    assert after == tenant.table("u/v", "other").get() == tenant.table("u/v", "other").patch("", {})
    assert (after["id"], after["location"]) == (before["id"], before["location"])
    assert after["properties"] == {
        "b": "2",
        "c": "3",
        "write.parquet.compression-codec": "zstd",
        **RETRY_PROPERTIES,
    }
    assert table.get(expect=404)["type"] == "NoSuchTableException"


def test_a_patch_that_fails_in_part_changes_nothing(tenant):
    before = (table := tenant.new_table(ID, "t")).get()
    tenant.new_table(ID, "taken")
    table.patch("", {"name": "taken", "properties": {"k": "v"}}, expect=409)
    table.patch("", {"namespace": "absent", "properties": {"k": "v"}}, expect=404)
    table.patch("", {"name": "free", "properties": {"io-impl": "x"}}, expect=400)
    assert table.get() == before


def test_a_table_is_registered_by_its_folder_or_its_file(tenant):
    append(table := tenant.new_table(ID, "t"), [1, 2])
    before = table.get()
    tenant.post("namespaces/db/register", {"name": "twin", "location": before["location"]}, expect=403)
    for key in ("location", "metadata_location"):
        table.v1.post("unregister")
        registered = tenant.post("namespaces/db/register", {"name": "t", "location": before[key]}, expect=201)
        assert (registered["metadata_location"], registered["row_count"]) == (before["metadata_location"], 2)
    assert read_ids(table) == [1, 2]


def test_registering_what_is_no_table_names_the_location(tenant):
    root, table = tenant.get()["location"], tenant.new_table(ID)
    refusals = {"relative": 400, "relative.json": 400, f"{root}/empty": 400, f"{root}/../x.json": 400}
    for location, status in (refusals | {f"{root}/absent.json": 400, table.get()["location"]: 403}).items():
        error = tenant.post("namespaces/db/register", {"name": "t", "location": location}, expect=status)
        assert error["field"] == "location", location


def test_of_concurrent_creations_one_gets_the_name(tenant):
    def create(_):
        return with_token(tenant, tenant.token).send(
            "POST", TABLES, json={"name": "t", "columns": ID_COLUMNS}
        )

    with ThreadPoolExecutor(6) as pool:
        assert sorted(response.status_code for response in pool.map(create, range(6))) == [201] + [409] * 5
