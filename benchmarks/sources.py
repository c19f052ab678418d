"""A Postgres source's stream beside Debezium, its first copy beside Spark's JDBC reader, and its reader's memory."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from queue import Queue
from statistics import median
from threading import Thread
from typing import Any

from benchmarks.report import duration, heading, row, timed
from catalog_store.model.limits import MIB
from catalog_store.settings import Settings
from engine.spark.jars import Jar, ensure_jars
from engine.spark.session import Spark
from tests.capture.debezium import engine
from tests.sources.apps import App
from tests.support.servers import Server, peak_memory
from tests.support.services import Postgres, wait_for

_JDBC = Jar(
    "org.postgresql:postgresql:42.7.8", "2a32a9dcbc42d67a50ad3a0de5efd102c8d2be46720045f2cbd6689f160ab7c7"
)
_TABLE = """
    CREATE TABLE orders (
        customer int, id bigint, email text, amount numeric(10, 2), placed_at timestamptz, is_paid boolean,
        PRIMARY KEY (customer, id))
"""
_INSERT = """
    INSERT INTO orders
    SELECT n %% 1000, n, left(md5(n::text), 12) || '@example.com', n %% 100000 / 100.0,
           '2026-01-01Z'::timestamptz + n * interval '1 second', n %% 3 = 0
    FROM generate_series(%s::bigint, %s) n
"""
_TOTALS = {"rows": {"$count": "*"}, "amount": {"$sum": "amount"}}
_TRANSACTION_CHANGES = 1_000
_REQUEST_ENVELOPES = 4_096
_ROUNDS = 3


@contextmanager
def _servers(folder: Path) -> Iterator[tuple[Server, Postgres]]:
    with ExitStack() as stack:
        postgres = Postgres()
        stack.callback(postgres.remove)
        server = Server(folder)
        stack.callback(server.stop)
        server.wait_for_worker()
        yield server, postgres


def _ensure_equal(app: App, table: Any, where: str = "true") -> None:
    [(count, amount)] = app.run(f"SELECT count(*), sum(amount)::text FROM orders WHERE {where}")
    if table.query(aggregate=_TOTALS)["rows"] != [{"rows": count, "amount": amount}]:
        raise SystemExit("A mirror differs from its source.")


def _change(app: App, changes: int) -> None:
    """Each transaction has 70% inserts, 25% updates and 5% deletes, of rows from all over the table."""
    inserts = _TRANSACTION_CHANGES * 70 // 100
    chosen = "(customer, id) IN (SELECT n %% 1000, n FROM unnest(%s::bigint[]) n)"
    with app.connect() as connection:
        for number in range(changes // _TRANSACTION_CHANGES):
            last = (number + 1) * inserts
            with connection.transaction():
                connection.execute(_INSERT, [last - inserts + 1, last])
                updated = [2 * (place * (last // 2) // 250) + 1 for place in range(250)]
                connection.execute(f"UPDATE orders SET amount = amount + 1 WHERE {chosen}", [updated])
                connection.execute(
                    f"DELETE FROM orders WHERE {chosen}", [list(range(last - 98, last + 1, 2))]
                )


def stream(folder: Path, changes: int = 1_000_000) -> None:
    """Both start with all of the changes committed, so that the application's own work is in neither's time."""
    with _servers(folder) as (server, postgres):
        _read_ourselves(server, postgres, changes // 10)
        ours = _read_ourselves(server, postgres, changes)
        theirs = _read_with_debezium(server, postgres, folder, changes)
    heading("way", "changes", "until queryable", "changes a second", "Lakeward's rate over it")
    for name, seconds in (("a source", ours), ("Debezium's engine into the HTTP route", theirs)):
        row(name, f"{changes:,}", duration(seconds), f"{changes / seconds:,.0f}", f"{seconds / ours:.2f}×")


def _read_ourselves(server: Server, postgres: Postgres, changes: int) -> float:
    with App(server, postgres.new_database()) as app:
        app.run(_TABLE)
        app.add(tenant=app.name)
        app.sync()
        app.source.put(body={"paused": True})
        _change(app, changes)
        seconds, _ = timed(lambda: (app.source.put(body={"paused": False}), app.sync()))
        _ensure_equal(app, app.tenant(app.name, prefixed=False).table("orders", "default"))
    return seconds


def _read_with_debezium(server: Server, postgres: Postgres, folder: Path, changes: int) -> float:
    """The time runs from its first record, and its requests go out while it reads the next."""
    app = App(server, postgres.new_database())
    app.run(_TABLE)
    tenant = server.operator.new_tenant()
    settings = engine.postgres_settings(app.url) | {
        "snapshot.mode": "no_data",
        "tombstones.on.delete": "false",
    }
    app.run("CREATE PUBLICATION dbz_publication FOR TABLE orders")
    app.run("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [settings["slot.name"]])
    _change(app, changes)
    bodies: Queue[bytes | None] = Queue(4)

    def send() -> None:
        for body in iter(bodies.get, None):
            path = "cdc/debezium?namespace=db&key=customer,id"
            while (response := tenant.send("POST", path, data=body)).status_code == 429:
                time.sleep(0.2)
            response.raise_for_status()

    with engine.started(folder, settings) as process:
        sender = Thread(target=send)
        sender.start()
        process.stdout.peek(1)
        started = time.perf_counter()
        records = islice(process.stdout, changes)
        while lines := list(islice(records, _REQUEST_ENVELOPES)):
            bodies.put(b"[%b]" % b",".join(lines))
        bodies.put(None)
        sender.join()
    tenant.post("/flush")
    seconds = time.perf_counter() - started
    _ensure_equal(app, tenant.table("orders"))
    return seconds


def first_copy(folder: Path, rows: int = 5_000_000) -> None:
    with _servers(folder) as (server, postgres), ExitStack() as stack:
        spark = Spark(
            Settings(), [*ensure_jars(Settings()), *ensure_jars(Settings(), [_JDBC])], folder / "spark"
        )
        stack.callback(spark.kill)
        small, large = (App(server, postgres.new_database()) for _ in range(2))
        for app, count in ((small, rows // 10), (large, rows)):
            app.run(_TABLE)
            app.run(_INSERT, [1, count])
            app.run("VACUUM ANALYZE orders")
        _copy_bare(spark, folder, small, rows // 10)
        _copy(server, small.url, by_customer=False)
        rounds = [
            (
                _copy_bare(spark, folder, large, rows),
                _copy(server, large.url, by_customer=False),
                _copy(server, large.url, by_customer=True),
            )
            for _ in range(_ROUNDS)
        ]
    bare, one, many = map(median, zip(*rounds, strict=True))
    heading("way", "rows", "time", "ratio")
    row("Spark's JDBC reader into Iceberg", f"{rows:,}", duration(bare), "")
    row("a source, to one tenant", f"{rows:,}", duration(one), f"{bare / one:.2f}× its rate")
    row("a source, to 1,000 new tenants", f"{rows:,}", duration(many), f"{many / one:.2f}× the time of one")


def _copy(server: Server, url: str, *, by_customer: bool) -> float:
    """From the request that adds the source until every tenant can be queried."""
    with App(server, url) as app:
        routing = {} if by_customer else {"tenant": app.name}
        seconds, _ = timed(lambda: (app.add(**routing), app.sync()))
        if by_customer:
            _ensure_equal(app, app.mirror(999, "orders"), "customer = 999")
        else:
            _ensure_equal(app, app.tenant(app.name, prefixed=False).table("orders", "default"))
    return seconds


def _copy_bare(spark: Spark, folder: Path, app: App, rows: int) -> float:
    """In one range of ids for each core, which is the fastest way here."""
    session = spark.root
    session.conf.set("spark.sql.catalog.bare", "org.apache.iceberg.spark.SparkCatalog")
    session.conf.set("spark.sql.catalog.bare.type", "hadoop")
    session.conf.set("spark.sql.catalog.bare.warehouse", str(folder / "bare"))
    options = {"url": f"jdbc:{app.url.replace('lakeward@', '')}", "user": "lakeward", "dbtable": "orders"}
    options |= {"partitionColumn": "id", "lowerBound": "0", "upperBound": str(rows), "fetchsize": "10000"}
    options |= {
        "numPartitions": str(session.sparkContext.defaultParallelism),
        "driver": "org.postgresql.Driver",
    }
    seconds, _ = timed(
        lambda: session.read.format("jdbc").options(**options).load().writeTo("bare.db.t").createOrReplace()
    )
    if session.table("bare.db.t").count() != rows:
        raise SystemExit("Spark's copy lacks rows.")
    return seconds


def reader_memory(folder: Path) -> None:
    heading("rows in one transaction", "the reader's peak memory", "ratio")
    peaks = []
    with _servers(folder) as (server, postgres):
        for rows in (200_000, 2_000_000):
            with App(server, postgres.new_database()) as app:
                app.run(_TABLE)
                app.add(tenant=app.name)
                app.sync()
                app.run(_INSERT, [1, rows])
                app.sync()
                _ensure_equal(app, app.tenant(app.name, prefixed=False).table("orders", "default"))
                [reader] = server.descendants("reader_process")
                peaks.append(peak_memory(reader.pid))
            wait_for(lambda: not server.descendants("reader_process"), "the reader to end")
            row(f"{rows:,}", f"{peaks[-1] / MIB:,.0f} MiB", f"{peaks[-1] / peaks[0]:.2f}×")
