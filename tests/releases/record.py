"""Writes the archive of a release: `python -m tests.releases.record 0.2`. A released one is never written again.

It holds a small data directory, what the API answered about it, and the release's routes, flags and settings.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from urllib.parse import quote

from app.cli.main import cli
from catalog_store.settings import Settings
from tests.api.openapi_checks import openapi_document
from tests.capture.debezium.envelopes import envelope, send, with_schema
from tests.capture.senders import Sender, insert
from tests.sources.apps import App
from tests.support.client import Client, Tenant
from tests.support.servers import Server
from tests.support.services import Postgres, wait_for
from tests.support.tables import ID, view_request

ARCHIVES = Path(__file__).parent
# Iceberg's metadata spells out every path, so the directory opens only where it was written.
HOME = Path("/tmp/lakeward-release")
# However old an archive is, nothing in it may have had its time.
FOREVER = {"LAKEWARD_UNDROP_DAYS": "36500", "LAKEWARD_CAPTURE_MEMORY_HOURS": "876000"}
FORMATS = ("iceberg", "delta")
COLUMNS = {"id": "int64!", "day": "date", "price": "decimal(9,2)", "tags": "list<string>", "count": "int32"}


def flags_and_settings(command=cli, path="lakeward"):
    yield from (f"{path} {flag}" for parameter in command.params for flag in parameter.opts if flag[0] == "-")
    for name, inner in getattr(command, "commands", {}).items():
        yield from (f"{path} {name}", *flags_and_settings(inner, f"{path} {name}"))
    if command is cli:
        yield from (f"LAKEWARD_{name.upper()}" for name in Settings.model_fields)


def batch(number, *events):
    listed = [
        {"sequence": sequence, "operation": operation, "table": "users", "rowId": row, "after": after}
        for sequence, operation, row, after in events
    ]
    return {"sourceDoId": "shard", "sequenceNumber": number, "events": listed}


FLUSHED = batch(1, (2, "INSERT", "a", {"id": 1}), (3, "INSERT", "b", {"id": 2}), (4, "DELETE", "b", None))
# Its first event is older than the delete, which must still be remembered.
BUFFERED = batch(2, (1, "INSERT", "b", {"id": 2}), (5, "INSERT", "c", {"id": 3}))


def fill(operator):
    """Returns the tenant, and the paths whose answers must stay."""
    users = {"name": "users", "columns": [{"name": "id", "type": "int64"}]}
    operator.put("/api/v1/templates/saas", {"namespaces": [{"name": "app", "tables": [users]}]})
    tenant = operator.new_tenant(
        "acme", template="saas", quota={"max_tables": 50}, properties={"plan": "gold"}
    )
    tenant.put("maintenance", {"compaction": {"enabled": False}, "vacuum": {"enabled": False}})
    tenant.put("cdc/settings", {"flush_seconds": 86_400})
    paths = ["", "principals", "namespaces", "namespaces/db/tables", "maintenance", "cdc/settings", "dropped"]
    for name in FORMATS:
        table = tenant.new_table(COLUMNS, name, format=name, primary_key=["id"], partition_by=["day"])
        table.write(
            [{"id": n, "day": "2026-01-01", "price": "1.50", "tags": ["é"], "count": n} for n in (1, 2)]
        )
        table.put("consumers/etl", {"cursor": table.get("changes")["cursor"]})
        table.patch(
            "schema", {"change_type": {"count": "string"}, "rename": {"tags": "labels"}, "migrate": True}
        )
        table.write([{"id": 2, "day": "2026-01-02", "count": "two"}], mode="upsert")
        paths += [table.base + path for path in ("", "/schemas", "/snapshots", "/consumers")]
    tenant.table("iceberg").put("refs/audited", {})
    tenant.v1.post("namespaces/db/views", view_request("report"))
    tenant.new_principal("none", "bi")
    tenant.post("principals/bi/grants", {"role": "reader", "namespace": "db", "table": "delta"})
    tenant.new_table({"id": "int64"}, "gone").delete()

    tenant.post("cdc?namespace=app", FLUSHED)
    tenant.post("cdc?namespace=app", batch(3, (6, "INSERT", "d", {"id": "four"})))
    tenant.post("/flush")
    paths += [
        "cdc/sources",
        "cdc/dead-letters",
        "principals/bi/grants",
        "/v1/acme/namespaces/db/views/report",
    ]
    return tenant, [*paths, "/v1/acme/namespaces/db/tables/iceberg", "/api/v1/templates/saas", "audit"]


def fill_with_later_formats(server, tenant):
    """What release 0.2 began to store. Returns the paths whose answers must stay."""
    operator = server.operator
    times = tenant.new_table({"id": "int64", "at": "time", "ns": "timestamp_ns"}, "times")
    times.write([{"id": n, "at": "09:30:00", "ns": "2026-01-01T00:00:00.000000001"} for n in (1, 2)])
    tenant.post("erase", {"tables": [{"namespace": "db", "table": "times", "filter": {"id": 1}}]})
    tenant.post("namespaces/db/views", {"name": "prices", "sql": "SELECT id, price FROM iceberg"})
    restriction = {"filter": {"id": 1}, "columns": ["id", "count"], "masks": {"count": "hash"}}
    tenant.post(
        "principals/bi/grants", {"role": "reader", "namespace": "db", "table": "iceberg", **restriction}
    )
    # Enough snapshots for the oldest to be sealed in a chunk.
    history = tenant.new_table(
        ID, "history", properties={"write.metadata.delete-after-commit.enabled": "true"}
    )
    for number in range(150):
        history.write([{"id": number}])
    # The update's null is in doubt, so it stays as a dead letter.
    vector = {"type": "array", "items": {"type": "double"}}
    for op, lsn, value in (("c", 1, [1.5] * 400), ("u", 2, None)):
        send(tenant, with_schema(envelope(op, lsn, {"id": 1, "v": value}, table="vectors"), v=vector))
    Sender(tenant, "logger", mode="log").flush(insert(1, 1, "log"))
    # No test deletes a template, so nothing is ever sent.
    operator.put(
        "/api/v1/webhooks/alerts", {"url": "https://alerts.invalid/in", "types": ["template.delete"]}
    )
    # Even a paused source connects. By a socket in this folder, it can never reach another server.
    (sockets := HOME / "sockets").mkdir()
    sockets.chmod(0o777)
    postgres = Postgres(socket_folder=sockets)
    try:
        app = App(server, postgres.new_database().replace("127.0.0.1", quote(str(sockets), safe="")))
        app.run(
            "CREATE TABLE orders (id int PRIMARY KEY, customer int); ALTER TABLE orders REPLICA IDENTITY FULL"
        )
        app.run("INSERT INTO orders VALUES (1, 7), (2, NULL)")
        app.add(tenant_name="c-{value}")
        app.sync()
        app.pause()
    finally:
        postgres.remove()
    # With its database gone it ends up so, and the answer must not change later.
    wait_for(lambda: operator.get(app.source.base)["state"] == "failed", "the source to fail")
    return [
        "erasures",
        "events",
        "namespaces/db/views/prices",
        f"{history.base}/snapshots?page_size=1000",
        "/api/v1/webhooks/alerts",
        app.source.base,
        f"{app.source.base}/unrouted",
        "/api/v1/tenants/c-7/namespaces/default/tables/orders",
    ]


def queue_writes(tenant):
    """One waits in the database, and an overwrite in the warehouse. Returns their jobs' ids."""
    table = tenant.new_table(ID, "queued")
    writes = (([{"id": 1}], "overwrite"), ([{"id": 2}], "append"))
    return [table.write(rows, mode=mode, wait=0, expect=202)["id"] for rows, mode in writes]


def answer_of(client, path):
    """Without what a source says of its database, which is gone."""
    return {key: value for key, value in client.get(path).items() if key not in ("lag_seconds", "error")}


def ask(server, tenant, query):
    """`query` is a principal's secret, or null for the admin, and its SQL."""
    secret, sql = query
    return Client(server.url, secret or tenant.token, tenant.base).post("sql", {"sql": sql})["rows"]


def rows_and_changes(tenant):
    """What takes Spark: the rows of every snapshot, and what a stored consumer has yet to read."""
    found = {}
    for table in map(tenant.table, FORMATS):
        found[table.name] = [table.rows(snapshot_id=s["snapshot_id"]) for s in table.snapshots()]
        found[f"{table.name} changes"] = table.get("changes?consumer=etl")["items"]
    return found


def queries(tenant):
    restricted = tenant.post("principals/bi/rotate")["client_secret"]
    return [
        (restricted, "SELECT * FROM db.iceberg"),
        (None, "SELECT * FROM db.prices ORDER BY id"),
        (None, "SELECT id, at FROM db.times"),
        (None, "SELECT sum(id) AS total FROM db.history"),
        (None, "SELECT id, _source_epoch FROM db.log"),
    ]


def as_recorded(url, operator, credential):
    """The tenant's admin, and the operator, who may read everything."""
    return Tenant(url, "acme", credential), Tenant(
        url, "acme", {"client_id": "", "client_secret": operator.token}
    )


def record(release):
    if (ARCHIVES / f"{release}.tar.xz").exists():
        sys.exit(f"{release} has its archive, which is never written again.")
    HOME.mkdir()
    try:
        server = Server(HOME, FOREVER)
        try:
            tenant, paths = fill(server.operator)
            paths += fill_with_later_formats(server, tenant)
            tenant.post("cdc?namespace=app", BUFFERED)
            credential = {"client_id": tenant.client_id, "client_secret": tenant.token}
            _, operator = as_recorded(server.url, server.operator, credential)
            recorded = {"credential": credential, "rows": rows_and_changes(tenant)}
            recorded["queries"] = [[query, ask(server, tenant, query)] for query in queries(tenant)]
            server.stop()
            server.arguments.append("--no-worker")
            server.start()
            recorded["jobs"] = queue_writes(tenant)
            # The audit log last, since reading a table adds to it.
            recorded["answers"] = {
                path: answer_of(operator, path) for path in sorted(paths, key="audit".__eq__)
            }
        finally:
            server.stop()
        recorded |= {"openapi": openapi_document(), "flags": list(flags_and_settings())}
        with (
            tarfile.open(ARCHIVES / f"{release}.tar.xz", "w:xz") as archive,
            tempfile.NamedTemporaryFile("w") as file,
        ):
            json.dump(recorded, file)
            file.flush()
            archive.add(file.name, "recorded.json")
            archive.add(HOME / "data", "data")
    finally:
        shutil.rmtree(HOME)


if __name__ == "__main__":
    record(sys.argv[1])
