import math
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import reduce

import orjson
import pytest
from pyiceberg.catalog.rest.scan_planning import PlanTableScanRequest, ScanTasks
from pyiceberg.expressions.parser import parse

from catalog_store.formats.iceberg.scan.rest import page_limit, plan_scan
from catalog_store.model.errors import InvalidInputError, NoSuchSnapshotError, TooLargeError
from tests.formats.pruning.tables import Table, add_optional_field, rewrite

ID = {"type": "reference", "name": "id"}
COLUMNS = {"id": "int64", "ts": "timestamptz", "name": "string"}


@pytest.fixture
def table(tmp_path):
    table = Table(tmp_path, COLUMNS, ["day(ts)", "bucket(16, id)"])
    for n, name in ((1, "ann"), (2, "bob"), (34, None)):
        table.add(**{f"f{n}": [{"id": n, "ts": datetime(2025, 1, min(n, 3), 12, tzinfo=UTC), "name": name}]})
    return table


def scan(table, request, **page):
    return plan_scan(table.planner, table.files, table.metadata, request, **page)


def data_files(page):
    return [task["data-file"] for task in page.tasks["file-scan-tasks"]]


def listed(page):
    return " ".join(file["file-path"].rpartition("/")[2] for file in data_files(page))


def condition(kind, term, value):
    return {"type": kind, "term": term, "value": value}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (True, "f1 f2 f34"),
        ({"type": "false"}, ""),
        ({"type": "not", "child": {"type": "literal", "value": True}}, ""),
        (condition("eq", "id", 2), "f2"),
        (condition("lt", "id", 1e30), "f1 f2 f34"),
        ({"type": "lt", "left": ID, "right": {"type": "literal", "value": 2}}, "f1"),
        ({"type": "lt", "left": 2, "right": {"type": "reference", "id": 1}}, "f34"),
        (
            {
                "type": "in",
                "child": ID,
                "values": {"type": "literals", "values": [1, 34], "data-type": "long"},
            },
            "f1 f34",
        ),
        ({"type": "not-in", "term": "name", "values": ["ann"]}, "f2 f34"),
        ({"type": "is-null", "child": {"type": "reference", "name": "name"}}, "f34"),
        (condition("not-starts-with", "name", "b"), "f1 f34"),
        (condition("gt", "ts", "2025-01-02T12:00:00+00:00"), "f34"),
        (condition("lt-eq", "ts", 1735732800000000), "f1"),
        (condition("eq", {"type": "transform", "transform": "day", "term": "ts"}, 20090), "f2"),
        (condition("eq", {"type": "transform", "transform": "bucket[7]", "term": "id"}, 0), "f1 f2 f34"),
        (
            {
                "type": "eq",
                "left": {"type": "apply", "function": "bucket", "arguments": [16, ID]},
                "right": 3,
            },
            "f34",
        ),
        (
            {
                "type": "not",
                "child": {"type": "or", "left": condition("eq", "id", 1), "right": condition("gt", "id", 5)},
            },
            "f2",
        ),
    ],
)
def test_filters_prune_in_every_form(table, expression, expected):
    assert listed(scan(table, {"filter": expression})) == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (condition("gt", "x", 5), "nan"),
        (condition("lt", "x", 0.0), "minus_zero"),
        (condition("not-eq", "x", 0.0), "nan minus_zero one"),
        ({"type": "not", "child": condition("gt-eq", "x", 0.0)}, "nan minus_zero"),
        ({"type": "not-nan", "term": "x"}, "minus_zero one"),
    ],
)
def test_rows_that_only_java_would_match_are_kept(tmp_path, expression, expected):
    table = Table(tmp_path, {"x": "float64"})
    table.add(nan=[{"x": math.nan}], minus_zero=[{"x": -0.0}], one=[{"x": 1.0}])

    assert listed(scan(table, {"filter": expression})) == expected


def test_pyiceberg_reads_the_answer_to_its_own_request(table):
    row_filter = parse("id in (1, 2) and not (name like 'a%')")
    request = PlanTableScanRequest(filter=row_filter, select=["id"]).model_dump_json()

    page = scan(table, orjson.loads(request))

    (task,) = ScanTasks.model_validate_json(orjson.dumps(page.tasks)).file_scan_tasks
    assert (task.data_file.file_path, task.residual_filter) == (table.path("f2"), row_filter)


@pytest.mark.parametrize(("negated", "joined_by"), [(False, "or"), (True, "and")])
def test_the_residual_leaves_out_an_infinity(tmp_path, negated, joined_by):
    table = Table(tmp_path, {"x": "float64"})
    table.add(both=[{"x": math.inf}, {"x": 1.0}])
    wrap = (lambda child: {"type": "not", "child": child}) if negated else dict

    (task,) = scan(table, {"filter": wrap(condition("eq", "x", "Infinity"))}).tasks["file-scan-tasks"]

    nulls = {"left": {"type": "is-null", "term": "x"}, "right": {"type": "not-null", "term": "x"}}
    assert task["residual-filter"] == wrap({"type": joined_by, **nulls})


def test_the_residual_is_the_filter_in_the_old_form(table):
    page = scan(table, {"filter": {"type": "gt", "left": 2, "right": {"type": "reference", "id": 1}}})

    assert page.tasks["file-scan-tasks"][0]["residual-filter"] == condition("lt", "id", 2)


@pytest.mark.parametrize(
    ("kind", "value", "written"),
    [
        ("date", date(1969, 12, 31), "1969-12-31"),
        ("timestamptz", datetime(2020, 1, 2, 3, 4, 5, 6, tzinfo=UTC), "2020-01-02T03:04:05.000006+00:00"),
        ("decimal(20,10)", Decimal("1E-10"), "0.0000000001"),
        ("binary", b"\x0a\xff", "0AFF"),
        ("uuid", uuid.UUID(int=10), "00000000-0000-0000-0000-00000000000a"),
        ("boolean", False, False),
    ],
)
def test_partitions_and_literals_have_icebergs_spelling(tmp_path, kind, value, written):
    table = Table(tmp_path, {"x": kind}, ["x"])
    table.add(f=[{"x": value}], null=[{"x": None}])

    (file,) = data_files(scan(table, {"filter": condition("eq", "x", written)}))

    assert file["partition"] == [written]


def test_null_partitions_can_be_left_out_for_pyiceberg(tmp_path):
    table = Table(tmp_path, {"x": "int32"}, ["x"])
    table.add(f=[{"x": None}])

    assert data_files(scan(table, {}))[0]["partition"] == [None]
    assert ScanTasks.model_validate(scan(table, {}, null_partitions=False).tasks).file_scan_tasks


def test_statistics_are_sent_only_for_the_fields_asked(table):
    asked = data_files(scan(table, {"stats-fields": ["NAME"], "case-sensitive": False}))[0]

    assert asked["lower-bounds"] == {"keys": [3], "values": ["616E6E"]}
    assert asked["null-value-counts"] == {"keys": [3], "values": [0]}
    assert "lower-bounds" not in data_files(scan(table, {}))[0]


def test_pages_agree_after_commits_and_renames(table):
    first = scan(table, {"filter": condition("gt", "id", 0)}, limit=2)
    table.add(later=[{"id": 5, "ts": None}])
    table.set_columns({"renamed": "int64", "ts": "timestamptz", "id": "string"})

    second = scan(table, first.pinned_request, offset=2, limit=2)

    assert (listed(first), listed(second), first.total, second.total) == ("f1 f2", "f34", 3, 3)


def test_a_plan_of_an_empty_table_stays_empty(tmp_path):
    table = Table(tmp_path, {"x": "int32"})
    pinned = scan(table, {}).pinned_request
    table.add(f=[{"x": 1}])

    assert scan(table, pinned).tasks == {"file-scan-tasks": [], "delete-files": []}


def test_time_travel_may_use_the_snapshots_own_names(table):
    table.set_columns({"renamed": "int64", "ts": "timestamptz"})
    request = {"snapshot-id": 2, "filter": condition("gt", "id", 1)}

    assert listed(scan(table, request | {"use-snapshot-schema": True})) == "f2"
    with pytest.raises(InvalidInputError, match="no column 'id'"):
        scan(table, request)


def test_an_incremental_scan_has_only_what_appends_added(table):
    new, old, overwritten = (table.file(name, [{"id": 1}]) for name in ("new", "f1", "overwritten"))
    table.append(overwritten, operation="overwrite")
    end = table.commit([table.write_manifest([new], existing=[old])])
    del table.document["snapshots"][0]

    assert listed(scan(table, {"start-snapshot-id": 1, "end-snapshot-id": end})) == "f2 f34 new"
    assert listed(scan(table, {"start-snapshot-id": end, "end-snapshot-id": end})) == ""


def test_a_request_for_few_rows_shortens_only_an_unfiltered_plan(table):
    assert listed(scan(table, {"min-rows-requested": 2})) == "f1 f2"
    assert listed(scan(table, {"min-rows-requested": 1, "filter": condition("gt", "id", 1)})) == "f2 f34"


def test_first_row_ids_are_inherited_in_the_manifests_order(tmp_path):
    def as_v3(schema, records):
        add_optional_field(schema, 520, "first_row_id", "long")
        records[0]["first_row_id"] = 100

    table = Table(tmp_path, {"x": "int32"})
    table.add(a=[{"x": 1}] * 3, b=[{"x": 2}])
    rewrite(table.list_file(), as_v3)

    assert [file["first-row-id"] for file in data_files(scan(table, {}))] == [100, 103]


def test_a_long_filter_needs_the_shorter_pages_that_it_is_offered(tmp_path):
    table = Table(tmp_path, {"x": "string"})
    table.add(**{f"f{n}": [{"x": "a"}] for n in range(70)})
    request = {"filter": condition("lt", "x", "z" * 2**20)}

    with pytest.raises(TooLargeError):
        scan(table, request)
    assert len(data_files(scan(table, request, limit=page_limit(request)))) == 31


@pytest.mark.parametrize(
    "request_body",
    [
        [],
        {"snapshot-id": "1"},
        {"snapshot-id": 1, "start-snapshot-id": 1, "end-snapshot-id": 2},
        {"start-snapshot-id": 1},
        {"start-snapshot-id": 3, "end-snapshot-id": 2},
        {"select": [1]},
        {"stats-fields": ["missing"]},
        {"min-rows-requested": -1},
        {"filter": "id = 1"},
        {"filter": {"type": "between"}},
        {"filter": {"type": "and", "left": True}},
        {"filter": condition("eq", "ID", 1)},
        {"filter": condition("eq", "id", None)},
        {"filter": condition("eq", "id", "one")},
        {"filter": condition("eq", "id", 2**70)},
        {"filter": condition("starts-with", "id", 1)},
        {"filter": condition("eq", {"type": "transform", "transform": "day", "term": "id"}, 1)},
        {"filter": {"type": "eq", "left": ID, "right": ID}},
        {"filter": {"type": "in", "term": "id", "values": 1}},
        {"filter": reduce(lambda child, _: {"type": "not", "child": child}, range(300), True)},
    ],
)
def test_a_malformed_request_is_refused(table, request_body):
    with pytest.raises(InvalidInputError):
        scan(table, request_body)


@pytest.mark.parametrize("request_body", [{"snapshot-id": 9}, {"start-snapshot-id": 9, "end-snapshot-id": 2}])
def test_an_unknown_snapshot_is_refused(table, request_body):
    with pytest.raises(NoSuchSnapshotError):
        scan(table, request_body)


def test_the_deepest_filter_is_planned_and_can_be_sent_back(table):
    leaf = condition("eq", "id", 2)
    deep = reduce(lambda left, _: {"type": "or", "left": left, "right": leaf}, range(199), leaf)

    tasks = orjson.loads(orjson.dumps(scan(table, {"filter": deep}).tasks))

    assert [task["residual-filter"] for task in tasks["file-scan-tasks"]] == [deep]
