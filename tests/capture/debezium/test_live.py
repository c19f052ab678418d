"""Debezium's own engine reads a real Postgres, and the mirror tables end up equal to the source's."""

import base64
import json
from contextlib import ExitStack
from decimal import Decimal
from itertools import takewhile
from random import Random

import psycopg
import pytest
from psycopg.rows import dict_row

from tests.capture.debezium.engine import running
from tests.support.services import wait_for

pytestmark = pytest.mark.exhaustive

TABLES = """
CREATE TABLE kinds (
    id int PRIMARY KEY, small smallint, big bigint, price numeric(10, 2), exact numeric, wide numeric(50, 5),
    day date, local timestamp, millis timestamp(3), at timestamptz, clock time, u uuid, doc jsonb, raw bytea,
    single real, double float8, ok boolean, days date[], note text DEFAULT 'unset');
CREATE TABLE pages (id int PRIMARY KEY, n int, body text, raw bytea, tags text[], numbers int[]);
CREATE TABLE moved (id int PRIMARY KEY, body text);
CREATE TABLE lines (order_id int, line int, n int, PRIMARY KEY (order_id, line));
CREATE TABLE done (id int PRIMARY KEY);
ALTER TABLE pages ALTER body SET STORAGE EXTERNAL, ALTER raw SET STORAGE EXTERNAL,
    ALTER tags SET STORAGE EXTERNAL, ALTER numbers SET STORAGE EXTERNAL;
ALTER TABLE moved ALTER body SET STORAGE EXTERNAL;
INSERT INTO pages SELECT n, 0, repeat(n::text, 3000), repeat('b', 3000)::bytea, ARRAY[repeat('t', 3000)],
    array_fill(n, ARRAY[800]) FROM generate_series(1, 5) n;
INSERT INTO moved VALUES (1, repeat('m', 3000));
INSERT INTO lines SELECT n / 3, n % 3, 0 FROM generate_series(0, 11) n;
"""
EVERY_KIND = """
INSERT INTO kinds VALUES (%s, -3, 9007199254740993, -12.34, 0.000000000000000000012, 1e40, '2024-02-29',
    '2024-02-29 01:02:03.123456', '1969-12-31 23:59:59.999', '2024-02-29 01:02:03.000001+02', '01:02:03.5',
    '2cb027d8-52ab-46c8-91f4-89117f61be9d', '{"a": 1}', '\\x00ff', 0.1, 'NaN', true, '{2024-01-01,NULL}', NULL)
"""
AS_MIRRORED = {
    "small": ("int32", -3),
    "big": ("int64", 9007199254740993),
    "price": ("decimal(10,2)", "-12.34"),
    "exact": ("decimal(38,21)", "0.000000000000000000012"),
    "wide": ("string", f"{10**40}.00000"),
    "day": ("date", "2024-02-29"),
    "local": ("timestamp", "2024-02-29T01:02:03.123456"),
    "millis": ("timestamp", "1969-12-31T23:59:59.999000"),
    "at": ("timestamptz", "2024-02-28T23:02:03.000001Z"),
    "clock": ("string", "01:02:03.5"),
    "u": ("string", "2cb027d8-52ab-46c8-91f4-89117f61be9d"),
    "doc": ("string", '{"a": 1}'),
    "raw": ("binary", "AP8="),
    "single": ("float32", 0.1),
    "double": ("float64", "NaN"),
    "ok": ("boolean", True),
    "days": ("string", '["2024-01-01",null]'),
    "note": ("string", None),
}
SETTINGS = {
    "converter.replace.null.with.default": "false",
    "provide.transaction.metadata": "true",
    "post.processors": "reselect",
    "post.processors.reselect.type": "io.debezium.processors.reselect.ReselectColumnsPostProcessor",
    "post.processors.reselect.reselect.columns.include.list": "public.moved:body",
}


def payload(record):
    return (json.loads(record) or {}).get("payload", {})


def snapshot_with_an_open_transaction(url, source, records):
    """Postgres waits twice for running transactions before a slot starts. One begun after that stays open."""
    first, second, third = (psycopg.connect(url) for _ in range(3))
    blocked = "SELECT 1 FROM pg_locks WHERE NOT granted AND transactionid::text = %s"

    def begin(connection):
        return connection.execute("SELECT pg_current_xact_id()::xid::text").fetchone()

    first_id = begin(first)
    records = records()
    wait_for(lambda: source.execute(blocked, first_id).fetchone(), "the new slot", seconds=300)
    second_id = begin(second)
    first.close()
    wait_for(lambda: source.execute(blocked, second_id).fetchone(), "the slot's second wait")
    third.execute("UPDATE lines SET n = -1 WHERE order_id = 3 AND line = 2")
    second.close()
    snapshot = []
    while not snapshot or payload(snapshot[-1])["source"]["snapshot"] != "last":
        snapshot.append(next(records))
    third.commit()
    third.close()
    return snapshot, records


def change_at_random(source, rng):
    source.execute(EVERY_KIND, [2])
    source.execute("INSERT INTO kinds (id, day, local, at) VALUES (3, 'infinity', 'infinity', '-infinity')")
    source.execute("UPDATE moved SET id = 2")
    for number in range(1, 61):
        page, line = rng.randint(1, 5), (rng.randrange(3), rng.randrange(5))
        statement, values = rng.choice(
            [
                ("UPDATE pages SET n = %s WHERE id = %s", (number, page)),
                ("UPDATE pages SET body = repeat(%s, 3000) WHERE id = %s", (str(number), page)),
                (
                    "INSERT INTO lines VALUES (%s, %s, %s) ON CONFLICT (order_id, line) DO UPDATE SET n = excluded.n",
                    (*line, number),
                ),
                ("UPDATE lines SET line = %s WHERE order_id = %s AND line = %s", (100 + number, *line)),
                ("DELETE FROM lines WHERE order_id = %s AND line = %s", line),
            ]
        )
        source.execute(statement, values)
        if number == 30:
            source.execute("ALTER TABLE lines ADD later numeric(4, 1)")
    source.execute("INSERT INTO lines VALUES (9, 9, 9, 1.5)")
    source.execute("INSERT INTO done VALUES (1)")


def as_json(value):
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, list):
        return json.dumps(value, separators=(",", ":"))
    return str(value) if isinstance(value, Decimal) else value


def test_mirrors_equal_their_source_though_envelopes_come_twice_and_out_of_order(postgres, tenant, tmp_path):
    url, rng = postgres.new_database(), Random(7)
    with ExitStack() as stack:
        source = stack.enter_context(psycopg.connect(url, autocommit=True, row_factory=dict_row))
        source.execute(TABLES)
        source.execute(EVERY_KIND, [1])
        snapshot, records = snapshot_with_an_open_transaction(
            url, source, lambda: stack.enter_context(running(url, tmp_path, SETTINGS))
        )
        change_at_random(source, rng)
        stream = list(takewhile(lambda record: "public.done.Envelope" not in record, records))
        expected = {
            name: [
                {column: as_json(value) for column, value in row.items()}
                for row in source.execute(f"SELECT * FROM {name} ORDER BY 1, 2")
            ]
            for name in ("pages", "moved", "lines")
        }
    open_change = next(payload(record) for record in stream if "op" in payload(record))
    assert open_change["source"]["lsn"] < payload(snapshot[0])["source"]["lsn"]
    assert "null" in stream
    assert any("__debezium_unavailable_value" in record for record in stream)

    def send(body):
        return tenant.post("cdc/debezium?namespace=db&key=lines:order_id,line", data=body.encode())

    assert [send(record)["accepted"] for record in snapshot] == [1] * 19
    shuffled = rng.sample(stream * 2, 2 * len(stream))
    first = send(f"[{','.join(shuffled[:150])}]")
    tenant.post("/flush")
    second = send(f"[{','.join(shuffled[150:] + snapshot)}]")
    tenant.post("/flush")

    assert first["accepted"] + second["accepted"] == sum("op" in payload(record) for record in stream)
    assert tenant.get("cdc/dead-letters")["items"] == []
    for name, rows in expected.items():
        assert tenant.table(name).rows(select=list(rows[0]), sort=list(rows[0])[:2]) == rows
    kinds = tenant.table("kinds").query(select=list(AS_MIRRORED), sort=["id"])
    assert {c["name"]: c["type"] for c in kinds["columns"]} == {
        n: kind for n, (kind, _) in AS_MIRRORED.items()
    }
    assert kinds["rows"][:2] == [{name: value for name, (_, value) in AS_MIRRORED.items()}] * 2
    assert [kinds["rows"][2][name] for name in ("day", "local", "at")] == [
        "9999-12-31",
        "9999-12-31T23:59:59.999999",
        "0001-01-01T00:00:00Z",
    ]
