"""A tenant with a table of every type, and a comparison of two tenants."""

import json

from tests.capture.senders import Sender, delete, insert, update
from tests.support.client import Tenant

TYPES = {
    "id": "int64!",
    "flag": "boolean",
    "small": "int32",
    "single": "float32",
    "double": "float64",
    "amount": "decimal(38,10)",
    "text": "string",
    "bytes": "binary",
    "code": "fixed(2)",
    "uuid": "uuid",
    "day": "date",
    "local": "timestamp",
    "moment": "timestamptz",
    "clock": "time",
    "nanos": "timestamp_ns",
    "any": "variant",
    "list": "list<variant>",
    "map": "map<int32,uuid>",
    "struct": "struct<a:list<struct<b:string>>,`c d`:decimal(5,2)>",
}
NOT_IN_DELTA = {
    "clock": "string",
    "nanos": "string",
    "code": "binary",
    "uuid": "string",
    "map": "map<int32,string>",
}
UUID = "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"
ROWS = [
    {
        "id": 2**63 - 1,
        "flag": True,
        "small": -(2**31),
        "single": 0.1,
        "double": "NaN",
        "amount": "1234567890123456789012345678.0123456789",
        "text": '=1+1,"ü"\n',
        "bytes": "AP8=",
        "code": "AP8=",
        "uuid": UUID,
        "day": "0001-01-01",
        "local": "9999-12-31T23:59:59.999999",
        "moment": "1500-01-01T00:00:00.000001Z",
        "clock": "23:59:59.999999",
        "nanos": "1969-12-31T23:59:59.999999999",
        "any": {"a": [1, 2.5, None, "x"]},
        "list": ["NA", {"b": True}, None],
        "map": {"1": UUID, "2": None},
        "struct": {"a": [{"b": ""}, None], "c d": "1.50"},
    },
    {"id": 2, "double": -0.0, "text": "", "bytes": "", "any": "NA", "list": [], "map": {}, "struct": {}},
    {"id": 3, "text": "NA", "any": ""},
    {"id": 4},
]


def as_operator(server, name):
    return Tenant(server.url, name, {"client_secret": server.operator.token, "client_id": ""})


def fill(tenant):
    columns = TYPES | (NOT_IN_DELTA if tenant.format == "delta" else {})
    layout = {"primary_key": ["id"], "partition_by": ["month(day)", "code"], "sort_by": ["-small"]}
    if tenant.format == "delta":
        layout["partition_by"].remove("code")
    tenant.new_table(columns, "types", properties={"owner": "sales"}, **layout).write(ROWS)
    tenant.post("namespaces", {"name": ["a b", "c.d"], "properties": {"k": "v"}})
    tenant.new_table({"id": "int64"}, "empty/..", "a b\x1fc.d")
    sender = Sender(tenant, format=tenant.format)
    sender.flush(*(insert(n, n, name="a") for n in range(1, 5)))
    sender.flush(update(5, 1, name="b"), delete(6, 2))
    tenant.put("namespaces/db/views/named", {"sql": "SELECT id, name FROM t WHERE id > 1"})


def contents(tenant):
    """All that a user sees of it, less ids, times and locations. Rows are text, since NaN equals nothing."""
    found = {}
    for namespace in tenant.get("namespaces")["items"]:
        found[namespace["name"]] = namespace["properties"]
        path = tenant.table("t", namespace["name"]).base.removesuffix("/tables/t")
        for listed in tenant.get(f"{path}/tables")["items"]:
            table = tenant.table(listed["name"], namespace["name"])
            shown = table.get()
            keys = ("format", "format_version", "columns", "partition_by", "sort_by", "primary_key")
            found[namespace["name"], table.name] = _described(shown, keys), json.dumps(table.rows())
        for listed in tenant.get(f"{path}/views")["items"]:
            rows = tenant.post("sql", {"sql": f"SELECT * FROM db.{listed['name']} ORDER BY id"})["rows"]
            shown = tenant.get(f"{path}/views/{listed['name']}")
            found[namespace["name"], listed["name"]] = _described(shown, ("sql", "columns")), rows
    return found


def _described(shown, keys):
    properties = {key: text for key, text in shown["properties"].items() if key != "lakeward.imported-from"}
    return {key: shown[key] for key in keys} | {"properties": properties}


def purge(server, tenant):
    tenant_id = as_operator(server, tenant.name).get()["id"]
    server.operator.delete(f"{tenant.base}?cascade=true&purge=true")
    assert server.operator.delete(f"/api/v1/dropped/{tenant_id}")["files_deleted"]
