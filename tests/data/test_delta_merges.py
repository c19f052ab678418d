"""A small merge, which is one task, beside Delta's own MERGE, which a table with deletion vectors always gets."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.capture.senders import Sender, delete, insert, update
from tests.formats.delta.outside import entry_path, open_with_deltalake, read_with_deltalake

pytestmark = pytest.mark.long

COUNTS = ("numSourceRows", "numTargetRowsInserted", "numTargetRowsUpdated", "numTargetRowsDeleted")


@pytest.fixture
def tenant(local_server):
    return local_server.operator.new_tenant(table_format="delta")


def last_commit(table):
    """The kinds of its actions, and its summary."""
    snapshot = table.snapshots()[0]
    lines = entry_path(table, int(snapshot["snapshot_id"])).read_text().splitlines()
    kinds = sorted(kind for line in lines for kind in json.loads(line) if kind != "commitInfo")
    return kinds, snapshot["summary"]


def used_statement(table):
    return "scanTimeMs" in last_commit(table)[1]


def in_order(arrow, *names):
    return sorted(zip(*(arrow[name].to_pylist() for name in names), strict=True), key=str)


def test_both_ways_leave_the_same_rows_change_data_and_counts(tenant):
    columns = {"id": "int64!", "kind": "string", "row": "int64"}
    tables = {
        "small": tenant.new_table(columns, "small", primary_key=["id"]),
        "vectors": tenant.new_table(
            columns, "vectors", primary_key=["id"], properties={"delta.enableDeletionVectors": "true"}
        ),
    }
    sender = Sender(tenant)
    sender.flush(*(insert(10 + n, n, name, kind="old", row=n) for name in tables for n in range(4)))
    for name in tables:
        sender.send(
            update(20, 0, name, unchanged=["kind"], row=100),
            delete(21, 1, name, before={"id": 1}),
            delete(22, 8, name, before={"id": 8}),
            insert(23, 9, name, kind="new"),
            # Older than the row that the table has.
            update(5, 2, name, kind="stale"),
        )
    sender.flush()

    assert [used_statement(table) for table in tables.values()] == [False, True]
    for table in tables.values():
        assert in_order(read_with_deltalake(table), *columns) == [
            (0, "old", 100),
            (2, "old", 2),
            (3, "old", 3),
            (9, "new", None),
        ]
        feed = open_with_deltalake(table).load_cdf(starting_version=int(table.get()["snapshot_id"]))
        assert in_order(pa.table(feed), "id", "row", "_change_type") == [
            (0, 0, "update_preimage"),
            (0, 100, "update_postimage"),
            (1, 1, "delete"),
            (9, None, "insert"),
        ]
    small, vectors = ([last_commit(table)[1][name] for name in COUNTS] for table in tables.values())
    assert small == vectors


def test_only_files_with_a_changed_row_are_rewritten(tenant):
    table = tenant.new_table({"id": "int64!", "n": "int64"}, primary_key=["id"])
    path = Path(table.get()["location"].removeprefix("file://")) / "a b+%41" / "é=%.parquet"
    path.parent.mkdir(parents=True)
    pq.write_table(pa.table({"id": [1, 2], "n": [0, 0]}), path)
    table.post("files", {"paths": [f"file://{path}"]})

    table.write([{"id": 3, "n": 0}], mode="upsert")
    assert last_commit(table)[0] == ["add"]
    table.write([{"id": 1, "n": 1}], mode="upsert")
    kinds, summary = last_commit(table)
    assert (kinds, summary["numTargetRowsCopied"]) == (["add", "cdc", "remove"], "1")
    assert not used_statement(table)
    assert in_order(read_with_deltalake(table), "id", "n") == [(1, 1), (2, 0), (3, 0)]


def test_a_table_without_a_change_feed_gets_no_change_data_and_may_use_its_column_name(tenant):
    table = tenant.new_table(
        {"id": "int64!", "_change_type": "string"},
        primary_key=["id"],
        properties={"delta.enableChangeDataFeed": "false"},
    )
    for text in ("a", "b"):
        table.write([{"id": 1, "_change_type": text}], mode="upsert")
    assert last_commit(table)[0] == ["add", "remove"]
    assert read_with_deltalake(table).to_pylist() == [{"id": 1, "_change_type": "b"}]


def test_nested_values_and_mapped_names_are_copied_and_updated(tenant):
    columns = {
        "id": "int64!",
        "a `b`.c": "variant",
        "t": "struct<x: int32, y: list<string>>",
        "s": "map<string, decimal(6,2)>",
        "at": "timestamp",
    }
    table = tenant.new_table(columns, primary_key=["id"], partition_by=["day(at)"])
    full = {"a `b`.c": {"k": [1]}, "t": {"x": 1, "y": ["a"]}, "s": {"k": 1.5}, "at": "2024-01-01T00:00:00"}
    table.write([{"id": 1, **full}, {"id": 2, **full}, {"id": 3, "at": full["at"]}])
    before = table.rows()

    table.write([{"id": 2, "a `b`.c": "new", "t": {"x": 2}}], mode="upsert")
    assert not used_statement(table)
    changed = before[1] | {"a `b`.c": "new", "t": {"x": 2, "y": ["a"]}}
    assert table.rows() == [before[0], changed, before[2]]
