import re
from collections.abc import Mapping
from typing import Any

from flask import current_app
from marshmallow import fields

from app.iceberg.shared import PREFIX, ProtocolSchema, text_map
from app.web.admission import Anyone, bearer_token
from app.web.context import catalog, current_call
from app.web.routes import Blueprint
from catalog_store.jobs.cleanup import RECEIPT_HOURS
from catalog_store.model.access import Caller
from catalog_store.model.names import FLEET_WAREHOUSE

blueprint = Blueprint("iceberg_config", __name__, description="Iceberg REST: configuration")


class IcebergWarehouseSchema(ProtocolSchema):
    warehouse = fields.String(
        metadata={
            "description": "A tenant's name, or `fleet` to read them all. By default, the token's own tenant."
        }
    )


class IcebergConfigSchema(ProtocolSchema):
    defaults = text_map()
    overrides = text_map()
    endpoints = fields.List(fields.String())
    key_lifetime = fields.String(data_key="idempotency-key-lifetime")


@blueprint.serve(
    "GET /v1/config",
    Anyone.WITH_A_TOKEN,
    query=IcebergWarehouseSchema,
    returns=IcebergConfigSchema,
    for_jobs=True,
)
def get(caller: Caller, query: Mapping[str, str]) -> dict[str, Any]:
    """Find a warehouse's prefix, and the routes that it serves."""
    authentication = catalog().authentication
    tenant = None
    if caller.lease or not query.get("warehouse"):
        tenant = authentication.home(caller).tenant
        prefix = tenant.name
    elif (prefix := query["warehouse"]) == FLEET_WAREHOUSE:
        catalog().fleet.warehouse.ensure_open_to(caller)
    else:
        tenant = authentication.authenticate(bearer_token(current_call()), prefix).scope().tenant
    return {
        "defaults": {}
        if caller.lease or tenant is None
        else catalog().resources.warehouse.address_of(tenant),
        "overrides": {"prefix": prefix},
        "endpoints": _endpoints(),
        "key_lifetime": f"PT{RECEIPT_HOURS}H",
    }


def _endpoints() -> list[str]:
    """From the routes themselves, so that what is advertised is what exists."""
    found = set()
    for rule in current_app.url_map.iter_rules():
        path = re.sub(r"<(\w+)>", lambda variable: "{" + variable[1].replace("_", "-") + "}", rule.rule)
        methods = (rule.methods or set()) - {"OPTIONS"}
        if path.startswith(PREFIX):
            found.add(f"{'GET' if 'GET' in methods else methods.pop()} {path}")
    return sorted(found)
