"""Each shared job commits on its own, once, under its lease."""

import pickle
from dataclasses import replace

import pyarrow as pa
import pytest

from catalog_store.model.clock import now_ms
from catalog_store.model.errors import CommitStateUnknownError, UnavailableError
from catalog_store.model.records import Lane
from engine.shared_slots import SharedSlots
from tests.capture.senders import Sender, insert, metrics, update
from tests.sharing.tables import MERGE_ON_READ, by_id, in_pyiceberg, loaded, stored_files
from tests.storage.buckets import minio_storage
from tests.support.shared_jobs import AN_HOUR_MS, SharedJobs
from tests.support.tables import append, read_ids


def data_files(table):
    return {path for path in stored_files(table) if path.suffix == ".parquet"}


def test_a_write_starts_over_when_another_writer_commits_first(jobs, tenant):
    table = tenant.new_table({"id": "int64"})
    jobs.after_work = lambda: append(table, [1])

    result = jobs.write(table, [{"id": 2}]).json()

    assert (read_ids(table), result["retries"], len(data_files(table))) == ([1, 2], 1, 2)
    assert result["snapshot_id"] == table.snapshots()[0]["snapshot_id"]


def test_an_upsert_sees_a_row_that_was_deleted_while_its_task_ran(jobs, tenant):
    columns = {"id": "int64!", "a": "int64", "b": "int64"}
    table = tenant.new_table(columns, primary_key=["id"], properties=MERGE_ON_READ)
    jobs.write(table, [{"id": 1, "a": 1, "b": 1}, {"id": 2, "a": 2, "b": 2}])
    jobs.after_work = lambda: loaded(table).delete("id = 1")

    jobs.write(table, [{"id": 1, "a": 5}], mode="upsert")

    assert by_id(in_pyiceberg(table)) == by_id([{"id": 1, "a": 5, "b": None}, {"id": 2, "a": 2, "b": 2}])


@pytest.mark.parametrize(
    ("change", "status"), [("cancel", 409), ("read-only", 403), ("quota", 403), ("drop", 404)]
)
def test_a_commit_that_is_refused_leaves_no_row_and_no_file(sharing_api, jobs, tenant, change, status):
    table = tenant.new_table({"id": "int64"})
    before = stored_files(table)
    jobs.after_work = {
        "cancel": lambda: tenant.delete(f"jobs/{tenant.get('jobs')['items'][0]['id']}"),
        "read-only": lambda: sharing_api.operator.put(tenant.base, {"state": "read_only"}),
        "quota": lambda: sharing_api.operator.put(tenant.base, {"quota": {"max_bytes": 1}}),
        "drop": table.delete,
    }[change]

    assert jobs.write(table, [{"id": 1}]).status_code == status
    [metadata_file] = before
    assert {path for path in metadata_file.parents[1].rglob("*") if path.is_file()} == before


def test_a_commit_whose_answer_is_lost_keeps_its_files(sharing_api, jobs, tenant, monkeypatch):
    table = tenant.new_table({"id": "int64"})
    table.write([{"id": 1}], expect=202, wait=0)
    commit = sharing_api.catalog.commits.commit

    def unconfirmed(*arguments):
        commit(*arguments)
        raise CommitStateUnknownError("The connection broke.")

    monkeypatch.setattr(sharing_api.catalog.commits, "commit", unconfirmed)
    jobs.run_next()

    assert in_pyiceberg(table) == [{"id": 1}]


def test_a_job_that_is_handed_back_keeps_its_turn_at_its_table(jobs, tenant):
    table = tenant.new_table({"id": "int64"})
    first, second = (table.write([{"id": n}], expect=202, wait=0)["id"] for n in (1, 2))

    jobs.queue.unshare(jobs.claim())

    assert jobs.claim() is None
    alone = jobs.queue.claim(Lane.WRITE)
    assert (alone.job.id, alone.job.shared_bytes) == (first, None)
    assert jobs.catalog.private_tables.small_input(first).column(0).to_pylist() == [1]
    jobs.queue.succeed(alone, {})
    assert jobs.claim().job.id == second


def test_tenants_take_turns_and_none_takes_every_slot(new_tenant, sharing_api):
    busy, limited, quiet = new_tenant(), new_tenant(quota={"max_running_jobs": 1}), new_tenant()
    for tenant, tables in ((busy, 5), (limited, 2), (quiet, 1)):
        for _ in range(tables):
            tenant.new_table({"id": "int64"}).write([{"id": 1}], expect=202, wait=0)
    slots = SharedSlots(sharing_api.catalog.job_queue, 12, ["append"])

    claims = list(iter(slots.claim, None))

    assert [claim.tenant.name for claim in claims] == [t.name for t in (busy, limited, quiet, busy, busy)]
    slots.release(claims[0])
    assert slots.claim().tenant.name == busy.name


def test_one_tenants_large_jobs_do_not_fill_the_memory_that_all_share(new_tenant, sharing_api, monkeypatch):
    monkeypatch.setattr("engine.shared_slots._HELD_BYTES", 4000)
    large, small = new_tenant(), new_tenant()
    for tenant, rows in (*[(large, 200)] * 4, (small, 1)):
        tenant.new_table({"id": "int64"}).write([{"id": 1}] * rows, expect=202, wait=0)
    slots = SharedSlots(sharing_api.catalog.job_queue, 64, ["append"])

    assert [claim.tenant.name for claim in iter(slots.claim, None)] == [large.name, small.name]


def test_the_wait_from_acknowledgement_to_commit_is_counted(sharing_api, jobs, tenant):
    before = metrics(sharing_api)
    sender = Sender(tenant)
    tenant.new_table({"id": "int64!", "v": "int64"}, "t", primary_key=["id"])
    sender.send(insert(1, 1, v=1), update(2, 1, v=2), insert(3, 2, v="not a number"))
    assert tenant.get("/status")["lagSeconds"] > 0

    jobs.flush()

    counted = {name: value - before[name] for name, value in metrics(sharing_api).items()}
    buckets = [counted[f'commit_lag_seconds_bucket{{le="{bound}"}}'] for bound in ("3600.0", "+Inf")]
    assert (counted["commit_lag_seconds_count"], buckets, counted["refused_events_total"]) == (2, [2, 2], 1)
    assert counted["commit_lag_seconds_sum"] > 0
    assert tenant.get("/status")["lagSeconds"] == 0


def test_a_small_table_is_compacted_in_a_shared_job(sharing_api, jobs, tenant):
    sender, table = Sender(tenant), tenant.table("t")
    for turn in range(12):
        sender.send(insert(3 * turn + 1, turn, v=0), insert(3 * turn + 2, 100 + turn, v=0))
        sender.send(update(3 * turn + 3, turn // 2, v=turn))
        jobs.flush()
    before = in_pyiceberg(table)

    sharing_api.catalog.maintenance.scheduler.run(now_ms() + AN_HOUR_MS)
    job = jobs.run_next()

    result = tenant.get(f"jobs/{job.id}/result")
    assert (job.kind, result["files_before"], result["files_after"], result["rows"]) == ("compact", 12, 1, 24)
    assert (result["delete_files_removed"], table.get("health")["delete_files"]) == (9, 0)
    assert table.snapshots()[0]["operation"] == "replace"
    assert by_id(in_pyiceberg(table)) == by_id(before)


def test_manifests_that_an_engine_left_are_merged_in_a_shared_job(sharing_api, jobs, tenant, monkeypatch):
    monkeypatch.setattr("catalog_store.catalog.formats.iceberg.maintenance._MANY_MANIFESTS", 3)
    table = tenant.new_table({"id": "int64"})
    iceberg = loaded(table)
    for number in range(4):
        iceberg.append(pa.table({"id": [number]}))

    sharing_api.catalog.maintenance.scheduler.run(now_ms() + AN_HOUR_MS)

    assert jobs.run_next().kind == "checkpoint"
    iceberg.refresh()
    assert len(iceberg.current_snapshot().manifests(iceberg.io)) == 1
    assert sorted(row["id"] for row in in_pyiceberg(table)) == [0, 1, 2, 3]


@pytest.mark.parametrize("access", ["vend", "sign"])
def test_a_task_cannot_use_one_tables_keys_for_anothers_files(new_api, minio, access):
    api = new_api()
    api.catalog.storage_access._url = api.url
    jobs = SharedJobs(api)
    tenant = api.operator.new_tenant(storage=minio_storage(minio, access=access))
    own, other = tenant.new_table({"id": "int64"}), tenant.new_table({"id": "int64"})
    works = []
    jobs.before_work = works.append
    jobs.write(other, [{"id": 1}])
    [theirs] = other.files()
    checked = []

    def try_keys(work):
        assert minio.secret_key.encode() not in pickle.dumps(work)
        # As if the task's own check on paths were not there.
        files = replace(work.grant, locations=works[0].grant.locations).open(300)
        with pytest.raises(UnavailableError, match="AccessDenied|403"):
            files.read(theirs["path"])
        with pytest.raises(UnavailableError, match="AccessDenied|403"):
            files.store.write(files.locations[0] / "data/planted.parquet", b"")
        checked.append(work)

    jobs.before_work = try_keys
    assert jobs.write(own, [{"id": 2}]).ok
    assert (len(checked), len(own.files()), len(other.files())) == (1, 1, 1)
