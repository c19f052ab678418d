"""Maintenance beside other writers, and among failures."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from catalog_store.maintenance import store as maintenance
from catalog_store.maintenance.scheduler import AUTOMATIC_KINDS
from catalog_store.model.clock import DAY_MS, MINUTE_MS, now_ms
from catalog_store.model.location import Location
from tests.capture.senders import Sender, delete, insert, update
from tests.maintenance.rig import CONFLICT, FAULTS, LOST_ANSWER, OUTAGE, SPOILS_A_ROW
from tests.maintenance.tables import (
    COLUMNS,
    Writer,
    append_each,
    moment,
    read,
    read_ids,
    rows_of,
    snapshot_ids,
)
from tests.maintenance.vacuums import Folder
from tests.support.services import wait_for

pytestmark = pytest.mark.long

QUIET = MINUTE_MS + 1000


@pytest.fixture
def tenant(rig, table_format):
    return rig.operator.new_tenant(table_format=table_format)


def contents(table, snapshot_id=None):
    return sorted((row["id"], row["part"]) for row in read(table, snapshot_id))


class Interleaving:
    """Keeps what the table should hold, and what each snapshot held when it was new."""

    def __init__(self, rig, tenant, generator):
        self.rig, self.table, self.generator = rig, tenant.table("t"), generator
        self.sender, self.numbers = Sender(tenant, format=tenant.format), count(1)
        self.rows, self.captured, self.seen, self.tags = {}, set(), {}, {}
        self.moments, self.totals = [], Counter()

    def append(self):
        ids = [next(self.numbers) for _ in range(2)]
        self.table.write(rows_of(ids))
        self.rows |= dict.fromkeys(ids, "a")

    def change(self):
        known = sorted(self.captured & self.rows.keys())
        touched = self.generator.sample(known, min(2, len(known)))
        new = [next(self.numbers) for _ in range(3)]
        events = [insert(one, one, part="new") for one in new]
        self.rows |= dict.fromkeys(new, "new")
        self.captured.update(new)
        if touched:
            events += [
                update(next(self.numbers), touched[0], part="changed"),
                delete(next(self.numbers), touched[1]),
            ]
            self.rows[touched[0]] = "changed"
            del self.rows[touched[1]]
        self.sender.send(*events)
        while not self.table.tenant.post("/flush")["success"]:
            pass

    def tag(self):
        name = f"tag{next(self.numbers)}"
        self.table.send(
            "PUT", f"refs/{name}", json={"snapshot_id": self.generator.choice(snapshot_ids(self.table))}
        )
        self.tags = {
            ref["name"]: ref["snapshot_id"]
            for ref in self.table.get("refs")["items"]
            if ref["name"] != "main"
        }

    def roll_back(self):
        target = self.generator.choice([one for one in snapshot_ids(self.table) if self.seen[one]][-4:])
        answer = self.table.send("POST", "rollback", json={"snapshot_id": target, "force": True})
        if answer.ok or answer.json()["error"]["type"] == "CommitStateUnknownException":
            self.rows = dict(self.seen[target])

    def compact(self):
        clustering = {"strategy": "sort", "columns": ["part"]}
        request = self.generator.choice([{}, {"verify": True}, clustering]) | {"min_files": 2}
        self.totals["rewritten"] += self.table.post("compact", request)["files_rewritten"]

    def vacuum(self):
        self.rig.set_vacuum_time(self.generator.choice(self.moments[-3:]) + 7 * DAY_MS)
        self.totals["deleted"] += self.table.post("vacuum", {})["files_deleted"]

    def step(self, action, fault):
        if fault:
            self.rig.arm(fault)
        action()
        self.totals[fault] += bool(fault) and self.rig.disarm()
        assert contents(self.table) == sorted(self.rows.items()), (action.__name__, fault)
        for snapshot_id in snapshot_ids(self.table):
            if snapshot_id not in self.seen:
                self.seen[snapshot_id] = contents(self.table, snapshot_id)
        self.moments.append(moment())

    def check_retained_snapshots(self):
        retained, stored = snapshot_ids(self.table), Folder(self.rig, self.table).files()
        assert set(self.tags.values()) <= set(retained) < self.seen.keys()
        for snapshot_id in retained:
            assert contents(self.table, snapshot_id) == self.seen[snapshot_id]
            assert {
                str(Location.parse(file["path"])) for file in self.table.files(snapshot_id=snapshot_id)
            } <= stored


@pytest.mark.parametrize("table_format", ["iceberg"])
def test_after_a_short_interleaving_with_one_failure_of_each_kind_every_retained_snapshot_reads_as_it_did(
    rig, tenant
):
    run = Interleaving(rig, tenant, random.Random(6))
    tenant.put("maintenance", {"compaction": {"enabled": False}})
    for action, fault in [
        (run.change, None),
        (run.tag, None),
        (run.append, OUTAGE),
        (run.change, None),
        (run.compact, CONFLICT),
        (run.vacuum, None),
        (run.append, None),
        (run.roll_back, None),
        (run.append, None),
        (run.compact, LOST_ANSWER),
        (run.vacuum, None),
    ]:
        run.step(action, fault)

    run.check_retained_snapshots()
    assert min(run.totals[name] for name in ("rewritten", "deleted", *FAULTS)) >= 1, run.totals


@pytest.mark.exhaustive
def test_after_a_seeded_interleaving_with_failures_every_retained_snapshot_reads_as_it_did(rig, tenant):
    generator = random.Random(6)
    run = Interleaving(rig, tenant, generator)
    tenant.put("maintenance", {"compaction": {"enabled": False}})
    run.step(run.change, None)
    actions = [run.append, run.change, run.roll_back, run.compact, run.vacuum]
    actions += [run.tag] if tenant.format == "iceberg" else []
    # Each action meets each fault, and also none.
    steps = [(action, fault) for action in actions for fault in (*FAULTS, None)]
    for action, fault in [*generator.sample(steps, len(steps)), (run.vacuum, None)]:
        run.step(action, fault)

    run.check_retained_snapshots()
    assert min(run.totals[name] for name in ("rewritten", "deleted", *FAULTS)) >= 3, run.totals


def settle(rig):
    """Runs the scheduler as if each table had then been quiet, until it starts nothing more."""

    def is_idle():
        with rig.catalog.resources.database.read() as connection:
            return not maintenance.count_automatic_jobs(connection, AUTOMATIC_KINDS).total()

    for rounds in count(1):
        wait_for(is_idle, "the automatic jobs", seconds=600)
        rig.catalog.maintenance.scheduler.run(now_ms() + rounds * QUIET)
        if is_idle():
            return


@pytest.mark.exhaustive
def test_a_table_fed_500_small_batches_ends_with_at_most_20_files_and_nobody_asked(rig):
    tenant = rig.operator.new_tenant()
    table = tenant.new_table(COLUMNS)
    append_each(table, range(500))
    while_feeding = [job["kind"] for job in tenant.get("jobs")["items"]]
    settle(rig)

    jobs, health = tenant.get("jobs")["items"], table.get("health")
    assert health["data_files"] <= 20 and health["status"] == "healthy"
    assert read_ids(table) == list(range(500))
    assert "compact" in while_feeding
    assert {(job["submitted_by"], job["state"]) for job in jobs} == {("system", "succeeded")}


@pytest.mark.exhaustive
def test_a_table_under_constant_change_capture_is_compacted_and_no_flush_fails(rig, tenant):
    table, sender, numbers = tenant.table("t"), Sender(tenant, format=tenant.format), count(100)
    sender.flush(*(insert(n, n, part="first") for n in range(1, 50)))
    expected = dict.fromkeys(range(1, 50), "first")

    # A Delta mirror would rewrite the file of the row that changes, and so never have small files to join.
    has_delete_files = tenant.format == "iceberg"

    def compactions():
        return [job for job in tenant.get("jobs?state=succeeded")["items"] if job["kind"] == "compact"]

    def capture():
        """Until it has outlasted a compaction, each batch changing a row of the batch before."""
        earlier = 1
        while not compactions():
            new = next(numbers)
            assert new < 200, "no compaction came"
            changed = {earlier: "changed"} if has_delete_files else {}
            sender.flush(
                insert(new, new, part="new"), *(update(next(numbers), row, part="changed") for row in changed)
            )
            expected.update({new: "new", **changed})
            earlier = new

    with ThreadPoolExecutor(1) as pool:
        capturing = pool.submit(capture)
        # As if the table had waited its longest.
        wait_for(
            lambda: rig.catalog.maintenance.scheduler.run(now_ms() + QUIET) or capturing.done(),
            "it",
            seconds=900,
        )
        capturing.result()

    result = tenant.get(f"jobs/{compactions()[0]['id']}/result")
    assert (result["files_after"], result["delete_files_removed"] >= 2) == (1, has_delete_files)
    assert contents(table) == sorted(expected.items())
    flushes = [job for job in tenant.get("jobs")["items"] if job["kind"] == "capture"]
    assert {(job["state"], job["attempts"]) for job in flushes} == {("succeeded", 1)}


@pytest.mark.parametrize("table_format", ["iceberg", pytest.param("delta", marks=pytest.mark.exhaustive)])
def test_a_compaction_whose_checksum_differs_leaves_the_table_and_no_data_file(rig, tenant):
    table = tenant.new_table(COLUMNS, properties={SPOILS_A_ROW: "true"})
    append_each(table, range(1, 5))
    before, folder = table.get(), Folder(rig, table)
    files = folder.files()

    error = table.post("compact", {"verify": True}, expect=409)

    assert (error["type"], table.get(), read_ids(table)) == (
        "VerificationFailedException",
        before,
        [1, 2, 3, 4],
    )
    assert [path for path in folder.files() - files if path.endswith(".parquet")] == []


@pytest.mark.exhaustive
def test_a_compaction_commits_on_top_of_an_append_and_starts_over_after_a_delete(rig, tenant):
    table = tenant.new_table(COLUMNS)
    append_each(table, range(4))
    with rig.commit_held(table, "compact", {}) as job:
        append_each(table, [4])
    assert (table.get(f"{job}/result")["files_rewritten"], len(table.files())) == (4, 2)

    with rig.commit_held(table, "compact", {"strategy": "sort", "columns": ["id"]}) as job:
        Writer(table).delete("id = 1")
    assert table.get(f"{job}/result")["files_after"] == 1
    assert read_ids(table) == [0, 2, 3, 4]


@pytest.mark.exhaustive
def test_a_rollback_during_a_deduplication_is_not_undone_and_a_cancelled_one_changes_nothing(rig, tenant):
    table = tenant.new_table(COLUMNS)
    Writer(table).append(rows_of([1, 1, 2]))
    earlier = table.get()["snapshot_id"]
    append_each(table, [2, 3])
    with rig.commit_held(table, "deduplicate", {"primary_key": "id"}) as job:
        table.delete(job)
    assert table.get(f"{job}/result", expect=409)["type"] == "JobCancelledException"

    with rig.commit_held(table, "deduplicate", {"primary_key": "id", "keep": "last"}) as job:
        assert read_ids(table) == [1, 1, 2, 2, 3]
        table.post("rollback", {"snapshot_id": earlier})
    assert (table.get(f"{job}/result")["duplicates_removed"], read_ids(table)) == (1, [1, 2])
