"""Debezium's own embedded engine, reading a Postgres or a MySQL on loopback."""

import subprocess
import threading
import uuid
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from tests.support import maven

HERE = Path(__file__).parent


def postgres_settings(database_url):
    database = urlsplit(database_url)
    return {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "plugin.name": "pgoutput",
        "slot.name": f"slot_{uuid.uuid4().hex}",
        "database.hostname": database.hostname,
        "database.port": database.port,
        "database.user": database.username,
        "database.password": "unused",
        "database.dbname": database.path[1:],
    }


def mysql_settings(port, database, folder):
    return {
        "connector.class": "io.debezium.connector.mysql.MySqlConnector",
        "database.hostname": "127.0.0.1",
        "database.port": port,
        "database.user": "root",
        "database.password": "",
        "database.server.id": 999,
        "database.include.list": database,
        "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
        "schema.history.internal.file.filename": folder / "schemas",
    }


@cache
def _class_path(folder, connector):
    return maven.compiled(HERE / "Relay.java", HERE / "pom.xml", folder, f"-Dconnector={connector}")


@contextmanager
def started(folder, settings):
    """Gives the engine's process, which prints each record on a line. It keeps its offsets in the folder."""
    properties = {
        "name": "relay",
        "topic.prefix": "shop",
        "offset.storage.file.filename": folder / "offsets",
        "offset.flush.interval.ms": 1000,
        "poll.interval.ms": 20,
    }
    file = folder / "relay.properties"
    file.write_text("".join(f"{key}={value}\n" for key, value in (properties | settings).items()))
    class_path = _class_path(folder, "mysql" if "mysql" in settings["connector.class"] else "postgres")
    command = ["java", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-cp", class_path]
    with (folder / "relay.log").open("ab") as errors:
        process = subprocess.Popen([*command, "Relay", file], stdout=subprocess.PIPE, stderr=errors)
    # If a record never comes, this ends the wait for it.
    watchdog = threading.Timer(600, process.kill)
    watchdog.start()
    try:
        yield process
    finally:
        watchdog.cancel()
        process.kill()
        process.wait()
        process.stdout.close()


def records_of(process):
    """The JSON text of each, as it comes. A tombstone is `null`, and a line that a kill cut short is none."""
    return (line.decode().rstrip("\n") for line in process.stdout if line.endswith(b"\n"))


@contextmanager
def running(database_url, folder, settings):
    def records(process):
        yield from records_of(process)
        raise AssertionError(f"Debezium stopped: {(folder / 'relay.log').read_text()}")

    with started(folder, postgres_settings(database_url) | settings) as process:
        yield records(process)
