"""Every route, under the weakest role that may call it. A new route fails its tests until it is added here.

T is a tenant, N a namespace, TB a table and VW a view. Under /v1, P is the prefix.
"""

from tests.api.routes import (
    capture,
    erasure,
    events,
    feed,
    fleet,
    maintenance,
    sources,
    sql,
    templates,
    transfer,
)
from tests.support.tables import ICEBERG_SCHEMA, ID_COLUMNS, view_request

FEATURES = (capture, erasure, events, feed, fleet, maintenance, sources, sql, templates, transfer)
TENANT_ROLES = ("none", "reader", "writer", "admin")
SPANNING_ROLES = ("metrics", "analyst", "provisioner", "operator")
OPEN = ["GET /health", "GET /openapi.yaml", "POST /v1/oauth/tokens"]

# By the weakest role inside a tenant, if any will do, and the roles across tenants other than the operator.
WEAKEST = {
    ("none", "metrics analyst provisioner"): "GET /api/v1/me, GET /v1/config",
    ("none", "analyst provisioner"): """
        GET T, GET T/namespaces, GET P/namespaces, GET T/jobs""",
    ("reader", "analyst provisioner"): """
        GET T/N, GET T/N/tables, GET T/TB, GET T/TB/schemas, GET T/TB/schemas/<schema_id>, GET T/TB/schema,
        GET T/TB/partition-specs, GET T/TB/partition-spec, GET T/TB/snapshots,
        GET T/TB/snapshots/<snapshot_id>, GET T/TB/rollbacks, GET T/TB/refs, GET T/TB/refs/<name>,
        GET T/jobs/<job_id>, DELETE T/jobs/<job_id>, GET T/jobs/<job_id>/result,
        HEAD P/N, GET P/N, GET P/N/tables, HEAD P/TB, GET P/N/views, HEAD P/VW,
        GET P/N/functions, GET P/N/functions/<function>""",
    ("reader", "analyst"): """
        GET T/TB/credentials, GET T/TB/diff, POST T/TB/query, POST T/TB/plan,
        GET P/TB, POST P/TB/metrics, GET P/TB/credentials, POST P/TB/sign, GET P/VW,
        POST P/TB/plan, GET P/TB/plan/<plan_id>, DELETE P/TB/plan/<plan_id>, POST P/TB/tasks""",
    ("writer", "provisioner"): """
        POST T/namespaces, PATCH T/N, DELETE T/N, POST T/N/tables, PATCH T/TB, DELETE T/TB,
        PATCH T/TB/schema, PUT T/TB/partition-spec,
        POST P/namespaces, DELETE P/N, POST P/N/properties,
        DELETE P/TB, POST P/tables/rename, DELETE P/VW, POST P/views/rename""",
    ("writer", ""): """
        POST T/N/register, POST T/TB/rollback, PUT T/TB/refs/<name>, DELETE T/TB/refs/<name>,
        POST T/TB/rows, POST T/TB/rows/delete, POST T/TB/rows/update, POST T/TB/import, POST T/TB/files,
        POST P/N/tables, POST P/N/register, POST P/TB, POST P/transactions/commit, POST P/TB/unregister,
        POST P/N/views, POST P/N/register-view, POST P/VW""",
    ("admin", "provisioner"): """
        GET T/principals, POST T/principals, GET T/principals/<name>, PATCH T/principals/<name>,
        DELETE T/principals/<name>, POST T/principals/<name>/rotate,
        GET T/principals/<name>/grants, POST T/principals/<name>/grants,
        GET T/principals/<name>/grants/<grant_id>, DELETE T/principals/<name>/grants/<grant_id>,
        GET T/dropped, GET T/dropped/<id>, POST T/dropped/<id>/restore, DELETE T/dropped/<id>, GET T/audit""",
    (None, "analyst provisioner"): """
        GET /api/v1/tenants, GET /api/v1/jobs, GET /api/v1/jobs/<job_id>, DELETE /api/v1/jobs/<job_id>,
        GET /api/v1/jobs/<job_id>/result""",
    (None, "provisioner"): """
        PUT T, DELETE T, GET /api/v1/dropped, GET /api/v1/dropped/<id>, POST /api/v1/dropped/<id>/restore""",
    (None, "metrics"): "GET /metrics",
    (None, ""): """
        GET /api/v1/principals, POST /api/v1/principals, GET /api/v1/principals/<name>,
        PATCH /api/v1/principals/<name>, DELETE /api/v1/principals/<name>,
        POST /api/v1/principals/<name>/rotate, DELETE /api/v1/dropped/<id>, GET /api/v1/audit""",
}
ALLOWED = {
    route.strip(): {
        *(TENANT_ROLES[TENANT_ROLES.index(inside) :] if inside else ()),
        *across.split(),
        "operator",
    }
    for weakest in (WEAKEST, *(feature.WEAKEST for feature in FEATURES))
    for (inside, across), routes in weakest.items()
    for route in routes.split(",")
}
FOR_JOBS = [
    "GET /v1/config",
    "HEAD P/TB",
    "GET P/TB",
    "POST P/TB",
    "POST P/TB/metrics",
    "GET P/TB/credentials",
    "POST P/TB/sign",
]

_SHORT = {
    "/api/v1/tenants/<tenant>": "T",
    "/v1/<prefix>": "P",
    "/namespaces/<namespace>/tables/<table>": "/TB",
    "/namespaces/<namespace>/views/<view>": "/VW",
    "/namespaces/<namespace>": "/N",
}


def offered_by_features(name):
    return [getattr(feature, name) for feature in FEATURES if hasattr(feature, name)]


def routes_of(app):
    """Each route's method and rule, by its name in these tables."""
    found = {}
    for rule in app.url_map.iter_rules():
        # The pages sign in with a cookie, and tests/dashboard walks them.
        if rule.rule.startswith(("/ui", "/docs")):
            continue
        [method] = rule.methods - {"OPTIONS", "HEAD"} or {"HEAD"}
        short = rule.rule
        for long, abbreviation in _SHORT.items():
            short = short.replace(long, abbreviation)
        found[f"{method} {short}"] = method, rule.rule
    return found


def bodies(namespace, file):
    """Well-formed requests about the table `t` and the view `v`, so that only access can stop them."""
    table, view, other = ({"namespace": [namespace], "name": name} for name in ("t", "v", "other"))
    change = {"requirements": [], "updates": [{"action": "set-properties", "updates": {"k": "v"}}]}
    return {
        **{route: body for feature in FEATURES for route, body in feature.BODIES.items()},
        "POST T/namespaces": {"name": [namespace, "child"]},
        "PATCH T/N": {"properties": {"k": "v"}},
        "POST T/N/tables": {"name": "new", "columns": ID_COLUMNS},
        "POST T/N/register": {"name": "new", "location": file},
        "PATCH T/TB": {"properties": {"k": "v"}},
        "PATCH T/TB/schema": {"add": [{"name": "more", "type": "string"}]},
        "PUT T/TB/partition-spec": {"partition_by": ["id"]},
        "POST T/TB/rollback": {"ref": "main"},
        "POST T/TB/rows": [{"id": 1}],
        "POST T/TB/rows/delete": {"filter": {"id": 1}},
        "POST T/TB/rows/update": {"filter": {"id": 1}, "set": {"id": 2}},
        "POST T/TB/import": {"paths": [file], "format": "parquet"},
        "POST T/TB/files": {"paths": [file]},
        "POST P/namespaces": {"namespace": [namespace, "child"]},
        "POST P/N/properties": {"updates": {"k": "v"}},
        "POST P/N/tables": {"name": "new", "schema": ICEBERG_SCHEMA},
        "POST P/N/register": {"name": "new", "metadata-location": file},
        "POST P/TB": change,
        "POST P/transactions/commit": {"table-changes": [{"identifier": table, **change}]},
        "POST P/tables/rename": {"source": table, "destination": other},
        "POST P/TB/metrics": {"report-type": "scan-report"},
        "POST P/TB/sign": {"uri": "http://127.0.0.1/b/k", "method": "GET", "headers": {}, "region": "r"},
        "POST P/TB/tasks": {"plan-task": "x"},
        "POST P/N/views": view_request("new"),
        "POST P/N/register-view": {"name": "new", "metadata-location": file},
        "POST P/VW": change,
        "POST P/views/rename": {"source": view, "destination": other},
    }
