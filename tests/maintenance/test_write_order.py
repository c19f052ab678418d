"""Deduplication keeps the row that was written first or last, wherever rewrites have moved it, or refuses."""

import random

import pytest

from catalog_store.maintenance.model.origins import Origin, find_origins
from catalog_store.model.tables import DataFile, FileDiff, Snapshot
from tests.maintenance.tables import Writer, read

COLUMNS = {"id": "int64", "part": "string", "name": "string"}
BOTH_FORMATS = pytest.mark.parametrize(
    ("table_format", "stack"), [("iceberg", "local_server"), ("delta", "s3_server")], ids=["iceberg", "delta"]
)


@pytest.fixture
def new_table(request, table_format, stack):
    tenant = request.getfixturevalue(stack).operator.new_tenant(table_format=table_format)
    return lambda **definition: tenant.new_table(COLUMNS, **definition)


def rows(*pairs, part="a"):
    return [{"id": key, "part": part, "name": name} for key, name in pairs]


def names(table):
    return sorted((row["id"], row["name"]) for row in read(table))


def deduplicate(table, expect=None, **request):
    return table.post("deduplicate", {"primary_key": ["id"], **request}, expect=expect)


@pytest.mark.long
@BOTH_FORMATS
def test_the_last_row_stays_though_a_compaction_made_the_older_ones_file_newer(new_table):
    table = new_table(partition_by=["part"])
    writer = Writer(table)
    writer.append(rows((1, "old"), (2, "there")))
    writer.append(rows((2, "and"), (3, "same")))
    writer.append(rows((1, "new"), (3, "same"), part="b"))
    writer.append(rows((2, "there"), (4, "z"), (4, "a")))
    assert table.post("compact", {"min_files": 2})["files_rewritten"] == 3

    assert deduplicate(table)["duplicates_removed"] == 5
    assert names(table) == [(1, "new"), (2, "there"), (3, "same"), (4, "a")]


@pytest.mark.exhaustive
@BOTH_FORMATS
@pytest.mark.parametrize("keep", ["first", "last"])
def test_the_order_outlasts_any_number_of_compactions_and_sorts(new_table, keep):
    rng = random.Random(keep)
    table = new_table()
    written = rows(*((rng.randrange(8), rng.choice("abc")) for _ in range(6)))
    table.write(rows((0, "overwritten")))
    table.write(written, mode="overwrite")
    for request in ({"min_files": 2}, {"strategy": "sort", "columns": ["-name"]}, {"min_files": 2}):
        batch = rows(*((rng.randrange(8), rng.choice("abc")) for _ in range(6)))
        Writer(table).append(batch)
        written += batch
        table.post("compact", request)

    deduplicate(table, keep=keep)
    in_order = written if keep == "last" else reversed(written)
    assert names(table) == sorted({row["id"]: row["name"] for row in in_order}.items())


@pytest.mark.long
@pytest.mark.parametrize(("table_format", "stack"), [("iceberg", "local_server")])
def test_rows_whose_order_is_lost_are_refused_unless_any_will_do(new_table):
    table = new_table()
    writer = Writer(table)
    writer.append(rows((1, "old"), (2, "bystander")))
    writer.append(rows((1, "new")))
    table.post("rows/update", {"filter": {"name": "old"}, "set": {"part": "changed"}})

    error = deduplicate(table, expect=409)
    assert (error["field"], "id = 1" in error["message"], "order_by" in error["message"]) == (
        "keep",
        True,
        True,
    )
    assert len(names(table)) == 3
    assert deduplicate(table, keep="any")["duplicates_removed"] == 1


@pytest.mark.exhaustive
@BOTH_FORMATS
@pytest.mark.parametrize(
    "layout", [{"sort_by": ["name"]}, {"partition_by": ["name"]}], ids=["sorted", "split"]
)
def test_the_rows_of_one_write_that_was_sorted_or_split_have_no_order(new_table, layout):
    table = new_table(**layout)
    table.write(rows((1, "z"), (1, "a")))
    assert "which was written last" in deduplicate(table, expect=409)["message"]

    table.write(rows((1, "m")))
    assert "which was written first" in deduplicate(table, keep="first", expect=409)["message"]
    assert (deduplicate(table)["duplicates_removed"], names(table)) == (2, [(1, "m")])


def commit(snapshot_id, operation, added, removed=""):
    snapshot = Snapshot(snapshot_id, snapshot_id - 1, 0, operation, 0, None, None, None, None, None, {})
    return snapshot, FileDiff(*([DataFile(path, {}, 1, 1) for path in paths] for paths in (added, removed)))


def test_origins_are_found_through_compactions_and_rollbacks_and_end_with_the_history():
    history = [
        commit(7, "rollback", "f"),
        commit(6, "delete", "", "f"),
        commit(5, "replace", "f", "de"),
        commit(4, "overwrite", "e", "x"),
        commit(3, "replace", "d", "ab"),
        commit(2, "append", "b"),
    ]
    assert find_origins("f", history, lambda snapshot: snapshot.operation == "append") == [
        Origin("e", replaced_by=5, commit=-3, is_load=False),
        Origin("b", replaced_by=3, commit=-5, is_load=True),
        Origin("a", replaced_by=3, commit=-6, is_load=False),
    ]
