import gzip
import io
import json
import socket

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from catalog_store.model.limits import MAX_UPLOAD_BYTES
from tests.data.formats import type_in
from tests.support.services import wait_for

SIMPLE = {"id": "int64!", "name": "string"}
CSV = {"Content-Type": "text/csv"}
EVERY_TYPE = {
    "id": ("int64!", 2**63 - 1),
    "flag": ("boolean", True),
    "small": ("int32", -(2**31)),
    "ratio": ("float32", 0.1),
    "score": ("float64", "NaN"),
    "price": ("decimal(38,10)", "1234567890123456789012345678.0123456789"),
    "text": ("string", "naïve 'quoted' \\ ${env:HOME} 😀"),
    "blob": ("binary", "AP8="),
    "token": ("uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7"),
    "born": ("date", "1500-03-01"),
    "wall": ("timestamp", "1969-12-31T23:59:59.999999"),
    "at": ("timestamptz", "2024-02-29T12:00:00Z"),
    "data": ("variant", {"a": [1, 2.5, None, {"b": "c"}], "big": 12345678901234567890}),
    "tags": ("list<string>", ["a", None]),
    "counts": ("map<string,int64>", {"x": 1, "y": None}),
    "deep": (
        "struct<items:list<struct<n:int32,v:variant>>,`odd.name`:string>",
        {"items": [{"n": 1, "v": [True]}], "odd.name": "x"},
    ),
}


def as_parquet(table):
    pq.write_table(table, sink := io.BytesIO())
    return sink.getvalue()


def as_arrow_stream(table):
    with pa.ipc.new_stream(sink := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def test_each_body_format_appends_and_an_overwrite_replaces_them(any_tenant):
    table = any_tenant.new_table(SIMPLE)
    bodies = {
        "application/json": json.dumps([{"id": 1, "name": "json"}]),
        "application/x-ndjson": gzip.compress(b'{"id": 2, "name": "ndjson"}\n'),
        "text/csv": "\ufeffNAME;Id\r\ncsv;3\r\n\r\n".encode(),
        "application/vnd.apache.parquet": as_parquet(pa.table({"id": [4], "name": ["parquet"]})),
        # A generator, so that it is sent in chunks with no length.
        "application/vnd.apache.arrow.stream": iter(
            [as_arrow_stream(pa.table({"id": [5], "name": ["arrow"]}))]
        ),
    }
    for media_type, body in bodies.items():
        result = table.post("rows", data=body, headers={"Content-Type": media_type})
        assert result == {"snapshot_id": table.get()["snapshot_id"], "rows_written": 1, "retries": 0}
    assert [row["name"] for row in table.rows()] == ["json", "ndjson", "csv", "parquet", "arrow"]

    table.write([{"id": 9}], mode="overwrite")
    assert table.rows() == [{"id": 9, "name": None}]
    assert [(s["operation"], s["added_rows"], s["total_rows"]) for s in table.snapshots()[:2]] == [
        ("overwrite", 1, 1),
        ("append", 1, 5),
    ]


def test_every_type_comes_back_as_it_went_in_and_can_be_set(tenant):
    table = tenant.new_table({name: type_in(tenant.format, kind) for name, (kind, _) in EVERY_TYPE.items()})
    full = {name: value for name, (_, value) in EVERY_TYPE.items()}
    table.write([full, {"id": 1}])
    assert table.rows() == [dict.fromkeys(full) | {"id": 1}, full]
    assert table.get()["format_version"] == 3

    table.post("rows/update", {"filter": {"id": 1}, "set": full | {"id": 2}})
    assert table.rows() == [full | {"id": 2}, full]


def test_names_that_look_like_sql_stay_names(tenant):
    odd = ["a.b", "`; DROP TABLE x; --", "${env:HOME}", "sp ace", "日本", "s"]
    namespace = "we`ird/na.me"
    tenant.post("namespaces", {"name": namespace})
    columns = {"id": "int64!"} | dict.fromkeys(odd, "string")
    table = tenant.new_table(columns, "ta`b/le+ %2F", namespace, partition_by=["sp ace"], primary_key=["id"])
    row = {"id": 1} | {name: f"'{name}\\" for name in odd}
    table.write([row], mode="upsert")
    assert table.rows(filter={name: row[name] for name in odd}) == [row]


@pytest.mark.parametrize(
    ("body", "field", "words"),
    [
        (b"id,name\n1,a\nx,b\n", "id", "Line 3"),
        (b"id,name\n1,a\n,b\n", "id", "required"),
        (b"id,nom\n1,a\n", "nom", "merge_schema=true"),
    ],
)
def test_a_bad_upload_names_its_row_and_column_and_changes_nothing(tenant, body, field, words):
    table = tenant.new_table(SIMPLE)
    error = table.post("rows", data=body, headers=CSV, expect=400)
    assert (error["field"], error["retryable"]) == (field, False)
    assert words in error["message"]
    assert (table.writes(), tenant.get("jobs")["items"]) == ([], [])


def raw_upload(table, length_header, body):
    """Sends a request whose body stops early, and returns the status line."""
    host, port = table.url.removeprefix("http://").split(":")
    head = f"POST {table.base}/rows HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {table.token}\r\n"
    with socket.create_connection((host, int(port)), timeout=60) as connection:
        connection.sendall(f"{head}Content-Type: text/csv\r\n{length_header}\r\n\r\n".encode() + body)
        connection.shutdown(socket.SHUT_WR)
        return connection.recv(4096).split(b"\r\n")[0].decode()


@pytest.mark.parametrize(
    ("length_header", "body", "status"),
    [
        ("Content-Length: 100", b"id,name\n1,a\n", "400"),
        ("Transfer-Encoding: chunked", b"c\r\nid,name\n1,a\n\r\n", "400"),
        (f"Content-Length: {MAX_UPLOAD_BYTES + 1}", b"", "413"),
    ],
)
def test_an_upload_that_is_cut_short_or_too_long_loads_nothing(tenant, length_header, body, status):
    table = tenant.new_table(SIMPLE)
    assert raw_upload(table, length_header, body).split()[1] == status
    assert tenant.get("jobs")["items"] == []


def test_an_unknown_media_type_or_parameter_is_refused(tenant):
    table = tenant.new_table(SIMPLE)
    assert table.post("rows", data=b"id\n1\n", expect=415)["field"] == "Content-Type"
    assert table.write([{"id": 1}], mod="overwrite", expect=400)["field"] == "mod"
    assert table.write([{"id": 1}], mode="upsert", expect=400)["field"] == "mode"
    assert table.write([{"id": 1}], filter="{}", expect=400)["field"] == "filter"


def test_an_ambiguous_csv_is_refused_until_a_parameter_settles_it(tenant):
    table = tenant.new_table({"id": "int64", "day": "date", "code": "string"})
    body = b"id,day,code\n1,03/04/2012,007\n2,NA,NA\n"
    assert "date_format" in table.post("rows", data=body, headers=CSV, expect=400)["message"]
    table.post("rows", params={"date_format": "%d/%m/%Y"}, data=body, headers=CSV)
    assert table.rows() == [
        {"id": 1, "day": "2012-04-03", "code": "007"},
        {"id": 2, "day": None, "code": "NA"},
    ]


def test_no_rows_append_nothing_but_overwrite_everything(tenant):
    table = tenant.new_table(SIMPLE)
    first = table.write([{"id": 1}])["snapshot_id"]
    assert table.write([]) == {"snapshot_id": first, "rows_written": 0, "retries": 0}
    table.write([], mode="overwrite")
    assert (table.rows(), table.ids(snapshot_id=first)) == ([], [1])


def test_create_infers_a_table_and_merge_schema_adds_columns_in_the_same_commit(tenant):
    table = tenant.table("fresh", namespace="new")
    table.write([{"id": 1}], expect=404)
    table.write([{"id": 1, "price": 10}, {"id": 2, "price": 10.5}], create="true", format=tenant.format)
    assert table.get()["format"] == tenant.format
    assert [(c["name"], c["type"]) for c in table.get()["columns"]] == [("id", "int64"), ("price", "float64")]

    commits_before = table.commit_count()
    table.write([{"id": 3, "extra": {"a": 1}}], merge_schema="true", create="true", format=tenant.format)
    assert table.rows(select=["id", "extra"]) == [
        {"id": 1, "extra": None},
        {"id": 2, "extra": None},
        {"id": 3, "extra": {"a": 1}},
    ]
    assert table.commit_count() == commits_before + 1

    table.write([{"id": 4, "price.note": "net"}], merge_schema="true")
    assert table.ids({"price.note": "net"}) == [4]


def test_a_failed_write_leaves_neither_a_new_table_nor_a_new_column(tenant):
    outside = {"mode": "overwrite", "filter": '{"id": 2}'}
    fresh, table = tenant.table("fresh"), tenant.new_table(SIMPLE)
    fresh.write([{"id": 1}], create="true", format=tenant.format, expect=400, **outside)
    wait_for(lambda: fresh.send("GET").status_code == 404, "the empty table to go")
    table.write([{"id": 1, "extra": 1}], merge_schema="true", expect=400, **outside)
    assert [column["name"] for column in table.get()["columns"]] == ["id", "name"]


def test_an_idempotency_key_loads_once(tenant):
    table, headers = tenant.new_table(SIMPLE), {"Idempotency-Key": "load-1"}
    first = table.post("rows", [{"id": 1}], headers=headers)
    assert table.post("rows?wait=5", [{"id": 1}], headers=headers) == first
    assert table.post("rows", [{"id": 2}], headers=headers, expect=400)["field"] == "Idempotency-Key"
    assert table.get()["row_count"] == 1


def test_text_that_a_table_is_partitioned_by_stays_out_of_its_paths(any_tenant):
    table = any_tenant.new_table(SIMPLE, partition_by=["name"])
    rows = [{"id": 1, "name": "é" * 500}, {"id": 2, "name": "../secret"}]
    table.write(rows)
    assert table.rows() == rows
    (file,) = table.files(filter={"name": "../secret"})
    assert (file["partition"], "secret" in file["path"]) == ({"name": "../secret"}, False)
