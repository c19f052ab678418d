"""A query that takes several batches answers as one table with all the rows does."""

import random
from decimal import Decimal

import pytest

from engine.jobs.fleet.batches import BATCH_SCANS
from tests.fleet.fleets import COUNT, Fleet, append

pytestmark = pytest.mark.long

COLUMNS = {
    "id": "int64",
    "kind": "string",
    "user": "int32",
    "big": "int64",
    "price": "decimal(10,2)",
    "coins": "decimal(30,18)",
    "share": "float64",
}


def random_row(draw, row_id):
    row = {
        "kind": draw.choice(["x", "y", "z"]),
        "user": draw.randrange(12),
        # Their sum overflows, and a double holds it exactly.
        "big": 2**62 + 2**40 * draw.randrange(9),
        "price": Decimal(draw.randrange(-9999, 9999)).scaleb(-2),
        "coins": Decimal(draw.randrange(-(10**24), 10**24)).scaleb(-18),
        "share": draw.randrange(64) / 8,
    }
    return {"id": row_id} | {name: None if draw.random() < 0.15 else value for name, value in row.items()}


@pytest.fixture(scope="module")
def twins(local_server):
    """Each tenant's field ids differ, so each is a scan of its own, and they do not fit in one batch."""
    fleet, draw, everything = Fleet(local_server), random.Random(8), []
    for number in range(BATCH_SCANS + 2):
        rows = [random_row(draw, len(everything) + n) for n in range(3 + 2 * number)]
        fleet.add(f"{number:02}", {f"unused{n}": "int32" for n in range(number)} | COLUMNS, rows)
        everything += [row | {"owner": fleet.name(f"{number:02}")} for row in rows]
    single = local_server.operator.new_tenant().new_table(COLUMNS | {"owner": "string"})
    append(single, everything)
    return fleet, single


def every_aggregate():
    calls = [(f, c) for f in ("$avg", "$min", "$max") for c in ("user", "big", "price", "coins", "share")]
    calls += [("$sum", column) for column in ("user", "price", "coins", "share")]
    calls += [("$count", "user"), ("$count_distinct", "user"), ("$count_distinct", "kind"), ("$max", "kind")]
    return COUNT | {f"{function[1:]}_{column}": {function: column} for function, column in calls}


@pytest.mark.parametrize(
    "terms",
    [
        pytest.param({"aggregate": every_aggregate()}, marks=pytest.mark.exhaustive),
        {"group_by": ["kind"], "aggregate": every_aggregate(), "sort": ["-kind"], "offset": 1},
        pytest.param(
            {
                "select": ["id", "price"],
                "filter": {"user": {"$ne": 3}},
                "sort": ["-share", "id"],
                "limit": 7,
                "offset": 5,
            },
            marks=pytest.mark.exhaustive,
        ),
    ],
    ids=["totals", "groups", "top-rows"],
)
def test_batches_give_the_answer_of_one_table(twins, terms):
    fleet, single = twins
    across, alone = fleet.query(**terms), single.query(**terms)
    assert across["stats"]["tenants_scanned"] == BATCH_SCANS + 2
    assert (across["columns"], across["rows"]) == (alone["columns"], alone["rows"])


@pytest.mark.exhaustive
def test_totals_of_no_rows_are_zero_or_null(twins):
    totals = COUNT | {"users": {"$count_distinct": "user"}, "mean": {"$avg": "price"}}
    assert twins[0].rows(filter={"kind": {"$regex": "none$"}}, aggregate=totals) == [(0, 0, None)]


@pytest.mark.exhaustive
def test_tenants_are_counted_and_grouped_across_batches(twins):
    fleet, single = twins
    across = fleet.query(group_by=["_tenant", "kind"], sort=["_tenant", "kind"])["rows"]
    alone = single.query(group_by=["owner", "kind"], sort=["owner", "kind"])["rows"]
    assert [tuple(row.values()) for row in across] == [tuple(row.values()) for row in alone]


@pytest.mark.exhaustive
def test_variants_are_grouped_counted_and_averaged_across_batches(twins):
    fleet, single = twins
    names = list(map(fleet.name, fleet.tenants))
    # By name, one comes in the first batch and one in the last.
    for suffix, numbers in (("0", [1, 2]), ("z", [2, 7, "text"])):
        tenant = fleet.server.operator.new_tenant(fleet.name(suffix))
        table = tenant.new_table({"id": "int64", "data": "variant"}, fleet.table)
        table.write([{"id": 0, "data": {"k": [1], "n": n}} for n in numbers])
        names.append(tenant.name)
    totals = {"n": {"$count": "id"}, "kinds": {"$count_distinct": "data.n"}, "mean": {"$avg": "data.n"}}
    assert fleet.rows(tenants=names, group_by=["data.k"], aggregate=totals, sort=["data.k"]) == [
        (None, single.get()["row_count"], 0, None),
        ([1], 5, 4, 3.0),
    ]
