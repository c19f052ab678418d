"""Principals, their secrets, and the tokens that are issued for those."""

import hashlib

import pytest

from catalog_store.access import authentication
from catalog_store.model.clock import now_ms
from tests.support.client import Client
from tests.support.tables import ID, names, stored_rows, unique, with_token

EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"


def ask(client, auth=None, **form):
    form = {"grant_type": "client_credentials"} | form
    return Client(client.url, None).send("POST", "/v1/oauth/tokens", data=form, auth=auth)


def logged_in(client):
    return with_token(client, ask(client, client_secret=client.token).json()["access_token"])


def exchanged(client):
    return with_token(
        client, ask(client, grant_type=EXCHANGE, subject_token=client.token).json()["access_token"]
    )


def statuses(*clients):
    return [client.send("GET", "/api/v1/me").status_code for client in clients]


@pytest.fixture
def clock(monkeypatch):
    """Sets authentication's time to so many seconds after the call."""

    def move(seconds):
        moment = now_ms() + seconds * 1000
        monkeypatch.setattr(authentication, "now_ms", lambda: moment)

    return move


def test_a_principal_of_a_tenant_is_made_read_changed_and_deleted(tenant):
    issued = tenant.post("principals", {"name": "ci/é 1", "role": "reader"}, expect=201)
    client, path = with_token(tenant, issued.pop("client_secret")), "principals/ci%2F%C3%A9%201"
    assert client.get("/api/v1/me") == issued | {"tenant": tenant.name, "grants": []}
    shown = tenant.get(path)
    assert shown == issued | {"created_at": shown["created_at"], "rotated_at": None}
    assert names(tenant.get("principals")) == ["admin", "ci/é 1"]
    assert tenant.post("principals", {"name": "ci/é 1", "role": "writer"}, expect=409)["field"] == "name"
    assert tenant.patch(path, {"role": "writer"}) == shown | {"role": "writer"}
    tenant.delete(path, expect=204)
    tenant.get(path, expect=404)
    client.get(expect=401)


def test_a_principal_that_spans_tenants_is_apart_from_theirs(api, tenant):
    request = {"name": unique(), "role": "analyst"}
    analyst = with_token(tenant, api.operator.post("/api/v1/principals", request)["client_secret"])
    api.operator.post("/api/v1/principals", request, expect=409)
    tenant.get(f"principals/{request['name']}", expect=404)
    assert (analyst.get("/api/v1/me")["tenant"], names(analyst.get("namespaces"))) == (None, ["db"])
    path = f"/api/v1/principals/{request['name']}"
    rotated = with_token(tenant, api.operator.post(f"{path}/rotate")["client_secret"])
    assert statuses(analyst, rotated) == [401, 200]
    api.operator.delete(path)
    assert statuses(rotated) == [401]


def test_roles_of_the_other_kind_and_reserved_names_are_refused(api, tenant):
    for role in ("operator", "provisioner", "analyst", "metrics", "Admin"):
        assert tenant.post("principals", {"name": "p", "role": role}, expect=400)["field"] == "role"
        assert tenant.patch("principals/admin", {"role": role}, expect=400)["field"] == "role"
    assert (
        api.operator.post("/api/v1/principals", {"name": "p", "role": "admin"}, expect=400)["field"] == "role"
    )
    for name in ("", "operator", "system", "anonymous", "oidc:me", "x" * 256):
        assert tenant.post("principals", {"name": name, "role": "reader"}, expect=400)["field"] == "name"


def test_only_hashes_of_secrets_are_stored_even_with_an_idempotency_key(api, tenant):
    key = {"Idempotency-Key": unique()}
    secret = tenant.post("principals", {"name": "p", "role": "reader"}, headers=key)["client_secret"]
    again = tenant.post("principals", {"name": "p", "role": "reader"}, headers=key, expect=409)
    assert "a secret is shown only once" in again["message"]
    token, stored = logged_in(tenant).token, repr(stored_rows(api))
    for text in (secret, token):
        assert (text in stored, hashlib.sha256(text.encode()).hexdigest() in stored) == (False, True)
    assert api.operator.token not in stored


def test_rotation_ends_the_old_secret_and_all_its_tokens(tenant):
    old = tenant.new_principal("reader", "p")
    token = logged_in(old)
    descendant, issued = exchanged(token), tenant.post("principals/p/rotate")
    assert issued["client_id"] == old.client_id
    assert statuses(old, token, descendant, with_token(old, issued["client_secret"])) == [401, 401, 401, 200]


def test_with_a_grace_they_end_when_it_does(tenant, clock):
    old = tenant.new_principal("reader", "p")
    earlier = logged_in(old)
    new = with_token(old, tenant.post("principals/p/rotate", {"grace_seconds": 600})["client_secret"])
    clock(300)
    clients = old, earlier, logged_in(old), exchanged(earlier), new
    assert statuses(*clients) == [200] * 5
    clock(600)
    assert statuses(*clients) == [401, 401, 401, 401, 200]
    for grace in (-1, 30 * 24 * 3600 + 1, "60", 1.5):
        assert (
            tenant.post("principals/p/rotate", {"grace_seconds": grace}, expect=400)["field"]
            == "grace_seconds"
        )


def test_a_later_rotation_never_revives_or_prolongs_a_secret(tenant):
    first = tenant.new_principal("reader", "p")
    second = with_token(first, tenant.post("principals/p/rotate")["client_secret"])
    tenant.post("principals/p/rotate", {"grace_seconds": 600})
    assert statuses(first, second) == [401, 200]


def test_no_token_is_issued_for_a_secret_that_is_rotated_during_the_request(api, tenant, monkeypatch):
    client, new_secret = tenant.new_principal("reader", "p"), authentication.new_secret

    def rotate_first():
        tenant.post("principals/p/rotate")
        return new_secret()

    monkeypatch.setattr(authentication, "new_secret", rotate_first)
    assert ask(client, client_secret=client.token).status_code == 401


def test_a_token_is_issued_for_a_form_for_basic_and_for_either_exchange(tenant):
    pair, token = (tenant.client_id, tenant.token), logged_in(tenant).token
    responses = [
        ask(tenant, client_id=pair[0], client_secret=pair[1], scope="catalog"),
        ask(tenant, pair),
        ask(tenant, grant_type=EXCHANGE, subject_token=token),
        ask(tenant, pair, grant_type=EXCHANGE, subject_token="lw_expired"),
    ]
    for response in responses:
        body = response.json()
        assert with_token(tenant, body.pop("access_token")).get("/api/v1/me")["name"] == "admin"
        assert body == {
            "token_type": "bearer",
            "expires_in": 3600,
            "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
        }
        assert response.headers["Cache-Control"] == "no-store"


def test_the_token_route_fails_in_oauths_shape(tenant):
    refusals = [
        (ask(tenant, client_id=tenant.client_id, client_secret="wrong"), 401, "invalid_client"),
        (ask(tenant, client_id="another", client_secret=tenant.token), 401, "invalid_client"),
        (ask(tenant, (tenant.client_id, "wrong")), 401, "invalid_client"),
        (ask(tenant, client_id="\0", client_secret=b"\0\xff"), 401, "invalid_client"),
        (ask(tenant), 401, "invalid_client"),
        (ask(tenant, grant_type=EXCHANGE, subject_token="lw_unknown"), 401, "invalid_client"),
        (ask(tenant, grant_type="password"), 400, "unsupported_grant_type"),
        (tenant.send("POST", "/v1/oauth/tokens", json={"grant_type": "x"}), 400, "invalid_request"),
    ]
    for response, status, error in refusals:
        assert (response.status_code, response.json()["error"]) == (status, error)
        assert list(response.json()) == ["error", "error_description"]
        assert ("WWW-Authenticate" in response.headers) == (status == 401)


def test_a_token_expires_after_an_hour_and_cannot_then_be_exchanged(tenant, clock):
    token = logged_in(tenant)
    clock(3600)
    assert statuses(token, tenant) == [401, 200]
    assert ask(token, grant_type=EXCHANGE, subject_token=token.token).status_code == 401


def test_the_operators_tokens_end_when_its_secret_is_replaced(api, new_api):
    token = ask(api.operator, ("operator", api.operator.token)).json()["access_token"]
    assert Client(api.url, token).get("/api/v1/me")["role"] == "operator"
    restarted = new_api(api.environment | {"LAKEWARD_ADMIN_TOKEN": "another-operators-token"})
    assert statuses(Client(restarted.url, token), restarted.operator) == [401, 401]


def test_every_revocation_holds_on_the_next_request_to_another_server(api, tenant, new_api):
    second, table = new_api(api.environment), tenant.new_table(ID, "t")
    token = logged_in(tenant.new_principal("reader", "p")).token

    def load():
        return Client(second.url, token).send("GET", table.v1.base).status_code

    assert load() == 200
    tenant.patch("principals/p", {"role": "none"})
    assert load() == 404
    grant = tenant.post("principals/p/grants", {"role": "reader", "namespace": "db", "table": "t"})
    assert load() == 200
    tenant.delete(f"principals/p/grants/{grant['id']}")
    assert load() == 404
    tenant.patch("principals/p", {"role": "reader"})
    api.operator.put(tenant.base, {"state": "suspended"})
    assert load() == 403
    api.operator.put(tenant.base, {"state": "active"})
    assert load() == 200
    secret = tenant.post("principals/p/rotate")["client_secret"]
    assert load() == 401
    token = secret
    assert load() == 200
    tenant.delete("principals/p")
    assert load() == 401
