"""An application's database, the source that mirrors it, and a comparison that shares no code with the product."""

import math
import struct
import uuid
from collections import Counter, defaultdict
from decimal import Decimal

import psycopg
from psycopg import sql
from psycopg.rows import dict_row
from psycopg.types import TypeInfo
from psycopg.types.string import TextLoader
from pyiceberg.catalog.rest import RestCatalog

from tests.support.client import Client, Tenant
from tests.support.services import wait_for

OWN_COLUMNS = ("_source", "_source_row_id", "_sequence")
_AS_TEXT = ("json", "jsonb", "interval", "time", "timetz", "inet", "int4range")
_FLOAT4 = 700


class App:
    """Its tenants are named by a prefix of its own and a value."""

    def __init__(self, server, url):
        self.server, self.url = server, url
        self.name = f"s{uuid.uuid4().hex[:8]}"
        self.source = Client(server.url, server.operator.token, f"/api/v1/sources/{self.name}")
        self.namespace = "default"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.source.send("DELETE", "?force=true")

    def connect(self, **options):
        connection = psycopg.connect(self.url, autocommit=True, prepare_threshold=None, **options)
        connection.execute("SET TimeZone = UTC; SET DateStyle = ISO; SET extra_float_digits = 3")
        for name in _AS_TEXT:
            connection.adapters.register_loader(name, TextLoader)
        return connection

    def run(self, statement, parameters=None):
        with self.connect() as connection:
            cursor = connection.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else None

    def value(self, statement, parameters=None):
        return self.run(statement, parameters)[0][0]

    def add(self, expect=201, query="", **fields):
        """By the column `customer`, unless the fields say otherwise."""
        if "tenant" not in fields:
            fields = {"tenant_name": f"{self.name}-{{value}}", **fields}
            fields = fields if "tenant_per_schema" in fields else {"tenant_column": "customer", **fields}
        self.namespace = fields.get("namespace", self.namespace)
        return self.source.put(query, {"url": self.url, "create_tenants": True, **fields}, expect=expect)

    def sync(self, *, complete=True):
        result = self.source.post("sync")
        assert result["complete"] == complete, result
        return result

    def verify(self):
        return self.source.post("verify")

    def wait_for_state(self, state):
        return wait_for(
            lambda: (found := self.source.get())["state"] == state and found, f"the state {state}"
        )

    def pause(self):
        """Return the slot's name, once nothing reads it."""
        slot = self.source.put(body={"paused": True})["slot"]
        active = "SELECT active FROM pg_replication_slots WHERE slot_name = %s"
        wait_for(lambda: not self.value(active, [slot]), "the reader to stop")
        return slot

    def resume(self):
        self.source.put(body={"paused": False})

    def tables(self):
        return {table["name"].removeprefix("public."): table for table in self.source.get()["tables"]}

    def copies(self):
        """How many scans have copied its tables so far."""
        listed = self.server.operator.get("/api/v1/jobs?page_size=1000")["items"]
        return sum(job["kind"] == "source_copy" and job["submitted_by"].endswith(self.name) for job in listed)

    def tenant(self, value, *, prefixed=True):
        name = f"{self.name}-{value}" if prefixed else value
        return Tenant(self.server.url, name, {"client_secret": self.server.operator.token, "client_id": ""})

    def tenant_values(self):
        listed = self.server.operator.get("/api/v1/tenants", params={"search": self.name, "page_size": 1000})
        return {tenant["name"].removeprefix(f"{self.name}-") for tenant in listed["items"]}

    def mirror(self, value, table):
        return self.tenant(value).table(table, self.namespace)

    def columns(self, value, table):
        listed = self.mirror(value, table).get()["columns"]
        return {column["name"]: column["type"] for column in listed if column["name"] not in OWN_COLUMNS}

    def mirrored(self, tenant, table):
        """As PyIceberg reads them."""
        catalog = RestCatalog("mirrors", uri=self.server.url, warehouse=tenant.name, token=tenant.token)
        rows = catalog.load_table((self.namespace, table)).scan().to_arrow().drop_columns(OWN_COLUMNS)
        return rows.to_pylist()

    def selected(self, table):
        with self.connect(row_factory=dict_row) as connection:
            for row in connection.execute("SELECT typname FROM pg_type WHERE typtype = 'e'").fetchall():
                TypeInfo.fetch(connection, row["typname"]).register(connection)
            cursor = connection.execute(sql.SQL("SELECT * FROM {}").format(sql.Identifier(*table.split("."))))
            reals = [column.name for column in cursor.description if column.type_code == _FLOAT4]
            return [row | {name: _as_float32(row[name]) for name in reals} for row in cursor]

    def assert_mirrored(self, *tables, column="customer", without=(), but=()):
        """Each of its tenants, `but` those of these values, has exactly its own rows of each table."""
        values = self.tenant_values() - set(map(str, but))
        for table in tables:
            wanted = defaultdict(list)
            for row in self.selected(table):
                wanted[str(row[column])].append({k: v for k, v in row.items() if k not in without})
            assert wanted.keys() - set(map(str, but)) <= values
            for value in values:
                assert_same_rows(
                    self.mirrored(self.tenant(value), table), wanted[value], f"{table} of {value}"
                )


def assert_same_rows(found, wanted, what=""):
    found, wanted = (
        Counter(tuple(sorted((k, _plain(v)) for k, v in row.items())) for row in rows)
        for rows in (found, wanted)
    )
    surplus, lacking = list(found - wanted), list(wanted - found)
    assert not surplus, (
        f"{what} has {len(surplus)} wrong rows: {surplus[0]!s:.1500}, against {lacking[:1]!s:.1500}"
    )
    assert not lacking, f"{what} lacks {len(lacking)} rows: {lacking[0]!s:.1500}"


def _as_float32(value):
    return value and struct.unpack("f", struct.pack("f", value))[0]


def _plain(value):
    if isinstance(value, list):
        return tuple(map(_plain, value))
    if isinstance(value, float):
        return "NaN" if math.isnan(value) else (value, math.copysign(1, value))
    # The type counts too, or 1 would pass for True or Decimal(1).
    return (type(value).__name__, value) if isinstance(value, bool | Decimal) else value
