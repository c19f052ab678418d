"""The statistics in our checkpoints, in the forms that a table's properties ask for."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from catalog_store.formats.delta import checkpoints
from tests.formats.delta.logs import column, listing, metadata, register_log, versions
from tests.formats.delta.outside import ids_in_deltalake, log_folder, open_with_deltalake, register

AS_JSON = "delta.checkpoint.writeStatsAsJson"
AS_STRUCT = "delta.checkpoint.writeStatsAsStruct"
ROW = {
    "id": 7,
    "price": Decimal("1.10"),
    "at": datetime(2024, 1, 2, 3, 4, 5, 6000, UTC),
    "home": {"city": "Oslo"},
}


def checkpoint(table):
    """Makes a commit that brings one, and returns its actions by kind."""
    version = int(table.patch("", {"properties": {"delta.checkpointInterval": "1"}})["snapshot_id"])
    actions = pq.read_table(log_folder(table) / f"{version:020}.checkpoint.parquet")
    return {kind: actions[kind].drop_null().to_pylist() for kind in actions.column_names}


@pytest.mark.parametrize(
    ("configuration", "forms"),
    [
        ({}, {"stats"}),
        ({AS_STRUCT: "true"}, {"stats", "stats_parsed", "partitionValues_parsed"}),
        ({AS_JSON: "false", AS_STRUCT: "true"}, {"stats_parsed", "partitionValues_parsed"}),
        ({AS_JSON: "false"}, {"stats_parsed", "partitionValues_parsed"}),
        ({AS_JSON: "false", AS_STRUCT: "false"}, set()),
    ],
)
def test_a_checkpoint_has_the_forms_that_the_table_asks_for(tenant, tmp_path, configuration, forms):
    rows = pa.Table.from_pylist([ROW | {"day": date(2024, 1, 2)}])
    write_deltalake(tmp_path / "t", rows, partition_by=["day"], configuration=configuration)
    table = register(tenant, tmp_path / "t")
    (add,) = checkpoint(table)["add"]
    assert add.keys() & {"stats", "stats_parsed", "partitionValues_parsed"} == forms
    if "stats_parsed" in forms:
        assert add["stats_parsed"]["minValues"] == add["stats_parsed"]["maxValues"] == ROW
        assert add["partitionValues_parsed"] == {"day": date(2024, 1, 2)}
    (log_folder(table) / f"{0:020}.json").unlink()
    assert ids_in_deltalake(table) == [7]


def test_statistics_that_only_a_checkpoints_struct_has_prune_and_last(tenant, tmp_path):
    configuration = {AS_JSON: "false", AS_STRUCT: "true"}
    write_deltalake(tmp_path / "t", pa.Table.from_pylist([ROW]), configuration=configuration)
    DeltaTable(tmp_path / "t").create_checkpoint()
    (tmp_path / "t/_delta_log" / f"{0:020}.json").unlink()
    table = register(tenant, tmp_path / "t")
    for absent in ({"id": 8}, {"price": "1.11"}, {"home.city": "Rome"}, {"at": "2024-01-02T03:04:06Z"}):
        assert table.files(filter=absent) == []
    assert len(table.files(filter={"id": 7, "price": "1.10", "at": ROW["at"].isoformat()})) == 1

    (add,) = checkpoint(table)["add"]
    assert add["stats_parsed"]["maxValues"] == ROW
    (read,) = pa.table(open_with_deltalake(table).get_add_actions(flatten=True)).to_pylist()
    assert (read["max.id"], read["min.home.city"], read["null_count.price"]) == (7, "Oslo", 0)


def test_a_struct_loses_no_digit_and_only_the_statistics_that_its_types_cannot_hold(tenant, tmp_path):
    columns = [column("wide", "decimal(38,2)"), column("small", "byte"), column("x", "double")]
    statistics = (
        '{"numRecords":2,"minValues":{"wide":123456789012345678901234567890.12,"small":"a","x":"-Infinity"},'
        '"maxValues":{"wide":1e37,"small":300,"x":1.5},"nullCount":{"x":0}}'
    )
    table = register_log(
        tenant,
        tmp_path / "t",
        versions(1, 3),
        metadata(columns, {AS_STRUCT: "true"}),
        {"add": {"path": "a.parquet", "size": 1, "stats": statistics}},
        {"add": {"path": "b.parquet", "size": 1}},
        {"remove": {"path": "c.parquet", "deletionTimestamp": None}},
    )
    counted, uncounted = (add["stats_parsed"] for add in checkpoint(table)["add"])
    lowest = {"wide": Decimal("123456789012345678901234567890.12"), "small": None, "x": float("-inf")}
    assert (counted["minValues"], counted["maxValues"]) == (lowest, {"wide": None, "small": None, "x": 1.5})
    assert uncounted is None


def test_a_file_with_a_deletion_vector_keeps_its_row_count_whatever_the_table_asks(tenant, tmp_path):
    vector = {"storageType": "i", "pathOrInlineDv": "x", "sizeInBytes": 1, "cardinality": 1}
    table = register_log(
        tenant,
        tmp_path / "t",
        listing(readers=["deletionVectors"]),
        metadata([column("id")], {AS_JSON: "false", AS_STRUCT: "false"}),
        {"add": {"path": "a.parquet", "size": 1, "stats": '{"numRecords":3}', "deletionVector": vector}},
    )
    assert checkpoint(table)["add"][0]["stats"] == '{"numRecords":3}'


def test_sparks_int96_bounds_are_read_as_times_in_utc():
    bounds = {"at": datetime(9999, 12, 31, 23, 59, 59, 999000, UTC)}
    add = {"path": "a.parquet", "stats_parsed": {"numRecords": 1, "maxValues": bounds}}
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"add": [add]}), sink, use_deprecated_int96_timestamps=True, store_schema=False)
    ((_, read),) = checkpoints.read_actions(sink.getvalue().to_pybytes())
    assert json.loads(read["stats"]) == {"numRecords": 1, "maxValues": {"at": "9999-12-31T23:59:59.999Z"}}
