"""What each kind of commit shows as."""

from datetime import datetime

import pytest

from tests.feed import writers
from tests.feed.consuming import brief, changes_after, drain, feed_jobs, page
from tests.feed.writers import MERGE_ON_READ

pytestmark = pytest.mark.long


KEYED = {"columns": {"id": "int64!", "v": "string"}, "primary_key": ["id"]}


def row(number, value="a"):
    return {"id": number, "v": value}


@pytest.mark.parametrize(
    ("properties", "delete_files"),
    [
        ({}, "total-delete-files"),
        (MERGE_ON_READ, "added-position-delete-files"),
        (MERGE_ON_READ | {"format-version": "3"}, "added-dvs"),
    ],
    ids=["copy-on-write", "position-deletes", "deletion-vectors"],
)
def test_only_the_rows_that_changed_show(s3_server, properties, delete_files):
    table = s3_server.operator.new_tenant().new_table(**KEYED, properties=properties)
    first = table.write([row(n) for n in range(1, 7)])["snapshot_id"]
    table.write([row(1, "b"), row(2), row(9)], mode="upsert")
    table.post("rows/delete", {"filter": {"id": 3}})

    assert table.snapshots()[0]["summary"][delete_files] == ("1" if properties else "0")
    assert changes_after(table, first) == [
        ("u", row(1), row(1, "b")),
        ("c", None, row(9)),
        ("d", row(3), None),
    ]


def test_equality_deletes_take_out_earlier_rows_and_not_those_of_their_own_commit(tenant):
    table = tenant.new_table(**KEYED)
    first = writers.append(table, [row(1), row(2), row(3)])
    writers.upsert_by_equality(table, "id", [1, 2, 77], [row(1, "b")])
    writers.upsert_by_equality(table, "id", [2])
    writers.upsert_by_equality(table, "v", ["b"])

    assert changes_after(table, first) == [
        ("d", row(2), None),
        ("u", row(1), row(1, "b")),
        ("d", row(1, "b"), None),
    ]


def test_equal_rows_are_counted_and_without_a_key_an_update_is_a_delete_and_an_insert(tenant):
    table = tenant.new_table({"id": "int64", "v": "string"})
    first = writers.append(table, [row(1)] * 3 + [row(2)] + [row(None, None)] * 2)
    table.write([row(1), row(2, "b")] + [row(None, None)] * 4, mode="overwrite")

    assert changes_after(table, first) == [
        *[("d", row(1), None)] * 2,
        ("d", row(2), None),
        *[("c", None, row(None, None))] * 2,
        ("c", None, row(2, "b")),
    ]


def test_rows_that_share_a_key_are_paired_off(tenant):
    table = tenant.new_table(**KEYED)
    first = writers.append(table, [row(1)] * 3)
    table.write([row(1, "b")] * 2, mode="overwrite")

    assert changes_after(table, first) == [("d", row(1), None), *[("u", row(1), row(1, "b"))] * 2]


def test_the_smallest_difference_in_any_type_is_a_change_and_a_maps_order_is_none(tenant):
    differences = {
        "at": ("timestamptz", "2024-01-01T00:00:00.000001Z", "2024-01-01T00:00:00.000002Z"),
        "local": ("list<timestamp>", ["2024-01-01T00:00:00.000001"], ["2024-01-01T00:00:00.000002"]),
        "day": ("date", "0001-01-01", "0001-01-02"),
        "zero": ("float64", 0.0, -0.0),
        "nan": ("float32", "NaN", "Infinity"),
        "price": ("decimal(38,10)", "1.0000000001", "1.0000000002"),
        "bytes": ("map<binary,binary>", {"AA==": "/w=="}, {"AA==": "/g=="}),
        "a `b`.c": ("struct<x:string,y:string>", {"x": None, "y": None}, None),
        "text": ("string", "", None),
        "u": ("uuid", "00000000-0000-0000-0000-000000000001", "00000000-0000-0000-0000-000000000002"),
        "any": ("variant", {"a": [1]}, {"a": ["1"]}),
        "pairs": ("map<string,variant>", {"a": 1, "b": 2}, {"a": 1, "b": 3}),
    }
    table = tenant.new_table(
        {"id": "int64!"} | {name: kind for name, (kind, _, _) in differences.items()}, primary_key=["id"]
    )
    same = {name: old for name, (_, old, _) in differences.items()}
    before = [{"id": n, **same} for n in range(len(differences) + 1)]
    after = [before[n] | {name: new} for n, (name, (_, _, new)) in enumerate(differences.items())]
    first = table.write(before)["snapshot_id"]
    table.write([*after, before[-1] | {"pairs": {"b": 2, "a": 1}}], mode="overwrite")

    assert changes_after(table, first) == [("u", old, new) for old, new in zip(before, after, strict=False)]


def test_each_change_has_the_columns_that_its_commit_had(tenant):
    table = tenant.new_table({"id": "int64!", "v": "string", "old": "int32"}, primary_key=["id"])
    start = page(table)["cursor"]
    writers.append(table, [row(1) | {"old": 5}, row(2) | {"old": 6}])
    table.patch(
        "schema",
        {"rename": {"v": "w"}, "drop": ["old"], "add": [{"name": "n", "type": "int32"}], "migrate": True},
    )
    table.post("rows/update", {"filter": {"id": 1}, "set": {"n": 7}})

    changes, _ = drain(table, cursor=start)
    assert brief(changes) == [
        ("c", None, row(1) | {"old": 5}),
        ("c", None, row(2) | {"old": 6}),
        ("u", {"id": 1, "w": "a", "n": None}, {"id": 1, "w": "a", "n": 7}),
    ]
    assert [change["_source"]["schema_id"] for change in changes] == [0, 0, 1]
    assert len(feed_jobs(tenant)) == 1


def test_a_migration_updates_every_row_from_the_old_type_to_the_new(tenant):
    table = tenant.new_table({"id": "int64!", "v": "int64"}, primary_key=["id"])
    first = writers.append(table, [row(1, 10), row(2, None)])
    table.patch("schema", {"change_type": {"v": "string"}, "migrate": True})

    assert changes_after(table, first) == [("u", row(1, 10), row(1, "10")), ("u", row(2, None), row(2, None))]


def test_rows_are_found_under_every_partitioning_that_the_table_has_had(tenant):
    columns = {"id": "int64!", "v": "string", "day": "date", "gone": "int32"}
    table = tenant.new_table(
        columns, primary_key=["id"], partition_by=["v", "month(day)", "gone"], properties=MERGE_ON_READ
    )
    rows = [row(n, v) | {"day": "2024-02-03"} for n, v in enumerate([None, None, "x/y", "x/y"])]
    first = table.write([one | {"gone": 1} for one in rows])["snapshot_id"]
    table.put("partition-spec", {"partition_by": ["bucket(2, id)"]})
    table.post("rows/update", {"filter": {"id": {"$in": [0, 2]}}, "set": {"v": "z"}})

    assert changes_after(table, first) == [
        ("u", rows[n] | {"gone": 1}, rows[n] | {"gone": 1, "v": "z"}) for n in (0, 2)
    ]


def test_files_partitioned_by_a_column_that_another_engine_has_dropped_are_read(tenant):
    table = tenant.new_table({"id": "int64", "gone": "int32"}, partition_by=["gone"])
    first = writers.append(table, [{"id": 1, "gone": 7}])
    table.put("partition-spec", {"partition_by": []})
    writers.in_pyiceberg(table).update_schema().delete_column("gone").commit()
    writers.commit(table, "delete", keep_earlier=False)

    assert changes_after(table, first) == [("d", {"id": 1}, None)]


def test_a_change_names_its_commit_in_both_shapes(tenant):
    table = tenant.new_table(**KEYED)
    first = writers.append(table, [row(1), row(2)])
    second = table.write([row(2, "b"), row(3)], mode="overwrite")["snapshot_id"]
    committed_at = table.snapshots()[0]["committed_at"]

    assert page(table, after=first, int64="string")["items"][1] == {
        "_id": f"{second}:1",
        "_seq": "2000000000001",
        "_op": "u",
        "_before": row("2"),
        "_after": row("2", "b"),
        "_ts": f"{round(datetime.fromisoformat(committed_at).timestamp() * 1000)}000000",
        "_source": {
            "namespace": "db",
            "table": table.name,
            "table_id": table.get()["id"],
            "snapshot_id": second,
            "schema_id": 0,
        },
    }
    commit = {"_commit_version": second, "_commit_timestamp": committed_at}
    pair = [row(2) | {"_change_type": "update_preimage"}, row(2, "b") | {"_change_type": "update_postimage"}]
    expected = [row(1) | {"_change_type": "delete"}, *pair, row(3) | {"_change_type": "insert"}]
    assert page(table, after=first, shape="delta")["items"] == [one | commit for one in expected]
    only_update = page(table, after=first, shape="delta", operations="u", page_size=1)
    assert (only_update["items"], only_update["next_page_token"]) == ([one | commit for one in pair], None)
    assert [change["_op"] for change in page(table, after=first, operations="c,d")["items"]] == ["d", "c"]
    assert len(feed_jobs(tenant)) == 1
