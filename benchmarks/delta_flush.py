"""Small flushes into Delta tables, on today's server and on release 0.1, with Spark's default settings."""

import statistics
from contextlib import ExitStack
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.capture_events import row_for
from benchmarks.released import RELEASE, released_server
from benchmarks.report import duration, heading, row, timed
from tests.capture.senders import Sender, event
from tests.support.quick_spark import DEFAULT_SPARK
from tests.support.servers import Server

_ROWS = 5_000
_BATCH_EVENTS = 1_000
# Of each flush.
_OPERATIONS = ("INSERT",) * 8 + ("UPDATE",) * 9 + ("DELETE",) * 3
_WARM_UP_FLUSHES = 4
_FLUSHES = 9


class _Stream:
    """One table's seeded changes, and the rows that they must leave."""

    def __init__(self, server: Server, mode: str) -> None:
        self._tenant = server.operator.new_tenant()
        self._sender = Sender(self._tenant, format="delta", mode=mode)
        self._mode = mode
        self._random = Random(0)
        self._sequence = 0
        self._rows: dict[int, dict[str, Any]] = {}
        for _ in range(_ROWS // _BATCH_EVENTS):
            self._sender.send(*(self._change("INSERT") for _ in range(_BATCH_EVENTS)))
        self._sender.flush()

    def flush(self) -> float:
        """Send a few changes, and return the seconds that their flush takes."""
        self._sender.send(*map(self._change, _OPERATIONS))
        return timed(self._sender.flush)[0]

    def check(self) -> None:
        table = self._tenant.table("t")
        assert table.get()["format"] == "delta"
        if self._mode == "log":
            found = table.query(select=["_sequence"], limit=2 * _ROWS)["rows"]
            assert sorted(each["_sequence"] for each in found) == list(range(1, self._sequence + 1))
        else:
            expected = list(self._rows.values())
            found = table.query(select=list(expected[0]), limit=2 * _ROWS)["rows"]
            assert sorted(found, key=lambda each: each["id"]) == expected

    def _change(self, operation: str) -> Any:
        self._sequence += 1
        key = self._sequence if operation == "INSERT" else self._random.choice(list(self._rows))
        if operation == "DELETE":
            del self._rows[key]
        else:
            self._rows[key] = row_for(self._random, key)
        return event(self._sequence, operation, str(key), self._rows.get(key))


def run(folder: Path) -> None:
    with ExitStack() as stack:
        (folder / "today").mkdir()
        today = Server(folder / "today", DEFAULT_SPARK)
        stack.callback(today.stop)
        released = released_server(folder / "released", DEFAULT_SPARK)
        stack.callback(released.stop)

        heading(f"{len(_OPERATIONS)} changes to {_ROWS:,} rows", "median flush", RELEASE, "times as fast")
        for mode in ("mirror", "log"):
            streams = [_Stream(server, mode) for server in (today, released)]
            # The servers take turns, so that both meet the same noise.
            turns = [[stream.flush() for stream in streams] for _ in range(_WARM_UP_FLUSHES + _FLUSHES)]
            for stream in streams:
                stream.check()
            ours, theirs = map(statistics.median, zip(*turns[_WARM_UP_FLUSHES:], strict=True))
            row(f"a Delta {mode}", duration(ours), duration(theirs), f"{theirs / ours:.1f}")
