from unittest.mock import ANY

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from catalog_store.capture.model.tables import is_made_by_capture, is_mirror
from catalog_store.model.clock import DAY_MS, now_ms
from tests.capture.senders import Sender, batch, delete, event, insert, update, without_own
from tests.support.services import wait_for

pytestmark = pytest.mark.long


@pytest.fixture
def tenant(local_server):
    return local_server.operator.new_tenant()


def test_a_flush_makes_the_namespace_and_the_table_and_says_what_it_wrote(tenant):
    sender = Sender(tenant, namespace="new\x1fone")
    sender.send(insert(1, 1, name="ann"), insert(2, 2, name="bob"), insert(3, 1, table="other"))
    result = sender.flush(update(4, 1, name="anna"), delete(5, 2))

    table = tenant.table("t", "new\x1fone")
    assert table.rows() == [{"id": 1, "name": "anna", "_source": "a", "_source_row_id": "1", "_sequence": 4}]
    sizes = table.get()["size_bytes"] + tenant.table("other", "new\x1fone").get()["size_bytes"]
    assert result | {"durationMs": 0} == {
        "success": True,
        "batchesFlushed": 2,
        "eventsFlushed": 5,
        "deadLetters": 0,
        "bytesWritten": sizes,
        "durationMs": 0,
        "errors": [],
    }
    assert is_mirror(properties := table.get()["properties"]) and is_made_by_capture(properties)

    first = table.get()["snapshot_id"]
    sender.flush(update(6, 1, name="ann"))
    assert table.post("rollback", {"snapshot_id": first}, expect=409)["field"] == "force"
    assert table.post("rollback", {"snapshot_id": first, "force": True})["snapshot_id"] == first


def test_a_flush_changes_rows_whose_booleans_arrow_wrote(tenant):
    table, sender = (
        tenant.new_table({"id": "int64!", "on": "boolean"}, "t", primary_key=["id"]),
        Sender(tenant),
    )
    loaded = tenant.pyiceberg().load_table("db.t")
    loaded.append(
        pa.Table.from_pylist([{"id": n, "on": True} for n in (1, 2, 3)], loaded.schema().as_arrow())
    )
    sender.flush(update(1, 1, on=False))
    sender.flush(update(2, 2, unchanged=["on"]))
    assert [row["on"] for row in table.rows()] == [False, True, True]


def test_a_delete_that_matches_nothing_is_retired_and_still_beats_a_late_insert(tenant):
    sender = Sender(tenant)
    sender.flush(insert(1, 1))
    assert sender.flush(delete(9, 2))["eventsFlushed"] == 1
    assert tenant.get("/status")["buffer"]["eventCount"] == 0
    sender.flush(insert(8, 2))
    assert tenant.table("t").ids() == [1]


def test_after_a_reset_the_lowest_sequence_beats_the_old_numbering(tenant):
    sender = Sender(tenant)
    sender.flush(insert(500, 1, name="old"), insert(501, 2, name="old"), delete(502, 3))
    sender.send(update(503, 2, name="still buffered"))
    assert tenant.post("cdc/sources/a/reset")["resets"] == 1
    Sender(tenant).flush(
        update(2, 1, name="new"), update(1, 1, name="late"), delete(3, 2), insert(4, 3, name="new")
    )
    rows = tenant.table("t").rows()
    assert [(row["id"], row["name"], row["_sequence"]) for row in rows] == [(1, "new", 2), (3, "new", 4)]


def test_backfilled_rows_match_by_primary_key_and_the_later_arrival_wins_between_sources(tenant):
    table = tenant.new_table({"id": "int64!", "name": "string"}, "t", primary_key=["id"])
    table.write([{"id": key, "name": "backfilled"} for key in range(1, 7)])
    a, b = Sender(tenant, "a"), Sender(tenant, "b")
    a.send(update(10, 1, name="a"), delete(11, 2), event(12, "DELETE", "other", before={"id": 3}))
    a.send(event(13, "UPDATE", "r4", {"id": 40, "name": "moved"}, before={"id": 4}))
    a.send(event(14, "UPDATE", "r5", {"name": "keyed by before"}, before={"id": 5}))
    b.flush(update(1, 1, name="b"))
    assert [tuple(row.values()) for row in without_own(table.rows())] == [
        (1, "b"),
        (5, "keyed by before"),
        (6, "backfilled"),
        (40, "moved"),
    ]
    # What a source has sent before, or has itself overtaken, is no later arrival.
    a.send(update(10, 1, name="a"), update(9, 1, name="late"))
    a.flush(event(15, "DELETE", "r4"), event(17, "DELETE", "r7"))
    a.flush(event(16, "INSERT", "r7", {"id": 7}))
    assert [(row["id"], row["name"]) for row in table.rows()] == [
        (1, "b"),
        (5, "keyed by before"),
        (6, "backfilled"),
    ]


def test_declared_structs_and_variants_take_nested_values(tenant):
    columns = {
        "id": "uuid!",
        "at": "timestamptz!",
        "place": "struct<x:int32,y:list<string>>",
        "data": "variant",
    }
    table = tenant.new_table(columns, "t", primary_key=["id", "at"])
    key = {"id": "123e4567-e89b-12d3-a456-426614174000", "at": "2026-01-02T03:04:05.000006Z"}
    row = {**key, "place": {"x": 1, "y": ["z"]}, "data": {"deep": [1, {"er": True}]}}
    other = {**row, "at": "2026-01-02T03:04:05.000007Z"}
    sender = Sender(tenant)
    sender.flush(event(1, "INSERT", "r", row), event(2, "INSERT", "s", other))
    sender.flush(event(3, "UPDATE", "r", {**key, "place": None}, unchanged=["data"]), event(4, "DELETE", "s"))
    assert without_own(table.rows()) == [{**row, "place": None}]


def test_a_log_keeps_each_events_time_old_row_and_metadata(tenant):
    Sender(tenant, mode="log").flush(
        event(1, "UPDATE", 7, {"id": 7}, before={"id": 6}, timestamp=1766660000123, metadata={"by": "x"}),
        event(2, "DELETE", 7, before={"id": 7}, timestamp=1e300),
    )
    own = {"id": 7, "_source": "a", "_source_row_id": "7", "_source_epoch": ANY, "_unchanged": None}
    assert tenant.table("t").rows(sort=["_sequence"]) == [
        own
        | {"_sequence": 1, "_operation": "UPDATE", "_timestamp": "2025-12-25T10:53:20.123000Z"}
        | {"_before": '{"id": 6}', "_event_metadata": '{"by": "x"}'},
        own
        | {"_sequence": 2, "_operation": "DELETE", "_timestamp": None}
        | {"_before": '{"id": 7}', "_event_metadata": None},
    ]
    assert tenant.table("t").post("rollback", {"ref": "main"})


def test_events_that_a_quota_keeps_out_stay_buffered_until_it_is_raised(local_server, tenant):
    local_server.operator.put(tenant.base, {"quota": {"max_bytes": 1}})
    sender = Sender(tenant)
    sender.send(insert(1, 1))
    refused = tenant.post("/flush")
    assert (
        refused["success"],
        refused["eventsFlushed"],
        "over its quota" in refused["errors"][0]["message"],
    ) == (
        False,
        0,
        True,
    )
    local_server.operator.put(tenant.base, {"quota": {"max_bytes": 2**30}})
    tenant.put("cdc/settings", {"flush_events": 1, "compression": "gzip"})
    wait_for(lambda: tenant.get("/status")["state"] == "idle", "the backlog to drain by itself", seconds=300)
    [file] = tenant.table("t").files()
    written = pq.read_metadata(file["path"].removeprefix("file://"))
    assert (written.num_rows, written.row_group(0).column(0).compression) == (1, "GZIP")


def test_once_its_keys_are_forgotten_a_rows_sequence_still_beats_an_older_event(
    local_server, tenant, new_api
):
    sender = Sender(tenant)
    sender.flush(insert(5, 1, name="new"), insert(6, 2, name="new"))
    new_api(local_server.environment, local_server.folder).catalog.capture.forget(now_ms() + 2 * DAY_MS)
    sender.flush(update(3, 1, name="old"), delete(4, 2))
    assert [(row["name"], row["_sequence"]) for row in tenant.table("t").rows()] == [("new", 5), ("new", 6)]


def test_a_batch_that_is_resent_after_it_is_forgotten_revives_no_row_and_repeats_no_event(
    local_server, tenant, new_api
):
    first = batch(1, insert(1, 1), insert(2, 2), insert(1, 1, table="log"))
    tenant.new_table({"id": "int64"}, "log", properties={"lakeward.capture.mode": "log"})
    tenant.post("cdc?namespace=db", first)
    tenant.post("cdc?namespace=db", batch(2, delete(3, 1)))
    tenant.post("/flush")
    new_api(local_server.environment, local_server.folder).catalog.capture.forget(now_ms() + 2 * DAY_MS)

    assert tenant.post("cdc?namespace=db", first)["status"] == "ok"
    assert tenant.post("/flush")["deadLetters"] == 1
    assert (tenant.table("t").ids(), tenant.table("log").ids()) == ([2], [1])
    tenant.post("cdc/dead-letters/replay")
    assert tenant.post("/flush")["deadLetters"] == 1
    [letter] = tenant.get("cdc/dead-letters")["items"]
    tenant.post("cdc/dead-letters/replay", {"ids": [letter["id"]]})
    tenant.post("/flush")
    assert tenant.table("t").ids() == [1, 2]


def test_a_renamed_mirror_takes_its_deletes_and_text_is_read_by_the_tenants_settings(tenant):
    table, sender = tenant.new_table({"id": "int64", "day": "date", "sum": "float64"}, "t"), Sender(tenant)
    assert sender.flush(insert(1, 1), insert(2, 2, day="01/02/2026", sum="1,5"))["deadLetters"] == 1
    table.patch("", {"name": "renamed"})
    tenant.put("cdc/settings", {"date_format": "%Y"}, expect=400)
    tenant.put("cdc/settings", {"date_format": "%d/%m/%Y", "decimal": ","})
    tenant.post("cdc/dead-letters/replay")
    sender.flush(delete(3, 1))

    assert without_own(tenant.table("renamed").rows()) == [{"id": 2, "day": "2026-02-01", "sum": 1.5}]
    table.get(expect=404)


@pytest.mark.exhaustive
def test_one_wide_and_sparse_batch_is_flushed_in_pieces(tenant):
    events = [insert(n, n, **{f"c{n % 900}": 1}) for n in range(34_000)]
    assert Sender(tenant, mode="log").flush(*events)["eventsFlushed"] == len(events)
    assert [snapshot["added_rows"] for snapshot in tenant.table("t").snapshots()] == [17_000, 17_000]
