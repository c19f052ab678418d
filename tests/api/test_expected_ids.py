"""A request that says by id which holder of a name it means."""

import pytest

from tests.support.tables import ID, ID_COLUMNS, names, unique


@pytest.fixture
def tenant(local_api):
    return local_api.operator.new_tenant()


def expecting(resource, expected_id):
    return {"headers": {f"Lakeward-Expected-{resource}-Id": expected_id}}


@pytest.mark.parametrize("from_template", [False, True])
def test_putting_a_tenant_can_be_held_to_creating_or_to_updating(api, from_template):
    operator = api.operator
    path = f"/api/v1/tenants/{unique()}"
    body = {"template": unique()} if from_template else {}
    if from_template:
        namespace = {"name": "db", "tables": [{"name": "t", "columns": ID_COLUMNS}]}
        operator.put(f"/api/v1/templates/{body['template']}", {"namespaces": [namespace]})

    first = expecting("Tenant", operator.put(path, body, expect=201, **expecting("Tenant", "none"))["id"])
    assert operator.put(path, body, expect=409, **expecting("Tenant", "none"))["field"] == "tenant"
    operator.put(path, body, expect=200, **first)

    operator.delete(f"{path}?cascade=true")
    assert "no longer there" in operator.put(path, body, expect=409, **first)["message"]
    operator.put(path, body, expect=201)
    assert "another" in operator.put(path, {**body, "state": "suspended"}, expect=409, **first)["message"]
    assert operator.get(path)["state"] == "active"


def test_a_new_tenant_of_the_same_name_is_left_alone(local_api, tenant):
    operator = local_api.operator
    old = expecting("Tenant", tenant.get()["id"])
    operator.delete(tenant.base)
    successor = operator.new_tenant(tenant.name)

    operator.post(f"{tenant.base}/principals", {"name": "p", "role": "admin"}, expect=409, **old)
    operator.delete(f"{tenant.base}?cascade=true", expect=409, **old)

    assert names(successor.get("principals")) == ["admin"]
    operator.delete(tenant.base, **expecting("Tenant", successor.get()["id"]))


def test_a_table_is_neither_made_again_nor_mistaken_for_its_successor(tenant):
    table = tenant.new_table(ID)
    old = expecting("Table", table.get()["id"])
    table.patch("", {"properties": {"k": "v"}}, **old)
    table.delete(**old)
    table.post("rows?create=true&wait=0", [{"id": 1}], expect=409, **old)

    tenant.new_table(ID, table.name)
    for call in ("vacuum?wait=0", "checkpoint?wait=0"):
        assert table.post(call, {}, expect=409, **old)["field"] == "Lakeward-Expected-Table-Id"
    table.delete(expect=409, **old)
    assert tenant.get("jobs")["items"] == []


def test_an_upload_does_not_make_a_dropped_namespace_again(tenant):
    old = expecting("Namespace", tenant.get("namespaces/db")["id"])
    tenant.delete("namespaces/db", **old)
    tenant.table("t").post("rows?create=true&wait=0", [{"id": 1}], expect=409, **old)
    assert names(tenant.get("namespaces")) == []


def test_a_new_principal_of_the_same_name_is_left_alone(tenant):
    old = expecting("Principal", tenant.new_principal("reader", "bi").client_id)
    tenant.delete("principals/bi", **old)
    successor = tenant.new_principal("reader", "bi")

    tenant.patch("principals/bi", {"role": "admin"}, expect=409, **old)
    tenant.post("principals/bi/rotate", expect=409, **old)
    tenant.post("principals/bi/grants", {"role": "writer", "namespace": "db"}, expect=409, **old)
    tenant.delete("principals/bi", expect=409, **old)

    assert successor.get("/api/v1/me").items() >= {"role": "reader", "grants": []}.items()


def test_a_condition_on_what_the_path_does_not_name_is_refused(tenant):
    assert tenant.get(expect=400, **expecting("Table", "1"))["field"] == "Lakeward-Expected-Table-Id"
