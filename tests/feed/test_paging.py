import hashlib

import pytest

from catalog_store.feed.paging import JOB_STEPS, MAX_PAGE_BYTES
from tests.feed import writers
from tests.feed.consuming import brief, drain, feed_jobs, page
from tests.support.client import Client

pytestmark = pytest.mark.exhaustive


def test_a_large_table_is_worked_out_once_for_all_its_pages_while_it_keeps_changing(tenant):
    table = tenant.new_table({"id": "int64", "v": "string"})
    rows = [{"id": n, "v": hashlib.sha512(b"%d" % n).hexdigest()} for n in range(70_000)]
    writers.append(table, rows[::-1])
    first = page(table, page_size=7)
    table.patch("schema", {"rename": {"v": "w"}})
    writers.append(table, [{"id": -1, "w": "late"}])

    rest, _ = drain(
        table.tenant.new_principal("reader").table(table.name), cursor=first["cursor"], page_size=9_999
    )
    expected = [("r", None, row) for row in rows] + [("c", None, {"id": -1, "w": "late"})]
    assert brief(first["items"] + rest) == expected
    assert len(feed_jobs(tenant)) == 2


def test_every_page_size_gives_the_same_changes_even_after_the_result_has_gone(local_server, tenant, new_api):
    table = tenant.new_table({"id": "int64!", "v": "string"}, primary_key=["id"])
    start = page(table)["cursor"]
    writers.append(table, [{"id": n, "v": "a"} for n in range(4)])
    table.write([{"id": n, "v": "b"} for n in range(2, 6)], mode="overwrite")
    whole, end = drain(table, cursor=start)

    assert [change["_op"] for change in whole] == list("ccccdduucc")
    for size in range(1, 11):
        assert drain(table, cursor=start, page_size=size) == (whole, end)
        assert drain(table, cursor=start, page_size=size, operations="c,u") == (whole[:4] + whole[6:], end)
    assert len(feed_jobs(tenant)) == 1

    halfway = page(table, cursor=start, page_size=7)["cursor"]
    forgetful = new_api({"LAKEWARD_RESULT_HOURS": "1e-9"}, local_server.folder)
    assert drain(Client(forgetful.url, table.token, table.base), cursor=halfway) == (whole[7:], end)
    assert len(feed_jobs(tenant)) == 2


def test_after_and_to_take_snapshots_or_times(tenant):
    table = tenant.new_table({"id": "int64"})
    for number in range(3):
        writers.append(table, [{"id": number}])
    _, second, first = table.snapshots()

    for key in ("snapshot_id", "committed_at"):
        assert brief(drain(table, after=first[key], to=second[key])[0]) == [("c", None, {"id": 1})]
    since_ever = drain(table, after="2000-01-01T00:00:00Z", to=second["snapshot_id"])
    assert brief(since_ever[0]) == [("c", None, {"id": 0}), ("c", None, {"id": 1})]
    rows_then = drain(table, to=second["snapshot_id"])
    assert (brief(rows_then[0]), rows_then[1]) == (
        [("r", None, {"id": 0}), ("r", None, {"id": 1})],
        since_ever[1],
    )


def test_a_page_stops_at_its_size_in_bytes(tenant):
    table = tenant.new_table({"id": "int64", "v": "string"})
    writers.append(table, [{"id": n, "v": "x" * (MAX_PAGE_BYTES // 3)} for n in range(3)])

    first = page(table)
    second = page(table, page_token=first["next_page_token"])
    assert [[change["_after"]["id"] for change in one["items"]] for one in (first, second)] == [[0, 1], [2]]


def test_a_202_leads_to_the_page_and_only_for_those_who_may_read_the_table(tenant):
    table = tenant.new_table({"id": "int64"})
    writers.append(table, [{"id": 1}, {"id": 2}])
    reader = tenant.new_principal("none", "granted")
    grant = tenant.post(
        "principals/granted/grants", {"role": "reader", "namespace": "db", "table": table.name}
    )
    job = page(reader.table(table.name), 202, wait=0, page_size=1, int64="string")

    assert brief(reader.get(f"jobs/{job['id']}/result")["items"]) == [("r", None, {"id": "1"})]
    tenant.delete(f"principals/granted/grants/{grant['id']}")
    reader.get(f"jobs/{job['id']}/result", expect=403)


def test_many_commits_are_worked_out_in_few_jobs(tenant):
    table = tenant.new_table({"id": "int64"})
    start = page(table)["cursor"]
    for number in range(JOB_STEPS + 2):
        writers.append(table, [{"id": -number}])

    assert [change["_after"]["id"] for change in drain(table, cursor=start)[0]] == list(
        range(0, -JOB_STEPS - 2, -1)
    )
    assert len(feed_jobs(tenant)) == 2
