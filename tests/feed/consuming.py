"""The change feed as a consumer reads it."""

import json
from collections import Counter


def page(table, expect=None, **parameters):
    return table.get("changes", params=parameters, expect=expect)


def drain(table, **parameters):
    """Every page's changes, and the last cursor."""
    reply = page(table, **parameters)
    changes = reply["items"]
    while reply["next_page_token"]:
        reply = page(table, **parameters, page_token=reply["next_page_token"])
        changes += reply["items"]
    return changes, reply["cursor"]


def brief(changes):
    return [(change["_op"], change["_before"], change["_after"]) for change in changes]


def changes_after(table, snapshot_id, **parameters):
    return brief(drain(table, after=snapshot_id, **parameters)[0])


def feed_jobs(tenant):
    return [job for job in tenant.get("jobs?page_size=1000")["items"] if job["kind"] == "changes"]


def bag(rows):
    """A column that a row lacks was added later, and is null in it."""
    return Counter(
        json.dumps({k: v for k, v in row.items() if v is not None}, sort_keys=True) for row in rows
    )


class Replica:
    """Rows rebuilt from the feed alone. Every before image must be a row that it holds."""

    def __init__(self, table):
        self.table, self.rows, self.changes = table, Counter(), []
        self.cursor = None

    def catch_up(self, **parameters):
        changes, self.cursor = drain(self.table, cursor=self.cursor, **parameters)
        for change in changes:
            assert (change["_before"] is not None) == (change["_op"] in "ud")
            assert (change["_after"] is not None) == (change["_op"] != "d")
            self.rows.subtract(bag(filter(None, [change["_before"]])))
            assert not -self.rows, change
            self.rows.update(bag(filter(None, [change["_after"]])))
        self.changes += changes
        sequence = [int(change["_seq"]) for change in self.changes]
        assert sequence == sorted(set(sequence))
        assert len({change["_id"] for change in self.changes}) == len(self.changes)
        return +self.rows
