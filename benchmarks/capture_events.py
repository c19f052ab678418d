"""A seeded stream of row changes: 70% inserts, 25% updates and 5% deletes."""

from collections.abc import Sequence
from random import Random
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

ROW = pa.schema(
    {
        "id": pa.int64(),
        "name": pa.string(),
        "email": pa.string(),
        "balance": pa.float64(),
        "visits": pa.int64(),
        "active": pa.bool_(),
    }
)
_BATCH_EVENTS = 1_000


def row_for(random: Random, key: int) -> dict[str, Any]:
    return {
        "id": key,
        "name": f"user {random.getrandbits(32):08x}",
        "email": f"{random.getrandbits(40):010x}@example.com",
        "balance": random.randrange(1_000_000) / 100,
        "visits": random.randrange(1000),
        "active": random.random() < 0.8,
    }


def changes(count: int) -> pa.Table:
    """The rows, each with its `operation` and its `sequence`, which counts from 0."""
    random = Random(0)
    alive = list[int]()
    rows = []
    for sequence in range(count):
        draw = random.random()
        if draw < 0.7 or not alive:
            operation = "INSERT"
            key = sequence
            alive.append(key)
        else:
            place = random.randrange(len(alive))
            operation = "UPDATE" if draw < 0.95 else "DELETE"
            key = alive[place]
            if operation == "DELETE":
                alive[place] = alive[-1]
                alive.pop()
        rows.append({**row_for(random, key), "operation": operation, "sequence": sequence})
    return pa.Table.from_pylist(rows)


def latest(events: pa.Table) -> pa.Table:
    """Each key's last event."""
    last = events.group_by("id").aggregate([("sequence", "max")])["sequence_max"]
    return events.filter(pc.is_in(events["sequence"], last))


def summary(events: pa.Table) -> tuple[int, int]:
    """The number of rows that the events leave, and the sum of their visits."""
    rows = latest(events).filter(pc.field("operation") != "DELETE")
    return len(rows), pc.sum(rows["visits"]).as_py()


def messages(events: pa.Table) -> Sequence[str]:
    return [
        orjson.dumps(
            {
                "type": "cdc_batch",
                "sourceDoId": "shard-1",
                "sequenceNumber": events["sequence"][start].as_py(),
                "events": list(map(_event, events.slice(start, _BATCH_EVENTS).to_pylist())),
            }
        ).decode()
        for start in range(0, len(events), _BATCH_EVENTS)
    ]


def _event(row: dict[str, Any]) -> dict[str, Any]:
    sequence = row.pop("sequence")
    operation = row.pop("operation")
    event = {"sequence": sequence, "timestamp": 1_766_660_000_000 + sequence, "operation": operation}
    return event | {"table": "t", "rowId": str(row["id"])} | ({} if operation == "DELETE" else {"after": row})
