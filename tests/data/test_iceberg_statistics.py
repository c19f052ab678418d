"""Manifest entries whose statistics are missing or partial decide nothing about a file's rows."""

import math
from datetime import date

import pyarrow as pa
import pytest
from pyiceberg.io.pyarrow import parquet_file_to_data_file
from pyiceberg.manifest import DataFile

from tests.data.foreign_files import LONG_TEXT, put_parquet
from tests.maintenance.tables import Writer, loaded, read_ids

TEXTS = pa.table({"id": [1, 2, 3, 4], "s": ["apple", LONG_TEXT, "banana", "yak"]})
ENTRY_FIELDS = (
    "content",
    "file_path",
    "file_format",
    "partition",
    "record_count",
    "file_size_in_bytes",
    "value_counts",
    "null_value_counts",
    "lower_bounds",
    "upper_bounds",
)


def adopt(table, rows, **changes):
    """Commits a file with row groups of two, and an entry without split offsets, as release 0.1 made them."""
    opened = loaded(table)
    with opened.transaction() as transaction:
        transaction.set_properties(
            {"schema.name-mapping.default": opened.schema().name_mapping.model_dump_json()}
        )
        url = put_parquet(table, rows, row_group_size=2)
        made = parquet_file_to_data_file(opened.io, transaction.table_metadata, url)
        with transaction.update_snapshot().fast_append() as append:
            append.append_data_file(
                DataFile.from_args(**{name: getattr(made, name) for name in ENTRY_FIELDS} | changes)
            )


def outside_ids(table, row_filter):
    return sorted(loaded(table).scan(row_filter).to_arrow()["id"].to_pylist())


@pytest.mark.parametrize(
    ("values", "document"),
    [([1, math.nan, 5], {"x": {"$lt": 10}}), ([5, math.nan, 5], {"x": {"$in": [5, 6]}})],
    ids=["below", "listed"],
)
def test_a_delete_keeps_the_nan_in_a_file_that_does_not_count_them(iceberg_tenant, values, document):
    table = iceberg_tenant.new_table({"id": "int64", "x": "float64"})
    Writer(table).append(pa.table({"id": [1, 2, 3], "x": values}))

    assert table.post("rows/delete", {"filter": document})["rows_deleted"] == 2
    assert read_ids(table) == [2]


def test_an_overwrite_keeps_the_null_in_a_file_that_does_not_count_them(iceberg_tenant):
    table = iceberg_tenant.new_table({"id": "int64", "n": "int64"})
    adopt(table, pa.table({"id": [1, 2], "n": [1, None]}), null_value_counts={1: 0})

    table.write([{"id": 3, "n": 3}], mode="overwrite", filter='{"n": {"$lt": 10}}')
    assert read_ids(table) == [2, 3]


def test_a_delete_of_whole_files_still_rewrites_none(iceberg_tenant):
    table = iceberg_tenant.new_table(
        {"id": "int64", "s": "string"}, partition_by=["s"], properties={"write.delete.mode": "merge-on-read"}
    )
    Writer(table).append([{"id": n, "s": s} for n, s in enumerate("aabbc")])

    table.post("rows/delete", {"filter": {"s": "a"}})
    table.post("rows/delete", {"filter": {"id": {"$lt": 4}}})
    health = table.get("health")
    assert (read_ids(table), health["data_files"], health["delete_files"]) == ([4], 1, 0)


def test_files_records_only_the_bounds_that_hold_for_every_row_group(iceberg_tenant):
    table = iceberg_tenant.new_table({"id": "int64", "s": "string", "t": "string", "x": "float64"})
    rows = TEXTS.append_column("t", [list("abcd")]).append_column("x", [[1, math.nan, 2, 3]])
    table.post("files", {"paths": [put_parquet(table, rows, row_group_size=2)]})

    (task,) = loaded(table).scan().plan_files()
    assert (set(task.file.lower_bounds), set(task.file.upper_bounds)) == ({1, 3}, {1, 3})
    assert len(task.file.split_offsets) == 2
    assert outside_ids(table, "s = 'apple'") == table.ids({"s": "apple"}) == [1]
    assert (table.files(filter={"t": "e"}), table.get("health")["wrong_bounds_files"]) == ([], 0)
    assert table.post("rows/delete", {"filter": {"s": {"$gte": "b"}}})["rows_deleted"] == 3
    assert read_ids(table) == [1]


def test_files_refuses_values_that_would_be_read_as_others(iceberg_tenant):
    table = iceberg_tenant.new_table({"day": "date", "home": "struct<city:string>"})
    table.patch("schema", {"make_required": ["home.city"], "migrate": True})
    legacy = {"org.apache.spark.version": "3.5.0", "org.apache.spark.legacyDateTime": ""}
    for rows, words in [
        (pa.table({"day": [date(1500, 1, 1)]}, metadata=legacy), "legacy calendar"),
        (pa.table({"home": [{"city": "Oslo"}, {"city": None}]}), "home.city is required"),
    ]:
        assert words in table.post("files", {"paths": [put_parquet(table, rows)]}, expect=400)["message"]


def append_with_pyiceberg(table, rows):
    Writer(table).append(rows)


@pytest.mark.parametrize(("write", "text"), [(adopt, "string"), (append_with_pyiceberg, "string!")])
def test_wrong_bounds_mislead_no_call_and_a_compaction_mends_them(iceberg_tenant, write, text):
    table = iceberg_tenant.new_table(
        {"id": "int64", "s": text}, properties={"write.parquet.row-group-limit": "2"}
    )
    write(table, TEXTS)
    write(table, pa.table({"id": [5, 6, 7], "s": list("mno")}))
    wrong = table.get()["snapshot_id"]
    assert outside_ids(table, "s = 'apple'") == []

    assert table.ids({"s": "apple"}) == [1]
    assert 4 in [file["row_count"] for file in table.files(filter={"s": "apple"})]
    assert table.post("rows/delete", {"filter": {"s": {"$gte": "b"}}})["rows_deleted"] == 6
    assert read_ids(table) == [1]

    table.post("rollback", {"snapshot_id": wrong})
    health = table.get("health")
    assert (health["status"], health["wrong_bounds_files"]) == ("needs_maintenance", 1)
    assert [(advice["action"], advice["automatic"]) for advice in health["advice"]] == [("compact", False)]
    table.post("compact", {})
    assert table.get("health")["status"] == "healthy"
    assert (outside_ids(table, "s = 'apple'"), outside_ids(table, "s > 'z'")) == ([1], [2])
