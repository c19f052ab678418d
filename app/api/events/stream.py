from collections.abc import Mapping
from typing import Any

from flask import Response
from marshmallow import Schema, fields, validate
from webargs.fields import DelimitedList

from app.api.shared import API, TENANT, about
from app.web.context import catalog, json_response
from app.web.routes import Blueprint
from catalog_store.events.stream import LATEST
from catalog_store.model import limits
from catalog_store.model.access import Caller, Permission, Scope

blueprint = Blueprint("events", __name__, description="What has happened, in order, by a cursor")

MOST_TYPES = 100


class EventQuerySchema(Schema):
    cursor = fields.String(
        **about(f"From an earlier answer, or `{LATEST}`. With none, from the first event.")
    )
    types = DelimitedList(
        fields.String(), validate=validate.Length(1, MOST_TYPES), **about("Such as `table.commit,tenant.*`.")
    )
    wait = fields.Float(
        load_default=0,
        validate=validate.Range(0, limits.MAX_WAIT_SECONDS),
        **about("Seconds to wait for an event, if there is none yet."),
    )
    page_size = fields.Integer(
        load_default=limits.DEFAULT_PAGE_SIZE, validate=validate.Range(1, limits.MAX_PAGE_SIZE)
    )


class EventSchema(Schema):
    id = fields.String()
    type = fields.String(**about("An action of the audit log."))
    time = fields.String(metadata={"format": "date-time"})
    tenant = fields.String(allow_none=True)
    subject = fields.String(**about("The name of what it happened to, or a job's id."))
    data = fields.Dict()


class EventPageSchema(Schema):
    items = fields.List(fields.Nested(EventSchema), required=True)
    cursor = fields.String(required=True, **about("Where to go on from, now or later."))
    has_more = fields.Boolean(**about("Whether to ask again at once. It can be true with no items."))


def _page(realm: Scope | Caller, query: Mapping[str, Any]) -> Response:
    page = catalog().events.stream.read(
        realm, query.get("cursor"), query.get("types"), most=query["page_size"], wait=query["wait"]
    )
    items = [event.as_json() for event in page.items]
    return json_response({"items": items, "cursor": str(page.cursor), "has_more": page.has_more})


@blueprint.serve(
    f"GET {TENANT}/events", Permission.ADMINISTER, query=EventQuerySchema, returns=EventPageSchema
)
def read(scope: Scope, query: Mapping[str, Any]) -> Response:
    """Read a tenant's events, oldest first."""
    return _page(scope, query)


@blueprint.serve(f"GET {API}/events", Permission.OPERATE, query=EventQuerySchema, returns=EventPageSchema)
def read_global(caller: Caller, query: Mapping[str, Any]) -> Response:
    """Read all tenants' events, and those of no one tenant, oldest first."""
    return _page(caller, query)
