CALLS = ("compact", "deduplicate", "vacuum", "checkpoint")
WEAKEST = {
    ("none", "analyst provisioner"): "GET T/maintenance",
    ("reader", "analyst provisioner"): "GET T/TB/maintenance",
    ("reader", "analyst"): "GET T/TB/health",
    ("writer", ""): ", ".join(["PUT T/TB/maintenance", *(f"POST T/TB/{call}" for call in CALLS)]),
    ("admin", "provisioner"): "PUT T/maintenance",
}
BODIES = {"POST T/TB/deduplicate": {"primary_key": ["id"]}}


def queries(_values):
    return {call: {"wait": 0} for call in CALLS}
