"""Whatever a tenant names its things, the operator's browser shows it as text."""

import pyarrow as pa
import pytest
from playwright.sync_api import expect

from tests.dashboard.visitor import page_of

pytestmark = pytest.mark.long


MARKUP = """<img src=x onerror=alert(1)><script>alert(2)</script>"'&amp; a/b?c#d%2F+é"""


def test_markup_in_every_kind_of_name_stays_text(local_api, tenant, visit):
    tenant.post("namespaces", {"name": ["db", MARKUP], "properties": {MARKUP: MARKUP}})
    columns = {"id": "int64", "city": "string"}
    table = tenant.new_table(
        columns, MARKUP, f"db\x1f{MARKUP}", partition_by=["city"], properties={MARKUP: MARKUP}
    )
    tenant.pyiceberg().load_table(("db", MARKUP, MARKUP)).append(pa.table({"id": [1], "city": [MARKUP]}))
    table.patch(
        "schema", {"add": [{"name": "more", "type": "string", "doc": MARKUP}], "rename": {"id": MARKUP}}
    )
    table.put("refs/%3Cimg%20src=x%3E", {})
    table.post("rows/delete?wait=0", {"filter": {"city": "x"}}, expect=202)
    local_api.operator.put(tenant.base, {"properties": {MARKUP: MARKUP}})
    visitor = visit(local_api.operator, page_of(tenant))

    def shows(text, where):
        expect(visitor.main.locator(where).filter(has_text=text).first).to_be_attached()
        expect(visitor.main.locator("img, script")).to_have_count(0)

    visitor.follow(f"db.{MARKUP}")
    shows(MARKUP, "dd")
    visitor.follow(MARKUP)
    visitor.page.reload()
    visitor.sees_title(MARKUP)
    shows(MARKUP, "td small")
    for tab, text in {"Schema": MARKUP, "Partitions": MARKUP, "Snapshots": "<img src=x>"}.items():
        visitor.follow(tab)
        shows(text, "td")
    for name, where in {"Jobs": "td", "Audit log": "td", "Settings": "dd"}.items():
        visitor.follow(name)
        shows(MARKUP, where)

    visitor.expect_refusal(400, 404)
    visitor.open(page_of(table, "/query?limit=1&filter=</textarea><img src=x>"))
    expect(visitor.page.get_by_label("Filter")).to_have_value("</textarea><img src=x>")
    visitor.open(page_of(tenant.table(f"{MARKUP}!")))
    shows(MARKUP, "[role=alert]")
    table.delete()
    visitor.follow("Dropped tables")
    shows(MARKUP, "td")


def test_the_browser_itself_refuses_markup_from_a_string(tenant, visit):
    visitor = visit(tenant)
    attempt = "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } }"
    assert visitor.page.evaluate(attempt) == "TypeError"
    [complaint] = visitor.complaints
    assert "TrustedHTML" in complaint
    visitor.complaints.clear()
