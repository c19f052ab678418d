"""Jobs that a later release has queued, as during a rolling upgrade."""

import pytest
import sqlalchemy as sa

from catalog_store.jobs.store import jobs
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.records import JobState, Lane
from tests.support.jobs import queue_stored, running_housekeeper


@pytest.fixture(params=["sqlite", "postgres"])
def site(request, new_api):
    is_postgres = request.param == "postgres"
    return new_api(
        {"LAKEWARD_DATABASE_URL": request.getfixturevalue("postgres").new_database()} if is_postgres else {}
    )


def submit(table, action="rows", body=({"id": 1},)):
    return table.post(f"{action}?wait=0", body, expect=202)["id"]


def test_it_stays_queued_and_holds_back_only_the_later_writes_to_its_table(site):
    queue = site.catalog.job_queue
    tenant = site.operator.new_tenant()
    table = tenant.new_table({"id": "int64"})
    earlier = submit(table)
    unknown = [queue_stored(site, table, "later", lane) for lane in (Lane.WRITE, Lane.QUERY)]
    later = submit(table)
    elsewhere = submit(tenant.new_table({"id": "int64"}))
    query = submit(table, "query", {})

    for lane, job_id in [(Lane.WRITE, earlier), (Lane.WRITE, elsewhere), (Lane.QUERY, query)]:
        claim = queue.claim(lane)
        assert claim.job.id == job_id
        queue.succeed(claim, {})
    assert [queue.claim(lane) for lane in Lane] == [None] * len(Lane)

    with running_housekeeper(site):
        assert table.post("vacuum", {})["snapshots_expired"] == 0
    assert [tenant.get(f"jobs/{job_id}")["attempts"] for job_id in unknown] == [0, 0]

    queue.succeed(queue.claim(Lane.WRITE, ["later"]), {})
    assert queue.claim(Lane.WRITE).job.id == later


def test_it_can_be_listed_shown_and_cancelled_in_any_lane(site):
    table = site.operator.new_tenant().new_table({"id": "int64"})
    tenant = table.tenant
    unknown = [queue_stored(site, table, "later", lane) for lane in (Lane.WRITE, "another")]
    write = submit(table)
    assert [job["kind"] for job in tenant.get("jobs")["items"]] == ["append", "later", "later"]
    for job_id in unknown:
        assert tenant.get(f"jobs/{job_id}/result?wait=0", expect=202)["state"] == "queued"
        assert tenant.delete(f"jobs/{job_id}")["state"] == "cancelled"
        assert tenant.get(f"jobs/{job_id}/result", expect=409)["message"] == "The job was cancelled."
    assert site.catalog.job_queue.claim(Lane.WRITE).job.id == write


def test_its_error_is_shown_and_its_result_is_kept_for_a_server_that_knows_it(site):
    table = site.operator.new_tenant().new_table({"id": "int64"})
    queue = site.catalog.job_queue
    failed, succeeded = (queue_stored(site, table, "later", "another") for _ in range(2))
    queue.fail(queue.claim("another", ["later"]), InvalidInputError("No good."), again=False)
    queue.succeed(queue.claim("another", ["later"]), {"rows_written": 1})
    site.catalog.cleanup.clean_jobs(now_ms())

    assert table.tenant.get(f"jobs/{failed}/result", expect=400)["message"] == "No good."
    assert "its kind, later" in table.tenant.get(f"jobs/{succeeded}/result", expect=503)["message"]
    with site.catalog.resources.database.read() as connection:
        job = jobs.find(connection, table.tenant.get()["id"], succeeded)
    assert (job.state, job.cleaned) == (JobState.SUCCEEDED, False)


def test_a_poll_does_not_visit_every_tenant_that_has_only_such_jobs(site):
    statements = []
    sa.event.listen(site.catalog.resources.database.engine, "before_execute", lambda *_: statements.append(1))

    def statements_after_adding(tenants):
        for _ in range(tenants):
            queue_stored(site, site.operator.new_tenant().new_table({"id": "int64"}), "later", Lane.WRITE)
        statements.clear()
        assert site.catalog.job_queue.claim(Lane.WRITE) is None
        return len(statements)

    assert 0 < statements_after_adding(1) == statements_after_adding(3)
