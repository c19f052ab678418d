"""SIGKILL while a shared job's tasks are writing."""

from contextlib import suppress
from itertools import count
from random import Random
from threading import Event

import psutil
import pytest

from tests.capture.histories import as_tuples, deliveries, history, model, split
from tests.storage.buckets import minio_storage
from tests.storage.proxy import StoreProxy
from tests.support.servers import Server
from tests.support.services import wait_for

TENANTS = 6


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("kills"), {"LAKEWARD_JOB_LEASE_SECONDS": "10"})
    yield server
    server.stop()


def tasks_of(server):
    """Return the Pythons that the daemon has forked."""
    pythons = [
        process for process in server.descendants("-m engine.spark.daemon") if process.name() != "java"
    ]
    return [process for process in pythons if process.parent() in pythons]


@pytest.mark.parametrize(
    ("fixture", "victim"),
    [
        pytest.param("local_server", "tasks", marks=pytest.mark.long),
        pytest.param("own_server", "SparkSubmit", marks=pytest.mark.exhaustive),
        pytest.param("own_server", "worker_process", marks=pytest.mark.exhaustive),
    ],
)
def test_a_kill_in_the_middle_of_a_shared_job_loses_and_repeats_nothing(request, minio, fixture, victim):
    server, random = request.getfixturevalue(fixture), Random(6)
    lists, killed = count(1), Event()

    def kill_at_a_manifest_list(put):
        # By then some tables have all their files, and others only some.
        if put.command == "PUT" and put.path.endswith("-snap.avro") and next(lists) == TENANTS // 2:
            for process in tasks_of(server) if victim == "tasks" else server.descendants(victim):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
                    killed.set()

    with StoreProxy(minio, []) as store:
        tenants = [
            server.operator.new_tenant(storage=minio_storage(minio, endpoint=store.endpoint))
            for _ in range(TENANTS)
        ]
        histories = {name: {name: history(random, 60, range(10), name)} for name in ("mirror", "log")}
        halves = {name: split(deliveries(random, each), 2) for name, each in histories.items()}
        for turn in range(2):
            for tenant in tenants:
                for mode, batches in halves.items():
                    for sent in batches[turn]:
                        tenant.post("cdc", sent, params={"namespace": "db", "mode": mode})
            if turn:
                store.rules.append(kill_at_a_manifest_list)
            for tenant in tenants:
                tenant.post("/flush?wait=0", expect=202)
            for tenant in tenants:
                wait_for(
                    lambda tenant=tenant: tenant.get("/status")["state"] == "idle", "the flush", seconds=300
                )

        assert killed.is_set()
        for tenant in tenants:
            mirror, log = (
                tenant.pyiceberg().load_table(f"db.{name}").scan().to_arrow() for name in histories
            )
            assert as_tuples(mirror.to_pylist()) == model(histories["mirror"])
            assert sorted(log["_sequence"].to_pylist()) == [
                event["sequence"] for event in histories["log"]["log"]
            ]
            assert tenant.get("/status")["deadLetters"] == 0
