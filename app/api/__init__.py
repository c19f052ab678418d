"""/api/v1: the API for scripts, dashboards and the command line."""

from app.api import (
    audit,
    dropped,
    history,
    jobs,
    namespaces,
    principals,
    queries,
    rows,
    schemas,
    tables,
    tenants,
)
from app.api.results import RESULT_HEADERS

BLUEPRINTS = tuple(
    module.blueprint
    for module in (
        tenants,
        principals,
        namespaces,
        tables,
        schemas,
        history,
        rows,
        queries,
        jobs,
        dropped,
        audit,
    )
)

__all__ = ["BLUEPRINTS", "RESULT_HEADERS"]
