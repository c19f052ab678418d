"""Tenants that each have a mirror of 5,000 rows, and rounds of 20 changes to every one."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from random import Random
from threading import local
from typing import Any, TypeVar

import orjson

from benchmarks.capture_events import row_for
from tests.capture.senders import batch, event, metrics, without_own
from tests.support.client import Client, Table, Tenant
from tests.support.servers import ADMIN_TOKEN, Server

T = TypeVar("T")
Row = dict[str, Any]

ROWS = 5_000
# Each table is flushed a second after its changes, and nothing else runs.
AT_ONCE = {"LAKEWARD_CAPTURE_FLUSH_SECONDS": "1", "LAKEWARD_MAINTENANCE_JOBS": "0"}
_INSERTS, _UPDATES, _DELETES = 5, 13, 2
_SENDERS = 4
_CHECKED_TENANTS = 10


class History:
    """One seeded history, of which every tenant gets a copy."""

    def __init__(self, rows: int = ROWS) -> None:
        self._random = Random(0)
        self.rows = {key: row_for(self._random, key) for key in range(rows)}
        self._sequence = self._next_key = rows
        inserts = [event(key, "INSERT", str(key), row) for key, row in self.rows.items()]
        self.first_batch = orjson.dumps(batch(0, *inserts))

    def advance(self) -> tuple[bytes, list[Row], list[int]]:
        """Return the next batch, the rows that it inserts or updates, and the keys that it deletes."""
        touched = self._random.sample(sorted(self.rows), _UPDATES + _DELETES)
        deleted = touched[_UPDATES:]
        added = range(self._next_key, self._next_key + _INSERTS)
        self._next_key += _INSERTS
        upserts = [row_for(self._random, key) for key in (*touched[:_UPDATES], *added)]
        changes = [("UPDATE" if row["id"] in self.rows else "INSERT", row["id"], row) for row in upserts]
        self.rows |= {row["id"]: row for row in upserts}
        for key in deleted:
            del self.rows[key]
        events = [
            event(self._sequence + place, operation, str(key), row)
            for place, (operation, key, row) in enumerate([*changes, *(("DELETE", k, None) for k in deleted)])
        ]
        self._sequence += len(events)
        return orjson.dumps(batch(self._sequence, *events)), upserts, deleted


class Mirrors:
    """All calls are the operator's, on a few connections."""

    def __init__(self, server: Server, count: int, prefix: str = "t", rows: int = ROWS) -> None:
        self.server = server
        self.history = History(rows)
        self.names = [f"{prefix}{number}" for number in range(count)]
        self._connections = local()
        self._each(self._seed)
        self.wait_until_flushed()

    def send_round(self) -> None:
        body, _, _ = self.history.advance()
        self._each(lambda name: self._send(name, body))

    def timed_round(self) -> float:
        """Return the seconds from the first send until the last table can be queried."""
        started = time.perf_counter()
        self.send_round()
        self.wait_until_flushed()
        return time.perf_counter() - started

    def wait_until_flushed(self) -> None:
        while backlog := metrics(self.server)["backlog_events"]:
            time.sleep(0.05 if backlog < 500 else 0.5)

    def table(self, name: str) -> Table:
        return Tenant(self.server.url, name, {"client_id": "", "client_secret": ADMIN_TOKEN}).table("t")

    def check(self) -> None:
        """Compare some of the tables with the history, whole."""
        assert not metrics(self.server)["dead_letters"]
        expected = [self.history.rows[key] for key in sorted(self.history.rows)]
        for name in self.names[:: max(1, len(self.names) // _CHECKED_TENANTS)]:
            assert without_own(self.table(name).rows(limit=2 * ROWS)) == expected, name

    def _seed(self, name: str) -> None:
        self._client().put(f"/api/v1/tenants/{name}", {})
        self._send(name, self.history.first_batch)

    def _send(self, name: str, body: bytes) -> None:
        self._client().post(f"/api/v1/tenants/{name}/cdc", data=body, params={"namespace": "db"})

    def _client(self) -> Client:
        if not hasattr(self._connections, "client"):
            self._connections.client = Client(self.server.url, ADMIN_TOKEN)
        return self._connections.client

    def _each(self, call: Callable[[str], None]) -> None:
        in_parallel(call, self.names, _SENDERS)


def in_parallel(call: Callable[[T], Any], items: Iterable[T], threads: int) -> Sequence[Any]:
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(call, items))
