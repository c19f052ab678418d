"""Mirrors follow the application's migrations, even in a tenant that has no change afterwards."""

import pytest

from tests.sources.test_mirroring import ORDERS
from tests.support.services import wait_for

pytestmark = pytest.mark.long


@pytest.fixture
def app(app):
    app.run(ORDERS)
    app.add()
    app.sync()
    return app


def field_ids(app, value):
    metadata = app.mirror(value, "orders").v1.get()["metadata"]
    [schema] = [one for one in metadata["schemas"] if one["schema-id"] == metadata["current-schema-id"]]
    return {field["name"]: field["id"] for field in schema["fields"]}


def test_added_renamed_and_dropped_columns_follow_with_no_copy(app):
    before = field_ids(app, 2)
    for statement in (
        """UPDATE orders SET note = 'a' WHERE id = 3; ALTER TABLE orders ADD state text;
           UPDATE orders SET state = 's' WHERE id = 6""",
        # The two names change places, with a change on either side that is still in the buffer.
        """UPDATE orders SET note = 'b' WHERE id = 9; ALTER TABLE orders RENAME note TO swapped;
           ALTER TABLE orders RENAME state TO note; ALTER TABLE orders RENAME swapped TO state;
           UPDATE orders SET note = 'c' WHERE id = 12""",
        "UPDATE orders SET amount = 0 WHERE id = 3; ALTER TABLE orders DROP amount; INSERT INTO orders VALUES (0, 99)",
        "ALTER TABLE orders ALTER note TYPE varchar; ALTER TABLE orders RENAME customer TO account",
    ):
        app.run(statement)
        app.sync()
        app.assert_mirrored("orders", column="account" if "account" in statement else "customer")
    after = field_ids(app, 2)
    assert (after["state"], after["account"]) == (before["note"], before["customer"])
    app.run("VACUUM FULL orders")
    app.run("DELETE FROM orders WHERE id = 1")
    assert app.verify()["matches"]
    assert app.copies() == 1


def test_changes_that_were_written_under_older_columns_are_read_rightly_after_a_pause(app):
    app.source.put(body={"paused": True})
    app.run("UPDATE orders SET note = 'first' WHERE id = 1")
    app.run("ALTER TABLE orders ADD a int; UPDATE orders SET a = 1 WHERE id = 2")
    app.run(
        "ALTER TABLE orders ADD b text; ALTER TABLE orders RENAME note TO c; UPDATE orders SET b = 'b' WHERE id = 3"
    )
    app.source.put(body={"paused": False})
    app.sync()
    app.assert_mirrored("orders")
    assert app.copies() == 1


def test_ddl_that_changes_rows_with_no_event_takes_a_copy(app):
    app.run("CREATE TYPE state AS ENUM ('new', 'paid')")
    for statement in (
        "ALTER TABLE orders ADD state state NOT NULL DEFAULT 'new'; ALTER TABLE orders ALTER state DROP DEFAULT",
        "ALTER TYPE state RENAME VALUE 'new' TO 'open'",
        "ALTER TABLE orders ALTER amount TYPE numeric(10, 2) USING amount * 2",
        "ALTER TABLE orders DROP note; ALTER TABLE orders ADD note text; UPDATE orders SET note = 'only' WHERE id = 3",
    ):
        app.run(statement)
        app.sync()
        app.assert_mirrored("orders")


def test_retyped_columns_and_a_new_key_follow(app):
    app.run("DELETE FROM orders WHERE customer > 0")
    app.run("""
        ALTER TABLE orders ALTER id TYPE bigint, ALTER note TYPE text[] USING string_to_array(note, ' ');
        INSERT INTO orders VALUES (0, 5000000000, 1, '{x}')
    """)
    app.sync()
    app.assert_mirrored("orders")
    app.run("""
        ALTER TABLE orders ALTER id TYPE text, DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (customer, id, amount);
        INSERT INTO orders VALUES (0, '3', 100)
    """)
    app.sync()
    app.run("UPDATE orders SET note = '{changed}' WHERE amount = 100")
    app.sync()
    app.assert_mirrored("orders")
    assert set(app.mirror(1, "orders").get()["primary_key"]) == {"customer", "id", "amount"}
    assert app.columns(1, "orders") == {
        "customer": "int32",
        "id": "string",
        "amount": "decimal(10,2)",
        "note": "list<string>",
    }


def test_a_new_table_is_mirrored_once_that_cannot_fail_the_applications_writes(app):
    app.run("CREATE TABLE notes (customer int, id int PRIMARY KEY); INSERT INTO notes VALUES (1, 1), (5, 2)")
    app.run("CREATE TABLE keyless (customer int); INSERT INTO keyless VALUES (1)")
    behind = app.sync(complete=False)["behind"]
    assert sorted((one["tenant"], one["table"]) for one in behind) == [(None, "keyless"), (None, "notes")]
    # Postgres would refuse this if the table were published.
    app.run("UPDATE keyless SET customer = 2")
    for name in ("keyless", "notes"):
        assert app.tables()[name]["state"] == "failed"
        app.run(app.tables()[name]["problems"][0]["fix"])
    app.sync()
    app.assert_mirrored("orders", "notes", "keyless")

    app.run("ALTER TABLE orders DROP CONSTRAINT orders_pkey")
    wait_for(lambda: app.tables()["orders"]["state"] == "failed", "the table to be given up")
    app.run("DELETE FROM orders WHERE id < 20")
    app.run("ALTER TABLE orders ADD PRIMARY KEY (id, customer)")
    app.sync()
    app.assert_mirrored("orders")


def test_a_table_that_takes_anothers_name_takes_its_mirrors(app):
    app.run("""
        CREATE TABLE next (id int, note text, customer int, urgent boolean, PRIMARY KEY (customer, id));
        INSERT INTO next SELECT id, note, customer, id < 5 FROM orders WHERE customer < 2;
        DROP TABLE orders; ALTER TABLE next RENAME TO orders
    """)
    app.sync()
    app.run("UPDATE orders SET urgent = true WHERE id = 9")
    assert app.sync()["orphaned"] == []
    app.assert_mirrored("orders")
    app.run("ALTER TABLE orders RENAME TO purchases")
    assert app.sync()["orphaned"] == app.verify()["orphaned"] == [{"table": "orders", "tenants": 3}]
