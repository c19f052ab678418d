"""Valid messages with one part changed at random."""

import random

import pytest

from tests.capture.senders import Socket, batch, delete, insert, update
from tests.support.mutation import mutated


def send_mutated(tenant, rounds):
    """Returns how many events were acknowledged as new."""
    chance, outcomes, accepted = random.Random(0), set(), 0
    with Socket(tenant) as socket:
        for number in range(rounds):
            first = 10 * number + 10
            events = [
                insert(first, number, name="a", tags=[1], price=1.5) | {"timestamp": 1, "metadata": {"k": 1}},
                update(first + 1, number, unchanged=["name"]) | {"before": {"id": number}},
                delete(first + 2, number - 1),
            ]
            others = {"sourceShardName": "north", "correlationId": "c"}
            message = (
                batch(first, *events, **others)
                if number % 5
                else {"type": "connect", "sourceDoId": "a", **others}
            )
            reply = socket.ask(sent := mutated(message, chance))
            assert reply.get("reason") != "internal_error", sent
            outcomes.add(reply["type"])
            accepted += reply["details"]["eventsProcessed"] if reply["type"] == "ack" else 0
    assert outcomes == {"ack", "nack", "status"}
    return accepted


def test_each_is_answered_and_what_is_acknowledged_is_buffered(api):
    tenant = api.operator.new_tenant()
    assert send_mutated(tenant, 300) == tenant.get("/status")["buffer"]["eventCount"]
    api.operator.delete(f"{tenant.base}?cascade=true")


@pytest.mark.exhaustive
def test_what_is_acknowledged_can_be_flushed(local_server):
    tenant = local_server.operator.new_tenant()
    accepted = send_mutated(tenant, 300)
    assert (result := tenant.post("/flush"))["errors"] == []
    assert result["eventsFlushed"] + result["deadLetters"] == accepted
