"""DDL that is done and undone between two polls of the catalog leaves the catalog as it was, and the rows not."""

import pytest

from tests.sources.test_mirroring import ORDERS

pytestmark = pytest.mark.long

EVENTS = """
    CREATE TABLE events (customer int, day int, secret text, PRIMARY KEY (customer, day)) PARTITION BY RANGE (day);
    CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (10);
    CREATE TABLE late PARTITION OF events FOR VALUES FROM (10) TO (20);
    INSERT INTO events SELECT 1, n, 'secret ' || n FROM generate_series(0, 17) n
"""


def test_partitions_labels_and_keys_that_come_and_go(app):
    app.run(ORDERS)
    app.run(EVENTS)
    app.run("""
        DELETE FROM orders WHERE customer <> 1; ALTER TABLE orders REPLICA IDENTITY FULL;
        CREATE TABLE visits (customer int, day int, PRIMARY KEY (customer, day)) PARTITION BY RANGE (day);
        CREATE TYPE state AS ENUM ('a');
        CREATE TABLE tasks (customer int, id int, states state[], PRIMARY KEY (customer, id))
    """)
    app.add()
    app.sync()
    app.pause()
    for statement in (
        "ALTER TABLE events DETACH PARTITION early",
        "DELETE FROM early WHERE day < 5",
        "ALTER TABLE events ATTACH PARTITION early FOR VALUES FROM (0) TO (10)",
        "CREATE TABLE brief PARTITION OF visits FOR VALUES FROM (0) TO (10)",
        "INSERT INTO visits VALUES (1, 5)",
        "DROP TABLE brief",
        "ALTER TYPE state ADD VALUE 'b'",
        "INSERT INTO tasks VALUES (1, 1, '{a,b}')",
        "ALTER TYPE state RENAME VALUE 'b' TO 'c'",
        "ALTER TABLE orders DROP CONSTRAINT orders_pkey",
        "INSERT INTO orders SELECT * FROM orders WHERE id < 9",
        "DELETE FROM orders a USING orders b WHERE a.id = b.id AND a.ctid > b.ctid",
        "ALTER TABLE orders ADD PRIMARY KEY (customer, id)",
    ):
        app.run(statement)
    app.resume()
    app.sync()
    app.assert_mirrored("events", "visits", "tasks", "orders")


def test_rows_that_were_loaded_while_the_table_was_unlogged(app):
    app.run(ORDERS)
    app.run("DELETE FROM orders WHERE customer <> 1; CREATE PUBLICATION everything FOR ALL TABLES")
    app.add(publication="everything")
    app.sync()
    app.run(
        "ALTER TABLE orders SET UNLOGGED; INSERT INTO orders VALUES (1, 100); ALTER TABLE orders SET LOGGED"
    )
    app.sync()
    app.assert_mirrored("orders")


def test_a_publication_that_was_missing_for_a_moment_fails_the_source(app):
    app.run(ORDERS)
    app.run("DELETE FROM orders WHERE customer <> 1; CREATE PUBLICATION theirs FOR TABLE orders")
    app.add(publication="theirs")
    app.sync()
    app.run(
        "DROP PUBLICATION theirs; UPDATE orders SET note = 'x'; CREATE PUBLICATION theirs FOR TABLE orders"
    )
    # Later versions of Postgres pass over such changes, and a copy then finds them.
    if app.source.send("POST", "sync").status_code == 409:
        assert "did not exist" in app.source.get()["error"]
        app.source.post("resync")
    app.sync()
    app.assert_mirrored("orders")
