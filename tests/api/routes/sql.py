WEAKEST = {
    ("reader", "analyst"): "POST T/sql, POST T/tokens",
    ("reader", "analyst provisioner"): "GET T/N/views, GET T/VW",
    ("writer", "provisioner"): "POST T/N/views, PUT T/VW, PATCH T/VW, DELETE T/VW",
}
BODIES = {
    "POST T/sql": {"sql": "SELECT * FROM db.t"},
    "POST T/tokens": {"tables": [{"namespace": "db", "table": "t"}]},
    "POST T/N/views": {"name": "new", "sql": "SELECT * FROM t"},
    "PUT T/VW": {"sql": "SELECT * FROM t"},
}
