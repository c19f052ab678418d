"""Over seeded histories, applying the feed to an empty copy gives the table."""

from random import Random

import pyarrow as pa
import pytest

from tests.feed import writers
from tests.feed.consuming import Replica, bag
from tests.feed.writers import MERGE_ON_READ

pytestmark = pytest.mark.long
COLUMNS = {"id": "int64!", "part": "int32", "v": "string"}


def random_rows(rng, count):
    return [
        {"id": rng.randrange(25), "part": rng.choice([None, 1, 2]), "v": rng.choice([None, "a", "b"])}
        for _ in range(count)
    ]


def some_ids(rng):
    return rng.sample(range(25), 6)


def append(table, rng):
    table.write(random_rows(rng, 30))


def update(table, rng):
    change = {"v": rng.choice("ac"), "part": rng.choice([1, 3])}
    table.post("rows/update", {"filter": {"id": {"$in": some_ids(rng)}}, "set": change})


def delete(table, rng):
    table.post("rows/delete", {"filter": {"id": {"$in": some_ids(rng)}}})


def compact(table, _rng):
    table.post("compact", {"min_files": 2})


def append_in_pyiceberg(table, rng):
    writers.append(table, random_rows(rng, 30))


def overwrite_in_pyiceberg(table, rng):
    loaded = writers.in_pyiceberg(table)
    loaded.overwrite(pa.Table.from_pylist(random_rows(rng, 5), loaded.schema().as_arrow()), "id < 8")


def upsert_by_equality(table, rng):
    writers.upsert_by_equality(table, "id", some_ids(rng), random_rows(rng, 4))


OURS = [update, delete, compact]
HISTORIES = {
    "no-key-and-pyiceberg": (
        {"partition_by": ["part"]},
        [*OURS, append_in_pyiceberg, overwrite_in_pyiceberg],
    ),
    "all-kinds-of-deletes": (
        {"primary_key": ["id"], "properties": MERGE_ON_READ},
        [*OURS, *[upsert_by_equality] * 2],
    ),
    "deletion-vectors": ({"properties": MERGE_ON_READ | {"format-version": "3"}}, [*OURS, delete]),
    "delta": ({"format": "delta", "properties": {"delta.enableDeletionVectors": "true"}}, OURS),
}


@pytest.mark.parametrize(
    "kind",
    [
        "all-kinds-of-deletes",
        pytest.param("no-key-and-pyiceberg", marks=pytest.mark.exhaustive),
        pytest.param("deletion-vectors", marks=pytest.mark.exhaustive),
        pytest.param("delta", marks=pytest.mark.exhaustive),
    ],
)
def test_replaying_the_feed_rebuilds_the_table(tenant, kind):
    rng, (definition, writes) = Random(kind), HISTORIES[kind]
    table = tenant.new_table(COLUMNS, **definition)
    from_the_start, joining_late = Replica(table), Replica(table)
    from_the_start.catch_up()
    (append_in_pyiceberg if "primary_key" in definition else append)(table, rng)
    for number, write in enumerate(rng.sample(writes, len(writes))):
        write(table, rng)
        if number == 0:
            joining_late.catch_up(page_size=11)

    rows = bag(table.rows())
    assert from_the_start.catch_up(page_size=7) == joining_late.catch_up() == rows
    assert {change["_op"] for change in from_the_start.changes} == set(
        "cud" if "primary_key" in definition else "cd"
    )


@pytest.mark.exhaustive
def test_compaction_yields_no_changes_even_where_it_applies_deletes(tenant):
    table, rng = tenant.new_table(COLUMNS, properties=MERGE_ON_READ), Random(1)
    for write in (append_in_pyiceberg, append_in_pyiceberg, delete):
        write(table, rng)
    before = table.get()["snapshot_id"]
    compact(table, rng)

    assert table.get()["snapshot_id"] != before
    assert table.get(f"changes?after={before}")["items"] == []


@pytest.mark.exhaustive
def test_replaying_a_mirrors_feed_rebuilds_it_as_its_columns_grow(tenant):
    rng, table, sequence = Random(5), tenant.table("users"), 0
    replica = Replica(table)
    values = [
        lambda: {"n": rng.randrange(9)},
        lambda: {"n": 1, "late": "x"},
        lambda: {"n": rng.choice([2, "two"])},
    ]
    for number, value in enumerate(values):
        for source in ("a", "b"):
            events = []
            for _ in range(30):
                operation = rng.choice(["INSERT", "UPDATE", "UPDATE", "DELETE"])
                after = None if operation == "DELETE" else value()
                row = {"table": "users", "rowId": str(rng.randrange(20)), "after": after}
                events.append({"sequence": (sequence := sequence + 1), "operation": operation, **row})
            tenant.post(
                "cdc?namespace=db", {"sourceDoId": source, "sequenceNumber": number, "events": events}
            )
        tenant.post("/flush")
        assert replica.catch_up(page_size=13) == bag(table.query()["rows"])

    updates = [change for change in replica.changes if change["_op"] == "u"]
    sides = [
        [(c[side]["_source"], c[side]["_source_row_id"]) for c in updates] for side in ("_before", "_after")
    ]
    assert sides[0] == sides[1] != []
