"""Answers the calls that engines repeat, a table's load and its `HEAD`, without Flask's routing and contexts.

It admits, answers and logs by the code that Flask's routes use. Flask answers whatever is unusual, and every failure.
"""

import re
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any, cast
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask

from app.iceberg.answers import TableAnswers
from app.web.admission import admit
from app.web.calls import Call
from app.web.client_socket import ClientSocket
from app.web.observability import finish_call
from catalog_store.model.access import Scope
from catalog_store.services import Catalog

_TABLE = re.compile(r"/v1/(?P<prefix>[^/]+)/namespaces/(?P<namespace>[^/]+)/tables/(?P<table>[^/]+)")
_ONLY_REFS = {"": False, "snapshots=all": False, "snapshots=refs": True}
_VIEWS = {
    "GET": ("iceberg_tables.load", TableAnswers.load),
    "HEAD": ("iceberg_tables.exists", TableAnswers.exists),
}
_STATUS_LINES = {status.value: f"{status.value} {status.phrase.upper()}" for status in HTTPStatus}


class ShortPath:
    def __init__(self, app: Flask, catalog: Catalog) -> None:
        self._flask = app.wsgi_app
        self._catalog = catalog
        self._routes = {
            method: (
                str(next(app.url_map.iter_rules(endpoint))),
                cast(Any, app.view_functions[endpoint]).rules,
                view,
            )
            for method, (endpoint, view) in _VIEWS.items()
        }

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        route = self._routes.get(environ["REQUEST_METHOD"])
        path = route and _TABLE.fullmatch(environ["PATH_INFO"])
        only_refs = _ONLY_REFS.get(environ.get("QUERY_STRING", ""))
        # A browser's request needs CORS, or its cookie read.
        is_browsers = "HTTP_ORIGIN" in environ or "HTTP_AUTHORIZATION" not in environ
        if not route or not path or only_refs is None or is_browsers:
            return self._flask(environ, start_response)
        call = Call.of(environ)
        call.route, rules, view = route
        try:
            scope, arguments = admit(self._catalog, call, rules, path.groupdict())
            answer = view(
                TableAnswers(self._catalog, call, cast(Scope, scope), arguments["table"], only_refs=only_refs)
            )
        except Exception as error:
            # It is not admitted again, which would spend its tenant's rate twice.
            call.failure = error
            return self._flask(environ, start_response)
        start_response(_STATUS_LINES[answer.status], [*answer.headers, *finish_call(call, answer.status)])
        if answer.body and isinstance(client := environ.get("gunicorn.socket"), ClientSocket):
            client.join_head_and_body()
        call.end()
        return answer.body
