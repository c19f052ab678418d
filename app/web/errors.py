"""Every failure leaves as `{"error": {"message", "type", "code"}}`."""

import math
from collections.abc import Iterator
from typing import Any

import structlog
from flask import Flask, Response
from gunicorn.http.errors import NoMoreData, ParseException
from werkzeug.exceptions import HTTPException

from app.web.context import current_call, json_response, speaks_iceberg
from catalog_store.model import errors
from catalog_store.model.errors import LakewardError
from catalog_store.storage.disk_space import is_out_of_room

_STATUSES: dict[type[LakewardError], int] = {
    errors.InvalidInputError: 400,
    errors.UnauthenticatedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.NotAcceptableError: 406,
    errors.RequestTimeoutError: 408,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.UnsupportedMediaTypeError: 415,
    errors.UnprocessableError: 422,
    errors.RateLimitedError: 429,
    errors.UnavailableError: 503,
}


def status_of(error: LakewardError) -> int:
    return next((_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES), 500)


def describe(error: LakewardError) -> dict[str, Any]:
    body = {"message": error.message, "type": error.type_name, "code": status_of(error)}
    if error.field:
        body["field"] = error.field
    return body if speaks_iceberg() else {**body, "retryable": error.retryable, **error.details}


def error_response(error: LakewardError) -> Response:
    response = json_response({"error": describe(error)}, status_of(error))
    if response.status_code == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if "retry_after_ms" in error.details:
        response.headers["Retry-After"] = str(math.ceil(error.details["retry_after_ms"] / 1000))
    if response.status_code >= 500:
        structlog.get_logger().error("request failed", reason=error.message, cause=repr(error.__cause__))
    return response


def invalid_fields(messages: Any) -> errors.InvalidInputError:
    """From marshmallow's nested messages. The first field is named, and all are listed."""
    problems = list(_flatten(messages, ""))
    text = " ".join(f"{field[:200]}: {message}" if field else message for field, message in problems[:10])
    return errors.InvalidInputError(text, field=problems[0][0][:200] or None)


def _flatten(messages: Any, field: str) -> Iterator[tuple[str, str]]:
    if isinstance(messages, dict):
        for key, inner in messages.items():
            step = f"[{key}]" if isinstance(key, int) else "" if key == "_schema" else f".{key}"
            yield from _flatten(inner, f"{field}{step}".removeprefix("."))
    else:
        yield from ((field, str(message)) for message in messages)


def _http_error(error: HTTPException) -> Response:
    code = error.code or 500
    body: dict[str, Any] = {
        "message": error.description,
        "type": f"{error.name.replace(' ', '')}Exception",
        "code": code,
    }
    if code == 404:
        body["message"] = "No route has this path. /openapi.yaml lists them all."
    response = json_response({"error": body if speaks_iceberg() else {**body, "retryable": False}}, code)
    response.headers.extend((name, value) for name, value in error.get_headers() if name == "Allow")
    return response


def _broken_body(_error: Exception) -> Response:
    return error_response(
        errors.InvalidInputError("The request's body was cut short or is not validly chunked.")
    )


def _unexpected(error: Exception) -> Response:
    structlog.get_logger().error("unexpected failure", exc_info=error)
    message = f"The server failed. Its log has the cause, under the request id {current_call().request_id}."
    return json_response({"error": describe(LakewardError(message))}, 500)


def _system_failure(error: OSError) -> Response:
    """Storage and the database report their own failures, so what finds no room here is an upload's spool."""
    if is_out_of_room(error):
        return error_response(errors.StorageFullError.of("the server's temporary folder"))
    return _unexpected(error)


def handle_errors(app: Flask) -> None:
    app.register_error_handler(LakewardError, error_response)
    app.register_error_handler(HTTPException, _http_error)
    app.register_error_handler(NoMoreData, _broken_body)
    app.register_error_handler(ParseException, _broken_body)
    app.register_error_handler(OSError, _system_failure)
    app.register_error_handler(Exception, _unexpected)
