import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from catalog_store.model.limits import DEFAULT_JSON_ROWS, MAX_FILTER_DEPTH
from tests.data.formats import type_in

COLUMNS = {
    "id": "int64!",
    "team": "string",
    "pay": "decimal(6,2)",
    "home": "struct<city:string>",
    "data": "variant",
}
ROWS = [
    {
        "id": 1,
        "team": "a",
        "pay": "10.50",
        "home": {"city": "Oslo"},
        "data": {"n": 1, "tags": ["x", "y"], "a.b": 1},
    },
    {"id": 2, "team": "a", "pay": None, "home": {"city": None}, "data": {"n": "1", "ok": True}},
    {
        "id": 3,
        "team": "=b",
        "pay": "1.25",
        "home": None,
        "data": {"n": 2.5, "big": 2**60 + 1, "o": {"0": "zero"}},
    },
    {"id": 4, "team": None, "pay": "3.00", "home": {"city": "Lima"}, "data": {"n": None, "big": 2**60}},
    {"id": 5, "team": "ÄB", "pay": "3.00", "home": {"city": "Oslo"}, "data": "just text"},
]
MANY = 2 * DEFAULT_JSON_ROWS + 500


@pytest.fixture(scope="module")
def table(new_tenant):
    table = new_tenant().new_table(COLUMNS)
    table.write(ROWS)
    return table


def fetch(table, accept, query="", **request):
    response = table.finish(table.send("POST", f"query{query}", json=request, headers={"Accept": accept}))
    assert (response.status_code, response.headers["Content-Type"].partition(";")[0]) == (200, accept)
    return response


def test_select_sort_offset_and_limit(table):
    result = table.query(select=["home.city", "data.n"], sort=["-pay", "id"], offset=1, limit=3)
    assert result["rows"] == [
        {"home.city": "Lima", "data.n": None},
        {"home.city": "Oslo", "data.n": None},
        {"home.city": None, "data.n": 2.5},
    ]
    assert [(column["name"], column["type"]) for column in result["columns"]] == [
        ("home.city", "string"),
        ("data.n", "variant"),
    ]
    assert (result["truncated"], result["snapshot_id"]) == (False, table.get()["snapshot_id"])
    assert table.query(limit=0)["rows"] == []


def test_aggregates_by_group(table):
    aggregate = {
        "rows": {"$count": "*"},
        "paid": {"$count": "pay"},
        "rates": {"$count_distinct": "pay"},
        "sum": {"$sum": "pay"},
        "mean": {"$avg": "pay"},
        "first": {"$min": "team"},
        "top": {"$max": "data.n"},
    }
    rows = table.rows(group_by=["home.city"], aggregate=aggregate, sort=["-sum"])
    assert [list(row.values()) for row in rows] == [
        ["Oslo", 2, 2, 2, "13.50", "6.750000", "a", 1.0],
        ["Lima", 1, 1, 1, "3.00", "3.000000", None, None],
        [None, 2, 1, 1, "1.25", "1.250000", "=b", 2.5],
    ]
    assert [row["data.n"] for row in table.rows(group_by=["data.n"], sort=["data.n"])] == [None, 1, 2.5, "1"]


@pytest.mark.parametrize(
    ("row_filter", "ids"),
    [
        ({"data.n": 1}, [1]),
        ({"data.n": {"$in": ["1", 2.5]}}, [2, 3]),
        ({"data.n": {"$not": {"$gte": 1}}}, [2, 4, 5]),
        ({"data.n": None}, [4, 5]),
        ({"$or": [{"data.tags.1": "y"}, {"data.o.0": {"$regex": "er"}}, {"data.ok": True}]}, [1, 2, 3]),
        ({"data.big": {"$gt": 2**60}}, [3]),
        ({"data": {"$regex": "^just"}}, [5]),
        ({"home": {"$exists": False}}, [3]),
        ({"team": {"$regex": "äb", "$options": "i"}}, [5]),
    ],
)
def test_filters_reach_into_variants_and_structs(table, row_filter, ids):
    assert table.ids(row_filter) == ids


def test_variants_come_back_as_the_json_that_went_in(table):
    assert table.rows() == ROWS


def test_each_result_format(table):
    request = {"select": ["id", "team"], "filter": {"id": {"$in": [3, 4]}}, "sort": ["id"]}
    rows = [{"id": 3, "team": "=b"}, {"id": 4, "team": None}]
    assert fetch(table, "text/csv", **request).text == "id,team\n3,'=b\n4,\n"
    assert fetch(table, "text/csv", "?escape_formulas=false&wait=0", **request).text == "id,team\n3,=b\n4,\n"
    lines = fetch(table, "application/x-ndjson", "?int64=string", **request).text.splitlines()
    assert [json.loads(line) for line in lines] == [row | {"id": str(row["id"])} for row in rows]
    assert (
        pq.read_table(
            io.BytesIO(fetch(table, "application/vnd.apache.parquet", **request).content)
        ).to_pylist()
        == rows
    )
    stream = fetch(table, "application/vnd.apache.arrow.stream", **request)
    assert pa.ipc.open_stream(stream.content).read_all().to_pylist() == rows
    assert stream.headers["Lakeward-Snapshot-Id"] == table.get()["snapshot_id"]
    assert table.post("query", {}, headers={"Accept": "image/png"}, expect=406)["field"] == "Accept"


def test_json_stops_at_its_limit_and_other_formats_are_whole_and_in_order(any_tenant):
    columns = {"id": "int64", "part": "int32", "token": type_in(any_tenant.format, "uuid")}
    table = any_tenant.new_table(columns, partition_by=["part"])
    table.write(
        [{"id": n, "part": n % 4, "token": "f79c3e09-677c-4bbd-a479-3f349cb785e7"} for n in range(MANY)]
    )
    capped = table.query(select=["id"], sort=["-id"])
    assert (capped["truncated"], len(capped["rows"]), capped["rows"][0]) == (
        True,
        DEFAULT_JSON_ROWS,
        {"id": MANY - 1},
    )

    whole = fetch(table, "application/vnd.apache.arrow.stream", sort=["-id"], offset=7)
    assert pa.ipc.open_stream(whole.content).read_all()["id"].to_pylist() == list(range(MANY - 8, -1, -1))
    assert (whole.headers["Lakeward-Files-Scanned"], whole.headers["Lakeward-Files-Total"]) == ("4", "4")
    limited = table.query(sort=["id"], offset=MANY - 2, limit=200_000)
    assert (limited["truncated"], [row["id"] for row in limited["rows"]]) == (False, [MANY - 2, MANY - 1])


def test_a_table_that_was_never_written_has_no_rows(tenant):
    result = tenant.new_table(COLUMNS).query()
    assert (result["rows"], result["snapshot_id"], result["stats"]) == (
        [],
        {"iceberg": None, "delta": "0"}[tenant.format],
        {"files_total": 0, "files_scanned": 0},
    )


def nested(depth):
    return {"id": 1} if depth == 0 else {"$and": [nested(depth - 1)]}


@pytest.mark.parametrize(
    ("query", "field", "words"),
    [
        ({"filter": {"taem": "a"}}, "filter.taem", "Did you mean 'team'?"),
        ({"filter": {"id": "one"}}, "filter.id", "'one' is not a number"),
        ({"filter": {"id": {"$like": 1}}}, "filter.id", "not an operator"),
        ({"filter": {"team": {"$regex": "("}}}, "filter", "$regex is not valid: Unclosed group"),
        ({"filter": nested(MAX_FILTER_DEPTH + 1)}, "filter" + ".$and[0]" * MAX_FILTER_DEPTH, "nests at most"),
        ({"select": ["id", "id"]}, "select", "same name"),
        ({"select": ["id"], "group_by": ["team"]}, "select", "leave out select"),
        ({"aggregate": {"n": {"$sum": "team"}}}, "aggregate.n", "cannot take team"),
        ({"group_by": ["team"], "sort": ["id"]}, "sort", "its own columns"),
        ({"sort": ["home"]}, "sort", "single values"),
        ({"limit": -1}, "limit", "greater than or equal to 0"),
        ({"where": {}}, "where", "Unknown field"),
        ({"snapshot_id": "1", "ref": "main"}, "ref", "only one of"),
    ],
)
def test_a_bad_query_names_its_field(table, query, field, words):
    error = table.query(expect=400, **query)
    assert error["field"] == field
    assert words in error["message"]


def test_a_sum_that_overflows_is_an_error_and_not_a_wrong_number(tenant):
    table = tenant.new_table({"id": "int64"})
    table.write([{"id": 2**62}, {"id": 2**62}])
    assert "overflow" in table.query(aggregate={"n": {"$sum": "id"}}, expect=400)["message"]


def test_the_longest_filters_still_run(table):
    assert table.ids({"id": {"$in": list(range(2, 100_002))}}) == [2, 3, 4, 5]
    assert table.ids({"data.n": {"$nin": [*range(2000), *map(str, range(2000))]}}) == [3, 4, 5]
    assert table.ids({"$or": [{"id": n} for n in range(4, 900)]}) == [4, 5]
