"""From one command to each customer's rows in their own tenant."""

import pytest
from pyiceberg.catalog.rest import RestCatalog

from tests.sources.apps import assert_same_rows

ORDERS = """
    CREATE TABLE orders (customer int NOT NULL, id int, amount numeric(10, 2), note text, PRIMARY KEY (customer, id));
    INSERT INTO orders SELECT n % 3, n, n / 4.0, 'note ' || n FROM generate_series(1, 30) n
"""
# Too large to stay in its row, and it does not compress.
LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)"


def test_rows_are_copied_and_then_follow_their_changes(app):
    app.run(ORDERS)
    app.run("CREATE TABLE schema_migrations (version text PRIMARY KEY)")
    app.run("CREATE TABLE invoices (customer int, id uuid, PRIMARY KEY (customer, id))")
    added = app.add()
    assert [(table["name"], table["state"]) for table in added["tables"]] == [
        ("public.invoices", "copying"),
        ("public.orders", "copying"),
        ("public.schema_migrations", "skipped"),
    ]
    assert app.sync() == {
        "complete": True,
        "behind": [],
        "unrouted_rows": 0,
        "dead_letters": 0,
        "orphaned": [],
    }
    assert app.tenant_values() == {"0", "1", "2"}
    app.assert_mirrored("orders", "invoices")
    assert app.mirror(0, "orders").get()["primary_key"] == ["customer", "id"]
    shown = app.source.get()
    assert (shown["state"], shown["error"]) == ("streaming", None)
    assert (app.tables()["orders"]["progress"], app.tables()["orders"]["rows_copied"]) == (1, 30)

    app.run("""
        INSERT INTO orders VALUES (7, 1, 1.5, 'a new customer');
        UPDATE orders SET amount = amount + 1, note = NULL WHERE id < 10;
        DELETE FROM orders WHERE id = 12;
        UPDATE orders SET customer = 2 WHERE id = 15;
        UPDATE orders SET id = id + 100 WHERE id > 25
    """)
    app.sync()
    app.assert_mirrored("orders", "invoices")
    assert app.mirror(7, "orders").rows(select=["id", "amount"]) == [{"id": 1, "amount": "2.50"}]

    app.run(
        "BEGIN; INSERT INTO orders VALUES (8, 1); TRUNCATE orders; INSERT INTO orders VALUES (1, 1); COMMIT"
    )
    app.run("BEGIN; INSERT INTO orders VALUES (9, 1); ROLLBACK")
    app.sync()
    assert app.tenant_values() == {"0", "1", "2", "7", "8"}
    app.assert_mirrored("orders")
    assert app.copies() == 1

    app.source.delete()
    assert app.run("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()") == []
    assert app.run("SELECT pubname FROM pg_publication") == []
    app.assert_mirrored("orders")


@pytest.mark.long
@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_a_large_value_stays_with_a_row_that_changes_or_moves(app, identity):
    app.run("CREATE TABLE pages (customer text, id int, title text, body text, PRIMARY KEY (customer, id))")
    app.run(f"ALTER TABLE pages REPLICA IDENTITY {identity}")
    app.run(f"INSERT INTO pages SELECT 'a', n, 'old', n || {LARGE} FROM generate_series(1, 6) n")
    app.add()
    app.sync()
    app.source.put(body={"paused": True})
    app.run("""
        UPDATE pages SET title = 'new' WHERE id = 1;
        UPDATE pages SET id = 20 WHERE id = 2;
        UPDATE pages SET customer = 'b' WHERE id IN (3, 4, 5, 6);
        UPDATE pages SET title = 'after its move' WHERE id = 3;
        UPDATE pages SET customer = 'c' WHERE id = 4;
        DELETE FROM pages WHERE id = 5;
        UPDATE pages SET body = 'short' WHERE id = 6
    """)
    assert "paused" in app.source.post("sync", expect=409)["message"]
    app.source.put(body={"paused": False})
    app.sync()
    app.assert_mirrored("pages")
    assert app.copies() == 1


@pytest.mark.long
def test_a_table_with_no_key_keeps_its_equal_rows(app):
    app.run("CREATE TABLE clicks (customer int, page text); ALTER TABLE clicks REPLICA IDENTITY FULL")
    app.run("INSERT INTO clicks VALUES (1, 'a'), (1, 'a'), (2, 'a'), (2, NULL)")
    app.add()
    app.sync()
    app.run("INSERT INTO clicks VALUES (1, 'a'), (1, 'b'), (1, 'b')")
    app.sync()
    app.assert_mirrored("clicks")
    assert app.copies() == 1
    app.run("DELETE FROM clicks WHERE ctid = (SELECT min(ctid) FROM clicks WHERE page = 'b')")
    app.run("UPDATE clicks SET customer = 3 WHERE page IS NULL; INSERT INTO clicks VALUES (1, 'c')")
    app.sync()
    app.assert_mirrored("clicks")
    assert app.verify()["matches"]


@pytest.mark.long
def test_a_partitioned_table_is_one_mirror_whatever_its_partitions_do(app):
    app.run("""
        CREATE TABLE events (customer int, day int, what text, PRIMARY KEY (customer, day)) PARTITION BY RANGE (day);
        CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (10);
        CREATE TABLE late (what text, day int NOT NULL, customer int NOT NULL);
        ALTER TABLE events ATTACH PARTITION late FOR VALUES FROM (10) TO (20);
        INSERT INTO events SELECT n % 2, n, 'e' || n FROM generate_series(0, 17) n
    """)
    app.add()
    app.sync()
    app.run("CREATE TABLE later PARTITION OF events FOR VALUES FROM (20) TO (30)")
    app.sync()
    app.run("UPDATE events SET day = day + 20 WHERE day < 3; UPDATE events SET what = 'x' WHERE day > 14")
    app.sync()
    app.assert_mirrored("events")
    assert (list(app.tables()), app.copies()) == (["events"], 1)
    # None of these sends a change.
    for statement in (
        "TRUNCATE early",
        "ALTER TABLE events DETACH PARTITION late; ALTER TABLE late RENAME customer TO former",
        """CREATE TABLE last (LIKE events); INSERT INTO last VALUES (1, 31, 'attached');
           ALTER TABLE events ATTACH PARTITION last FOR VALUES FROM (30) TO (40)""",
    ):
        app.run(statement)
        app.sync()
        app.assert_mirrored("events")


@pytest.mark.long
def test_each_schema_goes_to_its_tenant_and_shared_tables_to_global(app):
    app.run("CREATE TABLE plans (id int PRIMARY KEY, name text); INSERT INTO plans VALUES (1, 'free')")
    app.run("CREATE TABLE not_asked_for (id int)")
    for schema in ("acme", "globex"):
        app.run(f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.users (id int PRIMARY KEY, name text)")
    app.run("INSERT INTO acme.users VALUES (1, 'Ann')")
    app.add(tenant_per_schema=True, shared_tables=["plans"], namespace=app.name)
    app.sync()
    app.run(
        "CREATE SCHEMA hooli; CREATE TABLE hooli.users (id int PRIMARY KEY); INSERT INTO hooli.users VALUES (1)"
    )
    app.run(
        "INSERT INTO globex.users VALUES (1, 'Bo'); INSERT INTO plans VALUES (2, 'paid'); TRUNCATE acme.users"
    )
    app.sync()
    assert app.tenant_values() == {"acme", "globex", "hooli"}
    for schema in app.tenant_values():
        assert_same_rows(app.mirrored(app.tenant(schema), "users"), app.selected(f"{schema}.users"))
        assert len(app.tenant(schema).get(f"namespaces/{app.name}/tables")["items"]) == 1
    assert_same_rows(app.mirrored(app.tenant("global", prefixed=False), "plans"), app.selected("plans"))
    assert app.verify()["tables_compared"] == 4


@pytest.mark.long
def test_one_tenant_takes_a_copy_in_ranges_and_a_transaction_larger_than_its_buffer(app):
    app.run("CREATE TABLE items (id bigint PRIMARY KEY, label text)")
    app.run("INSERT INTO items SELECT n, md5(n::text) FROM generate_series(1, 60000) n")
    app.add(tenant=app.name)
    app.sync()
    app.run("UPDATE items SET label = label || id")
    app.sync()
    assert_same_rows(app.mirrored(app.tenant(app.name, prefixed=False), "items"), app.selected("items"))
    assert (app.verify()["rows_compared"], app.copies()) == (60_000, 1)


@pytest.mark.long
def test_an_excluded_column_never_leaves_the_database_even_under_another_name(app):
    app.run("CREATE TABLE users (customer int, id int, password text, name text, PRIMARY KEY (customer, id))")
    app.run("INSERT INTO users VALUES (1, 1, 'secret', 'Ann')")
    app.add(exclude_columns=["users.password"])
    app.sync()
    app.run("ALTER TABLE users RENAME password TO digest; ALTER TABLE users ADD age int")
    app.run(
        "INSERT INTO users VALUES (1, 2, 'secret', 'Bo', 30); UPDATE users SET digest = 'secret too', age = 1"
    )
    app.sync()
    app.assert_mirrored("users", without=["digest"])
    assert app.value("SELECT attnames::text[] FROM pg_publication_tables") == [
        "customer",
        "id",
        "name",
        "age",
    ]
    assert app.tables()["users"]["columns_left_out"] == ["digest"]


@pytest.mark.long
def test_a_publication_and_a_slot_that_were_given_are_used_and_left(app):
    app.run(ORDERS)
    app.run("CREATE TABLE unpublished (customer int PRIMARY KEY)")
    app.run("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [app.name])
    app.run("DELETE FROM orders WHERE id = 1")
    app.run("""CREATE PUBLICATION "The app's" FOR TABLE orders""")
    app.add(publication="The app's", slot=app.name)
    app.sync()
    app.run("DELETE FROM orders WHERE id = 2")
    app.sync()
    app.assert_mirrored("orders")
    assert app.tables()["unpublished"]["state"] == "skipped"
    app.source.delete()
    assert app.run("SELECT pubname FROM pg_publication") == [("The app's",)]
    # It fails unless the slot is still there.
    app.run("SELECT pg_drop_replication_slot(%s)", [app.name])


def test_a_large_copy_is_written_by_several_tasks_in_one_commit(app):
    app.run("""
        CREATE TABLE pages (customer int, id uuid, body text, PRIMARY KEY (customer, id));
        ALTER TABLE pages ALTER body SET STORAGE EXTERNAL;
        INSERT INTO pages SELECT 1, md5(n::text)::uuid, repeat(md5(n::text), 500) FROM generate_series(1, 2500) n
    """)
    app.add()
    app.sync()
    app.run("DELETE FROM pages WHERE body < '1'")
    app.source.post("resync")
    app.sync()
    app.assert_mirrored("pages")
    tenant = app.tenant(1)
    catalog = RestCatalog("mirrors", uri=app.server.url, warehouse=tenant.name, token=tenant.token)
    snapshots = catalog.load_table("default.pages").snapshots()
    assert [int(one.summary["added-data-files"]) for one in (snapshots[0], snapshots[-1])] == [2, 2]
    assert all("spark.app.id" not in one.summary.additional_properties for one in snapshots)
