"""What the worker writes to a Delta table, as `deltalake` reads it."""

import json

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from tests.formats.delta.outside import (
    append_with_deltalake,
    entry_path,
    open_with_deltalake,
    read_with_deltalake,
    register,
)

pytestmark = pytest.mark.long


@pytest.fixture
def tenant(local_server, tmp_path):
    return local_server.operator.new_tenant(table_format="delta", allowed_locations=[str(tmp_path)])


def as_tuples(arrow, *names):
    return sorted(zip(*(arrow[name].to_pylist() for name in names), strict=True), key=str)


def test_deltalake_reads_every_version_that_we_write(s3_server):
    tenant = s3_server.operator.new_tenant(table_format="delta")
    columns = {"id": "int64!", "region": "string", "n": "int32"}
    table = tenant.new_table(columns, primary_key=["id"], partition_by=["region"])
    odd, expected = "a/b=c %é", {"0": []}

    def leaves(*rows):
        expected[table.get()["snapshot_id"]] = sorted(rows, key=str)

    table.write([{"id": 1, "region": odd, "n": 1}, {"id": 2, "n": 2}, {"id": 3, "region": odd, "n": 3}])
    leaves((1, odd, 1), (2, None, 2), (3, odd, 3))
    table.write([{"id": 1, "region": odd, "n": 10}, {"id": 4, "region": "eu"}], mode="upsert")
    leaves((1, odd, 10), (2, None, 2), (3, odd, 3), (4, "eu", None))
    table.write([{"id": 5, "region": odd, "n": 3}], mode="overwrite", filter=json.dumps({"n": 3}))
    leaves((1, odd, 10), (2, None, 2), (4, "eu", None), (5, odd, 3))
    feed = pa.table(open_with_deltalake(table).load_cdf(starting_version=2))
    assert as_tuples(feed, "_commit_version", "id", "_change_type") == [
        (2, 1, "update_postimage"),
        (2, 1, "update_preimage"),
        (2, 4, "insert"),
        (3, 3, "delete"),
        (3, 5, "insert"),
    ]
    table.patch("schema", {"change_type": {"id": "int64", "n": "int64"}, "migrate": True})
    leaves((1, odd, 10), (2, None, 2), (4, "eu", None), (5, odd, 3))
    assert table.snapshots()[0]["operation"] == "replace"
    table.write([{"id": 6, "n": 2**40, "extra": "x"}], mode="overwrite", merge_schema="true")
    leaves((6, None, 2**40))
    table.patch("schema", {"drop": ["extra"], "migrate": True})
    leaves((6, None, 2**40))
    table.post("rollback", {"snapshot_id": "1"})
    leaves(*expected["1"])
    table.patch("", {"properties": {"delta.enableDeletionVectors": "true"}})
    leaves(*expected["1"])
    table.post("rows/delete", {"filter": {"id": 3}})
    leaves((1, odd, 1), (2, None, 2))
    table.write([{"id": 7, "n": 7}])
    leaves((1, odd, 1), (2, None, 2), (7, None, 7))

    assert list(expected) == [str(version) for version in range(11)]
    for version, rows in expected.items():
        assert as_tuples(read_with_deltalake(table, version), *columns) == rows, version
    assert sorted((tuple(row.values()) for row in table.rows()), key=str) == expected["10"]


@pytest.mark.exhaustive
def test_empty_text_in_a_partition_column_is_refused_and_not_stored_as_null(tenant):
    table = tenant.new_table({"id": "int64", "region": "string"}, partition_by=["region"])
    table.write([{"id": 1, "region": "eu"}])
    assert "empty text" in table.write([{"id": 2, "region": ""}], expect=400)["message"]
    assert (
        "empty text"
        in table.post("rows/update", {"filter": {}, "set": {"region": ""}}, expect=400)["message"]
    )
    assert table.commit_count() == 1


@pytest.mark.exhaustive
def test_a_row_moves_to_the_hidden_partition_of_its_new_time(tenant):
    table = tenant.new_table(
        {"id": "int64!", "at": "timestamptz"}, partition_by=["month(at)"], primary_key=["id"]
    )
    table.write([{"id": 1, "at": "2024-01-31T23:59:59Z"}, {"id": 2, "at": "2024-01-01T00:00:00Z"}])
    table.write([{"id": 1, "at": "2024-02-01T00:00:00Z"}, {"id": 3}], mode="upsert")
    table.post("rows/update", {"filter": {"id": 2}, "set": {"at": "2023-12-31T00:00:00Z"}})
    assert as_tuples(read_with_deltalake(table), "id", "at_month") == [
        (1, "2024-02"),
        (2, "2023-12"),
        (3, None),
    ]


def test_a_table_that_deltalake_made_is_read_and_written_but_its_sql_is_never_run(tenant, tmp_path):
    texts = [None, "a b", "50%", "x/y=z", "é:+#?"]
    rows = pa.table({"id": pa.array(range(5), pa.int16()), "text": texts})
    write_deltalake(tmp_path / "odd place", rows, partition_by=["text"])
    DeltaTable(tmp_path / "odd place").create_checkpoint()
    table = register(tenant, tmp_path / "odd place")
    append_with_deltalake(table, [{"id": 5, "text": "later"}])
    table.write([{"id": 6, "text": "50%"}])
    assert table.rows() == [{"id": n, "text": text} for n, text in enumerate([*texts, "later", "50%"])]
    assert "does not fit" in table.write([{"id": 2**15}], expect=400)["message"]

    open_with_deltalake(table).alter.add_constraint({"positive": "id >= 0"})
    assert "constraint positive" in table.write([{"id": 7}], expect=400)["message"]
    table.post("rows/delete", {"filter": {"id": {"$gte": 2}}})
    assert as_tuples(read_with_deltalake(table), "id", "text") == [(0, None), (1, "a b")]


@pytest.mark.exhaustive
def test_versions_before_a_damaged_entry_are_still_queried_and_the_table_is_written_after_a_rollback(tenant):
    table = tenant.new_table({"id": "int64"})
    for number in (1, 2):
        table.write([{"id": number}])
    path = entry_path(table, 2)
    path.write_bytes(path.read_bytes()[:-30])
    for error in (table.query(expect=409), table.write([{"id": 3}], expect=409)):
        assert str(path) in error["message"]
    assert table.ids(snapshot_id="1") == [1]
    table.post("rollback", {"snapshot_id": "1"})
    table.write([{"id": 3}])
    assert table.ids() == sorted(read_with_deltalake(table)["id"].to_pylist()) == [1, 3]
