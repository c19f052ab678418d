"""Tables of every type that an Arrow task writes, and what engines read from them."""

import math
import uuid
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
from pyiceberg.types import FixedType

from tests.clients.engines import attach_duckdb
from tests.support.client import SPARK_ONLY
from tests.support.generated import COLUMNS, PARTITIONINGS, random_rows, to_json_row

MERGE_ON_READ = {"write.merge.mode": "merge-on-read"}
EVERY_COLUMN = [
    *COLUMNS,
    {"name": "tags", "type": "list<struct<id:uuid,at:timestamptz>>"},
    {"name": "odd name.", "type": "map<string,list<int32>>"},
]
EVERY_PARTITIONING = [
    *PARTITIONINGS,
    ["token", "code"],
    ["label", "ratio"],
    ["blob", "wide"],
    ["ts", "small"],
    ["wall", "big"],
    ["bucket(3, code)", "bucket(3, small)", "bucket(3, wall)"],
]


def every_type_table(tenant, partition_by, **definition):
    name = f"t{uuid.uuid4().hex[:12]}"
    request = {"name": name, "columns": EVERY_COLUMN, "primary_key": ["id"], **definition}
    tenant.post("namespaces/db/tables", request)
    table = tenant.table(name)
    # Only an engine can add a column of this type.
    loaded(table).update_schema().add_column("code", FixedType(3)).commit()
    table.put("partition-spec", {"partition_by": partition_by})
    return table


def every_type_rows(random, ids):
    rows = random_rows(random, len(ids))
    for row, row_id in zip(rows, ids, strict=True):
        # Java's `truncate` wraps the very lowest numbers round, so those are left to it.
        row |= {name: row[name] and max(row[name], -(2**30)) for name in ("small", "big")}
        row["id"] = row_id
        row["code"] = random.choice([None, b"abc", b"\xff\x00\x80"])
        row["tags"] = random.choice([None, [], [None, {"id": row["token"], "at": row["ts"]}]])
        row["odd name."] = random.choice([None, {}, {"a": [1, None], "b": None}])
    return rows


def as_json(rows):
    def spelled(row):
        tags = row["tags"] and [tag and to_json_row(tag) for tag in row["tags"]]
        return to_json_row(row) | {"tags": tags}

    return list(map(spelled, rows))


def comparable(value):
    """Return a value in a form that all engines give alike, in which NaN equals itself and -0.0 is not 0.0."""
    match value:
        case float():
            return "NaN" if math.isnan(value) else value.hex()
        case uuid.UUID():
            return value.bytes
        case dict():
            return [(name, comparable(member)) for name, member in value.items()]
        case tuple((name, member)):
            return name, comparable(member)
        case list():
            return list(map(comparable, value))
    return value


def by_id(rows):
    """Return each value under its row's id and its column."""
    rows = list(rows)
    assert len({row["id"] for row in rows}) == len(rows)
    return {(row["id"], name): comparable(value) for row in rows for name, value in row.items()}


def loaded(table):
    return table.tenant.pyiceberg().load_table((table.namespace, table.name))


def in_pyiceberg(table):
    return loaded(table).scan().to_arrow().to_pylist()


def in_duckdb(table, run=None):
    """Return the rows as Arrow gives them, since DuckDB's own conversion of times needs pytz."""
    run = run or attach_duckdb(table.tenant)
    run("SET arrow_lossless_conversion = true")
    run("SET TimeZone = 'UTC'")
    return pa.table(run.connection.sql(f'SELECT * FROM "{table.name}"')).to_pylist()


def stored_files(table):
    folder = Path(table.get()["location"].removeprefix("file://"))
    return {path for path in folder.rglob("*") if path.is_file()}


@contextmanager
def use_spark(table):
    """Leave the table's writes to Spark's own writer, for a while."""
    table.patch("", {"properties": SPARK_ONLY})
    yield
    table.patch("", {"properties": dict.fromkeys(SPARK_ONLY)})


def by_spark(table):
    """Return, for each snapshot from the oldest, whether Spark's own writer made it."""
    return [snapshot["summary"].get("engine-name") == "spark" for snapshot in reversed(table.snapshots())]
