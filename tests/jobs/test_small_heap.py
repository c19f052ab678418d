"""Writes whose memory must not grow with the table's partitions or columns."""

import uuid
from datetime import date, timedelta

import pytest

from catalog_store.model.limits import MAX_COLUMNS
from tests.capture.senders import Sender, update
from tests.support.client import SPARK_ONLY

pytestmark = pytest.mark.long

# More than the heap holds open files.
DAYS = 500
MERGE_ON_READ = {f"write.{command}.mode": "merge-on-read" for command in ("merge", "update", "delete")}
BUCKETED = ["day", "bucket(2, token)"]


def rows_of(text, ids=range(DAYS)):
    return [
        {
            "id": n,
            "day": str(date(2020, 1, 1) + timedelta(n % DAYS)),
            "token": str(uuid.UUID(int=n * 7919)),
            "text": text,
            "n": "1",
        }
        for n in ids
    ]


def new_table(small_worker, table_format, token_type, partition_by, **definition):
    columns = {"id": "int64!", "day": "date", "token": token_type, "text": "string", "n": "string"}
    tenant = small_worker.api.operator.new_tenant(table_format=table_format)
    return tenant.new_table(columns, "t", partition_by=partition_by, primary_key=["id"], **definition)


def texts(table):
    groups = table.query(group_by=["text"], aggregate={"rows": {"$count": "*"}})["rows"]
    return {group["text"]: group["rows"] for group in groups}


def test_an_upsert_over_many_partitions_fits(small_worker):
    table = new_table(small_worker, "iceberg", "uuid", ["day"])
    assert table.write(rows_of("new"), mode="upsert")["rows_written"] == DAYS
    assert len(table.files()) == DAYS


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("table_format", "token_type", "partition_by", "properties"),
    [
        pytest.param("iceberg", "string", ["day"], {"write.spark.fanout.enabled": "true"}, id="plain"),
        pytest.param("iceberg", "uuid", ["day"], MERGE_ON_READ, id="uuid-merge-on-read"),
        pytest.param("iceberg", "uuid", BUCKETED, {}, id="buckets"),
        pytest.param("iceberg", "uuid", BUCKETED, MERGE_ON_READ, id="buckets-merge-on-read"),
        pytest.param("delta", "string", ["day"], {}, id="delta"),
    ],
)
def test_every_write_over_many_partitions_fits(
    small_worker, table_format, token_type, partition_by, properties
):
    table = new_table(small_worker, table_format, token_type, partition_by, properties=properties)
    table.write(rows_of("appended"))
    table.write(rows_of("overwritten", range(3 * DAYS)), mode="overwrite")
    table.write(rows_of("upserted"), mode="upsert")
    table.post("rows/update", {"filter": {"id": {"$gte": 2 * DAYS}}, "set": {"text": "updated"}})
    assert table.post("rows/delete", {"filter": {"text": "overwritten"}})["rows_deleted"] == DAYS
    assert texts(table) == {"upserted": DAYS, "updated": DAYS}

    table.patch("schema", {"change_type": {"n": "int64"}, "migrate": True})
    events = [update(row["id"] + 1, row["id"], **row | {"n": 2}) for row in rows_of("flushed")]
    assert Sender(table.tenant).flush(*events)["errors"] == []
    assert table.post("compact", {"strategy": "sort", "columns": ["id"]})["files_written"] >= DAYS
    assert texts(table) == {"flushed": DAYS, "updated": DAYS}


@pytest.mark.parametrize("properties", [{}, pytest.param(MERGE_ON_READ, marks=pytest.mark.exhaustive)])
def test_partitions_that_spark_cannot_tell_apart_get_a_file_each(small_worker, properties):
    table = small_worker.api.operator.new_tenant().new_table(
        {"id": "int64!", "x": "float64", "token": "uuid"},
        partition_by=["x", "bucket(2, token)"],
        sort_by=["-id"],
        primary_key=["id"],
        properties=SPARK_ONLY | properties,
    )
    rows = [{"id": n, "x": (0.0, -0.0)[n % 2], "token": str(uuid.UUID(int=n))} for n in range(40)]
    table.write(rows[:30])
    assert len(table.files()) == 4
    table.write(rows[20:], mode="upsert")
    table.post("rows/delete", {"filter": {"id": {"$lt": 10}}})
    assert repr(table.rows()) == repr(rows[10:])


def test_a_filter_of_many_parts_runs_with_code_generation(small_worker):
    """The shared servers interpret their filters."""
    table = small_worker.api.operator.new_tenant().new_table({"id": "int64"})
    table.write([{"id": n} for n in range(6)])
    assert table.ids({"$or": [{"id": n} for n in range(4, 900)]}) == [4, 5]


def test_a_row_of_a_thousand_texts_fits(small_worker):
    row = {f"c{n}": str(n) for n in range(1000)}
    table = small_worker.api.operator.new_tenant().new_table(
        dict.fromkeys(row, "string"), properties=SPARK_ONLY
    )
    table.write([row])
    assert table.query()["rows"] == [row]


@pytest.mark.exhaustive
@pytest.mark.parametrize("table_format", ["iceberg", "delta"])
def test_a_row_with_the_most_columns_is_written_and_read(local_server, table_format):
    row = {"id": 1} | {f"c{n}": (n, str(n))[n % 2] for n in range(1, MAX_COLUMNS)}
    columns = {name: "string" if isinstance(value, str) else "int64" for name, value in row.items()}
    table = local_server.operator.new_tenant(table_format=table_format).new_table(columns)
    table.write([row])
    assert table.rows() == [row]


@pytest.mark.exhaustive
def test_an_upsert_into_a_table_with_the_most_columns_is_accepted(new_api):
    columns = {"id": "int64!"} | {f"c{n}": "int64" for n in range(1, MAX_COLUMNS)}
    table = new_api().operator.new_tenant().new_table(columns, primary_key=["id"])
    assert table.write([{"id": 1}], mode="upsert", wait=0, expect=202)["state"] == "queued"
