"""Which tenants an OIDC token reaches: those that it claims, as they were when it was issued."""

import time
import uuid
from types import SimpleNamespace

import pytest
import requests

from catalog_store.model import clock
from tests.access.test_oidc import issuer, trusting, who  # noqa: F401
from tests.dashboard.test_session import Session
from tests.support.client import Client


@pytest.fixture
def history(trusting, issuer, monkeypatch):  # noqa: F811
    """Makes, drops and restores tenants at chosen seconds of the last hour, and issues tokens for `name`."""
    start = int(time.time()) - 3000
    operator = trusting.operator
    name = f"t{uuid.uuid4().hex[:12]}"

    def at(second):
        moment = round((start + second) * 1000) * 1_000_000
        monkeypatch.setattr(clock, "time", SimpleNamespace(time_ns=lambda: moment))

    def create(second, name=name):
        at(second)
        return operator.put(f"/api/v1/tenants/{name}", {}, expect=201)["id"]

    def drop(second, name=name):
        at(second)
        operator.delete(f"/api/v1/tenants/{name}")

    def restore(second, tenant_id):
        at(second)
        operator.post(f"/api/v1/dropped/{tenant_id}/restore", {"name": name})

    def token(second):
        return issuer.token(lakeward_tenant=name, lakeward_role="admin", iat=start + second)

    def accepted(*seconds):
        return [second for second in seconds if who(trusting, token(second)) != 401]

    return SimpleNamespace(
        name=name, create=create, drop=drop, restore=restore, token=token, accepted=accepted
    )


def refusal(server, token):
    return Client(server.url, token).get("/api/v1/me", expect=401)["message"]


def test_only_the_tenant_claim_star_spans_tenants(trusting, issuer):  # noqa: F811
    for role in ("operator", "provisioner", "analyst", "metrics"):
        assert "has no lakeward_tenant" in refusal(trusting, issuer.token(lakeward_role=["staff", role]))
        assert who(trusting, issuer.token(lakeward_tenant="*", lakeward_role=role)) == (None, role)
    for claim in (["*"], "**", " *", "t*", True, {}):
        assert who(trusting, issuer.token(lakeward_tenant=claim, lakeward_role="operator")) == 401
    assert who(trusting, issuer.token(lakeward_tenant="*", lakeward_role="admin")) == 401

    # It names no one tenant, so it also reaches those that are made after it.
    spanning = issuer.token(lakeward_tenant="*", lakeward_role="analyst", iat=None)
    Client(trusting.url, spanning).get(trusting.operator.new_tenant().base, expect=200)


def test_a_token_from_before_its_tenant_or_of_unknown_age_is_refused(trusting, issuer, history):  # noqa: F811
    history.create(100.5)
    assert history.accepted(-(10**30), 0, 99, 100, 101) == [100, 101]
    assert "Get a new one" in refusal(trusting, history.token(99))
    for iat in (None, str(int(time.time()))):
        token = issuer.token(lakeward_tenant=history.name, lakeward_role="admin", iat=iat)
        assert "needs iat" in refusal(trusting, token)


def test_a_dropped_tenants_token_and_session_miss_the_next_of_its_name(trusting, history):  # noqa: F811
    history.create(0)
    token = history.token(50)
    session = Session(trusting.url, token)
    assert session.send().status_code == 200
    exchange = {"grant_type": "urn:ietf:params:oauth:grant-type:token-exchange", "subject_token": token}
    assert requests.post(f"{trusting.url}/v1/oauth/tokens", exchange, timeout=60).status_code == 401

    history.drop(100)
    history.create(101)
    assert session.send().status_code == 401
    Client(trusting.url, token).get(f"/v1/{history.name}/namespaces", expect=401)
    # A provider whose clock is ahead may have issued these before the drop.
    assert history.accepted(50, 101, 129, 131) == [131]


def test_a_restored_tenant_takes_its_own_tokens_and_not_those_of_another(history):
    first = history.create(0)
    history.drop(100)
    history.restore(200, first)
    assert history.accepted(50, 100, 150, 200) == [50, 100, 200]

    history.drop(300)
    history.create(400)
    history.drop(500)
    history.restore(600, first)
    assert history.accepted(450, 550, 600) == [600]


def test_an_older_tenant_that_is_restored_under_the_name_takes_no_earlier_token(history):
    older = history.create(0, f"{history.name}-older")
    history.create(100)
    history.drop(200, f"{history.name}-older")
    history.drop(300)
    history.restore(400, older)
    assert history.accepted(50, 150, 350, 400) == [400]
