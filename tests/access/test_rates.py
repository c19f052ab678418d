"""The request rate. The tests move the meter's clock themselves."""

import pytest
import sqlalchemy as sa

from catalog_store.access.rates import Rates
from catalog_store.model.records import Lane
from tests.support.client import Client
from tests.support.tables import ID


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock(local_api, monkeypatch):
    monkeypatch.setattr(local_api.catalog, "rates", Rates(clock := Clock()))
    return clock


def limited(api, rate):
    table = api.operator.new_tenant().new_table(ID)
    api.operator.put(table.tenant.base, {"quota": {"requests_per_second": rate}})
    return table


def answers(client, count, path=""):
    return [client.send("GET", path).status_code for _ in range(count)]


def test_a_seconds_worth_comes_at_once_and_then_it_refills(local_api, clock):
    table, other = limited(local_api, 4), limited(local_api, 4)
    assert answers(table, 2) + answers(table.v1, 1) + answers(table, 2, "/v1/config") == [200] * 4 + [429]
    assert answers(other, 1) + answers(local_api.operator, 1, table.base) == [200, 200]
    clock.now += 0.5
    assert answers(table.v1, 3) == [200, 200, 429]
    clock.now += 3600
    assert answers(table, 5) == [200] * 4 + [429]


def test_a_refusal_says_how_long_to_wait_and_that_is_enough(local_api, clock):
    table = limited(local_api, 0.125)
    table.get()
    clock.now += 2
    refused = table.send("DELETE")
    error = refused.json()["error"]
    assert (refused.status_code, refused.headers["Retry-After"], error["retryable"]) == (429, "6", True)
    assert table.v1.send("GET").headers["Retry-After"] == "6"
    clock.now += 6
    table.get()


def test_another_tenant_cannot_spend_a_tenants_rate(local_api, clock):
    table, stranger = limited(local_api, 1), local_api.operator.new_tenant()
    assert answers(stranger, 3, table.base) + answers(table, 1) == [404, 404, 404, 200]


def test_a_jobs_own_calls_are_not_counted(new_api):
    api = new_api()
    table = limited(api, 0.001)
    table.post("rows?wait=0", [{"id": 1}], expect=202)
    job = Client(api.url, api.catalog.job_queue.claim(Lane.WRITE).token, table.tenant.v1.base)
    assert answers(job, 3, "namespaces/job/tables/target") + answers(table, 1) == [200, 200, 200, 429]


def test_usage_shows_the_last_minutes_requests(local_api, clock):
    table = limited(local_api, None)

    def counted():
        return local_api.operator.get(f"{table.tenant.base}/usage")["requests_last_minute"]

    # Making the namespace and the table took two.
    answers(table, 6)
    assert counted() == 8
    clock.now += 90
    assert counted() == 4
    clock.now += 30
    assert counted() == 0


def test_a_load_is_one_query_under_every_quota(local_api, monkeypatch):
    table, statements = limited(local_api, 1000), []
    local_api.operator.put(
        table.tenant.base, {"quota": {"max_tables": 5, "max_bytes": 5, "max_running_jobs": 5}}
    )

    def trace(connection, *_rest):
        connection.set_trace_callback(statements.append)

    local_api.catalog.audit_log.flush()
    # A timer stores the audit log's counts, and an earlier one may go off during the load.
    monkeypatch.setattr(local_api.catalog.audit_log, "_store", lambda _counted: None)
    sa.event.listen(engine := local_api.catalog.resources.database.engine, "checkout", trace)
    try:
        table.v1.get()
    finally:
        sa.event.remove(engine, "checkout", trace)
        engine.dispose()
    assert len(statements) == 1
