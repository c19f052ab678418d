"""Templates, their versions, and tenants made from them."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock
from urllib.parse import quote

import pytest

from catalog_store.model.errors import UnavailableError
from catalog_store.storage.local import LocalStore
from tests.api.openapi_checks import ensure_described
from tests.api.test_odd_input import TEXTS, variants
from tests.support.tables import ID, append, names, read_ids, spanning, stored_rows, unique, view_request
from tests.templates.helpers import ORDERS, Template, columns_of, content, table


def test_one_put_makes_a_tenant_with_every_namespace_and_table(api):
    name, path = unique(), f"/api/v1/tenants/{unique()}"
    orders = table("orders", ORDERS, primary_key=["id"], partition_by=["bucket(4, id)"], sort_by=["-total"])
    namespaces = [
        {"name": ["sales", "eu"], "properties": {"owner": "sales"}, "tables": [orders, table("ids", ID)]},
        {"name": "empty"},
    ]
    policy = {"vacuum": {"enabled": True, "retention_hours": 48}}
    api.operator.put(
        f"/api/v1/templates/{name}", {"namespaces": namespaces, "maintenance": policy}, expect=201
    )

    made = spanning(api, "provisioner").put(
        path, {"template": name, "properties": {"plan": "pro"}}, expect=201
    )

    assert (made["template"], made["template_version"], made["usage"]["tables"]) == (name, 1, 2)
    assert made == api.operator.get(path) == api.operator.put(path, {"template": name}, expect=200)
    assert names(api.operator.get(f"{path}/namespaces")) == ["empty", "sales", "sales\x1feu"]
    assert api.operator.get(f"{path}/namespaces/sales%1Feu")["properties"] == {"owner": "sales"}
    stored = api.operator.get(f"{path}/namespaces/sales%1Feu/tables/orders")
    assert [stored[key] for key in ("primary_key", "partition_by", "sort_by")] == [
        ["id"],
        ["bucket(4, id)"],
        ["-total"],
    ]
    assert api.operator.get(f"{path}/maintenance")["overrides"] == policy


def test_each_tenant_gets_tables_of_its_own_that_engines_can_use(api):
    template = Template(api, table("t", ID))
    one, other = (template.new_tenant().table("t") for _ in range(2))
    append(one, [1, 2])
    assert (read_ids(one), read_ids(other)) == ([1, 2], [])
    assert one.v1.get()["metadata"]["table-uuid"] != other.v1.get()["metadata"]["table-uuid"]


@pytest.mark.parametrize("fault", ["storage", "quota", "database"])
def test_a_tenant_that_cannot_be_made_whole_leaves_nothing(local_api, fault):
    template = Template(local_api, *(table(f"t{n}", ID) for n in range(3)))
    warehouse, write, written = local_api.folder / "data/warehouse", LocalStore.write, []

    def fails_last(store, location, data):
        written.append(location)
        if fault == "storage" and len(written) == 3:
            raise UnavailableError("The disk is full.")
        write(store, location, data)

    def refuses_last(_connection, commit):
        if fault == "database" and commit.after.name.name == "t2":
            raise UnavailableError("The database went away.")

    rows, files = stored_rows(local_api), set(Path(warehouse).iterdir())
    request = {"template": template.name, "quota": {"max_tables": 2 if fault == "quota" else 3}}
    local_api.catalog.resources.hooks.on_commit.append(refuses_last)
    try:
        with mock.patch.object(LocalStore, "write", fails_last):
            local_api.operator.put(
                f"/api/v1/tenants/{unique()}", request, expect=403 if fault == "quota" else 503
            )
    finally:
        local_api.catalog.resources.hooks.on_commit.remove(refuses_last)
    assert (stored_rows(local_api), set(warehouse.iterdir())) == (rows, files)


def test_the_same_put_from_many_clients_makes_one_tenant(api):
    template, path = Template(api, table("a", ID), table("b", ID)), f"/api/v1/tenants/{unique()}"
    with ThreadPoolExecutor(4) as pool:
        answers = list(
            pool.map(lambda _: api.operator.send("PUT", path, json={"template": template.name}), range(4))
        )
    assert sorted(answer.status_code for answer in answers) == [200, 200, 200, 201]
    assert {(one.json()["id"], one.json()["usage"]["tables"]) for one in answers} == {
        (api.operator.get(path)["id"], 2)
    }


def test_a_tenant_can_begin_read_only(local_api):
    assert columns_of(Template(local_api, table("t", ID)).new_tenant(state="read_only").table("t")) == ID


def test_an_unknown_template_makes_no_tenant(local_api):
    path = f"/api/v1/tenants/{unique()}"
    assert local_api.operator.put(path, {"template": "absent"}, expect=400)["field"] == "template"
    local_api.operator.get(path, expect=404)


def test_a_tenant_that_exists_takes_a_template_and_keeps_its_rows_and_columns(api):
    template, tenant = (
        Template(api, table("t", {**ID, "more": "string"}), table("new", ID)),
        api.operator.new_tenant(),
    )
    append(own := tenant.new_table(ID, "t"), [7])
    own.patch("schema", {"add": [{"name": "mine", "type": "date"}]})

    assert api.operator.put(tenant.base, {"template": template.name}, expect=200)["template_version"] == 1
    assert (columns_of(own), read_ids(own)) == ({**ID, "mine": "date", "more": "string"}, [7])

    detached = api.operator.put(tenant.base, {"template": None})
    assert (detached["template"], detached["usage"]["tables"], template.get()["tenants"]) == (None, 2, 0)


@pytest.mark.parametrize(
    ("clash", "reason"),
    [
        ("type", "the tenant's own column is string, and the template's is int64"),
        ("view", "the tenant has given that name to a view"),
        ("key", "its primary key cannot change, and the template's is none"),
    ],
)
def test_a_tenant_that_a_template_does_not_fit_stays_as_it_was(local_api, clash, reason):
    template, tenant = (
        Template(local_api, table("new", ID), table("t", {"id": "int64!"})),
        local_api.operator.new_tenant(),
    )
    if clash == "view":
        tenant.v1.post("namespaces/db/views", view_request("t"))
    else:
        tenant.new_table(
            {"id": "string!" if clash == "type" else "int64!"}, "t", primary_key=["id"] * (clash == "key")
        )
    before = stored_rows(local_api)
    error = local_api.operator.put(tenant.base, {"template": template.name, "state": "suspended"}, expect=409)
    assert [(one["table"], one["reason"]) for one in error["breaking"]] == [("db.t", reason)]
    assert stored_rows(local_api) == before


def test_each_change_is_a_version_and_tenants_stay_at_theirs(api):
    template = Template(api, table("t", ID))
    old = template.new_tenant()
    assert template.change(table("t", ID))["version"] == 1
    latest = template.change(table("t", {**ID, "more": "string"}))
    new = template.new_tenant()

    assert (latest["version"], latest["tenants"], latest["tenants_behind"]) == (2, 1, 1)
    assert api.operator.put(old.base, {"template": template.name})["template_version"] == 1
    assert (list(columns_of(old.table("t"))), list(columns_of(new.table("t")))) == (["id"], ["id", "more"])
    page = template.get("versions?page_size=1")
    rest = template.get(f"versions?page_token={page['next_page_token']}")
    assert [(one["version"], one["tenants"]) for one in page["items"] + rest["items"]] == [(2, 1), (1, 1)]
    assert names(api.operator.get(f"/api/v1/tenants?template={template.name}")) == [old.name, new.name]
    assert names(api.operator.get(f"/api/v1/tenants?search={new.name[2:].upper()}")) == [new.name]
    assert names(api.operator.get("/api/v1/tenants?search=%25")) == []


def test_what_is_read_can_be_put_back(local_api):
    template = Template(
        local_api,
        table("t", {"id": "long", "b<a": "list<string>"}),
        maintenance={"vacuum": {"enabled": None}},
    )
    read = template.get("versions/1")
    assert template.put("", {key: read[key] for key in ("namespaces", "maintenance")})["version"] == 1
    for rule in ("", "/versions"):
        ensure_described(
            "GET", f"/api/v1/templates/<template>{rule}", template.send("GET", template.base + rule)
        )


def test_only_what_no_tenant_needs_can_be_deleted(api):
    template = Template(api, table("t", ID))
    tenant = template.new_tenant()
    template.delete("versions/1", expect=409)
    template.change(table("u", ID))
    template.delete("versions/1", expect=409)
    template.delete("versions/2", expect=204)
    assert (template.get()["version"], template.change(table("v", ID))["version"]) == (1, 3)

    job_id = template.submit()
    assert job_id in template.delete("versions/3", expect=409)["message"]
    template.delete(f"/api/v1/jobs/{job_id}")
    assert "detach=true" in template.delete(expect=409)["message"]
    template.delete("?detach=true", expect=204)
    template.get(expect=404)
    assert (tenant.get()["template"], tenant.get()["usage"]["tables"]) == (None, 1)


@pytest.mark.parametrize(
    ("tables", "field"),
    [
        ([table("u", {"id": "nope"})], "tables[0].columns[0].type"),
        ([table("u", ID), table("u", ID)], "tables[1].name"),
        ([table("u", ID, partition_by=["day(id)"])], "tables[0].partition_by[0]"),
        ([table("u", {"_tenant": "string"})], "tables[0].columns"),
        ([table("u", ID, format="csv")], "tables[0].format"),
        ([table("u", ID, properties={"write.data.path": "/tmp/x"})], "tables[0].properties.write.data.path"),
        ([table("t", {"b<typo": "int64"})], "tables[0].columns[0].renamed_from"),
        ([table("t", {"a<id": "int64", "b<id": "int64"})], "tables[0].columns[1].renamed_from"),
    ],
)
def test_a_template_that_no_tenant_could_have_is_refused(local_api, tables, field):
    template = Template(local_api, table("t", ID))
    assert template.change(*tables, expect=400)["field"] == f"namespaces[0].{field}"
    assert template.change(table("u", ID))["version"] == 2


def test_odd_input_is_never_a_server_error(s3_api):
    template = Template(s3_api, table("t", ID))
    tenant = template.new_tenant()
    full = content(table("t", {"key<id": "int64"}, properties={"k": "v"}, format="iceberg"))
    full["namespaces"][0]["properties"] = {"k": "v"}
    quota = {"max_tables": 1, "max_bytes": 1, "requests_per_second": 1, "max_running_jobs": 1}
    requests = [
        ("PUT", "", full),
        ("PUT", tenant.base, {"template": template.name, "quota": quota}),
        ("POST", "rollout?wait=0", {"tenants": [tenant.name], "version": 10**6}),
        ("POST", f"{tenant.base}/restore", {"as_of": "x"}),
    ]
    sent = [(method, path, body) for method, path, request in requests for body in variants(request)]
    paths = ("/api/v1/templates/{}", "versions/{}", "versions?page_token={}", "/api/v1/jobs/{}/report")
    for path in (*paths, "/api/v1/tenants?search={}", "/api/v1/tenants?template={}"):
        sent += [
            ("GET", path.format(quote(text, errors="surrogatepass")), None) for text in (*TEXTS, "9" * 18)
        ]
    assert [ascii(one)[:300] for one in sent if template.send(*one[:2], json=one[2]).status_code >= 500] == []
