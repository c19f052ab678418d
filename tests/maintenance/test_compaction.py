import random
import uuid
from itertools import pairwise

import pyarrow as pa
import pytest

from tests.maintenance.tables import (
    COLUMNS,
    Writer,
    append_each,
    loaded,
    read,
    read_ids,
    rows_of,
    snapshot_ids,
)

pytestmark = pytest.mark.long


MERGE_ON_READ = {f"write.{kind}.mode": "merge-on-read" for kind in ("delete", "update", "merge")}
FIGURES = ("files_before", "files_after", "files_rewritten", "files_written", "rows", "rows_rewritten")


@pytest.fixture(params=["iceberg", pytest.param("delta", marks=pytest.mark.exhaustive)])
def table_format(request):
    return request.param


@pytest.fixture
def tenant(local_server):
    return local_server.operator.new_tenant()


def figures(result):
    return tuple(result[name] for name in FIGURES)


def partitions(table):
    return sorted((*file["partition"].values(), file["row_count"]) for file in table.files())


@pytest.mark.parametrize(
    ("table_format", "stack"),
    [
        ("iceberg", "local_server"),
        ("iceberg", "s3_server"),
        pytest.param("delta", "local_server", marks=pytest.mark.exhaustive),
        ("delta", "s3_server"),
    ],
)
def test_small_files_become_one_that_keeps_their_order_and_earlier_snapshots_still_read(
    request, table_format, stack
):
    server = request.getfixturevalue(stack)
    table = server.operator.new_tenant().new_table(COLUMNS, format=table_format)
    append_each(table, [5, 3, 9, 1, 7])
    before = table.get()

    result = table.post("compact", {"verify": True})

    after = table.get()
    assert (figures(result), result["verified"]) == ((5, 1, 5, 1, 5, 5), True)
    assert (result["bytes_before"], result["bytes_after"]) == (before["size_bytes"], after["size_bytes"])
    assert result["snapshot_id"] == after["snapshot_id"] != before["snapshot_id"]
    assert table.snapshots()[0]["operation"] == "replace"
    assert read(table) == rows_of([5, 3, 9, 1, 7])
    assert read_ids(table, before["snapshot_id"]) == [1, 3, 5, 7, 9]

    again = table.post("compact", {})
    assert (figures(again), again["snapshot_id"]) == ((1, 1, 0, 0, 5, 0), after["snapshot_id"])


def test_a_table_with_no_rows_has_nothing_to_compact(tenant, table_format):
    table = tenant.new_table(COLUMNS, format=table_format)
    result = table.post("compact", {"strategy": "z-order", "columns": ["id", "part"], "verify": True})
    assert (figures(result), result["snapshot_id"]) == ((0, 0, 0, 0, 0, 0), table.get()["snapshot_id"])


def test_partitions_stay_apart_and_the_filter_and_min_files_choose_among_them(tenant, table_format):
    table = tenant.new_table(COLUMNS, format=table_format, partition_by=["part"])
    writer = Writer(table)
    for n in range(4):
        writer.append(
            [{"id": n, "part": part} for part in ("a", "b c/%", None, "d", *(["few"] if n < 2 else []))]
        )

    assert figures(table.post("compact", {"filter": {"part": "a"}}))[:4] == (18, 15, 4, 1)
    assert figures(table.post("compact", {"order": "smallest-first"}))[:4] == (15, 6, 12, 3)
    counts = {(file["partition"]["part"], file["row_count"]) for file in table.files()}
    assert counts == {("a", 4), ("b c/%", 4), (None, 4), ("d", 4), ("few", 1)}
    assert [row["id"] for row in read(table) if row["part"] == "b c/%"] == [0, 1, 2, 3]
    assert figures(table.post("compact", {"min_files": 2}))[:4] == (6, 5, 2, 1)


def test_files_of_an_earlier_partitioning_move_into_the_current_one(tenant):
    table = tenant.new_table({"id": "uuid", "at": "timestamptz", "name": "string"})
    generator = random.Random(1)
    rows = [
        {
            "id": str(uuid.UUID(int=generator.getrandbits(128))),
            "at": f"2026-01-0{1 + n % 2}T00:00:00Z",
            "name": f"n{n}",
        }
        for n in range(40)
    ]
    table.write(rows[:20])
    table.write(rows[20:])
    table.put("partition-spec", {"partition_by": ["bucket(2, id)", "day(at)", "truncate(1, name)"]})

    table.post("compact", {"min_files": 2})

    days = ("2026-01-01", "2026-01-02")
    assert [file[:3] for file in partitions(table)] == [(n, day, "n") for n in (0, 1) for day in days]
    assert table.rows() == sorted(rows, key=lambda row: row["id"])


@pytest.mark.parametrize("version", ["2", "3"])
def test_deleted_rows_stay_deleted_and_only_the_applied_delete_files_go(tenant, version):
    table = tenant.new_table(
        COLUMNS, partition_by=["part"], properties=MERGE_ON_READ | {"format-version": version}
    )
    table.write(rows_of(range(5), "a") + rows_of(range(5, 10), "b"))
    table.post("rows/delete", {"filter": {"id": {"$in": [1, 6]}}})
    assert table.get("health")["delete_files"] == 2

    result = table.post("compact", {"filter": {"part": "a"}, "verify": True})

    assert (figures(result), result["delete_files_removed"]) == ((2, 2, 1, 1, 8, 4), 1)
    assert table.get("health")["delete_files"] == 1
    assert table.ids() == [0, 2, 3, 4, 5, 7, 8, 9]


def test_every_type_comes_through_a_verified_clustering(tenant, table_format):
    row = {
        "id": 1,
        "a.b`c": "é",
        "price": "1.50",
        "at": "2026-01-01T00:00:00.000001Z",
        "day": "2026-01-01",
        "raw": "AAE=",
        "ratio": "NaN",
        "tags": {"k": [1]},
        "place": {"x": 1},
        "data": {"any": [1, "thing"]},
    }
    kinds = "int64 string decimal(9,2) timestamptz date binary float64 map<string,list<int32>> struct<x:int32> variant"
    table = tenant.new_table(dict(zip(row, kinds.split(), strict=True)), format=table_format)
    table.write([row, {"id": 2}])
    before = table.rows()

    for strategy, columns in (
        ("hilbert", ["a.b`c", "price", "at", "place.x"]),
        ("z-order", ["raw", "ratio", "day"]),
    ):
        result = table.post("compact", {"strategy": strategy, "columns": columns, "verify": True})
        assert (result["rows_rewritten"], set(result["skip_rate"])) == (2, set(columns))
    assert table.rows() == before


def test_sorting_splits_a_partition_into_files_whose_ranges_do_not_overlap(tenant, table_format):
    table = tenant.new_table(COLUMNS, format=table_format)
    generator = random.Random(2)
    rows = [{"id": n, "part": generator.randbytes(16).hex()} for n in generator.sample(range(8000), 8000)]
    writer = Writer(table)
    writer.append(rows[:4000])
    writer.append(rows[4000:])
    target = table.get()["size_bytes"] // 4

    result = table.post("compact", {"strategy": "sort", "columns": ["-id"], "target_file_size_bytes": target})

    assert (result["files_after"], result["skip_rate"]) == (4, {"id": {"before": 0, "after": 0.75}})
    assert [len(table.files(filter={"id": n})) for n in range(0, 8000, 500)] == [1] * 16
    assert table.get("maintenance")["compaction"]["target_file_size_bytes"] == target
    assert table.post("compact", {})["files_after"] == 1
    assert sorted(read(table), key=str) == sorted(rows, key=str)
    assert (
        table.post("compact", {"target_file_size_bytes": table.get()["size_bytes"] // 3})["files_after"] == 3
    )


def test_days_that_a_delta_table_keeps_in_a_hidden_column_stay_apart_and_deletion_vectors_go(tenant):
    table = tenant.new_table(
        {"id": "int64", "at": "timestamptz"},
        format="delta",
        partition_by=["day(at)"],
        properties={"delta.enableDeletionVectors": "true"},
    )
    table.write([{"id": n, "at": f"2026-01-0{1 + n % 2}T00:00:00Z"} for n in (0, 1, 2, 3, 4, 4)])
    table.post("rows/delete", {"filter": {"id": {"$in": [0, 1]}}})
    assert table.get("health")["delete_files"] == 2
    assert table.post("deduplicate", {"primary_key": "id"})["duplicates_removed"] == 1

    result = table.post("compact", {"verify": True})

    assert (figures(result), result["delete_files_removed"]) == ((2, 2, 1, 1, 3, 1), 1)
    assert (partitions(table), read_ids(table)) == ([("2026-01-01", 2), ("2026-01-02", 1)], [2, 3, 4])


def test_a_delta_checkpoint_cleans_the_log_only_as_far_as_it_is_told(server):
    table = server.operator.new_tenant().new_table(COLUMNS, format="delta")
    append_each(table, range(5))
    assert table.post("checkpoint", {})["metadata_files_deleted"] == 0
    assert read_ids(table, "1") == [0]

    result = table.post("checkpoint", {"keep_versions": 2})

    assert (result["metadata_files_deleted"], result["snapshot_id"], snapshot_ids(table)) == (
        3,
        "5",
        ["3", "4", "5"],
    )
    assert (read_ids(table), read_ids(table, "3"), table.ids(snapshot_id="3")) == (
        [0, 1, 2, 3, 4],
        [0, 1, 2],
        [0, 1, 2],
    )


def test_booleans_in_the_pages_that_arrow_writes_are_read(tenant):
    table, rows = (
        tenant.new_table({"id": "int64", "on": "boolean"}),
        [{"id": n, "on": n % 2 == 0} for n in range(4)],
    )
    table.write(rows[:2])
    Writer(table).append(rows[2:])
    assert table.rows() == rows
    assert (table.post("compact", {"min_files": 2})["files_after"], read(table)) == (1, rows)


def test_bin_packing_keeps_the_tables_own_sort_order(tenant):
    table = tenant.new_table(COLUMNS, sort_by=["-id"])
    append_each(table, [2, 4, 1, 3])
    table.post("compact", {})
    assert read(table) == rows_of([4, 3, 2, 1])


@pytest.mark.parametrize("strategy", ["z-order", "hilbert"])
def test_a_curve_visits_a_grid_quarter_by_quarter_whatever_the_columns_ranges(tenant, strategy):
    table = tenant.new_table({"x": "int64", "y": "string"})
    cells = [(x, y) for x in range(4) for y in range(4)]
    loaded(table).append(pa.table({"x": [x * 10**15 for x, _ in cells], "y": ["abcd"[y] for _, y in cells]}))

    table.post("compact", {"strategy": strategy, "columns": ["x", "y"]})

    path = [(row["x"] // 10**15, "abcd".index(row["y"])) for row in read(table)]
    assert sorted(path) == cells
    assert [len({(x // 2, y // 2) for x, y in path[n : n + 4]}) for n in range(0, 16, 4)] == [1] * 4
    steps = {abs(x - u) + abs(y - v) for (x, y), (u, v) in pairwise(path)}
    assert steps == ({1} if strategy == "hilbert" else {1, 2, 4})


def test_a_checkpoint_merges_manifests_and_trims_metadata_files_but_no_history(server):
    table = server.operator.new_tenant().new_table(COLUMNS)
    append_each(table, range(6))
    first = table.snapshots()[-1]["snapshot_id"]

    result = table.post("checkpoint", {"keep_versions": 2})

    assert (result["manifests_before"], result["manifests_after"], result["metadata_files_deleted"]) == (
        6,
        1,
        6,
    )
    metadata = loaded(table)
    assert [
        metadata.io.new_input(file.metadata_file).exists() for file in metadata.metadata.metadata_log
    ] == [True] * 2
    assert (read_ids(table), read_ids(table, first)) == ([0, 1, 2, 3, 4, 5], [0])
    again = table.post("checkpoint", {})
    assert (again["metadata_files_deleted"], again["snapshot_id"]) == (0, result["snapshot_id"])


def test_the_worker_runs_a_vacuum(tenant, table_format):
    table = tenant.new_table(COLUMNS, format=table_format)
    append_each(table, [1, 2])
    result = table.post("vacuum", {"retention_hours": 1})
    assert (result["snapshots_expired"], result["files_deleted"], result["errors"]) == (0, 0, [])
    assert result["files_retained"] == result["files_scanned"] > 4


def test_the_partitions_of_zero_and_negative_zero_are_compacted_apart(tenant):
    table = tenant.new_table({"id": "int64", "x": "float64"}, partition_by=["x"])
    rows = [{"id": n, "x": (0.0, -0.0)[n % 2]} for n in range(8)]
    table.write(rows[:4])
    table.write(rows[4:])
    assert table.post("compact", {"strategy": "sort", "columns": ["id"]})["files_after"] == 2
    assert repr(table.rows()) == repr(rows)
