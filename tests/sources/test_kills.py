"""Mirrors end up equal to their source, whatever is killed and whenever."""

import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from threading import Event, Thread

import psutil
import psycopg
import pytest
import requests

from catalog_store.catalog.installation import DATABASE_NAME
from tests.sources.apps import App
from tests.sources.test_mirroring import ORDERS
from tests.sources.workloads import TABLE, TYPES, Workload
from tests.support.servers import Server, descendants, is_alive
from tests.support.services import answers, find_program, wait_for

pytestmark = pytest.mark.long
PGBENCH = ("pgbench_accounts", "pgbench_branches", "pgbench_tellers", "pgbench_history")
SETTINGS = {
    "LAKEWARD_JOB_LEASE_SECONDS": "6",
    "LAKEWARD_SOURCE_RANGE_MB": "1",
    "LAKEWARD_CAPTURE_FLUSH_SECONDS": "2",
}


def pgbench(app, *arguments, check=True):
    subprocess.run([find_program("pgbench"), *arguments, app.url], check=check, capture_output=True)


@contextmanager
def writing(app, seed):
    """Both applications go on through a restart of their database."""
    stop = Event()

    def bank():
        while not stop.wait(0.1):
            pgbench(app, "--no-vacuum", "--time=1", "--rate=100", "--client=2", check=False)

    def everything():
        workload = Workload(seed)
        while not stop.wait(0.1):
            with suppress(psycopg.OperationalError), app.connect() as connection:
                while not stop.wait(0.03):
                    workload.transaction(connection)

    threads = [Thread(target=bank), Thread(target=everything)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


class Faults:
    def __init__(self, server, database):
        self._server, self._database = server, database

    def strike(self, name):
        if name.startswith("postgres"):
            self._database.restart("immediate" if name == "postgres crash" else "fast")
            return
        for process in wait_for(
            lambda: self._server.descendants(f"{name}_process"), f"a process of the {name}"
        ):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        wait_for(lambda: answers(f"{self._server.url}/health"), "the API")


def wait_for_a_copy_under_way(app):
    def is_under_way():
        with suppress(requests.ConnectionError):
            return 0 < (app.tables().get("pgbench_accounts", {}).get("progress") or 0) < 1

    wait_for(is_under_way, "a copy that is under way", seconds=180)


def survive(server, database, seed, during_copy, later):
    chance = random.Random(seed)
    faults = Faults(server, database)
    url = database.new_database()
    with App(server, url) as bank, App(server, url) as other:
        pgbench(bank, "--initialize", "--scale=2")
        bank.run(f"{TYPES}; {TABLE}")
        for problem in bank.add(expect=400, tenant_column="bid")["problems"]:
            bank.run(problem["fix"])
        with writing(bank, seed):
            bank.add(tenant_column="bid")
            other.add()
            for name in during_copy:
                wait_for_a_copy_under_way(bank)
                faults.strike(name)
            for name in chance.sample(later, len(later)):
                time.sleep(chance.uniform(0.5, 3))
                faults.strike(name)
            assert bank.verify()["differences"] == []
        bank.sync()
        other.sync()
        assert bank.value("SELECT count(*) FROM pgbench_history") > 100
        bank.assert_mirrored(*PGBENCH, column="bid")
        other.assert_mirrored("everything")


@pytest.fixture(scope="module")
def fragile_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("kills"), SETTINGS, ["--workers", "1"])
    yield server
    server.stop()


def test_mirrors_equal_their_source_after_kills_and_a_restart_of_postgres(fragile_server, own_postgres):
    survive(
        fragile_server, own_postgres, 1, ["reader", "api", "worker"], ["reader", "reader", "postgres", "api"]
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize("seed", [2, 3, 4])
def test_the_same_with_more_faults_on_postgres_and_a_bucket(tmp_path, postgres, minio, own_postgres, seed):
    environment = SETTINGS | minio.new_warehouse() | {"LAKEWARD_DATABASE_URL": postgres.new_database()}
    server = Server(tmp_path, environment, ["--workers", "1"])
    faults = ["reader", "housekeeper", "worker", "api", "postgres", "postgres crash"]
    try:
        during_copy = random.Random(seed).sample(faults, 3)
        survive(server, own_postgres, seed, during_copy, [*faults, *faults, *["reader"] * 6])
    finally:
        server.stop()


def test_one_of_two_workers_reads_and_the_other_takes_over_when_it_hangs(fragile_server, postgres):
    server = fragile_server
    environment = os.environ | server.environment | {"LAKEWARD_DATA_DIR": str(server.folder / "data")}
    with App(server, postgres.new_database()) as app, ExitStack() as stack:
        app.run(ORDERS)
        app.run("CREATE TABLE clicks (customer int); ALTER TABLE clicks REPLICA IDENTITY FULL")
        app.add()
        app.sync()
        command = [sys.executable, "-m", "app.cli.housekeeper_process"]
        second = stack.enter_context(subprocess.Popen(command, env=environment, stdin=subprocess.PIPE))
        [first_reader] = server.descendants("reader_process")
        app.run("INSERT INTO clicks SELECT 1 FROM generate_series(1, 10)")
        app.sync()
        assert descendants(second.pid, "reader_process") == []
        hanging = [*server.descendants("housekeeper_process"), first_reader]
        # Stopped inside a transaction, a process would keep SQLite's lock from all others.
        with server_database(server) as database:
            database.execute("BEGIN IMMEDIATE")
            for process in hanging:
                process.send_signal(signal.SIGSTOP)
            database.rollback()
        try:
            app.run("INSERT INTO clicks SELECT 2 FROM generate_series(1, 10)")
            app.sync()
            assert len(descendants(second.pid, "reader_process")) == 1
        finally:
            for process in hanging:
                process.send_signal(signal.SIGCONT)
        wait_for(lambda: not is_alive(first_reader), "the first reader to give up")
        app.sync()
        # A table with no key would show a change that came twice.
        app.assert_mirrored("clicks")


def server_database(server):
    return closing(sqlite3.connect(server.folder / "data" / DATABASE_NAME, timeout=30))
