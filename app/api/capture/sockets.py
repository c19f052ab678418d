"""/ws."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from threading import BoundedSemaphore
from typing import Any

from flask import Response, current_app, request

from app.api.capture import messages
from app.api.capture.session import SocketSession
from app.api.capture.status import OwnTenantSchema, scope_of
from app.api.capture.websocket import WebSocket
from app.web.admission import Anyone, bearer_token
from app.web.context import catalog, current_call
from app.web.routes import Blueprint
from catalog_store.model.access import Caller, Permission
from catalog_store.model.errors import InvalidInputError, RateLimitedError
from catalog_store.model.limits import MAX_JSON_BODY_BYTES

blueprint = Blueprint("sockets", __name__, description="Row changes over a WebSocket")
# The application's extension that says whether its server has been told to stop.
IS_STOPPING = "is_stopping"
_RETRY_MS = 5_000


class SocketQuerySchema(messages.DestinationSchema, OwnTenantSchema):
    pass


@blueprint.serve("GET /ws", Anyone.WITH_A_TOKEN, query=SocketQuerySchema, status=101)
def open_socket(caller: Caller, query: Mapping[str, Any]) -> Response:
    """Send row changes over a WebSocket, in the DoLake protocol."""
    scope = scope_of(caller, query.get("tenant"), Permission.WRITE)
    destination = messages.destination_of(query)
    catalog().capture.ensure_destination(scope, destination)
    if not request.url_rule or not request.url_rule.websocket:
        raise InvalidInputError("This path takes only a WebSocket.", field="Upgrade")
    stream = request.environ.get("gunicorn.socket") or request.environ["werkzeug.socket"]
    with _place():
        socket = WebSocket(stream, "/ws", request.headers, MAX_JSON_BODY_BYTES)
        with closing(
            SocketSession(catalog(), socket, bearer_token(current_call()), scope, destination)
        ) as session:
            shard = messages.shard_of(messages.Message(), request.headers.get(messages.SHARD_HEADER))
            session.identify(scope, request.headers.get(messages.SOURCE_HEADER) or None, shard)
            with suppress(OSError):
                socket.accept()
                session.run(current_app.extensions.get(IS_STOPPING, lambda: False))
    socket.hang_up()
    return Response(status=101)


# Werkzeug matches a handshake only to a rule that is made for one.
blueprint.record(lambda state: state.add_url_rule("/ws", "open_socket", websocket=True))


@cache
def _places(threads: int) -> BoundedSemaphore:
    return BoundedSemaphore(threads // 2)


@contextmanager
def _place() -> Iterator[None]:
    """A socket holds a thread. With a quarter of them waiting for jobs, a quarter is left for Spark's calls."""
    places = _places(catalog().settings.threads)
    if not places.acquire(blocking=False):
        raise RateLimitedError("This server has as many sockets open as it takes.", retry_after_ms=_RETRY_MS)
    try:
        yield
    finally:
        places.release()
