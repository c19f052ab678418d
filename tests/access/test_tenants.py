from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.client import Client
from tests.support.tables import ID, append, names, outside_folder, spanning, stored_rows, table_at, unique

TENANTS = "/api/v1/tenants"

NO_JOBS = {"running_jobs": 0, "queued_jobs": 0}


def test_put_creates_once_and_then_changes_nothing(api):
    path, request = f"{TENANTS}/{unique()}", {"properties": {"plan": "gold"}}
    created = api.operator.put(path, request, expect=201)
    assert created == {
        "name": path.rpartition("/")[2],
        "id": created["id"],
        "state": "active",
        "properties": {"plan": "gold"},
        "location": f"{api.catalog.resources.warehouse.root}/{created['id']}",
        "storage": None,
        "allowed_locations": [],
        "created_at": created["created_at"],
        "usage": {"tables": 0, "size_bytes": 0, **NO_JOBS},
        "quota": dict.fromkeys(("max_tables", "max_bytes", "requests_per_second", "max_running_jobs")),
        "template": None,
        "template_version": None,
    }
    assert api.operator.put(path, request, expect=200) == api.operator.get(path) == created
    assert [record["action"] for record in api.operator.get(f"{path}/audit")["items"]] == ["tenant.create"]


def test_omitted_fields_keep_their_values(api):
    path, allowed = f"{TENANTS}/{unique()}", [outside_folder(api)]
    created = api.operator.put(path, {"properties": {"a": "1"}, "allowed_locations": allowed})
    assert api.operator.put(path, {"state": "read_only"}) == created | {"state": "read_only"}
    changed = api.operator.put(path, {"properties": {"b": "2"}})
    assert changed == created | {"state": "read_only", "properties": {"b": "2"}}


def test_names_are_lowercase_and_not_reserved(api):
    for name in ("Acme", "a.b", "a%20b", "a%2Fb", "-a", "é", "a%0A", "a" * 64, "global", "fleet"):
        assert api.operator.put(f"{TENANTS}/{name}", expect=400)["field"] == "tenant", name
    api.operator.put(f"{TENANTS}/{unique('0_-').ljust(63, 'x')}", expect=201)


@pytest.mark.parametrize(
    ("request_body", "field"),
    [
        ({"state": "paused"}, "state"),
        ({"properties": {"a": 1}}, "properties.a"),
        ({"properties": dict.fromkeys(map(str, range(1001)), "")}, "properties"),
        ({"allowed_locations": ["relative/path"]}, "allowed_locations"),
        ({"allowed_locations": ["s3://bucket/*"]}, "allowed_locations"),
        ({"allowed_locations": ["/"]}, "allowed_locations"),
        ({"storage": {}}, "storage.location"),
        ({"storage": {"location": "ftp://host/a"}}, "storage"),
        ({"storage": {"location": "s3://bucket/a", "access_key_id": "alone"}}, "storage"),
        ({"storage": {"location": "s3://bucket/a", "secret_access_key": "k\n"}}, "storage.secret_access_key"),
    ],
)
def test_a_bad_request_names_its_field_and_makes_no_tenant(local_api, request_body, field):
    path = f"{TENANTS}/{unique()}"
    assert local_api.operator.put(path, request_body, expect=400)["field"] == field
    local_api.operator.get(path, expect=404)


def test_tenants_are_listed_in_pages_by_name(own_api):
    for name in ("b", "a_1", "a-1", "a1", "c"):
        own_api.operator.put(f"{TENANTS}/{name}")
    own_api.operator.delete(f"{TENANTS}/b")
    first = own_api.operator.get(f"{TENANTS}?page_size=2")
    second = own_api.operator.get(f"{TENANTS}?page_size=2&page_token={first['next_page_token']}")
    assert (names(first), names(second), second["next_page_token"]) == (["a-1", "a1"], ["a_1", "c"], None)
    for query in ("page_size=0", "page_size=1001", "page_size=x", "page_token=%25", "page_token=AA"):
        assert own_api.operator.get(f"{TENANTS}?{query}", expect=400)["field"] == query.partition("=")[0]


def test_usage_counts_live_tables_for_those_who_may_see_them(tenant):
    append(table := tenant.new_table(ID), [1, 2])
    tenant.new_table(ID)
    tenant.new_table(ID).delete()
    assert tenant.get()["usage"] == {"tables": 2, "size_bytes": table.files()[0]["size_bytes"], **NO_JOBS}
    assert tenant.new_principal("none").get()["usage"] == {"tables": 0, "size_bytes": 0, **NO_JOBS}


def test_a_tenant_with_tables_is_dropped_only_with_cascade(api, tenant):
    tenant.new_table(ID)
    assert "?cascade=true" in api.operator.delete(tenant.base, expect=409)["message"]
    api.operator.delete(f"{tenant.base}?cascade=true", expect=204)
    assert api.operator.get(tenant.base, expect=404)["type"] == "NoSuchWarehouseException"
    tenant.get(expect=401)


def test_storage_moves_only_while_no_table_is_there(api, tenant):
    folder, home = outside_folder(api), tenant.get()
    storage = {"location": folder}
    if endpoint := api.environment.get("LAKEWARD_S3_ENDPOINT"):
        storage["endpoint"] = endpoint
    keys = {
        "access_key_id": api.environment.get("AWS_ACCESS_KEY_ID", "unused"),
        "secret_access_key": api.environment.get("AWS_SECRET_ACCESS_KEY", "unused-secret"),
    }
    assert api.operator.put(tenant.base, {"storage": storage})["location"] == f"{folder}/{home['id']}"
    assert api.operator.put(tenant.base, {"storage": None}) == home

    moved = api.operator.put(tenant.base, {"storage": storage | keys})
    assert moved["storage"] == storage
    assert keys["secret_access_key"] not in repr(stored_rows(api))
    # A script that reads the tenant and puts it back has no keys to send.
    assert api.operator.put(tenant.base, {"storage": moved["storage"]}) == moved
    table = tenant.new_table(ID, "t")
    assert table.get()["location"] == f"{folder}/{home['id']}/{table.get()['id']}"
    assert "the live table db.t" in api.operator.put(tenant.base, {"storage": None}, expect=409)["message"]
    table.delete()
    assert "the dropped table db.t" in api.operator.put(tenant.base, {"storage": None}, expect=409)["message"]


def test_only_the_operator_sets_storage_or_allowed_locations(api, tenant):
    provisioner, before = spanning(api, "provisioner"), tenant.get()
    for request in (
        {"storage": {"location": outside_folder(api)}},
        {"storage": None},
        {"allowed_locations": []},
    ):
        provisioner.put(tenant.base, request, expect=403)
        provisioner.put(f"{TENANTS}/{unique()}", request, expect=403)
        tenant.put("", request, expect=403)
    assert tenant.get() == before


def test_locations_never_overlap_those_of_another_tenant_even_a_dropped_one(api, tenant):
    folder = outside_folder(api)
    holder = api.operator.new_tenant(allowed_locations=[f"{folder}/a"])
    root = holder.get()["location"]
    api.operator.delete(holder.base)
    for taken in (f"{folder}/a", f"{folder}/a/", f"{folder}/a/b", folder, root, f"{root}/x"):
        error = api.operator.put(tenant.base, {"allowed_locations": [taken]}, expect=409)
        assert holder.name in error["message"]
    for taken in (f"{folder}/a", root):
        api.operator.put(tenant.base, {"storage": {"location": taken}}, expect=409)
    beside = [f"{folder}/ab", f"{folder}/a-b", f"{folder}/A"]
    assert api.operator.put(tenant.base, {"allowed_locations": beside})["allowed_locations"] == beside


def test_neither_the_warehouse_nor_the_servers_own_files_can_be_allowed(api, tenant):
    data = api.folder / "data"
    for folder in (api.catalog.resources.warehouse.root, data, data / "secret-key", api.folder):
        error = api.operator.put(tenant.base, {"allowed_locations": [str(folder)]}, expect=400)
        assert error["field"] == "allowed_locations"


def test_an_allowed_location_stays_while_a_table_is_there(api):
    used, unused = outside_folder(api), outside_folder(api)
    tenant = api.operator.new_tenant(allowed_locations=[used, unused])
    table_at(tenant, f"{used}/t")
    api.operator.put(tenant.base, {"allowed_locations": [unused]}, expect=409)
    assert api.operator.put(tenant.base, {"allowed_locations": [used]})["allowed_locations"] == [used]


def test_a_suspended_tenant_says_so_and_works_again_once_active(api, tenant):
    api.operator.put(tenant.base, {"state": "suspended"})
    assert tenant.get("namespaces", expect=403)["message"] == f"The tenant {tenant.name} is suspended."
    api.operator.put(tenant.base, {"state": "read_only"})
    assert tenant.delete("namespaces/db", expect=403)["message"] == f"The tenant {tenant.name} is read-only."
    api.operator.put(tenant.base, {"state": "active"})
    tenant.delete("namespaces/db", expect=204)


def test_concurrent_puts_make_one_tenant_and_give_a_location_to_one(api):
    name, allowed = unique(), {"allowed_locations": [outside_folder(api)]}

    def put(path, body):
        return Client(api.url, api.operator.token).send("PUT", f"{TENANTS}/{path}", json=body).status_code

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(put, [name] * 6, [{}] * 6)) == [200] * 5 + [201]
        assert sorted(pool.map(put, [unique() for _ in range(6)], [allowed] * 6)) == [201] + [409] * 5
