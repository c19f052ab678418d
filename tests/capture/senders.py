"""Sources of changes, as a test plays them."""

import json
from contextlib import suppress
from itertools import count
from urllib.parse import urlencode

import simple_websocket

OWN = ("_source", "_source_row_id", "_sequence")


def event(sequence, operation, row_id, after=None, table="t", **more):
    return {
        "sequence": sequence,
        "operation": operation,
        "table": table,
        "rowId": row_id,
        "after": after,
        **more,
    }


def insert(sequence, row_id, table="t", **row):
    return event(sequence, "INSERT", str(row_id), {"id": row_id, **row}, table)


def update(sequence, row_id, table="t", unchanged=(), **row):
    return event(sequence, "UPDATE", str(row_id), {"id": row_id, **row}, table, unchanged=unchanged)


def delete(sequence, row_id, table="t", **more):
    return event(sequence, "DELETE", str(row_id), None, table, **more)


def batch(number, *events, source="a", **more):
    return {
        "type": "cdc_batch",
        "sourceDoId": source,
        "sequenceNumber": number,
        "events": list(events),
        **more,
    }


def without_own(rows):
    return [{name: value for name, value in row.items() if name not in OWN} for row in rows]


def metrics(server, prefix="lakeward_capture_"):
    lines = server.operator.send("GET", "/metrics").text.splitlines()
    found = (line.removeprefix(prefix).rsplit(" ", 1) for line in lines if line.startswith(prefix))
    return {name: float(value) for name, value in found}


class Sender:
    """Sends to the namespace `db` over HTTP, and numbers its batches itself."""

    def __init__(self, tenant, source="a", **destination):
        self.tenant, self.source, self._numbers = tenant, source, count(1)
        self._destination = {"namespace": "db", **destination}

    def send(self, *events, expect=None):
        body = batch(next(self._numbers), *events, source=self.source)
        return self.tenant.post("cdc", body, params=self._destination, expect=expect)

    def send_text(self, *rows):
        """Inserts of rows that are given as JSON text, each with its sequence and id."""
        events = ",".join(
            f'{{"sequence":{n},"operation":"INSERT","table":"t","rowId":"{n}","after":{{"id":{n},{members}}}}}'
            for n, members in rows
        )
        body = f'{{"sourceDoId":"{self.source}","sequenceNumber":{next(self._numbers)},"events":[{events}]}}'
        return self.tenant.post("cdc", data=body, params=self._destination)

    def flush(self, *events):
        if events:
            self.send(*events)
        result = self.tenant.post("/flush")
        assert result["success"], result
        return result


class Socket:
    def __init__(self, client, headers=None, **query):
        url = f"{client.url.replace('http', 'ws', 1)}/ws?{urlencode({'namespace': 'db', **query})}"
        self.raw = simple_websocket.Client.connect(
            url, headers={"Authorization": f"Bearer {client.token}", **(headers or {})}
        )

    def send(self, message):
        self.raw.send(message if isinstance(message, str | bytes) else json.dumps(message))

    def receive(self):
        return json.loads(self.raw.receive(timeout=300))

    def ask(self, message):
        self.send(message)
        return self.receive()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError, simple_websocket.ConnectionClosed):
            self.raw.close()
        self.raw.sock.close()
