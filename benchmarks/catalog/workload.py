"""Loads and commits against any Iceberg REST catalog. Alone: `python -m benchmarks.catalog.workload URL`."""

import re
import subprocess
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPSConnection
from statistics import median
from typing import Any
from urllib.parse import urlsplit

import click
import orjson
import requests

from benchmarks.report import heading, row, timed
from catalog_store.model.clock import now_ms

_ROUNDS = 7
WRITERS = 16
_COLUMNS = [{"id": n, "name": f"column_{n}", "type": "long", "required": False} for n in range(1, 21)]
_SUMMARY = {"operation": "append"} | dict.fromkeys(
    ("added-data-files", "added-records", "added-files-size", "total-records", "total-files-size"), "1000"
)


@dataclass(frozen=True)
class Catalog:
    """`url` ends with the prefix, where the catalog has one."""

    url: str
    headers: Mapping[str, str] = field(default_factory=dict)


class Writer:
    """A new table, and a lean client that appends to it. No catalog reads a manifest list, so none is written."""

    def __init__(self, catalog: Catalog, snapshots: int = 0) -> None:
        self._headers = {**catalog.headers, "Content-Type": "application/json"}
        address = urlsplit(catalog.url)
        name = uuid.uuid4().hex
        self._connection = (HTTPSConnection if address.scheme == "https" else HTTPConnection)(address.netloc)
        self._post(f"{address.path}/namespaces", {"namespace": [name]})
        request = {"name": "t", "stage-create": False, "schema": {"type": "struct", "fields": _COLUMNS}}
        created = orjson.loads(self._post(f"{address.path}/namespaces/{name}/tables", request))
        self.url = f"{catalog.url}/namespaces/{name}/tables/t"
        self._location = created["metadata"]["location"]
        self.snapshots = 0
        self.append(snapshots)

    def append(self, times: int) -> None:
        for _ in range(times):
            parent = self.snapshots or None
            number = self.snapshots + 1
            snapshot = {
                "snapshot-id": number,
                "sequence-number": number,
                "timestamp-ms": now_ms(),
                "manifest-list": f"{self._location}/metadata/snap-{number}-{uuid.uuid4()}.avro",
                "summary": _SUMMARY,
                "schema-id": 0,
            } | ({"parent-snapshot-id": parent} if parent else {})
            commit = {
                "requirements": [{"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": parent}],
                "updates": [
                    {"action": "add-snapshot", "snapshot": snapshot},
                    {
                        "action": "set-snapshot-ref",
                        "ref-name": "main",
                        "type": "branch",
                        "snapshot-id": number,
                    },
                ],
            }
            self._post(urlsplit(self.url).path, commit)
            self.snapshots = number

    def loaded(self) -> bytes:
        content = requests.get(self.url, headers=self._headers, timeout=60).content
        if orjson.loads(content)["metadata"]["current-snapshot-id"] != self.snapshots:
            raise SystemExit(f"{self.url} has lost a commit.")
        return content

    def close(self) -> None:
        """The next request opens a new connection, where a server may have closed an idle one."""
        self._connection.close()

    def _post(self, path: str, body: object) -> bytes:
        self._connection.request("POST", path, orjson.dumps(body), self._headers)
        response = self._connection.getresponse()
        content = response.read()
        if response.status != 200:
            raise SystemExit(f"POST {path} answered {response.status}: {content[:500]!r}")
        return content


def load_rate(url: str, headers: Mapping[str, str], seconds: int = 3) -> float:
    """With wrk, since a Python client would take as much of the machine as the server does."""
    command = ["wrk", "--threads=1", "--connections=8", f"--duration={seconds}s", "--timeout=30s", url]
    command += [f"--header={name}: {value}" for name, value in headers.items()]
    report = subprocess.check_output(command, text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(report)
    return float(re.findall(r"Requests/sec: +([0-9.]+)", report)[0])


def commit_rate(writers: list[Writer], each: int) -> float:
    for writer in writers:
        writer.close()
    with ThreadPoolExecutor(len(writers)) as pool:
        seconds, _ = timed(lambda: list(pool.map(lambda writer: writer.append(each), writers)))
    for writer in writers:
        writer.loaded()
    return len(writers) * each / seconds


def trials(catalog: Catalog) -> dict[str, Callable[[], float]]:
    """Each gives a rate. Making the tables and a first long run of loads warm the catalog."""
    short = Writer(catalog, 10)
    long = Writer(catalog, 1000)
    many = [Writer(catalog, 10) for _ in range(WRITERS)]
    load_rate(short.url, catalog.headers, seconds=15)
    return {
        "load a table of 10 snapshots": lambda: load_rate(short.url, catalog.headers),
        "load a table of 1,000 snapshots": lambda: load_rate(long.url, catalog.headers),
        "commit at 1,000 snapshots": lambda: commit_rate([long], 40),
        f"{WRITERS} writers on {WRITERS} tables": lambda: commit_rate(many, 30),
    }


def in_turn(*sides: Callable[[], float]) -> list[float]:
    """Each side's median. They take turns, so that a slow spell of the machine meets them all."""
    rounds = [[side() for side in sides] for _ in range(_ROUNDS)]
    return [median(rates) for rates in zip(*rounds, strict=True)]


@click.command()
@click.argument("url")
@click.option("--token")
@click.option("--warehouse")
def main(url: str, token: str | None, warehouse: str | None) -> None:
    """Measure the catalog at URL. The namespaces and tables that this makes stay in it."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    config: Any = requests.get(
        f"{url}/v1/config", {"warehouse": warehouse}, headers=headers, timeout=60
    ).json()
    prefix = (config["defaults"] | config["overrides"]).get("prefix", "")
    heading("work", "a second")
    for work, trial in trials(Catalog(f"{url}/v1/{prefix}".rstrip("/"), headers)).items():
        row(work, f"{in_turn(trial)[0]:,.0f}")


if __name__ == "__main__":
    main()
