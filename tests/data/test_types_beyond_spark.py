"""Times of day, nanoseconds, and the types and transforms of which Spark knows nothing."""

import base64
import io
import json
import struct
from datetime import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.capture.senders import Sender, event, insert
from tests.clients.engines import attach_duckdb
from tests.erasure.marker import erase
from tests.feed import writers

PARQUET = "application/vnd.apache.parquet"
POINT = struct.pack("<BIdd", 1, 1, 13.4, 52.5)
NANOS = "2024-01-31T09:30:00.123456789Z"


def created(tenant, types, transform=None):
    """A v3 table as another engine makes it, partitioned by its last column."""
    kinds = {"id": "long", **types}
    fields = [
        {"id": n, "name": name, "type": kinds[name], "required": False} for n, name in enumerate(kinds, 1)
    ]
    spec = [{"source-id": len(fields), "name": "part", "transform": transform}] if transform else []
    request = {"schema": {"type": "struct", "fields": fields}, "partition-spec": {"fields": spec}}
    tenant.v1.post("namespaces/db/tables", {"name": "t", "properties": {"format-version": "3"}, **request})
    return tenant.table("t")


def register_changed(table, change):
    """No engine here writes geometries or unknown transforms, so a table's files are declared to have them."""
    loaded = table.v1.get()
    change(loaded["metadata"])
    edited = loaded["metadata-location"].replace(".metadata.json", "-edited.metadata.json")
    Path(edited.removeprefix("file://")).write_text(json.dumps(loaded["metadata"]))
    table.tenant.v1.post(
        "namespaces/db/register", {"name": "t", "metadata-location": edited, "overwrite": True}
    )


def stored_paths(table):
    return [
        task["data-file"]["file-path"].removeprefix("file://")
        for task in table.v1.post("plan", {})["file-scan-tasks"]
    ]


def stored_types(table, column):
    return {pq.read_schema(path).field(column).type for path in stored_paths(table)}


@pytest.fixture
def tenant(local_server):
    return local_server.operator.new_tenant()


@pytest.mark.long
def test_a_time_of_day_lives_through_every_kind_of_write(local_server, tenant):
    columns = {"id": "int64!", "at": "time", "open": "boolean", "breaks": "list<time>"}
    table = tenant.new_table(columns, "t", primary_key=["id"])
    first = writers.append(table, [{"id": n, "at": time(9, n), "breaks": [time(12)]} for n in (1, 2, 3)])
    assert "cannot partition" in table.put("partition-spec", {"partition_by": ["at"]}, expect=400)["message"]
    table.put("partition-spec", {"partition_by": ["bucket(2, at)"]})
    table.write([{"id": 4, "at": "11:59:59.25 PM"}, {"id": 1, "open": True}], mode="upsert")
    table.post("rows/delete", {"filter": {"at": "09:02"}})
    table.post("rows/update", {"filter": {"at": {"$gt": "23:00"}}, "set": {"breaks": ["1:00"]}})
    table.write([{"id": 5, "at": "09:01"}])
    assert table.post("compact", {"min_files": 2})["files_rewritten"]

    assert [list(row.values()) for row in table.rows()] == [
        [1, "09:01:00", True, ["12:00:00"]],
        [3, "09:03:00", None, ["12:00:00"]],
        [4, "23:59:59.250000", None, ["01:00:00"]],
        [5, "09:01:00", None, None],
    ]
    assert stored_types(table, "at") == {pa.time64("us")}
    found = writers.in_pyiceberg(table).scan("at = '23:59:59.250000'").to_arrow()
    assert found["breaks"].to_pylist() == [[time(1)]]
    assert attach_duckdb(tenant)('SELECT "at" FROM t WHERE id = 3') == [(time(9, 3),)]
    changes = table.get(f"changes?after={first}")["items"]
    assert [one["_before"]["at"] for one in changes if one["_op"] == "d"] == ["09:02:00"]
    answer = tenant.post("sql", {"sql": "SELECT hour(at) h, at, breaks FROM db.t WHERE at > '9:30'"})
    assert answer["rows"] == [{"h": 23, "at": "23:59:59.25", "breaks": ["01:00:00"]}]
    across = {
        "namespace": "db",
        "table": "t",
        "tenants": [tenant.name],
        "select": ["id"],
        "filter": {"at": "09:03"},
    }
    assert local_server.operator.post("/api/v1/query", across)["rows"] == [{"id": 3}]
    erase(table, {"at": "09:01"})
    assert table.ids() == [3, 4]


@pytest.mark.long
def test_nanoseconds_are_kept(tenant):
    table = tenant.new_table({"id": "int64", "at": "timestamptz_ns"}, "t")
    table.write([{"id": 1, "at": NANOS}, {"id": 2, "at": "1969-12-31T23:59:59.999999Z"}, {"id": 3}])
    table.post("rows/delete", {"filter": {"id": 3}})
    assert table.ids({"at": {"$gt": NANOS.replace("9Z", "8Z")}}) == [1]
    assert table.ids({"at": {"$gt": NANOS}}) == []
    assert table.query(aggregate={"last": {"$max": "at"}})["rows"] == [{"last": NANOS}]
    download = table.send("POST", "query", json={"filter": {"id": 1}}, headers={"Accept": PARQUET})
    assert (
        pq.read_table(io.BytesIO(download.content))["at"].cast(pa.int64())[0].as_py() == 1706693400123456789
    )
    assert stored_types(table, "at") == {pa.timestamp("ns", "UTC")}
    answer = tenant.post("sql", {"sql": "SELECT at FROM db.t WHERE id = 2"})
    assert answer["rows"] == [{"at": "1969-12-31T23:59:59.999999Z"}]
    assert "nanoseconds" in tenant.post("sql", {"sql": "SELECT at FROM db.t"}, expect=400)["message"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("transform", "source_id"), [pytest.param("day", 3, marks=pytest.mark.exhaustive), ("zorder[2]", 2)]
)
def test_a_table_whose_partitions_spark_cannot_work_out_is_read(tenant, transform, source_id):
    table = created(tenant, {"at": "timestamp"}, "day")
    table.write([{"id": 1, "at": "2024-01-31"}, {"id": 2, "at": "2025-01-31"}])
    table.post("rows/delete", {"filter": {"id": 2}})

    def change(metadata):
        metadata["schemas"][0]["fields"].append(
            {"id": 3, "name": "ns", "type": "timestamp_ns", "required": False}
        )
        metadata["partition-specs"][0]["fields"][0] |= {"source-id": source_id, "transform": transform}

    register_changed(table, change)
    assert table.get()["partition_by"][0].startswith(transform)
    assert table.ids({"at": {"$gte": "2024-01-31"}}) == [1]
    assert [one["_after"]["id"] for one in table.get("changes")["items"]] == [1]
    assert f"partitions by {transform}" in table.write([{"id": 1}], expect=400)["message"]


@pytest.mark.long
@pytest.mark.parametrize(
    "kind", ["geometry", pytest.param("geography(srid:4269, karney)", marks=pytest.mark.exhaustive)]
)
def test_all_works_that_leaves_out_a_geometry(tenant, kind):
    table = created(tenant, {"place": "binary"})
    table.write([{"id": n, "place": base64.b64encode(POINT).decode()} for n in (1, 2)])
    table.write([{"id": 3}])
    register_changed(table, lambda metadata: metadata["schemas"][0]["fields"][1].update(type=kind))

    table.post("rows/delete", {"filter": {"id": 2}})
    assert table.post("compact", {"min_files": 2})["files_rewritten"]
    assert table.ids() == [1, 3]
    assert tenant.post("sql", {"sql": "SELECT sum(id) n FROM db.t"})["rows"] == [{"n": 4}]
    assert table.query(expect=400)["field"] == "place"
    [file] = map(pq.ParquetFile, stored_paths(table))
    assert file.schema.column(1).logical_type.type.startswith("GEO")
    assert {row["id"]: row["place"] for row in file.read().to_pylist()} == {1: POINT, 3: None}


@pytest.mark.long
def test_an_equality_delete_by_a_time_applies(tenant):
    table = tenant.new_table({"id": "int64", "at": "time"}, "t")
    writers.append(table, [{"id": n, "at": time(n)} for n in (1, 2)])
    writers.upsert_by_equality(table, "at", [time(1)])
    assert table.ids() == [2]


@pytest.mark.long
def test_nanoseconds_key_a_mirror_and_sort_it(tenant):
    columns = {"at": "timestamptz_ns!", "id": "int64"}
    table = tenant.new_table(columns, "t", primary_key=["at"], sort_by=["day(at)"])
    sender = Sender(tenant)
    sender.flush(insert(1, 1, at=NANOS), insert(2, 2, at="1969-12-31T23:59:59.999999999Z"))
    sender.flush(event(3, "DELETE", "2"), insert(4, 3, at="2000-01-01T00:00:00Z"))
    assert table.post("compact", {"min_files": 2})["files_rewritten"]
    assert table.ids() == [1, 3]


@pytest.mark.long
def test_an_erasure_by_nanoseconds_reaches_a_logs_old_rows(tenant):
    table = tenant.new_table({"id": "int64", "at": "timestamptz_ns"}, "t")
    moved = event(1, "UPDATE", "1", {"id": 1, "at": "2000-01-01T00:00:00Z"}, before={"id": 1, "at": NANOS})
    Sender(tenant, mode="log").flush(moved)
    erase(table, {"at": NANOS})
    assert [row["_before"] for row in table.rows()] == [None]
