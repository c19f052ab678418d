"""Which job fails when the JVM that they share runs out of memory, or dies."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from catalog_store.formats.iceberg import trimmed
from catalog_store.model.errors import CommitStateUnknownError
from tests.support.client import SPARK_ONLY
from tests.support.services import wait_for

pytestmark = pytest.mark.long

# A writer sets aside a page's bytes as it opens.
HUGE_PAGES = {"write.parquet.page-size-bytes": str(2**30)}


def new_table(small_worker, **properties):
    tenant = small_worker.api.operator.new_tenant()
    return tenant.new_table({"id": "int64"}, properties=SPARK_ONLY | properties)


def attempts(table):
    return [job["attempts"] for job in table.tenant.get("jobs")["items"]]


def test_a_job_that_once_meets_a_full_heap_succeeds(small_worker, monkeypatch):
    table = new_table(small_worker)
    for_worker = trimmed.for_worker

    def too_large_at_first(document, settings):
        shown = for_worker(document, settings)
        return shown | {"properties": shown["properties"] | HUGE_PAGES} if attempts(table) == [1] else shown

    monkeypatch.setattr(trimmed, "for_worker", too_large_at_first)
    table.write([{"id": 1}])
    assert attempts(table) == [2]
    assert table.ids() == [1]


def test_a_job_that_runs_out_of_memory_alone_is_blamed(small_worker):
    table = new_table(small_worker, **HUGE_PAGES)
    assert "ran out of memory" in table.write([{"id": 1}], expect=413)["message"]
    assert attempts(table) == [2]


@pytest.mark.exhaustive
def test_appends_succeed_while_another_tenant_fills_the_heap(small_worker):
    bystander = new_table(small_worker)
    columns = {f"c{n}": "int64" for n in range(300)}
    # Each column's filter takes 4 MiB, so the heap fills bit by bit.
    filters = {f"write.parquet.bloom-filter-enabled.column.{name}": "true" for name in columns}
    filters["write.parquet.bloom-filter-max-bytes"] = str(4 * 2**20)
    hog = small_worker.api.operator.new_tenant().new_table(columns, properties=filters)
    appended = []
    with ThreadPoolExecutor(1) as pool:
        hogging = pool.submit(lambda: [hog.write([{"c0": 1}], expect=413) for _ in range(3)])
        while not hogging.done():
            bystander.write([{"id": len(appended)}])
            appended.append(len(appended))
    assert len(hogging.result()) == 3
    assert bystander.ids() == appended


@pytest.mark.exhaustive
def test_only_the_job_that_keeps_killing_the_jvm_fails(small_worker, monkeypatch):
    killer = new_table(small_worker)
    bystander = new_table(small_worker)
    catalog = small_worker.api.catalog.iceberg
    commit_tables = catalog.commit_tables
    both_queued = Event()

    def is_killer_running():
        return bool(killer.tenant.get("jobs?state=running")["items"])

    def commit(scope, requests):
        both_queued.wait(60)
        if scope.tenant.name == killer.tenant.name:
            small_worker.jvm().kill()
        elif is_killer_running() and attempts(bystander) == [1]:
            wait_for(lambda: not is_killer_running(), "the JVM to die")
        else:
            return commit_tables(scope, requests)
        raise CommitStateUnknownError("Never stored.")

    monkeypatch.setattr(catalog, "commit_tables", commit)
    job_ids = [table.post("rows?wait=0", [{"id": 1}], expect=202)["id"] for table in (killer, bystander)]
    wait_for(lambda: attempts(killer) == attempts(bystander) == [1], "both jobs to start")
    both_queued.set()
    assert "Spark stopped" in killer.tenant.get(f"jobs/{job_ids[0]}/result", expect=503)["message"]
    assert bystander.tenant.get(f"jobs/{job_ids[1]}/result")["rows_written"] == 1
    # The attempt that they shared counts against neither.
    assert attempts(killer) == [4]
    assert attempts(bystander) == [2]
