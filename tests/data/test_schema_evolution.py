from operator import itemgetter

import pyarrow as pa
import pytest
from pyiceberg.exceptions import BadRequestError
from pyiceberg.io.pyarrow import _dataframe_to_data_files

from tests.data.formats import DELTA_IN_A_BUCKET, ICEBERG_ON_FILES

COLUMNS = {
    "id": "int64!",
    "qty": "int32",
    "note": "string",
    "home": "struct<city:string,floor:int64>",
    "marks": "list<int64>",
}
ROWS = [
    {"id": 1, "qty": 5, "note": "12", "home": {"city": "Oslo", "floor": 2}, "marks": [1, None]},
    {"id": 2, "qty": None, "note": "x", "home": None, "marks": [2**40]},
]


@pytest.fixture(scope="module", params=[ICEBERG_ON_FILES, DELTA_IN_A_BUCKET], ids=itemgetter(0))
def format_and_server(request):
    return request.param


@pytest.fixture
def table(tenant):
    # Without it, Delta widens a type by a migration. To Iceberg it means nothing.
    table = tenant.new_table(COLUMNS, primary_key=["id"], properties={"delta.enableTypeWidening": "true"})
    table.write(ROWS)
    return table


def types_of(columns):
    return {column["name"]: column["type"] for column in columns}


def test_compatible_changes_touch_only_metadata_and_old_snapshots_keep_their_schema(table):
    first, files = table.get()["snapshot_id"], table.files()
    change = {
        "add": [{"name": "extra", "type": "variant"}, {"name": "home.zip", "type": "string"}],
        "rename": {"note": "remark", "home.city": "town"},
        "change_type": {"qty": "int64"},
    }
    result = table.patch("schema", change)
    assert (result["compatible"], result["breaking"]) == (True, [])
    assert types_of(result["columns"])["home"] == "struct<town:string,floor:int64,zip:string>"
    assert ([write["snapshot_id"] for write in table.writes()], table.files()) == ([first], files)

    assert table.rows(filter={"remark": "12", "qty": {"$lt": 2**40}}, select=["home", "extra"]) == [
        {"home": {"town": "Oslo", "floor": 2, "zip": None}, "extra": None}
    ]
    assert table.post("rows/update", {"filter": {"remark": "x"}, "set": {"extra": [1]}})["rows_updated"] == 1
    table.put(
        "partition-spec",
        {"partition_by": ["home.zip"]},
        expect=400 if table.tenant.format == "delta" else 200,
    )
    table.write([{"id": 3, "qty": 2**40, "home": {"zip": "0150"}}])
    assert table.rows(snapshot_id=first, filter={"note": {"$exists": True}}) == ROWS
    assert [(schema["schema_id"], schema["current"]) for schema in table.get("schemas")["items"]] == [
        (1, True),
        (0, False),
    ]
    assert {
        (change["change"], change["column"]) for change in table.get(f"diff?from={first}")["schema_changes"]
    } == {
        ("added", "extra"),
        ("added", "home.zip"),
        ("renamed", "remark"),
        ("renamed", "home.town"),
        ("retyped", "qty"),
    }


def test_a_breaking_change_is_explained_and_refused_without_migrate(tenant):
    table = tenant.new_table(COLUMNS, primary_key=["id"], partition_by=["note"], sort_by=["qty"])
    change = {"drop": ["marks"], "change_type": {"home.floor": "int32"}, "make_required": ["note"]}
    preview = table.patch("schema", change | {"dry_run": True})
    assert (preview["compatible"], [item["column"] for item in preview["breaking"]]) == (
        False,
        ["home.floor", "note", "marks"],
    )
    assert table.patch("schema", change, expect=409)["breaking"] == preview["breaking"]
    for column, reason in (("id", "primary key"), ("note", "partition column"), ("qty", "sort column")):
        assert reason in table.patch("schema", {"drop": [column], "migrate": True}, expect=409)["message"]
    for bad in (
        {"make_optional": ["id"]},
        {"rename": {"qty": "NOTE"}},
        {"drop": ["nope"]},
        {"change_type": {"home": "string"}},
    ):
        table.patch("schema", bad, expect=400)
    assert len(table.get("schemas")["items"]) == 1


def test_a_value_that_does_not_fit_fails_the_migration_by_name_and_changes_nothing(table):
    before = table.get()
    for change, field, words in [
        ({"change_type": {"note": "int32"}}, "note", "'x'"),
        ({"change_type": {"marks.element": "int32"}}, "marks.element", "'1099511627776'"),
        ({"make_required": ["qty"]}, "qty", "a null"),
        ({"add": [{"name": "must", "type": "int32", "nullable": False}]}, "must", "no value"),
    ]:
        error = table.patch("schema", change | {"migrate": True}, expect=400)
        assert error["field"] == field
        assert words in error["message"]
    assert table.get() == before


def test_a_migration_commits_once_and_a_rollback_brings_the_old_column_back(any_tenant):
    table = any_tenant.new_table(COLUMNS)
    first = table.write(ROWS)["snapshot_id"]
    change = {
        "change_type": {"qty": "string", "home.floor": "int32", "marks.element": "float64"},
        "rename": {"home.city": "town"},
        "make_required": ["home.city"],
        "drop": ["note"],
    }
    result = table.patch("schema", change | {"migrate": True})
    migrated = [
        {"id": 1, "qty": "5", "home": {"town": "Oslo", "floor": 2}, "marks": [1.0, None]},
        {"id": 2, "qty": None, "home": None, "marks": [float(2**40)]},
    ]
    assert (table.rows(), result["columns"]) == (migrated, table.get()["columns"])
    assert table.commit_count() == 2
    assert table.rows(snapshot_id=first) == ROWS

    table.post("rollback", {"snapshot_id": first})
    assert table.rows() == ROWS
    table.post("rollback", {"snapshot_id": result["snapshot_id"]})
    assert table.rows() == migrated


def test_nothing_written_for_the_old_column_gets_in_after_a_migration(iceberg_tenant):
    tenant = iceberg_tenant
    table = tenant.new_table({"id": "int64", "qty": "int64", "note": "string"})
    first = table.write([{"id": 1, "qty": 5, "note": "a"}])["snapshot_id"]
    table.put("refs/side", {"type": "branch"})
    change = {"change_type": {"qty": "int32"}, "migrate": True}
    assert "side" in table.patch("schema", change, expect=409)["message"]
    table.delete("refs/side")

    def commit_late(rows, change):
        """Files written before the migration, committed after it on the then current snapshot, as a retry does."""
        catalog = tenant.pyiceberg()
        early = catalog.load_table(("db", table.name))
        written = list(
            _dataframe_to_data_files(
                early.metadata, pa.Table.from_pylist(rows, early.schema().as_arrow()), early.io
            )
        )
        table.patch("schema", change)
        with (
            pytest.raises(BadRequestError, match="before a migration"),
            catalog.load_table(("db", table.name)).transaction() as transaction,
            transaction.update_snapshot().fast_append() as append,
        ):
            append.append_data_file(written[0])

    commit_late([{"id": 2, "qty": 6, "note": "b"}], change)
    commit_late([{"id": 2, "qty": 6, "note": None}], {"make_required": ["note"], "migrate": True})
    # Iceberg's own rollback, which keeps the new schema.
    back = {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": int(first)}
    assert "across a migration of qty" in table.v1.post("", {"updates": [back]}, expect=400)["message"]
    table.write([{"id": 3, "qty": 7, "note": "c"}])
    assert [row["qty"] for row in table.rows()] == [5, 7]


CONVERSIONS = [
    ("int64", 2**53, "float64", float(2**53), 2**53 + 1),
    ("float64", 0.1, "float32", 0.1, 0.123456789),
    ("float64", 2.0, "int32", 2, 2.5),
    ("decimal(6,3)", "1.500", "decimal(4,1)", "1.5", "1.550"),
    ("string", "1.50", "decimal(4,1)", "1.5", "1.55"),
    ("string", "2024-02-29", "date", "2024-02-29", "2024"),
    (
        "string",
        "2024-02-29T01:00:00+01:00",
        "timestamptz",
        "2024-02-29T00:00:00Z",
        "2024-02-29T00:00:00.1234567Z",
    ),
    ("timestamptz", "2024-02-29T00:00:00Z", "date", "2024-02-29", "2024-02-29T00:00:01Z"),
    ("binary", "aGk=", "string", "hi", "/w=="),
    ("variant", 7, "int32", 7, "7"),
]


def test_conversions_keep_each_value_or_refuse_it(tenant):
    names = [f"c{index}" for index in range(len(CONVERSIONS))]
    old, good, new, converted, bad = (
        dict(zip(names, values, strict=True)) for values in zip(*CONVERSIONS, strict=True)
    )
    table = tenant.new_table({"id": "int64"} | old)
    table.write([{"id": 1} | good, {"id": 2} | bad])
    for name in names:
        assert (
            table.patch("schema", {"change_type": {name: new[name]}, "migrate": True}, expect=400)["field"]
            == name
        )
    table.post("rows/delete", {"filter": {"id": 2}})
    table.patch("schema", {"change_type": new, "migrate": True})
    assert table.rows() == [{"id": 1} | converted]


def test_a_branch_cannot_go_back_to_nulls_in_a_column_made_required(iceberg_tenant):
    table = iceberg_tenant.new_table({"id": "int64"})
    with_null = table.write([{"id": None}])["snapshot_id"]
    table.write([{"id": 1}], mode="overwrite")
    table.patch("schema", {"make_required": ["id"], "migrate": True})
    assert (
        "may hold nulls"
        in table.put("refs/old", {"type": "branch", "snapshot_id": with_null}, expect=400)["message"]
    )
    table.put("refs/now", {"type": "branch"})
    table.post("rollback", {"snapshot_id": with_null})
    assert (table.rows(), table.get()["columns"][0]["nullable"]) == ([{"id": None}], True)


def test_a_migration_can_parse_json_text_into_a_variant(tenant):
    table = tenant.new_table({"id": "int64", "text": "string", "data": "variant"})
    table.write(
        [
            {"id": 1, "text": '{"a": [1]}', "data": '{"a": 2}'},
            {"id": 2, "data": "plain"},
            {"id": 3, "data": [3]},
        ]
    )
    change = {"change_type": {"text": "variant"}, "parse_json": ["text", "data"], "migrate": True}
    table.patch("schema", change | {"change_type": {}}, expect=400)
    table.patch("schema", change)
    assert [(row["text"], row["data"]) for row in table.rows()] == [
        ({"a": [1]}, {"a": 2}),
        (None, "plain"),
        (None, [3]),
    ]
