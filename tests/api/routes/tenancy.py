WEAKEST = {("none", "analyst provisioner"): "GET T/usage"}
BODIES = {}
