"""/api/v1: the API for scripts, dashboards and the command line."""

from app.api import (
    audit,
    dropped,
    feed,
    fleet,
    history,
    jobs,
    maintenance,
    namespaces,
    principals,
    queries,
    rows,
    schemas,
    tables,
    tenancy,
    tenants,
)
from app.api.results import RESULT_HEADERS

_CORE = (tenants, principals, namespaces, tables, schemas, history, rows, queries, jobs, dropped, audit)
BLUEPRINTS = (
    *(module.blueprint for module in _CORE),
    *(blueprint for feature in (feed, maintenance, tenancy, fleet) for blueprint in feature.BLUEPRINTS),
)

__all__ = ["BLUEPRINTS", "RESULT_HEADERS"]
