"""Limits on tables and bytes, through both APIs."""

from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from pyiceberg.exceptions import ForbiddenError

from tests.support.tables import ICEBERG_SCHEMA, ID, ID_COLUMNS, append, read_ids, view_request

NO_LIMITS = dict.fromkeys(("max_tables", "max_bytes", "requests_per_second", "max_running_jobs"))


def limit(api, tenant, **quota):
    return api.operator.put(tenant.base, {"quota": quota})["quota"]


def used(tenant):
    return tenant.get("usage")["size_bytes"]


def snapshot_updates(table, size, operation="append", ref="main", **summary):
    """A commit that says that the table now has `size` bytes."""
    metadata = table.v1.get()["metadata"]
    number = metadata["last-sequence-number"] + 1
    snapshot = {
        "snapshot-id": number,
        "sequence-number": number,
        "timestamp-ms": metadata["last-updated-ms"],
        "manifest-list": f"{metadata['location']}/metadata/{number}.avro",
        "summary": {"operation": operation, "total-files-size": str(size)}
        | {k.replace("_", "-"): str(v) for k, v in summary.items()},
    }
    head = (
        [{"action": "set-snapshot-ref", "ref-name": ref, "type": "branch", "snapshot-id": number}]
        if ref
        else []
    )
    return {"requirements": [], "updates": [{"action": "add-snapshot", "snapshot": snapshot}, *head]}


def grow(table, size, *arguments, expect=200, **summary):
    return table.v1.post("", snapshot_updates(table, size, *arguments, **summary), expect=expect)


def test_a_limit_that_is_omitted_stays_and_null_lifts_it(api):
    tenant = api.operator.new_tenant(quota={"max_tables": 3, "max_bytes": 2**62})
    assert limit(api, tenant, max_tables=None, max_running_jobs=2) == NO_LIMITS | {
        "max_bytes": 2**62,
        "max_running_jobs": 2,
    }
    for bad in ({"max_tables": -1}, {"max_bytes": 1.5}, {"max_running_jobs": 0}, {"requests_per_second": 0}):
        assert (
            api.operator.put(tenant.base, {"quota": bad}, expect=400)["field"] == f"quota.{next(iter(bad))}"
        )
    tenant.put("", {"quota": None}, expect=403)
    assert api.operator.put(tenant.base, {"quota": None})["quota"] == NO_LIMITS


def test_no_way_of_getting_a_table_passes_max_tables(local_api):
    tenant = local_api.operator.new_tenant()
    file = tenant.new_table(ID).v1.post("unregister")["metadata-location"]
    tenant.new_table(ID).delete()
    staged = tenant.pyiceberg().create_table_transaction("db.staged", pa.schema({"id": pa.int64()}))
    last = tenant.new_table(ID)
    limit(local_api, tenant, max_tables=1)
    undrop = f"dropped/{tenant.get('dropped')['items'][0]['id']}/restore"

    for client, path, body in [
        (tenant, "namespaces/db/tables", {"name": "n", "columns": ID_COLUMNS}),
        (tenant, "namespaces/db/tables/n/rows?create=true", [{"id": 1}]),
        (tenant, "namespaces/db/register", {"name": "n", "location": file}),
        (tenant, undrop, {}),
        (tenant.v1, "namespaces/db/tables", {"name": "n", "schema": ICEBERG_SCHEMA}),
        (tenant.v1, "namespaces/db/tables", {"name": "n", "schema": ICEBERG_SCHEMA, "stage-create": True}),
        (tenant.v1, "namespaces/db/register", {"name": "n", "metadata-location": file}),
    ]:
        error = client.post(path, body, expect=403)
        assert (error["type"], error["field"]) == ("QuotaExceededException", "quota.max_tables"), path
    with pytest.raises(ForbiddenError, match="over its quota of 1"):
        staged.commit_transaction()

    tenant.v1.post("namespaces/db/views", view_request("v"))
    last.delete()
    tenant.post(undrop)


def test_concurrent_creates_and_commits_take_no_more_than_the_room(api):
    tenant = api.operator.new_tenant(quota={"max_tables": 6, "max_bytes": 250})

    def status(request):
        return tenant.v1.send("POST", request[0], json=request[1]).status_code

    with ThreadPoolExecutor(10) as pool:
        creates = [("namespaces/db/tables", {"name": f"t{n}", "schema": ICEBERG_SCHEMA}) for n in range(10)]
        assert sorted(pool.map(status, creates)) == [200] * 6 + [403] * 4
        tables = [tenant.table(one["name"]) for one in tenant.get("namespaces/db/tables")["items"]]
        commits = [(table.v1.base, snapshot_updates(table, 100)) for table in tables]
        assert sorted(pool.map(status, commits)) == [200] * 2 + [403] * 4
    assert used(tenant) == 200


def test_over_max_bytes_an_engine_can_read_and_delete_but_not_add(api):
    tenant = api.operator.new_tenant()
    append(table := tenant.new_table(ID), [1, 2, 3])
    limit(api, tenant, max_bytes=used(tenant) - 100)

    with pytest.raises(ForbiddenError, match="over its quota"):
        append(table, [4])
    assert table.write([{"id": 4}], expect=403, wait=0)["field"] == "quota.max_bytes"
    tenant.pyiceberg().load_table(("db", table.name)).delete("id = 2")
    table.patch("schema", {"add": [{"name": "more", "type": "date"}]})
    assert read_ids(table) == [1, 3]
    table.delete()
    assert used(tenant) == 0


def test_growth_is_refused_only_when_it_brings_new_rows(local_api):
    tenant = local_api.operator.new_tenant(quota={"max_bytes": 100})
    grow(table := tenant.new_table(ID), 100)
    grow(table, 101, expect=403)
    sizes = {"added_files_size": 120, "removed_files_size": 100}
    grow(table, 120, "overwrite", added_records=5, deleted_records=5, expect=403, **sizes)
    grow(
        table,
        999,
        "overwrite",
        added_records=4,
        deleted_records=5,
        expect=403,
        **sizes | {"added_files_size": 999},
    )
    grow(table, 120, "overwrite", added_records=4, deleted_records=5, **sizes)
    grow(table, 130, "delete")
    grow(table, 140, "replace")
    larger = table.get()["snapshot_id"]
    grow(table, 110, "overwrite")
    table.post("rollback", {"snapshot_id": larger})
    assert used(tenant) == 140


def test_branches_and_staged_snapshots_are_no_way_around(local_api):
    tenant = local_api.operator.new_tenant()
    append(table := tenant.new_table(ID), [1])
    size = used(tenant)
    limit(local_api, tenant, max_bytes=2 * size + size // 2)
    table.put("refs/work", {"type": "branch"})
    loaded, rows = (
        tenant.pyiceberg().load_table(("db", table.name)),
        pa.table({"id": pa.array([2], pa.int64())}),
    )
    loaded.append(rows, branch="work")
    assert (used(tenant), table.get()["size_bytes"]) == (2 * size, size)
    with pytest.raises(ForbiddenError):
        loaded.append(rows, branch="work")
    table.post("rollback", {"ref": "work"})
    assert used(tenant) == table.get()["size_bytes"] == 2 * size

    staged = grow(table, 3 * size, ref=None)["metadata"]["snapshots"][-1]["snapshot-id"]
    publish = {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": staged}
    table.v1.post("", {"requirements": [], "updates": [publish]}, expect=403)


def test_a_transaction_is_judged_as_a_whole(local_api):
    tenant = local_api.operator.new_tenant(quota={"max_bytes": 100})
    source, target = tenant.new_table(ID), tenant.new_table(ID)
    grow(source, 100)
    changes = [
        {"identifier": {"namespace": ["db"], "name": table.name}, **snapshot_updates(table, *change)}
        for table, change in ((target, (90,)), (source, (10, "delete")))
    ]
    tenant.v1.post("transactions/commit", {"table-changes": changes[:1]}, expect=403)
    tenant.v1.post("transactions/commit", {"table-changes": changes})
    assert used(tenant) == 100


def test_a_writer_that_states_no_total_is_measured_by_its_manifests(local_api):
    tenant = local_api.operator.new_tenant()
    append(table := tenant.new_table(ID), [1])
    size, request = used(tenant), snapshot_updates(table, 0)
    manifests = table.v1.get()["metadata"]["snapshots"][0]["manifest-list"]
    request["updates"][0]["snapshot"] |= {"summary": {"operation": "append"}, "manifest-list": manifests}
    table.v1.post("", request)
    assert used(tenant) == size > 0


def test_undrop_and_register_bring_their_bytes(local_api):
    tenant = local_api.operator.new_tenant()
    for name in ("dropped", "forgotten"):
        append(tenant.new_table(ID, name), [1])
    tenant.table("dropped").delete()
    file = tenant.table("forgotten").v1.post("unregister")["metadata-location"]
    limit(local_api, tenant, max_bytes=10)
    undrop = tenant.post(f"dropped/{tenant.get('dropped')['items'][0]['id']}/restore", expect=403)
    register = tenant.post("namespaces/db/register", {"name": "n", "location": file}, expect=403)
    assert undrop["field"] == register["field"] == "quota.max_bytes"
