"""The dashboard in front of a real worker."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.capture.senders import Sender, insert
from tests.dashboard.visitor import field_time, page_of
from tests.sources.apps import App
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

    visitor.fill({"Filter": '{"id": {"$lt": 9}}', "Sort by": "", "Point in time": "now"})
    visitor.fill({"Aggregates": "count(*), SUM(id) as total"})
    visitor.press("Run query")
    expect(cells).to_have_text(["2", "3"])
    tenant.table("orders").write([{"id": 3}])
    with visitor.page.expect_download() as download:
        visitor.press("Download all as CSV")
    assert download.value.suggested_filename == "orders.csv"
    assert Path(download.value.path()).read_text("utf-8") == "\ufeffcount,total\n2,3\n"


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
    expect(visitor.toast).to_have_text("Applied 1 event.")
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
    expect(visitor.dialog.locator("td")).to_have_text([name, "updated", "db.t, column b: added"])
    assert columns() == ["a"]
    visitor.submit("Roll out")
    visitor.sees_title("Rollout")
    visitor.page.go_back()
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
    expect(visitor.figure("Rows after", visitor.dialog)).to_have_text("1 (−1)")
    visitor.submit("Roll back")
    expect(visitor.toast).to_contain_text("Rolled events back")
    assert table.ids() == [1]


def test_amounts_add_up_exactly_in_sql_which_is_charted_shared_and_kept_as_a_view(tenant, visit):
    visitor = visit(tenant, locale="de-DE")
    visitor.choose_file("sales.csv", "city,amount\nKöln,1100.10\nKöln,2200.20\nLima,-1100.10\n")
    visitor.submit("Load")
    visitor.sees_title("sales")
    visitor.follow("SQL")
    visitor.expect_refusal(400, 404)
    visitor.fill({"Query": "SELECT city, sum(amount) AS total FROM "})
    visitor.press("Run query")
    expect(visitor.alert).to_be_visible()
    visitor.press("Insert its name")
    visitor.page.keyboard.type(" GROUP BY city ORDER BY city")
    visitor.page.keyboard.press("Control+Enter")
    expect(visitor.main.locator("td")).to_have_text(["Köln", "3300.30", "Lima", "-1100.10"])
    widths = [bar.bounding_box()["width"] for bar in visitor.main.locator(".bars i").all()]
    assert round(widths[0] / widths[1]) == 3
    visitor.fill({"Chart": "line"})
    expect(visitor.main.locator("polyline")).to_have_attribute("points", "0,0 100,100")

    tenant.table("sales").write([{"city": "Oslo"}])
    with visitor.page.expect_download() as download:
        visitor.press("Download all as CSV")
    assert Path(download.value.path()).read_text("utf-8") == "\ufeffcity;total\nKöln;3300,30\nLima;-1100,10\n"

    visitor.press("Share")
    link = visitor.dialog.locator("code").inner_text()
    visitor.press("Done")
    visitor.press("Save as a view")
    visitor.submit("Create view", {"Name": "totals"})
    expect(visitor.column(1)).to_have_text(["city", "total"])
    visitor.press("Change query")
    visitor.submit("Save", {"Query": "SELECT city FROM sales"})
    expect(visitor.column(1)).to_have_text(["city"])
    visitor.press("Rename")
    visitor.submit("Rename", {"Name": "cities"})
    visitor.sees_title("cities")
    visitor.press("Drop")
    visitor.submit("Drop view")
    visitor.sees_title("db")
    assert tenant.get("namespaces/db/views")["items"] == []
    visitor.page.goto(link)
    expect(visitor.column(1)).to_have_text(["Köln", "Lima", "Oslo"])


def test_a_tenant_is_cloned_and_exported_and_a_person_erased(local_server, tenant, visit):
    append(table := tenant.new_table(ID, "users"), [1, 2])
    table.put("refs/audited", {})
    visitor = visit(local_server.operator, page_of(tenant, "/settings"))
    visitor.press("Export")
    visitor.submit("Export", {"Format": "ndjson"})
    with visitor.page.expect_download() as download:
        visitor.press("Download")
    assert Path(download.value.path()).read_text().split() == ['{"id":1}', '{"id":2}']

    visitor.follow("Erasures")
    visitor.press("Erase a person")
    visitor.submit("Preview", {"Table": "db.users", "The person's rows": '{"id": 1}'})
    expect(visitor.dialog.locator("td")).to_have_text(["db.users", "1", "0", "1", "0"])
    visitor.dialog.get_by_label("hold the rows: audited of db.users").check()
    visitor.submit("Erase")
    expect(visitor.figure("State", visitor.dialog)).to_have_text("complete")
    visitor.press("Done")
    expect(visitor.column(5)).to_have_text(["1"])

    visitor.follow("Settings")
    visitor.press("Clone")
    visitor.submit("Clone", {"The new tenant's name": f"{tenant.name}-copy"})
    visitor.follow("users")
    expect(visitor.figure("Rows")).to_have_text("1")
    assert f"{tenant.name}-copy" in visitor.page.url


def test_a_writer_of_one_namespace_sees_that_a_replay_failed_again(tenant, visit):
    table = tenant.new_table({"id": "int64!", "age": "int32"}, "t")
    Sender(tenant).flush(insert(1, 1, age="old"))
    writer = tenant.new_principal("none", "etl")
    tenant.post("principals/etl/grants", {"role": "writer", "namespace": "db"})
    visitor = visit(writer)
    visitor.follow("Ingestion")
    visitor.press("Replay")
    expect(visitor.toast).to_have_text("Of 1 event, 1 failed again.")
    table.patch("schema", {"rename": {"age": "years"}})
    visitor.settle()
    visitor.press("Replay all")
    expect(visitor.toast).to_have_text("Applied 1 event.")
    expect(visitor.main).to_contain_text("No dead letters")


def test_a_source_is_checked_added_watched_and_dropped(local_server, postgres, visit):
    with App(local_server, postgres.new_database()) as app:
        app.run(
            "CREATE TABLE orders (id int PRIMARY KEY, customer int); INSERT INTO orders VALUES (1, 7), (2, NULL)"
        )
        visitor = visit(local_server.operator, "/sources")
        visitor.expect_refusal(400)
        visitor.press("New source")
        visitor.dialog.get_by_label("Make the tenants").check()
        names = {"Name": app.name, "Tenant column": "customer", "Tenant names": f"{app.name}-{{value}}"}
        visitor.submit("Check", names | {"Database URL": app.url})
        app.run(visitor.dialog.locator(".fix code").inner_text())
        visitor.submit("Check")
        expect(visitor.question).to_contain_text("will mirror 1 table")
        visitor.press("Add source")
        expect(visitor.column(2, visitor.card("Tables"))).to_have_text(["streaming"])
        expect(visitor.figure("Rows without a tenant")).to_have_text("1")
        visitor.press("Sync")
        visitor.submit("Sync")
        visitor.press("Done")
        assert [row["id"] for row in app.mirrored(app.tenant(7), "orders")] == [1]
        visitor.press("Verify")
        visitor.submit("Verify")
        expect(visitor.dialog).to_contain_text("No differences in 1 table, with 1 row.")
        visitor.press("Done")
        visitor.press("Copy again")
        with visitor.page.expect_response("**/resync") as answer:
            visitor.submit("Copy again", {"Table": "public.orders"})
        assert answer.value.request.post_data_json == {"tables": ["public.orders"]}
        expect(visitor.toast).to_have_text("The copy has started.")

        visitor.press("Pause")
        visitor.submit("Pause")
        expect(visitor.figure("State")).to_have_text("paused")
        visitor.press("Change")
        visitor.dialog.get_by_label("Make the tenants").uncheck()
        visitor.submit("Check")
        visitor.press("Save")
        expect(visitor.figure("Missing tenants")).to_have_text("Are waited for")
        visitor.press("Drop")
        visitor.submit("Drop source")
        visitor.sees_title("Sources")
        app.source.get(expect=404)
