"""Writes and reads tables with other people's libraries, which need no Spark."""

import time
from contextlib import suppress

import pyarrow as pa
from deltalake import write_deltalake
from pyiceberg.exceptions import CommitFailedException

from catalog_store.model.clock import now_ms
from tests.formats.delta.outside import open_with_deltalake, read_with_deltalake

FORMATS = ["iceberg", "delta"]
COLUMNS = {"id": "int64", "part": "string"}


def loaded(table):
    return table.tenant.pyiceberg().load_table((table.namespace, table.name))


class Writer:
    """Each call is one commit. The catalog learns of one to a Delta table when the table is next opened."""

    def __init__(self, table):
        self._table, self._is_delta = table, table.get()["format"] == "delta"
        self._opened = open_with_deltalake(table) if self._is_delta else loaded(table)
        schema = self._opened.schema()
        self._schema = pa.schema(schema.to_arrow()) if self._is_delta else schema.as_arrow()

    def append(self, rows):
        arrow = (
            pa.Table.from_pylist(rows, self._schema) if isinstance(rows, list) else rows.cast(self._schema)
        )
        if self._is_delta:
            write_deltalake(self._opened, arrow, mode="append")
            return self._table.get()
        while True:
            with suppress(CommitFailedException):
                return self._opened.append(arrow)
            self._opened.refresh()

    def delete(self, condition):
        self._opened.delete(condition)
        self._table.get()


def rows_of(ids, part="a"):
    return [{"id": one, "part": part} for one in ids]


def append_each(table, ids, part="a"):
    """A file and a commit for each row."""
    writer = Writer(table)
    for row in rows_of(ids, part):
        writer.append([row])


def read(table, snapshot_id=None):
    """As another engine reads the rows, in the order that they are stored."""
    if table.get()["format"] == "delta":
        return read_with_deltalake(table, snapshot_id).to_pylist()
    return loaded(table).scan(snapshot_id=snapshot_id and int(snapshot_id)).to_arrow().to_pylist()


def read_ids(table, snapshot_id=None):
    return sorted(row["id"] for row in read(table, snapshot_id))


def snapshot_ids(table):
    """Oldest first."""
    listed = table.get("snapshots?page_size=1000")["items"]
    return [snapshot["snapshot_id"] for snapshot in reversed(listed)]


def moment():
    """A time after all that has been written, and before all that follows."""
    time.sleep(0.02)
    now = now_ms()
    time.sleep(0.02)
    return now
