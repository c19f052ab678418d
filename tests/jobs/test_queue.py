"""The queue's rules, on each database, with the test in a worker's place."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest import mock

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from catalog_store.data.job_kinds import UPLOADS
from catalog_store.jobs.service import new_job
from catalog_store.jobs.store import jobs
from catalog_store.model.access import SYSTEM
from catalog_store.model.clock import DAY_MS, HOUR_MS, now_ms
from catalog_store.model.errors import InvalidInputError, UnavailableError
from catalog_store.model.records import JobState, Lane
from tests.support.client import SPARK_ONLY, Client
from tests.support.services import wait_for
from tests.support.tables import names


@pytest.fixture(params=["sqlite", "postgres"])
def site(request, new_api):
    """An API of its own, so that the queue holds only this test's jobs."""
    database = (
        {"LAKEWARD_DATABASE_URL": request.getfixturevalue("postgres").new_database()}
        if request.param == "postgres"
        else {}
    )
    return new_api({"LAKEWARD_THREADS": "8", **database})


@pytest.fixture
def queue(site):
    return site.catalog.job_queue


@pytest.fixture
def table(site):
    return site.operator.new_tenant().new_table({"id": "int64"})


@pytest.fixture
def staged(site):
    """A table whose uploads wait in a private table, however small they are."""
    return site.operator.new_tenant().new_table({"id": "int64"}, properties=SPARK_ONLY)


def write(table):
    return table.post("rows?wait=0", [{"id": 1}], expect=202)["id"]


def query(table):
    return table.post("query?wait=0", {}, expect=202)["id"]


def later(seconds):
    return mock.patch("time.time_ns", return_value=time.time_ns() + int(seconds * 1e9))


def as_job(table, claim):
    return Client(table.url, claim.token, f"/v1/{table.tenant.name}/namespaces/job/tables")


def set_property(value):
    return {"updates": [{"action": "set-properties", "updates": {"write.note": value}}]}


def test_an_unfinished_call_answers_202_with_where_to_ask_again(queue, table):
    response = table.send("POST", "rows?wait=0", json=[{"id": 1}])
    job = response.json()
    assert (response.status_code, job["kind"], job["state"], job["attempts"], job["error"]) == (
        202,
        "append",
        "queued",
        0,
        None,
    )
    assert response.headers["Location"] == f"{table.tenant.base}/jobs/{job['id']}/result"

    queue.fail(queue.claim(Lane.WRITE), InvalidInputError("No good.", field="id"), again=False)
    error = table.get(response.headers["Location"], expect=400)
    assert (error["message"], error["field"], error["job_id"]) == ("No good.", "id", job["id"])
    assert table.tenant.get(f"jobs/{job['id']}")["error"]["message"] == "No good."


def test_tenants_take_turns(site, queue, table):
    other = site.operator.new_tenant().new_table({"id": "int64"})
    busy, quiet = [query(table) for _ in range(4)], [query(other) for _ in range(2)]
    assert [queue.claim(Lane.QUERY).job.id for _ in range(6)] == [
        busy[0],
        quiet[0],
        busy[1],
        quiet[1],
        *busy[2:],
    ]


def test_a_tables_writes_run_one_at_a_time_in_order_and_hold_up_nothing_else(queue, table):
    first, second, elsewhere, read = (
        write(table),
        write(table),
        write(table.tenant.new_table({"id": "int64"})),
        query(table),
    )
    running = queue.claim(Lane.WRITE)
    assert (running.job.id, queue.claim(Lane.WRITE).job.id, queue.claim(Lane.WRITE)) == (
        first,
        elsewhere,
        None,
    )
    assert queue.claim(Lane.QUERY).job.id == read
    queue.succeed(running, {})
    assert queue.claim(Lane.WRITE).job.id == second


def test_racing_workers_never_get_the_same_job(queue, table):
    submitted = [query(table) for _ in range(12)]
    with ThreadPoolExecutor(6) as pool:
        claims = list(pool.map(lambda _: queue.claim(Lane.QUERY), range(120)))
    assert sorted(claim.job.id for claim in claims if claim) == sorted(submitted)


def test_a_worker_whose_lease_has_passed_can_do_nothing(queue, table):
    job_id = write(table)
    lapsed = queue.claim(Lane.WRITE)
    as_job(table, lapsed).get("target")
    with later(31):
        as_job(table, lapsed).post("target", set_property("late"), expect=401)
        assert not queue.renew(lapsed.lease, 0.5)
        queue.recover_lapsed()
    with later(33):
        current = queue.claim(Lane.WRITE)
        as_job(table, lapsed).get("target", expect=401)
        queue.succeed(lapsed, {})
        assert queue.renew(current.lease, 0.5)
    job = table.tenant.get(f"jobs/{job_id}")
    assert (job["state"], job["attempts"], job["progress"]) == ("running", 2, 0.5)


def test_a_job_commits_once_and_has_then_succeeded_whatever_becomes_of_its_worker(queue, table):
    job_id = write(table)
    worker = as_job(table, queue.claim(Lane.WRITE))
    worker.post("target", set_property("once"))
    worker.post("target", set_property("twice"), expect=403)
    table.tenant.delete(f"jobs/{job_id}", expect=409)
    with later(31):
        queue.recover_lapsed()
    assert table.tenant.get(f"jobs/{job_id}/result")["rows_written"] == 1
    assert table.get()["properties"]["write.note"] == "once"


def test_a_failure_that_may_pass_is_tried_three_times(queue, table):
    job_id = write(table)
    for attempt in range(3):
        with later(100 * attempt):
            queue.fail(queue.claim(Lane.WRITE), UnavailableError("Storage is down."), again=True)
            assert queue.claim(Lane.WRITE) is None
    assert table.tenant.get(f"jobs/{job_id}/result", expect=503)["retryable"] is True


def test_a_patient_job_counts_its_attempts_only_after_ten_minutes_of_outage(queue, table):
    job_id, states = write(table), []
    for seconds in (0, 100, 200, 300, 590, 610, 630, 650):
        # It has been queued for long already.
        with later(3600 + seconds):
            queue.fail(
                queue.claim(Lane.WRITE), UnavailableError("Storage is down."), again=True, patient=True
            )
        states.append(table.tenant.get(f"jobs/{job_id}")["state"])
    assert states == ["queued"] * 7 + ["failed"]


def test_a_job_that_stopping_workers_handed_back_has_all_its_attempts_left(queue, table):
    job_id = write(table)
    for _ in range(3):
        queue.release(queue.claim(Lane.WRITE))
    queue.fail(queue.claim(Lane.WRITE), UnavailableError("Spark stopped."), again=True)
    assert table.tenant.get(f"jobs/{job_id}")["state"] == "queued"


def test_a_jobs_token_reaches_only_its_own_tables(queue, staged):
    table = staged
    neighbour = table.tenant.new_table(
        {"id": "int64"}, properties={"owner": "me", "read.split.target-size": "9"}
    )
    write(table), query(neighbour)
    writer, reader = as_job(table, queue.claim(Lane.WRITE)), as_job(table, queue.claim(Lane.QUERY))
    assert writer.get("input")["metadata"]["snapshots"][0]["summary"]["total-records"] == "1"
    writer.get(neighbour.v1.base, expect=404)
    writer.get(neighbour.base, expect=403)
    reader.post("target", set_property("no"), expect=403)
    seen = reader.get("input")["metadata"]
    assert seen["location"] == neighbour.get()["location"]
    assert ("owner" in seen["properties"], seen["properties"]["read.split.target-size"]) == (False, "9")


def test_only_its_owner_or_an_admin_cancels_a_job(queue, table):
    job_id, path = write(table), "jobs/{}".format
    table.tenant.new_principal("writer").delete(path(job_id), expect=403)
    table.tenant.new_principal("none").get(path(job_id), expect=404)
    assert table.tenant.delete(path(job_id))["state"] == "cancelled"
    assert queue.claim(Lane.WRITE) is None
    assert [job["id"] for job in table.tenant.get("jobs?state=cancelled")["items"]] == [job_id]


def test_waiting_requests_cannot_take_all_the_threads(table):
    path = f"jobs/{query(table)}"

    def wait():
        return (
            Client(table.url, table.token, table.tenant.base)
            .send("GET", f"{path}/result?wait=600")
            .status_code
        )

    with ThreadPoolExecutor(5) as pool:
        calls = [pool.submit(wait) for _ in range(5)]
        wait_for(lambda: sum(call.done() for call in calls) == 3, "the calls past the cap to be answered")
        table.tenant.delete(path)
        assert sorted(call.result() for call in calls) == [202, 202, 202, 409, 409]


def test_uploads_results_and_old_jobs_are_cleaned_up(site, queue, staged):
    table = staged
    folder = site.folder / "data/warehouse" / table.tenant.get()["id"] / "_jobs"
    uploaded, asked, cleanup = write(table), query(table), site.catalog.cleanup
    with mock.patch.object(site.catalog.private_tables, "build", side_effect=RuntimeError("crash")):
        table.write([{"id": 1}], expect=500)
    cleanup.clean_jobs(now_ms())
    assert (len(list(folder.iterdir())), len(table.tenant.get("jobs")["items"])) == (2, 2)

    for lane in (Lane.QUERY, Lane.WRITE):
        queue.succeed(queue.claim(lane), {})
    cleanup.clean_jobs(now_ms())
    assert not (folder / uploaded).exists()
    cleanup.clean_jobs(now_ms() + HOUR_MS)
    assert "expired" in table.tenant.get(f"jobs/{asked}/result", expect=404)["message"]

    cleanup.expire(now_ms() + 8 * DAY_MS)
    cleanup.clean_jobs(now_ms() + 8 * DAY_MS)
    assert (list(folder.iterdir()), table.tenant.get("jobs")["items"]) == ([], [])


def test_one_tenants_broken_storage_holds_up_no_others_cleaning(site, queue, staged):
    table = staged
    broken, warehouse = site.operator.new_tenant().get()["id"], site.catalog.resources.warehouse
    with site.catalog.resources.database.write() as connection:
        for _ in range(1000):
            job = replace(
                new_job(SYSTEM, broken, "gone", UPLOADS["append"]), state=JobState.FAILED, finished_at=1
            )
            jobs.insert(connection, job, b"{}")
    upload = site.folder / "data/warehouse" / table.tenant.get()["id"] / "_jobs" / write(table)
    queue.succeed(queue.claim(Lane.WRITE), {})

    def store(tenant, location, working=warehouse.store):
        if tenant.id == broken:
            raise UnavailableError("The keys are revoked.")
        return working(tenant, location)

    assert upload.exists()
    with mock.patch.object(warehouse, "store", store):
        site.catalog.cleanup.clean_jobs(now_ms())
    assert not upload.exists()


def test_a_table_made_for_a_cancelled_upload_goes_unless_another_engine_has_written_to_it(site):
    tenant = site.operator.new_tenant()
    for name in ("unused", "used"):
        job = tenant.table(name).write([{"id": 1}], create=True, format="delta", wait=0, expect=202)
        tenant.delete(f"jobs/{job['id']}")
    write_deltalake(tenant.table("used").get()["location"], pa.table({"id": [7]}), mode="append")
    site.catalog.cleanup.clean_jobs(now_ms())
    assert (names(tenant.get("namespaces/db/tables")), names(tenant.get("dropped"))) == (["used"], ["unused"])
