"""Views under /api/v1 and in templates, on a real worker."""

import pytest

from tests.cli.commands import Commands
from tests.sql.helpers import ask, browser_of, grant, listed, new_reader, rows
from tests.templates.helpers import Template
from tests.templates.helpers import table as template_table

VIEWS = "namespaces/db/views"


@pytest.fixture
def tenant(local_server):
    tenant = local_server.operator.new_tenant()
    tenant.new_table({"id": "int64", "note": "string"}, "t").write(
        [{"id": 1, "note": "a"}, {"id": 2, "note": "b"}]
    )
    return tenant


def test_a_view_is_made_read_replaced_renamed_and_dropped(tenant):
    made = tenant.post(
        VIEWS, {"name": "v", "sql": "SELECT * FROM t WHERE id > 1", "properties": {"k": "x"}}, expect=201
    )
    assert [(c["name"], c["type"]) for c in made["columns"]] == [("id", "int64"), ("note", "string")]
    assert (tenant.get(f"{VIEWS}/v"), made["properties"]) == (made, {"k": "x"})
    assert tenant.pyiceberg().list_views("db") == [("db", "v")]
    tenant.post(VIEWS, {"name": "v", "sql": "SELECT 1 AS n"}, expect=409)
    tenant.put(f"{VIEWS}/t", {"sql": "SELECT 1 AS n"}, expect=409)
    tenant.table("t").patch("schema", {"add": [{"name": "more", "type": "int32"}]})
    assert ask(tenant, "SELECT * FROM v")["rows"] == [{"id": 2, "note": "b"}]

    assert tenant.put(f"{VIEWS}/v", {"sql": "SELECT max(id) AS top FROM t"}, expect=200)["id"] == made["id"]
    tenant.post("namespaces", {"name": "reports"})
    tenant.patch(f"{VIEWS}/v", {"namespace": "reports", "name": "w"})
    assert [view["name"] for view in tenant.get("namespaces/reports/views")["items"]] == ["w"]
    browser = browser_of(
        tenant, listed(tenant.table("w", "reports")), listed(tenant.table("t"), filter={"id": 1})
    )
    assert [rows(client, "SELECT top FROM reports.w") for client in (tenant, browser)] == [[(2,)], [(1,)]]
    tenant.delete("namespaces/reports/views/w", expect=204)
    ask(tenant, "SELECT * FROM reports.w", 404)


def test_a_view_that_could_not_be_read_is_not_stored(tenant):
    tenant.put(f"{VIEWS}/a", {"sql": "SELECT id FROM t"})
    tenant.put(f"{VIEWS}/b", {"sql": "SELECT id FROM a"})
    for text, status, words in (
        ("SELECT id FROM b", 409, "db.a reads db.b reads db.a"),
        ("SELECT\n  nte FROM t", 400, "Line 2, column 3"),
        ("SELECT id FROM tt", 404, "Did you mean db.t?"),
        ("SELECT id, id FROM t", 400, "a name of its own"),
        ("SELECT :n AS n", 400, "cannot have parameters"),
        ("SELECT reflect('a', 'b') AS n", 400, "no function reflect"),
    ):
        assert words in tenant.put(f"{VIEWS}/a", {"sql": text}, expect=status)["message"]
    assert tenant.get(f"{VIEWS}/a")["sql"] == "SELECT id FROM t"
    reader = new_reader(tenant)
    assert "restrict the tables" in grant(reader, tenant.table("a"), 400, columns=["id"])["message"]


def test_a_templates_views_reach_new_tenants_and_follow_in_a_rollout(local_server):
    def content(text, **columns):
        tables = [template_table("orders", {"id": "int64", **columns}, format="delta")]
        views = [{"name": "top", "sql": "SELECT max(id) AS n FROM big"}, {"name": "big", "sql": text}]
        return {"namespaces": [{"name": "db", "tables": tables, "views": views}]}

    template = Template(local_server)
    refusal = template.put("", content("SELECT * FROM order_lines"), expect=400)
    assert "Table does not exist: db.order_lines" in refusal["message"]
    template.put("", content("SELECT * FROM top"), expect=409)
    first = template.put("", content("SELECT * FROM Orders WHERE id > 1"))
    assert template.put("", {"namespaces": first["namespaces"]})["version"] == first["version"]
    tenant = template.new_tenant()
    tenant.table("orders").write([{"id": 1}, {"id": 5}])
    assert rows(tenant, "SELECT * FROM top") == [(5,)]
    assert template.outcome()["status"] == "unchanged"

    tenant.put(f"{VIEWS}/top", {"sql": "SELECT min(id) AS n FROM big"})
    template.put("", content("SELECT * FROM orders", note="string"))
    assert {"change": "view_replaced", "table": "db.big"} in template.outcome()["changes"]
    assert [column["name"] for column in tenant.get(f"{VIEWS}/big")["columns"]] == ["id", "note"]
    assert rows(tenant, "SELECT * FROM top") == [(1,)]
    tenant.delete(f"{VIEWS}/big")
    tenant.new_table({"id": "int64"}, "big")
    assert template.outcome()["status"] == "skipped"


def test_the_commands(tenant):
    lakeward = Commands(tenant)
    view = f"{tenant.name}.db.v"
    assert "2 columns" in lakeward("view", "set", view, "-", input="SELECT * FROM t").output
    assert "SELECT * FROM t" in lakeward("view", "show", view).output
    assert [one["name"] for one in lakeward.json("view", "list", f"{tenant.name}.db")] == ["v"]
    reader = tenant.new_principal("none", "r")
    terms = ["--filter", '{"id": 2}', "--column", "note", "--mask", "note=last4"]
    lakeward("principal", "grant", "r", "--role", "reader", "--table", f"{tenant.name}.db.t", *terms)
    assert rows(reader, "SELECT * FROM t") == [("****",)]
    lakeward("view", "drop", view)
    tenant.get(f"{VIEWS}/v", expect=404)
