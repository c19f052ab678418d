"""Builds the Flask application."""

import re
from functools import cache
from importlib.metadata import version
from typing import Any

import flask_smorest
import orjson
from flask import Flask
from flask.json.provider import JSONProvider
from flask_cors import CORS

from app import api, dashboard, iceberg
from app.api.jobs.presenters import PRESENTERS
from app.api.jobs.results import install_presenters
from app.api.shared import ErrorResponseSchema
from app.iceberg.short_path import ShortPath
from app.web import openapi, operations
from app.web.calls import REQUEST_ID_HEADER
from app.web.errors import handle_errors
from app.web.observability import observe_requests
from app.web.raw_paths import RawPaths
from catalog_store.model import exact_json
from catalog_store.services import Catalog

_BLUEPRINTS = (operations.blueprint, *api.BLUEPRINTS, *iceberg.BLUEPRINTS)
_EXPOSED_HEADERS = [
    "Location",
    "Retry-After",
    "ETag",
    "Idempotent-Replayed",
    REQUEST_ID_HEADER,
    *api.RESULT_HEADERS,
]


class _OrjsonProvider(JSONProvider):
    def dumps(self, obj: Any, **kwargs: Any) -> str:
        return exact_json.dumps(obj).decode()

    def loads(self, s: str | bytes, **kwargs: Any) -> Any:
        return orjson.loads(s)


class _Api(flask_smorest.Api):
    ERROR_SCHEMA = ErrorResponseSchema


def create_app(catalog: Catalog) -> Flask:
    app = _new_app()
    for blueprint in _BLUEPRINTS:
        app.register_blueprint(blueprint)
    handle_errors(app)
    observe_requests(app)
    app.extensions["openapi"] = openapi_yaml
    app.extensions["catalog"] = catalog
    install_presenters(app, PRESENTERS, catalog.resources.job_kinds)
    dashboard.install(app)
    app.wsgi_app = RawPaths(ShortPath(app, catalog), catalog.settings.base_path)  # type: ignore[method-assign]
    if catalog.settings.cors_origins:
        CORS(
            app,
            origins=_exact_origins(catalog.settings.cors_origins),
            expose_headers=_EXPOSED_HEADERS,
            max_age=600,
        )
    return app


@cache
def openapi_yaml() -> str:
    """Return the OpenAPI document. It takes longer to build than the routes do, so a server waits to be asked."""
    documented = _Api(_new_app(), spec_kwargs={"security": [{"bearer": []}]})
    documented.spec.components.security_scheme("bearer", {"type": "http", "scheme": "bearer"})
    for blueprint in _BLUEPRINTS:
        documented.register_blueprint(blueprint)
    return openapi.as_yaml(documented.spec.to_dict())


def _new_app() -> Flask:
    app = Flask("lakeward", static_folder=None)
    app.json = _OrjsonProvider(app)
    app.url_map.merge_slashes = False
    app.config.update(API_TITLE="Lakeward", API_VERSION=version("lakeward"), OPENAPI_VERSION="3.1.0")
    return app


def _exact_origins(origins: tuple[str, ...]) -> list[Any]:
    """flask-cors would take an origin with brackets or a star in it for a pattern."""
    return ["*" if origin == "*" else re.compile(rf"{re.escape(origin)}\Z") for origin in origins]
