"""Small queries beside release 0.1 and DuckDB, and TPC-H beside a bare Spark."""

import io
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import count, islice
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
_TURNS = 7
_ASKED = 12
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


def _times(ask: Ask, bounds: Iterable[int], orders: pa.Table) -> list[float]:
    seconds = []
    for least in bounds:
        taken, answer = timed(partial(ask, least))
        if answer != _expected(orders, least):
            raise SystemExit("An answer is wrong.")
        seconds.append(taken)
    return seconds


def _asks(tenant: Client, way: Callable[[Client], Ask]) -> list[Ask]:
    clients = [Client(tenant.url, tenant.token, tenant.base) for _ in range(_CLIENTS)]
    for client in clients:
        client.reuses_results = True
    return [way(client) for client in clients]


def _rate(asks: Sequence[Ask], bounds: Iterator[int], each: int) -> float:
    def client(ask: Ask) -> None:
        for _ in range(each):
            ask(next(bounds))

    return each * len(asks) / timed(lambda: in_parallel(client, asks, len(asks)))[0]


def _turn(asks: Sequence[Ask], bounds: Iterator[int], orders: pa.Table) -> tuple[float, float, float]:
    """Return the time of a new query, the rate of new ones from several clients, and the time of an old one."""
    new = median(_times(asks[0], islice(bounds, _ASKED), orders))
    return new, _rate(asks, bounds, _ASKED // 2), median(_times(asks[0], [0] * _ASKED, orders))


def small(folder: Path) -> None:
    orders = _orders()
    # Each new query has a bound of its own.
    bounds = count(1)
    with ExitStack() as stack:
        released = released_server(folder / "released")
        stack.callback(released.stop)
        today = Server(folder)
        stack.callback(today.stop)
        old, new = (server.operator.new_tenant() for server in (released, today))
        for tenant in (old, new):
            tenant.table("orders").post("rows?create=true", data=_parquet(orders), headers=_PARQUET)
        ways = {
            f"`TB/query` of {RELEASE}": _asks(old, _structured),
            "`TB/query`": _asks(new, _structured),
            "`T/sql`": _asks(new, _in_sql),
        }
        for asks in ways.values():
            _rate(asks, bounds, _WARM_UP // _CLIENTS)
        turns = [[_turn(asks, bounds, orders) for asks in ways.values()] for _ in range(_TURNS)]
        duck = attach_duckdb(new).connection

        def attached(least: int) -> Any:
            return duck.execute(_SQL.format(least)).to_arrow_table().to_pylist()

        in_duckdb = median(_times(attached, islice(bounds, _ASKED * _TURNS), orders))
    figures = [[median(one) for one in zip(*way, strict=True)] for way in zip(*turns, strict=True)]
    heading(
        "way",
        "a new query",
        "ratio",
        f"a second, from {_CLIENTS} clients",
        "ratio",
        "the same again",
        "ratio",
    )
    old_first, old_rate, old_again = figures[0]
    for way, (first, rate, again) in zip(ways, figures, strict=True):
        ratios = [f"{one:.2f}×" for one in (old_first / first, rate / old_rate, old_again / again)]
        row(way, duration(first), ratios[0], f"{rate:.1f}", ratios[1], duration(again), ratios[2])
    row("an attached DuckDB", duration(in_duckdb), f"{old_first / in_duckdb:.0f}×", "", "", "", "")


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

        def its(text: str) -> list[tuple[Any, ...]]:
            return _values(bare.sql(text).toArrow())

        times: dict[int, list[tuple[float, float]]] = {}
        # The first round warms both.
        for _ in range(1 + _TPC_ROUNDS):
            for number, text in tpc.queries("tpch").items():
                our_time, our_rows = timed(partial(ours, text))
                its_time, its_rows = timed(partial(its, text))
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
