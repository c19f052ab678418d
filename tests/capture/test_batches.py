"""What is acknowledged and what is refused, over HTTP."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from tests.capture.senders import Sender, batch, delete, event, insert, metrics
from tests.support.client import Client


@pytest.fixture
def tenant(new_tenant):
    return new_tenant()


def buffered(tenant):
    return tenant.get("/status")["buffer"]["eventCount"]


def outcome(ack):
    return ack["status"], ack["details"]["eventsProcessed"]


def test_a_batch_is_acknowledged_and_shows_in_the_status(buffer_api, tenant):
    sent = batch(7, insert(1, 1), insert(2, 1, table="u"), correlationId="c", unknown="ignored")
    ack = tenant.post("cdc", sent, headers={"X-Shard-Name": "north"})
    status = tenant.get("/status")
    assert ack | {"timestamp": 0} == {
        "type": "ack",
        "timestamp": 0,
        "correlationId": "c",
        "sequenceNumber": 7,
        "status": "ok",
        "details": {"eventsProcessed": 2, "bufferUtilization": status["buffer"]["totalSizeBytes"] / 2**20},
    }
    assert (status["state"], status["buffer"]["batchCount"], status["buffer"]["eventCount"]) == (
        "receiving",
        1,
        2,
    )
    assert [(table["namespace"], table["table"]) for table in status["tables"]] == [
        ("default", "t"),
        ("default", "u"),
    ]
    assert [source | {"lastActivityTime": 0} for source in status["sourceStates"]] == [
        {"sourceDoId": "a", "shardName": "north", "connected": False, "lastReceivedSequence": 7}
        | {"batchesReceived": 1, "eventsReceived": 2, "lastActivityTime": 0}
    ]
    assert buffer_api.operator.get(f"/status?tenant={tenant.name}") == status | {"lagSeconds": mock.ANY}
    assert buffer_api.operator.get("/status", expect=400)["field"] == "tenant"


def test_an_event_is_buffered_once_in_whatever_batch_it_comes_again(buffer_api, tenant):
    before = metrics(buffer_api)
    first, second, far = insert(1, 1), insert(2, 2), insert(2**63 - 1, 3)
    assert outcome(tenant.post("cdc", batch(1, first, second, first))) == ("ok", 2)
    assert outcome(tenant.post("cdc", batch(1, first | {"timestamp": 5}, second, first))) == ("duplicate", 0)
    assert outcome(tenant.post("cdc", batch(2, second))) == ("duplicate", 0)
    assert outcome(tenant.post("cdc", batch(3, far, second))) == ("ok", 1)
    # Another row, table or source makes another event, even under the same sequence.
    assert outcome(tenant.post("cdc", batch(4, insert(1, 9), insert(1, 1, table="u")))) == ("ok", 2)
    assert outcome(tenant.post("cdc", batch(1, first, source="b"))) == ("ok", 1)
    assert tenant.get("/status")["dedupStats"] == {"totalChecks": 12, "duplicatesFound": 6}
    grown = {name: value - before[name] for name, value in metrics(buffer_api).items()}
    assert (grown["events_total"], grown["duplicates_total"], grown["backlog_events"]) == (12, 6, 6)


def test_batches_that_race_each_other_buffer_each_event_once(tenant):
    def send(number):
        events = [insert(sequence, sequence) for sequence in range(number % 8, 40)]
        return Client(tenant.url, tenant.token, tenant.base).post("cdc", batch(number % 8, *events))

    with ThreadPoolExecutor(8) as pool:
        assert sum(outcome(ack)[1] for ack in pool.map(send, range(24))) == buffered(tenant) == 40


def test_a_batch_number_with_other_content_is_refused_until_the_source_is_reset(tenant):
    tenant.post("cdc", batch(1, insert(1, 1, name="ann")))
    other = batch(1, insert(1, 1, name="bob"))
    assert tenant.post("cdc", other, expect=409)["type"] == "InvalidSequenceException"
    assert tenant.post("cdc/sources/a/reset")["last_batch"] is None
    assert outcome(tenant.post("cdc", other)) == ("ok", 1)
    tenant.post("cdc/sources/unknown/reset", expect=404)

    tenant.delete("cdc/sources/a")
    assert tenant.get("cdc/sources")["items"] == []
    assert outcome(tenant.post("cdc", other)) == ("ok", 1)
    assert (tenant.get("cdc/sources/a")["resets"], buffered(tenant)) == (2, 3)


def test_a_full_buffer_refuses_with_a_delay_but_still_knows_a_duplicate(tenant, new_tenant):
    sender, large = Sender(tenant), "x" * 300_000
    assert [sender.send(insert(n, n, text=large))["status"] for n in range(3)] == ["ok", "ok", "buffered"]
    refused = tenant.send("POST", "cdc?namespace=db", json=batch(9, insert(3, 3, text=large)))
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    assert refused.json()["error"]["type"] == "BufferFullException"
    assert sender.send(insert(0, 0, text=large))["status"] == "duplicate"
    # The refusal left neither the batch's number nor its event remembered.
    assert outcome(tenant.post("cdc?namespace=db", batch(9, insert(3, 3)))) == ("buffered", 1)
    sender.send(insert(4, 4, text=large * 4), expect=413)
    assert Sender(new_tenant()).send(insert(1, 1, text=large))["status"] == "ok"


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"sequenceNumber": None}, "sequenceNumber"),
        ({"sequenceNumber": -1}, "sequenceNumber"),
        ({"sourceDoId": None}, "sourceDoId"),
        ({"sourceDoId": "a\0b"}, "sourceDoId"),
        ({"type": "heartbeat"}, "type"),
        ({"events": None}, "events"),
        ({"events": [insert(1, 1), insert(2**63, 1)]}, "events[1].sequence"),
        ({"events": [event(1, "MERGE", "1", {})]}, "events[0].operation"),
        ({"events": [event(1, "INSERT", None, {})]}, "events[0].rowId"),
        ({"events": [event(1, "UPDATE", "1", [1])]}, "events[0].after"),
        ({"events": [insert(1, 1), delete(2, 1, table="")]}, "table"),
        ({"events": [insert(1, 1, text="\ud800")]}, None),
    ],
)
def test_a_faulty_batch_names_its_fault_and_leaves_nothing(local_api, change, field):
    tenant = local_api.operator.new_tenant()
    assert tenant.post("cdc", batch(1, insert(1, 1)) | change, expect=400).get("field") == field
    assert (buffered(tenant), tenant.get("cdc/sources")["items"]) == (0, [])


def test_a_body_that_a_flush_could_not_read_is_refused(tenant):
    text = json.dumps(batch(1, insert(1, 1, value="VALUE"))).encode()
    for value in (b"[" * 100_000 + b"]" * 100_000, b'"\xff"', b"NaN", b"{"):
        tenant.post("cdc", data=text.replace(b'"VALUE"', value), expect=400)
    tenant.post("cdc?format=csv", data=text, expect=400)
    assert buffered(tenant) == 0


def test_a_row_is_refused_well_before_it_is_too_deep_to_parse(tenant):
    text = json.dumps(batch(1, insert(1, 1, value="VALUE")))
    depth = sys.getrecursionlimit() - 150
    error = tenant.post("cdc", data=text.replace('"VALUE"', "[" * depth + "]" * depth), expect=400)
    assert (error["field"], error["message"]) == ("events", "A row is nested too deeply.")
    assert tenant.post("cdc", data=text.replace('"VALUE"', "[" * 500 + "]" * 500))["status"] == "ok"


@pytest.mark.parametrize("between", [",", "],["])
def test_a_body_holds_only_one_batch(tenant, between):
    text = json.dumps(batch(1, insert(1, 1)))
    assert "not valid" in tenant.post("cdc", data=text + between + text, expect=400)["message"]
    assert buffered(tenant) == 0


def test_a_grant_on_one_table_takes_only_batches_that_stay_within_it(tenant):
    tenant.new_table({"id": "int64"}, "t")
    source = tenant.new_principal("none", "source")
    tenant.post("principals/source/grants", {"role": "writer", "namespace": "db", "table": "t"})
    Sender(source).send(insert(1, 1))
    Sender(source, "b").send(insert(2, 2), insert(3, 3, table="u"), expect=403)
    assert (buffered(tenant), source.get("/status")["sourceStates"]) == (1, [])


def test_a_grant_on_a_part_of_the_tenant_cannot_use_anothers_source(tenant):
    part = tenant.new_principal("none", "part")
    tenant.post("principals/part/grants", {"role": "writer", "namespace": "db"})
    Sender(tenant).send(insert(1, 1))
    assert "another principal's" in part.post("cdc?namespace=db", batch(2), expect=403)["message"]
    assert tenant.post("cdc?namespace=db", batch(2, insert(2, 2)))["status"] == "ok"
    tenant.delete("cdc/sources/a")
    assert Sender(part).send(insert(3, 3))["status"] == "ok"


def test_tenants_share_no_source_and_see_no_other_buffer(tenant, new_tenant):
    other = new_tenant()
    tenant.post("cdc", batch(1, insert(1, 1)))
    other.get("cdc/sources/a", expect=404)
    assert outcome(other.post("cdc", batch(1, insert(1, 1), insert(2, 2)))) == ("ok", 2)
    other.get(f"/status?tenant={tenant.name}", expect=404)
    other.post(f"/flush?tenant={tenant.name}", expect=404)
    assert (buffered(tenant), buffered(other)) == (1, 2)


def test_a_batch_is_limited_in_its_events_and_its_tables(local_api):
    sender = Sender(local_api.operator.new_tenant())
    assert "100,000 events" in sender.send(*[delete(1, 1)] * 100_001, expect=413)["message"]
    assert "1,000 tables" in sender.send(*(delete(1, 1, f"t{n}") for n in range(1001)), expect=413)["message"]
