"""A key that a row leaves out keeps its value, and an explicit null sets null."""

import pytest

from catalog_store.data import writes
from catalog_store.rows.upload import Upload
from tests.data.formats import DELTA_IN_A_BUCKET, ICEBERG_ON_FILES

COLUMNS = {
    "id": "int64!",
    "a": "string",
    "b": "string",
    "home": "struct<city:string,geo:struct<lat:int32,lon:int32>>",
    "tags": "map<string,int32>",
    "data": "variant",
}
HOME = {"city": "Oslo", "geo": {"lat": 1, "lon": 2}}
OLD = {"a": "old", "b": "old", "home": HOME, "tags": {"x": 1}, "data": {"x": 1}}
SIMPLE = {"id": "int64!", "a": "string", "b": "string"}


@pytest.fixture(params=[ICEBERG_ON_FILES, DELTA_IN_A_BUCKET], ids="-".join)
def tenant(request):
    table_format, stack = request.param
    return request.getfixturevalue(stack).operator.new_tenant(table_format=table_format)


def test_a_row_changes_only_the_keys_that_it_has(tenant):
    table = tenant.new_table(COLUMNS, primary_key=["id"])
    table.write([OLD | {"id": key} for key in range(1, 6)] + [{"id": 6}])
    rows = [
        {"id": 1, "a": "x"},
        {"id": 2, "b": "y", "a": None, "home": None},
        {"id": 3, "home": {"geo": {"lon": None}}},
        {"id": 4, "tags": {"y": 2}, "data": {"y": 2}, "home": {"city": "Rome"}},
        {"id": 5},
        {"id": 6, "home": {"city": "Lima"}},
        {"id": 7, "b": "new"},
    ]
    table.write(rows, mode="upsert")
    assert table.rows() == [
        OLD | rows[0],
        OLD | rows[1],
        OLD | {"id": 3, "home": {"city": "Oslo", "geo": {"lat": 1, "lon": None}}},
        OLD | rows[3] | {"home": HOME | {"city": "Rome"}},
        OLD | rows[4],
        dict.fromkeys(COLUMNS) | {"id": 6, "home": {"city": "Lima", "geo": None}},
        dict.fromkeys(COLUMNS) | rows[6],
    ]


@pytest.mark.exhaustive
def test_only_a_new_row_needs_the_required_fields(tenant):
    columns = {"id": "int64!", "name": "string!", "home": "struct<city:string,zip:int32>"}
    table = tenant.new_table(columns, primary_key=["id"], partition_by=["name"])
    table.patch("schema", {"make_required": ["home.city"], "migrate": True})
    assert table.write([{"id": 1}], mode="upsert", expect=400)["field"] == "name"
    table.write([{"id": 1, "name": "a", "home": {"city": "Oslo"}}, {"id": 2, "name": "b"}])

    error = table.write([{"id": 1}, {"id": 3}], mode="upsert", expect=400)
    assert "id = 3 leaves out 'name'" in error["message"]
    error = table.write([{"id": 2, "home": {"zip": 7}}], mode="upsert", expect=400)
    assert "id = 2 leaves out 'home.city'" in error["message"]

    rows = [{"id": 1, "home": {"zip": 7}}, {"id": 2, "extra": 1}, {"id": 3, "name": "c"}]
    table.write(rows, mode="upsert", merge_schema="true")
    assert table.rows() == [
        {"id": 1, "name": "a", "home": {"city": "Oslo", "zip": 7}, "extra": None},
        {"id": 2, "name": "b", "home": None, "extra": 1},
        {"id": 3, "name": "c", "home": None, "extra": None},
    ]


@pytest.fixture
def beside_server(local_server, new_api):
    """A table with one row, through an API in this process whose jobs the shared server's worker runs."""
    tenant = local_server.operator.new_tenant()
    table = tenant.new_table(SIMPLE, primary_key=["id"])
    table.write([{"id": 1, "a": "old", "b": "old"}])
    table.url = new_api(folder=local_server.folder).url
    return table


@pytest.mark.exhaustive
def test_a_column_that_is_renamed_while_the_job_waits_keeps_its_value(beside_server, monkeypatch):
    table = beside_server
    batches = Upload.batches

    def rename_meanwhile(*arguments):
        table.patch("schema", {"rename": {"a": "b", "b": "a"}})
        return batches(*arguments)

    monkeypatch.setattr(Upload, "batches", rename_meanwhile)
    table.write([{"id": 1, "a": "x"}, {"id": 2, "b": "y"}], mode="upsert")
    assert table.rows() == [{"id": 1, "b": "x", "a": "old"}, {"id": 2, "b": None, "a": "y"}]


def test_an_upsert_that_was_queued_without_a_mask_still_runs(beside_server, monkeypatch):
    """Release 0.1 staged the table's columns alone, and had no parameter `omitted`."""
    batches = Upload.batches
    enqueue = writes.enqueue

    def enqueue_as_before(connection, job, parameters):
        return enqueue(connection, job, {key: parameters[key] for key in parameters.keys() - {"omitted"}})

    monkeypatch.setattr(Upload, "batches", lambda upload, columns, _key: batches(upload, columns))
    monkeypatch.setattr(writes, "staged_columns", lambda columns, _key: columns)
    monkeypatch.setattr(writes, "enqueue", enqueue_as_before)
    beside_server.write([{"id": 1, "a": "x"}], mode="upsert")
    assert beside_server.rows() == [{"id": 1, "a": "x", "b": "old"}]
