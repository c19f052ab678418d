"""Routes about the server itself."""

from flask import Response, current_app
from marshmallow import Schema, fields
from prometheus_client import CONTENT_TYPE_LATEST

from app.web.admission import Anyone
from app.web.context import catalog
from app.web.observability import render_metrics
from app.web.routes import Blueprint
from catalog_store.health import DATABASE_DOWN, OK
from catalog_store.model.access import Caller, Permission

blueprint = Blueprint("operations", __name__, description="Health, metrics and this document")


class HealthSchema(Schema):
    status = fields.String(metadata={"description": "`ok`, `degraded` or `down`."})
    checks = fields.Dict(
        fields.String(), fields.String(), metadata={"description": "Each is `ok` or the reason."}
    )
    notices = fields.List(
        fields.String(), metadata={"description": "What works, but slowly. Left out when there is none."}
    )


def _text(media_type: str) -> dict[str, object]:
    return {"responses": {200: {"content": {media_type: {"schema": {"type": "string"}}}}}}


@blueprint.serve("GET /health", Anyone.WITHOUT_A_TOKEN, returns=HealthSchema, others={503: HealthSchema})
def health() -> tuple[dict[str, object], int]:
    """Check the database, the storage and the worker.

    Only a database that does not answer makes it 503. With any other fault, a full disk too, the API can still read.
    """
    checks = catalog().health.checks()
    status = (
        "down" if checks["database"] == DATABASE_DOWN else OK if set(checks.values()) == {OK} else "degraded"
    )
    body: dict[str, object] = {"status": status, "checks": checks}
    if status != "down" and (notices := catalog().health.notices()):
        body["notices"] = notices
    return body, 503 if status == "down" else 200


@blueprint.serve("GET /metrics", Permission.MONITOR, doc=_text("text/plain"))
def metrics(caller: Caller) -> Response:
    """Metrics in Prometheus's text format."""
    return Response(render_metrics(catalog()), content_type=CONTENT_TYPE_LATEST)


@blueprint.serve("GET /openapi.yaml", Anyone.WITHOUT_A_TOKEN, doc=_text("application/yaml"))
def openapi() -> Response:
    """This document."""
    return Response(current_app.extensions["openapi"](), mimetype="application/yaml")
