"""The DoLake protocol's messages, which HTTP and the socket share."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from marshmallow import Schema, fields, validate

from app.api.shared import NamespaceName, about
from catalog_store.capture.model.events import (
    NULL,
    Acknowledgement,
    Destination,
    Event,
    EventBatch,
    Mode,
    SequenceNumber,
)
from catalog_store.capture.model.packing import ShallowDecoder, ensure_readable
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.names import ensure_name

T = TypeVar("T")
SOURCE_HEADER = "X-Client-ID"
SHARD_HEADER = "X-Shard-Name"
_OPENING_BRACE = ord("{")


class Message(msgspec.Struct, rename="camel"):
    """What any message may have."""

    type: str = "cdc_batch"
    correlation_id: str | int | None = None
    source_do_id: str | None = None
    source_shard_name: str | None = None
    sequence_number: SequenceNumber | None = None


class _WithEvents(Message, kw_only=True):
    events: list[Event]


class _WithUnreadEvents(Message):
    """Its events are missing or at fault. They are read once it is known what to answer."""

    events: msgspec.Raw = NULL


_WITH_EVENTS = ShallowDecoder(_WithEvents)


class DestinationSchema(Schema):
    namespace = NamespaceName(load_default=("default",))
    mode = fields.String(
        load_default=Mode.MIRROR.value,
        validate=validate.OneOf([mode.value for mode in Mode]),
        **about("For a table that has no mode yet."),
    )
    format = fields.String(load_default="iceberg", **about("For a table that does not exist yet."))


class AckDetailsSchema(Schema):
    eventsProcessed = fields.Integer(**about("Those that had not been accepted before."))
    bufferUtilization = fields.Float(**about("From 0 to 1."))


class AckSchema(Schema):
    type = fields.String(metadata={"enum": ["ack"]})
    timestamp = fields.Integer()
    correlationId = fields.Raw()
    sequenceNumber = fields.Integer()
    status = fields.String(metadata={"enum": ["ok", "buffered", "duplicate"]})
    details = fields.Nested(AckDetailsSchema)


def destination_of(query: Mapping[str, Any]) -> Destination:
    return Destination(query["namespace"], Mode(query["mode"]), query["format"])


def read_message(content: bytes) -> Message:
    """Parse a message, and in the same pass its events, unless anything is at fault."""
    try:
        # The parser does not check the text that it passes over, which includes the rows.
        text = content.decode()
    except UnicodeDecodeError:
        raise InvalidInputError("The message is not UTF-8.") from None
    with suppress(msgspec.DecodeError, RecursionError):
        return _WITH_EVENTS.decode(content)
    return _decode(text, _WithUnreadEvents, "")


def read_batch(message: Message, source: str | None, shard: str | None) -> EventBatch:
    """`source` and `shard` stand in for those that the message leaves out."""
    if (source := message.source_do_id or source) is None:
        raise InvalidInputError(f"Name the source, in sourceDoId or {SOURCE_HEADER}.", field="sourceDoId")
    if message.sequence_number is None:
        raise InvalidInputError("A batch needs a sequenceNumber.", field="sequenceNumber")
    events = _events_of(message)
    for index, event in enumerate(events):
        if event.operation == "TRUNCATE":
            problem = f"events[{index}].operation must be INSERT, UPDATE or DELETE."
            raise InvalidInputError(problem, field=f"events[{index}].operation")
        if event.row_id is None:
            raise InvalidInputError(f"events[{index}] needs a rowId.", field=f"events[{index}].rowId")
        if event.operation != "DELETE" and memoryview(event.after)[0] != _OPENING_BRACE:
            raise InvalidInputError(
                f"events[{index}] is an {event.operation}, so its `after` must be an object.",
                field=f"events[{index}].after",
            )
    return EventBatch(source, events, message.sequence_number, shard=shard_of(message, shard))


def shard_of(message: Message, otherwise: str | None) -> str | None:
    shard = message.source_shard_name or otherwise
    return ensure_name(shard, field="sourceShardName") if shard else None


def reply(kind: str, message: Message | None, **content: Any) -> dict[str, Any]:
    echo = (
        {} if message is None or message.correlation_id is None else {"correlationId": message.correlation_id}
    )
    return {"type": kind, "timestamp": now_ms(), **echo, **content}


def ack_body(ack: Acknowledgement, message: Message | None = None) -> dict[str, Any]:
    number = {} if message is None else {"sequenceNumber": message.sequence_number}
    details = {"eventsProcessed": ack.accepted, "bufferUtilization": ack.utilization}
    return reply("ack", message, **number, status=ack.status, details=details)


def _events_of(message: Message) -> list[Event]:
    if isinstance(message, _WithEvents):
        return message.events
    unread = message.events if isinstance(message, _WithUnreadEvents) else NULL
    events = _decode(unread, list[Event], "events")
    ensure_readable(unread)
    return events


def _decode(content: str | msgspec.Raw, shape: type[T], field: str) -> T:
    try:
        return msgspec.json.decode(content, type=shape)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        field = (field + path.rstrip("`")).lstrip(".")
        raise InvalidInputError(f"{field or 'The message'}: {problem[:200]}.", field=field or None) from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidInputError(f"The JSON is not valid: {error}") from None
