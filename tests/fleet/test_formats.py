"""Tenants whose tables are Delta, beside those whose tables are Iceberg."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.fleet.fleets import ORDERS, load, moment, orders

pytestmark = pytest.mark.long


def test_delta_and_iceberg_tenants_of_one_bucket_answer_one_query(s3_fleet):
    fleet = s3_fleet
    fleet.add("a", ORDERS, orders(1))
    narrow = fleet.add("b", {"amount": "int32", "id": "int32"}, format="delta", partition_by=["id"])
    narrow.write(orders(2, 3))
    then = moment(narrow)
    narrow.post("rows/delete", {"filter": {"id": 2}})
    fleet.add("c", ORDERS | {"note": "string"}, format="delta").write([{"id": 4, "note": "x"}])
    assert fleet.rows(sort=["id"]) == [("a", 1, 10, None), ("b", 3, 30, None), ("c", 4, None, "x")]

    earlier = fleet.query(as_of=then, filter={"id": {"$lt": 3}}, aggregate={"mean": {"$avg": "amount"}})
    assert earlier["rows"] == [{"mean": 15.0}]
    assert earlier["stats"] == {
        "tenants_total": 3,
        "tenants_scanned": 2,
        "files_total": 3,
        "files_scanned": 2,
    }
    assert earlier["skipped"] == [{"tenant": fleet.name("c"), "reason": "no_snapshot"}]


def test_a_delta_tenant_feeds_into_and_is_named_when_it_fails(fleet):
    fleet.add("a", ORDERS, orders(1))
    table = fleet.add("b", {"id": "int64", "data": "variant"}, format="delta")
    table.write([{"id": 2, "data": {"n": [1]}}])
    fleet.refresh(f"db.{fleet.table}", select=["id", "data"])
    kept = fleet.in_global(f"namespaces/db/tables/{fleet.table}").post("query", {"sort": ["id"]})
    assert kept["rows"] == [{"id": 1, "data": None}, {"id": 2, "data": {"n": [1]}}]

    Path(table.files()[0]["path"].removeprefix("file://")).unlink()
    assert fleet.query(expect=409)["tenant"] == fleet.name("b")


def test_booleans_that_arrow_wrote_are_read(fleet):
    table = fleet.add("a", {"id": "int64", "paid": "boolean"})
    loaded = load(table)
    rows = pa.table({"id": [1, 2], "paid": [True, False]})
    path = Path(loaded.location().removeprefix("file://")) / "data" / "arrow.parquet"
    path.parent.mkdir(exist_ok=True)
    pq.write_table(rows, path, data_page_version="2.0")
    loaded.add_files([path.as_uri()])
    assert fleet.rows(sort=["id"]) == [("a", 1, True), ("a", 2, False)]
