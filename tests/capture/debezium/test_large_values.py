"""For most types, Debezium sends null where a large value has not changed."""

import json
from contextlib import nullcontext
from itertools import takewhile

import psycopg
import pytest

from tests.capture.debezium.engine import running
from tests.capture.debezium.envelopes import PLACEHOLDER, envelope, send, with_schema
from tests.sharing.tables import use_spark

pytestmark = pytest.mark.long

LARGE = [1.5] * 400
FIELDS = {
    "id": {"type": "int32"},
    "n": {"type": "int32"},
    "v": {"type": "array", "items": {"type": "double"}},
}


def change(op, lsn, key, value=None, before=None):
    row = {"id": key, "n": lsn, "v": value}
    sides = (None, row) if op == "d" else (row, before)
    return with_schema(envelope(op, lsn, *sides, ts_ms=1000), **FIELDS)


def mirrored(tenant):
    rows = tenant.table("users").rows(sort=["id"])
    return {
        one["id"]: (one["n"], json.loads(one["v"]) if isinstance(one["v"], str) else one["v"]) for one in rows
    }


def letters(tenant):
    return tenant.get("cdc/dead-letters")["items"]


@pytest.mark.parametrize(
    ("stored_as", "apart", "in_spark"),
    [
        (None, False, False),
        (None, True, False),
        ("list<float64>", True, False),
        pytest.param("variant", True, False, marks=pytest.mark.exhaustive),
        ("string", True, True),
        pytest.param("list<float64>", True, True, marks=pytest.mark.exhaustive),
        pytest.param("variant", True, True, marks=pytest.mark.exhaustive),
    ],
)
def test_a_null_that_may_stand_for_a_large_value_is_a_dead_letter(tenant, stored_as, apart, in_spark):
    if stored_as:
        tenant.new_table({"id": "int32!", "n": "int32", "v": stored_as}, "users", primary_key=["id"])
    values = {1: LARGE, 2: [1.5], 3: None, 4: LARGE, 5: LARGE, 6: LARGE, 7: LARGE}
    send(tenant, [change("c", 10 + key, key, value) for key, value in values.items()])
    if apart:
        tenant.post("/flush")
    send(
        tenant,
        [
            *(change("u", 20 + key, key) for key in (1, 2, 3)),
            # With the whole old row, Debezium would have filled the value in.
            change("u", 24, 4, before={"id": 4, "n": 14, "v": LARGE}),
            *(change("u", 25, 5, [2.5]), change("u", 26, 5)),
            *(change("d", 27, 6), change("c", 28, 6)),
            *(change("d", 29, 7), change("c", 29, 8)),
            change("u", 30, 1),
        ],
    )
    with use_spark(tenant.table("users")) if in_spark else nullcontext():
        assert tenant.post("/flush")["success"]

    nulled = {key: (n, None) for key, n in {2: 22, 3: 23, 4: 24, 5: 26, 6: 28}.items()}
    assert mirrored(tenant) == {1: (11, LARGE), **nulled}
    refused = {one["event"]["after"]["n"]: one for one in letters(tenant)}
    assert {n: one["column"] for n, one in refused.items()} == {21: "v", 29: "v", 30: "v"}
    assert "REPLICA IDENTITY FULL" in refused[21]["reason"]

    tenant.post("cdc/dead-letters/replay", {"ids": [refused[30]["id"]]})
    tenant.post("/flush")
    assert mirrored(tenant)[1] == (30, None)


def test_the_rows_next_whole_change_mends_it_and_the_letter_is_then_stale(tenant):
    send(tenant, [change("c", 10, 1, LARGE), change("u", 20, 1), change("u", 30, 1, LARGE)])
    tenant.post("/flush")
    assert len(letters(tenant)) == 1
    tenant.post("cdc/dead-letters/replay")
    tenant.post("/flush")
    assert (mirrored(tenant), letters(tenant)) == ({1: (30, LARGE)}, [])

    send(tenant, change("u", 40, 1), lost_values="null")
    tenant.post("/flush")
    assert (mirrored(tenant), letters(tenant)) == ({1: (40, None)}, [])


def test_a_changed_key_is_in_doubt_without_its_delete_and_a_new_row_is_not(tenant):
    send(tenant, [change("c", 10, 1, LARGE), change("c", 10, 2), change("d", 20, 1)])
    tenant.post("/flush")
    send(tenant, [change("c", 20, 3), change("d", 30, 2), change("c", 30, 4)])
    tenant.post("/flush")
    tenant.post("cdc/dead-letters/replay")
    tenant.post("/flush")
    assert mirrored(tenant) == {4: (30, None)}
    assert [one["event"]["after"]["id"] for one in letters(tenant)] == [3]


def test_a_null_for_a_row_that_the_mirror_lacks_is_in_doubt_unless_the_old_row_came(tenant):
    whole = {"id": 2, "n": 1, "v": None}
    send(tenant, [change("u", 10, 1), change("u", 20, 2, before=whole)])
    tenant.post("/flush")
    assert mirrored(tenant) == {2: (20, None)}
    assert [(one["event"]["after"]["id"], one["column"]) for one in letters(tenant)] == [(1, "v")]

    send(tenant, change("c", 5, 1, [1.5]))
    tenant.post("/flush")
    assert (mirrored(tenant), letters(tenant)) == ({1: (10, None), 2: (20, None)}, [])


def test_a_placeholder_beside_a_null_is_not_in_doubt(tenant):
    fields = FIELDS | {"v": {"type": "array", "items": {"type": "string"}}}
    for op, lsn, value in (("c", 10, ["tag"] * 400), ("u", 20, [PLACEHOLDER])):
        send(tenant, with_schema(envelope(op, lsn, {"id": 1, "n": None, "v": value}), **fields))
    tenant.post("/flush")
    assert (mirrored(tenant), letters(tenant)) == ({1: (None, ["tag"] * 400)}, [])


KINDS = {
    "float8[]": "array_fill(1.5, ARRAY[800])",
    "numeric(10, 2)[]": "array_fill(1.5, ARRAY[800])",
    "smallint[]": "array_fill(1, ARRAY[1800])",
    "boolean[]": "array_fill(true, ARRAY[3000])",
    "timestamptz[]": "array_fill(now(), ARRAY[800])",
    "inet[]": "array_fill('127.0.0.1'::inet, ARRAY[800])",
    "varbit": "repeat('1', 30000)::varbit",
    "numeric": "repeat('7', 6000)::numeric",
}


@pytest.mark.exhaustive
def test_debezium_itself_loses_no_large_value(postgres, tenant, tmp_path):
    url = postgres.new_database()
    tables = [f"t{number}" for number in range(len(KINDS))]
    with psycopg.connect(url, autocommit=True) as source:
        source.execute("CREATE TABLE done (id int PRIMARY KEY); INSERT INTO done VALUES (0)")
        for table, kind in zip(tables, KINDS, strict=True):
            source.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, n int, v {kind})")
            source.execute(f"ALTER TABLE {table} ALTER v SET STORAGE EXTERNAL")
        with running(url, tmp_path, {}) as records:
            next(records)
            for table, value in zip(tables, KINDS.values(), strict=True):
                source.execute(f"INSERT INTO {table} SELECT id, 0, {value} FROM generate_series(1, 3) id")
                source.execute(f"UPDATE {table} SET n = 1 WHERE id = 1")
                source.execute(f"UPDATE {table} SET id = 4 WHERE id = 2")
                source.execute(f"ALTER TABLE {table} REPLICA IDENTITY FULL")
                source.execute(f"UPDATE {table} SET n = 1 WHERE id = 3")
            source.execute("INSERT INTO done VALUES (1)")
            stream = list(takewhile(lambda record: "public.done.Envelope" not in record, records))
    assert not any(PLACEHOLDER in record for record in stream)
    tenant.post("cdc/debezium?namespace=db", data=f"[{','.join(stream)}]".encode())
    tenant.post("/flush")

    refused = sorted((one["table"], one["event"]["after"]["id"], one["column"]) for one in letters(tenant))
    assert refused == [(table, key, "v") for table in tables for key in (1, 4)]
    for table in tables:
        kept, updated = tenant.table(table).rows(sort=["id"])
        assert (kept["id"], kept["n"], updated["id"], updated["n"]) == (1, 0, 3, 1)
        assert kept["v"] == updated["v"] is not None
