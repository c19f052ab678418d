"""Change capture from the first send to a queryable table, beside a bare Spark MERGE and PyIceberg."""

import statistics
import time
from collections.abc import Sequence
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyiceberg.expressions import In

from benchmarks.capture_events import ROW, changes, latest, messages, row_for, summary
from benchmarks.report import duration, heading, row, timed
from catalog_store.settings import Settings
from engine.spark.jars import ensure_jars
from engine.spark.session import Spark
from tests.capture.senders import Socket
from tests.support.servers import Server

_WARM_UP_GROUPS = 4
_PYICEBERG_SECONDS = 30
_TOTALS = {"rows": {"$count": "*"}, "visits": {"$sum": "visits"}}
_COLUMNS = {"id": "int64!", "name": "string", "email": "string", "balance": "float64"} | {
    "visits": "int64",
    "active": "boolean",
}


def throughput(folder: Path, events: int = 1_000_000) -> None:
    stream = changes(events)
    # Both Sparks first run the same few merges, into a table of their own.
    warm_up = _cut(stream, range(0, events // 10 + 1, events // 10 // _WARM_UP_GROUPS))
    server = Server(folder)
    try:
        tenant = server.operator.new_tenant()
        for group in warm_up:
            _send(tenant, messages(group))
            tenant.post("/flush")
        tenant, prepared = server.operator.new_tenant(), messages(stream)
        sending, latencies = timed(lambda: _send(tenant, prepared))
        flushing, flushed = timed(lambda: tenant.post("/flush"))
        table = tenant.table("t")
        assert flushed["success"] and tuple(table.query(aggregate=_TOTALS)["rows"][0].values()) == summary(
            stream
        )
        groups = _cut(stream, [0, *_flush_ends(table)[:-1], events])
        their_events, their_seconds = _with_pyiceberg(server.operator.new_tenant(), groups)
    finally:
        server.stop()
    ours = events / (sending + flushing)
    bare = events / _with_bare_spark(folder, warm_up, groups, summary(stream))

    heading("way", "events", "events a second", "Lakeward's rate over it")
    for name, count, rate in (
        (f"Lakeward, over one socket, in {len(groups)} flushes", events, ours),
        ("a warm Spark MERGE of the same flushes, from Parquet", events, bare),
        ("PyIceberg's upsert and delete of the same flushes", their_events, their_events / their_seconds),
    ):
        row(name, f"{count:,}", f"{rate:,.0f}", f"{ours / rate:.2f}")
    p99 = statistics.quantiles(latencies, n=100)[-1]
    print(
        f"\nAcknowledged {events / sum(latencies):,.0f} events a second while the buffer had room, in batches of "
        f"1,000: median {duration(statistics.median(latencies))}, p99 {duration(p99)}."
    )


def scattered(folder: Path, rows: int = 10_000_000, updates: int = 10_000) -> None:
    random = Random(0)
    server = Server(folder)
    try:
        table = server.operator.new_tenant().new_table(_COLUMNS, "t", primary_key=["id"])
        sample = pa.Table.from_pylist([row_for(random, key) for key in range(rows // 10)], ROW)
        for start in range(0, rows, len(sample)):
            pq.write_table(sample.set_column(0, "id", pc.add(sample["id"], start)), upload := BytesIO())
            table.post(
                "rows", data=upload.getvalue(), headers={"Content-Type": "application/vnd.apache.parquet"}
            )
        heading("flush", "rows", "updates", "first send to queryable", "bytes written", "share of the table")
        for turn, name in enumerate(("first", "second", "third")):
            size = table.get()["size_bytes"]
            marker = {"name": name, "operation": "UPDATE"}
            keys = enumerate(random.sample(range(rows), updates), start=turn * updates)
            sent = messages(
                pa.Table.from_pylist([row_for(random, k) | marker | {"sequence": n} for n, k in keys])
            )
            started = time.perf_counter()
            _send(table.tenant, sent)
            written = table.tenant.post("/flush")["bytesWritten"]
            seconds = time.perf_counter() - started
            assert (table.count({"name": name}), table.count()) == (updates, rows)
            row(name, f"{rows:,}", f"{updates:,}", duration(seconds), f"{written:,}", f"{written / size:.2%}")
    finally:
        server.stop()


def _cut(stream: pa.Table, bounds: Sequence[int]) -> list[pa.Table]:
    return [stream.slice(start, end - start) for start, end in pairwise(bounds)]


def _send(tenant: Any, prepared: Sequence[str]) -> list[float]:
    """How long each acknowledgement took."""
    latencies = []
    with Socket(tenant) as socket:
        for message in prepared:
            while (answered := timed(lambda: socket.ask(message)))[1]["type"] != "ack":  # noqa: B023
                assert answered[1]["reason"] == "buffer_full", answered
                time.sleep(answered[1]["retryDelayMs"] / 1000)
            latencies.append(answered[0])
    return latencies


def _flush_ends(table: Any) -> list[int]:
    highest = {"last": {"$max": "_sequence"}}
    snapshots = (snapshot["snapshot_id"] for snapshot in table.snapshots())
    return sorted(
        table.query(aggregate=highest, snapshot_id=each)["rows"][0]["last"] + 1 for each in snapshots
    )


def _with_pyiceberg(tenant: Any, groups: Sequence[pa.Table]) -> tuple[int, float]:
    """The events and seconds of as many groups as begin in time. Each is cut down to its keys' last events for free."""
    table = tenant.pyiceberg().create_table("db.t", ROW)
    done = list[pa.Table]()
    seconds = 0.0
    for group in groups:
        last = latest(group)
        is_delete = pc.field("operation") == "DELETE"
        upserts = last.filter(~is_delete).select(ROW.names)
        deleted = last.filter(is_delete)["id"].to_pylist()
        started = time.perf_counter()
        table.upsert(upserts, join_cols=["id"])
        table.delete(In("id", deleted))  # type: ignore[call-arg, arg-type]
        done.append(group)
        if (seconds := seconds + time.perf_counter() - started) > _PYICEBERG_SECONDS:
            break
    visits = table.scan().to_arrow()["visits"]
    assert (len(visits), pc.sum(visits).as_py()) == summary(pa.concat_tables(done))
    return sum(map(len, done)), seconds


def _with_bare_spark(
    folder: Path, warm_up: Sequence[pa.Table], groups: Sequence[pa.Table], expected: tuple[int, int]
) -> float:
    """The seconds that the worker's Spark takes with no server, into a merge-on-read table keyed by `id`."""
    spark = Spark(Settings(), ensure_jars(Settings()), folder / "scratch")
    session = spark.root
    session.conf.set("spark.sql.catalog.bare", "org.apache.iceberg.spark.SparkCatalog")
    session.conf.set("spark.sql.catalog.bare.type", "hadoop")
    session.conf.set("spark.sql.catalog.bare.warehouse", str(folder / "bare"))

    def merge_all(name: str, some: Sequence[pa.Table]) -> float:
        files = [folder / f"{name}{number}.parquet" for number in range(len(some))]
        for group, file in zip(some, files, strict=True):
            pq.write_table(group, file)
        session.sql(
            f"CREATE TABLE bare.db.{name} (id BIGINT, name STRING, email STRING, balance DOUBLE, visits BIGINT, "
            "active BOOLEAN) TBLPROPERTIES ('write.merge.mode' = 'merge-on-read')"
        )
        started = time.perf_counter()
        for file in files:
            session.read.parquet(str(file)).createOrReplaceTempView("events")
            session.sql(
                f"MERGE INTO bare.db.{name} t USING (SELECT * FROM (SELECT *, row_number() OVER "
                "(PARTITION BY id ORDER BY sequence DESC) AS age FROM events) WHERE age = 1) s ON t.id = s.id "
                "WHEN MATCHED AND s.operation = 'DELETE' THEN DELETE WHEN MATCHED THEN UPDATE SET * "
                "WHEN NOT MATCHED AND s.operation != 'DELETE' THEN INSERT *"
            )
        return time.perf_counter() - started

    try:
        merge_all("warm", warm_up)
        seconds = merge_all("t", groups)
        assert tuple(session.sql("SELECT count(*), sum(visits) FROM bare.db.t").collect()[0]) == expected
    finally:
        session.stop()
    return seconds
