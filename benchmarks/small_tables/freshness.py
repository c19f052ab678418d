"""How many small mirrors a worker keeps fresh, beside release 0.1 and PyIceberg."""

import statistics
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

import psutil
import pyarrow as pa
from pyiceberg.expressions import In

from benchmarks.capture_events import ROW
from benchmarks.released import RELEASE, released_server
from benchmarks.report import duration, heading, row, timed
from benchmarks.small_tables.mirrors import AT_ONCE, History, Mirrors
from catalog_store.model.limits import MIB
from tests.capture.senders import metrics
from tests.support.servers import Server
from tests.support.services import Minio, Postgres

_TENANTS = 1_000
# The others take a table at a time, so fewer give their rate. With all, they would run for half an hour.
_PEER_TENANTS = 40
_ROUNDS = 3
# Filling 10,000 mirrors with 5,000 rows each would take half an hour.
_SCALE_ROWS = 200
_LAG = "commit_lag_seconds"


def on_local_files(folder: Path) -> None:
    _compare(folder, dict)


def in_a_bucket(folder: Path) -> None:
    with ExitStack() as stack:
        postgres = Postgres()
        stack.callback(postgres.remove)
        minio = Minio()
        stack.callback(minio.remove)
        _compare(folder, lambda: minio.new_warehouse() | {"LAKEWARD_DATABASE_URL": postgres.new_database()})


def _compare(folder: Path, new_stack: Callable[[], Mapping[str, str]]) -> None:
    with ExitStack() as stack:
        server = Server(folder, {**AT_ONCE, **new_stack()})
        stack.callback(server.stop)
        ours = _rate(Mirrors(server, _TENANTS))
        pyiceberg = _with_pyiceberg(server)
    with ExitStack() as stack:
        server = released_server(folder / "released", {**AT_ONCE, **new_stack()})
        stack.callback(server.stop)
        released = _rate(Mirrors(server, _PEER_TENANTS))
    heading("way", "tenants", "tables a second", "Lakeward's rate over it")
    row("Lakeward", f"{_TENANTS:,}", f"{ours:.1f}", "")
    row(RELEASE, _PEER_TENANTS, f"{released:.1f}", f"{ours / released:.1f}")
    row(
        "a loop of PyIceberg's upsert and delete",
        _PEER_TENANTS,
        f"{pyiceberg:.1f}",
        f"{ours / pyiceberg:.1f}",
    )


def _rate(mirrors: Mirrors) -> float:
    seconds = statistics.median(mirrors.timed_round() for _ in range(_ROUNDS))
    mirrors.check()
    return len(mirrors.names) / seconds


def _with_pyiceberg(server: Server) -> float:
    history = History()
    tables = [
        server.operator.new_tenant().pyiceberg().create_table("db.t", ROW) for _ in range(_PEER_TENANTS)
    ]
    rows = pa.Table.from_pylist(list(history.rows.values()), ROW)
    for table in tables:
        table.append(rows)
    _, upserts, deleted = history.advance()
    changed = pa.Table.from_pylist(upserts, ROW)
    started = time.perf_counter()
    for table in tables:
        table.upsert(changed, join_cols=["id"])
        table.delete(In("id", deleted))  # type: ignore[call-arg, arg-type]
    seconds = time.perf_counter() - started
    assert {r["id"]: r for r in tables[0].scan().to_arrow().to_pylist()} == history.rows
    return len(tables) / seconds


def steady(folder: Path, minutes: int = 20) -> None:
    """All tenants send at the top of each minute, to a server on its default settings."""
    server = Server(folder)
    try:
        mirrors = Mirrors(server, _TENANTS)
        before = metrics(server)
        heading("minutes", "longest wait of a buffered event", "tables due for maintenance, at most")
        started = time.monotonic()
        waits = list[float]()
        due = list[float]()
        for minute in range(1, minutes + 1):
            mirrors.send_round()
            while time.monotonic() < started + 60 * minute:
                found = metrics(server, "lakeward_")
                waits.append(found["capture_lag_seconds"])
                due.append(found["maintenance_tables_due"])
                time.sleep(1)
            if minute % 4 == 0:
                row(f"{minute - 3} to {minute}", duration(max(waits)), f"{max(due):.0f}")
                waits.clear()
                due.clear()
        mirrors.wait_until_flushed()
        counts = {name: value - before[name] for name, value in metrics(server).items()}
        mirrors.check()
        sample = [mirrors.table(name).snapshots() for name in mirrors.names[::20]]
    finally:
        server.stop()
    events = counts[f"{_LAG}_count"]
    buckets = {
        name.split('"')[1]: count for name, count in counts.items() if name.startswith(f"{_LAG}_bucket")
    }
    p99 = next(bound for bound, count in buckets.items() if count >= 0.99 * events)
    compactions = statistics.mean(sum(s["operation"] == "replace" for s in table) for table in sample)
    mean = counts[f"{_LAG}_sum"] / events
    print(
        f"\n{events:,.0f} events in {counts['flushes_total']:,.0f} flushes waited {mean:.1f} s "
        f"on average, 99% of them at most {p99} s, and {buckets['90.0'] / events:.2%} at most 90 s. "
        f"A table was compacted {compactions:.1f} times."
    )


def scale(folder: Path, counts: tuple[int, int] = (_TENANTS, 10 * _TENANTS)) -> None:
    """One server grows from the first count of tenants to the second, and all of them change."""
    server = Server(folder, AT_ONCE)
    try:
        heading("tenants", "time for each table", "the worker's memory")
        groups: list[Mirrors] = []
        figures = []
        for count in counts:
            added = count - sum(len(group.names) for group in groups)
            groups.append(Mirrors(server, added, f"of{count}-", _SCALE_ROWS))
            seconds, _ = timed(lambda: _round_of_all(groups))
            figures.append((seconds / count, _worker_memory(server)))
            row(f"{count:,}", duration(figures[-1][0]), f"{figures[-1][1] // MIB:,} MiB")
        row("ratio", *(f"{large / small:.2f}" for small, large in zip(*figures, strict=True)))
        for group in groups:
            group.check()
    finally:
        server.stop()


def _round_of_all(groups: list[Mirrors]) -> None:
    for group in groups:
        group.send_round()
    groups[0].wait_until_flushed()


def _worker_memory(server: Server) -> int:
    """Return the resident memory of the Spark worker, its JVM, the JVM's Pythons and the housekeeper."""
    [worker] = server.descendants("worker_process")
    processes: list[psutil.Process] = [worker, *worker.children(True), *server.descendants("housekeeper")]
    return sum(process.memory_info().rss for process in processes)
