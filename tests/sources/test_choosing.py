"""Which tables and columns leave the database, and where they go, as the database changes."""

import pytest

from tests.sources.test_mirroring import ORDERS
from tests.sources.test_unseen_changes import EVENTS

pytestmark = pytest.mark.long


def test_a_detached_partition_keeps_its_parents_exclusions(app):
    app.run(EVENTS)
    warnings = {
        one["check"]: one["message"] for one in app.add(exclude_columns=["events.secret"])["warnings"]
    }
    app.sync()
    app.run("ALTER TABLE events DETACH PARTITION early")
    app.sync()
    app.assert_mirrored("events", "early", without=["secret"])
    # The warning's statement lets a migration through.
    statement = warnings["exclude_columns"].partition("transaction with ")[2].partition(". Lakeward")[0]
    app.run("ALTER TABLE events ADD n int")
    app.sync()
    app.run(f"{statement}; ALTER TABLE events ALTER n TYPE bigint USING 7")
    app.sync()
    app.assert_mirrored("events", without=["secret"])


def test_a_pattern_never_shares_a_table_of_tenants_rows(app):
    app.run("CREATE TABLE plans (id int PRIMARY KEY); INSERT INTO plans VALUES (1)")
    app.add(shared_tables=["plan*"], namespace=app.name)
    app.run("CREATE TABLE plan_payments (customer int, id int, PRIMARY KEY (customer, id))")
    app.run("INSERT INTO plan_payments VALUES (1, 1), (2, 2)")
    app.sync()
    app.assert_mirrored("plan_payments")
    app.run("ALTER TABLE plan_payments DROP customer; ALTER TABLE plan_payments ADD PRIMARY KEY (id)")
    assert [one["table"] for one in app.sync(complete=False)["behind"]] == ["plan_payments"]
    shared = app.tenant("global", prefixed=False)
    assert app.mirrored(shared, "plans") == [{"id": 1}]
    shared.table("plan_payments", app.name).get(expect=404)


def test_a_mirrored_table_that_drops_out_has_failed_until_it_is_excluded(app):
    app.run(ORDERS)
    app.run("DELETE FROM orders WHERE customer <> 1; CREATE PUBLICATION theirs FOR TABLE orders")
    app.add(publication="theirs")
    app.sync()
    app.run("ALTER PUBLICATION theirs DROP TABLE orders")
    app.sync(complete=False)
    assert app.tables()["orders"]["state"] == "failed"
    assert not app.verify()["matches"]
    app.source.put(body={"exclude_tables": ["ord*"]})
    app.sync()
    assert app.tables() == {}
