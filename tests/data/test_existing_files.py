"""`import` and `files`, and what a table's own manifests or log may make the worker read."""

import gzip
import io
import json
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.data.formats import DELTA_IN_A_BUCKET, DELTA_ON_FILES, ICEBERG_IN_A_BUCKET, ICEBERG_ON_FILES

COLUMNS = {"id": "int64!", "at": "timestamptz", "name": "string"}


@pytest.fixture(
    params=[ICEBERG_ON_FILES, ICEBERG_IN_A_BUCKET, DELTA_ON_FILES, DELTA_IN_A_BUCKET], ids="-".join
)
def site(request, tmp_path):
    """A tenant with an allowed location, and a way to put files into the server's kind of storage."""
    table_format, stack = request.param
    server = request.getfixturevalue(stack)
    minio = request.getfixturevalue("minio") if stack == "s3_server" else None
    inbox = f"s3://{minio.new_bucket()}/inbox" if minio else f"file://{tmp_path}/inbox"

    def put(url, content):
        if minio:
            bucket, _, key = url.removeprefix("s3://").partition("/")
            minio.s3.put_object(Bucket=bucket, Key=key, Body=content)
        else:
            (path := Path(url.removeprefix("file://"))).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return url

    tenant = server.operator.new_tenant(table_format=table_format, allowed_locations=[inbox])
    return SimpleNamespace(tenant=tenant, inbox=inbox, put=put)


def parquet(ids, days, unit="us"):
    moments = pa.array([datetime(2024, 1, day, 12, tzinfo=UTC) for day in days], pa.timestamp(unit, "UTC"))
    pq.write_table(pa.table({"id": pa.array(ids, pa.int64()), "at": moments}), sink := io.BytesIO())
    return sink.getvalue()


def test_import_loads_a_folder_in_one_commit_or_not_at_all(site):
    table = site.tenant.new_table(COLUMNS)
    site.put(f"{site.inbox}/2024/a.csv", b"id;name\n1;-\n")
    site.put(f"{site.inbox}/2024/deeper/b.csv.gz", gzip.compress(b"name,id\nb,2\n"))
    site.put(f"{site.inbox}/2024/_SUCCESS", b"")
    bad = site.put(f"{site.inbox}/bad.csv", b"id\n3\nfour\n")
    request = {"paths": [f"{site.inbox}/2024"], "format": "csv", "options": {"null": ["-"]}}

    error = table.post("import", request | {"paths": [*request["paths"], bad]}, expect=400)
    assert (error["field"], error["row"], error["message"].startswith(bad)) == ("id", 3, True)
    assert table.post("import", request)["rows_written"] == 2
    assert (table.rows(select=["id", "name"]), len(table.writes())) == (
        [{"id": 1, "name": None}, {"id": 2, "name": "b"}],
        1,
    )
    for path in (
        f"{site.inbox}/missing",
        f"{site.inbox}2/a.csv",
        f"{site.inbox}/../a.csv",
        table.get()["location"],
    ):
        assert table.post("import", request | {"paths": [path]}, expect=400)["field"] == "paths"


def test_files_commits_parquet_with_the_statistics_of_its_footers(site):
    table = site.tenant.new_table(COLUMNS, partition_by=["day(at)"])
    folder = f"{table.get()['location']}/mine"
    paths = [
        site.put(f"{folder}/{day}.parquet", parquet([10 * day, 10 * day + 1], [day, day])) for day in (1, 2)
    ]
    result = table.post("files", {"paths": paths})
    assert (result["rows_written"], result["files_added"]) == (4, 2)
    assert [(f["path"], f["partition"], f["row_count"]) for f in table.files(filter={"id": 21})] == [
        (paths[1], {"at_day": "2024-01-02"}, 2)
    ]
    assert table.rows(filter={"at": {"$lt": "2024-01-02"}}) == [
        {"id": n, "at": "2024-01-01T12:00:00Z", "name": None} for n in (10, 11)
    ]

    for content, words in [
        (parquet([1, 2], [1, 2]), "more than one partition"),
        (parquet([None], [1]), "id is required"),
        (parquet([1], [1], "ms"), "timestamp[ms"),
        (b"PAR1 but not really", "not a Parquet file"),
    ]:
        assert (
            words
            in table.post("files", {"paths": [site.put(f"{folder}/bad.parquet", content)]}, expect=400)[
                "message"
            ]
        )
    table.post("files", {"paths": [site.put(f"{site.inbox}/outside.parquet", parquet([1], [1]))]}, expect=400)
    table.post("files", {"paths": [f"{folder}/missing.parquet"]}, expect=404)
    table.post("files", {"paths": paths[:1]}, expect=409)
    table.post("files", {"paths": paths[1:], "mode": "overwrite"})
    assert table.ids() == [20, 21]


def name_in_a_manifest(site, table, victim, path):
    catalog = site.tenant.pyiceberg()
    stolen = next(iter(catalog.load_table(("db", victim.name)).scan().plan_files())).file
    stolen[1] = path
    table.v1.post("", {"updates": [{"action": "remove-snapshot-ref", "ref-name": "main"}]})
    with (
        catalog.load_table(("db", table.name)).transaction() as transaction,
        transaction.update_snapshot().fast_append() as append,
    ):
        append.append_data_file(stolen)


def name_in_the_log(site, table, victim, path):
    (file,) = victim.files()
    version = int(table.post("rollback", {"snapshot_id": "0"})["snapshot_id"]) + 1
    add = {"path": path, "size": file["size_bytes"], "partitionValues": {}, "dataChange": True}
    site.put(f"{table.get()['metadata_location']}/{version:020}.json", json.dumps({"add": add}).encode())


def test_the_worker_reads_no_file_outside_the_table_that_its_metadata_names(site, tmp_path):
    victim, table = site.tenant.new_table(COLUMNS), site.tenant.new_table(COLUMNS)
    victim.write([{"id": 42}])
    (on_disk := tmp_path / "secret.parquet").write_bytes(parquet([42], [1]))
    name_only = {"iceberg": name_in_a_manifest, "delta": name_in_the_log}[site.tenant.format]
    for path in (victim.files()[0]["path"], f"file://{on_disk}"):
        name_only(site, table, victim, path)
        assert table.query(expect=409)["type"] == "DamagedTableException"
        assert "outside its location" in table.post("plan", {}, expect=409)["message"]
