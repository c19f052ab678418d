"""T/cdc: batches over HTTP, their sources, and a tenant's settings."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, get_args

from flask import Response, request
from marshmallow import Schema, fields, validate

from app.api.capture import messages
from app.api.shared import TENANT, PagingSchema, Time, about, page_of, requested_page
from app.web.context import body_bytes, catalog, json_response
from app.web.routes import Blueprint
from catalog_store.capture import settings
from catalog_store.capture.model.records import CaptureSource
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.records import Page

blueprint = Blueprint("cdc", __name__, description="Row changes from a tenant's databases")
CDC = f"{TENANT}/cdc"

_NUMBER = {"type": "integer", "minimum": 0}
_ROW = {"type": ["object", "null"]}
_EVENT = {
    "type": "object",
    "required": ["sequence", "operation", "table", "rowId"],
    "properties": {
        "sequence": _NUMBER,
        "operation": {"enum": ["INSERT", "UPDATE", "DELETE"]},
        "table": {"type": "string"},
        "rowId": {"type": ["string", "integer"]},
        "timestamp": {"type": "number", "description": "Milliseconds since 1970."},
        "before": _ROW,
        "after": _ROW | {"description": "The whole row. An insert and an update need it."},
        "unchanged": {
            "type": "array",
            "items": {"type": "string"},
            "description": "Columns that keep their value.",
        },
        "metadata": {},
    },
}
_BATCH = {
    "type": "object",
    "required": ["sequenceNumber", "events"],
    "properties": {
        "type": {"enum": ["cdc_batch"]},
        "sourceDoId": {"type": "string", "description": f"By default, the header {messages.SOURCE_HEADER}."},
        "sequenceNumber": _NUMBER,
        "correlationId": {"type": ["string", "integer"]},
        "events": {"type": "array", "items": _EVENT},
    },
}


class SourceSchema(Schema):
    id = fields.String()
    shard = fields.String(allow_none=True)
    connected = fields.Boolean()
    last_batch = fields.Integer(allow_none=True, **about("The highest batch number since the last reset."))
    last_sequence = fields.Integer(allow_none=True, **about("The highest sequence since the last reset."))
    batches = fields.Integer()
    events = fields.Integer()
    resets = fields.Integer(attribute="epoch")
    seen_at = Time()


def _up_to(highest: int) -> fields.Integer:
    return fields.Integer(strict=True, validate=validate.Range(1, highest))


class FlushOverridesSchema(Schema):
    flush_events = _up_to(settings.MAX_FLUSH_EVENTS)
    flush_mb = _up_to(settings.MAX_FLUSH_MB)
    flush_seconds = _up_to(settings.MAX_FLUSH_SECONDS)
    row_group_mb = _up_to(settings.MAX_ROW_GROUP_MB)
    compression = fields.String(validate=validate.OneOf(get_args(settings.Compression)))
    date_format = fields.String(
        allow_none=True,
        validate=validate.Length(1, 100),
        **about("As for an upload: how to read dates that are not ISO 8601."),
    )
    decimal = fields.String(
        validate=validate.OneOf([".", ","]), **about("The decimal mark of numbers sent as text.")
    )


class FlushSettingsSchema(FlushOverridesSchema):
    overrides = fields.Nested(FlushOverridesSchema, **about("Those that the tenant has set."))


@blueprint.serve(
    f"POST {CDC}",
    Permission.WRITE,
    query=messages.DestinationSchema,
    returns=messages.AckSchema,
    doc={"requestBody": {"required": True, "content": {"application/json": {"schema": _BATCH}}}},
    streams_body=True,
    # A batch's number already makes it safe to send again, so it needs no receipt.
    writes=False,
)
def send_batch(scope: Scope, query: Mapping[str, Any]) -> Response:
    """Buffer a batch of row changes. It is durable once it is acknowledged, and is applied once."""
    message = messages.read_message(body_bytes())
    headers = request.headers
    if message.type != "cdc_batch":
        raise InvalidInputError("Over HTTP, the one type of message is cdc_batch.", field="type")
    batch = messages.read_batch(
        message, headers.get(messages.SOURCE_HEADER), headers.get(messages.SHARD_HEADER)
    )
    ack = catalog().capture.intake.accept(scope, batch, messages.destination_of(query))
    return json_response(messages.ack_body(ack, message))


@blueprint.serve(f"GET {CDC}/sources", Permission.DESCRIBE, query=PagingSchema, returns=page_of(SourceSchema))
def list_sources(scope: Scope, query: Mapping[str, Any]) -> Page[CaptureSource]:
    """List the sources that have connected or sent changes."""
    return catalog().capture.sources.list(scope, requested_page(query))


@blueprint.serve(f"GET {CDC}/sources/{{source}}", Permission.DESCRIBE, returns=SourceSchema)
def get_source(scope: Scope, source: str) -> CaptureSource:
    """Get a source."""
    return catalog().capture.sources.get(scope, source)


@blueprint.serve(f"POST {CDC}/sources/{{source}}/reset", Permission.WRITE, returns=SourceSchema)
def reset_source(scope: Scope, source: str) -> CaptureSource:
    """Let a source start its numbering again. All that it sends from now on is newer than what it has sent."""
    return catalog().capture.sources.reset(scope, source)


@blueprint.serve(f"DELETE {CDC}/sources/{{source}}", Permission.WRITE, status=204)
def delete_source(scope: Scope, source: str) -> None:
    """Reset a source and take it off the list. Its rows and its buffered events stay."""
    catalog().capture.sources.reset(scope, source, delete=True)


def _settings_of(scope: Scope) -> dict[str, Any]:
    in_force, overrides = catalog().capture.settings(scope)
    return {**asdict(in_force), "overrides": overrides}


@blueprint.serve(f"GET {CDC}/settings", Permission.DESCRIBE, returns=FlushSettingsSchema)
def get_settings(scope: Scope) -> dict[str, Any]:
    """Get the settings that the tenant's tables are flushed with."""
    return _settings_of(scope)


@blueprint.serve(
    f"PUT {CDC}/settings", Permission.ADMINISTER, body=FlushOverridesSchema, returns=FlushSettingsSchema
)
def put_settings(scope: Scope, body: Mapping[str, Any]) -> dict[str, Any]:
    """Override the server's flush settings. One that is left out goes back to the server's."""
    catalog().capture.override(scope, body)
    return _settings_of(scope)
