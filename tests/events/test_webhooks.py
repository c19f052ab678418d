"""Webhooks. Where a test does not run the housekeeper's task, it delivers in its own thread."""

from concurrent.futures import ThreadPoolExecutor
from random import Random
from threading import Event

import pytest
from werkzeug import Response

from catalog_store.events import delivery
from catalog_store.model.clock import now_ms
from tests.events.receiver import Receiver
from tests.support.services import free_port, wait_for
from tests.support.tables import ID, stored_rows

WRITERS = 16
COMMITS = 8


def deliver(api, receiver):
    api.catalog.events.stream.advance()
    api.catalog.events.delivery.deliver(receiver.name)


def test_with_many_writers_and_a_receiver_that_fails_at_random_every_commit_is_seen(s3_api):
    rng = Random(1)
    tenant = s3_api.operator.new_tenant()
    tables = [tenant.new_table(ID) for _ in range(WRITERS)]
    cursor = tenant.get("events?cursor=latest")["cursor"]
    wanted = sorted((f"db.{table.name}", number + 1) for table in tables for number in range(COMMITS))

    def write(table):
        for number in range(COMMITS):
            update = {"action": "set-properties", "updates": {"n": str(number)}}
            table.v1.post("", {"requirements": [], "updates": [update]})

    def commits(found):
        return [(event["subject"], event["data"]["version"]) for event in found]

    def fickle(_event):
        return rng.choice([204, 204, 200, 500, 429])

    read = []
    with (
        Receiver(s3_api, fickle, types=["table.commit"], tenants=[tenant.name]) as receiver,
        ThreadPoolExecutor(WRITERS) as pool,
    ):
        writers = [pool.submit(write, table) for table in tables]
        while not all(writer.done() for writer in writers) or len(read) < len(wanted):
            assert not any(writer.done() and writer.exception() for writer in writers)
            s3_api.catalog.events.delivery.tick(now_ms())
            page = tenant.get(f"events?cursor={cursor}&page_size=20&wait=20")
            assert page["items"] or not all(writer.done() for writer in writers), "An event was skipped."
            read += page["items"]
            cursor = page["cursor"]

        def has_all():
            receiver.post("retry")
            s3_api.catalog.events.delivery.tick(now_ms())
            return len(receiver.taken) >= len(wanted) and not receiver.get()["pending"]

        wait_for(has_all, "the deliveries")
        attempts = receiver.get("deliveries?page_size=1000")["items"]
    assert sorted(commits(read)) == sorted(commits(receiver.taken)) == wanted
    # Each table's come in their order.
    assert sorted(commits(read), key=lambda commit: commit[0]) == wanted
    assert receiver.forged == 0
    assert {(one["status"], one["delivered"]) for one in attempts} == {
        (204, True),
        (200, True),
        (500, False),
        (429, False),
    }


def test_an_event_that_is_refused_backs_off_and_holds_up_no_other(local_api):
    tenant = local_api.operator.new_tenant()
    with Receiver(
        local_api, lambda event: 400 if event["subject"] == "db.a" else 204, types=["table.*"]
    ) as receiver:
        for name in "ab":
            tenant.new_table(ID, name)
        deliver(local_api, receiver)
        assert [event["subject"] for event in receiver.taken] == ["db.b"]
        assert (receiver.get()["pending"], receiver.get()["error"]) == (1, "The endpoint answered 400.")
        assert f'pending_events{{webhook="{receiver.name}"}} 1' in receiver.send("GET", "/metrics").text
        receiver.answer = lambda event: 204
        wait_for(lambda: deliver(local_api, receiver) or len(receiver.taken) == 2, "the second attempt")
        assert (receiver.get()["pending"], receiver.get()["error"]) == (0, None)
        last, *earlier = receiver.get("deliveries")["items"]
        assert last["attempt"] == len(earlier) > 1


def test_an_event_that_is_refused_again_and_again_does_not_pause_its_webhook(local_api):
    tenant = local_api.operator.new_tenant()
    with Receiver(
        local_api, lambda event: 500 if event["subject"] == "db.a" else 204, types=["table.*"]
    ) as receiver:
        tenant.new_table(ID, "a")
        for _ in range(6):
            receiver.post("retry")
            deliver(local_api, receiver)
        tenant.new_table(ID, "b")
        deliver(local_api, receiver)
        assert [event["subject"] for event in receiver.taken] == ["db.b"]


def test_a_webhook_that_is_narrowed_sends_none_of_what_was_pending_and_is_now_left_out(local_api):
    kept, other = (local_api.operator.new_tenant() for _ in range(2))
    with Receiver(local_api, lambda event: 503, types=["table.create"]) as receiver:
        kept.new_table(ID)
        other.new_table(ID)
        deliver(local_api, receiver)
        receiver.answer = lambda event: 204
        receiver.put("", {"url": receiver.address, "types": ["table.create"], "tenants": [kept.name]})
        deliver(local_api, receiver)
        assert [event["tenant"] for event in receiver.taken] == [kept.name]
        assert receiver.get()["pending"] == 0


def test_any_failure_to_send_is_in_the_history(s3_api, monkeypatch):
    def fail(*_):
        raise OSError("\x15\x03\x00")

    monkeypatch.setattr(delivery, "_post", fail)
    with Receiver(s3_api) as receiver:
        deliver(s3_api, receiver)
        assert receiver.get("deliveries")["items"][0]["error"].endswith(r"reached: \x15\x03\x00")


def test_a_dead_endpoint_holds_up_no_other_and_loses_nothing(local_api, monkeypatch):
    monkeypatch.setattr(delivery, "MOST_PENDING", 2)
    released = Event()
    tenant = local_api.operator.new_tenant()
    only = {"types": ["table.create"]}
    with (
        Receiver(local_api, lambda event: released.wait() and 503, **only) as hung,
        Receiver(local_api, **only) as sound,
    ):
        names = [f"db.{tenant.new_table(ID).name}" for _ in range(5)]
        local_api.catalog.events.delivery.tick(now_ms())
        wait_for(lambda: len(sound.taken) == len(names) and hung.paths, "the other endpoint's events")
        assert hung.get()["pending"] == 2
        released.set()
        wait_for(lambda: hung.get()["error"], "the failure")
        hung.put("", {"url": f"http://127.0.0.1:{free_port()}/private-path", **only})
        deliver(local_api, hung)
        assert "refused" in hung.get()["error"]
        assert "private-path" not in hung.get()["error"]
        hung.answer = lambda event: 204
        hung.put("", {"url": hung.address, **only})
        deliver(local_api, hung)
        assert sorted(event["subject"] for event in hung.taken) == sorted(names)


def test_a_redirect_is_a_failure_and_is_not_followed(local_api):
    with Receiver(
        local_api, lambda event: Response(status=307, headers={"Location": "/elsewhere"})
    ) as receiver:
        deliver(local_api, receiver)
        assert set(receiver.paths) == {"/in"}
        assert "redirects are not followed" in receiver.get()["error"]


def test_a_round_whose_worker_died_is_sent_again_by_another(local_api, monkeypatch):
    with Receiver(local_api) as receiver:
        with monkeypatch.context() as patch:
            patch.setattr(delivery.Delivery, "_end", lambda *_: None)
            deliver(local_api, receiver)
        deliver(local_api, receiver)
        assert [event["type"] for event in receiver.taken] == ["webhook.create"]
        monkeypatch.setattr(delivery, "now_ms", lambda: now_ms() + 80_000)
        deliver(local_api, receiver)
        assert [event["id"] for event in receiver.taken] == [receiver.taken[0]["id"]] * 2


def test_the_secret_is_shown_once_stored_sealed_and_rotated(local_api):
    with Receiver(local_api) as receiver:
        before = stored_rows(local_api)
        assert "secret" not in receiver.put("", {"url": receiver.address}, expect=200) | receiver.get()
        assert stored_rows(local_api) == before
        assert receiver.secret.removeprefix("whsec_") not in str(before)
        new = receiver.post("rotate", {"grace_seconds": 600})["secret"]
        for secret in (receiver.secret, new):
            receiver.secret = secret
            local_api.operator.new_tenant()
            deliver(local_api, receiver)
        assert (receiver.forged, receiver.get()["pending"]) == (0, 0)
        receiver.post("rotate")
        deliver(local_api, receiver)
        assert receiver.forged > 0


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        *(
            ({"url": url}, "http or https")
            for url in ("ftp://127.0.0.1/", "http://", "http://[::1", "http://127.0.0.1/a b")
        ),
        ({"url": "http://me:password@127.0.0.1/"}, "cannot hold a password"),
        ({"url": "http://127.0.0.1/", "types": ["commit"]}, "no type of event"),
        ({"url": "http://127.0.0.1/", "tenants": ["Acme"]}, "tenant's name"),
    ],
)
def test_a_webhook_that_could_never_deliver_is_refused(local_api, request_, words):
    assert words in local_api.operator.put("/api/v1/webhooks/bad", request_, expect=400)["message"]


def test_the_housekeeper_delivers_a_writes_commit_and_the_feed_waits_for_it(local_server):
    tenant = local_server.operator.new_tenant()
    table = tenant.new_table(ID, "t")
    cursor = table.get("changes?wait_for_commit=true&wait=0.3")["cursor"]
    with (
        Receiver(local_server, types=["table.commit"], tenants=[tenant.name]) as receiver,
        ThreadPoolExecutor() as pool,
    ):
        waiting = pool.submit(tenant.table("t").get, f"changes?cursor={cursor}&wait_for_commit=true&wait=250")
        snapshot = table.write([{"id": 7}])["snapshot_id"]
        assert [change["_after"] for change in waiting.result()["items"]] == [{"id": 7}]
        [event] = wait_for(lambda: receiver.taken, "the delivery")
    assert event["data"]["refs"] == {"main": snapshot}
