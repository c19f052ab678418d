"""Debezium reads a database that several sessions change at once, and is killed meanwhile. Its mirrors equal it."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import count
from random import Random

import psycopg
import pymysql
import pytest

from tests.capture.debezium.engine import mysql_settings, postgres_settings, records_of, started

pytestmark = pytest.mark.long


TABLES = ("orders", "pages", "moved")
SESSIONS = 3
TRANSACTIONS = 25
KEYS = 8
SETTINGS = {"skipped.operations": "none", "converter.replace.null.with.default": "false"}
RESELECT = {
    "post.processors": "reselect",
    "post.processors.reselect.type": "io.debezium.processors.reselect.ReselectColumnsPostProcessor",
    "post.processors.reselect.reselect.columns.include.list": "public.moved:body",
}


class PostgresSource:
    conflicts = (psycopg.errors.UniqueViolation, psycopg.errors.DeadlockDetected)

    def __init__(self, request, folder):
        self.url = request.getfixturevalue("postgres").new_database()
        self.settings = postgres_settings(self.url) | RESELECT
        for name in (*TABLES, "marks"):
            self.run(f"CREATE TABLE {name} (id int PRIMARY KEY, n int, body text)")
            self.run(f"ALTER TABLE {name} ALTER body SET STORAGE EXTERNAL")

    def connect(self):
        return psycopg.connect(self.url, options="-c deadlock_timeout=20ms")

    def run(self, statement):
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(statement)
            rows = list(cursor.fetchall()) if cursor.description else None
            connection.commit()
            return rows

    def lose_the_log(self, folder):
        self.settings |= {"slot.name": f"slot_{uuid.uuid4().hex}"}


class MysqlSource(PostgresSource):
    conflicts = (pymysql.IntegrityError, pymysql.OperationalError)

    def __init__(self, request, folder):
        self.port = request.getfixturevalue("mysql").port
        self.database = None
        name = f"test_{uuid.uuid4().hex}"
        self.run(f"CREATE DATABASE {name}")
        self.database = name
        self.settings = mysql_settings(self.port, name, folder)
        for name in (*TABLES, "marks"):
            self.run(f"CREATE TABLE {name} (id int PRIMARY KEY, n int, body text)")
        self.run("FLUSH BINARY LOGS")

    def connect(self):
        return pymysql.connect(host="127.0.0.1", port=self.port, user="root", database=self.database)

    def lose_the_log(self, folder):
        """Its positions start again."""
        self.run("RESET BINARY LOGS AND GTIDS")
        (folder / "schemas").unlink()


def body_of(table, text):
    """Large, except in `orders`: its keys change, and the connector fetches large values only for `moved`."""
    return f"repeat('{text} ', {1 if table == 'orders' else 1500})"


def statement(rng, numbers):
    table, key, other, number = rng.choice(TABLES), rng.randrange(KEYS), rng.randrange(KEYS), next(numbers)
    body = body_of(table, number)
    choices = [
        f"INSERT INTO {table} VALUES ({key}, {number}, {body})",
        f"DELETE FROM {table} WHERE id = {key}; INSERT INTO {table} VALUES ({key}, {number}, {body})",
        f"DELETE FROM {table} WHERE id = {key}",
        f"UPDATE {table} SET n = {number} WHERE id <= {key}",
        f"UPDATE {table} SET body = {body} WHERE id = {key}",
        "; ".join(f"UPDATE {table} SET n = {n} WHERE id = {key}" for n in (1, 2, 1, 2)),
    ]
    if table != "pages":
        choices.append(f"UPDATE {table} SET id = {other} WHERE id = {key}")
    return rng.choice(choices)


def change_concurrently(source, rng, numbers):
    def session(seed):
        own = Random(seed)
        with closing(source.connect()) as connection:
            cursor = connection.cursor()
            for _ in range(TRANSACTIONS):
                statements = "; ".join(statement(own, numbers) for _ in range(own.randint(1, 3)))
                with suppress(*source.conflicts):
                    for one in statements.split("; "):
                        cursor.execute(one)
                    connection.commit()
                connection.rollback()

    with ThreadPoolExecutor(SESSIONS) as pool:
        list(pool.map(session, [rng.random() for _ in range(SESSIONS)]))


def reuse_a_key_while_waiting(source, key):
    """On Postgres the insert is logged before the delete that makes room for it, and commits after."""
    source.run(f"INSERT INTO orders VALUES ({key}, 0, 'first')")
    with closing(source.connect()) as holder, ThreadPoolExecutor(1) as pool:
        holder.cursor().execute(f"UPDATE orders SET n = 1 WHERE id = {key}")
        waiting = pool.submit(source.run, f"INSERT INTO orders VALUES ({key}, 2, 'second')")
        with suppress(TimeoutError):
            waiting.result(0.5)
        holder.cursor().execute(f"DELETE FROM orders WHERE id = {key}")
        holder.commit()
        waiting.result()


class Relay:
    """Posts the engine's records as a sink does: in order, in batches of any size, and now and then twice."""

    def __init__(self, tenant, source, folder, rng):
        self.tenant, self.source, self.folder, self.rng = tenant, source, folder, rng
        self.marks = count(1)
        self.sent = []

    @contextmanager
    def running(self):
        with started(self.folder, SETTINGS | self.source.settings) as process:
            self.records = records_of(process)
            yield
            process.kill()
            self.send(list(self.records))

    def until(self, is_last):
        taken = []
        for record in self.records:
            taken.append(record)
            if is_last((json.loads(record) or {}).get("payload", {})):
                return self.send(taken)
        raise AssertionError((self.folder / "relay.log").read_text()[-5000:])

    def until_the_snapshot_ends(self):
        self.until(lambda payload: "op" in payload and payload["source"]["snapshot"] == "last")

    def catch_up(self):
        mark = next(self.marks)
        self.source.run(f"INSERT INTO marks VALUES ({mark}, 0, 'mark')")
        self.until(lambda payload: payload.get("after") == {"id": mark, "n": 0, "body": "mark"})

    def send(self, records):
        self.sent += [json.loads(record)["payload"] for record in records if record != "null"]
        while records:
            size = self.rng.choice([1, 3, 40])
            body = f"[{','.join(records[:size])}]".encode()
            for _ in range(self.rng.choice([1, 1, 1, 2])):
                self.tenant.post("cdc/debezium?namespace=db", data=body)
            records = records[size:]


def assert_mirrored(tenant, source):
    assert tenant.post("/flush")["success"]
    for name in TABLES:
        rows = [tuple(row.values()) for row in tenant.table(name).rows(select=["id", "n", "body"])]
        assert rows == source.run(f"SELECT * FROM {name} ORDER BY id"), name
    assert tenant.get("cdc/dead-letters")["items"] == []


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        (PostgresSource, 0),
        *(pytest.param(PostgresSource, seed, marks=pytest.mark.exhaustive) for seed in (1, 2)),
        *(pytest.param(MysqlSource, seed, marks=pytest.mark.exhaustive) for seed in (0, 1)),
    ],
)
def test_mirrors_equal_a_database_that_is_changed_concurrently(request, local_server, tmp_path, kind, seed):
    rng, numbers, tenant = Random(seed), count(10), local_server.operator.new_tenant()
    source = kind(request, tmp_path)
    relay = Relay(tenant, source, tmp_path, rng)
    for name in TABLES:
        source.run(
            f"INSERT INTO {name} VALUES (0, 0, {body_of(name, 's')}), (50, 0, 'kept'), (51, 0, 'goes')"
        )

    with relay.running():
        relay.until_the_snapshot_ends()
        change_concurrently(source, rng, numbers)
        relay.catch_up()
        assert_mirrored(tenant, source)
        source.run("TRUNCATE TABLE orders")
        change_concurrently(source, rng, numbers)
        relay.until(lambda payload: payload.get("op") == "t")
    reuse_a_key_while_waiting(source, 60)
    with relay.running():
        change_concurrently(source, rng, numbers)
        relay.catch_up()
    assert_mirrored(tenant, source)

    # While the connector is away, rows go and its offsets are lost.
    source.run("DELETE FROM pages WHERE id = 51")
    source.run("UPDATE pages SET n = -1")
    source.lose_the_log(tmp_path)
    (tmp_path / "offsets").unlink()
    with relay.running():
        relay.until_the_snapshot_ends()
        change_concurrently(source, rng, numbers)
        relay.catch_up()
    assert_mirrored(tenant, source)

    changes = [payload["source"] for payload in relay.sent if payload.get("op") in ("c", "u", "d")]
    if kind is PostgresSource:
        assert any(int(json.loads(one["sequence"])[0] or 0) > one["lsn"] for one in changes)
        assert "__debezium_unavailable_value" in json.dumps(relay.sent)
    else:
        assert changes[-1]["file"] < changes[0]["file"]
