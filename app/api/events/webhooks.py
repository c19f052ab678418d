from collections.abc import Mapping
from typing import Any

from flask import Response
from marshmallow import Schema, fields, missing, validate

from app.api.access.principals import RotationSchema, secret_was_shown
from app.api.events.stream import MOST_TYPES
from app.api.shared import API, PagingSchema, Time, about, page_of, requested_page
from app.web.context import catalog, json_response
from app.web.routes import Blueprint
from catalog_store.events.model import Attempt
from catalog_store.events.webhooks import WebhookReport
from catalog_store.model.access import Caller, Permission
from catalog_store.model.records import Page

blueprint = Blueprint("webhooks", __name__, description="Events, sent to your endpoints")

_WEBHOOK = f"{API}/webhooks/{{webhook}}"
_MOST_TENANTS = 1_000


class WebhookRequestSchema(Schema):
    url = fields.String(required=True)
    types = fields.List(
        fields.String(),
        allow_none=True,
        validate=validate.Length(1, MOST_TYPES),
        **about("Such as `table.commit` or `tenant.*`. By default, all."),
    )
    tenants = fields.List(
        fields.String(),
        allow_none=True,
        validate=validate.Length(1, _MOST_TENANTS),
        **about("Only the events of the tenants so named."),
    )


class WebhookSchema(Schema):
    name = fields.String(attribute="webhook.name")
    url = fields.String(attribute="webhook.url")
    types = fields.List(fields.String(), attribute="webhook.types", allow_none=True)
    tenants = fields.List(fields.String(), attribute="webhook.tenants", allow_none=True)
    created_at = Time(attribute="webhook.created_at")
    pending = fields.Integer(**about("Events yet to be delivered. Past 1,000 they wait uncounted."))
    error = fields.String(attribute="webhook.error", allow_none=True, **about("Of the latest attempts."))
    secret = fields.Function(
        lambda report: report.secret or missing,
        **about("Shown once, when it is made or rotated.", type="string"),
    )


class AttemptSchema(Schema):
    event_id = fields.String()
    type = fields.String()
    at = Time()
    attempt = fields.Integer(attribute="number", **about("For this event, from 1."))
    delivered = fields.Function(lambda attempt: attempt.error is None, metadata={"type": "boolean"})
    status = fields.Integer(allow_none=True, **about("The endpoint's, if it answered."))
    error = fields.String(allow_none=True)
    duration_ms = fields.Integer()


@blueprint.serve(
    f"GET {API}/webhooks", Permission.OPERATE, query=PagingSchema, returns=page_of(WebhookSchema)
)
def list_all(caller: Caller, query: Mapping[str, Any]) -> Page[WebhookReport]:
    """List webhooks."""
    return catalog().events.webhooks.list(caller, requested_page(query))


def _put_before(details: Mapping[str, Any], caller: Caller, webhook: str) -> Response:
    if details.get("is_new"):
        secret_was_shown()
    return json_response(WebhookSchema().dump(catalog().events.webhooks.get(caller, webhook)))


@blueprint.serve(
    f"PUT {_WEBHOOK}",
    Permission.OPERATE,
    body=WebhookRequestSchema,
    returns=WebhookSchema,
    others={201: WebhookSchema},
    replay=_put_before,
)
def put(caller: Caller, webhook: str, body: Mapping[str, Any]) -> tuple[WebhookReport, int]:
    """Create a webhook and show its signing secret once (201), or replace its settings (200)."""
    report = catalog().events.webhooks.put(caller, webhook, body)
    return report, 201 if report.secret else 200


@blueprint.serve(f"GET {_WEBHOOK}", Permission.OPERATE, returns=WebhookSchema)
def get(caller: Caller, webhook: str) -> WebhookReport:
    """Get a webhook, and how it is doing."""
    return catalog().events.webhooks.get(caller, webhook)


@blueprint.serve(f"DELETE {_WEBHOOK}", Permission.OPERATE, status=204)
def delete(caller: Caller, webhook: str) -> None:
    """Delete a webhook, with its pending events and its history."""
    catalog().events.webhooks.delete(caller, webhook)


@blueprint.serve(
    f"GET {_WEBHOOK}/deliveries", Permission.OPERATE, query=PagingSchema, returns=page_of(AttemptSchema)
)
def list_deliveries(caller: Caller, webhook: str, query: Mapping[str, Any]) -> Page[Attempt]:
    """List a webhook's attempts, newest first."""
    return catalog().events.webhooks.attempts(caller, webhook, requested_page(query))


@blueprint.serve(
    f"POST {_WEBHOOK}/rotate",
    Permission.OPERATE,
    body=RotationSchema,
    returns=WebhookSchema,
    replay=secret_was_shown,
)
def rotate(caller: Caller, webhook: str, body: Mapping[str, int]) -> WebhookReport:
    """Replace the signing secret. Until the grace ends, the old one signs too."""
    return catalog().events.webhooks.rotate(caller, webhook, body["grace_seconds"])


@blueprint.serve(f"POST {_WEBHOOK}/retry", Permission.OPERATE, returns=WebhookSchema, writes=False)
def retry(caller: Caller, webhook: str) -> WebhookReport:
    """Try the pending events now, without waiting for their backoff."""
    return catalog().events.webhooks.retry(caller, webhook)
