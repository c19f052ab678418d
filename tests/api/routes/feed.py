WEAKEST = {
    ("reader", "analyst"): """
        GET T/TB/changes, GET T/TB/consumers, GET T/TB/consumers/<name>, PUT T/TB/consumers/<name>,
        DELETE T/TB/consumers/<name>""",
    ("writer", ""): "POST T/cdc/debezium",
}
BODIES = {
    "PUT T/TB/consumers/<name>": {"cursor": None},
    "POST T/cdc/debezium": {"op": "c", "after": {"id": 1}, "source": {"table": "t", "lsn": 1}},
}


def prepare(world, table):
    table.put("consumers/x", {"cursor": None})


def queries(values):
    # Nothing is new, so no job is queued.
    return {"changes": {"after": values["snapshot_id"]}}
