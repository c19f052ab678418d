"""Envelopes in the form that Debezium gives them."""

PLACEHOLDER = "__debezium_unavailable_value"


def envelope(op, lsn, after=None, before=None, table="users", **source):
    position = {} if lsn is None else {"lsn": lsn, "schema": "public"}
    return {
        "op": op,
        "before": before,
        "after": after,
        "source": {"name": "shop", "table": table} | position | source,
    }


def with_schema(payload, **fields):
    row = {"type": "struct", "fields": [{"field": name, **schema} for name, schema in fields.items()]}
    sides = [row | {"field": side} for side in ("before", "after")]
    return {"schema": {"type": "struct", "fields": sides}, "payload": payload}


def send(tenant, body, expect=None, **parameters):
    return tenant.post("cdc/debezium", body, params={"namespace": "db", **parameters}, expect=expect)
