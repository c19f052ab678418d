"""The four scan-planning routes of /v1, over HTTP."""

import base64
import zlib

import pyarrow as pa
import pytest

from catalog_store.formats.iceberg.scan import rest


def append(table, *ids):
    rows = pa.table({"id": ids, "ratio": [n / 2 for n in ids]})
    table.tenant.pyiceberg().load_table((table.namespace, table.name)).append(rows)


def new_table(api):
    table = api.operator.new_tenant().new_table({"id": "int64", "ratio": "float64"}, partition_by=["id"])
    append(table, 1, 2, 3, 4, 5)
    return table


@pytest.fixture
def table(local_api, monkeypatch):
    monkeypatch.setattr(rest, "DEFAULT_PAGE_TASKS", 2)
    return new_table(local_api)


def pages_of(table, plan):
    pages = [plan, *(table.v1.post("tasks", {"plan-task": task}) for task in plan["plan-tasks"])]
    return [[task["data-file"]["partition"][0] for task in page["file-scan-tasks"]] for page in pages]


def ids_of(table, plan):
    return sorted(n for page in pages_of(table, plan) for n in page)


def test_a_plan_is_paged_fetched_again_and_cancelled_whatever_is_committed_meanwhile(table):
    plan = table.v1.post("plan", {"filter": {"type": "not-eq", "term": "id", "value": 9}})
    append(table, 6)
    assert plan["status"] == "completed"
    assert list(map(len, pages_of(table, plan))) == [2, 2, 1]
    assert ids_of(table, plan) == [1, 2, 3, 4, 5]
    again = table.v1.get(f"plan/{plan['plan-id']}")
    assert (again["status"], pages_of(table, again)) == ("completed", pages_of(table, plan))
    table.v1.delete(f"plan/{plan['plan-id']}", expect=204)
    assert ids_of(table, table.v1.post("plan", {})) == [1, 2, 3, 4, 5, 6]


def test_the_short_pages_of_a_long_filter_with_fractions_lose_no_file(table, monkeypatch):
    values = [0.5, 1.0, 1.5, 2.0, *(n + 0.25 for n in range(3000))]
    request = {"filter": {"type": "in", "term": "ratio", "values": values}}
    monkeypatch.setattr(rest, "MAX_RESIDUAL_BYTES", 5 * len(repr(request["filter"])))
    plan = table.v1.post("plan", request)
    assert ids_of(table, plan) == [1, 2, 3, 4]
    # So long a filter does not fit in the plan's id, which then gives more files rather than fewer.
    assert len(plan["plan-id"]) < 200
    assert ids_of(table, table.v1.get(f"plan/{plan['plan-id']}")) == [1, 2, 3, 4, 5]


def test_a_plan_carries_the_callers_credentials(s3_api):
    table = new_table(s3_api)
    seen = table.tenant.new_principal("reader").table(table.name)
    plan = seen.v1.post("plan", {})
    assert ids_of(seen, plan) == [1, 2, 3, 4, 5]
    assert plan["storage-credentials"] == seen.v1.get()["storage-credentials"]
    assert plan["storage-credentials"] != table.v1.get()["storage-credentials"]
    signing = {"X-Iceberg-Access-Delegation": "remote-signing"}
    assert "storage-credentials" not in seen.v1.post("plan", {}, headers=signing)


def test_tokens_that_are_not_this_tables_are_unknown(table):
    def token(content):
        return base64.urlsafe_b64encode(zlib.compress(content.encode())).decode().rstrip("=")

    other = table.tenant.new_table({"id": "int64"})
    start = f'{{"table": "{table.get()["id"]}", "offset": '
    unknown = [
        other.v1.post("plan", {})["plan-id"],
        "ü",
        "AAAA",
        token("[]"),
        token(start + '-1, "request": {}}'),
        token(start + '0, "request": {"filter": ' + "[" * 1000 + "]" * 1000 + "}}"),
    ]
    for one in unknown:
        assert table.v1.get(f"plan/{one}", expect=404)["type"] == "NoSuchPlanIdException"
        assert table.v1.delete(f"plan/{one}", expect=404)["type"] == "NoSuchPlanIdException"
        assert table.v1.post("tasks", {"plan-task": one}, expect=404)["type"] == "NoSuchPlanTaskException"


def test_a_token_gives_no_access_by_itself(table):
    plan = table.v1.post("plan", {})
    stranger = table.tenant.new_principal("none").table(table.name)
    statuses = {
        stranger.v1.send("GET", f"plan/{plan['plan-id']}").status_code,
        stranger.v1.send("POST", "tasks", json={"plan-task": plan["plan-tasks"][0]}).status_code,
    }
    assert statuses == {stranger.v1.send("GET").status_code} < {403, 404}


def test_bad_requests_name_their_cause(table):
    unknown_column = {"filter": {"type": "eq", "term": "absent", "value": 1}}
    assert "absent" in table.v1.post("plan", unknown_column, expect=400)["message"]
    assert table.v1.post("plan", {"snapshot-id": 7}, expect=404)["message"] == "The table has no snapshot 7."
    assert table.v1.post("tasks", {}, expect=400)["field"] == "plan-task"
    assert table.tenant.table("absent").v1.post("plan", {}, expect=404)["type"] == "NoSuchTableException"


def test_an_empty_table_has_an_empty_plan(local_api):
    table = local_api.operator.new_tenant().new_table({"id": "int64"})
    assert pages_of(table, table.v1.post("plan", {})) == [[]]
