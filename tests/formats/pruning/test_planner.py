import math
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import UTC, date, datetime
from decimal import Decimal

import orjson
import pytest
from pyiceberg.table import StaticTable

from benchmarks.synthetic_table import ROWS_PER_FILE, write_table
from catalog_store.formats.iceberg.scan import segments
from catalog_store.model.errors import NoSuchSnapshotError
from catalog_store.model.filters import EVERYTHING
from tests.formats.pruning.tables import Table, names

MOMENT = datetime(2013, 1, 31, 9, 30, tzinfo=UTC)


@pytest.fixture
def table(tmp_path):
    table = Table(tmp_path, {"x": "int32", "y": "int32"}, ["x"])
    for x in range(5):
        table.add(**{f"f{x}": [{"x": x, "y": x}]})
    return table


def test_a_table_that_was_never_written_is_empty(tmp_path):
    table = Table(tmp_path, {"x": "int32"})

    assert table.call("plan_json", None, EVERYTHING) == (0, 0, b"[]")
    assert table.call("live_rows", None) == 0
    assert not table.call("diff", None, None).added


def test_a_table_whose_files_were_all_deleted_is_empty(tmp_path):
    table = Table(tmp_path, {"x": "int32", "y": "decimal(4,2)"}, ["x"])
    file = table.file("f", [{"x": 1, "y": Decimal("1.00")}])
    before = table.append(file)
    after = table.commit([table.write_manifest(deleted=[file])], "delete")

    assert table.call("plan_json", after, table.parse({"x": {"$in": [1, 2]}, "y": 1})) == (0, 0, b"[]")
    assert table.call("live_rows", after) == 0
    assert names(table.call("diff", before, after).removed) == {"f"}


def test_an_unknown_snapshot_is_refused(table):
    with pytest.raises(NoSuchSnapshotError):
        table.call("plan", 99, EVERYTHING)


def test_the_json_and_the_sequence_list_the_same_files(table):
    table.add(**{'quote"back\\slash é': [{"x": 9}]})
    plan = table.plan({"x": {"$gte": 3}})

    total, matched, text = table.call("plan_json", table.snapshot_id, table.parse({"x": {"$gte": 3}}))

    assert (total, matched) == (plan.files_total, len(plan.files)) == (6, 3)
    assert orjson.loads(text) == [asdict(file) for file in plan.files]
    assert plan.files[-1].path == table.path('quote"back\\slash é')
    assert names(plan.files[:2]) == {"f3", "f4"}


@pytest.mark.parametrize(
    ("kind", "field", "value", "shown"),
    [
        ("timestamptz", "year(x)", MOMENT, "2013"),
        ("timestamptz", "month(x)", MOMENT, "2013-01"),
        ("timestamptz", "day(x)", MOMENT, "2013-01-31"),
        ("timestamptz", "hour(x)", MOMENT, "2013-01-31-09"),
        ("timestamptz", "x", MOMENT, "2013-01-31T09:30:00Z"),
        ("date", "x", date(1969, 12, 31), "1969-12-31"),
        ("int64", "bucket(16, x)", 34, 3),
        ("string", "truncate(2, x)", '"é😀', '"é'),
        ("string", "x", None, None),
        ("boolean", "x", True, True),
        ("float32", "x", 0.1, 0.1),
        ("float64", "x", math.nan, "NaN"),
        ("decimal(9,2)", "x", Decimal("-1.50"), "-1.50"),
        ("binary", "x", b"\xff", "/w=="),
        ("uuid", "x", uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
    ],
)
def test_partition_values_are_spelled_for_people(tmp_path, kind, field, value, shown):
    table = Table(tmp_path, {"x": kind}, [field])
    table.add(f=[{"x": value}])

    assert list(table.plan().files[0].partition.values()) == [shown]


def test_a_partition_of_a_dropped_column_is_still_shown(tmp_path):
    table = Table(tmp_path, {"x": "int32", "y": "date"}, ["y"])
    table.add(f=[{"x": 1, "y": date(2020, 1, 2)}])
    table.set_columns({"x": "int32"})

    assert table.plan({"x": 1}).files[0].partition == {"y": "2020-01-02"}


def test_manifests_outside_the_filters_partitions_are_not_read(table):
    assert table.kept({"x": 4}) == {"f4"}
    assert table.store.reads == [table.list_file().name, table.manifest_file().name]


def test_a_commit_costs_only_its_own_files(table):
    table.plan({"y": 1})
    table.add(new=[{"x": 0, "y": 1}])
    table.store.reads.clear()

    assert table.kept({"y": 1}) == {"f1", "new"}
    assert table.kept({"x": 0}) == {"f0", "new"}
    assert table.store.reads == [table.list_file().name, table.manifest_file().name]


@pytest.mark.parametrize("cache_bytes", [0, 20_000])
def test_a_table_beyond_the_budget_is_read_once_for_a_plan(tmp_path, monkeypatch, cache_bytes):
    monkeypatch.setattr(segments, "_RUN_MANIFESTS", 3)
    table = Table(tmp_path, {"x": "int32", "y": "int32"}, cache_bytes=cache_bytes)
    table.commit([table.write_manifest([table.file(f"f{n}", [{"x": n, "y": n}])]) for n in range(10)])

    assert table.kept({"x": {"$gte": 2}, "y": {"$lt": 5}}) == {"f2", "f3", "f4"}
    assert len(table.store.reads) == 11
    assert table.planner.cached_bytes <= cache_bytes


def test_threads_share_one_reading_of_each_file(table):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda n: table.kept({"y": n % 5}), range(40)))

    assert answers == [{f"f{n % 5}"} for n in range(40)]
    assert len(table.store.reads) == 6


def test_a_diff_ignores_files_that_only_moved_between_manifests(tmp_path):
    table = Table(tmp_path, {"x": "int32"})
    stays, goes, comes = (table.file(name, [{"x": 1}]) for name in ("stays", "goes", "comes"))
    table.append(stays, goes)
    before = table.add(shared=[{"x": 1}])
    shared = table.manifest_file().name
    rewritten = table.write_manifest([comes], existing=[stays], deleted=[goes])
    after = table.commit([rewritten, table.manifests[0]], "overwrite")

    diff = table.call("diff", before, after)

    assert (names(diff.added), names(diff.removed)) == ({"comes"}, {"goes"})
    assert shared not in table.store.reads
    assert names(table.call("diff", None, after).added) == table.kept() == {"stays", "comes", "shared"}


@pytest.mark.parametrize(
    ("document", "expression"),
    [
        ({"id": 77 * ROWS_PER_FILE}, f"id = {77 * ROWS_PER_FILE}"),
        (
            {"ts": {"$gte": "2025-03-01", "$lt": "2025-04-01"}},
            "ts >= '2025-03-01T00:00:00+00:00' and ts < '2025-04-01T00:00:00+00:00'",
        ),
        ({"customer": {"$regex": "^customer-000"}}, "customer like 'customer-000%'"),
        ({"$or": [{"amount": {"$lt": 1}}, {"customer": None}]}, "amount < 1 or customer is null"),
    ],
)
def test_pyiceberg_plans_the_same_files(tmp_path, document, expression):
    path = write_table(tmp_path, 120, files_per_manifest=50)
    table = Table(tmp_path, {"id": "int64"})
    table.document = orjson.loads(path.read_bytes())

    tasks = StaticTable.from_metadata(str(path)).scan(row_filter=expression).plan_files()

    planned = {file.path for file in table.plan(document).files}
    assert planned == {task.file.file_path for task in tasks}
    assert 0 < len(planned) < 120
