"""Debezium's own embedded engine, reading a Postgres on loopback."""

import subprocess
import threading
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from tests.support import maven

HERE = Path(__file__).parent


@contextmanager
def running(database_url, folder, settings):
    """Gives the JSON text of each record, as it comes. A tombstone is `null`."""
    database = urlsplit(database_url)
    properties = {
        "name": "relay",
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "plugin.name": "pgoutput",
        "topic.prefix": "shop",
        "slot.name": f"slot_{uuid.uuid4().hex}",
        "database.hostname": database.hostname,
        "database.port": database.port,
        "database.user": database.username,
        "database.password": "unused",
        "database.dbname": database.path[1:],
        "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
        "poll.interval.ms": 20,
    }
    file, log = folder / "relay.properties", folder / "relay.log"
    file.write_text("".join(f"{key}={value}\n" for key, value in (properties | settings).items()))
    class_path = maven.compiled(HERE / "Relay.java", HERE / "pom.xml", folder)
    command = ["java", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-cp", class_path]
    with log.open("wb") as errors:
        process = subprocess.Popen([*command, "Relay", file], stdout=subprocess.PIPE, stderr=errors)

    def records():
        yield from (line.decode().rstrip("\n") for line in process.stdout)
        raise AssertionError(f"Debezium stopped: {log.read_text()}")

    # If a record never comes, this ends the wait for it.
    watchdog = threading.Timer(600, process.kill)
    watchdog.start()
    try:
        yield records()
    finally:
        watchdog.cancel()
        process.kill()
        process.communicate()
