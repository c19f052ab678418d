from tests.support.client import Tenant
from tests.support.tables import unique


def ask(client, text, expect=None, **fields):
    return client.post("sql", {"sql": text, "namespace": "db", **fields}, expect=expect)


def rows(client, text, **fields):
    return [tuple(row.values()) for row in ask(client, text, **fields)["rows"]]


def grant(reader, table, expect=None, **terms):
    request = {"role": "reader", "namespace": table.namespace, "table": table.name, **terms}
    return table.tenant.post(f"principals/{reader.principal}/grants", request, expect=expect)


def new_reader(tenant, role="none"):
    reader = tenant.new_principal(role, name := unique())
    reader.principal = name
    return reader


def restricted(table, **terms):
    """A principal whose one right is this restricted grant."""
    reader = new_reader(table.tenant)
    grant(reader, table, **terms)
    return reader


def listed(table, **terms):
    return {"namespace": table.namespace, "table": table.name, **terms}


def browser_of(maker, *tables, **fields):
    token = maker.post("tokens", {"tables": list(tables), **fields}, expect=201)["token"]
    return Tenant(maker.url, maker.base.rpartition("/")[2], {"client_secret": token, "client_id": None})
