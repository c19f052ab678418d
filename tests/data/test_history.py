import time
from datetime import UTC, datetime
from operator import itemgetter

import pytest

from tests.data.formats import DELTA_IN_A_BUCKET, ICEBERG_ON_FILES


@pytest.fixture(scope="module", params=[ICEBERG_ON_FILES, DELTA_IN_A_BUCKET], ids=itemgetter(0))
def format_and_server(request):
    return request.param


@pytest.fixture
def table(tenant):
    return tenant.new_table({"id": "int64", "day": "date"})


def moment():
    """A time that is after every commit so far, and before any to come."""
    time.sleep(0.002)
    now = datetime.now(UTC).isoformat()
    time.sleep(0.002)
    return now


def test_as_of_follows_what_was_current_through_a_rollback(tenant):
    before_all = moment()
    table = tenant.new_table({"id": "int64"})
    first = table.write([{"id": 1}])["snapshot_id"]
    at_first = moment()
    second = table.write([{"id": 2}])["snapshot_id"]
    at_second = moment()
    current = table.post("rollback", {"as_of": at_first})["snapshot_id"]
    # Delta cannot make an old version current again, so it repeats it as a new one.
    assert current == {"iceberg": first, "delta": "3"}[tenant.format]
    after_rollback = moment()

    assert (table.ids(as_of=at_second), table.ids(as_of=after_rollback), table.ids()) == ([1, 2], [1], [1])
    assert [s["snapshot_id"] for s in table.get("snapshots", params={"as_of": at_second})["items"]] == [
        second
    ]
    error = table.query(as_of=before_all, expect=404)
    assert error["field"] == "as_of"
    assert (
        f"before the table's first snapshot: the earliest as_of is {table.get()['earliest_as_of']}"
        in error["message"]
    )
    assert table.post("plan", {"as_of": after_rollback})["snapshot_id"] == current


def test_as_of_says_when_there_was_no_snapshot_yet_or_it_has_expired(iceberg_tenant):
    table = iceberg_tenant.new_table({"id": "int64"})
    assert "no snapshots yet" in table.query(as_of=moment(), expect=404)["message"]
    first, second = (table.write([{"id": n}])["snapshot_id"] for n in (1, 2))
    at_second = moment()
    table.post("rollback", {"snapshot_id": first})
    after_rollback = moment()
    table.v1.post("", {"updates": [{"action": "remove-snapshots", "snapshot-ids": [int(second)]}]})
    assert "expired" in table.query(as_of=at_second, expect=404)["message"]
    assert "expired" in table.query(snapshot_id=second, expect=404)["message"]
    assert table.post("plan", {"as_of": after_rollback})["snapshot_id"] == first


def test_snapshots_and_diffs(table):
    first = table.write([{"id": 1}, {"id": 2}])["snapshot_id"]
    between, old_files = moment(), table.files()
    second = table.write([{"id": 3}], mode="overwrite")["snapshot_id"]

    page = table.get("snapshots?page_size=1")
    assert [(s["snapshot_id"], s["parent_id"]) for s in page["items"]] == [(second, first)]
    rest = table.get(f"snapshots?page_size=1&page_token={page['next_page_token']}")
    assert rest["items"] == [table.get(f"snapshots/{first}")]
    assert (rest["next_page_token"] is None) == (len(table.snapshots()) == 2)

    diff = table.get("diff", params={"from": between, "to": second})
    assert (diff["added_files"], diff["removed_files"], diff["row_count_change"]) == (
        table.files(),
        old_files,
        -1,
    )
    assert table.get("diff?from=yesterday", expect=400)["field"] == "from"
    table.post("rollback", {}, expect=400)


def test_a_tag_keeps_its_snapshot(iceberg_tenant):
    table = iceberg_tenant.new_table({"id": "int64"})
    first = table.write([{"id": 1}, {"id": 2}])["snapshot_id"]
    assert table.put("refs/v1", {}) == {"name": "v1", "type": "tag", "snapshot_id": first}
    table.write([{"id": 3}], mode="overwrite")
    assert table.ids(ref="v1") == [1, 2]
    assert [ref["name"] for ref in table.get("refs")["items"]] == ["main", "v1"]
    table.put("refs/v1", {"type": "branch"}, expect=400)
    table.delete("refs/main", expect=400)
    table.delete("refs/v1")
    table.query(ref="v1", expect=404)


@pytest.mark.parametrize("format_version", ["1", "2"])
def test_pruning_holds_across_specs_and_a_rollback_brings_the_old_spec_back(iceberg_tenant, format_version):
    properties = {"format-version": format_version}
    table = iceberg_tenant.new_table(
        {"id": "int64", "day": "date"}, partition_by=["year(day)"], properties=properties
    )
    first = table.write([{"id": 1, "day": "2023-05-01"}, {"id": 2, "day": "2024-05-01"}])["snapshot_id"]
    assert table.put("partition-spec", {"partition_by": ["month(day)"]}) == {
        "spec_id": 1,
        "current": True,
        "partition_by": ["month(day)"],
    }
    table.write([{"id": 3, "day": "2024-05-02"}, {"id": 4, "day": "2024-06-01"}])

    may = {"day": {"$gte": "2024-05-01", "$lt": "2024-06-01"}}
    result = table.query(filter=may, select=["id"], sort=["id"])
    assert (result["rows"], result["stats"]) == (
        [{"id": 2}, {"id": 3}],
        {"files_total": 4, "files_scanned": 2},
    )
    assert sorted(str(file["partition"]) for file in table.files(filter=may)) == [
        "{'day_month': '2024-05'}",
        "{'day_year': '2024'}",
    ]

    table.post("rollback", {"snapshot_id": first})
    assert table.get("partition-spec")["partition_by"] == ["year(day)"]
    assert (
        table.put("partition-spec", {"partition_by": ["hour(day)"]}, expect=400)["field"] == "partition_by[0]"
    )
