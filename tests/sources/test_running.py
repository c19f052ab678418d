"""Finding and mending differences, the slot's WAL, and a slot that is lost."""

import re
from contextlib import closing
from threading import Event, Thread

import pytest

from catalog_store.catalog.installation import DATABASE_NAME
from catalog_store.db.database import Database
from catalog_store.jobs.store import jobs
from catalog_store.model.records import PageRequest
from tests.jobs.test_kinds import OF_SOURCES, assert_as_declared
from tests.sources.apps import App
from tests.sources.test_mirroring import ORDERS
from tests.support.services import wait_for

RETAINED = "SELECT pg_current_wal_lsn() - restart_lsn FROM pg_replication_slots WHERE slot_name = %s"


@pytest.fixture
def mirrored(app):
    app.run(ORDERS)
    app.add()
    app.sync()
    return app


def metric(app, name):
    text = app.server.operator.send("GET", "/metrics").text
    return float(re.search(rf'^lakeward_source_{name}{{source="{app.name}"}} (\S+)$', text, re.MULTILINE)[1])


def test_a_row_changed_by_hand_is_found_by_verify_and_mended_by_resync(mirrored):
    app = mirrored
    assert app.verify() == {
        "matches": True,
        "differences": [],
        "difference_count": 0,
        "tables_compared": 3,
        "rows_compared": 30,
        "unrouted_rows": 0,
        "orphaned": [],
    }
    # Two values change places, which leaves each column's values as they were.
    swapped = [{"customer": 0, "id": 3, "note": "note 6"}, {"customer": 0, "id": 6, "note": "note 3"}]
    app.mirror(0, "orders").write(swapped, mode="upsert")
    app.mirror(1, "orders").write([{"customer": 1, "id": 500}])
    app.mirror(2, "orders").delete()
    found = app.verify()
    assert not found["matches"]
    assert [
        (one["tenant"][-1], one.get("mirror_rows"), one.get("columns")) for one in found["differences"]
    ] == [
        ("0", 10, ["note"]),
        ("1", 11, None),
        ("2", None, None),
    ]
    assert app.source.post("resync", {"tables": ["missing"]}, expect=400)["field"] == "tables"
    assert app.source.post("resync", {"tables": ["orders"]})["state"] == "copying"
    app.sync()
    app.assert_mirrored("orders")
    assert app.verify()["matches"]


@pytest.mark.long
def test_a_sources_jobs_are_stored_as_their_kinds_declare(mirrored):
    mirrored.verify()
    tenant_id = mirrored.tenant(0).get()["id"]
    database = Database(f"sqlite:///{mirrored.server.folder / 'data' / DATABASE_NAME}")
    with closing(database), database.read() as connection:
        pages = (
            jobs.list_all(connection, one, PageRequest(), owner=None, state=None) for one in (None, tenant_id)
        )
        stored = [(job, jobs.parameters(connection, job.id)) for page in pages for job in page.items]
    assert {job.kind for job, _ in stored} >= OF_SOURCES
    for job, parameters in stored:
        assert_as_declared(job, parameters)


@pytest.mark.long
def test_verify_and_resync_are_exact_while_the_application_writes(mirrored):
    app = mirrored
    stop = Event()

    def write():
        with app.connect() as connection:
            while not stop.wait(0.002):
                connection.execute(
                    "UPDATE orders SET amount = amount + 1, customer = (customer + 1) % 3 WHERE random() < 0.1"
                )

    writer = Thread(target=write)
    writer.start()
    try:
        assert app.verify()["differences"] == []
        app.source.post("resync")
        while app.source.get()["state"] == "copying":
            assert app.mirrored(app.tenant(0), "orders")
        assert app.verify()["differences"] == []
    finally:
        stop.set()
        writer.join()
    app.sync()
    app.assert_mirrored("orders")


@pytest.mark.long
def test_a_mirror_that_is_dropped_or_loses_a_column_is_copied_again_at_its_next_change(mirrored):
    app = mirrored
    app.mirror(0, "orders").delete()
    app.mirror(1, "orders").patch("schema", {"drop": ["note"], "migrate": True})
    app.mirror(2, "orders").patch("schema", {"rename": {"note": "remark"}})
    app.run("UPDATE orders SET note = 'changed' WHERE id <= 3")
    app.sync()
    app.assert_mirrored("orders", but=[2])
    assert [row["remark"] for row in app.mirror(2, "orders").rows(limit=2)] == ["changed", "note 5"]
    assert app.verify()["matches"]


@pytest.mark.long
def test_the_slot_keeps_no_wal_for_a_busy_table_that_is_not_mirrored(mirrored):
    app = mirrored
    slot = app.source.get()["slot"]
    app.run("CREATE TABLE busy (text text)")
    for _ in range(3):
        app.run("INSERT INTO busy SELECT repeat('x', 1000) FROM generate_series(1, 20000)")

        def is_level():
            # Postgres moves a slot on only at such a record, which it writes by itself every 15 seconds.
            app.run("CHECKPOINT")
            return app.value(RETAINED, [slot]) < 4_000_000

        wait_for(is_level, "the slot to let go of 20 MB")
    wait_for(
        lambda: metric(app, "lag_bytes") < 4_000_000 and metric(app, "lag_seconds") < 5, "the lag to be small"
    )
    app.source.put(body={"paused": True})
    app.run("INSERT INTO busy SELECT repeat('x', 1000) FROM generate_series(1, 20000)")
    wait_for(
        lambda: metric(app, "lag_bytes") > 20_000_000 and metric(app, "lag_seconds") > 2, "the lag to grow"
    )
    assert metric(app, "retained_bytes") > 20_000_000
    assert app.source.get()["state"] == "paused"


@pytest.mark.long
@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("SELECT pg_drop_replication_slot('{slot}')", "is gone"),
        ("SELECT pg_replication_slot_advance('{slot}', pg_current_wal_lsn())", "something else has read it"),
        ("DROP PUBLICATION {slot}", "has been dropped"),
    ],
)
def test_a_gap_in_the_stream_fails_the_source_until_a_resync(mirrored, statement, reason):
    app = mirrored
    slot = app.pause()
    app.run("DELETE FROM orders WHERE id < 10")
    app.run(statement.format(slot=slot))
    assert_fails_until_a_resync(app, reason)


@pytest.mark.long
def test_a_slot_that_postgres_invalidates_fails_the_source_until_a_resync(source_server, own_postgres):
    with App(source_server, own_postgres.new_database()) as app:
        app.run(ORDERS)
        app.run("ALTER SYSTEM SET max_slot_wal_keep_size = '1MB'")
        assert app.value("SELECT pg_reload_conf()")
        app.add()
        app.sync()
        app.pause()
        for number in range(3):
            app.run("DELETE FROM orders WHERE id = %s", [number])
            app.run("SELECT pg_switch_wal(); CHECKPOINT")
        assert app.value("SELECT wal_status FROM pg_replication_slots") == "lost"
        assert_fails_until_a_resync(app, "invalidated")


def assert_fails_until_a_resync(app, reason):
    app.source.put(body={"paused": False})
    error = app.wait_for_state("failed")["error"]
    assert reason in error
    assert f"lakeward source resync {app.name}" in error
    assert error in app.source.post("sync", expect=409)["message"]
    assert metric(app, "failed") == 1
    failures = app.server.operator.get("/api/v1/events?types=source.failed&wait=30")["items"]
    assert [one["data"]["needs_resync"] for one in failures if one["subject"] == app.name] == [True]
    app.source.post("resync", {"tables": ["orders"]}, expect=409)
    app.source.post("resync")
    app.sync()
    app.run("DELETE FROM orders WHERE id > 25")
    app.sync()
    app.assert_mirrored("orders")
    assert (app.source.get()["state"], app.source.get()["error"]) == ("streaming", None)


def test_a_stopped_source_neither_fails_the_applications_writes_nor_keeps_its_wal(mirrored):
    app = mirrored
    slot = app.pause()
    app.run("ALTER TABLE orders DROP CONSTRAINT orders_pkey")
    wait_for(lambda: not app.run("SELECT 1 FROM pg_publication_rel"), "the table to leave the publication")
    app.run("UPDATE orders SET note = 'written'")
    app.run("ALTER TABLE orders ADD PRIMARY KEY (customer, id)")
    app.run(f"DROP PUBLICATION {app.source.get()['publication']}")
    app.resume()
    app.wait_for_state("failed")
    wait_for(lambda: not app.run(RETAINED, [slot]), "the slot to be dropped")
    assert_fails_until_a_resync(app, "has been dropped")


def test_a_url_of_another_database_is_refused(mirrored, postgres):
    refusal = mirrored.source.put(body={"url": postgres.new_database()}, expect=400)
    assert [problem["check"] for problem in refusal["problems"]] == ["url"]
