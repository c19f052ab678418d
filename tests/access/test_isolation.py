"""Another tenant's ids answer as missing ones, and what is made again under an old name inherits nothing."""

from tests.support.tables import ICEBERG_SCHEMA, ID, append, names, read_ids, unique, with_token

MISSING = "0" * 32


def test_another_tenants_ids_answer_as_missing_ones(api, tenant):
    owner = api.operator.new_tenant()
    table = owner.new_table(ID, "t")
    job = table.post("query?wait=0", {}, expect=202)["id"]
    owner.new_table(ID).delete()
    dropped = owner.get("dropped")["items"][0]["id"]
    grant = owner.post("principals/admin/grants", {"role": "reader", "namespace": "db"})["id"]
    tenant.new_table(ID, "t")
    attempts = [
        ("GET", "jobs/{}", job),
        ("GET", "jobs/{}/result?wait=0", job),
        ("DELETE", "jobs/{}", job),
        ("GET", "dropped/{}", dropped),
        ("POST", "dropped/{}/restore", dropped),
        ("DELETE", "dropped/{}?wait=0", dropped),
        ("GET", "principals/admin/grants/{}", grant),
        ("DELETE", "principals/admin/grants/{}", grant),
        ("GET", f"{tenant.v1.base}/namespaces/db/tables/t/credentials?table-id={{}}", table.get()["id"]),
    ]
    # The operator may see both tenants, but not one through the other's path.
    for client in (tenant, with_token(tenant, api.operator.token)):
        for method, path, foreign in attempts:
            real, absent = (client.call(method, path.format(key), expect=404) for key in (foreign, MISSING))
            assert real | {"message": real["message"].replace(foreign, MISSING)} == absent
        assert client.get("jobs")["items"] == client.get("dropped")["items"] == []
    api.operator.get(f"/api/v1/jobs/{job}", expect=404)
    assert owner.delete(f"jobs/{job}")["state"] == "cancelled"
    owner.get(f"principals/admin/grants/{grant}")
    owner.post(f"dropped/{dropped}/restore")


def test_an_idempotency_key_belongs_to_its_caller(api, tenant):
    other, key = api.operator.new_tenant(), {"Idempotency-Key": unique()}
    tenant.post("namespaces", {"name": "one", "properties": {"secret": "1"}}, headers=key)
    assert other.post("namespaces", {"name": "two"}, headers=key, expect=201)["properties"] == {}
    with_token(tenant, other.token).post("namespaces", {"name": "one"}, headers=key, expect=404)
    request = {"name": "one", "properties": {"secret": "1"}}
    tenant.new_principal("writer").post("namespaces", request, headers=key, expect=409)


def test_another_tenants_files_cannot_be_registered_or_built_upon(api, tenant):
    theirs = api.operator.new_tenant().new_table(ID).get()
    for location in (theirs["location"], theirs["metadata_location"], f"{theirs['location']}/absent.json"):
        tenant.post("namespaces/db/register", {"name": "t", "location": location}, expect=403)
    request = {"name": "t", "schema": ICEBERG_SCHEMA, "location": theirs["location"]}
    tenant.v1.post("namespaces/db/tables", request, expect=403)


def test_a_tenant_made_again_inherits_nothing(api):
    old = api.operator.new_tenant(properties={"plan": "gold"})
    old.new_table(ID, "t")
    old.new_table(ID, "gone").delete()
    job, before = old.table("t").post("query?wait=0", {}, expect=202)["id"], old.get()
    api.operator.delete(f"{old.base}?cascade=true")

    new = api.operator.new_tenant(old.name)
    assert (new.get()["properties"], names(new.get("principals"))) == ({}, ["admin"])
    assert new.get()["location"] != before["location"]
    assert [new.get(path)["items"] for path in ("namespaces/db/tables", "dropped", "jobs")] == [[], [], []]
    actions = [record["action"] for record in new.get("audit")["items"]]
    assert actions == ["namespace.create", "principal.create", "tenant.create"]
    new.get(f"jobs/{job}", expect=404)
    old.get(expect=401)


def test_a_namespace_made_again_has_no_grants_or_properties(tenant):
    tenant.post("namespaces", {"name": "n", "properties": {"owner": "a"}})
    guest = tenant.new_principal("none", "guest")
    tenant.post("principals/guest/grants", {"role": "writer", "namespace": "n"})
    tenant.delete("namespaces/n")
    assert tenant.post("namespaces", {"name": "n"})["properties"] == {}
    guest.get("namespaces/n", expect=404)
    assert tenant.get("principals/guest/grants")["items"] == []


def test_a_table_made_again_has_no_rows_folder_or_grants(tenant):
    append(table := tenant.new_table(ID, "t"), [1])
    guest, before = tenant.new_principal("none", "guest"), table.get()
    tenant.post("principals/guest/grants", {"role": "reader", "namespace": "db", "table": "t"})
    table.delete()
    after = tenant.new_table(ID, "t").get()
    assert after["location"] == f"{tenant.get()['location']}/{after['id']}" != before["location"]
    assert read_ids(table) == []
    guest.table("t").get(expect=404)


def test_a_principal_made_again_has_no_grants_and_not_the_old_secret(tenant):
    old = tenant.new_principal("none", "guest")
    tenant.post("principals/guest/grants", {"role": "reader", "namespace": "db"})
    tenant.delete("principals/guest")
    tenant.new_principal("none", "guest").get("namespaces/db", expect=404)
    old.get(expect=401)
