"""What a tenant may leave waiting for a worker: uploads within `max_bytes`, and a bounded number of jobs."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyiceberg.exceptions import ForbiddenError

from catalog_store.data.job_kinds import QUERY
from catalog_store.jobs.service import enqueue, new_job
from catalog_store.model.access import SYSTEM
from catalog_store.model.records import Lane
from tests.support.tables import ID, append, files_in, names, store_of

TEXT = {"text": "string"}


def noise(size):
    """One row that does not compress, and takes a little over `size` bytes."""
    return [{"text": random.Random(size).randbytes(size // 2).hex()}]


@pytest.fixture(params=["sqlite", "postgres"])
def own_api(request, new_api):
    environment = {"LAKEWARD_MAX_QUEUED_JOBS": "3"}
    if request.param == "postgres":
        environment["LAKEWARD_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    return new_api(environment)


def staged_files(api, tenant):
    return files_in(store_of(api), f"{tenant.get()['location']}/_jobs")


def refusal(table, status, path, body, **parameters):
    """Return the error of a call that must not be queued. With no worker, a 202 could be followed for ever."""
    response = table.send("POST", path, json=body, params={"wait": 0, **parameters})
    assert response.status_code == status, response.text
    return response.json()["error"]


def at_once(count, client, path, body):
    with ThreadPoolExecutor(count) as pool:
        responses = list(pool.map(lambda _: client.send("POST", path, json=body), range(count)))
    return sorted(response.status_code for response in responses)


def test_an_upload_larger_than_the_quota_is_not_staged_and_makes_no_table(own_api):
    tenant = own_api.operator.new_tenant(quota={"max_bytes": 1000})
    table = tenant.new_table(TEXT)

    for target, options in [
        (table, {}),
        (table, {"mode": "overwrite"}),
        (tenant.table("n"), {"create": True}),
    ]:
        error = refusal(target, 403, "rows", noise(20_000), **options)
        assert (error["type"], error["field"]) == ("QuotaExceededException", "quota.max_bytes")

    assert staged_files(own_api, tenant) == []
    assert names(tenant.get("namespaces/db/tables")) == [table.name]


def test_queued_uploads_share_the_quota_until_they_are_cancelled(own_api):
    tenant = own_api.operator.new_tenant(quota={"max_bytes": 50_000})
    table = tenant.new_table(TEXT)

    assert at_once(5, table, "rows?wait=0", noise(20_000)) == [202] * 2 + [403] * 3
    assert "in queued uploads" in refusal(table, 403, "rows", noise(20_000))["message"]

    for job in tenant.get("jobs")["items"]:
        tenant.delete(f"jobs/{job['id']}")
    assert staged_files(own_api, tenant) == []
    table.write(noise(40_000), expect=202, wait=0)


def test_an_engine_cannot_take_the_room_of_a_queued_upload(new_api):
    tenant = new_api().operator.new_tenant(quota={"max_bytes": 25_000})
    tenant.new_table(TEXT).write(noise(20_000), expect=202, wait=0)

    with pytest.raises(ForbiddenError, match="in queued uploads"):
        append(tenant.new_table(ID), range(0, 4_000_000, 1000))


def test_a_full_tenant_can_still_overwrite_a_table_with_less(new_api):
    api = new_api()
    table = api.operator.new_tenant().new_table(ID)
    append(table, range(1000))
    api.operator.put(table.tenant.base, {"quota": {"max_bytes": 1}})

    table.write([{"id": 1}], mode="overwrite", expect=202, wait=0)


def test_a_full_queue_refuses_its_own_tenant_and_lane_until_a_job_starts(own_api):
    table = own_api.operator.new_tenant().new_table(ID)
    append(table, [1])
    assert at_once(6, table, "rows?wait=0", [{"id": 1}]) == [202] * 3 + [429] * 3
    assert at_once(6, table, "query?wait=0", {}) == [202] * 3 + [429] * 3
    for path, body in [("rows/delete", {"filter": {"id": 1}}), ("compact", {}), ("rows", [{"id": 1}])]:
        response = table.send("POST", f"{path}?wait=0", json=body, headers={"Idempotency-Key": path})
        error = response.json()["error"]
        assert (error["code"], error["type"], error["retryable"]) == (429, "QueueFullException", True)
        assert response.headers["Retry-After"] == "5"
    vacuums = at_once(4, table, "vacuum?wait=0", {})
    assert 429 in vacuums
    table.tenant.table("n").write([{"id": 1}], create=True, expect=429, wait=0)
    table.tenant.table("n").get(expect=404)

    own_api.catalog.job_queue.claim(Lane.WRITE)

    table.post("rows?wait=0", [{"id": 1}], headers={"Idempotency-Key": "rows"}, expect=202)
    own_api.operator.new_tenant().new_table(ID).write([{"id": 1}], expect=202, wait=0)


def test_a_queue_holds_a_thousand_jobs_by_default(new_api):
    api = new_api()
    table = api.operator.new_tenant().new_table(ID)
    tenant = api.catalog.authentication.authenticate(table.token, table.tenant.name).tenant
    with api.catalog.resources.database.write() as connection:
        for _ in range(999):
            enqueue(connection, new_job(SYSTEM, tenant.id, "table", QUERY), {})

    table.post("query?wait=0", {}, expect=202)
    refusal(table, 429, "query", {})
