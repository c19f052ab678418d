"""An aggregate across tenants, beside the same one on a single table that holds their rows in as many files."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyiceberg.catalog.rest import RestCatalog

from benchmarks.report import duration, heading, row, timed
from tests.support.servers import Server
from tests.support.services import Minio

_ROWS_PER_TENANT = 2000
_KINDS = 5
_USERS = 300
_BACKLOG = 40
_QUERY = {
    "group_by": ["kind"],
    "aggregate": {"n": {"$count": "*"}, "mean": {"$avg": "amount"}, "users": {"$count_distinct": "user"}},
    "sort": ["kind"],
}


def run(
    folder: Path,
    sizes: Sequence[int] = (50, 500),
    runs: int = 5,
    environment: Mapping[str, str] | None = None,
) -> None:
    with ExitStack() as stack:
        server = Server(folder, environment)
        stack.callback(server.stop)
        names = [f"t{number:05}" for number in range(max(sizes))]
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda n: _fill(server, names[n], _rows(n)), range(len(names))))
        for size in sizes:
            _fill(server, f"one-{size}", pa.concat_tables(map(_rows, range(size))), partition_by=["owner"])

        heading("tenants", "across tenants, first", "across tenants", "one table", "ratio")
        medians = []
        for size in sizes:
            request = {"namespace": "db", "table": "events", "tenants": names[:size], **_QUERY}
            across = partial(_ask, server, "/api/v1/query", request, size)
            alone = partial(
                _ask, server, f"/api/v1/tenants/one-{size}/namespaces/db/tables/events/query", _QUERY, size
            )
            # The single table goes first, so that the first time across tenants is of cold caches, not a cold JVM.
            expected = alone()
            first = _seconds(across, expected)
            pairs = [(_seconds(across, expected), _seconds(alone, expected)) for _ in range(runs)]
            many, one = map(statistics.median, zip(*pairs, strict=True))
            medians.append(many)
            row(size, duration(first), duration(many), duration(one), f"{many / one:.1f}x")
        print(
            f"\n{sizes[-1] / sizes[0]:g} times the tenants took {medians[-1] / medians[0]:.1f} times as long."
        )
        _beside_a_tenant(server, names[0], request, runs)


def run_in_bucket(folder: Path, sizes: Sequence[int] = (50, 500), runs: int = 5) -> None:
    """Here each tenant's file is read with keys of its own."""
    with ExitStack() as stack:
        minio = Minio()
        stack.callback(minio.remove)
        run(folder, sizes, runs, minio.new_warehouse())


def _beside_a_tenant(server: Server, tenant: str, request: Mapping[str, Any], runs: int) -> None:
    own = partial(_ask, server, f"/api/v1/tenants/{tenant}/namespaces/db/tables/events/query", _QUERY, 1)
    expected = own()
    idle = statistics.median(_seconds(own, expected) for _ in range(runs))
    jobs = [server.operator.post("/api/v1/query?wait=0", request, expect=202) for _ in range(_BACKLOG)]
    busy = statistics.median(_seconds(own, expected) for _ in range(runs))
    waiting = sum(server.operator.get(f"/api/v1/jobs/{job['id']}")["state"] == "queued" for job in jobs)
    print(
        f"A tenant's own query took {duration(idle)}, and {duration(busy)} ({busy / idle:.1f} times) "
        f"behind {_BACKLOG} queries across tenants, of which {waiting} had not begun when it was done."
    )


def _rows(tenant: int) -> pa.Table:
    numbers = range(tenant * _ROWS_PER_TENANT, (tenant + 1) * _ROWS_PER_TENANT)
    return pa.table(
        {
            "owner": [tenant] * _ROWS_PER_TENANT,
            "kind": [n % _KINDS for n in numbers],
            "user": [n // _KINDS % _USERS for n in numbers],
            "amount": numbers,
        }
    )


def _fill(server: Server, name: str, rows: pa.Table, partition_by: Sequence[str] = ()) -> None:
    """With PyIceberg, since a Spark job for each tenant would take longer than all the rest."""
    tenant = server.operator.new_tenant(name)
    tenant.new_table(dict.fromkeys(rows.column_names, "int64"), "events", partition_by=partition_by)
    RestCatalog(name, uri=server.url, warehouse=name, token=tenant.token).load_table("db.events").append(rows)


def _ask(server: Server, path: str, request: Mapping[str, Any], size: int) -> Any:
    result = server.operator.post(f"{path}?wait=600", request)
    counts = [(group["n"], group["users"]) for group in result["rows"]]
    assert counts == [(size * _ROWS_PER_TENANT // _KINDS, _USERS)] * _KINDS, counts
    assert result["stats"]["files_scanned"] == size, result["stats"]
    return result["rows"]


def _seconds(ask: Callable[[], Any], expected: Any) -> float:
    seconds, rows = timed(ask)
    assert rows == expected, (rows, expected)
    return seconds
