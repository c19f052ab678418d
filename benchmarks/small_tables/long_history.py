"""Flushes to tables of 5,000 snapshots, beside those to tables of 50."""

import statistics
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Any

import orjson

from benchmarks.report import duration, heading, row, timed
from benchmarks.small_tables.mirrors import AT_ONCE, Mirrors
from catalog_store.model.clock import MINUTE_MS
from catalog_store.model.location import Location
from catalog_store.storage.local import local_path
from tests.support.client import Table
from tests.support.servers import Server

_SNAPSHOTS = (50, 5_000)
# More than the worker's cache holds at the larger size.
_TABLES = 100
_ROUNDS = 3
_SINGLE_FLUSHES = 15


def run(folder: Path) -> None:
    server = Server(folder, AT_ONCE)
    try:
        many = [_with_history(Mirrors(server, _TABLES, f"many{count}-"), count) for count in _SNAPSHOTS]
        single = [_with_history(Mirrors(server, 1, f"single{count}-"), count) for count in _SNAPSHOTS]
        alone = [[_one_flush(mirrors) for mirrors in single] for _ in range(_SINGLE_FLUSHES)]
        # Less the second for which the first changes wait.
        together = [[(mirrors.timed_round() - 1) / _TABLES for mirrors in many] for _ in range(_ROUNDS)]
        for mirrors in (*many, *single):
            mirrors.check()
    finally:
        server.stop()
    heading("flush", *(f"at {count:,} snapshots" for count in _SNAPSHOTS), "ratio")
    for name, times in (("of one table, on request", alone), (f"for each of {_TABLES} tables", together)):
        short, long = map(statistics.median, zip(*times, strict=True))
        row(name, duration(short), duration(long), f"{long / short:.2f}")


def _one_flush(mirrors: Mirrors) -> float:
    tenant = mirrors.table(mirrors.names[0]).tenant
    mirrors.send_round()
    return timed(lambda: tenant.post(f"/flush?tenant={tenant.name}"))[0]


def _with_history(mirrors: Mirrors, count: int) -> Mirrors:
    for _ in range(2):
        mirrors.timed_round()
    for name in mirrors.names:
        _lengthen(mirrors.table(name), count)
    return mirrors


def _lengthen(table: Table, count: int) -> None:
    """Put copies of the last flush's snapshot before it, a minute apart, with ids, paths and totals of their own."""
    random = Random(0)
    metadata = table.v1.get()["metadata"]
    head = metadata["snapshots"][-1]
    snapshots: list[dict[str, Any]] = []
    for age in range(count - 1, 0, -1):
        counts = {key: str(random.randrange(10 ** len(text))) for key, text in head["summary"].items()}
        copy = {
            "snapshot-id": random.getrandbits(63),
            "timestamp-ms": head["timestamp-ms"] - age * MINUTE_MS,
            "manifest-list": f"{metadata['location']}/metadata/{random.getrandbits(144):036x}-snap.avro",
            "summary": counts | {"operation": "overwrite"},
        }
        snapshots.append(head | copy)
    snapshots.append(head)
    for number, (parent, child) in enumerate(pairwise(snapshots), start=1):
        parent["sequence-number"] = number
        child |= {"parent-snapshot-id": parent["snapshot-id"], "sequence-number": number + 1}
    log = [{key: snapshot[key] for key in ("snapshot-id", "timestamp-ms")} for snapshot in snapshots]
    metadata |= {"snapshots": snapshots, "snapshot-log": log, "last-sequence-number": count}
    path = f"{metadata['location']}/metadata/long.metadata.json"
    local_path(Location.parse(path)).write_bytes(orjson.dumps(metadata))
    table.tenant.v1.post(
        "namespaces/db/register", {"name": "t", "metadata-location": path, "overwrite": True}
    )
