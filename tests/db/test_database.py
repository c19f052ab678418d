import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Timer

import pytest
import sqlalchemy as sa

from catalog_store.db.database import Database, lock_globally
from catalog_store.db.migrate import upgrade
from catalog_store.db.schema import job_steps, workers
from catalog_store.model.errors import CommitStateUnknownError
from tests.support.client import Client
from tests.support.services import Postgres


@pytest.fixture
def database(connect):
    upgrade(database := connect())
    return database


@pytest.fixture(scope="module")
def own_postgres(postgres):
    yield (server := Postgres())
    server.remove()


def add(connection, name):
    connection.execute(sa.insert(workers).values(id=name, seen_at=0))


def stored(database):
    with database.read() as connection:
        return connection.scalars(sa.select(workers.c.id).order_by(workers.c.id)).all()


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_transaction_that_raises_stores_nothing(database, failure):
    with pytest.raises(failure), database.write() as connection:
        add(connection, "lost")
        raise failure
    with database.write() as connection:
        add(connection, "kept")
    assert stored(database) == ["kept"]


def test_a_broken_foreign_key_undoes_the_statements_before_it(database):
    with pytest.raises(sa.exc.IntegrityError), database.write() as connection:
        add(connection, "lost")
        connection.execute(sa.insert(job_steps).values(job_id="missing", step="s", outcome={}))
    assert stored(database) == []


def test_a_change_shows_only_once_it_is_committed(database):
    with database.write() as connection:
        add(connection, "w")
        assert stored(database) == []
    assert stored(database) == ["w"]


def test_text_sorts_by_its_bytes_whatever_the_locale(database):
    with database.write() as connection:
        for name in ("b", "B", "a_b", "a/b", "é", "ab"):
            add(connection, name)
    assert stored(database) == ["B", "a/b", "a_b", "ab", "b", "é"]


def test_the_global_lock_loses_no_update_between_servers(database, connect):
    with database.write() as connection:
        add(connection, "counter")

    def count(server):
        for _ in range(10):
            with server.write() as connection:
                lock_globally(connection, "test")
                seen = connection.scalar(sa.select(workers.c.seen_at))
                connection.execute(sa.update(workers).values(seen_at=seen + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, [connect() for _ in range(4)]))
    with database.read() as connection:
        assert connection.scalar(sa.select(workers.c.seen_at)) == 40


def test_the_api_says_when_postgres_is_down_and_recovers_by_itself(own_postgres, new_api):
    api = new_api({"LAKEWARD_DATABASE_URL": own_postgres.new_database()})
    tenant, anyone = api.operator.new_tenant(), Client(api.url, None)
    with pytest.raises(CommitStateUnknownError), api.catalog.resources.database.write() as connection:
        add(connection, "unconfirmed")
        own_postgres.stop()

    health = anyone.send("GET", "/health")
    assert (health.status_code, health.json()["status"]) == (503, "down")
    assert tenant.post("namespaces", {"name": "later"}, expect=503) == {
        "message": "The catalog's database is not answering.",
        "type": "ServiceUnavailableException",
        "code": 503,
        "retryable": True,
    }

    own_postgres.start()
    tenant.post("namespaces", {"name": "later"}, expect=201)
    assert anyone.get("/health")["checks"]["database"] == "ok"


def test_a_restart_between_two_requests_fails_neither(own_postgres, new_api):
    tenant = new_api({"LAKEWARD_DATABASE_URL": own_postgres.new_database()}).operator.new_tenant()
    own_postgres.stop()
    own_postgres.start()
    tenant.post("namespaces", {"name": "later"}, expect=201)


def test_a_new_sqlite_file_is_waited_for_while_another_server_sets_it_up(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/catalog.db")
    with closing(sqlite3.connect(tmp_path / "catalog.db", check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        Timer(0.3, other.rollback).start()
        with database.read() as connection:
            assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
    database.close()
