"""A rollback's dry run, and the conditions that hold the rollback to it."""

from unittest import mock

import pytest

from tests.maintenance.tables import COLUMNS, append_each, loaded, read_ids, snapshot_ids
from tests.maintenance.vacuums import Folder


@pytest.fixture
def tenant(local_api):
    return local_api.operator.new_tenant()


def two_rows(tenant, table_format):
    """The table, and a request to go back to its first row."""
    table = tenant.new_table(COLUMNS, format=table_format)
    append_each(table, [1, 2])
    return table, {"snapshot_id": snapshot_ids(table)[-2]}


def add_column(table):
    table.patch("schema", {"add": [{"name": "note", "type": "string"}]})


@pytest.mark.parametrize("table_format", ["iceberg", "delta"])
def test_a_dry_run_shows_the_rows_and_the_columns_that_go(tenant, table_format):
    table, back = two_rows(tenant, table_format)
    add_column(table)
    before = table.get()

    dry = table.post("rollback", {**back, "dry_run": True})

    assert (dry["diff"]["row_count_change"], dry["layout_changes"], table.get()) == (-1, [], before)
    assert dry["diff"]["schema_changes"] == [{"change": "dropped", "column": "note", "from": "string"}]
    table.post("rollback", {**back, "expected_preview_id": dry["preview_id"]})
    assert (read_ids(table), len(table.get()["columns"])) == ([1], 2)


def test_a_dry_run_shows_the_partitioning_that_comes_back(tenant):
    table, back = two_rows(tenant, "iceberg")
    table.put("partition-spec", {"partition_by": ["part"]})
    changes = table.post("rollback", {**back, "dry_run": True})["layout_changes"]
    assert changes == [{"field": "partition_by", "from": ["part"], "to": []}]


@pytest.mark.parametrize("table_format", ["iceberg", "delta"])
@pytest.mark.parametrize(
    "change", [lambda table: append_each(table, [3]), add_column], ids=["rows", "columns"]
)
def test_a_table_that_has_changed_since_the_dry_run_is_left_alone(tenant, table_format, change):
    table, back = two_rows(tenant, table_format)
    dry = table.post("rollback", {**back, "dry_run": True})
    change(table)
    before = table.get()

    error = table.post("rollback", {**back, "expected_preview_id": dry["preview_id"]}, expect=409)

    assert (error["field"], table.get()) == ("expected_preview_id", before)


@pytest.mark.parametrize("table_format", ["iceberg", "delta"])
def test_a_write_that_comes_just_before_the_commit_is_noticed(local_api, tenant, table_format):
    table, back = two_rows(tenant, table_format)
    dry = table.post("rollback", {**back, "dry_run": True})
    implementation = local_api.catalog.formats.named(table_format)
    roll_back = implementation.roll_back

    def overtaken(*arguments):
        append_each(table, [3])
        return roll_back(*arguments)

    with mock.patch.object(implementation, "roll_back", overtaken):
        table.post("rollback", {**back, "expected_preview_id": dry["preview_id"]}, expect=409)
    assert read_ids(table) == [1, 2, 3]


def test_a_rollback_takes_an_expected_snapshot_as_other_writes_do(tenant):
    table, back = two_rows(tenant, "iceberg")
    first, head = snapshot_ids(table)
    assert (
        table.post(f"rollback?expected_snapshot_id={first}", back, expect=409)["actual_snapshot_id"] == head
    )
    assert table.post(f"rollback?expected_snapshot_id={head}", back)["snapshot_id"] == first


@pytest.mark.parametrize("table_format", ["iceberg", "delta"])
def test_a_damaged_table_can_be_previewed_and_rolled_back(local_api, tenant, table_format):
    table, back = two_rows(tenant, table_format)
    folder = Folder(local_api, table)
    if table_format == "delta":
        folder.put(f"_delta_log/{3:020}.json", b'{"add": {"path": "cut')
    else:
        folder.remove(loaded(table).current_snapshot().manifest_list)

    dry = table.post("rollback", {**back, "dry_run": True})

    assert (bool(dry["damage"]), dry["diff"]["row_count_change"]) == (True, None)
    table.post("rollback", {**back, "expected_preview_id": dry["preview_id"]})
    assert table.get()["row_count"] == 1
