TEMPLATE = "/api/v1/templates/<template>"
CONTENT = {"namespaces": [{"name": "db"}]}

WEAKEST = {
    ("none", "analyst provisioner"): "GET T/usage",
    ("admin", ""): "POST T/restore",
    (None, "analyst provisioner"): f"""
        GET /api/v1/templates, GET {TEMPLATE}, GET {TEMPLATE}/versions, GET {TEMPLATE}/versions/<version>""",
    (None, "provisioner"): f"""
        PUT {TEMPLATE}, DELETE {TEMPLATE}, DELETE {TEMPLATE}/versions/<version>, POST {TEMPLATE}/rollout,
        GET {TEMPLATE}/rollouts, GET /api/v1/jobs/<job_id>/report""",
}
BODIES = {"POST T/restore": {"as_of": "2020-01-01T00:00:00Z"}, f"PUT {TEMPLATE}": CONTENT}


def prepare(world, table):
    world.api.operator.put("/api/v1/templates/one", CONTENT)
    world.variables |= {"template": "one", "version": "1"}
