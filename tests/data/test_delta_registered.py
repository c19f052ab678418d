"""The worker's writes to Delta tables and files that other tools made."""

import json
import math
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import convert_to_deltalake, write_deltalake

from tests.formats.delta.logs import clustered_by, column, listing, metadata, register_log, versions
from tests.formats.delta.outside import (
    action_in,
    ids_in_deltalake,
    read_with_deltalake,
    register,
    write_entry,
)

pytestmark = pytest.mark.long

ID = column("id")
LONG_TEXTS = ["apple", "z" * 5000, "banana", "yak"]
VECTORS = {"delta.enableDeletionVectors": "true"}


@pytest.fixture
def tenant(local_server, tmp_path):
    return local_server.operator.new_tenant(table_format="delta", allowed_locations=[str(tmp_path)])


def put_parquet(table, rows, name="mine/a.parquet", **options):
    """Returns the request that adds the file."""
    path = Path(table.get()["location"].removeprefix("file://")) / name
    path.parent.mkdir(exist_ok=True)
    pq.write_table(rows, path, **options)
    return {"paths": [f"file://{path}"]}


def statistics_in(table, version):
    return json.loads(action_in(table, version, "add")["stats"])


def test_an_omitted_value_gets_its_default_and_a_clustering_column_its_statistics(tenant, tmp_path):
    columns = [
        ID,
        column("state", "string", {"CURRENT_DEFAULT": "'new'"}),
        column("price", "decimal(6,3)", {"CURRENT_DEFAULT": "1.200"}),
    ]
    table = register_log(
        tenant,
        tmp_path / "t",
        listing("allowColumnDefaults", "clustering", "domainMetadata"),
        metadata(columns, {"delta.dataSkippingNumIndexedCols": "1"}),
        clustered_by(["state"]),
    )
    table.write([{"id": 1}, {"id": 2, "state": None, "price": 3}, {"id": 3, "state": "old"}])
    assert read_with_deltalake(table).to_pylist() == [
        {"id": 1, "state": "new", "price": Decimal("1.2")},
        {"id": 2, "state": None, "price": 3},
        {"id": 3, "state": "old", "price": Decimal("1.2")},
    ]
    assert statistics_in(table, 1)["maxValues"] == {"id": 3, "state": "old"}
    error = table.post("files", put_parquet(table, pa.table({"id": [4]})), expect=400)
    assert "lacks state, which would be null in place of its default" in error["message"]

    columns[1] = column("state", "string", {"CURRENT_DEFAULT": "current_user()"})
    write_entry(table, 2, metadata(columns))
    assert "the default of state is not a constant" in table.write([{"id": 4}], expect=400)["message"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("properties", [{}, VECTORS])
def test_nan_above_the_recorded_maximum_is_neither_lost_nor_missed(tenant, tmp_path, properties):
    rows = pa.table({"id": [1, 2, 3, 4], "x": [1, math.nan, 5, -0.0]})
    write_deltalake(tmp_path / "t", rows, configuration=properties)
    table = register(tenant, tmp_path / "t")
    beyond = {"x": {"$not": {"$lt": 10}}}
    assert (table.ids(beyond), table.ids({"x": {"$gt": 2}}), table.ids({"x": 0})) == ([2], [3], [4])
    for row_filter, left in [({"x": {"$lt": 10}}, [2]), (beyond, [1, 3, 4])]:
        table.post("rows/delete", {"filter": row_filter})
        assert ids_in_deltalake(table) == left
        table.post("rollback", {"snapshot_id": "0"})
    table.post("rows/update", {"filter": beyond, "set": {"id": 20}})
    assert ids_in_deltalake(table) == [1, 3, 4, 20]


def test_a_converted_file_with_partial_text_bounds_is_queried_and_changed_by_its_values(tenant, tmp_path):
    (folder := tmp_path / "t").mkdir()
    pq.write_table(pa.table({"id": [1, 2, 3, 4], "s": LONG_TEXTS}), folder / "a.parquet", row_group_size=2)
    convert_to_deltalake(folder)
    table = register(tenant, folder)
    assert table.ids({"s": "apple"}) == [1]
    assert table.get("health")["wrong_bounds_files"] == 1
    assert table.post("compact", {})["files_rewritten"] == 1
    assert table.get("health")["wrong_bounds_files"] == 0
    table.post("rollback", {"snapshot_id": "0"})
    table.write([{"id": 5, "s": "apple"}], mode="overwrite", filter=json.dumps({"s": "apple"}))
    assert ids_in_deltalake(table) == [2, 3, 4, 5]


@pytest.mark.exhaustive
def test_bounds_that_a_writer_cut_or_rounded_hide_no_row_from_an_update(tenant, tmp_path):
    path = "part-00000-5fba94ed-9794-4965-ba6e-6ee3c0d22af9-c000.snappy.parquet"
    ends = {"s": "cut", "at": "1969-12-31T23:59:59.999Z", "x": 0.1, "n": 1e20}
    statistics = {"numRecords": 1, "minValues": ends, "maxValues": ends, "nullCount": dict.fromkeys(ends, 0)}
    moment = datetime(1969, 12, 31, 23, 59, 59, 998500, UTC)
    row = pa.table({"id": [1], "s": ["cut short"], "at": [moment], "x": pa.array([0.1], pa.float32())})
    row = row.append_column("n", pa.array([10**20 + 1], pa.decimal128(38, 0)))
    (folder := tmp_path / "t").mkdir()
    pq.write_table(row, folder / path)
    add = {"path": path, "size": (folder / path).stat().st_size, "stats": json.dumps(statistics)}
    widened = column("x", "double", {"delta.typeChanges": [{"fromType": "float", "toType": "double"}]})
    columns = [ID, column("s", "string"), column("at", "timestamp"), widened, column("n", "decimal(38,0)")]
    table = register_log(tenant, folder, listing(readers=["typeWidening"]), metadata(columns), {"add": add})
    held = {"s": "cut short", "at": moment.isoformat(), "x": {"$gt": 0.1}, "n": str(10**20 + 1)}
    assert table.post("rows/update", {"filter": held, "set": {"id": 2}})["rows_updated"] == 1
    assert table.ids() == [2]


@pytest.mark.exhaustive
@pytest.mark.parametrize("recorded", ['{"numRecords":4,"maxValues":{"n":12345678901234567890.01}}', None])
def test_a_file_that_gets_a_deletion_vector_keeps_all_that_the_log_said_of_it(tenant, tmp_path, recorded):
    (folder := tmp_path / "t").mkdir()
    rows = pa.table({"id": [1, 2, 3, 4], "s": LONG_TEXTS})
    pq.write_table(rows, path := folder / "a.parquet", row_group_size=2)
    kept = {"path": f"file://{path}", "tags": {"a": "b"}, "clusteringProvider": "liquid"}
    table = register_log(
        tenant,
        folder,
        listing("clustering", "domainMetadata", readers=["deletionVectors"]),
        metadata([ID, column("s", "string"), column("n", "decimal(38,2)")], VECTORS),
        {"add": {**kept, "size": path.stat().st_size, "stats": recorded}},
    )
    table.post("rows/delete", {"filter": {"id": 4}})
    add = action_in(table, 1, "add")
    assert add["stats"] == (recorded or '{"numRecords":4}')[:-1] + ',"tightBounds":false}'
    assert {key: add[key] for key in kept} == kept
    assert table.ids({"s": "apple"}) == [1]
    error = table.post("compact", {"strategy": "sort", "columns": ["id"]}, expect=400)
    assert "liquid clustering" in error["message"]


@pytest.mark.exhaustive
def test_a_delete_opens_no_file_that_its_bounds_rule_out(tenant, tmp_path):
    def row(n):
        return {"id": n, "s": str(n), "n": Decimal(n), "at": datetime(2024, 1, n, tzinfo=UTC)}

    for number in (1, 2, 3):
        write_deltalake(tmp_path / "t", pa.Table.from_pylist([row(number)]), mode="append")
    table = register(tenant, tmp_path / "t")
    (tmp_path / "t" / action_in(table, 2, "add")["path"]).write_bytes(b"not to be read")
    table.post("rows/delete", {"filter": {"$or": [{name: str(value)} for name, value in row(1).items()]}})
    assert table.get()["row_count"] == 2


@pytest.mark.exhaustive
def test_no_deletion_vector_is_written_unless_the_protocol_has_them(tenant, tmp_path):
    table = register_log(tenant, tmp_path / "t", versions(1, 2), metadata([ID], VECTORS))
    table.post("files", put_parquet(table, pa.table({"id": [1, 2]})))
    table.post("rows/delete", {"filter": {"id": 1}})
    assert "deletionVector" not in action_in(table, 2, "add")
    assert ids_in_deltalake(table) == [2]


@pytest.mark.exhaustive
def test_a_migration_leaves_no_mark_that_the_new_type_contradicts(tenant, tmp_path):
    columns = [
        column("code", "string", {"__CHAR_VARCHAR_TYPE_STRING": "varchar(3)"}),
        column("state", "string", {"CURRENT_DEFAULT": "'new'"}),
    ]
    table = register_log(tenant, tmp_path / "t", listing("allowColumnDefaults"), metadata(columns))
    error = table.patch("schema", {"change_type": {"state": "int64"}, "migrate": True}, expect=400)
    assert "state has a default" in error["message"]
    table.patch("schema", {"change_type": {"code": "int64"}, "make_required": ["code"], "migrate": True})
    assert "varchar" not in action_in(table, 1, "metaData")["schemaString"]
    assert "invariants" in action_in(table, 1, "protocol")["writerFeatures"]


@pytest.mark.exhaustive
def test_an_update_inside_a_null_struct_leaves_no_required_field_null(tenant, tmp_path):
    fields = [column("city", "string"), column("zip", nullable=False)]
    columns = [ID, column("home", {"type": "struct", "fields": fields})]
    table = register_log(tenant, tmp_path / "t", versions(1, 2), metadata(columns))
    table.write([{"id": 1}, {"id": 2, "home": {"zip": 2}}])
    error = table.post("rows/update", {"filter": {}, "set": {"home.city": "Oslo"}}, expect=400)
    assert "home.zip, which is required, must be set too" in error["message"]
    table.post("rows/update", {"filter": {"id": 2}, "set": {"home.city": "Oslo"}})
    assert [row["home"] for row in table.rows()] == [None, {"city": "Oslo", "zip": 2}]


@pytest.mark.exhaustive
def test_rows_are_not_written_to_a_table_that_is_partitioned_by_binary(tenant, tmp_path):
    columns = [ID, column("blob", "binary")]
    table = register_log(tenant, tmp_path / "t", versions(1, 2), metadata(columns, None, ["blob"]))
    assert "binary partition values" in table.write([{"id": 1, "blob": "/w=="}], expect=400)["message"]


def test_files_records_only_bounds_that_hold_for_every_row_group(tenant):
    columns = {"partial": "string", "long": "string", "x": "float64", "n": "int64", "at": "timestamptz"}
    table = tenant.new_table(columns | {"unseen": "int64"})
    rows = {
        "partial": LONG_TEXTS,
        "long": ["a" * 70, "b", "c", "d" * 70],
        "x": [1, math.nan, -0.0, 5],
        "n": [None, None, 2, 1],
        "at": pa.array([-1, 0, 1, 1999], pa.timestamp("us", "UTC")),
        "unseen": [1, 2, 3, 4],
    }
    table.post("files", put_parquet(table, pa.table(rows), row_group_size=2, write_statistics=list(columns)))
    assert statistics_in(table, 1) == {
        "numRecords": 4,
        "minValues": {"long": "a" * 64, "n": 1, "at": "1969-12-31T23:59:59.999Z"},
        "maxValues": {"long": "d" * 64 + "\U0010ffff", "n": 2, "at": "1970-01-01T00:00:00.001Z"},
        "nullCount": {"partial": 0, "long": 0, "x": 0, "n": 2, "at": 0},
    }

    table.post("files", put_parquet(table, pa.table({"n": [9]})) | {"mode": "overwrite"})
    assert [file["row_count"] for file in table.files(filter={"n": 9})] == [1]


def test_files_refuses_a_file_that_the_protocol_does_not_allow(tenant, tmp_path):
    home = column("home", {"type": "struct", "fields": [column("city", "string", nullable=False)]})
    columns = [ID, column("small", "short"), column("day", "date"), home]
    protocol = listing("clustering", "domainMetadata", "invariants")
    table = register_log(tenant, tmp_path / "t", protocol, metadata(columns), clustered_by(["id"]))
    legacy = {"org.apache.spark.legacyDateTime": ""}
    for rows, options, words in [
        (pa.table({"id": pa.array([1], pa.int32())}), {}, "id is int32 in the file, and int64"),
        (pa.table({"small": pa.array([2**20], pa.int32())}), {}, "small is int32 in the file, and int16"),
        (pa.table({"home": [{"city": "Oslo"}, {"city": None}]}), {}, "home.city is required"),
        (pa.table({"day": [date(1500, 1, 1)]}, metadata=legacy), {}, "legacy calendar"),
        (pa.table({"id": [1]}), {"write_statistics": False}, "cannot bound id, a clustering column"),
        (pa.table({"id": [1]}), {"name": "_hidden/a.parquet"}, "hidden folder"),
    ]:
        assert words in table.post("files", put_parquet(table, rows, **options), expect=400)["message"]
    fine = {"id": [1], "small": pa.array([1], pa.int16()), "day": [date(2024, 1, 1)], "home": [{"city": "a"}]}
    assert table.post("files", put_parquet(table, pa.table(fine, metadata=legacy)))["rows_written"] == 1


def test_files_refuses_a_text_that_is_longer_than_its_varchar(tenant, tmp_path):
    def limited(name, kind, spelled):
        return column(name, kind, {"__CHAR_VARCHAR_TYPE_STRING": spelled})

    texts = {"type": "array", "elementType": "string", "containsNull": True}
    pairs = {"type": "map", "keyType": "string", "valueType": "string", "valueContainsNull": True}
    columns = [
        column("free", "string"),
        limited("code", "string", "varchar(3)"),
        limited("tags", texts, "array<char(3)>"),
        limited("names", pairs, "map<string,varchar(3)>"),
    ]
    table = register_log(tenant, tmp_path / "t", versions(1, 2), metadata(columns))

    def rows(text):
        names = pa.array([None, [("any length", text)], None], pa.map_(pa.string(), pa.string()))
        return pa.table({"code": ["a", text, "b"], "tags": [None, ["a", text], []], "names": names})

    for name in ("code", "tags", "names"):
        error = table.post("files", put_parquet(table, rows("abcd").select([name])), expect=400)
        assert "has a text of over 3 characters" in error["message"]
    fine = rows("äöü").append_column("free", pa.array(["any length"] * 3))
    assert table.post("files", put_parquet(table, fine))["rows_written"] == 3


def test_nan_and_negative_zero_are_found_in_a_required_column(tenant, tmp_path):
    schema = pa.schema([("id", pa.int64()), pa.field("x", pa.float64(), nullable=False)])
    write_deltalake(tmp_path / "t", pa.table({"id": [1, 2, 3], "x": [-0.0, math.nan, 5]}, schema))
    table = register(tenant, tmp_path / "t")
    assert table.ids({"x": {"$not": {"$lt": 10}}}) == [2]
    assert table.ids({"x": 0}) == [1]
