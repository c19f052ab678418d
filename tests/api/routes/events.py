WEBHOOK = "/api/v1/webhooks/<webhook>"

WEAKEST = {
    ("admin", "provisioner"): "GET T/events",
    (None, ""): f"""
        GET /api/v1/events, GET /api/v1/webhooks, PUT {WEBHOOK}, GET {WEBHOOK}, DELETE {WEBHOOK},
        GET {WEBHOOK}/deliveries, POST {WEBHOOK}/rotate, POST {WEBHOOK}/retry""",
}
BODIES = {}


def prepare(world, table):
    # Nothing delivers here.
    world.api.operator.put("/api/v1/webhooks/one", {"url": world.api.url})
    world.variables["webhook"] = "one"
