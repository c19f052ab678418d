"""Results that are reused, equal queries that run once, and counts that need no Spark."""

import pytest

from catalog_store.model.records import Lane
from catalog_store.sql.model.guard import parse_query
from catalog_store.sql.model.reuse import is_repeatable
from tests.sql.helpers import ask, new_reader, restricted
from tests.support.client import SPARK_ONLY

SUM = {"aggregate": {"total": {"$sum": "id"}}}


def reusing(client):
    client.reuses_results = True
    return client


def is_cached(result):
    return result["stats"].get("cached", False)


@pytest.mark.parametrize("table_format", ["iceberg", "delta"])
def test_a_result_is_reused_until_anything_that_it_depends_on_changes(server, table_format):
    tenant = reusing(server.operator.new_tenant(table_format=table_format))
    table = reusing(tenant.new_table({"id": "int64"}, "t"))
    first = table.write([{"id": 1}, {"id": 2}])["snapshot_id"]
    text = "SELECT sum(id) + :n AS total FROM t"

    def answers(client=tenant, n=0, **point):
        results = (
            reusing(client.table("t")).query(**SUM, **point),
            ask(reusing(client), text, parameters={"n": n}),
        )
        return [(result["rows"][0]["total"], is_cached(result)) for result in results]

    assert answers() == [(3, False)] * 2
    assert answers(tenant.new_principal("reader")) == [(3, True)] * 2
    assert is_cached(ask(tenant, "select sum(id)+:n as total\nfrom t -- again", parameters={"n": 0}))
    assert answers(n=1) == [(3, True), (4, False)]
    assert answers(restricted(table, filter={"id": 2})) == [(2, False)] * 2
    assert answers(restricted(table, filter={"id": 2})) == [(2, True)] * 2
    new_reader(tenant).table("t").query(404, **SUM)
    table.write([{"id": 4}])
    assert answers(snapshot_id=first) == [(3, True), (7, False)]
    table.patch("schema", {"rename": {"id": "old"}})
    table.patch("schema", {"add": [{"name": "id", "type": "int64"}]})
    assert answers() == [(None, False)] * 2


def test_a_reused_result_comes_in_the_form_that_is_asked_for(local_server):
    tenant = reusing(local_server.operator.new_tenant())
    small, large = ({"sql": f"SELECT explode(sequence(1L, {count})) AS n"} for count in (2, 30_000))
    tenant.post("sql", small)
    assert tenant.post("sql?int64=string", small)["rows"] == [{"n": "1"}, {"n": "2"}]
    assert tenant.post("sql", large)["truncated"]
    for accept, cached in (("application/x-ndjson", None), ("text/csv", "true")):
        answer = tenant.finish(tenant.send("POST", "sql", json=large, headers={"Accept": accept}))
        assert answer.headers.get("Lakeward-Cached") == cached
    assert answer.text.split() == ["n", *map(str, range(1, 30_001))]
    assert not is_cached(tenant.post("sql", small, headers={"Cache-Control": "no-cache"}))
    assert not is_cached(reusing(local_server.operator.new_tenant()).post("sql", small))
    for client in (tenant, reusing(tenant.new_principal("reader", "other"))):
        assert ask(client, "SELECT user")["rows"] == [
            {"current_user()": "admin" if client is tenant else "other"}
        ]


@pytest.mark.parametrize(
    "value",
    [
        *(
            "rand()",
            "UUID()",
            "now()",
            "current_date",
            "current_timestamp()",
            "localtimestamp()",
            "current_time",
        ),
        *(
            "unix_timestamp()",
            "shuffle(array(1))",
            "DATE 'today'",
            "CAST('12:00' AS TIMESTAMP)",
            "CAST(' Now' AS TIMESTAMP)",
            "CAST(:day AS DATE)",
            "CAST(concat('n', 'ow') AS TIMESTAMP)",
            "CAST('n' || 'ow' AS TIMESTAMP)",
            "CAST(substring('know', 2) AS TIMESTAMP)",
        ),
    ],
)
def test_what_changes_with_time_or_chance_is_not_reused(value):
    query = parse_query(f"SELECT 1 FROM t WHERE x IN (SELECT {value})")
    assert not is_repeatable(query, {"day": "yesterday"} if ":day" in value else {})
    assert is_repeatable(
        parse_query("SELECT unix_timestamp(at), 'nowhere', concat(a, 'b') FROM t"), {"day": "2026-01-01"}
    )


def test_equal_queries_in_flight_run_once_and_each_can_be_cancelled_alone(own_api):
    tenant = own_api.operator.new_tenant()
    tenant.new_table({"id": "int64"}, "t")
    clients = [tenant.new_principal("reader") for _ in range(4)]
    jobs = [reusing(client.table("t")).post("query?wait=0", SUM, expect=202)["id"] for client in clients]
    queue = own_api.catalog.job_queue
    assert queue.claim(Lane.QUERY).job.id == jobs[0]
    assert queue.claim(Lane.QUERY) is None
    for place in (0, 3):
        clients[place].delete(f"jobs/{jobs[place]}")
    claim = queue.claim(Lane.QUERY)
    assert claim.job.id == jobs[1]
    columns = {"type": "struct", "fields": [{"id": 1, "name": "total", "type": "long", "required": False}]}
    stats = {"files_total": 0}
    queue.succeed(
        claim, {"count": 7, "rows": 1, "capped": True, "limited": False, "columns": columns, "stats": stats}
    )
    results = [clients[place].get(f"jobs/{jobs[place]}/result") for place in (1, 2)]
    assert [(one["rows"], is_cached(one)) for one in results] == [
        ([{"total": 7}], False),
        ([{"total": 7}], True),
    ]
    assert [tenant.get(f"jobs/{job}")["state"] for job in jobs] == [
        "cancelled",
        "succeeded",
        "succeeded",
        "cancelled",
    ]
    assert queue.claim(Lane.QUERY) is None


@pytest.mark.parametrize(
    "definition",
    [
        {"properties": {"write.delete.mode": "merge-on-read", **SPARK_ONLY}},
        {"format": "delta", "properties": {"delta.enableDeletionVectors": "true"}},
    ],
    ids=["iceberg", "delta"],
)
def test_a_count_from_metadata_is_sparks_count_and_takes_no_job(local_server, definition):
    tenant = local_server.operator.new_tenant()
    table = tenant.new_table({"id": "int64"}, "t", **definition)
    table.write([{"id": n} for n in range(10)])
    table.post("rows/delete", {"filter": {"id": {"$in": [2, 5]}}})
    masked = restricted(table, masks={"id": "hash"})

    def counts():
        results = table.query(aggregate={"n": {"$count": "*"}}), ask(tenant, "SELECT COUNT(*) FROM t")
        return [
            (result["columns"], result["rows"])
            for result in (*results, ask(masked, "SELECT count(1) n FROM t"))
        ]

    by_spark = counts()
    assert by_spark[0][1] == [{"n": 8}]
    jobs = tenant.get("jobs")["items"]
    for client in (tenant, table, masked):
        reusing(client)
    assert counts() == by_spark
    assert tenant.get("jobs")["items"] == jobs
    assert reusing(restricted(table, filter={"id": 1}).table("t")).count() == 1
    assert [
        table.query(aggregate={"n": {"$count": "*"}}, **cut)["rows"] for cut in ({"limit": 0}, {"offset": 1})
    ] == [[], []]
