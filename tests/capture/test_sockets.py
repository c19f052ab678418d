"""The DoLake protocol on /ws."""

import json

import pytest
import simple_websocket

from tests.capture.senders import Socket, batch, insert
from tests.support.services import wait_for


@pytest.fixture
def tenant(local_api):
    return local_api.operator.new_tenant()


def refusal(reply):
    return reply["type"], reply["sequenceNumber"], reply["reason"], reply["shouldRetry"]


def status_of_handshake(client, **query):
    with pytest.raises(simple_websocket.ConnectionError) as refused:
        Socket(client, **query)
    return refused.value.status_code


def test_each_message_gets_its_reply_with_the_correlation_id(tenant):
    with Socket(tenant, {"X-Client-ID": "shard-1", "X-Shard-Name": "north"}) as socket:
        ack = socket.ask(batch(3, insert(1, 1), source=None, correlationId="one"))
        assert (ack["type"], ack["sequenceNumber"], ack["status"], ack["correlationId"]) == (
            "ack",
            3,
            "ok",
            "one",
        )
        assert (
            socket.ask(json.dumps(batch(3, insert(1, 1), source="shard-1")).encode())["status"] == "duplicate"
        )
        pong = socket.ask({"type": "heartbeat", "correlationId": 2, "pendingEvents": 0})
        assert sorted(pong) == ["correlationId", "serverTime", "timestamp", "type"]
        status = socket.ask({"type": "connect", "sourceDoId": "shard-1", "lastAckSequence": 0})
        assert (status["type"], status["state"], status["buffer"]["eventCount"]) == ("status", "receiving", 1)
        assert (status["connectedSources"], status["lastReceivedSequence"]) == (1, 3)
        assert [(s["id"], s["shard"], s["connected"]) for s in tenant.get("cdc/sources")["items"]] == [
            ("shard-1", "north", True)
        ]
    wait_for(lambda: tenant.get("/status")["connectedSources"] == 0, "the source to go")


def test_batches_sent_without_waiting_are_answered_in_order(tenant):
    with Socket(tenant) as socket:
        for number in range(30):
            socket.send(batch(number, insert(number, number, text="é" * 3_000 * number)))
        assert [socket.receive()["sequenceNumber"] for _ in range(30)] == list(range(30))


def test_a_refused_message_gets_a_nack_and_the_socket_goes_on(new_tenant):
    with Socket(new_tenant()) as socket:
        assert socket.ask(batch(1, insert(1, 1, text="x" * 900_000)))["status"] == "buffered"
        assert refusal(socket.ask("{")) == ("nack", None, "invalid_format", False)
        assert refusal(socket.ask({"type": "other"})) == ("nack", None, "invalid_format", False)
        assert refusal(socket.ask(batch(2, {"sequence": 1}))) == ("nack", 2, "invalid_format", False)
        assert refusal(socket.ask(batch(1, insert(2, 2)))) == ("nack", 1, "invalid_sequence", False)
        assert refusal(socket.ask(" " * (16 * 2**20 + 1))) == ("nack", None, "payload_too_large", False)
        full = socket.ask(batch(2, insert(2, 2, text="x" * 200_000), correlationId="c"))
        assert (refusal(full), full["retryDelayMs"], full["correlationId"]) == (
            ("nack", 2, "buffer_full", True),
            1000,
            "c",
        )
        assert socket.ask(batch(2, insert(2, 2)))["type"] == "ack"


def test_batches_count_towards_the_tenants_rate(local_api, tenant):
    with Socket(tenant) as socket:
        local_api.operator.put(tenant.base, {"quota": {"requests_per_second": 1}})
        numbers = iter(range(10_000))
        nack = wait_for(
            lambda: (reply := socket.ask(batch(next(numbers))))["type"] == "nack" and reply, "a nack"
        )
    assert (nack["reason"], nack["shouldRetry"], nack["retryDelayMs"] > 0) == ("rate_limited", True, True)


def test_a_handshake_is_refused_as_any_request_is(local_api, tenant):
    assert status_of_handshake(tenant.new_principal("reader")) == 403
    assert status_of_handshake(tenant, mode="other") == status_of_handshake(tenant, format="other") == 400
    assert status_of_handshake(tenant, tenant=local_api.operator.new_tenant().name) == 404
    with Socket(local_api.operator, tenant=tenant.name) as socket:
        assert socket.ask(batch(1, insert(1, 1)))["status"] == "ok"


def test_a_revoked_credential_ends_its_socket_at_the_next_batch(tenant):
    with Socket(tenant.new_principal("writer", "source")) as socket:
        socket.ask(batch(1, insert(1, 1)))
        tenant.delete("principals/source")
        with pytest.raises(simple_websocket.ConnectionClosed) as closed:
            socket.ask(batch(2, insert(2, 2)))
    assert (closed.value.reason, tenant.get("/status")["buffer"]["eventCount"]) == (1008, 1)


def test_sockets_take_at_most_half_of_the_threads(new_api):
    tenant = new_api({"LAKEWARD_THREADS": "8"}).operator.new_tenant()
    with Socket(tenant), Socket(tenant), Socket(tenant), Socket(tenant):
        assert status_of_handshake(tenant) == 429


def test_a_server_that_is_stopping_says_so(new_api):
    api = new_api()
    api.app.extensions["is_stopping"] = lambda: bool(stopping)
    stopping = []
    with Socket(api.operator.new_tenant()) as socket:
        stopping.append(True)
        with pytest.raises(simple_websocket.ConnectionClosed) as closed:
            assert refusal(socket.ask(batch(1, insert(1, 1)))) == ("nack", 1, "shutting_down", True)
            socket.receive()
    assert (closed.value.reason, closed.value.message) == (1001, "shutting_down")


@pytest.mark.long
def test_a_flush_is_answered_when_it_ends_and_holds_up_no_other_message(local_server):
    tenant = local_server.operator.new_tenant()
    with Socket(tenant) as socket:
        socket.ask(batch(1, insert(1, 1), insert(2, 2)))
        socket.send({"type": "flush_request", "correlationId": "f"})
        assert socket.ask({"type": "heartbeat"})["type"] == "pong"
        flushed = socket.receive()
    assert (flushed["type"], flushed["correlationId"]) == ("flush_response", "f")
    assert (flushed["result"]["success"], flushed["result"]["eventsFlushed"]) == (True, 2)
    assert tenant.table("t").get()["row_count"] == 2
