"""Small queries beside release 0.1 and DuckDB, and TPC-H beside a bare Spark."""

import io
import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.released import RELEASE, released_server
from benchmarks.report import duration, heading, row, timed
from benchmarks.small_tables.mirrors import in_parallel
from catalog_store.settings import read_settings
from engine.spark.jars import ensure_jars
from engine.spark.session import Spark
from tests.clients.engines import attach_duckdb
from tests.sql import tpc
from tests.support.client import Client
from tests.support.servers import Server

_ROWS = 10_000
_WARM_UP = 300
_ASKED = 100
_CLIENTS = 4
_PARQUET = {"Content-Type": "application/vnd.apache.parquet"}
_SQL = "SELECT country, sum(units) AS units FROM db.orders WHERE id >= {} GROUP BY country ORDER BY country"
_TPC_ROUNDS = 3

Ask = Callable[[int], Any]


def _orders() -> pa.Table:
    chance = random.Random(0)
    countries = chance.choices([f"country-{n}" for n in range(40)], k=_ROWS)
    return pa.table(
        {"id": range(_ROWS), "country": countries, "units": chance.choices(range(1, 20), k=_ROWS)}
    )


def _parquet(rows: pa.Table) -> bytes:
    pq.write_table(rows, buffer := io.BytesIO())
    return buffer.getvalue()


def _expected(orders: pa.Table, least: int) -> list[dict[str, Any]]:
    totals = orders.slice(least).group_by("country").aggregate([("units", "sum")])
    return totals.rename_columns({"units_sum": "units"}).sort_by("country").to_pylist()


def _structured(client: Client) -> Ask:
    request = {"group_by": ["country"], "aggregate": {"units": {"$sum": "units"}}, "sort": ["country"]}
    path = "namespaces/db/tables/orders/query"
    return lambda least: client.post(path, {"filter": {"id": {"$gte": least}}, **request})["rows"]


def _in_sql(client: Client) -> Ask:
    return lambda least: client.post("sql", {"sql": _SQL.format(least)})["rows"]


def _median(ask: Ask, bounds: Iterator[int], orders: pa.Table) -> float:
    seconds = []
    for _ in range(_ASKED):
        least = next(bounds)
        taken, answer = timed(lambda: ask(least))  # noqa: B023
        if answer != _expected(orders, least):
            raise SystemExit("An answer is wrong.")
        seconds.append(taken)
    return median(seconds)


def _measure(
    tenant: Client, way: Callable[[Client], Ask], bounds: Iterator[int], orders: pa.Table
) -> list[float]:
    """Return the time of a new query, the rate of new ones with several clients, and the time of an old one."""
    clients = [Client(tenant.url, tenant.token, tenant.base) for _ in range(_CLIENTS)]
    for client in clients:
        client.reuses_results = True

    def rate(total: int) -> float:
        def each(client: Client) -> None:
            for _ in range(total // _CLIENTS):
                way(client)(next(bounds))

        return total / timed(lambda: in_parallel(each, clients, _CLIENTS))[0]

    rate(_WARM_UP)
    ask = way(clients[0])
    return [_median(ask, bounds, orders), rate(2 * _ASKED), _median(ask, iter(int, 1), orders)]


def small(folder: Path) -> None:
    orders = _orders()
    # Each new query has a bound of its own.
    bounds = count(1)
    figures = {}
    for name, start in (
        (RELEASE, lambda: released_server(folder / "released")),
        ("today", lambda: Server(folder)),
    ):
        server = start()
        try:
            tenant = server.operator.new_tenant()
            tenant.table("orders").post("rows?create=true", data=_parquet(orders), headers=_PARQUET)
            figures[f"`TB/query`, {name}"] = _measure(tenant, _structured, bounds, orders)
            if name != RELEASE:
                figures["`T/sql`"] = _measure(tenant, _in_sql, bounds, orders)
                duck = attach_duckdb(tenant).connection
                attached = _median(
                    lambda least: duck.execute(_SQL.format(least)).to_arrow_table().to_pylist(),  # noqa: B023
                    bounds,
                    orders,
                )
        finally:
            server.stop()
    heading(
        "way",
        "a new query",
        "ratio",
        f"a second, from {_CLIENTS} clients",
        "ratio",
        "the same again",
        "ratio",
    )
    old_new, old_rate, old_again = figures[f"`TB/query`, {RELEASE}"]
    for way, (new, rate, again) in figures.items():
        ratios = [f"{one:.2f}×" for one in (old_new / new, rate / old_rate, old_again / again)]
        row(way, duration(new), ratios[0], f"{rate:.1f}", ratios[1], duration(again), ratios[2])
    row("an attached DuckDB", duration(attached), f"{old_new / attached:.0f}×", "", "", "", "")


def tpc_h(folder: Path) -> None:
    """Both read the same Iceberg files. The bare Spark has the worker's options, and its tables open already."""
    with ExitStack() as stack:
        server = Server(folder)
        stack.callback(server.stop)
        tenant = server.operator.new_tenant()
        duck = tpc.connect("tpch")
        duck.execute("CALL dbgen(sf = 1)")
        names = [name for (name,) in duck.execute("SHOW TABLES").fetchall()]
        for name in names:
            content = _parquet(duck.table(name).to_arrow_table())
            tenant.table(name).post("rows?create=true", data=content, headers=_PARQUET)
        duck.close()
        settings = read_settings()
        spark = Spark(settings, ensure_jars(settings), folder / "spark")
        stack.callback(spark.kill)
        bare = spark.root
        bare.conf.set("spark.sql.caseSensitive", False)
        for name in names:
            bare.read.format("iceberg").load(tenant.table(name).get()["metadata_location"]).createTempView(
                name
            )

        def ours(text: str) -> list[tuple[Any, ...]]:
            arrow = {"Accept": "application/vnd.apache.arrow.stream"}
            answer = tenant.send("POST", "sql?wait=600", json={"sql": text, "namespace": "db"}, headers=arrow)
            answer.raise_for_status()
            return _values(pa.ipc.open_stream(answer.content).read_all())

        times: dict[int, list[tuple[float, float]]] = {}
        # The first round warms both.
        for _ in range(1 + _TPC_ROUNDS):
            for number, text in tpc.queries("tpch").items():
                our_time, our_rows = timed(lambda: ours(text))  # noqa: B023
                its_time, its_rows = timed(lambda: _values(bare.sql(text).toArrow()))  # noqa: B023
                if our_rows != its_rows:
                    raise SystemExit(f"The answers to query {number} differ.")
                times.setdefault(number, []).append((our_time, its_time))
    medians = {
        number: [median(side) for side in zip(*rounds[1:], strict=True)] for number, rounds in times.items()
    }
    totals = [sum(side) for side in zip(*medians.values(), strict=True)]
    heading("query", "through the API", "bare Spark", "ratio")
    for name, (our_time, its_time) in (*medians.items(), ("all", totals)):
        row(name, duration(our_time), duration(its_time), f"{our_time / its_time:.2f}×")


def _values(rows: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*(column.to_pylist() for column in rows.columns), strict=True))
