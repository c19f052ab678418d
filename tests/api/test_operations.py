"""Health, metrics, CORS, the base path, request ids and logs."""

import io
import json
import re
import stat
from contextlib import redirect_stderr

import pytest
from prometheus_client.parser import text_string_to_metric_families

from catalog_store.logs import configure_logs
from tests.support.client import Client, Operator
from tests.support.tables import ID, spanning, unique, with_token

ORIGIN = "https://app.example"


@pytest.fixture
def log():
    """Reads the lines logged so far."""
    with redirect_stderr(written := io.StringIO()):
        configure_logs("debug")
    yield lambda: [json.loads(line) for line in written.getvalue().splitlines()]
    configure_logs("warning")


def samples(client):
    families = text_string_to_metric_families(client.send("GET", "/metrics").text)
    return {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}


def test_health_is_open_and_says_what_is_missing(own_api):
    anyone, checks = Client(own_api.url, None), {"database": "ok", "storage": "ok", "worker": "ok"}
    waiting = checks | {"worker": "no worker is running; one takes some seconds to start"}
    assert anyone.get("/health") == {"status": "degraded", "checks": waiting}
    own_api.catalog.job_queue.announce("w")
    assert anyone.get("/health") == {"status": "ok", "checks": checks}
    own_api.catalog.job_queue.retire("w")


def test_health_reports_broken_storage_without_naming_its_path(new_api):
    api = new_api()
    (warehouse := api.folder / "data/warehouse").rmdir()
    warehouse.write_text("in the way")
    reason = Client(api.url, None).get("/health", expect=200)["checks"]["storage"]
    assert reason == "the warehouse is not answering, or refuses the server's keys"


def test_metrics_count_requests_by_route_and_jobs_by_state(own_api):
    watcher, tenant = spanning(own_api, "metrics"), own_api.operator.new_tenant()
    tenant.new_table(ID).post("query?wait=0", {}, expect=202)
    before = samples(watcher)
    for _ in range(3):
        tenant.get(f"namespaces/{unique()}", expect=404)
    after = samples(watcher)
    series = ("lakeward_http_requests_total", "/api/v1/tenants/<tenant>/namespaces/<namespace>", "404", "GET")
    assert after[series] - before.get(series, 0) == 3
    assert (after["lakeward_jobs", "query", "queued"], after["lakeward_jobs", "queued", "write"]) == (1, 0)
    assert after["lakeward_workers",] == 0
    assert tenant.name not in str(after)


def test_cors_admits_the_listed_origins_alone(new_api, local_api):
    api = new_api({"LAKEWARD_CORS_ORIGINS": f"{ORIGIN}/, http://[::1]:3000"})

    def headers(server, origin, method="GET", **others):
        return (
            Client(server.url, None)
            .send(method, "/api/v1/tenants", headers={"Origin": origin, **others})
            .headers
        )

    asking = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "authorization"}
    preflight = headers(api, ORIGIN, "OPTIONS", **asking)
    assert preflight["Access-Control-Allow-Origin"] == ORIGIN
    assert preflight["Access-Control-Allow-Headers"] == "authorization"
    # On a 401 too, or the page could not read why.
    exposed = headers(api, "http://[::1]:3000")["Access-Control-Expose-Headers"].split(", ")
    assert {"Location", "Retry-After", "ETag", "X-Request-Id", "Idempotent-Replayed"} <= set(exposed)
    for server, origin in ((api, f"{ORIGIN}.other"), (api, "https://appxexample"), (local_api, ORIGIN)):
        assert "Access-Control-Allow-Origin" not in headers(server, origin)


def test_a_base_path_serves_with_or_without_a_proxy_that_strips_it(new_api):
    api = new_api({"LAKEWARD_BASE_PATH": "lake/house/"})
    tenant = Operator(f"{api.url}/lake/house", api.operator.token).new_tenant()
    table = tenant.new_table(ID, "a/b")
    assert tenant.pyiceberg().list_tables("db") == [("db", "a/b")]
    for url in (tenant.url, api.url):
        response = Client(url, tenant.token).send("POST", f"{table.base}/query?wait=0")
        assert response.headers["Location"] == f"/lake/house{tenant.base}/jobs/{response.json()['id']}/result"
    api.operator.get("/lake/househealth", expect=404)


def test_a_plain_request_id_is_kept_and_any_other_replaced(local_api):
    def answered(given):
        return local_api.operator.send("GET", "/absent", headers={"X-Request-Id": given}).headers[
            "X-Request-Id"
        ]

    assert answered("trace-1.a_b") == "trace-1.a_b"
    for given in (None, "a b", "x" * 65, "é"):
        assert re.fullmatch(r"[0-9a-f]{32}", answered(given))


def test_unknown_paths_and_methods_fail_in_the_usual_shape(local_api):
    assert local_api.operator.get("/api/v1/absent", expect=404)["type"] == "NotFoundException"
    response = local_api.operator.send("PATCH", "/api/v1/tenants")
    assert (response.json()["error"]["code"], response.json()["error"]["retryable"]) == (405, False)
    assert sorted(response.headers["Allow"].split(", ")) == ["GET", "HEAD", "OPTIONS"]


def test_logs_have_a_line_for_each_request_and_no_secret(s3_api, log):
    tenant = s3_api.operator.new_tenant()
    form = {"grant_type": "client_credentials", "client_secret": tenant.token}
    token = tenant.send("POST", "/v1/oauth/tokens", data=form).json()["access_token"]
    vended = with_token(tenant.new_table(ID), token).get("credentials")
    response = tenant.send("GET", "namespaces?token=in-the-query")
    with_token(tenant, "a-wrong-token").get(expect=401)

    [line] = [line for line in log() if line.get("request_id") == response.headers["X-Request-Id"]]
    expected = {"method": "GET", "path": f"{tenant.base}/namespaces", "status": 400, "caller": "admin"}
    assert {key: line[key] for key in expected} == expected
    secrets = [
        tenant.token,
        token,
        s3_api.operator.token,
        vended["secret_access_key"],
        vended["session_token"],
    ]
    secrets += [s3_api.environment["AWS_SECRET_ACCESS_KEY"], "in-the-query", "a-wrong-token"]
    assert [secret for secret in secrets if secret in str(log())] == []


def test_an_unexpected_failure_is_explained_in_the_log_alone(local_api, log, monkeypatch):
    monkeypatch.setattr(local_api.catalog.tenants, "list", lambda *_, **__: 1 / 0)
    error = local_api.operator.get("/api/v1/tenants", headers={"X-Request-Id": "r1"}, expect=500)
    assert error["message"] == "The server failed. Its log has the cause, under the request id r1."
    [line] = [line for line in log() if line["level"] == "error"]
    assert (line["request_id"], line["exception"].splitlines()[-1]) == (
        "r1",
        "ZeroDivisionError: division by zero",
    )


def test_the_operators_token_is_made_once_and_kept_from_other_users(new_api, tmp_path):
    new_api({"LAKEWARD_ADMIN_TOKEN": ""}, tmp_path)
    file = tmp_path / "data/admin-token"
    token = file.read_text().strip()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert (
        Client(new_api({"LAKEWARD_ADMIN_TOKEN": ""}, tmp_path).url, token).get("/api/v1/me")["role"]
        == "operator"
    )
