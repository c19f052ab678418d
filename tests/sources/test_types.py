"""Each of Postgres's types arrives as itself, by a copy and by the stream alike."""

import json
from datetime import UTC, date, datetime

import pytest

from tests.sources.workloads import COLUMNS, TABLE, TYPES, Workload
from tests.templates.helpers import Template, table


def fill(app, workload, rows):
    with app.connect() as connection:
        for _ in range(rows):
            workload.insert(connection)


def change(app, workload, transactions):
    with app.connect() as connection:
        for _ in range(transactions):
            workload.transaction(connection)


def test_every_type_is_mirrored_as_itself(app):
    app.run(f"{TYPES}; {TABLE}")
    # Nothing of these may reach the values' text.
    for setting in (
        "DateStyle = 'SQL, DMY'",
        "TimeZone = 'Asia/Kathmandu'",
        "bytea_output = escape",
        "extra_float_digits = -3",
    ):
        app.run(f"ALTER DATABASE {app.value('SELECT current_database()')} SET {setting}")
    workload = Workload(1)
    fill(app, workload, 120)
    app.add()
    app.sync()
    assert app.columns(0, "everything") == {"customer": "int32", "id": "string"} | {
        name: mirrored for name, (_, mirrored) in COLUMNS.items()
    }
    app.assert_mirrored("everything")
    change(app, workload, 150)
    app.sync()
    app.assert_mirrored("everything")
    assert app.verify()["differences"] == []
    assert app.copies() == 1


@pytest.mark.long
def test_a_delta_mirror_has_every_type_and_follows_its_columns(app):
    app.run(f"{TYPES}; {TABLE}")
    workload = Workload(2, customers=1)
    fill(app, workload, 40)
    app.add(format="delta")
    app.sync()
    assert (app.mirror(0, "everything").get()["format"], app.columns(0, "everything")["token"]) == (
        "delta",
        "string",
    )
    change(app, workload, 30)
    app.run("ALTER TABLE everything RENAME label TO title; ALTER TABLE everything DROP flag")
    assert app.verify()["differences"] == []
    app.run(
        "ALTER TABLE everything ALTER small TYPE text, ALTER customer TYPE bigint, ADD note text DEFAULT 'n'"
    )
    app.sync()
    rows = app.mirror(0, "everything").rows(select=["customer", "id", "title", "small", "note"])
    selected = app.run("SELECT customer, id, title, small, note FROM everything")
    assert {tuple(row.values()) for row in rows} == set(selected)
    assert "flag" not in app.columns(0, "everything")


@pytest.mark.long
def test_a_numeric_with_no_precision_gets_a_type_that_holds_its_values(app):
    app.run("CREATE TABLE rates (customer int, id int, rate numeric, PRIMARY KEY (customer, id))")
    app.run("INSERT INTO rates VALUES (1, 1, 0.0000000001), (2, 1, 12)")
    app.add()
    app.sync()
    assert app.columns(2, "rates")["rate"] == "decimal(38,18)"
    app.run("INSERT INTO rates VALUES (1, 2, 1 / 3::numeric)")
    app.sync()
    assert app.columns(2, "rates")["rate"] == "decimal(38,20)"
    app.assert_mirrored("rates")
    app.run("INSERT INTO rates VALUES (1, 3, 1e30)")
    app.sync()
    rates = [row["rate"] for row in app.mirror(1, "rates").rows()]
    assert rates == ["0.0000000001", "0.33333333333333333333", "1" + "0" * 30]


@pytest.mark.long
def test_a_value_that_no_column_holds_is_a_dead_letter_and_stops_no_other(app):
    app.run("CREATE TABLE odd (customer int, id int, n numeric(5, 2), d date, t timestamptz, a int[])")
    app.run("ALTER TABLE odd ADD PRIMARY KEY (customer, id)")
    rows = """
        INSERT INTO odd VALUES (1, %(n)s + 1, 'NaN', NULL, NULL, NULL), (1, %(n)s + 2, 1, '20244-01-01', NULL, NULL),
        (1, %(n)s + 3, 1, NULL, '0044-03-15 BC', NULL), (1, %(n)s + 4, 1, NULL, NULL, '{{1},{2}}'),
        (1, %(n)s + 5, 1, 'infinity', '-infinity', '{1}')
    """
    app.run(rows, {"n": 0})
    app.add()
    app.sync(complete=False)
    app.run(rows, {"n": 10})
    result = app.sync(complete=False)
    assert result["dead_letters"] == 8
    assert result["behind"] and all("resync" in one["reason"] for one in result["behind"])
    letters = app.tenant(1).get("cdc/dead-letters")["items"]
    assert sorted(letter["column"] for letter in letters) == sorted("ndta" * 2)
    limits = (date(9999, 12, 31), datetime(1, 1, 1, tzinfo=UTC))
    assert sorted((row["id"], row["d"], row["t"]) for row in app.mirrored(app.tenant(1), "odd")) == [
        (5, *limits),
        (15, *limits),
    ]
    [difference] = app.verify()["differences"]
    assert (difference["source_rows"], difference["mirror_rows"]) == (10, 2)
    app.run("UPDATE odd SET n = 0, d = NULL, t = NULL, a = NULL")
    app.source.post("resync")
    app.sync()
    app.assert_mirrored("odd")


@pytest.mark.long
def test_a_template_chooses_types_and_partitioning(app):
    columns = {"id": "int64!", "at": "timestamptz", "attributes": "variant", "remark": "string"}
    template = Template(app.server, table("visits", columns, primary_key=["id"], partition_by=["month(at)"]))
    app.run(
        "CREATE TABLE visits (customer int, id int, at timestamptz, attributes jsonb, PRIMARY KEY (customer, id))"
    )
    insert = "INSERT INTO visits VALUES (1, %s, '2026-01-01Z'::timestamptz + %s * interval '31 days', %s)"
    app.run(insert, [1, 0, json.dumps({"plan": "free", "seats": 1.50})])
    app.run(insert, [2, 1, "null"])
    app.add(template=template.name, namespace="db")
    app.sync()
    app.run(insert, [3, 2, json.dumps({"plan": "paid", "seats": 20})])
    app.run("DELETE FROM visits WHERE id = 2")
    app.sync()
    visits = app.mirror(1, "visits")
    assert app.tenant(1).get()["template"] == template.name
    assert app.columns(1, "visits") == {name: kind.rstrip("!") for name, kind in columns.items()} | {
        "customer": "int32"
    }
    assert visits.ids({"attributes.plan": "free"}) == [1]
    assert visits.ids({"attributes.seats": {"$gt": 1}}) == [1, 3]
    assert app.verify()["differences"] == []
