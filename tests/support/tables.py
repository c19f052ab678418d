"""What the API's tests share: small resources, and a look behind the API at its database and files."""

import uuid

import pyarrow as pa
import sqlalchemy as sa

from catalog_store import schema
from catalog_store.model.location import Location
from catalog_store.model.records import Lane
from tests.support.client import Client

ID = {"id": "int64"}
ID_COLUMNS = [{"name": "id", "type": "int64"}]
ICEBERG_SCHEMA = {"type": "struct", "fields": [{"id": 1, "name": "id", "type": "long", "required": False}]}


def unique(prefix="n"):
    return f"{prefix}{uuid.uuid4().hex[:12]}"


def names(page):
    return [item["name"] for item in page["items"]]


def spanning(api, role):
    """A new principal that spans tenants."""
    issued = api.operator.post("/api/v1/principals", {"name": unique(role), "role": role})
    return Client(api.url, issued["client_secret"])


def with_token(client, token):
    return Client(client.url, token, client.base)


def view_request(name):
    sql = {"type": "sql", "sql": "select 1 id", "dialect": "spark"}
    version = {"version-id": 1, "timestamp-ms": 1, "schema-id": 0, "summary": {}, "default-namespace": []}
    return {"name": name, "schema": ICEBERG_SCHEMA, "view-version": version | {"representations": [sql]}}


def table_at(tenant, location, name=None, **properties):
    name = name or unique()
    request = {"name": name, "schema": ICEBERG_SCHEMA, "location": location, "properties": properties}
    tenant.v1.post("namespaces/db/tables", request)
    return tenant.table(name)


def append(table, ids):
    loaded = table.tenant.pyiceberg().load_table((table.namespace, table.name))
    loaded.append(pa.table({"id": pa.array(ids, pa.int64())}))


def read_ids(table):
    loaded = table.tenant.pyiceberg().load_table((table.namespace, table.name))
    return sorted(loaded.scan().to_arrow()["id"].to_pylist())


def outside_folder(api):
    """A new folder beside the warehouse, such as an operator would allow."""
    root = api.catalog.resources.warehouse.root
    return f"s3://{root.bucket}/{unique()}" if root.scheme == "s3" else f"file://{api.folder}/{unique()}"


def store_of(api):
    """The server's own storage, which tenants without a bucket of their own share."""
    name = unique()
    api.operator.put(f"/api/v1/tenants/{name}")
    tenant, warehouse = (
        api.catalog.authentication.authenticate(api.operator.token, name).tenant,
        api.catalog.resources.warehouse,
    )
    return warehouse.store(tenant, warehouse.root)


def files_in(store, folder):
    return sorted(str(file.location) for file in store.list(Location.parse(folder)))


def stored_rows(api):
    """The whole database, less the refusals and reads that it counts."""
    # Or reading events, which numbers them, would be a change.
    api.catalog.events.stream.advance()
    with api.catalog.resources.database.read() as connection:
        return {
            name: connection.execute(
                sa.select(table)
                .where(table.c.refusal_key.is_(None) if table is schema.core.audit else sa.true())
                .order_by(*table.primary_key)
            ).all()
            for name, table in schema.metadata.tables.items()
        }


def run_purges(api):
    """Does the worker's part. Returns, for each job, whether it deleted files."""
    queue, purging, outcomes = api.catalog.job_queue, api.catalog.purging, []
    while claim := queue.claim(Lane.WRITE):
        target = claim.job.entry_id
        deleted = purging.purge_entry(claim.tenant, target) if claim.tenant else purging.purge_tenant(target)
        queue.succeed(claim, {"files_deleted": deleted})
        outcomes.append(deleted)
    return outcomes
