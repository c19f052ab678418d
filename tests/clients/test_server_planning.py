"""Engines with `scan-planning-mode=server`, on pages of two files so that they need `plan-tasks`."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from catalog_store.formats.iceberg.scan import rest
from tests.clients.engines import attach_pyiceberg, tuples

pytestmark = pytest.mark.exhaustive

ON_THE_SERVER = {"scan-planning-mode": "server"}


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(rest, "DEFAULT_PAGE_TASKS", 2)


def planning_pyiceberg(tenant):
    catalog = attach_pyiceberg(tenant)
    catalog.properties |= ON_THE_SERVER
    return catalog


def planned(calls):
    """The plans and the further pages that were served since the last look."""
    counts = calls["POST plan 200"], calls["POST tasks 200"]
    calls.clear()
    return counts


def create_with_deletes(sql, version):
    """Five files, of the ids 0-9, 10-19 and so on. Gives the snapshot before every seventh id was deleted."""
    sql(
        f"CREATE TABLE db.t PARTITIONED BY (part) TBLPROPERTIES ('format-version' = '{version}', "
        "'write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read') "
        "AS SELECT id, nullif(id DIV 10, 4) AS part FROM range(50)"
    )
    [(first,)] = sql("SELECT snapshot_id FROM db.t.snapshots")
    sql("DELETE FROM db.t WHERE id % 7 = 0")
    return first


def ids(numbers):
    return [(n,) for n in numbers if n % 7]


@pytest.mark.parametrize(("version", "delete_format"), [(2, "PARQUET"), (3, "PUFFIN")])
def test_spark_filters_travels_and_applies_deletes(tenant, attach_spark, calls, version, delete_format):
    sql = attach_spark(tenant, **ON_THE_SERVER)
    first = create_with_deletes(sql, version)
    assert sql("SELECT file_format, count(*) FROM db.t.delete_files GROUP BY 1") == [(delete_format, 5)]
    planned(calls)

    assert sql("SELECT id FROM db.t") == ids(range(50))
    assert planned(calls) == (1, 2)
    assert sql("SELECT id FROM db.t WHERE id >= 12 AND part IN (1, 2)") == ids(range(12, 30))
    assert planned(calls) == (1, 0)
    assert sql("SELECT id FROM db.t WHERE part IS NULL") == ids(range(40, 50))
    assert sql(f"SELECT id FROM db.t VERSION AS OF {first} WHERE id < 22") == [(n,) for n in range(22)]
    assert planned(calls) == (2, 1)

    # A second change to the same files must carry their deletes along.
    sql("UPDATE db.t SET id = -id WHERE id IN (1, 41)")
    assert sql("SELECT id FROM db.t") == [(-41,), (-1,), *ids(n for n in range(2, 50) if n != 41)]


def test_spark_travels_across_a_rename_and_compacts(tenant, attach_spark, calls):
    sql = attach_spark(tenant, **ON_THE_SERVER)
    sql("CREATE TABLE db.t AS SELECT 1 AS a, 9 AS b")
    sql("ALTER TABLE db.t CREATE TAG before")
    sql("ALTER TABLE db.t RENAME COLUMN a TO c")
    sql("ALTER TABLE db.t RENAME COLUMN b TO a")
    sql("INSERT INTO db.t VALUES (2, 8)")
    assert sql("SELECT * FROM db.t VERSION AS OF 'before' WHERE a = 1") == [(1, 9)]
    assert sql("SELECT * FROM db.t WHERE a = 9") == [(1, 9)]
    assert sql("SELECT max(c), count(*) FROM db.t") == [(2, 2)]
    sql(
        f"CALL {tenant.name}.system.rewrite_data_files(table => 'db.t', options => map('rewrite-all', 'true'))"
    )
    assert sql("SELECT * FROM db.t") == [(1, 9), (2, 8)]
    assert tenant.table("t").get()["file_count"] == 1
    assert calls["POST plan 200"] >= 4


def test_spark_reads_partitions_and_filters_of_every_type_by_signing(tenant, attach_spark, calls):
    values = {
        "b": "true",
        "n": "-9007199254740993L",
        "f": "CAST(0.1 AS float)",
        "d": "-2.5D",
        "m": "12.30",
        "s": "'ü b'",
        "x": "X'00FF'",
        "day": "DATE '1969-12-31'",
        "ts": "TIMESTAMP '1969-12-31 23:59:59.999999'",
        "ntz": "TIMESTAMP_NTZ '2025-01-31 01:02:03'",
    }
    sql = attach_spark(tenant, **ON_THE_SERVER, **{"header.X-Iceberg-Access-Delegation": "remote-signing"})
    selected = ", ".join(f"{value} AS {name}" for name, value in values.items())
    sql(f"CREATE TABLE db.t PARTITIONED BY ({', '.join(values)}) AS SELECT {selected}")
    matching = " AND ".join(f"{name} = {value}" for name, value in values.items())
    assert sql(f"SELECT * FROM db.t WHERE {matching}") == sql(f"SELECT {selected}")
    assert calls["POST sign 200"] > 0
    assert planned(calls) == (1, 0)


def test_spark_compares_with_infinity_and_nan_as_it_does_alone(tenant, attach_spark):
    sql = attach_spark(tenant, **ON_THE_SERVER)
    sql("CREATE TABLE db.t AS SELECT * FROM VALUES (1, float('inf')), (2, float('nan')), (3, 1.0F) t(id, f)")
    assert sql("SELECT id FROM db.t WHERE f = float('inf')") == [(1,)]
    assert sql("SELECT id FROM db.t WHERE f NOT IN (float('inf'), 7)") == [(2,), (3,)]
    assert sql("SELECT id FROM db.t WHERE f > 5") == [(1,), (2,)]


def test_pyiceberg_filters_travels_and_applies_position_deletes(tenant, attach_spark, calls):
    first = create_with_deletes(attach_spark(tenant), 2)
    table = planning_pyiceberg(tenant).load_table("db.t")

    assert tuples(table.scan(selected_fields=("id",))) == ids(range(50))
    assert planned(calls) == (1, 2)
    assert tuples(table.scan("id >= 12 and part in (1, 2)", ("id",))) == ids(range(12, 30))
    assert planned(calls) == (1, 0)
    assert tuples(table.scan("part is null and id > 47")) == [(48, None)]
    assert tuples(table.scan("id < 22", ("id",), snapshot_id=first)) == [(n,) for n in range(22)]
    assert planned(calls) == (2, 1)


def test_pyiceberg_applies_deletion_vectors(tenant, attach_spark, calls):
    create_with_deletes(attach_spark(tenant), 3)
    assert tuples(planning_pyiceberg(tenant).load_table("db.t").scan(selected_fields=("id",))) == ids(
        range(50)
    )
    assert planned(calls) == (1, 2)


@pytest.mark.parametrize(
    ("row_filter", "expected"),
    [
        ("ts < '1970-01-01T00:00:00+00:00'", [1]),
        ("day = '2025-01-31'", [2]),
        ("price >= 12.31", [2]),
        ("ratio < 0.2", [1]),
        ("name like 'b%'", [2]),
        ("not (name in ('ann', 'cy'))", [2]),
        ("id > 2", []),
    ],
)
def test_pyicebergs_literals_prune_to_the_right_files(tenant, row_filter, expected):
    rows = pa.table(
        {
            "id": [1, 2],
            "ts": [datetime(1969, 12, 31, 23, tzinfo=UTC), datetime(2025, 1, 31, tzinfo=UTC)],
            "day": [date(1969, 12, 31), date(2025, 1, 31)],
            "price": [Decimal("12.30"), Decimal("12.31")],
            "ratio": [0.1, 0.7],
            "name": ["ann", "bob"],
        }
    )
    table = planning_pyiceberg(tenant).create_table("db.t", rows.schema)
    with table.update_spec() as update:
        update.add_identity("day").add_identity("name")
    table.append(rows)
    scan = table.scan(row_filter)
    assert scan.to_arrow()["id"].to_pylist() == expected
    assert (len(scan.plan_files()), scan.count()) == (len(expected), len(expected))
