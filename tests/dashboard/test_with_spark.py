"""The dashboard in front of a real worker."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.dashboard.visitor import field_time, page_of
from tests.support.tables import ID, append, read_ids, spanning, unique

pytestmark = pytest.mark.long


BIG = 2**63 - 1
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def tenant(local_server):
    return local_server.operator.new_tenant()


def test_a_file_is_loaded_and_then_queried_now_and_as_it_was(tenant, visit):
    visitor = visit(tenant, timezone_id="America/Lima")
    cells = visitor.main.locator("tbody td")
    visitor.choose_file("orders.csv", f"id,__proto__\n1,{MARKUP}\n2,\n")
    visitor.submit("Load")
    visitor.sees_title("orders")
    visitor.choose_file("more.ndjson", f'{{"id": {BIG}, "__proto__": "late"}}')
    visitor.submit("Load")
    expect(visitor.figure("Rows")).to_have_text("3")
    first = tenant.table("orders").snapshots()[1]

    visitor.follow("Query")
    visitor.fill({"Filter": f'{{"id": {BIG}}}'})
    visitor.page.keyboard.press("Control+Enter")
    expect(cells).to_have_text([str(BIG), "late"])
    expect(visitor.page.locator(".pruning strong")).to_have_text("1 of 2 files pruned")

    then = field_time(first["committed_at"])
    visitor.fill({"Filter": "", "Sort by": "id", "Point in time": "as_of", "Time (UTC)": then})
    visitor.press("Run query")
    expect(cells).to_have_text(["1", MARKUP, "2", "null"])
    expect(visitor.main).to_contain_text(f"At snapshot {first['snapshot_id']}")

    visitor.fill({"Sort by": "", "Aggregates": "count(*), SUM(id) as total"})
    visitor.press("Run query")
    expect(cells).to_have_text(["2", "3"])
    with visitor.page.expect_download() as download:
        visitor.press("Download all as CSV")
    assert download.value.suggested_filename == "orders.csv"
    assert Path(download.value.path()).read_text().replace('"', "").split() == ["count,total", "2,3"]


@pytest.mark.exhaustive
def test_what_health_advises_can_be_run(tenant, visit):
    tenant.put("maintenance", {"compaction": {"enabled": False, "min_files": 4}})
    table = tenant.new_table(ID)
    for number in range(5):
        append(table, [number])
    visitor = visit(tenant, page_of(table, "/health"))
    expect(visitor.column(1, visitor.card("Health"))).to_have_text(["Compact"])
    visitor.press("Compact")
    visitor.submit("Compact")
    expect(visitor.toast).to_have_text("Compacted 5 files into 1.")
    expect(visitor.figure("Data files")).to_have_text("1")
    expect(visitor.main).to_contain_text("Nothing needs doing")

    visitor.press("Vacuum")
    visitor.submit("Preview")
    expect(visitor.dialog).to_contain_text("This expires 0 snapshots and deletes 0 files (0 B).")
    visitor.submit("Vacuum")
    expect(visitor.toast).to_have_text("Expired 0 snapshots and deleted 0 files (0 B).")
    assert read_ids(table) == [0, 1, 2, 3, 4]


@pytest.mark.exhaustive
def test_a_dead_letter_is_replayed_and_a_mirror_rolls_back_only_when_told_twice(tenant, visit):
    def send(number, row):
        event = {
            "sequence": number,
            "timestamp": 1,
            "operation": "INSERT",
            "table": "users",
            "rowId": str(number),
        }
        batch = {"type": "cdc_batch", "sourceDoId": MARKUP, "sequenceNumber": number, "timestamp": 1}
        tenant.post("cdc?namespace=db", batch | {"events": [event | {"after": row}]})

    users = tenant.new_table({"id": "int64!", "age": "int32", "bio": "string"}, "users")
    send(1, {"id": 1, "age": 30})
    tenant.post("/flush")
    send(2, {"id": 2, "age": 2**40, "bio": MARKUP})
    visitor = visit(tenant, page_of(tenant, "/ingestion"))
    expect(visitor.column(1, visitor.card("Sources"))).to_have_text([MARKUP])
    visitor.press("Flush now")
    letters = visitor.card("Dead letters")
    expect(visitor.figure("Dead letters")).to_have_text("1")
    expect(visitor.column(2, letters)).to_have_text([tenant.get("cdc/dead-letters")["items"][0]["reason"]])
    visitor.press("View")
    expect(visitor.dialog).to_contain_text(MARKUP)
    visitor.press("Done")

    users.patch("schema", {"change_type": {"age": "int64"}})
    visitor.press("Replay")
    expect(visitor.toast).to_have_text("Put 1 event back in the buffer.")
    tenant.post("/flush")
    expect(visitor.figure("Events waiting")).to_have_text("0")
    assert (users.count(), tenant.get("cdc/dead-letters")["items"]) == (2, [])

    visitor.expect_refusal(409)
    visitor.open(page_of(users, f"/snapshots?snapshot={users.snapshots()[-1]['snapshot_id']}"))
    visitor.press("Roll back to it")
    visitor.submit("Roll back")
    visitor.dialog.get_by_label("Roll it back all the same").check()
    visitor.submit("Roll back")
    expect(visitor.toast).to_contain_text("Rolled users back")
    assert users.count() == 1


@pytest.mark.exhaustive
def test_an_analyst_queries_across_tenants_and_learns_which_were_skipped(local_server, tenant, visit):
    without = local_server.operator.new_tenant()
    append(tenant.new_table(ID, "orders"), [1, 2])
    visitor = visit(spanning(local_server, "analyst"), "/query")
    where = {"Namespace": "db", "Table": "orders", "Tenants": f"{tenant.name}, {without.name}"}
    visitor.fill(where | {"Group by": "_tenant", "Aggregates": "sum(id)"})
    visitor.press("Run query")
    expect(visitor.card("1 row").locator("td")).to_have_text([tenant.name, "3"])
    visitor.page.get_by_text("1 tenant skipped").click()
    expect(visitor.main.locator("details td")).to_have_text([without.name, "It has no such table"])


@pytest.mark.exhaustive
def test_a_template_is_rolled_out_after_a_dry_run(local_server, visit):
    operator, template, name = local_server.operator, unique(), unique()

    def store(*columns):
        table = {"name": "t", "columns": [{"name": column, "type": "string"} for column in columns]}
        operator.put(f"/api/v1/templates/{template}", {"namespaces": [{"name": "db", "tables": [table]}]})

    def columns():
        table = operator.get(f"/api/v1/tenants/{name}/namespaces/db/tables/t")
        return [column["name"] for column in table["columns"]]

    store("a")
    visitor = visit(operator)
    visitor.press("New tenant")
    visitor.submit("Create tenant", {"Name": name, "Template": template})
    visitor.sees_title(name)
    store("a", "b")
    visitor.follow("Templates")
    visitor.follow(template)
    expect(visitor.figure("On an older version")).to_have_text("1")
    visitor.press("Roll out")
    visitor.submit("Preview")
    expect(visitor.dialog.locator("td")).to_have_text([name, "updated", "db.t b added"])
    assert columns() == ["a"]
    visitor.submit("Roll out")
    visitor.press("Done")
    expect(visitor.figure("On an older version")).to_have_text("0")
    assert columns() == ["a", "b"]


@pytest.mark.exhaustive
def test_a_delta_table_has_every_tab_and_rolls_back(tenant, visit):
    table = tenant.new_table(ID, "events", format="delta")
    table.write([{"id": 1}])
    version = table.get()["snapshot_id"]
    table.write([{"id": 2}])
    visitor = visit(tenant, page_of(table))
    for tab in ("Query", "Schema", "Partitions", "Health", "Snapshots"):
        visitor.follow(tab)
        expect(visitor.alert).to_have_count(0)
    visitor.open(page_of(table, f"/snapshots?snapshot={version}"))
    visitor.press("Roll back to it")
    expect(visitor.figure("Rows", visitor.dialog)).to_have_text("−1")
    visitor.submit("Roll back")
    expect(visitor.toast).to_contain_text("Rolled events back")
    assert table.ids() == [1]
