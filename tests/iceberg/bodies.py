"""The protocol's requests, and a table that sends them. No data or manifest file is ever written."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from types import SimpleNamespace

from catalog_store.model.clock import now_ms
from catalog_store.model.location import Location
from tests.support.client import Client


def field(field_id, name, kind, required=False, **others):
    return {"id": field_id, "name": name, "type": kind, "required": required, **hyphenated(others)}


def struct(*fields):
    return {"type": "struct", "fields": list(fields)}


def hyphenated(values):
    return {name.replace("_", "-"): value for name, value in values.items()}


def update(action, **values):
    return {"action": action, **hyphenated(values)}


def requirement(kind, **values):
    return {"type": f"assert-{kind}", **hyphenated(values)}


def set_properties(values):
    return update("set-properties", updates=values)


def set_ref(name, snapshot_id, kind="branch", **others):
    return update("set-snapshot-ref", ref_name=name, type=kind, snapshot_id=snapshot_id, **others)


def use_schema(schema):
    return [update("add-schema", schema=schema), update("set-current-schema", schema_id=-1)]


def partition(source_id, transform, name, **others):
    return {"source-id": source_id, "transform": transform, "name": name, **hyphenated(others)}


def sort_key(source_id, transform="identity"):
    return {"source-id": source_id, "transform": transform, "direction": "asc", "null-order": "nulls-first"}


def statistics_file(snapshot_id, path):
    blob = {
        "type": "apache-datasketches-theta-v1",
        "snapshot-id": snapshot_id,
        "sequence-number": 1,
        "fields": [1],
    }
    sizes = {"file-size-in-bytes": 100, "file-footer-size-in-bytes": 10}
    return {"snapshot-id": snapshot_id, "statistics-path": path, **sizes, "blob-metadata": [blob]}


SCHEMA = struct(field(1, "id", "long", True), field(2, "ts", "timestamptz"), field(3, "note", "string"))


def table_request(name="t", **others):
    return {"name": name, "schema": SCHEMA, **hyphenated(others)}


def view_version(*dialects, sql="select 1", **others):
    queries = [{"type": "sql", "sql": sql, "dialect": dialect} for dialect in dialects or ["spark"]]
    version = {
        "version-id": 1,
        "timestamp-ms": 1000,
        "schema-id": 0,
        "summary": {},
        "default-namespace": ["db"],
    }
    return {**version, "representations": queries, **hyphenated(others)}


def view_request(name="v", **others):
    return {"name": name, "schema": SCHEMA, "view-version": view_version(), **others}


def identifier(name, namespace=("db",)):
    return {"namespace": list(namespace), "name": name}


def snapshot_of(metadata, snapshot_id, **others):
    """The next snapshot on main."""
    version, parent = metadata["format-version"], metadata["refs"].get("main", {}).get("snapshot-id")
    snapshot = {
        "snapshot-id": snapshot_id,
        "timestamp-ms": now_ms(),
        "manifest-list": f"{metadata['location']}/metadata/snap-{snapshot_id}.avro",
        "summary": {"operation": "append"},
    }
    snapshot |= {} if parent is None else {"parent-snapshot-id": parent}
    snapshot |= {"sequence-number": metadata["last-sequence-number"] + 1} if version > 1 else {}
    snapshot |= {"first-row-id": metadata["next-row-id"], "added-rows": 10} if version > 2 else {}
    return snapshot | hyphenated(others)


def append_to(metadata, snapshot_id, **others):
    """The commit of an engine that appends to main."""
    head = metadata["refs"].get("main", {}).get("snapshot-id")
    return {
        "requirements": [requirement("ref-snapshot-id", ref="main", snapshot_id=head)],
        "updates": [
            update("add-snapshot", snapshot=snapshot_of(metadata, snapshot_id, **others)),
            set_ref("main", snapshot_id),
        ],
    }


def creation_of(staged):
    """The commit that creates a staged table, with the snapshot 1."""
    updates = [
        update("assign-uuid", uuid=staged["table-uuid"]),
        update("upgrade-format-version", format_version=staged["format-version"]),
        *use_schema(staged["schemas"][0]),
        update("set-location", location=staged["location"]),
    ]
    return {"requirements": [requirement("create")], "updates": updates + append_to(staged, 1)["updates"]}


def new_key():
    return {"Idempotency-Key": str(uuid.uuid4())}


class Entry(Client):
    """A table or view of the namespace `db`, under /v1."""

    def __init__(self, tenant, name, collection="tables", *, url=None):
        super().__init__(
            url or tenant.url, tenant.token, f"{tenant.v1.base}/namespaces/db/{collection}/{name}"
        )
        self.tenant, self.name = tenant, name

    def metadata(self):
        return self.get()["metadata"]

    def commit(self, *updates, requirements=()):
        return self.post("", {"requirements": list(requirements), "updates": list(updates)})["metadata"]

    def append(self, snapshot_id, **others):
        return self.post("", append_to(self.metadata(), snapshot_id, **others))["metadata"]

    def refusal(self, *updates, requirements=(), status=400):
        """The message with which the commit is refused. It must change nothing."""
        before = self.get()["metadata-location"]
        error = self.post("", {"requirements": list(requirements), "updates": list(updates)}, expect=status)
        assert self.get()["metadata-location"] == before
        return error["message"]


def create_table(tenant, name="t", version=2, properties=None, **others):
    properties = {"format-version": str(version), **(properties or {})}
    tenant.v1.post("namespaces/db/tables", table_request(name, properties=properties, **others), expect=200)
    return Entry(tenant, name)


def stage_table(tenant, name="t", **others):
    return tenant.v1.post("namespaces/db/tables", table_request(name, stage_create=True, **others))[
        "metadata"
    ]


def create_view(tenant, name="v", **others):
    tenant.v1.post("namespaces/db/views", view_request(name, **others), expect=200)
    return Entry(tenant, name, "views")


def register(tenant, name, path, expect=200, **others):
    body = {"name": name, "metadata-location": str(path), **others}
    return tenant.v1.post("namespaces/db/register", body, expect=expect)


def table_names(tenant):
    return [found["name"] for found in tenant.v1.get("namespaces/db/tables")["identifiers"]]


def store_of(api):
    """The store that the server itself uses for its warehouse."""
    warehouse = api.catalog.resources.warehouse
    return warehouse.store(SimpleNamespace(storage=None), warehouse.root)


def at_once(function, arguments):
    """Each call on a thread of its own, all starting together."""
    start = Barrier(len(arguments))

    def call(argument):
        start.wait(60)
        return function(argument)

    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(call, arguments))


def files_in(api, folder):
    return sorted(str(file.location) for file in store_of(api).list(Location.parse(folder)))
