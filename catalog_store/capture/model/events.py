"""Row changes as the buffer takes them, whichever protocol brought them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntFlag, StrEnum
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Raw, Struct

from catalog_store.model import exact_json
from catalog_store.model.names import Namespace
from catalog_store.model.types import DataType, Primitive

MAX_SEQUENCE = 2**63 - 1
NULL = Raw(b"null")

Operation = Literal["INSERT", "UPDATE", "DELETE", "TRUNCATE"]
SequenceNumber = Annotated[int, Meta(ge=0, le=MAX_SEQUENCE)]
# Types that a source can declare and no column has: JSON as text, and a decimal of any precision and scale.
JSON_TEXT = Primitive("json")
ANY_DECIMAL = Primitive("numeric")


class Mode(StrEnum):
    MIRROR = "mirror"
    LOG = "log"


class Check(IntFlag):
    """What a flush makes sure of before it applies an event. In a mirror, one that fails is a dead letter."""

    # The event may be from a new numbering, so nothing may overrule it.
    NOT_OVERRULED = 1
    # Its key is only assumed to be one, so no row may have it: none at all, or none of the same snapshot.
    NEW_KEY = 2
    UNIQUE_IN_SNAPSHOT = 4
    # Its source has been here before, and it may have had another sequence then. A log must not have it already.
    NOT_IN_LOG = 8
    # Its row comes from another tenant, where its old values are out of sight. It may have no doubtful null.
    NO_DOUBTFUL_NULL = 16
    # It may mean a row of another tenant, or of another key, so the table must have the row.
    ROW_EXISTS = 32


class Event(Struct, rename="camel", omit_defaults=True, gc=False):
    """Rows stay JSON text until they are flushed, so an acknowledgement never pays for their values.

    A `TRUNCATE` names no row, and deletes all that its source has given a lower sequence.
    """

    sequence: SequenceNumber
    operation: Operation
    table: str
    row_id: str | int | None = None
    # Milliseconds since 1970, by the source's clock.
    timestamp: int | float | None = None
    before: Raw = NULL
    # The whole row: a column that it leaves out becomes null, unless `unchanged` names it.
    after: Raw = NULL
    unchanged: tuple[str, ...] = ()
    metadata: Raw = NULL
    checks: int = msgspec.field(default=0, name="_checks")
    # The checks pass over rows with a lower sequence.
    checked_from: SequenceNumber = msgspec.field(default=0, name="_checkedFrom")
    # Columns that are null in `after`, as the source also sends them when a large value has not changed.
    doubtful_nulls: tuple[str, ...] = msgspec.field(default=(), name="_doubtfulNulls")


class EventIdentity(Struct, frozen=True, gc=False):
    """What tells an event from the others, where its sequence does not."""

    text: str
    # Whether it counts even if an event of this text has been accepted.
    is_new: bool = False
    # Whether it is known to have been accepted under another text.
    is_repeat: bool = False


@dataclass(frozen=True, slots=True)
class EventBatch:
    """Accepted whole or not at all."""

    source: str
    events: Sequence[Event]
    number: int | None = None
    # By table and column, where the source declares them. Other columns' types are inferred.
    types: Mapping[str, Mapping[str, DataType]] = field(default_factory=dict)
    shard: str | None = None
    # One for each event. Without them, an event is known by its sequence, operation and row id.
    identities: Sequence[EventIdentity] | None = None


@dataclass(frozen=True, slots=True)
class Destination:
    """`mode` and `format` matter only to a table that has none yet."""

    namespace: Namespace = ("default",)
    mode: Mode = Mode.MIRROR
    format: str = "iceberg"


@dataclass(frozen=True, slots=True)
class Acknowledgement:
    status: Literal["ok", "buffered", "duplicate"]
    # The events that were new, and those that had been accepted before.
    accepted: int
    duplicates: int
    utilization: float


def keyed_event(
    table: str,
    operation: Operation,
    *,
    key: Sequence[str],
    before: Mapping[str, Any] | None = None,
    after: Mapping[str, Any] | None = None,
    unchanged: Iterable[str] = (),
    timestamp: int | None = None,
    doubtful_nulls: tuple[str, ...] = (),
) -> Event:
    """For a source that names a row by its columns. Values are spelled as in a JSON row. It has no sequence yet."""
    row = (before if operation == "DELETE" else after) or {}
    values = [row.get(name) for name in key]
    return Event(
        0,
        operation,
        table,
        None if not values or None in values else _row_id(values),
        timestamp,
        # A null is spelled out, since a stored digest covers the event's text.
        Raw(exact_json.dumps(before)),
        Raw(exact_json.dumps(after)),
        tuple(unchanged),
        doubtful_nulls=doubtful_nulls,
    )


def _row_id(values: Sequence[Any]) -> str:
    value = values[0] if len(values) == 1 else values
    return value if isinstance(value, str) else exact_json.dumps(value).decode()
