"""Whatever order and however often events come, a table ends as applying each once in sequence leaves it."""

from contextlib import nullcontext
from random import Random

import pytest

from tests.capture.histories import COLUMNS, as_tuples, deliveries, history, model, split
from tests.clients.engines import attach_duckdb, attach_pyiceberg
from tests.sharing.tables import by_spark, use_spark

pytestmark = pytest.mark.long

# For each flush, whether Spark's own writer makes it. An Arrow task makes the others.
IN_ARROW = (False, False, False, False)
IN_SPARK = (True, True, True, True)
IN_TURNS = (False, True, False, True, False)


def deliver(tenant, batches, writers, **destination):
    table = tenant.table("t")
    for some, in_spark in zip(split(batches, len(writers)), writers, strict=True):
        for sent in some:
            tenant.post("cdc", sent, params={"namespace": "db", **destination})
        with use_spark(table) if in_spark else nullcontext():
            assert tenant.post("/flush")["success"]
    if table.get()["format"] == "iceberg":
        assert by_spark(table) == list(writers)


@pytest.mark.parametrize(
    "writers",
    [IN_ARROW, IN_TURNS, pytest.param(IN_SPARK, marks=pytest.mark.exhaustive)],
    ids=["arrow", "in-turns", "spark"],
)
def test_a_mirror_equals_the_model_for_our_queries_pyiceberg_and_duckdb(server, writers):
    random, tenant = Random(1), server.operator.new_tenant()
    if writers[0]:
        tenant.new_table({"id": "int64"}, "t")
    histories = {source: history(random, 300, range(40)) for source in "abc"}
    deliver(tenant, deliveries(random, histories), writers)

    expected = model(histories)
    assert as_tuples(tenant.table("t").rows()) == expected
    assert as_tuples(attach_pyiceberg(tenant).load_table("db.t").scan().to_arrow().to_pylist()) == expected
    selected = f"SELECT _source, _source_row_id, _sequence, {', '.join(COLUMNS)} FROM t"
    assert sorted(attach_duckdb(tenant)(selected)) == expected
    summary = tenant.table("t").snapshots()[0]["summary"]
    assert (int(summary["total-position-deletes"]) > 0, summary["total-equality-deletes"]) == (True, "0")
    status = tenant.get("/status")
    assert (status["state"], status["buffer"]["totalSizeBytes"], status["deadLetters"]) == ("idle", 0, 0)


@pytest.mark.parametrize(
    ("table_format", "writers"),
    [
        ("iceberg", IN_ARROW),
        ("iceberg", IN_TURNS),
        pytest.param("iceberg", IN_SPARK, marks=pytest.mark.exhaustive),
        ("delta", IN_ARROW[:3]),
    ],
    ids=["arrow", "in-turns", "spark", "delta"],
)
def test_rows_move_between_the_partitions_of_a_table_with_a_primary_key(local_server, table_format, writers):
    random, tenant = Random(2), local_server.operator.new_tenant()
    columns = {"id": "int64!", "region": "string", "score": "int32", "notes": "string"}
    table = tenant.new_table(columns, "t", format=table_format, primary_key=["id"], partition_by=["region"])
    histories = {"a": history(random, 200, range(30)), "b": history(random, 200, range(30, 60))}
    deliver(tenant, deliveries(random, histories), writers)
    assert as_tuples(table.rows()) == model(histories)


@pytest.mark.parametrize("table_format", ["iceberg", pytest.param("delta", marks=pytest.mark.exhaustive)])
def test_a_log_has_every_event_once(local_server, table_format):
    random, tenant = Random(3), local_server.operator.new_tenant()
    histories = {source: history(random, 200, range(20)) for source in "ab"}
    deliver(
        tenant,
        deliveries(random, histories),
        (False, table_format == "iceberg", False),
        mode="log",
        format=table_format,
    )

    rows = tenant.table("t").rows(sort=["_source", "_sequence"])
    assert [
        (r["_source"], r["_sequence"], r["_operation"], r["_source_row_id"], r["notes"]) for r in rows
    ] == [
        (source, e["sequence"], e["operation"], e["rowId"], (e["after"] or {}).get("notes"))
        for source, events in histories.items()
        for e in events
    ]
    assert tenant.table("t").get()["format"] == table_format
