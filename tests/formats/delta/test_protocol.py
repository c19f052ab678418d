"""What Delta's protocol requires of a writer that changes a registered table's columns, properties or version."""

import json
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from catalog_store.formats.delta.configuration import TableConfiguration
from catalog_store.model.clock import DAY_MS, now_ms
from catalog_store.model.errors import InvalidInputError
from tests.formats.delta.logs import clustered_by, column, listing, metadata, register_log, versions
from tests.formats.delta.outside import (
    action_in,
    open_with_deltalake,
    read_with_deltalake,
    register,
    write_entry,
)

ID = column("id")
CLUSTERING = listing("clustering", "domainMetadata")
MAPPING = {"delta.columnMapping.mode": "name"}
UNIT_PRICE = {"add": [{"name": "unit price", "type": "float64"}]}


def mapped(name, number, physical):
    marks = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": physical}
    return column(name, metadata=marks)


def fields_in(table, version):
    return json.loads(action_in(table, version, "metaData")["schemaString"])["fields"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (versions(1, 2), versions(2, 5)),
        (versions(1, 5), versions(2, 5)),
        (versions(1, 6), versions(2, 6)),
        (listing("columnMapping"), listing(readers=["columnMapping"])),
        (listing("appendOnly"), listing("appendOnly", readers=["columnMapping"])),
    ],
)
def test_column_mapping_comes_with_a_protocol_that_makes_readers_use_it(tenant, tmp_path, before, after):
    write_deltalake(tmp_path / "t", pa.table({"id": [1]}))
    table = register(tenant, tmp_path / "t")
    write_entry(table, 1, {"protocol": before})
    table.patch("schema", UNIT_PRICE | {"rename": {"id": "key"}})
    assert action_in(table, 2, "protocol") == after
    assert read_with_deltalake(table).to_pylist() == [{"key": 1, "unit price": None}]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (versions(2, 2), versions(2, 4)),
        (
            listing("columnMapping") | {"minReaderVersion": 2},
            listing("changeDataFeed", "columnMapping") | {"minReaderVersion": 2},
        ),
        (
            listing() | {"minReaderVersion": 3, "readerFeatures": []},
            listing("changeDataFeed") | {"minReaderVersion": 3, "readerFeatures": []},
        ),
    ],
)
def test_a_writers_feature_leaves_the_reader_version_as_it_is(tenant, tmp_path, before, after):
    table = register_log(tenant, tmp_path / "t", before, metadata([ID]))
    table.patch("", {"properties": {"delta.enableChangeDataFeed": "true"}})
    assert action_in(table, 1, "protocol") == after


def test_the_next_commit_mends_a_mapped_table_whose_protocol_lacks_reader_version_2(tenant, tmp_path):
    table = register_log(tenant, tmp_path / "t", versions(1, 6), metadata([mapped("id", 1, "c1")], MAPPING))
    table.patch("schema", UNIT_PRICE)
    assert action_in(table, 1, "protocol") == versions(2, 6)
    # It had no maxColumnId either.
    assert [field["metadata"]["delta.columnMapping.id"] for field in fields_in(table, 1)] == [1, 2]


def test_a_mapping_that_the_protocol_lacks_is_not_read_by_and_not_turned_on(tenant, tmp_path):
    statistics = json.dumps(
        {"numRecords": 1, "minValues": {"id": 1, "c1": 9}, "maxValues": {"id": 1, "c1": 9}}
    )
    add = {"add": {"path": "a.parquet", "size": 1, "stats": statistics}}
    table = register_log(
        tenant, tmp_path / "t", versions(1, 2), metadata([mapped("id", 1, "c1")], MAPPING), add
    )
    assert len(table.files(filter={"id": 1})) == 1
    error = table.patch("", {"properties": {"a": "b"}}, expect=400)
    assert "its protocol has no column mapping" in error["message"]


def test_a_required_column_is_listed_as_an_invariant(tenant, tmp_path):
    table = register_log(tenant, tmp_path / "t", listing("appendOnly"), metadata([ID]))
    table.patch("schema", {"add": [{"name": "n", "type": "int64"}]})
    assert open_with_deltalake(table).protocol().writer_features == ["appendOnly"]
    write_entry(table, 2, metadata([column("id", nullable=False)]))
    table.patch("schema", {"add": [{"name": "n", "type": "int64"}]})
    assert action_in(table, 3, "protocol") == listing("appendOnly", "invariants")


@pytest.mark.parametrize("clustering", [clustered_by(["home", "city"], ["n"]), clustered_by("n")])
def test_a_clustering_column_is_not_dropped_retyped_or_left_without_statistics(tenant, tmp_path, clustering):
    home = column("home", {"type": "struct", "fields": [column("city", "string")]})
    table = register_log(tenant, tmp_path / "t", CLUSTERING, metadata([ID, home, column("n")]), clustering)
    table.patch("schema", {"rename": {"n": "number"}})
    changes = [{"drop": ["number"]}, {"change_type": {"number": "string"}}]
    if "city" in json.dumps(clustering):
        changes.append({"drop": ["home"]})
    for change in changes:
        error = table.patch("schema", change | {"migrate": True, "dry_run": True}, expect=409)
        assert "it is a clustering column" in error["message"]
    table.patch("schema", {"drop": ["id"], "migrate": True, "dry_run": True})
    error = table.patch("", {"properties": {"delta.dataSkippingNumIndexedCols": "2"}}, expect=400)
    assert (error["field"], "without statistics" in error["message"]) == ("number", True)
    table.patch("", {"properties": {"delta.dataSkippingNumIndexedCols": "3"}})


def test_a_rollback_neither_removes_a_clustering_column_nor_partitions_a_clustered_table(tenant, tmp_path):
    table = register_log(tenant, tmp_path / "t", versions(1, 2), metadata([ID, column("n")], None, ["n"]))
    write_entry(table, 1, metadata([ID]))
    write_entry(table, 2, {"protocol": CLUSTERING}, metadata([ID, column("n")]), clustered_by(["n"]))
    assert "cannot partition" in table.post("rollback", {"snapshot_id": "0"}, expect=400)["message"]
    assert "n is a clustering column" in table.post("rollback", {"snapshot_id": "1"}, expect=400)["message"]


def test_a_rollback_leaves_no_constraint_over_rows_that_were_never_checked(tenant, tmp_path):
    write_deltalake(tmp_path / "t", pa.table({"id": [-1, 1]}))
    table = register(tenant, tmp_path / "t")
    open_with_deltalake(table).delete("id < 0")
    open_with_deltalake(table).alter.add_constraint({"positive": "id > 0"})
    table.post("rollback", {"snapshot_id": "0"})
    assert (table.get()["row_count"], open_with_deltalake(table).metadata().configuration) == (2, {})
    table.post("rollback", {"snapshot_id": "2"})
    assert list(open_with_deltalake(table).metadata().configuration) == ["delta.constraints.positive"]


@pytest.mark.parametrize("step", [1, -1])
def test_a_rollback_keeps_an_identity_columns_high_water_mark(tenant, tmp_path, step):
    def reached(mark):
        marks = {"delta.identity.start": 0, "delta.identity.step": step, "delta.identity.highWaterMark": mark}
        return column("id", metadata=marks)

    table = register_log(tenant, tmp_path / "t", versions(1, 6), metadata([reached(step)]))
    write_entry(table, 1, metadata([reached(9 * step), column("n")]))
    table.post("rollback", {"snapshot_id": "0"})
    assert fields_in(table, 2) == [reached(9 * step)]


def test_a_rollback_brings_back_a_feature_that_was_dropped_since(tenant, tmp_path):
    vectors = listing("appendOnly", "invariants", readers=["deletionVectors"])
    table = register_log(tenant, tmp_path / "t", vectors, metadata([ID]))
    write_entry(table, 1, {"protocol": versions(1, 2)})
    table.post("rollback", {"snapshot_id": "0"})
    assert action_in(table, 2, "protocol")["readerFeatures"] == ["deletionVectors"]


def test_an_in_commit_timestamp_follows_the_last_one_even_if_that_writers_clock_was_ahead(tenant, tmp_path):
    ahead = now_ms() + DAY_MS
    table = register_log(
        tenant,
        tmp_path / "t",
        listing("inCommitTimestamp"),
        {"commitInfo": {"inCommitTimestamp": ahead}},
        metadata([ID], {"delta.enableInCommitTimestamps": "true"}),
    )
    for version in (1, 2):
        table.patch("", {"properties": {"n": str(version)}})
        assert action_in(table, version, "commitInfo")["inCommitTimestamp"] == ahead + version


def test_the_columns_named_for_statistics_follow_a_rename_and_a_rollback(tenant, tmp_path):
    key = "delta.dataSkippingStatsColumns"
    home = column("home", {"type": "struct", "fields": [column("city", "string")]})
    table = register_log(
        tenant, tmp_path / "t", versions(1, 2), metadata([ID, home], {key: "ID, `home`.city"})
    )
    table.patch("schema", {"rename": {"home": "lives, at"}})
    assert table.get()["properties"][key] == "`id`,`lives, at`.`city`"
    table.post("rollback", {"snapshot_id": "0"})
    assert table.get()["properties"][key] == "ID, `home`.city"


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("short", "double", 201),
        ("integer", "decimal(12,2)", 201),
        ("decimal(4,1)", "decimal(6,3)", 201),
        ("date", "timestamp_ntz", 201),
        ("long", "double", 400),
        ("integer", "decimal(11,2)", 400),
        ("integer", "string", 400),
    ],
)
def test_only_the_type_changes_of_the_protocol_are_read(tenant, tmp_path, old, new, status):
    changed = column("n", new, {"delta.typeChanges": [{"fromType": old, "toType": new}]})
    protocol = listing(readers=["timestampNtz", "typeWidening"])
    answer = register_log(tenant, tmp_path / "t", protocol, metadata([changed]), expect=status)
    assert status == 201 or f"from {old} to {new}" in answer["message"]


def test_a_table_of_other_files_than_parquet_is_not_registered(tenant, tmp_path):
    action = metadata([ID])
    action["metaData"]["format"]["provider"] = "orc"
    assert (
        "not Parquet" in register_log(tenant, tmp_path / "t", versions(1, 2), action, expect=400)["message"]
    )


def with_default(data_type, sql):
    columns = [column("n", data_type, {"CURRENT_DEFAULT": sql})]
    return TableConfiguration(metadata(columns)["metaData"], listing("allowColumnDefaults"))


@pytest.mark.parametrize(
    ("data_type", "sql", "value"),
    [
        ("long", "-7L", -7),
        ("double", "1.5E3", 1500.0),
        ("decimal(38,3)", "12345678901234567890.200BD", Decimal("12345678901234567890.2")),
        ("boolean", "FALSE", False),
        ("string", r"'it\'s'", "it's"),
        ("string", "''", ""),
        ("string", "null", None),
        ("date", "DATE '2024-02-29'", "2024-02-29"),
        ("timestamp", "TIMESTAMP'2024-01-01 10:00:00+02:00'", "2024-01-01 10:00:00+02:00"),
    ],
)
def test_a_constant_is_read_as_the_columns_default(data_type, sql, value):
    layout = with_default(data_type, sql)
    assert layout.columns[0].default == value
    layout.ensure_takes_new_rows()


@pytest.mark.parametrize(
    ("data_type", "sql"),
    [
        ("timestamp", "current_timestamp()"),
        ("long", "1 + 1"),
        ("long", "1.5"),
        ("string", "'a' || 'b'"),
        ("string", "'it''s'"),
        ("string", r"'\u0041'"),
        ("date", "'2024-02-30'"),
    ],
)
def test_any_other_default_refuses_new_rows_but_not_updates(data_type, sql):
    layout = with_default(data_type, sql)
    layout.ensure_takes_values()
    with pytest.raises(InvalidInputError, match="the default of n is not a constant"):
        layout.ensure_takes_new_rows()
