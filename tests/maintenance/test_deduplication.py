import pytest

from tests.maintenance.tables import Writer, loaded, read

pytestmark = pytest.mark.exhaustive

COLUMNS = {"id": "int64", "part": "string", "seen": "int64", "name": "string"}
BATCHES = [
    [(1, "a", 5, "first"), (1, "a", 9, "latest"), (2, "a", None, "first"), (None, "a", 1, "no key")],
    [(3, "c", 1, "alone")],
    [(1, "b", 7, "last"), (2, "a", 1, "second"), (2, "a", 1, "last"), (None, "a", 1, "no key")],
]


@pytest.fixture
def table(local_server, table_format):
    made = local_server.operator.new_tenant().new_table(COLUMNS, format=table_format, partition_by=["part"])
    writer = Writer(made)
    for batch in BATCHES:
        writer.append([dict(zip(COLUMNS, row, strict=True)) for row in batch])
    return made


def names(table, snapshot_id=None):
    return sorted((row["id"] or 0, row["name"]) for row in read(table, snapshot_id))


@pytest.mark.parametrize(
    ("request_", "kept"),
    [
        ({"keep": "first"}, ["first", "first"]),
        ({"keep": "last"}, ["last", "last"]),
        ({"keep": "latest", "order_by": "seen"}, ["latest", "last"]),
    ],
    ids=["first", "last", "latest"],
)
def test_one_row_of_each_key_stays_and_so_does_every_row_without_a_key(table, request_, kept):
    before, untouched = table.get()["snapshot_id"], table.files(filter={"part": "c"})

    result = table.post("deduplicate", {"primary_key": ["id"], **request_})

    assert (result["duplicates_removed"], result["snapshot_id"]) == (4, table.get()["snapshot_id"])
    assert names(table) == [(0, "no key"), (0, "no key"), (1, kept[0]), (2, kept[1]), (3, "alone")]
    assert table.files(filter={"part": "c"}) == untouched
    assert len(names(table, before)) == 9


def test_a_key_of_two_columns_after_a_compaction_and_then_nothing_more(table):
    table.post("compact", {"min_files": 2})
    first = table.post("deduplicate", {"primary_key": ["id", "part"]})
    assert names(table)[2:] == [(1, "last"), (1, "latest"), (2, "last"), (3, "alone")]
    again = table.post("deduplicate", {"primary_key": ["id", "part"]})
    assert (again["duplicates_removed"], again["snapshot_id"]) == (0, first["snapshot_id"])


def test_the_tables_own_key_is_the_default_and_deleted_rows_do_not_count(local_server):
    table = local_server.operator.new_tenant().new_table(
        {"id": "int64!", "name": "string"},
        primary_key=["id"],
        properties={"write.delete.mode": "merge-on-read"},
    )
    table.write([{"id": 1, "name": name} for name in ("old", "kept", "deleted")])
    table.post("rows/delete", {"filter": {"name": "deleted"}})

    assert table.post("deduplicate", {})["duplicates_removed"] == 1
    assert (read(table), table.get("health")["delete_files"]) == ([{"id": 1, "name": "kept"}], 0)


@pytest.mark.parametrize("table_format", ["iceberg"])
def test_a_file_that_was_added_twice_is_refused_and_loses_no_row(table):
    with loaded(table).transaction() as transaction, transaction.update_snapshot().fast_append() as append:
        append.append_data_file(next(iter(loaded(table).scan("part = 'c'").plan_files())).file)
    assert "twice" in table.post("deduplicate", {"primary_key": "id"}, expect=409)["message"]
    assert names(table).count((3, "alone")) == 2
