"""`TB/plan` over HTTP, beside PyIceberg's `plan_files` on the same table."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import orjson

from benchmarks.released import RELEASE, released_server
from benchmarks.report import duration, heading, row, timed
from benchmarks.synthetic_table import ROWS_PER_FILE, write_table
from tests.support.servers import Server

_WARM_RUNS = 21
_COLD_RUNS = 3
_COLD_BUDGET_SECONDS = 45
_ONE_ID = 54_321 * ROWS_PER_FILE + 7
_FILTERS = {
    "31 of 365 days": (
        {"ts": {"$gte": "2025-03-01", "$lt": "2025-04-01"}},
        "ts >= '2025-03-01T00:00:00+00:00' AND ts < '2025-04-01T00:00:00+00:00'",
    ),
    "one id": ({"id": _ONE_ID}, f"id = {_ONE_ID}"),
}


@dataclass(frozen=True)
class _Measured:
    cold: float
    warm: float
    paths: set[str]
    added_memory_mb: float


def compare(folder: Path) -> None:
    heading("filter", "files", "`plan_files`", "cold", "cold ÷ `plan_files`", "warm", "`plan_files` ÷ warm")
    with _served(folder, 100_000) as (server, table):
        for label, (document, expression) in _FILTERS.items():
            ours = _measure(server, table, document)
            theirs, paths = min(_plan_files(table, expression) for _ in range(2))
            if paths != ours.paths:
                raise SystemExit(f"The two planners chose different files for {label}.")
            cold = f"{ours.cold / theirs:.2f}×"
            warm = f"{theirs / ours.warm:.0f}×"
            row(
                label,
                f"{len(paths):,}",
                duration(theirs),
                duration(ours.cold),
                cold,
                duration(ours.warm),
                warm,
            )
        _beside_release(folder / "released", (server, table))


def _beside_release(folder: Path, today: tuple[Any, Any]) -> None:
    """Each new process of either side makes one plan, and the sides take turns."""
    print()
    heading("a cold plan", "today", RELEASE, "times as fast")
    with _served(folder, 100_000, released_server) as released:
        for label, (document, _) in _FILTERS.items():
            rounds = [
                [_cold_plan(*side, document)[0] for side in (today, released)] for _ in range(_COLD_RUNS)
            ]
            now, then = map(median, zip(*rounds, strict=True))
            row(label, duration(now), duration(then), f"{then / now:.1f}×")


def scale(folder: Path) -> None:
    heading("files", "filter", "cold", "warm", "memory added to the API")
    for files in (100_000, 1_000_000):
        with _served(folder / str(files), files) as (server, table):
            for label, (document, _) in _FILTERS.items():
                ours = _measure(server, table, document)
                row(
                    f"{files:,}",
                    label,
                    duration(ours.cold),
                    duration(ours.warm),
                    f"{ours.added_memory_mb:.0f} MB",
                )


@contextmanager
def _served(folder: Path, files: int, start: Callable[..., Server] = Server) -> Iterator[tuple[Any, Any]]:
    metadata_file = write_table(folder / "lake" / "table", files)
    server = start(folder, {}, ["--no-worker", "--workers", "1"])
    try:
        tenant = server.operator.new_tenant(allowed_locations=[str(folder / "lake")])
        tenant.post("namespaces/db/register", {"name": "large", "location": str(metadata_file)})
        yield server, tenant.table("large")
    finally:
        server.stop()


def _plan(table: Any, document: object) -> bytes:
    return table.send("POST", "plan", json={"filter": document}).content


def _cold_plan(server: Any, table: Any, document: object) -> tuple[float, float]:
    """Return the time of a new process's first plan, to the last byte of the answer, and the megabytes that it adds."""
    server.stop()
    server.start()
    process = server.descendants()[-1]
    before = process.memory_info().rss
    seconds, _ = timed(lambda: _plan(table, document))
    return seconds, (process.memory_info().rss - before) / 1e6


def _measure(server: Any, table: Any, document: object) -> _Measured:
    cold: list[float] = []
    while len(cold) < _COLD_RUNS and sum(cold) < _COLD_BUDGET_SECONDS:
        seconds, added_mb = _cold_plan(server, table, document)
        cold.append(seconds)
    warm = [timed(lambda: _plan(table, document))[0] for _ in range(_WARM_RUNS)]
    paths = {file["path"] for file in orjson.loads(_plan(table, document))["files"]}
    return _Measured(median(cold), median(warm), paths, added_mb)


def _plan_files(table: Any, expression: str) -> tuple[float, set[str]]:
    scan = table.tenant.pyiceberg().load_table("db.large").scan(row_filter=expression)
    return timed(lambda: {task.file.file_path for task in scan.plan_files()})
