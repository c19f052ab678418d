"""Processes are killed and the storage stops while sources go on sending."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from random import Random

import psutil
import psycopg
import pytest
import requests
import simple_websocket

from tests.capture.histories import as_tuples, deliveries, history, model, split
from tests.capture.senders import Sender, Socket, batch, insert
from tests.support.client import Client
from tests.support.servers import Server, is_alive
from tests.support.services import Minio, answers, wait_for

pytestmark = pytest.mark.exhaustive
DESTINATIONS = {
    "mirror": {},
    "log": {"mode": "log"},
    "delta_log": {"mode": "log", "format": "delta"},
}


@pytest.fixture(scope="module")
def storage(minio):
    """Not the shared one, which other tests need running."""
    own = Minio()
    yield own
    own.remove()


@pytest.fixture(scope="module")
def site(storage, postgres, tmp_path_factory):
    environment = storage.new_warehouse() | {
        "LAKEWARD_DATABASE_URL": postgres.new_database(),
        "LAKEWARD_JOB_LEASE_SECONDS": "10",
    }
    server = Server(tmp_path_factory.mktemp("faults"), environment, ["--workers", "1"])
    yield server
    server.stop()


def send_until_acknowledged(tenant, batches, pause):
    """As a source does: each batch again, on a new socket, until its ack comes."""
    sockets = {}
    with ExitStack() as stack:
        for sent in batches:
            name = sent["events"][0]["table"]
            while True:
                try:
                    if name not in sockets:
                        sockets[name] = stack.enter_context(Socket(tenant, **DESTINATIONS[name]))
                    reply = sockets[name].ask(sent)
                except (OSError, simple_websocket.ConnectionClosed, simple_websocket.ConnectionError):
                    sockets.pop(name, None)
                    time.sleep(0.1)
                    continue
                assert reply["type"] == "ack", reply
                break
            time.sleep(pause)


def jobs_running(tenant):
    with suppress(requests.RequestException):
        return tenant.get("jobs?state=running")["items"]
    return []


def kill(server, word):
    victims = wait_for(lambda: server.descendants(word), word)
    for process in victims:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_for(
        lambda: not any(map(is_alive, victims)) and answers(f"{server.url}/health"), "the API", seconds=300
    )


def test_kills_and_an_outage_of_storage_lose_and_repeat_nothing(site, storage):
    random, tenant = Random(5), site.operator.new_tenant()
    tenant.put("cdc/settings", {"flush_events": 1})
    histories = {
        name: {f"{name}-{n}": history(random, 400, range(30), name) for n in "ab"} for name in DESTINATIONS
    }
    batches = [sent for each in histories.values() for sent in deliveries(random, each, largest=10)]
    random.shuffle(batches)

    def failures():
        return {(job["id"], job["attempts"]) for job in tenant.get("jobs")["items"] if job["error"]}

    def stop_storage():
        earlier = failures()
        storage.stop()
        try:
            assert Sender(tenant, "late").send(insert(1, 1, table="during_outage"))["status"] == "ok"
            wait_for(lambda: failures() - earlier, "a flush to fail", seconds=600)
        finally:
            storage.start()

    faults = [
        lambda: kill(site, "api_process"),
        lambda: kill(site, "worker_process"),
        lambda: kill(site, "SparkSubmit"),
        stop_storage,
    ]
    first, *rounds = split(batches, len(faults) + 1)
    send_until_acknowledged(tenant, first, 0)
    tenant.post("/flush")
    with ThreadPoolExecutor(1) as source:
        for fault, some in zip(faults, rounds, strict=True):
            started = {(job["id"], job["attempts"]) for job in jobs_running(tenant)}
            sending = source.submit(send_until_acknowledged, tenant, some, 0.02)
            wait_for(
                lambda started=started: (
                    {(job["id"], job["attempts"]) for job in jobs_running(tenant)} - started
                ),
                "a flush",
                seconds=300,
            )
            time.sleep(random.uniform(0, 1.5))
            fault()
            sending.result()
    wait_for(lambda: tenant.get("/status")["state"] == "idle", "the backlog to drain", seconds=600)

    assert as_tuples(tenant.table("mirror").rows()) == model(histories["mirror"])
    for name in ("log", "delta_log"):
        rows = tenant.table(name).rows(sort=["_source", "_sequence"])
        sent = [(source, event["sequence"]) for source, events in histories[name].items() for event in events]
        assert [(row["_source"], row["_sequence"]) for row in rows] == sent
    assert tenant.table("during_outage").ids() == [1]
    assert any(job["attempts"] > 1 for job in tenant.get("jobs?page_size=1000")["items"])


def test_with_500_sockets_and_100_waiting_queries_the_catalog_and_flushes_go_on(site):
    tenant, busy = site.operator.new_tenant(), site.operator.new_tenant()
    table = busy.new_table({"id": "int64"})
    table.query()
    # The queries wait behind a job that holds their tenant's one slot for ever.
    site.operator.put(busy.base, {"quota": {"max_running_jobs": 1}})
    with psycopg.connect(site.environment["LAKEWARD_DATABASE_URL"]) as database:
        endless = 2**62, busy.get("jobs")["items"][0]["id"]
        database.execute("UPDATE jobs SET state = 'running', due_at = %s WHERE id = %s", endless)

    def query():
        return Client(busy.url, busy.token, table.base).send("POST", "query?wait=600", json={}).status_code

    with ExitStack() as stack:
        sockets = [stack.enter_context(Socket(tenant, {"X-Client-ID": f"s{n}"})) for n in range(500)]
        pool = stack.enter_context(ThreadPoolExecutor(100))
        waiting = [pool.submit(query) for _ in range(100)]

        def queued():
            return busy.get("jobs?state=queued&page_size=1000")["items"]

        stack.callback(lambda: [busy.delete(f"jobs/{job['id']}") for job in queued()])
        wait_for(lambda: len(queued()) == 100, "the queries", seconds=300)
        for number, socket in enumerate(sockets):
            socket.send(batch(1, insert(1, number), source=None))
        assert {socket.receive()["status"] for socket in sockets} == {"ok"}

        assert tenant.new_table({"id": "int64"}).v1.get()["metadata"]["format-version"] == 2
        assert tenant.post("/flush")["success"]
        assert (tenant.table("t").count(), tenant.get("/status")["connectedSources"]) == (500, 500)
        assert not any(each.done() for each in waiting)
    assert {each.result() for each in waiting} == {409}
