"""What one tenant's jobs must not take from the others on a worker."""

import os
import time
from unittest import mock

import pytest
import sqlalchemy as sa

from catalog_store.db.schema import jobs
from catalog_store.model.records import Lane
from engine.context import JobContext
from tests.support.services import wait_for


@pytest.fixture
def table(small_worker):
    table = small_worker.api.operator.new_tenant().new_table({"id": "int64", "text": "string"})
    table.write([{"id": n, "text": f"p{n}@example.com"} for n in range(19)])
    return table


@pytest.mark.long
def test_a_harmless_pattern_leaves_spark_running(small_worker, table):
    jvm = small_worker.jvm()
    request = {"filter": {"text": {"$regex": "17@"}}, "select": ["id"]}
    # On a busy machine even this query may pass the time limit.
    found = wait_for(lambda: table.send("POST", "query", json=request).json().get("rows"), "an answer")
    assert found == [{"id": 17}]
    # The worker looks for a runaway after five seconds, and another job would rename the idle threads.
    time.sleep(7)
    assert table.count() == 19
    assert small_worker.jvm() == jvm


@pytest.mark.exhaustive
def test_a_pattern_that_runs_away_outside_a_task_does_not_hold_the_worker(small_worker):
    tenant = small_worker.api.operator.new_tenant(table_format="delta")
    table = tenant.new_table({"id": "int64", "text": "string"}, partition_by=["text"])
    table.write([{"id": 1, "text": "a" * 40}])
    stuck = small_worker.jvm()
    table.ids()
    assert (
        table.query(filter={"text": {"$regex": r"^((a*)*\2)*b"}}, expect=400)["type"] == "JobTimeoutException"
    )
    stuck.wait(60)
    assert table.ids() == [1]


@pytest.mark.parametrize(("before", "after"), [(5, 5), (3600, 60), (None, 60)])
def test_a_pattern_only_shortens_a_jobs_time_limit(new_api, before, after):
    api = new_api()
    api.operator.new_tenant().new_table({"text": "string"}).post("query?wait=0", {}, expect=202)
    context = JobContext(api.catalog, mock.Mock(), mock.Mock(), api.catalog.job_queue.claim(Lane.QUERY))
    context.time_limit = before
    context.bind_filter({"text": {"$regex": "a+"}}, context.open_table().schema().columns)
    assert context.time_limit == after


@pytest.mark.long
def test_a_lease_is_renewed_while_the_jvm_answers_nothing(small_worker, table):
    lease_ends = set()

    def was_renewed_twice():
        with small_worker.api.catalog.resources.database.read() as connection:
            running = sa.select(jobs.c.due_at).where(jobs.c.id == job_id, jobs.c.state == "running")
            lease_ends.update(connection.scalars(running))
        return len(lease_ends) > 2

    jvm = small_worker.jvm()
    jvm.suspend()
    try:
        job_id = table.post("rows?wait=0", [{"id": 19}], expect=202)["id"]
        wait_for(was_renewed_twice, "the lease to be renewed", seconds=25)
    finally:
        jvm.resume()
    assert table.tenant.get(f"jobs/{job_id}/result")["rows_written"] == 1


@pytest.mark.long
def test_the_jvm_has_none_of_the_workers_secrets(small_worker):
    inherited = small_worker.jvm().environ()
    assert [name for name, value in inherited.items() if value == small_worker.secret] == []
    assert inherited["JAVA_TOOL_OPTIONS"] == os.environ["JAVA_TOOL_OPTIONS"]
