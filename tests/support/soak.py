"""Mixed load through faults. Each stream writes numbered rows, and remembers what it was told about each."""

import math
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle
from threading import Event

import requests

from tests.support.client import Client
from tests.support.installation import Installation
from tests.support.services import wait_for

ROWS_PER_WRITE = 5
_RECOVERY_SECONDS = 400
# Queries are refused during an outage, but a stream that fails more often than this has stopped working.
_FAILURES_PER_FAULT = 50


class Patient:
    """A client that turns to the other server, and sends a request again, until it has a final answer."""

    def __init__(self, servers, tenant):
        self._clients = cycle([Client(server.url, tenant.token, tenant.base) for server in servers])

    def call(self, method, path, body=None, key=None):
        def attempt():
            client = next(self._clients)
            try:
                response = client.finish(
                    client.send(method, path, json=body, headers={"Idempotency-Key": key} if key else {})
                )
                # A job's failure is final, whatever its status.
                if response.status_code < 500 or "job_id" in response.json()["error"]:
                    return [response]
            except requests.RequestException:
                pass
            time.sleep(0.3)
            return None

        return wait_for(attempt, f"an answer to {method} {path}", _RECOVERY_SECONDS)[0]


class Stream:
    pause_seconds = 0.2

    def __init__(self, client, table):
        self.client, self.table, self.path = client, table, f"namespaces/db/tables/{table}"
        self.expected, self.acknowledged, self.failures = Counter(), 0, []
        # It rests once this many calls have been acknowledged.
        self.enough = math.inf

    def run(self, stop):
        numbers = count(1)
        while not stop.wait(self.pause_seconds):
            if self.acknowledged >= self.enough:
                continue
            number = next(numbers)
            response = self.write(number, range(number * ROWS_PER_WRITE, (number + 1) * ROWS_PER_WRITE))
            if response.ok:
                self.acknowledged += 1
            else:
                self.failures.append(response.json()["error"]["message"])

    def stored(self):
        response = self.client.call("POST", f"{self.path}/query", {"select": ["id", "round"], "limit": 10**6})
        assert response.ok, response.text
        return Counter((row["id"], row["round"]) for row in response.json()["rows"])


class Appends(Stream):
    def write(self, number, ids):
        rows = [{"id": row_id, "round": number} for row_id in ids]
        response = self.client.call("POST", f"{self.path}/rows", rows, key=f"{self.table}-{number}")
        if response.ok:
            self.expected.update((row_id, number) for row_id in ids)
        return response


class Changes(Stream):
    """The log takes new rows. The mirror's are written over and over, so that a lost or late batch shows."""

    def write(self, number, ids):
        rows = {sequence: sequence % 37 if self.table == "mirror" else sequence for sequence in ids}
        events = [
            {"sequence": sequence, "timestamp": 1, "operation": "INSERT", "table": self.table}
            | {"rowId": str(row_id), "after": {"id": row_id, "round": number}}
            for sequence, row_id in rows.items()
        ]
        batch = {"type": "cdc_batch", "sourceDoId": self.table, "sequenceNumber": number, "timestamp": 1}
        response = self.client.call("POST", f"cdc?namespace=db&mode={self.table}", batch | {"events": events})
        if response.ok:
            latest = dict(self.expected.keys()) | dict.fromkeys(rows.values(), number)
            self.expected = Counter(latest.items())
        return response


class Reads(Stream):
    """A query sees every row that was acknowledged before it began."""

    def __init__(self, client, appends):
        super().__init__(client, appends.table)
        self._appends = appends

    def write(self, _number, _ids):
        at_least = self._appends.acknowledged * ROWS_PER_WRITE
        response = self.client.call("POST", f"{self.path}/query", {"aggregate": {"n": {"$count": "*"}}})
        assert not response.ok or response.json()["rows"][0]["n"] >= at_least
        return response


class Compactions(Stream):
    pause_seconds = 5
    files_rewritten = 0

    def write(self, number, _ids):
        response = self.client.call("POST", f"{self.path}/compact", {"min_files": 2}, key=f"compact-{number}")
        if response.ok:
            self.files_rewritten += response.json()["files_rewritten"]
        return response


def soak(folder, faults, seed=0, *, steady=True):
    """Return the streams by name, and how often each fault struck. Every kind strikes before any does twice.

    After each fault every writer and the queries must succeed again, and after the last a compaction too.
    Unless the load is `steady`, a stream that has done so rests until the next fault is due.
    """
    chance, stop, struck = random.Random(seed), Event(), Counter()
    settings = {"LAKEWARD_JOB_LEASE_SECONDS": "10", "LAKEWARD_CAPTURE_FLUSH_SECONDS": "3"}
    with Installation(folder, **settings) as site, ThreadPoolExecutor(8) as pool:
        tenant = site.servers[0].operator.new_tenant()
        writers = {name: Changes(Patient(site.servers, tenant), name) for name in ("mirror", "log")}
        for name in ("iceberg", "delta"):
            tenant.new_table({"id": "int64", "round": "int64"}, name, format=name)
            writers[name] = Appends(Patient(site.servers, tenant), name)
        streams = writers | {
            "queries": Reads(Patient(site.servers, tenant), writers["iceberg"]),
            "compactions": Compactions(Patient(site.servers, tenant), "iceberg"),
        }
        running = [pool.submit(stream.run, stop) for stream in streams.values()]

        def recover(names):
            goals = {name: streams[name].acknowledged + 1 for name in names}
            if not steady:
                for name, stream in streams.items():
                    stream.enough = goals.get(name, 0)

            def have_recovered():
                for future in running:
                    if future.done():
                        future.result()
                for name in names:
                    assert len(streams[name].failures) < _FAILURES_PER_FAULT * faults, (
                        name,
                        streams[name].failures,
                    )
                return all(streams[name].acknowledged >= goal for name, goal in goals.items())

            wait_for(have_recovered, f"every stream to succeed again after {struck}", _RECOVERY_SECONDS)

        try:
            kinds = []
            for _ in range(faults):
                recover([*writers, "queries"])
                for stream in streams.values():
                    stream.enough = math.inf
                time.sleep(chance.uniform(0.3, 1))
                kinds = kinds or chance.sample(list(site.faults), len(site.faults))
                struck[kind := kinds.pop()] += 1
                site.faults[kind](chance)
            recover([*writers, "queries"])
            # After an append, so that it has files to join.
            recover(["compactions"])
        finally:
            stop.set()
        for future in running:
            future.result()
        status = Patient(site.servers, tenant)
        wait_for(
            lambda: status.call("GET", "/status").json()["buffer"]["eventCount"] == 0,
            "the backlog to drain by itself",
            _RECOVERY_SECONDS,
        )
        assert streams["compactions"].files_rewritten, streams["compactions"].failures
        for name, stream in writers.items():
            stored = stream.stored()
            assert stored == stream.expected, (name, stored - stream.expected, stream.expected - stored)
    return streams, struck
