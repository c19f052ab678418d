"""Signing in and finding one's way, in a real browser."""

import re

import pyarrow as pa
import pytest
from playwright.sync_api import expect

from tests.dashboard.visitor import page_of
from tests.sql.helpers import restricted
from tests.support.client import Client
from tests.support.tables import ID, append, spanning

pytestmark = pytest.mark.long


TABS = ["Overview", "Query", "Snapshots", "Schema", "Partitions", "Health"]


def links(visitor):
    return visitor.page.locator(".sidebar nav a")


def test_signing_in_leads_on_to_the_page_asked_for_and_signing_out_ends_it(tenant, visit):
    visitor = visit(Client(tenant.url, None), page_of(tenant.new_table(ID, "orders"), "/schemas"))
    visitor.expect_refusal(401)
    visitor.fill({"Token": "wrong"})
    visitor.press("Sign in")
    expect(visitor.alert).to_have_text("The token is not valid: it is unknown, expired or revoked.")
    visitor.sign_in(tenant.token)
    visitor.page.reload()
    expect(visitor.page).to_have_title(f"Schema · orders · db · {tenant.name} · Lakeward")
    assert visitor.page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == [
        "",
        0,
        0,
    ]

    visitor.press("Sign out")
    visitor.sees_title("Sign in")
    visitor.page.go_back()
    visitor.sees_title("Sign in")
    assert visitor.page.context.cookies() == []


def test_a_revoked_principal_is_signed_out_at_its_next_step(tenant, visit):
    visitor = visit(tenant.new_principal("reader", "leaver"))
    visitor.expect_refusal(401)
    tenant.delete("principals/leaver")
    visitor.page.get_by_role("link", name="db", exact=True).click()
    visitor.sees_title("Sign in")
    expect(visitor.main).to_contain_text("Your session has ended.")


def test_tenants_are_paged_and_searched_and_the_back_button_retraces_it(new_api, visit):
    api = new_api()
    visitor = visit(api.operator)
    expect(visitor.main).to_contain_text("No tenants yet")
    names = [f"shop-{number:02}" for number in range(53)]
    for name in names:
        api.operator.put(f"/api/v1/tenants/{name}", {"quota": {"max_tables": 20}})
    visitor.page.reload()
    expect(visitor.column(1)).to_have_text(names[:50])
    expect(visitor.column(3).first).to_have_text("0 of 20")
    visitor.press("Next")
    expect(visitor.column(1)).to_have_text(names[50:])

    visitor.page.keyboard.press("/")
    visitor.page.keyboard.type("P-5\n")
    expect(visitor.page).to_have_url(re.compile(r"/ui/tenants\?search=P-5$"))
    visitor.settle()
    visitor.follow("shop-51")
    expect(visitor.main).to_contain_text("No namespaces yet")
    visitor.page.go_back()
    expect(visitor.page.get_by_role("searchbox")).to_have_value("P-5")
    visitor.page.go_back()
    expect(visitor.page.get_by_role("searchbox")).to_have_value("")
    visitor.press("Previous")
    expect(visitor.column(1)).to_have_text(names[:50])


def test_a_table_shows_its_size_schema_history_and_partitions(tenant, visit):
    table = tenant.new_table({"id": "int64", "city": "string"}, "orders", partition_by=["city"])
    loaded = tenant.pyiceberg().load_table(("db", "orders"))
    loaded.append(pa.table({"id": [1, 2, 3], "city": ["Oslo", "Lima", "Oslo"]}))
    loaded.append(pa.table({"id": [4], "city": ["Oslo"]}))
    table.patch("schema", {"rename": {"id": "number"}, "add": [{"name": "note", "type": "string"}]})
    visitor = visit(tenant)
    visitor.follow("orders")
    expect(visitor.figure("Rows")).to_have_text("4")
    expect(visitor.column(1)).to_have_text(["number", "city", "note"])

    visitor.follow("Schema")
    expect(visitor.column(2, visitor.card("History")).first.locator(".row > *")).to_have_text(
        ["renamed", "number", "was id", "added", "note", "string"]
    )
    visitor.follow("Schema 0")
    expect(visitor.column(1, visitor.card("Columns"))).to_have_text(["id", "city"])

    visitor.follow("Partitions")
    partitions = visitor.card("2 partitions")
    for number, texts in enumerate([["city Lima", "city Oslo"], ["1", "2"], ["1", "3"]], 1):
        expect(visitor.column(number, partitions)).to_have_text(texts)


def test_a_tenants_principal_sees_only_what_it_was_granted(local_api, tenant, visit):
    other = local_api.operator.new_tenant()
    table = tenant.new_table(ID, "open")
    tenant.new_table(ID, "secret")
    append(table, [1])
    append(table, [2])
    guest = tenant.new_principal("none", "guest")
    tenant.post("principals/guest/grants", {"role": "reader", "namespace": "db", "table": "open"})
    visitor = visit(guest)
    expect(links(visitor)).to_have_text(["Tables", "SQL", "Jobs", "Settings"])
    expect(visitor.column(1)).to_have_text(["open"])
    visitor.open(page_of(table, f"/snapshots?snapshot={table.snapshots()[1]['snapshot_id']}"))
    expect(visitor.page.locator(".tabs a")).to_have_text(TABS)
    expect(visitor.main.get_by_role("button")).to_have_count(0)

    visitor.expect_refusal(403, 404)
    for path, title in {
        page_of(other): "Not found",
        page_of(tenant.table("secret")): "Not found",
        page_of(tenant, "/audit"): "You cannot open this page",
        "/tenants": "You cannot open this page",
        "/nowhere": "Not found",
        "/tenants/100%": "Not found",
    }.items():
        visitor.open(path)
        visitor.sees_title(title)


def test_a_restricted_reader_is_offered_only_what_it_may_open_and_an_admin_sees_its_limits(own_api, visit):
    table = own_api.tenant.new_table({"id": "int64", "email": "string", "cost": "int64"}, "orders")
    reader = restricted(table, filter={"id": 7}, columns=["id", "email"], masks={"email": "null"})
    visitor = visit(reader)
    visitor.follow("orders")
    expect(visitor.page.locator(".tabs a")).to_have_text(["Overview", "Query"])
    expect(visitor.column(1)).to_have_text(["id", "email"])
    visitor.follow("Query")
    expect(visitor.main.get_by_role("button")).to_have_text(["Run query"])
    visitor.fill({"Aggregates": "count(*) as n"})
    visitor.press("Run query")
    columns = {"type": "struct", "fields": [{"id": 1, "name": "n", "type": "long", "required": False}]}
    result = {"count": 12, "rows": 1, "capped": True, "limited": False, "columns": columns}
    own_api.catalog.job_queue.succeed(own_api.next_claim("query"), {**result, "stats": {"files_total": None}})
    expect(visitor.column(1)).to_have_text(["12"])
    expect(visitor.main).not_to_contain_text("Read")

    admin = visit(own_api.tenant, page_of(own_api.tenant, f"/principals/{reader.principal}"))
    expect(admin.column(4)).to_have_text(re.compile(r'Rows where {"id":7}Only id\W*emailMasked: email'))


def test_each_role_can_open_every_link_that_it_is_offered(local_api, tenant, visit):
    append(table := tenant.new_table(ID, "t"), [1])
    reader = ["Tables", "SQL", "Ingestion", "Jobs", "Settings"]
    managing = ["Jobs", "Principals", "Audit log", "Erasures", "Dropped tables", "Settings"]
    offered = [
        (tenant.new_principal("reader"), reader, TABS),
        (spanning(local_api, "analyst"), [*reader, "Tenants", "Query", "Templates", "Jobs"], TABS),
        (
            spanning(local_api, "provisioner"),
            ["Tables", "Ingestion", *managing, "Tenants", "Templates", "Jobs", "Dropped tenants"],
            ["Overview", "Snapshots", "Schema", "Partitions"],
        ),
    ]
    for client, pages, tabs in offered:
        visitor = visit(client, page_of(table))
        expect(links(visitor)).to_have_text(pages)
        expect(visitor.page.locator(".tabs a")).to_have_text(tabs)
        for tab in tabs:
            visitor.follow(tab, visitor.main)
            expect(visitor.alert).to_have_count(0)
        for address in [link.get_attribute("href") for link in links(visitor).all()]:
            visitor.page.locator(f".sidebar nav a[href='{address}']").click()
            visitor.settle()
            expect(visitor.alert).to_have_count(0)
    expect(visit(spanning(local_api, "metrics")).main).to_contain_text("reads only /metrics")


def test_no_page_is_wider_than_a_phone_and_the_theme_is_kept(tenant, visit):
    append(table := tenant.new_table(ID, "long" * 30), [1])
    visitor = visit(tenant, page_of(table), viewport={"width": 360, "height": 700}, color_scheme="dark")
    page = visitor.page
    for tab in TABS:
        visitor.follow(tab)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, tab
    for name in [link.text_content() for link in links(visitor).all()]:
        visitor.press("Menu")
        visitor.follow(name)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, name

    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 21, 25)")
    visitor.press("Menu")
    page.get_by_label("Theme").select_option("light")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 248, 249)")
