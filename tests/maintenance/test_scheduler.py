"""When the scheduler starts a job. These tests do the worker's part, at times of their own choice."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from catalog_store.capture.model.tables import MADE_PROPERTY
from catalog_store.db.schema import workers
from catalog_store.formats.iceberg.table import IcebergTable
from catalog_store.jobs.store import jobs
from catalog_store.jobs.store.job_turns import Ring
from catalog_store.maintenance import store as maintenance
from catalog_store.model.clock import DAY_MS, HOUR_MS, MINUTE_MS, now_ms
from catalog_store.model.errors import LakewardError
from catalog_store.model.records import Lane
from tests.maintenance.tables import COLUMNS, append_each, loaded, read_ids, snapshot_ids
from tests.maintenance.vacuums import Folder, run_vacuum

QUIET = MINUTE_MS + 1000


@pytest.fixture
def no_sharing(monkeypatch):
    monkeypatch.setattr(IcebergTable, "takes_arrow_writes", lambda _: False)


def started(api, later):
    """The kinds of job that are waiting once the scheduler has run, so much later."""
    api.catalog.maintenance.scheduler.run(now_ms() + later)
    return [job["kind"] for job in api.tenant.get("jobs?state=queued")["items"]]


def unfinished(api):
    """The `shared_bytes` of each unfinished job, by its table's id."""
    with api.catalog.resources.database.read() as connection:
        found = jobs.unfinished_in(connection, api.tenant.get()["id"])
    return {job.entry_id: job.shared_bytes for job in found}


def crowded(api, table_format="iceberg", **compaction):
    table = api.tenant.new_table(COLUMNS, format=table_format)
    table.put("maintenance", {"compaction": {"min_files": 3, **compaction}})
    # The look that the new policy has earned.
    started(api, 0)
    append_each(table, range(3))
    return table


def test_a_crowded_table_is_compacted_once_it_is_quiet_and_one_with_a_few_files_never(any_api, table_format):
    append_each(any_api.tenant.new_table(COLUMNS, format=table_format), range(3))
    table, before = crowded(any_api, table_format), now_ms()
    append_each(table, [3])
    table.get()

    assert started(any_api, before - now_ms() + MINUTE_MS - 1000) == []
    assert started(any_api, QUIET) == started(any_api, DAY_MS) == ["compact"]
    [job] = table.get("health")["automatic_jobs"]
    assert (job["table_id"], job["submitted_by"]) == (table.get()["id"], "system")


@pytest.mark.parametrize(
    "setting", [{"BUSY_COMMITS": "3"}, {"MAX_WAIT_SECONDS": "0.001"}], ids=["busy", "waited"]
)
def test_a_table_that_is_never_quiet_gets_its_turn(new_api, setting):
    api = new_api({f"LAKEWARD_MAINTENANCE_{name}": value for name, value in setting.items()})
    api.tenant = api.operator.new_tenant()
    crowded(api)
    assert started(api, 1) == ["compact"]


def test_the_scheduler_can_be_turned_off(new_api):
    api = new_api({"LAKEWARD_MAINTENANCE_JOBS": "0"})
    api.tenant = api.operator.new_tenant()
    crowded(api)
    assert started(api, DAY_MS) == []


def test_idle_tables_cost_one_indexed_query_however_many_they_are(new_api):
    api = new_api()
    api.tenant, database, statements = api.operator.new_tenant(), api.catalog.resources.database, []
    for _ in range(20):
        append_each(api.tenant.new_table(COLUMNS), [1])
    started(api, QUIET)
    sa.event.listen(database.engine, "before_cursor_execute", lambda *call: statements.append(call[2:4]))

    api.catalog.maintenance.scheduler.run(now_ms() + 365 * DAY_MS)

    [(statement, values)] = statements
    with database.read() as connection:
        [step] = connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", values)
        assert maintenance.count_due(connection, now=2**62) == 0
    assert "USING INDEX ix_table_maintenance_due_at" in step.detail


def test_of_several_workers_one_starts_the_job(any_api):
    workers = [f"worker{n}" for n in range(6)]
    crowded(any_api)
    for worker in workers:
        any_api.catalog.job_queue.announce(worker)
    with ThreadPoolExecutor(len(workers)) as pool:
        list(
            pool.map(
                any_api.catalog.maintenance.scheduler.run, [now_ms() + QUIET + n * HOUR_MS for n in range(6)]
            )
        )
    for worker in workers:
        any_api.catalog.job_queue.retire(worker)
    assert started(any_api, 0) == ["compact"]


def test_tables_take_turns_so_that_a_slot_stays_free_for_writes(any_api, no_sharing):
    api = any_api
    crowded(api), crowded(api)
    queue = api.catalog.job_queue
    assert started(api, QUIET) == ["compact"]
    first = queue.claim(Lane.WRITE)
    assert started(api, QUIET) == []
    queue.succeed(first, {})
    assert started(api, QUIET) == ["compact"]
    second = queue.claim(Lane.WRITE)
    queue.succeed(second, {})
    # Neither job changed its table, and asking again would not either.
    assert (first.job.entry_id != second.job.entry_id, started(api, DAY_MS)) == (True, [])


def test_a_job_that_failed_is_tried_again_after_an_hour_and_health_shows_it(api):
    table = crowded(api)
    started(api, QUIET)
    api.catalog.job_queue.fail(
        api.catalog.job_queue.claim(Lane.WRITE), LakewardError("It broke."), again=False
    )
    assert table.get("health")["automatic_jobs"][0]["error"]["message"] == "It broke."
    assert started(api, 30 * MINUTE_MS) == []
    assert started(api, HOUR_MS + 2 * QUIET) == ["compact"]


def test_a_damaged_table_does_not_hold_up_the_next(api):
    damaged = crowded(api)
    Folder(api, damaged).remove(loaded(damaged).current_snapshot().manifest_list)
    sound = crowded(api)
    started(api, QUIET)
    assert [job["table_id"] for job in api.tenant.get("jobs")["items"]] == [sound.get()["id"]]


def test_a_change_of_policy_reaches_idle_tables(any_api):
    any_api.tenant.put("maintenance", {"compaction": {"enabled": False}})
    crowded(any_api)
    assert started(any_api, QUIET) == []
    any_api.tenant.put("maintenance", {})
    assert started(any_api, 0) == ["compact"]


def test_a_read_only_tenant_and_a_dropped_table_wait(api):
    crowded(api).delete()
    crowded(api)
    api.operator.put(api.tenant.base, {"state": "read_only"})
    assert started(api, QUIET) == []
    api.operator.put(api.tenant.base, {"state": "active"})
    assert started(api, DAY_MS + 2 * QUIET) == ["compact"]


def test_only_a_captured_tables_history_expires_after_a_week_with_no_further_commit(api, table_format):
    own = api.tenant.new_table(COLUMNS, format=table_format)
    captured = api.tenant.new_table(COLUMNS, format=table_format, properties={MADE_PROPERTY: "true"})
    for table in (own, captured):
        append_each(table, [1, 2])
    history = snapshot_ids(own)
    assert [started(api, day * DAY_MS + QUIET) for day in range(8)] == [[]] * 7 + [["vacuum"]]

    run_vacuum(api, api.catalog.job_queue.claim(Lane.QUERY), now_ms() + 7 * DAY_MS + QUIET)

    assert (len(snapshot_ids(captured)), read_ids(captured), snapshot_ids(own)) == (1, [1, 2], history)
    assert started(api, 100 * DAY_MS) == []


def test_many_commits_earn_a_checkpoint(api):
    table = api.tenant.new_table(COLUMNS)
    for n in range(199):
        table.patch("", {"properties": {"n": str(n)}})
    assert [advice["action"] for advice in table.get("health")["advice"]] == started(api, 0) == ["checkpoint"]


def test_a_job_that_cannot_start_gives_up_its_place(api, monkeypatch, no_sharing):
    crowded(api), crowded(api)
    assert started(api, QUIET) == ["compact"]
    monkeypatch.setattr("catalog_store.maintenance.scheduler._STUCK_MS", -1000)
    assert started(api, QUIET) == ["compact"] * 2


def test_a_delta_table_that_spark_writes_in_a_bucket_is_compacted_only_if_it_says_so(any_api):
    table = any_api.tenant.new_table(COLUMNS, format="delta")
    entry = b'{"commitInfo": {"engineInfo": "Apache-Spark/4.1.0 Delta-Lake/4.4.0"}}\n'
    assert table.get("maintenance")["compaction"]["enabled"]
    Folder(any_api, table).put(f"_delta_log/{1:020}.json", entry)
    assert table.get("maintenance")["compaction"]["enabled"] == table.get()["location"].startswith("file:")
    assert table.put("maintenance", {"compaction": {"enabled": True}})["compaction"]["enabled"]


def test_small_compactions_share_a_job_and_pass_tables_that_wait_for_a_write_slot(any_api):
    sorted_ones = [crowded(any_api, strategy="sort", columns=["id"]) for _ in range(2)]
    small = [crowded(any_api), crowded(any_api)]

    started(any_api, QUIET)

    sizes = {table.get()["id"]: table.get("health")["size_bytes"] for table in small}
    assert unfinished(any_api) == {sorted_ones[0].get()["id"]: None, **sizes}


def test_a_large_compaction_takes_a_write_slot(api, monkeypatch):
    table = crowded(api)
    size = table.get("health")["size_bytes"]
    monkeypatch.setattr("catalog_store.maintenance.scheduler._SMALL_BYTES", size - 1)
    started(api, QUIET)
    assert list(unfinished(api).values()) == [None]


def test_shared_jobs_have_their_own_bound(new_api):
    api = new_api({"LAKEWARD_MAINTENANCE_SHARED_JOBS": "2"})
    api.tenant = api.operator.new_tenant()
    for _ in range(4):
        crowded(api)
    assert started(api, QUIET) == ["compact"] * 2
    queue = api.catalog.job_queue
    queue.succeed(queue.claim(Lane.WRITE), {})
    assert started(api, QUIET) == ["compact"] * 2


def test_shared_jobs_that_need_a_write_slot_after_all_do_not_pile_up(new_api):
    api = new_api({"LAKEWARD_MAINTENANCE_SHARED_JOBS": "2"})
    api.tenant = api.operator.new_tenant()
    for _ in range(5):
        crowded(api)
    queue = api.catalog.job_queue
    for _ in range(3):
        started(api, QUIET)
        while claim := queue.claim_from(Ring(Lane.WRITE, is_shared=True), ["compact"]):
            queue.unshare(claim)
    assert list(unfinished(api).values()) == [None] * 3


def test_a_lone_snapshot_that_no_ref_names_expires(api):
    table = api.tenant.new_table(COLUMNS, properties={MADE_PROPERTY: "true"})
    append_each(table, [1])
    table.v1.post(
        "", {"requirements": [], "updates": [{"action": "remove-snapshot-ref", "ref-name": "main"}]}
    )
    assert started(api, 8 * DAY_MS) == ["vacuum"]


def test_nothing_is_shared_while_no_worker_can_run_it(api):
    crowded(api), crowded(api)
    api.catalog.job_queue.announce("old cluster")
    with api.catalog.resources.database.write() as connection:
        connection.execute(sa.update(workers).values(lacks_python=True))
    started(api, QUIET)
    api.catalog.job_queue.retire("old cluster")
    assert list(unfinished(api).values()) == [None]


def test_a_checkpoint_shares_a_job(api, monkeypatch):
    monkeypatch.setattr("catalog_store.catalog.formats.iceberg.maintenance._MANY_COMMITS", 1)
    append_each(api.tenant.new_table(COLUMNS), [1])
    assert started(api, QUIET) == ["checkpoint"]
    assert list(unfinished(api).values()) == [4096]


def captured(api):
    table = api.tenant.new_table(COLUMNS, properties={MADE_PROPERTY: "true"})
    append_each(table, [1, 2])
    return table


def test_vacuums_follow_one_another(any_api):
    tables = [captured(any_api) for _ in range(3)]
    for _ in tables:
        assert started(any_api, 8 * DAY_MS) == ["vacuum"]
        run_vacuum(any_api, any_api.catalog.job_queue.claim(Lane.QUERY), now_ms() + 8 * DAY_MS)
    assert [len(snapshot_ids(table)) for table in tables] == [1, 1, 1]


def test_a_table_that_waits_for_a_vacuum_is_still_compacted(api):
    api.tenant.put("maintenance", {"compaction": {"min_files": 3}})
    captured(api)
    waiting = captured(api)
    assert started(api, 8 * DAY_MS) == ["vacuum"]
    append_each(waiting, [3])
    assert sorted(started(api, 8 * DAY_MS)) == ["compact", "vacuum"]


def test_a_table_with_a_commit_every_minute_is_looked_at_once_in_ten(api, monkeypatch):
    table = api.tenant.new_table(COLUMNS)
    clock = [now_ms()]
    for module in ("catalog.commits", "maintenance.scheduler"):
        monkeypatch.setattr(f"catalog_store.{module}.now_ms", lambda: clock[0])
    looks = []
    take_due = maintenance.take_due
    monkeypatch.setattr(maintenance, "take_due", lambda *a, **k: looks.append(clock[0]) or take_due(*a, **k))

    for minute in range(35):
        clock[0] += 63_000
        api.catalog.maintenance.scheduler.run(clock[0])
        table.patch("", {"properties": {"minute": str(minute)}})

    assert len(looks) == 3
    # Once the commits stop, it does not wait for the rest of the ten minutes.
    api.catalog.maintenance.scheduler.run(clock[0] + 3 * MINUTE_MS)
    assert len(looks) == 4
