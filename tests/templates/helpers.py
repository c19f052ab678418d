"""A template as a test uses it, with the test in the worker's place."""

import time
from threading import Event

from catalog_store.model.clock import now_ms, rfc3339
from catalog_store.model.records import Lane
from tests.support.client import Client, Tenant
from tests.support.servers import InProcess
from tests.support.tables import unique

ORDERS = {"id": "int64!", "total": "int32", "note": "string"}


def table(name, columns, **definition):
    """As `Tenant.new_table` takes them. A name such as `new<old` is a rename."""
    listed = []
    for spelled, kind in columns.items():
        column, _, former = spelled.partition("<")
        listed.append({"name": column, "type": kind.rstrip("!"), "nullable": not kind.endswith("!")})
        listed[-1] |= {"renamed_from": former} if former else {}
    return {"name": name, "columns": listed, **definition}


def content(*tables, **more):
    return {"namespaces": [{"name": "db", "tables": list(tables)}], **more}


def columns_of(client):
    return {c["name"]: c["type"] + ("" if c["nullable"] else "!") for c in client.get()["columns"]}


def statuses(result):
    return {item["tenant"]: item["status"] for item in result["items"]}


def moment():
    """A time after all that has happened, and before all that will."""
    time.sleep(0.003)
    now = now_ms()
    time.sleep(0.003)
    return rfc3339(now)


def run_rollout(api, claim, progress=lambda _: None):
    api.catalog.job_queue.succeed(claim, api.catalog.templates.begin_rollout(claim, Event()).run(progress))


class Template(Client):
    def __init__(self, api, *tables, **more):
        self.api, self.name, self._made = api, unique("tpl"), 0
        super().__init__(api.url, api.operator.token, f"/api/v1/templates/{self.name}")
        self.put("", content(*tables, **more), expect=201)

    def change(self, *tables, expect=200, **more):
        return self.put("", content(*tables, **more), expect=expect)

    def new_tenant(self, **fields):
        """As its admin. Their names sort in the order that they were made."""
        self._made += 1
        name = f"{self.name}-{self._made:03}"
        self.put(f"/api/v1/tenants/{name}", {"template": self.name, **fields}, expect=201)
        return Tenant(
            self.url, name, self.post(f"/api/v1/tenants/{name}/principals", {"name": "a", "role": "admin"})
        )

    def submit(self, **request):
        return self.post("rollout?wait=0", request, expect=202)["id"]

    def claim(self):
        return self.api.catalog.job_queue.claim(Lane.CATALOG)

    def roll_out(self, **request):
        if not isinstance(self.api, InProcess):
            return self.post("rollout", request)
        job_id = self.submit(**request)
        run_rollout(self.api, self.claim())
        return self.get(f"/api/v1/jobs/{job_id}/result")

    def outcome(self, **request):
        """Of the template's one tenant."""
        [item] = self.roll_out(**request)["items"]
        return item
