"""A write that is sent again with the same `Idempotency-Key` is answered, not repeated."""

import hashlib
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from flask import Response, request

from app.web.context import body_bytes, catalog, no_content, speaks_iceberg
from app.web.errors import error_response, status_of
from catalog_store.model.access import Caller, RequestKey
from catalog_store.model.errors import (
    CommitStateUnknownError,
    ConflictError,
    InvalidInputError,
    LakewardError,
)
from catalog_store.model.records import Receipt

HEADER = "Idempotency-Key"
# Answers a repeated request from the details in its receipt, for a route whose response is not to be stored.
Replay: TypeAlias = Callable[[Mapping[str, Any]], Response]


def request_key(*, streams_body: bool) -> RequestKey | None:
    if (key := request.headers.get(HEADER)) is None:
        return None
    if not re.fullmatch(r"[ -~]{1,255}", key):
        raise InvalidInputError(f"{HEADER} has 1 to 255 ASCII characters.", field=HEADER)
    arguments = sorted((name, value) for name, value in request.args.items(multi=True) if name != "wait")
    fingerprint = hashlib.sha256(repr((request.method, request.path, arguments)).encode())
    fingerprint.update(b"" if streams_body else body_bytes())
    return RequestKey(key, fingerprint.hexdigest())


def other_request() -> InvalidInputError:
    return InvalidInputError(f"This {HEADER} was used for another request.", field=HEADER)


def run_once(caller: Caller, run: Callable[[], Response], replay: Replay | None) -> Response:
    receipts = catalog().receipts
    if receipt := receipts.find(caller):
        return _answer(caller, receipt, replay)
    try:
        response = run()
    except LakewardError as error:
        if status_of(error) >= 500:
            raise
        if speaks_iceberg() and status_of(error) not in (401, 403):
            # The protocol has final refusals repeated too. Once this one is kept, no twin of it can commit.
            receipts.keep_response(caller, status_of(error), error_response(error).get_data())
        # The same request may have overtaken this one. With a replay, this may also be its own job's failure.
        if (receipt := receipts.find(caller)) and receipt.body != error_response(error).get_data():
            return _answer(caller, receipt, replay)
        raise
    if replay is None:
        # The change is stored, so a failure here must not turn its answer into an error.
        with suppress(LakewardError):
            receipts.keep_response(caller, response.status_code, response.get_data())
    return response


def _answer(caller: Caller, receipt: Receipt, replay: Replay | None) -> Response:
    if caller.request_key is None or receipt.fingerprint != caller.request_key.fingerprint:
        raise other_request()
    if receipt.status is not None:
        response = (
            no_content()
            if receipt.status == 204
            else Response(receipt.body, receipt.status, mimetype="application/json")
        )
    elif replay is not None:
        response = replay(receipt.details)
    else:
        # To an Iceberg client, a 4xx would say that nothing was stored.
        unanswered = CommitStateUnknownError if speaks_iceberg() else ConflictError
        raise unanswered(f"The request with this {HEADER} was applied, but its response was not kept.")
    response.headers["Idempotent-Replayed"] = "true"
    return response
