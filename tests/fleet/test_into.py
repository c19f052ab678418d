"""`into` and the tenant `global`."""

from pathlib import Path

import pytest

from tests.clients.engines import tuples
from tests.fleet.fleets import COUNT, ORDERS, append, orders
from tests.support.client import Tenant
from tests.support.services import wait_for
from tests.support.tables import unique

pytestmark = pytest.mark.long


TOTALS = {"group_by": ["_tenant"], "aggregate": {"total": {"$sum": "amount"}}}


def test_running_it_again_refreshes_the_table_in_one_commit(s3_fleet):
    fleet, name = s3_fleet, unique()
    first = fleet.add("a", ORDERS, orders(1, 2))
    fleet.add("b", ORDERS, orders(5))
    fleet.add("new")
    a, b = fleet.name("a"), fleet.name("b")
    made = fleet.refresh(f"reports.{name}", **TOTALS)
    table = fleet.in_global(f"namespaces/reports/tables/{name}")
    assert made == {
        "tenant": "global",
        "namespace": "reports",
        "table": name,
        "snapshot_id": table.get()["snapshot_id"],
        "rows_written": 2,
        "retries": 0,
        "stats": {"tenants_total": 3, "tenants_scanned": 2, "files_total": 2, "files_scanned": 2},
        "skipped": [{"tenant": fleet.name("new"), "reason": "no_table"}],
        "missing_columns": [],
    }

    append(first, orders(4))
    wider = TOTALS | {"aggregate": TOTALS["aggregate"] | COUNT}
    again = fleet.refresh({"namespace": "reports", "table": name}, **wider)
    history = [snapshot["snapshot_id"] for snapshot in table.get("snapshots")["items"]]
    assert history == [again["snapshot_id"], made["snapshot_id"]]
    assert table.post("query", {"sort": ["_tenant"], "snapshot_id": made["snapshot_id"]})["rows"] == [
        {"_tenant": a, "total": 30},
        {"_tenant": b, "total": 50},
    ]

    issued = fleet.server.operator.post("/api/v1/tenants/global/principals", {"name": name, "role": "reader"})
    reader = Tenant(fleet.server.url, "global", issued)
    assert tuples(reader.pyiceberg().load_table(("reports", name)).scan()) == [(a, 70, 3), (b, 50, 1)]
    assert reader.get("jobs")["items"][0]["kind"] == "query"
    reader.post("/api/v1/query", fleet.request(), expect=403)


def test_a_refresh_may_empty_the_table_and_global_is_not_among_all_tenants(fleet):
    fleet.add("a", ORDERS, orders(1, 2, 3))
    into = f"db.{fleet.table}"
    assert fleet.refresh(into, sort=["-id"], limit=2)["rows_written"] == 2
    assert fleet.rows(tenants=None, aggregate=COUNT) == [(3,)]
    assert fleet.refresh(into, filter={"id": 9})["rows_written"] == 0
    assert fleet.in_global(f"namespaces/db/tables/{fleet.table}").get()["row_count"] == 0


def test_a_failed_run_leaves_the_table_as_it_was_or_none(fleet):
    fleet.add("a", ORDERS, orders(1))
    [file] = fleet.add("b", ORDERS, orders(2)).files()
    kept, never = (fleet.in_global(f"namespaces/db/tables/{fleet.table}{n}") for n in "12")
    fleet.refresh(f"db.{fleet.table}1", **TOTALS)
    before = kept.get()
    Path(file["path"].removeprefix("file://")).unlink()
    for number in "12":
        assert fleet.refresh(f"db.{fleet.table}{number}", expect=409)["tenant"] == fleet.name("b")
    wait_for(lambda: never.send("GET").status_code == 404, "the new table to go")
    assert kept.get() == before


def test_a_refresh_keeps_the_tables_partitions_and_refuses_columns_that_cannot_be(fleet):
    fleet.add("a", ORDERS, orders(1, 2))
    into, path = f"db.{fleet.table}", f"namespaces/db/tables/{fleet.table}"
    fleet.refresh(into, select=["id"])
    fleet.server.operator.put(f"/api/v1/tenants/global/{path}/partition-spec", {"partition_by": ["id"]})
    fleet.refresh(into, select=["amount", "id"])
    files = fleet.in_global(path).post("plan")["files"]
    assert sorted(file["partition"]["id"] for file in files) == [1, 2]
    before = fleet.in_global(path).get()
    assert "partition" in fleet.refresh(into, select=["amount"], expect=400)["message"]
    assert fleet.refresh(into, aggregate={"_file": {"$count": "*"}}, expect=400)["field"] == "into"
    assert fleet.in_global(path).get() == before
