"""Who can be given a restriction or a browser's token, and how long either holds. No query runs here."""

import time

import pytest

from tests.sql.helpers import browser_of, grant, listed, new_reader, restricted
from tests.support.client import Client

COLUMNS = {
    "id": "int64",
    "email": "string",
    "amount": "decimal(38,20)",
    "data": "variant",
    "tags": "list<string>",
}


@pytest.fixture
def table(tenant):
    return tenant.new_table(COLUMNS, "t", partition_by=["email"], properties={"owner": "ann"})


def may_query(client, name="t"):
    """A count is answered without a worker."""
    body = {"aggregate": {"n": {"$count": "*"}}}
    return (
        client.table(name)
        .send("POST", "query?wait=0", json=body, headers={"Cache-Control": None})
        .status_code
    )


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"filter": {"emial": "x"}}, "Did you mean 'email'?"),
        ({"filter": {"id": "x"}}, "is int64"),
        ({"columns": []}, "columns"),
        ({"columns": ["data.a"]}, "whole columns"),
        ({"masks": {"email": "blur"}}, "Must be one of"),
        ({"masks": {"tags": "hash"}}, "only the mask null"),
        ({"masks": {"data.a": "null"}}, "only whole"),
        ({"columns": ["id"], "role": "writer"}, "Only a reader's grant on one table"),
    ],
)
def test_a_restriction_that_cannot_hold_is_refused(table, terms, words):
    reader = new_reader(table.tenant)
    assert words in grant(reader, table, 400, **terms)["message"]
    assert table.tenant.get(f"principals/{reader.principal}/grants")["items"] == []


def test_a_restriction_is_kept_exactly_and_its_values_are_not_audited(tenant, table):
    reader = new_reader(tenant)
    body = '{"role": "reader", "namespace": "db", "table": "t", "filter": {"amount": 0.12345678901234567891}}'
    path = f"principals/{reader.principal}/grants"
    assert tenant.send("POST", path, data=body).status_code == 201
    assert "0.12345678901234567891" in tenant.send("GET", path).text
    assert tenant.get("audit?action=grant.set")["items"][0]["details"]["restricted_by"] == ["filter"]
    assert "0.123" not in tenant.send("GET", "audit").text + reader.send("GET", "/api/v1/me").text
    grant(reader, table, 200)
    assert reader.table("t").get()["row_count"] == 0


def test_no_wider_right_can_stand_beside_a_restriction(tenant, table):
    assert (
        "reads every table whole"
        in grant(new_reader(tenant, "reader"), table, 409, columns=["id"])["message"]
    )
    whole = {"role": "reader", "namespace": "db"}
    wide = new_reader(tenant)
    tenant.post(f"principals/{wide.principal}/grants", whole)
    assert "cannot have both" in grant(wide, table, 409, columns=["id"])["message"]
    narrow = restricted(table, columns=["id"])
    tenant.post(f"principals/{narrow.principal}/grants", whole, expect=409)
    table.delete()
    assert (
        "Revoke" in tenant.patch(f"principals/{narrow.principal}", {"role": "reader"}, expect=409)["message"]
    )


def test_a_restricted_reader_is_shown_its_columns_and_no_figure(table):
    reader = restricted(table, columns=["id", "amount"], masks={"amount": "hash"})
    shown = reader.table("t").get()
    assert shown.keys() == {"name", "namespace", "id", "format", "columns", "restricted"}
    assert [(c["name"], c["type"]) for c in shown["columns"]] == [("id", "int64"), ("amount", "string")]
    assert reader.table("t").get("schema")["columns"] == shown["columns"]
    assert reader.get("namespaces/db/tables")["items"][0].keys() == {"name", "namespace", "id", "format"}


def test_a_masked_mirror_hides_the_copy_of_its_key(tenant):
    fields = [
        {"id": n, "name": name, "type": "string", "required": False}
        for n, name in enumerate(("email", "_source_row_id"), 1)
    ]
    tenant.v1.post("namespaces/db/tables", {"name": "m", "schema": {"type": "struct", "fields": fields}})
    reader = restricted(tenant.table("m"), masks={"email": "hash"})
    assert [column["name"] for column in reader.table("m").get()["columns"]] == ["email"]


def test_a_token_ends_with_its_time_its_makers_secret_and_its_makers_rights(tenant, table):
    maker = new_reader(tenant)
    held = grant(maker, table)
    brief, browser = browser_of(maker, listed(table), expires_in=1), browser_of(maker, listed(table))
    assert [may_query(brief), may_query(browser)] == [200, 200]
    time.sleep(1.05)
    assert may_query(brief) == 401
    tenant.delete(f"principals/{maker.principal}/grants/{held['id']}")
    assert may_query(browser) == 404
    grant(maker, table)
    assert may_query(browser) == 200
    tenant.post(f"principals/{maker.principal}/rotate")
    assert may_query(browser) == 401


def test_a_token_reaches_only_what_it_lists_and_cannot_be_renewed(api, tenant, table):
    tenant.new_table({"id": "int64"}, "other")
    browser = browser_of(Client(api.url, api.operator.token, tenant.base), listed(table))
    assert [may_query(browser), may_query(browser, "other")] == [200, 404]
    elsewhere = api.operator.new_tenant().new_table({"id": "int64"}, "t")
    browser.post(f"{elsewhere.base}/query", {}, expect=404)
    browser.post("tokens", {"tables": [listed(table)]}, expect=403)
    exchange = "urn:ietf:params:oauth:grant-type:token-exchange"
    for form in (
        {"grant_type": exchange, "subject_token": browser.token},
        {"grant_type": "client_credentials", "client_secret": browser.token},
    ):
        assert browser.send("POST", "/v1/oauth/tokens", data=form).status_code == 401
    table.delete()
    tenant.new_table({"id": "int64"}, "t")
    assert may_query(browser) == 404


def test_a_token_cannot_ask_for_more_than_its_maker_has(tenant, table):
    maker = restricted(table, columns=["id"])
    other = tenant.new_table({"id": "int64"})
    refusal = maker.post("tokens", {"tables": [listed(table, filter={"email": "x"})]}, expect=400)
    assert refusal["field"] == "tables[0].filter.email"
    maker.post("tokens", {"tables": [listed(other)]}, expect=404)
    maker.post("tokens", {"tables": [listed(table)] * 2}, expect=400)
    maker.post("tokens", {"tables": [listed(table)], "expires_in": 86_401}, expect=400)


def test_reads_are_counted_by_reader_and_table_without_their_values(tenant, table):
    for _ in range(3):
        browser = browser_of(tenant, listed(table))
        browser.table("t").post("query?wait=0", {"filter": {"email": "ann@example.com"}}, expect=202)
        browser.get("principals", expect=403)
        tenant.post("sql?wait=0", {"sql": "SELECT id FROM db.t WHERE email = 'ann@example.com'"}, expect=202)
    table.v1.get()
    reads = tenant.get("audit?action=table.read")["items"]
    counts = {}
    for record in reads:
        assert (record["actor"], record["target"], record["refused"]) == ("admin", "db.t", False)
        key = (record["details"]["through"], record["details"]["browser_token"])
        counts[key] = counts.get(key, 0) + record["count"]
    assert counts == {("query", True): 3, ("sql", False): 3, ("load", False): 1}
    # Each count is split in two if the hour turns meanwhile.
    assert len(reads) <= 5
    log = tenant.get("audit")["items"]
    assert sum(record["refused"] for record in log) <= 2
    assert sum(record["count"] for record in log if record["action"] == "token.create") == 3
    assert "ann@" not in str(log)


def test_a_restore_does_not_bring_a_restriction_under_a_wider_grant(local_api):
    tenant = local_api.operator.new_tenant()
    table = tenant.new_table({"id": "int64"})
    tenant.new_principal("none", "bi")
    grant = {"role": "reader", "namespace": "db"}
    tenant.post("principals/bi/grants", grant | {"table": table.name, "filter": {"id": 1}})
    table_id = table.get()["id"]
    table.delete()
    tenant.post("principals/bi/grants", grant)
    assert "Revoke one of the two" in tenant.post(f"dropped/{table_id}/restore", expect=409)["message"]
    [hidden] = (one for one in tenant.get("principals/bi/grants")["items"] if one.get("dropped"))
    tenant.delete(f"principals/bi/grants/{hidden['id']}")
    tenant.post(f"dropped/{table_id}/restore")
