"""Generated filters, sound and unsound, over a column of every kind."""

import json

import pyarrow as pa
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

COLUMNS = {
    name.partition("<")[0].partition("(")[0]: name
    for name in (
        *("int32", "int64", "float32", "float64", "decimal(9,2)", "boolean", "string", "binary", "uuid"),
        *("date", "timestamp", "timestamptz", "list<int64>", "map<string,int64>", "struct<a:int64,b:string>"),
    )
}
ODD_TEXT = [
    "",
    "\0",
    "NaN",
    "1e999",
    "-0",
    "2026-02-30",
    "0000-01-01",
    "9999-12-31T23:59:59-23:59",
    "AAE=",
    "^(a",
]
scalars = st.one_of(
    st.sampled_from([None, True, *ODD_TEXT, 2**31, 2**63, -(2**63) - 1, 10**40]),
    st.integers(-3, 3),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(max_size=5),
    st.datetimes().map(str),
    st.uuids().map(str),
)
paths = st.sampled_from([*COLUMNS, "struct.a", "struct.c", "list.0", "map.k", "string.x", "", ".", "$eq"])
operators = st.sampled_from(
    [
        "$eq",
        "$ne",
        "$gt",
        "$gte",
        "$lt",
        "$lte",
        "$in",
        "$nin",
        "$exists",
        "$regex",
        "$options",
        "$not",
        "$size",
    ]
)
tests = st.recursive(
    scalars | st.lists(scalars, max_size=3),
    lambda inner: st.dictionaries(operators, inner, min_size=1, max_size=2),
    max_leaves=3,
)
filters = st.recursive(
    st.dictionaries(paths, tests, min_size=1, max_size=1),
    lambda inner: st.dictionaries(
        st.sampled_from(["$and", "$or", "$nor", "$not"]), inner | st.lists(inner, max_size=3), max_size=1
    ),
    max_leaves=4,
)


def test_a_generated_filter_is_planned_or_refused(local_api):
    tenant, statuses = local_api.operator.new_tenant(), set()
    table = tenant.new_table(COLUMNS, "t", partition_by=["int32", "day(timestamp)"])
    loaded = tenant.pyiceberg().load_table("db.t")
    row = {"int32": 1, "int64": 1, "float64": 0.5, "string": "a", "binary": b"a", "boolean": True}
    loaded.append(pa.Table.from_pylist([row], loaded.schema().as_arrow()))

    @seed(0)
    @settings(
        max_examples=300,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(filters)
    def plan(document):
        response = table.send("POST", "plan", data=json.dumps({"filter": document}))
        assert response.status_code in (200, 400), document
        statuses.add(response.status_code)

    plan()
    assert statuses == {200, 400}
