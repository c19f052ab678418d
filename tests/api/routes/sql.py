WEAKEST = {("reader", "analyst"): "POST T/sql"}
BODIES = {"POST T/sql": {"sql": "SELECT * FROM db.t"}}
