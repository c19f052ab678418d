"""Single-row appends over HTTP from many clients, beside release 0.1."""

import statistics
from pathlib import Path

from benchmarks.released import RELEASE, released_server
from benchmarks.report import duration, heading, row, timed
from benchmarks.small_tables.mirrors import in_parallel
from tests.support.client import Table
from tests.support.servers import Server

_APPENDS = 200
_CLIENTS = 16
_TABLES = 50
# The first warms the worker.
_ROUNDS = 3


def run(folder: Path) -> None:
    ours = _seconds(Server(folder))
    released = _seconds(released_server(folder / "released"))
    heading("way", f"{_APPENDS} appends", "a second", "Lakeward's rate over it")
    row("Lakeward", duration(ours), f"{_APPENDS / ours:.1f}", "")
    row(RELEASE, duration(released), f"{_APPENDS / released:.1f}", f"{released / ours:.1f}")


def _seconds(server: Server) -> float:
    try:
        tenant = server.operator.new_tenant()
        names = [tenant.new_table({"id": "int64", "name": "string"}).name for _ in range(_TABLES)]

        def client(first: int) -> None:
            own = Table(tenant, names[0], "db")
            for number in range(first, _APPENDS, _CLIENTS):
                path = f"{tenant.base}/namespaces/db/tables/{names[number % _TABLES]}/rows"
                assert own.post(path, [{"id": number, "name": f"row {number}"}])["rows_written"] == 1

        rounds = [timed(lambda: in_parallel(client, range(_CLIENTS), _CLIENTS))[0] for _ in range(_ROUNDS)]
        for place, name in enumerate(names[:5]):
            assert tenant.table(name).ids() == sorted(list(range(place, _APPENDS, _TABLES)) * _ROUNDS)
        return statistics.mean(rounds[1:])
    finally:
        server.stop()
