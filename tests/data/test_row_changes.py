import json
from operator import itemgetter

import pytest

from tests.data.formats import DELTA_IN_A_BUCKET, ICEBERG_ON_FILES

COLUMNS = {"id": "int64!", "region": "string", "amount": "int32"}
ROWS = [
    {"id": 1, "region": "eu", "amount": 10},
    {"id": 2, "region": "eu", "amount": None},
    {"id": 3, "region": "us", "amount": 30},
]


@pytest.fixture(scope="module", params=[ICEBERG_ON_FILES, DELTA_IN_A_BUCKET], ids=itemgetter(0))
def format_and_server(request):
    return request.param


@pytest.fixture
def table(tenant):
    table = tenant.new_table(COLUMNS, primary_key=["id"], partition_by=["region"])
    table.write(ROWS)
    return table


def test_an_upsert_updates_the_columns_given_and_inserts_the_rest(table):
    assert (
        table.write([{"id": 1, "region": "us"}, {"id": 4, "region": "jp"}], mode="upsert")["rows_written"]
        == 2
    )
    assert table.rows() == [
        {"id": 1, "region": "us", "amount": 10},
        *ROWS[1:],
        {"id": 4, "region": "jp", "amount": None},
    ]
    error = table.write([{"id": 7, "amount": 1}, {"id": 7, "amount": 2}], mode="upsert", expect=400)
    assert "2 rows have the key id = 7" in error["message"]


def test_delete_and_update_follow_the_filters_null_rules(table):
    updated = table.post("rows/update", {"filter": {"amount": {"$ne": 10}}, "set": {"region": "jp"}})
    assert updated["rows_updated"] == 2
    assert (
        table.post("rows/delete", {"filter": {"region": "jp", "amount": {"$not": {"$gt": 0}}}})[
            "rows_deleted"
        ]
        == 1
    )
    assert table.rows() == [ROWS[0], ROWS[2] | {"region": "jp"}]

    head = table.get()["snapshot_id"]
    assert table.post("rows/delete", {"filter": {"id": 99}}) == {
        "snapshot_id": head,
        "rows_deleted": 0,
        "retries": 0,
    }
    assert table.post("rows/delete", {}, expect=400)["field"] == "filter"
    assert table.post("rows/update", {"filter": {}, "set": {"id": None}}, expect=400)["field"] == "id"
    assert (
        table.post("rows/update", {"filter": {}, "set": {"amount": "many"}}, expect=400)["field"] == "amount"
    )


def test_a_filtered_overwrite_replaces_only_matching_rows_and_shows_at_once(any_tenant):
    table = any_tenant.new_table(COLUMNS)
    first = table.write(ROWS)["snapshot_id"]
    bound = {"mode": "overwrite", "filter": json.dumps({"region": "eu"})}
    assert "1 of the rows" in table.write([{"id": 5, "region": "us"}], expect=400, **bound)["message"]
    last = table.write([{"id": 5, "region": "eu"}], **bound)["snapshot_id"]
    assert table.ids() == [3, 5]
    assert table.commit_count() == 2
    if any_tenant.format == "iceberg":
        log = table.v1.get()["metadata"]["snapshot-log"]
        assert [str(entry["snapshot-id"]) for entry in log] == [first, last]


def test_merge_on_read_tables_keep_an_exact_row_count(tenant):
    properties, count = {
        "iceberg": ({"write.delete.mode": "merge-on-read"}, "total-delete-files"),
        "delta": ({"delta.enableDeletionVectors": "true"}, "numDeletionVectorsAdded"),
    }[tenant.format]
    table = tenant.new_table(COLUMNS, properties=properties)
    table.write(ROWS)
    table.post("rows/delete", {"filter": {"id": 2}})
    assert table.snapshots()[0]["summary"][count] == "1"
    assert table.get()["row_count"] == table.count() == 2


def test_expected_snapshot_id_makes_a_write_conditional(table):
    head = table.get()["snapshot_id"]
    # Both pass the check on arrival, and the second finds the table moved when its turn comes.
    sent = [table.send("POST", f"rows?wait=0&expected_snapshot_id={head}", json=[{"id": n}]) for n in (4, 5)]
    first, second = (table.finish(response) for response in sent)
    assert (first.status_code, second.status_code) == (200, 409)
    error = second.json()["error"]
    assert (error["expected_snapshot_id"], error["actual_snapshot_id"]) == (head, first.json()["snapshot_id"])
    assert (
        table.write([{"id": 6}], expected_snapshot_id="none", expect=409)["type"]
        == "SnapshotMismatchException"
    )
    assert table.ids() == [1, 2, 3, 4]


def test_every_kind_of_write_can_go_to_a_branch(iceberg_tenant):
    table = iceberg_tenant.new_table(COLUMNS, primary_key=["id"], partition_by=["region"])
    table.write(ROWS)
    branch = "try.it `out`"
    table.put(f"refs/{branch}", {"type": "branch"})
    table.write([{"id": 4, "region": "eu"}], ref=branch)
    table.write([{"id": 1, "amount": 11}], mode="upsert", ref=branch)
    result = table.post("rows/delete", {"filter": {"id": 2}}, params={"ref": branch})
    assert table.get(f"refs/{branch}")["snapshot_id"] == result["snapshot_id"]
    assert [(row["id"], row["amount"]) for row in table.rows(ref=branch)] == [(1, 11), (3, 30), (4, None)]
    assert table.rows() == ROWS

    table.put("refs/frozen", {})
    assert table.write([{"id": 5}], ref="frozen", expect=400)["field"] == "ref"
    assert table.write([{"id": 5}], ref="missing", expect=404)["field"] == "ref"
