"""Queries across tenants that fit in one batch."""

import io
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.fleet.fleets import COUNT, ORDERS, Fleet, append, commit_file, moment, orders, write_file
from tests.support.services import wait_for
from tests.support.tables import spanning

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def shops(local_server):
    fleet = Fleet(local_server)
    fleet.add("a", ORDERS, orders(1, 2), orders(3))
    fleet.add("b", ORDERS, orders(2, 7))
    fleet.add("empty", ORDERS)
    fleet.add("new")
    return fleet


def test_rows_gain_their_tenant_and_one_without_the_table_is_listed(shops):
    result = shops.query(sort=["-_tenant", "id"], limit=3, offset=1)
    assert result == {
        "columns": [
            {"name": "_tenant", "type": "string", "nullable": False},
            {"name": "id", "type": "int64", "nullable": True},
            {"name": "amount", "type": "int64", "nullable": True},
        ],
        "rows": [
            {"_tenant": shops.name("b"), "id": 7, "amount": 70},
            {"_tenant": shops.name("a"), "id": 1, "amount": 10},
            {"_tenant": shops.name("a"), "id": 2, "amount": 20},
        ],
        "truncated": False,
        "stats": {"tenants_total": 4, "tenants_scanned": 2, "files_total": 3, "files_scanned": 3},
        "skipped": [{"tenant": shops.name("new"), "reason": "no_table"}],
        "missing_columns": [],
    }


def test_without_a_list_every_tenant_takes_part(shops):
    assert shops.rows(tenants=None, group_by=["_tenant"], aggregate=COUNT, sort=["n"]) == [("b", 2), ("a", 3)]


def test_a_filter_may_mix_the_tenant_with_columns(shops):
    either = {
        "$or": [{"_tenant": shops.name("b"), "id": {"$gt": 2}}, {"_tenant": {"$regex": "-a$"}, "id": 3}]
    }
    assert shops.rows(filter=either, select=["id", "_tenant"], sort=["id"]) == [(3, "a"), (7, "b")]


def test_a_query_that_prunes_everything_still_has_its_columns_and_totals(shops):
    totals = COUNT | {"sum": {"$sum": "amount"}}
    assert shops.rows(filter={"_tenant": "nobody"}, aggregate=totals) == [(0, None)]


def test_a_slow_query_is_a_job_that_spans_tenants_and_has_every_format(shops):
    request = shops.request(select=["id"], sort=["id"])
    started = shops.analyst.send("POST", "/api/v1/query?wait=0", json=request, headers={"Accept": "text/csv"})
    path = f"/api/v1/jobs/{started.json()['id']}"
    assert (started.status_code, started.headers["Location"]) == (202, f"{path}/result")
    wait_for(lambda: shops.analyst.get(path)["state"] not in ("queued", "running"), "the job")

    def result(media_type):
        return shops.analyst.send("GET", f"{path}/result", headers={"Accept": media_type})

    ids, as_asked = [1, 2, 2, 3, 7], result("*/*")
    assert as_asked.text.split() == ["id", *map(str, ids)]
    assert as_asked.headers["Lakeward-Tenants-Skipped"] == "1"
    assert as_asked.headers["Content-Location"] == f"{path}/result"
    assert result("application/x-ndjson").text.split() == [f'{{"id":{n}}}' for n in ids]
    assert (
        pq.read_table(io.BytesIO(result("application/vnd.apache.parquet").content))["id"].to_pylist() == ids
    )
    streamed = pa.ipc.open_stream(result("application/vnd.apache.arrow.stream").content)
    assert streamed.read_all()["id"].to_pylist() == ids
    assert result("application/json").json()["skipped"] == [
        {"tenant": shops.name("new"), "reason": "no_table"}
    ]

    spanning(shops.server, "analyst").get(f"{path}/result", expect=404)
    assert shops.server.operator.get(path)["kind"] == "fleet_query"


def test_json_stops_at_ten_thousand_rows_and_other_formats_are_whole(fleet):
    for suffix in "ab":
        fleet.add(suffix, ORDERS, orders(*range(6000)))
    cut = fleet.query(select=["id"])
    assert (len(cut["rows"]), cut["truncated"]) == (10_000, True)
    request = fleet.request(select=["id"], sort=["-id"])
    whole = fleet.analyst.send("POST", "/api/v1/query?wait=300", json=request, headers={"Accept": "text/csv"})
    assert whole.text.split()[1:] == [str(n // 2) for n in reversed(range(12_000))]


def test_one_moment_holds_for_every_tenant(fleet):
    first = fleet.add("a", ORDERS, orders(1))
    then = moment(fleet.add("b", ORDERS, orders(2)))
    append(first, orders(3))
    fleet.add("late", ORDERS, orders(4))
    result = fleet.query(as_of=then, select=["id"], sort=["id"])
    assert result["rows"] == [{"id": 1}, {"id": 2}]
    assert result["skipped"] == [{"tenant": fleet.name("late"), "reason": "no_snapshot"}]


def test_columns_are_matched_by_name_whatever_their_ids_and_widths(fleet):
    narrow = {"id": "int32", "price": "float32", "at": "struct<x:int32>", "tags": "list<struct<k:string>>"}
    wide = {"note": "string", "tags": "list<struct<v:int64,k:string>>", "at": "struct<y:string,x:int64>"}
    wide |= {"price": "float64", "id": "int64"}
    fleet.add("a", narrow, [{"id": 1, "price": 0.5, "at": {"x": 1}, "tags": [{"k": "p"}]}, {"id": 2}])
    row = {"id": 2**40, "price": 0.1, "note": "n", "at": {"x": 2**40, "y": "y"}, "tags": [{"k": "q", "v": 1}]}
    fleet.add("b", wide, [row])
    # Its `id` has the field id of the others' `price`, and its first file holds a dropped `note`.
    renamed = fleet.add("c", {"note": "string", "key": "int32"}, [{"note": "gone", "key": 3}])
    renamed.patch("schema", {"rename": {"key": "id"}})
    with renamed.tenant.pyiceberg().load_table(("db", fleet.table)).update_schema() as update:
        update.delete_column("note")
    renamed.patch("schema", {"add": [{"name": "note", "type": "string"}]})

    assert fleet.rows(select=["_tenant", "id", "price", "at", "tags", "note"], sort=["id"]) == [
        ("a", 1, 0.5, {"x": 1, "y": None}, [{"k": "p", "v": None}], None),
        ("a", 2, None, None, [], None),
        ("c", 3, None, None, None, None),
        ("b", 2**40, 0.1, {"x": 2**40, "y": "y"}, [{"k": "q", "v": 1}], "n"),
    ]
    assert fleet.rows(filter={"at.y": None, "id": {"$lt": 2**35}}, aggregate=COUNT) == [(3,)]


def test_partitions_differ_and_a_file_need_not_hold_its_partition_column(fleet):
    columns = {"id": "int64", "day": "date", "ts": "timestamptz", "city": "string"}
    rows = [
        {"id": n, "day": date(2026, 1, n), "ts": datetime(2026, 1, n, tzinfo=UTC), "city": city}
        for n, city in ((1, "Oslo"), (2, None))
    ]
    fleet.add("a", columns, rows, partition_by=["day", "ts", "city"])
    fleet.add("b", columns, rows)
    bare = fleet.add("c", columns, partition_by=["city"])
    commit_file(bare, write_file(bare, {("id", 1): [3]}, partition=["Oslo"]))
    assert fleet.rows(filter={"city": "Oslo"}, select=["_tenant", "id", "city"], sort=["_tenant"]) == [
        ("a", 1, "Oslo"),
        ("b", 1, "Oslo"),
        ("c", 3, "Oslo"),
    ]
    later = {"ts": {"$gt": "2026-01-01T00:00:00Z"}, "day": {"$in": ["2026-01-02", "2027-01-01"]}}
    assert fleet.rows(filter=later, sort=["_tenant"]) == [
        (suffix, 2, "2026-01-02", "2026-01-02T00:00:00Z", None) for suffix in "ab"
    ]


def test_variants_deletion_vectors_and_defaults_of_format_three(fleet):
    columns = {"id": "int64", "data": "variant"}
    table = fleet.add("a", columns, properties={"write.delete.mode": "merge-on-read"})
    table.write([{"id": 1, "data": {"n": 1}}, {"id": 2, "data": {"n": 2.5}}, {"id": 3, "data": {"n": 9}}])
    table.post("rows/delete", {"filter": {"id": 3}})
    older = fleet.add("b", {"id": "int64"}, [{"id": 4}])
    fields = [
        {"id": 1, "name": "id", "type": "long", "required": False},
        {"id": 2, "name": "plan", "type": "string", "required": False, "initial-default": "free"},
    ]
    updates = [
        {"action": "upgrade-format-version", "format-version": 3},
        {"action": "add-schema", "schema": {"type": "struct", "fields": fields}},
        {"action": "set-current-schema", "schema-id": -1},
    ]
    older.v1.post("", {"updates": updates})
    assert fleet.rows(select=["id", "data.n", "plan"], sort=["id"]) == [
        (1, 1, None),
        (2, 2.5, None),
        (4, None, "free"),
    ]
    assert fleet.rows(filter={"plan": "free"}, select=["id"]) == [(4,)]
