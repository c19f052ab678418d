"""What a route can reach while it serves a request."""

from typing import Any, BinaryIO, cast

import orjson
from flask import Response, current_app, request
from werkzeug.wsgi import LimitedStream

from app.web.calls import Call
from catalog_store.model import exact_json
from catalog_store.model.errors import InvalidInputError, TooLargeError
from catalog_store.model.limits import MAX_JSON_BODY_BYTES
from catalog_store.services import Catalog


def catalog() -> Catalog:
    return current_app.extensions["catalog"]


def current_call() -> Call:
    return Call.of(request.environ)


def speaks_iceberg() -> bool:
    return current_call().speaks_iceberg


def body_bytes(limit: int = MAX_JSON_BODY_BYTES) -> bytes:
    """Any body but an upload."""
    # Set for chunked bodies too, which are cut short at the limit: hence one more than we accept.
    request.max_content_length = limit + 1
    if (request.content_length or 0) > limit or len(body := request.get_data()) > limit:
        raise TooLargeError(f"A request's body holds at most {limit:,} bytes.")
    return body


def whole_body() -> BinaryIO:
    """An upload's stream, which fails if the client stops early: half a CSV must not load as a whole one."""
    length = request.content_length
    # Without a length the body is chunked, and gunicorn fails it when the last chunk is missing.
    return cast(
        BinaryIO, request.stream if length is None else LimitedStream(request.environ["wsgi.input"], length)
    )


def json_body() -> dict[str, Any]:
    """Whatever the Content-Type says: `curl -d` calls everything a form. An empty body is `{}`."""
    body = body_bytes() or b"{}"
    if not speaks_iceberg():
        parsed = exact_json.loads(body)
    else:
        try:
            parsed = orjson.loads(body)
            # orjson reads deeper nesting than it writes, and this may be stored inside a document.
            orjson.dumps([[[[parsed]]]])
        except (ValueError, TypeError) as error:
            raise InvalidInputError(f"The JSON is not valid: {error}") from None
    if not isinstance(parsed, dict):
        raise InvalidInputError("The body must be a JSON object.")
    return parsed


def json_response(content: object, status: int = 200) -> Response:
    """`orjson.Fragment` carries JSON that is already encoded."""
    return Response(exact_json.dumps(content), status, mimetype="application/json")


def no_content() -> Response:
    response = Response(status=204)
    del response.headers["Content-Type"]
    return response
