from catalog_store.capture.model.events import Destination, Event
from catalog_store.capture.model.records import Part
from catalog_store.capture.rows.flush_events import FlushEvents
from catalog_store.capture.store import accounts, dead_letters, streams

WEAKEST = {
    ("none", "analyst provisioner"): "GET /status, GET T/cdc/settings, GET T/cdc/sources",
    ("none", "analyst"): "GET T/cdc/dead-letters",
    ("reader", "analyst provisioner"): "GET T/cdc/sources/<source>",
    ("reader", "analyst"): "GET T/cdc/dead-letters/<letter_id>",
    ("writer", ""): """
        GET /ws, POST /flush, POST T/cdc, POST T/cdc/sources/<source>/reset, DELETE T/cdc/sources/<source>,
        POST T/cdc/dead-letters/replay, DELETE T/cdc/dead-letters, DELETE T/cdc/dead-letters/<letter_id>""",
    ("admin", "provisioner"): "PUT T/cdc/settings",
    ("admin", ""): "POST T/cdc/dead-letters/take-backlog",
}
_DELETE = {"sequence": 1, "operation": "DELETE", "table": "t", "rowId": "1"}
BODIES = {
    "POST T/cdc": {"sourceDoId": "s", "sequenceNumber": 2, "events": [_DELETE]},
    "POST T/cdc/dead-letters/take-backlog": {"namespace": "db", "table": "t"},
}


def queries(values):
    tenant, namespace = {"tenant": values["tenant"]}, {"namespace": values["namespace"]}
    return {
        "ws": tenant | namespace,
        "status": tenant,
        "flush": tenant | {"wait": 0},
        "cdc": namespace,
        "dead-letters": namespace,
    }


def prepare(world, table):
    world.tenant.post("cdc", {"sourceDoId": "s", "sequenceNumber": 1, "events": []})
    catalog = world.api.catalog
    tenant_id = catalog.authentication.authenticate(world.tenant.token, world.tenant.name).scope().tenant.id
    # Only a flush makes a dead letter, and this API has no worker.
    arrivals = FlushEvents([Part(1, "s", 0, 0, {}, [Event(1, "DELETE", "t")])])
    arrivals.refuse(0, "It has no key.")
    with catalog.resources.database.write() as connection:
        accounts.lock(connection, tenant_id)
        stream_id = streams.open_named(connection, tenant_id, Destination(("db",)), "t")
        dead_letters.insert(connection, streams.get(connection, tenant_id, stream_id), arrivals.refusals())
    world.variables |= {"source": "s", "letter_id": world.tenant.get("cdc/dead-letters")["items"][0]["id"]}
