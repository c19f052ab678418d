"""Writes the archive of a release: `python -m tests.releases.record 0.1`. A released one is never written again.

It holds a small data directory, what the API answered about it, and the release's routes, flags and settings.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from app.cli.main import cli
from catalog_store.settings import Settings
from tests.api.openapi_checks import openapi_document
from tests.support.client import Tenant
from tests.support.servers import Server
from tests.support.tables import view_request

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
    tenant.post("cdc?namespace=app", BUFFERED)
    paths += [
        "cdc/sources",
        "cdc/dead-letters",
        "principals/bi/grants",
        "/v1/acme/namespaces/db/views/report",
    ]
    return tenant, [*paths, "/v1/acme/namespaces/db/tables/iceberg", "/api/v1/templates/saas", "audit"]


def rows_and_changes(tenant):
    """What takes Spark: the rows of every snapshot, and what a stored consumer has yet to read."""
    found = {}
    for table in map(tenant.table, FORMATS):
        found[table.name] = [table.rows(snapshot_id=s["snapshot_id"]) for s in table.snapshots()]
        found[f"{table.name} changes"] = table.get("changes?consumer=etl")["items"]
    return found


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
            credential = {"client_id": tenant.client_id, "client_secret": tenant.token}
            _, operator = as_recorded(server.url, server.operator, credential)
            recorded = {"credential": credential, "rows": rows_and_changes(tenant)}
            recorded["answers"] = {path: operator.get(path) for path in paths}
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
