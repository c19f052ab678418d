"""When flushes start, what they take and retire, and what is remembered. The tests play the worker."""

import pytest

from catalog_store.capture.model.ordering import SourceProgress
from catalog_store.model.clock import DAY_MS, HOUR_MS, now_ms
from catalog_store.model.errors import ForbiddenError
from tests.capture.senders import Sender, batch, insert, metrics
from tests.capture.worker import Worker, buffered


@pytest.fixture
def tenant(new_tenant):
    return new_tenant()


def test_a_table_is_due_by_its_events_or_its_age_as_the_tenant_has_set(tenant, worker):
    settings = tenant.put("cdc/settings", {"flush_events": 3, "flush_seconds": 3600})
    assert settings == {"flush_events": 3, "flush_mb": 32, "flush_seconds": 3600, "row_group_mb": 128} | {
        "compression": "zstd",
        "date_format": None,
        "decimal": ".",
        "overrides": {"flush_events": 3, "flush_seconds": 3600},
    }
    sender = Sender(tenant)
    sender.send(insert(1, 1), insert(2, 2), insert(3, 3, table="u"))
    assert worker.claim(seconds_later=1800) is None
    sender.send(insert(4, 4))
    assert worker.read(worker.claim())[0].table.name == "t"
    assert worker.claim() is None
    assert tenant.put("cdc/settings", {})["flush_seconds"] == 60
    assert worker.read(worker.claim(seconds_later=60))[0].table.name == "u"


def test_a_flush_is_due_at_its_size_and_takes_little_more(new_api):
    api = new_api({"LAKEWARD_CAPTURE_FLUSH_MB": "1", "LAKEWARD_CAPTURE_FLUSH_SECONDS": "3600"})
    sender, worker = Sender(api.operator.new_tenant()), Worker(api)
    sender.send(insert(0, 0, text="x" * 600_000))
    assert worker.claim() is None
    for number in (1, 2):
        sender.send(insert(number, number, text="x" * 600_000))
    assert [part.events[0].sequence for part in worker.read(worker.claim())[1]] == [0, 1]


def test_a_commit_retires_the_batches_that_its_flush_named_and_no_others(buffer_api, tenant, worker):
    tenant.new_table({"id": "int64"}, "t")
    sender = Sender(tenant)
    sender.send(insert(1, 1), insert(2, 2))
    worker.stage(claim := worker.claim(seconds_later=60), refused=[1])
    sender.send(insert(3, 3))
    assert (buffered(tenant), tenant.get("cdc/dead-letters")["items"]) == (3, [])
    change = {"requirements": [], "updates": [{"action": "set-properties", "updates": {"k": "v"}}]}
    tenant.v1.post("namespaces/job/tables/target", change, headers={"Authorization": f"Bearer {claim.token}"})
    assert (buffered(tenant), tenant.get("/status")["deadLetters"]) == (1, 1)


def test_a_backlog_outlasts_failed_flushes_and_holds_up_no_other_table(buffer_api, tenant, worker):
    Sender(tenant).send(insert(1, 1), insert(2, 2, table="u"))
    Sender(tenant, "b").send(insert(1, 1, table="u"))
    waiting = tenant.send("POST", "/flush?wait=0")
    claims = {worker.read(claim)[0].table.name: claim for claim in (worker.claim(), worker.claim())}
    worker.stage(claims["t"])
    worker.fail(claims["t"])
    worker.finish(claims["u"])
    assert tenant.finish(waiting).json() | {"durationMs": 0} == {
        "success": False,
        "batchesFlushed": 1,
        "eventsFlushed": 2,
        "deadLetters": 0,
        "bytesWritten": 0,
        "durationMs": 0,
        "errors": [{"namespace": "db", "table": "t", "message": "The storage is down."}],
    }
    assert tenant.get(f"jobs/{waiting.json()['id']}")["state"] == "failed"
    with pytest.raises(ForbiddenError):
        worker.capture.flushes.finish(claims["t"].scope)
    for _ in range(12):
        worker.fail(worker.claim(seconds_later=60))
    assert (tenant.get("/status")["state"], metrics(buffer_api)["failing_tables"], buffered(tenant)) == (
        "error",
        1,
        1,
    )
    worker.finish(worker.claim(seconds_later=60))
    assert (tenant.get("/status")["state"], buffered(tenant)) == ("idle", 0)


def test_a_request_waits_for_what_came_before_it_only(tenant, worker):
    assert tenant.post("/flush")["eventsFlushed"] == 0
    sender = Sender(tenant)
    sender.send(insert(1, 1))
    running = worker.claim(seconds_later=60)
    sender.send(insert(2, 2))
    job = tenant.post("/flush?wait=0", expect=202, headers=(key := {"Idempotency-Key": "k"}))
    # It began before the request, so its failure is not the request's.
    worker.fail(running)
    retry = worker.claim()
    sender.send(insert(3, 3))
    assert tenant.get(f"jobs/{job['id']}")["state"] == "queued"
    worker.finish(retry)
    assert (tenant.post("/flush", headers=key)["eventsFlushed"], buffered(tenant)) == (2, 1)


def test_a_read_only_tenants_backlog_waits(buffer_api, tenant, worker):
    Sender(tenant).send(insert(1, 1))
    buffer_api.operator.put(tenant.base, {"state": "read_only"})
    assert worker.claim(seconds_later=60) is None
    buffer_api.operator.put(tenant.base, {"state": "active"})
    assert worker.claim(seconds_later=60).job.kind == "capture"


def test_sequences_and_keys_are_remembered_for_a_day_and_while_an_older_event_is_buffered(tenant, worker):
    tenant.new_table({"id": "int64"}, "t")
    first = batch(1, insert(5, 1))
    tenant.post("cdc?namespace=db", first)
    worker.finish(worker.claim(seconds_later=60), memories=[SourceProgress({"1": 5}).as_memory("a")])
    worker.capture.forget(now_ms() + 23 * HOUR_MS)
    tenant.post("cdc?namespace=db", batch(2, insert(4, 1)))
    worker.capture.forget(now_ms() + 9 * DAY_MS)
    assert tenant.post("cdc?namespace=db", batch(3, insert(5, 1)))["status"] == "duplicate"
    tenant.post("cdc?namespace=db", batch(1), expect=409)
    flushes, claim = worker.capture.flushes, worker.claim(seconds_later=60)
    assert [len(list(flushes.keys_beyond(claim.scope, "a", rank))) for rank in (4, 5)] == [1, 0]

    worker.finish(claim, memories=[SourceProgress({"2": 3}).as_memory("a")])
    worker.capture.forget(now_ms() + 25 * HOUR_MS)
    assert tenant.post("cdc?namespace=db", first)["status"] == "ok"
    assert list(flushes.keys_beyond(claim.scope, "a", 0)) == []
    assert flushes.highest_forgotten(claim.scope, "a", 0) == 5


def test_dead_letters_can_be_paged_replayed_and_deleted(tenant, new_tenant, worker):
    Sender(tenant).send(*(insert(n, n, price=1.10) for n in range(4)), insert(9, 9, table="u"))
    for claim in (worker.claim(seconds_later=60), worker.claim()):
        worker.finish(claim, refused=range(len(worker.read(claim)[1][0].events)))
    page = tenant.get("cdc/dead-letters?table=t&page_size=3")
    assert [letter["event"]["sequence"] for letter in page["items"]] == [3, 2, 1]
    letter = tenant.get(f"cdc/dead-letters/{page['items'][0]['id']}")
    assert (letter["event"], letter["source"], letter["reason"]) == (
        insert(3, 3, price=1.1),
        "a",
        "It does not fit.",
    )
    new_tenant().get(f"cdc/dead-letters/{letter['id']}", expect=404)

    tenant.delete(f"cdc/dead-letters/{letter['id']}")
    assert tenant.delete("cdc/dead-letters?namespace=db&table=u") == {"deleted": 1}
    assert tenant.post("cdc/dead-letters/replay", {"ids": [page["items"][1]["id"]]})["replayed"] == 1
    assert tenant.post("cdc/dead-letters/replay") == {"replayed": 2, "remaining": 0}
    parts = worker.read(claim := worker.claim(seconds_later=60))[1]
    assert [event.sequence for part in parts for event in part.events] == [2, 0, 1]
    worker.finish(claim)
    status = tenant.get("/status")
    assert (status["deadLetters"], status["buffer"]["totalSizeBytes"]) == (0, 0)


def test_a_page_of_large_dead_letters_ends_early(tenant, worker, monkeypatch):
    monkeypatch.setattr("catalog_store.capture.store.dead_letters._PAGE_BYTES", 25_000)
    Sender(tenant).send(*(insert(n, n, text="x" * 10_000) for n in range(3)))
    worker.finish(worker.claim(seconds_later=60), refused=range(3))
    first = tenant.get("cdc/dead-letters")
    rest = tenant.get("cdc/dead-letters", params={"page_token": first["next_page_token"]})
    assert [[letter["event"]["sequence"] for letter in page["items"]] for page in (first, rest)] == [
        [2, 1],
        [0],
    ]


def test_too_many_dead_letters_stop_new_batches_until_they_are_dealt_with(new_api):
    api = new_api({"LAKEWARD_CAPTURE_DEAD_LETTER_MB": "1"})
    sender, worker = Sender(tenant := api.operator.new_tenant()), Worker(api)
    sender.send(insert(1, 1, text="x" * 2**20))
    worker.finish(worker.claim(seconds_later=60), refused=[0])
    assert "dead letters" in sender.send(insert(2, 2), expect=429)["message"]
    tenant.delete("cdc/dead-letters?namespace=db")
    assert sender.send(insert(2, 2))["status"] == "ok"
