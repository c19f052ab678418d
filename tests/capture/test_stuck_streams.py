"""No event stops a stream, and a backlog that waits leaves room for the others. The tests play the worker."""

import errno

import pytest

from catalog_store.model.errors import (
    ForbiddenError,
    InvalidInputError,
    LakewardError,
    QuotaExceededError,
    SparkStoppedError,
)
from engine.spark.failures import explain
from tests.capture.senders import Sender, insert
from tests.capture.worker import buffered


@pytest.fixture
def tenant(new_tenant):
    tenant = new_tenant()
    tenant.new_table({"id": "int64"}, "t")
    return tenant


def flush_all(tenant, worker, poisoned, error):
    """Fails each flush that has a poisoned event. Returns the result, the events that went in, and the jobs."""
    waiting = tenant.send("POST", "/flush?wait=0")
    applied, jobs = [], 0
    while claim := worker.claim():
        jobs += 1
        sequences = [event.sequence for part in worker.read(claim)[1] for event in part.events]
        if poisoned.isdisjoint(sequences):
            worker.finish(claim)
            applied += sequences
        else:
            worker.fail(claim, error)
    return tenant.finish(waiting).json(), applied, jobs


def letters(tenant):
    return {
        one["event"]["sequence"]: one["reason"]
        for one in tenant.get("cdc/dead-letters?page_size=1000")["items"]
    }


@pytest.mark.parametrize("poisoned", [{0}, {99}, {17, 18, 60}], ids=["first", "last", "several"])
def test_a_failing_flush_is_narrowed_down_to_the_events_at_fault(tenant, worker, poisoned):
    sender = Sender(tenant)
    for start in (0, 30, 31):
        sender.send(*(insert(n, n) for n in range(start, {0: 30, 30: 31, 31: 100}[start])))
    result, applied, _ = flush_all(tenant, worker, poisoned, LakewardError("The job failed in Spark."))

    assert applied == [n for n in range(100) if n not in poisoned]
    assert letters(tenant) == dict.fromkeys(
        poisoned, "A flush of this event alone failed. The job failed in Spark."
    )
    assert (result["success"], result["eventsFlushed"], result["deadLetters"]) == (
        True,
        len(applied),
        len(poisoned),
    )
    status = tenant.get("/status")
    assert (status["state"], status["buffer"]["totalSizeBytes"]) == ("idle", 0)


def test_a_backlog_in_which_every_event_fails_drains_in_few_jobs(tenant, worker):
    Sender(tenant).send(*(insert(n, n) for n in range(500)))
    result, _, jobs = flush_all(tenant, worker, set(range(500)), InvalidInputError("It does not fit."))
    assert (result["deadLetters"], len(letters(tenant)), buffered(tenant)) == (500, 500, 0)
    assert jobs < 25


def test_an_event_that_brings_spark_down_is_found_too(tenant, worker):
    Sender(tenant).send(*(insert(n, n) for n in range(4)))
    _, applied, _ = flush_all(tenant, worker, {2}, SparkStoppedError("Spark stopped while it ran this job."))
    assert (applied, list(letters(tenant))) == ([0, 1, 3], [2])


@pytest.mark.parametrize(
    "error",
    [QuotaExceededError("It is over its quota."), explain(OSError(errno.ENOSPC, "No space left on device"))],
    ids=["quota", "full disk"],
)
def test_a_lack_of_room_makes_no_dead_letter_and_the_flush_is_tried_again_soon(tenant, worker, error):
    tenant.put("cdc/settings", {"flush_seconds": 86_400})
    Sender(tenant).send(insert(1, 1))
    result, _, jobs = flush_all(tenant, worker, {1}, error)
    assert (result["success"], jobs, letters(tenant)) == (False, 1, {})
    assert worker.claim(seconds_later=30).job.kind == "capture"


def test_a_stuck_table_leaves_room_for_others_and_an_admin_can_move_its_backlog(tenant, worker):
    sender = Sender(tenant)
    sender.send(insert(1, 1, text="x" * 1_040_000))
    worker.fail(worker.claim())
    sender.send(insert(2, 2, text="x" * 10_000), expect=429)
    sender.send(insert(3, 3, table="healthy", text="x" * 10_000))

    claims = [worker.claim(seconds_later=60), worker.claim()]
    [running] = [claim for claim in claims if worker.read(claim)[0].table.name == "t"]
    worker.stage(running)
    assert tenant.post("cdc/dead-letters/take-backlog", {"namespace": "db", "table": "t"}) == {"moved": 1}
    with pytest.raises(ForbiddenError):
        worker.capture.flushes.finish(running.scope)
    assert (list(letters(tenant)), buffered(tenant)) == ([1], 1)
    sender.send(insert(2, 2, text="x" * 10_000))


def test_a_first_flush_names_no_table_and_a_cancelled_one_says_what_it_leaves(tenant, worker):
    Sender(tenant).send(insert(1, 1, table="new"))
    request = tenant.post("/flush?wait=0", expect=202)
    first = worker.claim().job.id
    assert tenant.get(f"jobs/{first}")["table_id"] is None
    assert "stays in its tables" in tenant.delete(f"jobs/{request['id']}")["error"]["message"]
    assert "stay in the buffer" in tenant.delete(f"jobs/{first}")["error"]["message"]


def test_a_stream_follows_a_renamed_table_for_whoever_may_write_to_that(tenant, worker):
    table_id = tenant.table("t").get()["id"]
    writer = tenant.new_principal("none", "one")
    tenant.post("principals/one/grants", {"role": "writer", "namespace": "db"})
    sender = Sender(tenant)

    def flushed_to(sequence):
        sender.send(insert(sequence, 1))
        worker.finish(claim := worker.claim(seconds_later=60))
        return claim.job.entry_id

    assert flushed_to(1) == table_id
    tenant.post("namespaces", {"name": "private"})
    tenant.table("t").patch("", {"namespace": "private", "name": "renamed"})
    assert flushed_to(2) == table_id
    Sender(writer, "b").send(insert(1, 1), expect=403)
    assert flushed_to(3) == table_id
    successor = tenant.new_table({"id": "int64"}, "t").get()["id"]
    assert flushed_to(4) == successor


def test_a_moved_tables_dead_letters_leave_the_reach_of_its_old_namespace(tenant, worker):
    writer = tenant.new_principal("none", "one")
    tenant.post("principals/one/grants", {"role": "writer", "namespace": "db"})
    Sender(tenant).send(insert(1, 1))
    worker.finish(worker.claim(seconds_later=60), refused=[0])
    [letter] = writer.get("cdc/dead-letters?namespace=db")["items"]
    tenant.post("namespaces", {"name": "private"})
    tenant.table("t").patch("", {"namespace": "private"})

    assert writer.get("cdc/dead-letters?namespace=db")["items"] == []
    assert writer.post("cdc/dead-letters/replay", {"namespace": "db"})["replayed"] == 0
    for path in ("cdc/dead-letters?namespace=db", f"cdc/dead-letters/{letter['id']}"):
        assert writer.send("DELETE", path).status_code == 404
    assert list(letters(tenant)) == [1]
