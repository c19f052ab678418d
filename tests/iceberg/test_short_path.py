"""The short path and Flask's routes give the same answers, and spend, log and count the same."""

from itertools import product
from unittest import mock

import pytest
from flask import request_started

from tests.support.tables import spanning, view_request

ROLES = ("none", "reader", "writer", "admin")
HEADERS = (
    {},
    {"If-None-Match": "*"},
    {"If-None-Match": 'W/"other", "tags"'},
    {"Accept-Encoding": "gzip;q=0"},
    {"X-Iceberg-Access-Delegation": "remote-signing"},
    {"X-Iceberg-Access-Delegation": "vended-credentials"},
    {"Lakeward-Expected-Table-Id": "0" * 32},
    {"Lakeward-Expected-Namespace-Id": "0" * 32},
    {"Lakeward-Expected-Principal-Id": "0" * 32},
    {"Authorization": "Bearer unknown"},
    {"Authorization": "Basic !"},
)
NAMES = (
    "db/tables/t",
    "db/tables/t?snapshots=refs",
    "db/tables/delta",
    "db/tables/v",
    "no/tables/t",
    "db/tables/%FF",
)


class BothPaths:
    def __init__(self, api):
        self._client = api.app.test_client(use_cookies=False)
        self.statuses = set()

    def ask(self, method, path, token, headers=None):
        sent = {"Authorization": f"Bearer {token}", "X-Request-Id": "same", **(headers or {})}
        short, reached_flask = self._send(method, path, sent)
        with mock.patch("app.iceberg.short_path._ONLY_REFS", {}):
            assert self._send(method, path, sent) == (short, True)
        assert reached_flask == (short[0] >= 400)
        self.statuses.add(short[0])
        return short

    def _send(self, method, path, headers):
        started = []
        with (
            mock.patch("app.web.observability.structlog") as log,
            request_started.connected_to(lambda app: started.append(app)),
        ):
            response = self._client.open(path, method=method, headers=headers)
        [line] = [one.kwargs | {"ms": 0} for one in log.get_logger().info.call_args_list]
        return (response.status_code, dict(response.headers), response.data, line), bool(started)


@pytest.fixture
def filled(api):
    tenant = api.operator.new_tenant()
    tenant.new_table({"id": "int64"}, "t")
    tenant.new_table({"id": "int64"}, "delta", format="delta")
    tenant.v1.post("namespaces/db/views", view_request("v"))
    return tenant


def test_every_role_state_and_header_gets_the_same_answer(api, filled):
    both = BothPaths(api)
    base = f"{filled.v1.base}/namespaces"
    tokens = [
        filled.post("principals", {"name": f"a-{role}", "role": role})["client_secret"] for role in ROLES
    ]
    tokens += [spanning(api, role).token for role in ("analyst", "provisioner", "metrics")]
    tokens += [api.operator.token, api.operator.new_tenant().token]
    for method, token, name in product(("GET", "HEAD"), tokens, NAMES):
        both.ask(method, f"{base}/{name}", token)
    for method, headers in product(("GET", "HEAD"), HEADERS):
        both.ask(method, f"{base}/db/tables/t", tokens[2], headers)
    for token in tokens:
        both.ask("GET", f"/v1/fleet/namespaces/{filled.name}%1Fdb/tables/t", token)
    for state in ("read_only", "suspended", "active"):
        api.operator.put(filled.base, {"state": state})
        for token in (tokens[2], api.operator.token):
            both.ask("GET", f"{base}/db/tables/t", token)
    tag = both.ask("GET", f"{base}/db/tables/t", tokens[1])[1]["ETag"]
    assert both.ask("GET", f"{base}/db/tables/t", tokens[1], {"If-None-Match": tag})[0] == 304
    filled.delete("principals/a-reader")
    assert both.ask("GET", f"{base}/db/tables/t", tokens[1], {"If-None-Match": tag})[0] == 401
    assert both.statuses >= {200, 204, 304, 400, 401, 403, 404}


def test_a_failure_that_flask_answers_spends_the_rate_once(api, filled):
    with mock.patch.object(api.catalog.rates, "charge") as charge:
        filled.v1.get("namespaces/db/tables/missing", expect=404)
    assert charge.call_count == 1
