"""Dropped tables, views and tenants. Each test ends with nothing dropped that the next could purge."""

from datetime import datetime

import pytest

from catalog_store.model.clock import DAY_MS, now_ms, to_ms
from catalog_store.model.location import Location
from tests.support.tables import (
    ICEBERG_SCHEMA,
    ID,
    append,
    files_in,
    names,
    outside_folder,
    read_ids,
    run_purges,
    store_of,
    table_at,
    view_request,
)


@pytest.fixture
def api(own_api):
    yield own_api
    after_days(own_api, 8)


@pytest.fixture
def store(api):
    return store_of(api)


def after_days(api, days):
    api.catalog.cleanup.expire(now_ms() + int(days * DAY_MS))
    return run_purges(api)


def filled(table, ids=(1, 2)):
    append(table, ids)
    return table.get()


def purge_now(api, client, path):
    job = client.send("DELETE", path, params={"wait": 0})
    assert job.status_code == 202, job.text
    run_purges(api)
    return client.finish(job).json()["files_deleted"]


def test_a_dropped_table_comes_back_with_its_rows_history_and_grants(api, tenant):
    table, guest = tenant.new_table(ID, "t"), tenant.new_principal("none", "guest")
    before = filled(table)
    tenant.post("principals/guest/grants", {"role": "reader", "namespace": "db", "table": "t"})
    table.v1.delete("?purgeRequested=true")
    tenant.delete("namespaces/db")
    [dropped] = tenant.get("dropped")["items"]
    assert tenant.get(f"dropped/{before['id']}") == dropped
    assert [dropped[key] for key in ("namespace", "name", "kind", "purge")] == ["db", "t", "table", True]
    assert guest.get("/api/v1/me")["grants"] == []

    assert after_days(api, 6.9) == []
    tenant.post(f"dropped/{before['id']}/restore", expect=200)
    assert table.get() | {"updated_at": None} == before | {"updated_at": None}
    assert after_days(api, 8) == []
    assert read_ids(guest.table("t")) == [1, 2]
    tenant.post(f"dropped/{before['id']}/restore", expect=404)


def test_the_name_is_free_at_once_so_a_restore_may_need_another(tenant):
    old = filled(table := tenant.new_table(ID, "t"))
    table.delete()
    append(tenant.new_table(ID, "t"), [3])
    assert tenant.post(f"dropped/{old['id']}/restore", expect=409)["type"] == "AlreadyExistsException"
    tenant.post(f"dropped/{old['id']}/restore", {"namespace": "old", "name": "u"})
    assert (read_ids(table), read_ids(tenant.table("u", "old"))) == ([3], [1, 2])


def test_a_dropped_view_comes_back(tenant):
    created = tenant.v1.post("namespaces/db/views", view_request("v"))
    tenant.v1.delete("namespaces/db/views/v")
    [dropped] = tenant.get("dropped")["items"]
    assert dropped["kind"] == "view"
    tenant.post(f"dropped/{dropped['id']}/restore")
    assert tenant.v1.get("namespaces/db/views/v")["metadata"] == created["metadata"]


def test_after_seven_days_only_what_was_asked_for_is_purged(api, tenant, store):
    root = tenant.get()["location"]
    doomed, kept, neighbour = (table_at(tenant, f"{root}/{name}") for name in ("t", "t2", "t-3"))
    protected = table_at(tenant, f"{root}/u", **{"gc.enabled": "false"})
    for table in (doomed, kept, protected):
        append(table, [1])
    before, doomed_id = files_in(store, root), doomed.get()["id"]
    for table, purge in ((kept, False), (protected, True), (doomed, True)):
        table.delete(f"?purge={purge}")
    dropped = tenant.get(f"dropped/{doomed_id}")
    start, end = (to_ms(datetime.fromisoformat(dropped[key])) for key in ("dropped_at", "restorable_until"))
    assert end - start == 7 * DAY_MS

    api.catalog.cleanup.expire(end - 1)
    assert True not in run_purges(api)
    assert files_in(store, root) == before
    api.catalog.cleanup.expire(end)
    assert run_purges(api).count(True) == 1
    assert files_in(store, root) == [file for file in before if not file.startswith(f"{root}/t/")] != before
    assert (tenant.get("dropped")["items"], read_ids(neighbour)) == ([], [])


def test_a_purge_can_be_asked_for_now_and_then_nothing_takes_the_table_back(api, tenant, store):
    before = filled(table := tenant.new_table(ID))
    table.delete()
    path = f"dropped/{before['id']}"
    job = tenant.delete(f"{path}?wait=0", expect=202)
    assert tenant.delete(f"{path}?wait=0", expect=202)["id"] == job["id"]
    assert "is being purged" in tenant.post(f"{path}/restore", expect=409)["message"]
    tenant.post("namespaces/db/register", {"name": "t", "location": before["location"]}, expect=403)
    assert run_purges(api) == [True]
    assert tenant.get(f"jobs/{job['id']}/result") == {"files_deleted": True}
    assert files_in(store, before["location"]) == []
    tenant.get(path, expect=404)


@pytest.mark.parametrize("fate", ["live", "dropped", "forgotten", "unregistered"])
def test_a_purge_spares_a_successor_in_the_same_folder(api, tenant, store, fate):
    old = (table := tenant.new_table(ID)).get()
    table.delete("?purge=true")
    new = filled(successor := table_at(tenant, f"{old['location']}/inner"))
    files = files_in(store, new["location"])
    assert "now belongs to" in tenant.post(f"dropped/{old['id']}/restore", expect=409)["message"]
    if fate == "unregistered":
        successor.v1.post("unregister")
    elif fate != "live":
        successor.delete()
    if fate == "forgotten":
        assert purge_now(api, tenant, f"dropped/{new['id']}?purge=false") is False
    assert purge_now(api, tenant, f"dropped/{old['id']}") is False
    assert files_in(store, new["location"]) == files


def test_two_tables_that_were_both_dropped_with_purge_leave_their_folder_empty(api, tenant, store):
    folder = f"{tenant.get()['location']}/t"
    for _ in range(2):
        table_at(tenant, folder).delete("?purge=true")
    assert after_days(api, 7) == [False, True]
    assert files_in(store, folder) == []


def test_registering_a_dropped_tables_files_takes_them_over_and_cancels_the_purge(api, tenant):
    old = filled(table := tenant.new_table(ID))
    table.delete("?purge=true")
    tenant.post("namespaces/db/register", {"name": "again", "location": old["metadata_location"]})
    assert (tenant.get("dropped")["items"], after_days(api, 8)) == ([], [])
    assert read_ids(tenant.table("again")) == [1, 2]


def test_an_abandoned_staged_table_loses_only_a_folder_that_was_made_for_it(api, tenant, store):
    root = tenant.get()["location"]
    for name, location in (("default", None), ("chosen", f"{root}/chosen")):
        request = {"name": name, "schema": ICEBERG_SCHEMA, "location": location, "stage-create": True}
        folder = tenant.v1.post("namespaces/db/tables", request)["metadata"]["location"]
        store.write(Location.parse(f"{folder}/part.parquet"), b"rows")
    assert (after_days(api, 6.9), sorted(after_days(api, 7))) == ([], [False, True])
    assert files_in(store, root) == [f"{root}/chosen/part.parquet"]


@pytest.mark.parametrize("suffix", [".parquet", ".avro"])
def test_a_table_whose_files_are_gone_is_not_restored(tenant, store, suffix):
    old = filled(table := tenant.new_table(ID))
    table.files()
    table.delete()
    store.delete(Location.parse(file) for file in files_in(store, old["location"]) if file.endswith(suffix))
    error = tenant.post(f"dropped/{old['id']}/restore", expect=409)
    assert (error["type"], suffix in error["message"]) == ("DamagedTableException", True)
    table.get(expect=404)


def test_a_dropped_tenant_comes_back_with_its_tables_and_principals(api, tenant):
    append(table := tenant.new_table(ID, "t"), [1, 2])
    before, job = tenant.get(), table.post("query?wait=0", {}, expect=202)
    api.operator.delete(f"{tenant.base}?cascade=true&purge=true")
    path = f"/api/v1/dropped/{before['id']}"
    assert api.operator.get("/api/v1/dropped")["items"] == [api.operator.get(path)]
    assert after_days(api, 6.9) == []
    assert api.operator.post(f"{path}/restore") == before
    assert (after_days(api, 8), read_ids(table)) == ([], [1, 2])
    assert tenant.get(f"jobs/{job['id']}")["state"] == "cancelled"


def test_a_tenant_whose_name_was_taken_comes_back_under_another(api, tenant):
    path = f"/api/v1/dropped/{tenant.get()['id']}/restore"
    api.operator.delete(tenant.base)
    api.operator.put(tenant.base, expect=201)
    assert api.operator.post(path, expect=409)["field"] == "name"
    for name in ("", "Upper", "fleet"):
        assert api.operator.post(path, {"name": name}, expect=400)["field"] == "name"
    api.operator.post(path, {"name": f"{tenant.name}-old"})
    assert names(tenant.get(f"{tenant.base}-old/namespaces")) == ["db"]
    tenant.get(expect=404)


def test_purging_a_tenant_deletes_its_tables_and_nothing_else(api, store):
    allowed = outside_folder(api)
    tenant = api.operator.new_tenant(allowed_locations=[allowed])
    before, protected = tenant.get(), tenant.new_table(ID, properties={"gc.enabled": "false"}).get()
    append(tenant.new_table(ID), [1])
    table_at(tenant, f"{allowed}/t")
    store.write(Location.parse(f"{allowed}/source.csv"), b"id")
    table_at(tenant, f"{allowed}/reused").delete("?purge=true")
    table_at(tenant, f"{allowed}/reused").v1.post("unregister")
    handed_over = files_in(store, f"{allowed}/reused")
    api.operator.delete(f"{tenant.base}?cascade=true&purge=true")
    append(successor := api.operator.new_tenant(tenant.name).new_table(ID), [3])

    assert after_days(api, 7) == [True]
    assert files_in(store, before["location"]) == [protected["metadata_location"]]
    assert files_in(store, allowed) == [*handed_over, f"{allowed}/source.csv"]
    assert read_ids(successor) == [3]
    api.operator.get(f"/api/v1/dropped/{before['id']}", expect=404)
    api.operator.put(successor.tenant.base, {"allowed_locations": [allowed]})


def test_a_tenant_dropped_without_purge_loses_only_the_tables_dropped_with_it(api, tenant, store):
    root, kept = tenant.get()["location"], tenant.new_table(ID).get()
    tenant.new_table(ID).delete("?purge=true")
    api.operator.delete(f"{tenant.base}?cascade=true")
    assert after_days(api, 7) == [True]
    assert files_in(store, root) == [kept["metadata_location"]]


def test_a_tenant_can_be_purged_now_even_with_a_refusal_yet_to_be_logged(api, tenant, store):
    before = tenant.get()
    tenant.new_table(ID)
    tenant.get("/metrics", expect=403)
    api.operator.delete(f"{tenant.base}?cascade=true")
    assert purge_now(api, api.operator, f"/api/v1/dropped/{before['id']}") is True
    assert files_in(store, before["location"]) == []
    log = api.operator.get(f"/api/v1/audit?target={tenant.name}")["items"]
    assert [record["action"] for record in log] == ["tenant.purge", "job.submit", "tenant.drop"]


def test_a_purge_spares_the_files_of_a_table_that_was_unregistered_there(api, store):
    tenant = api.operator.new_tenant(allowed_locations=[folder := outside_folder(api)])
    filled(first := table_at(tenant, f"{folder}/t"))
    first.v1.post("unregister")
    before = files_in(store, folder)
    table_at(tenant, f"{folder}/t").delete("?purge=true")
    assert after_days(api, 8) == [False]
    assert set(files_in(store, folder)) > set(before)
