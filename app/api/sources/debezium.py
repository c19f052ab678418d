from collections.abc import Mapping
from typing import Any

from marshmallow import Schema, fields

from app.api.capture.debezium import (
    ENVELOPES,
    DebeziumQuerySchema,
    DebeziumReceiptSchema,
    options_of,
    read_body,
)
from app.api.shared import API, PagingSchema, about, page_of, requested_page
from app.api.sources.calls import UnroutedReplaySchema, UnroutedRowSchema
from app.web.context import catalog
from app.web.routes import Blueprint
from catalog_store.capture.routing.model import (
    DEFAULT_TENANT_NAME,
    Creation,
    Replay,
    TenantNaming,
    UnroutedRow,
)
from catalog_store.capture.sources.debezium.routed import RoutedReceipt
from catalog_store.capture.sources.debezium.splitting import RoutingRule
from catalog_store.model.access import Caller, Permission
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.records import Page

blueprint = Blueprint(
    "routed_debezium", __name__, description="Change capture from Debezium, for many tenants"
)

_PATH = f"{API}/cdc/debezium"


class RoutedQuerySchema(DebeziumQuerySchema):
    tenant_column = fields.String(**about("Each row goes to the tenant that this column names."))
    tenant_per_schema = fields.Boolean(
        **about("Each schema, or each MySQL database, goes to a tenant of its own.")
    )
    tenant_name = fields.String(load_default=DEFAULT_TENANT_NAME, **about("Such as `c-{value}`."))
    create_tenants = fields.Boolean(**about("Make a tenant that has never existed."))
    template = fields.String(**about("For the tenants that are made."))
    shared_tables = fields.String(**about("Tables that go to the tenant `global`, joined by commas."))


class RoutedReceiptSchema(DebeziumReceiptSchema):
    unrouted = fields.Integer(**about("Changes that wait for their tenants."))


class DiscardSchema(Schema):
    tenant = fields.String(**about("By default, the changes whose tenant is null or not a valid name."))


@blueprint.serve(
    f"POST {_PATH}",
    Permission.OPERATE,
    query=RoutedQuerySchema,
    returns=RoutedReceiptSchema,
    doc={"requestBody": ENVELOPES},
    streams_body=True,
    # An event that is sent again is known by its position, so no Idempotency-Key is needed.
    writes=False,
)
def accept(caller: Caller, query: Mapping[str, Any]) -> RoutedReceipt:
    """Take in Debezium's change events, each for the tenant that its row names."""
    if bool(query.get("tenant_column")) == bool(query.get("tenant_per_schema")):
        raise InvalidInputError(
            "Give exactly one of tenant_column and tenant_per_schema.", field="tenant_column"
        )
    if "template" in query and not query.get("create_tenants"):
        raise InvalidInputError("A template is for new tenants: add create_tenants.", field="template")
    shared = query["shared_tables"].split(",") if "shared_tables" in query else ()
    rule = RoutingRule(query.get("tenant_column") or None, TenantNaming(query["tenant_name"]), shared)
    creation = Creation(caller.name, query.get("template")) if query.get("create_tenants") else None
    with read_body() as body:
        return catalog().routed_debezium.accept(caller, body, options_of(query), rule, creation)


@blueprint.serve(
    f"GET {_PATH}/unrouted", Permission.OPERATE, query=PagingSchema, returns=page_of(UnroutedRowSchema)
)
def unrouted(caller: Caller, query: Mapping[str, Any]) -> Page[UnroutedRow]:
    """List the changes that wait for their tenants, newest first."""
    return catalog().routed_debezium.unrouted(caller, requested_page(query))


@blueprint.serve(f"POST {_PATH}/unrouted/replay", Permission.OPERATE, returns=UnroutedReplaySchema)
def replay(caller: Caller) -> Replay:
    """Send on the changes whose tenants now take them. A worker also does so by itself, within seconds."""
    return catalog().routed_debezium.replay(caller)


@blueprint.serve(f"DELETE {_PATH}/unrouted", Permission.OPERATE, query=DiscardSchema, status=204)
def discard(caller: Caller, query: Mapping[str, Any]) -> None:
    """Delete the changes that wait for one tenant, or that can have none."""
    catalog().routed_debezium.discard(caller, query.get("tenant"))
