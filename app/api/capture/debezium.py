from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import Any

from flask import request
from marshmallow import Schema, fields, validate

from app.api.capture.messages import DestinationSchema, destination_of
from app.api.shared import TENANT, about
from app.web.context import body_bytes, catalog
from app.web.routes import Blueprint
from catalog_store.capture.sources.debezium.service import DebeziumReceipt, Options
from catalog_store.capture.sources.debezium.values import DEFAULT_PLACEHOLDER
from catalog_store.model.access import Permission, Scope
from catalog_store.model.errors import InvalidInputError, RateLimitedError, TooLargeError
from catalog_store.model.limits import MAX_JSON_BODY_BYTES, MAX_NAME_LENGTH
from catalog_store.model.names import ensure_name

blueprint = Blueprint("debezium", __name__, description="Change capture from Debezium")

_LARGE_BODY = Lock()
_LARGE_BODY_WAIT_SECONDS = 20
ENVELOPES = {
    "description": "One of Debezium's JSON envelopes or an array of them, with or without `schema`.",
    "content": {"application/json": {"schema": {"type": ["object", "array", "null"]}}},
}


class DebeziumQuerySchema(DestinationSchema):
    key = fields.List(
        fields.String(),
        **about(
            "For tables with no primary key: `a,b` for all of them, or `table:a,b` for one. "
            "It may be repeated. By default, `id`."
        ),
    )
    source = fields.String(**about("By default, the connector's `topic.prefix`."))
    placeholder = fields.String(
        load_default=DEFAULT_PLACEHOLDER,
        validate=validate.Length(1, MAX_NAME_LENGTH),
        **about("The connector's `unavailable.value.placeholder`."),
    )
    schemas = fields.String(
        validate=validate.OneOf(["merge", "nest"]),
        **about(
            "`nest` gives each MySQL database, and each Postgres schema but `public`, a namespace of its own. "
            "`merge` lets them share a table even if it has a primary key."
        ),
    )
    snapshots = fields.String(
        load_default="whole",
        validate=validate.OneOf(["whole", "partial"]),
        **about("`partial` keeps the rows that a later snapshot lacks, for snapshots that are filtered."),
    )
    lost_values = fields.String(
        load_default="refuse",
        validate=validate.OneOf(["refuse", "null"]),
        **about("A change that would lose a large value, or may, is a dead letter, or stores a null."),
    )


class DebeziumReceiptSchema(Schema):
    status = fields.String(metadata={"enum": ["ok", "buffered", "duplicate"]})
    accepted = fields.Integer(**about("Events that were new."))
    duplicates = fields.Integer(**about("Events that had been accepted before."))
    skipped = fields.Integer(**about("Messages that change no row, such as tombstones and heartbeats."))


@blueprint.serve(
    f"POST {TENANT}/cdc/debezium",
    Permission.WRITE,
    query=DebeziumQuerySchema,
    returns=DebeziumReceiptSchema,
    doc={"requestBody": ENVELOPES},
    streams_body=True,
    # An event that is sent again is known by its position, so no Idempotency-Key is needed.
    writes=False,
)
def accept(scope: Scope, query: Mapping[str, Any]) -> DebeziumReceipt:
    """Take in Debezium's change events. They are stored durably before the answer, and reach the tables later."""
    with read_body() as body:
        return catalog().debezium.accept(scope, body, options_of(query))


def options_of(query: Mapping[str, Any]) -> Options:
    return Options(
        destination_of(query),
        _keys(query.get("key", ())),
        ensure_name(query["source"], field="source") if "source" in query else None,
        query["placeholder"],
        may_lose_values=query["lost_values"] == "null",
        schemas=query.get("schemas"),
        snapshots_are_whole=query["snapshots"] == "whole",
    )


@contextmanager
def read_body() -> Iterator[bytes]:
    """Up to the buffer's size, since Debezium Server cannot split a batch that is refused.

    A large one takes several times its size to read, so a process reads one at a time.
    """
    length = request.content_length or 0
    limit = catalog().capture.intake.capacity.capacity
    if length <= MAX_JSON_BODY_BYTES:
        yield body_bytes()
        return
    if length > limit:
        raise TooLargeError(
            f"A request holds at most {max(limit, MAX_JSON_BODY_BYTES):,} bytes: send fewer envelopes at a time, "
            "as with a lower debezium.sink.http.batch.max-size."
        )
    if not _LARGE_BODY.acquire(timeout=_LARGE_BODY_WAIT_SECONDS):
        raise RateLimitedError("Another large request is being read.", retry_after_ms=1_000)
    try:
        yield body_bytes(limit)
    finally:
        _LARGE_BODY.release()


def _keys(given: Sequence[str]) -> dict[str | None, tuple[str, ...]]:
    keys: dict[str | None, tuple[str, ...]] = {}
    for text in given:
        table, _, columns = text.rpartition(":")
        if (table or None) in keys:
            raise InvalidInputError(
                "Give each table one key, with its columns joined by commas.", field="key"
            )
        keys[table or None] = tuple(ensure_name(column, field="key") for column in columns.split(","))
    return keys
