"""The API as a test calls it: over HTTP, with the status that it expects."""

import time
import uuid
from urllib.parse import quote, urljoin

import requests
from pyiceberg.catalog.rest import RestCatalog

# Only Spark's own writer honours this property, so no Arrow task writes to an Iceberg table that has it.
SPARK_ONLY = {"write.parquet.page-size-bytes": "1048576"}


class Client:
    """A path that starts with `/` is from the server's root, and any other from `base`."""

    # Otherwise Spark runs each query, so that a test which counts rows or asks twice still tests the data.
    reuses_results = False

    def __init__(self, url, token, base=""):
        self.url, self.token, self.base = url, token, base
        self._session = requests.Session()
        # Or each request would search the environment for a proxy, and for a .netrc.
        self._session.trust_env = False

    def send(self, method, path="", *, headers=None, **options):
        """The response, whatever its status."""
        if not path.startswith("/"):
            path = self.base + (path if not path or path.startswith("?") else f"/{path}")
        authorization = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        fresh = {} if self.reuses_results or method != "POST" else {"Cache-Control": "no-cache"}
        return self._session.request(
            method, self.url + path, headers=authorization | fresh | (headers or {}), timeout=300, **options
        )

    def finish(self, response):
        """Follows a 202 to its job's end."""
        deadline = time.monotonic() + 600
        while response.status_code == 202:
            assert time.monotonic() < deadline, f"The job never ended: {response.text}"
            response = self._session.get(
                urljoin(self.url, response.headers["Location"]),
                headers={"Authorization": f"Bearer {self.token}"},
                timeout=300,
            )
        return response

    def call(self, method, path="", body=None, *, expect=None, **options):
        """The parsed body, or for a failure its `error`. With no `expect`, any success will do."""
        response = self.send(method, path, json=body, **options)
        if expect != 202:
            response = self.finish(response)
        as_expected = response.status_code == expect if expect else response.ok
        assert as_expected, f"{method} {response.url} answered {response.status_code}: {response.text[:2000]}"
        parsed = response.json() if response.content else None
        return parsed["error"] if parsed and not response.ok else parsed

    def get(self, path="", **options):
        return self.call("GET", path, **options)

    def post(self, path="", body=None, **options):
        return self.call("POST", path, body, **options)

    def put(self, path="", body=None, **options):
        return self.call("PUT", path, body, **options)

    def patch(self, path="", body=None, **options):
        return self.call("PATCH", path, body, **options)

    def delete(self, path="", **options):
        return self.call("DELETE", path, **options)


class Operator(Client):
    def new_tenant(self, name=None, table_format="iceberg", **fields):
        """A tenant with the namespace `db`, as its admin, whose `new_table` makes tables of this format."""
        name = name or f"t{uuid.uuid4().hex[:12]}"
        path = f"/api/v1/tenants/{name}"
        self.put(path, fields, expect=201)
        tenant = Tenant(self.url, name, self.post(f"{path}/principals", {"name": "admin", "role": "admin"}))
        tenant.format = table_format
        tenant.post("namespaces", {"name": "db"})
        return tenant


class Tenant(Client):
    """One principal's view of a tenant. Paths are from /api/v1/tenants/{name}, and `v1`'s from /v1/{name}."""

    format = "iceberg"

    def __init__(self, url, name, credential):
        super().__init__(url, credential["client_secret"], f"/api/v1/tenants/{name}")
        self.name, self.client_id = name, credential["client_id"]
        self.v1 = Client(url, self.token, f"/v1/{name}")

    def new_principal(self, role, name=None):
        return Tenant(
            self.url, self.name, self.post("principals", {"name": name or uuid.uuid4().hex, "role": role})
        )

    def table(self, name, namespace="db"):
        return Table(self, name, namespace)

    def new_table(self, columns, name=None, namespace="db", **definition):
        """`columns` maps names to types, and a `!` after a type makes it required."""
        listed = [
            {"name": n, "type": t.rstrip("!"), "nullable": not t.endswith("!")} for n, t in columns.items()
        ]
        table = self.table(name or f"t{uuid.uuid4().hex[:12]}", namespace)
        self.post(
            f"namespaces/{quote(namespace, safe='')}/tables",
            {"name": table.name, "format": self.format, "columns": listed, **definition},
        )
        return table

    def pyiceberg(self, **properties):
        oauth = {
            "client_id": self.client_id,
            "client_secret": self.token,
            "token_url": f"{self.url}/v1/oauth/tokens",
        }
        return RestCatalog(
            "test", uri=self.url, warehouse=self.name, auth={"type": "oauth2", "oauth2": oauth}, **properties
        )


class Table(Client):
    """Paths are from the table's own under /api/v1, and `v1`'s from its own under /v1."""

    def __init__(self, tenant, name, namespace):
        path = f"namespaces/{quote(namespace, safe='')}/tables/{quote(name, safe='')}"
        super().__init__(tenant.url, tenant.token, f"{tenant.base}/{path}")
        self.tenant, self.name, self.namespace = tenant, name, namespace
        self.v1 = Client(tenant.url, tenant.token, f"{tenant.v1.base}/{path}")

    def write(self, rows, expect=None, **parameters):
        return self.post("rows", rows, params=parameters, expect=expect)

    def query(self, expect=None, **request):
        return self.post("query", request, expect=expect)

    def rows(self, **request):
        """Sorted by `id`, unless the request says otherwise."""
        return self.query(**{"sort": ["id"]} | request)["rows"]

    def ids(self, filter=None, **request):
        return [row["id"] for row in self.rows(select=["id"], filter=filter, **request)]

    def count(self, filter=None, **request):
        return self.query(filter=filter, aggregate={"n": {"$count": "*"}}, **request)["rows"][0]["n"]

    def snapshots(self):
        return self.get("snapshots")["items"]

    def writes(self):
        """Its snapshots, less those that only Delta makes: for its creation and for changes of metadata."""
        return [s for s in self.snapshots() if s["operation"] not in ("create", "metadata")]

    def commit_count(self):
        """How often it has changed since it was made."""
        if self.get()["format"] == "delta":
            return len(self.snapshots()) - 1
        return len(self.v1.get()["metadata"]["metadata-log"])

    def files(self, **request):
        return self.post("plan", request)["files"]
