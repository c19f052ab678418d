"""Shared jobs on a real worker, beside Spark's own reader and writer."""

import json
from concurrent.futures import ThreadPoolExecutor
from random import Random
from threading import Event

import pytest

from tests.capture.histories import as_tuples, deliveries, history, model
from tests.capture.senders import Sender, insert
from tests.sharing.tables import (
    EVERY_PARTITIONING,
    MERGE_ON_READ,
    as_json,
    by_id,
    by_spark,
    every_type_rows,
    every_type_table,
    in_duckdb,
    use_spark,
)
from tests.storage.buckets import minio_storage
from tests.storage.proxy import StoreProxy
from tests.support.filter_oracle import matches
from tests.support.generated import COLUMN_TYPES, random_filter
from tests.support.quick_spark import SPARK_CONF
from tests.support.servers import Server
from tests.support.services import wait_for

SPECS_PER_TABLE = 4
# Iceberg 1.12 for Java cannot read a partition value of type `fixed`, not even one that it wrote.
PARTITIONINGS = [[field for field in spec if field != "code"] for spec in EVERY_PARTITIONING]
STARTS = range(0, len(PARTITIONINGS), SPECS_PER_TABLE)


@pytest.mark.long
@pytest.mark.parametrize(
    "start",
    [STARTS[-2], *(pytest.param(at, marks=pytest.mark.exhaustive) for at in STARTS if at != STARTS[-2])],
)
def test_spark_reads_and_changes_what_arrow_tasks_wrote_and_they_what_it_wrote(local_server, start):
    random, specs = Random(start), PARTITIONINGS[start : start + SPECS_PER_TABLE]
    table = every_type_table(local_server.operator.new_tenant(), specs[0], properties=MERGE_ON_READ)
    rows = {}

    def upsert(ids):
        written = every_type_rows(random, ids)
        table.write(as_json(written), mode="upsert")
        rows.update({row["id"]: row for row in written})

    for turn, partition_by in enumerate(specs):
        table.put("partition-spec", {"partition_by": partition_by})
        upsert(range(6 * turn, 6 * turn + 9))
    with use_spark(table):
        upsert(range(0, 30, 3))
    upsert(range(0, 30, 4))

    assert by_spark(table) == [False] * len(specs) + [True, False]
    assert by_id(in_duckdb(table)) == by_id(rows.values())
    sources = tuple(field.rstrip(")").replace("(", " ").split()[-1] for spec in specs for field in spec)
    for _ in range(8):
        document = random_filter(random, list(rows.values()), favoured=tuple(set(sources) - {"code"}))
        assert table.ids(document) == [
            key for key in sorted(rows) if matches(document, rows[key], COLUMN_TYPES)
        ]
    # Spark reads every value and writes it again.
    assert table.post("compact", {"min_files": 2, "verify": True})["verified"]
    assert by_id(in_duckdb(table)) == by_id(rows.values())


def test_many_tenants_flush_side_by_side_each_in_one_attempt(server):
    random = Random(4)
    tenants = [server.operator.new_tenant() for _ in range(12)]
    histories = {tenant.name: {"a": history(random, 60, range(12))} for tenant in tenants}
    batches = {name: deliveries(random, each) for name, each in histories.items()}

    def deliver(tenant):
        sent = batches[tenant.name]
        for half in (sent[::2], sent[1::2]):
            for one in half:
                tenant.post("cdc", one, params={"namespace": "db"})
            assert tenant.post("/flush")["success"]

    with ThreadPoolExecutor(len(tenants)) as pool:
        list(pool.map(deliver, tenants))

    for tenant in tenants:
        rows = tenant.pyiceberg().load_table("db.t").scan().to_arrow().to_pylist()
        assert as_tuples(rows) == model(histories[tenant.name])
        assert not any(by_spark(tenant.table("t")))
        assert {job["attempts"] for job in tenant.get("jobs")["items"] if job["kind"] == "capture"} == {1}


@pytest.mark.parametrize("options", [{"access": "sign"}, {"kms_key_id": "test-key"}], ids=["signed", "kms"])
def test_a_task_writes_to_a_tenants_own_bucket(local_server, minio, options):
    tenant = local_server.operator.new_tenant(storage=minio_storage(minio, **options))
    table = tenant.new_table({"id": "int64!", "v": "int64"}, primary_key=["id"])
    table.write([{"id": 1, "v": 1}, {"id": 2, "v": 2}])
    table.write([{"id": 2, "v": 3}], mode="upsert")
    assert (table.rows(), by_spark(table)) == ([{"id": 1, "v": 1}, {"id": 2, "v": 3}], [False, False])


def test_a_bucket_that_hangs_a_full_quota_and_a_dropped_table_hold_up_no_other_tenant(local_server, minio):
    operator, mended, met = local_server.operator, Event(), Event()

    def hangs(_request):
        met.set()
        mended.wait(300)

    with StoreProxy(minio, []) as store:
        broken = operator.new_tenant(storage=minio_storage(minio, endpoint=store.endpoint))
        full, dropping, sound = (operator.new_tenant() for _ in range(3))
        # More than there are slots for writes.
        names = [f"t{number}" for number in range(4)]
        for tenant in (broken, full, dropping, sound):
            for name in names:
                tenant.new_table({"id": "int64"}, name)
        operator.put(full.base, {"quota": {"max_bytes": 1}})
        store.rules.append(hangs)
        try:
            for tenant in (broken, full, dropping):
                Sender(tenant).send(*(insert(n, n, table=name) for n, name in enumerate(names, 1)))
                tenant.post("/flush?wait=0", expect=202)
            dropping.table(names[0]).delete()
            assert met.wait(300)

            Sender(sound).flush(*(insert(n, n, table=name) for n, name in enumerate(names, 1)))

            assert [sound.table(name).get()["row_count"] for name in names] == [1] * len(names)
            assert broken.get("/status")["buffer"]["eventCount"] == len(names)
            wait_for(lambda: full.get("/status")["state"] == "error", "the quota's refusal")
        finally:
            mended.set()
        operator.put(full.base, {"quota": {"max_bytes": None}})
        for tenant in (broken, full):
            wait_for(lambda tenant=tenant: tenant.send("POST", "/flush").ok, "the flush")
            assert [tenant.table(name).get()["row_count"] for name in names] == [1] * len(names)


@pytest.mark.long
def test_a_worker_whose_executors_cannot_run_python_writes_with_spark_and_says_so(tmp_path):
    broken = json.dumps(SPARK_CONF | {"spark.python.daemon.module": "no_such_module"})
    server = Server(tmp_path, {"LAKEWARD_SPARK_CONF": broken})
    try:
        tenant = server.operator.new_tenant()
        Sender(tenant).flush(insert(1, 1))
        tenant.table("t").write([{"id": 2}])

        assert (tenant.table("t").ids(), by_spark(tenant.table("t"))) == ([1, 2], [True, True])
        health = wait_for(lambda: (found := tenant.get("/health")).get("notices") and found, "the notice")
        assert health["status"] == "ok"
        assert "lack Python" in health["notices"][0]
    finally:
        server.stop()
