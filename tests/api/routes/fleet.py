WEAKEST = {(None, "analyst"): "POST /api/v1/query"}
BODIES = {"POST /api/v1/query": {"namespace": "db", "table": "t"}}
