"""Row changes as the buffer takes them, whichever protocol brought them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct

from catalog_store.model import exact_json
from catalog_store.model.names import Namespace
from catalog_store.model.types import DataType

MAX_SEQUENCE = 2**63 - 1
NULL = Raw(b"null")

Operation = Literal["INSERT", "UPDATE", "DELETE"]
SequenceNumber = Annotated[int, Meta(ge=0, le=MAX_SEQUENCE)]


class Mode(StrEnum):
    MIRROR = "mirror"
    LOG = "log"


class Event(Struct, rename="camel", omit_defaults=True, gc=False):
    """Rows stay JSON text until they are flushed, so an acknowledgement never pays for their values."""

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


@dataclass(frozen=True, slots=True)
class Batch:
    """Accepted whole or not at all."""

    source: str
    events: Sequence[Event]
    # With no number, the sequences are positions in a log, which any number of events may share.
    number: int | None = None
    # By table and column, where the source declares them. Other columns' types are inferred.
    types: Mapping[str, Mapping[str, DataType]] = field(default_factory=dict)
    shard: str | None = None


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
    sequence: int,
    *,
    key: Sequence[str],
    before: Mapping[str, Any] | None = None,
    after: Mapping[str, Any] | None = None,
    unchanged: Iterable[str] = (),
    timestamp: int | None = None,
) -> Event:
    """For a source that names a row by its columns. Values are spelled as in a JSON row."""
    row = (before if operation == "DELETE" else after) or {}
    values = [row.get(name) for name in key]
    return Event(
        sequence,
        operation,
        table,
        None if not values or None in values else _row_id(values),
        timestamp,
        Raw(exact_json.dumps(before)),
        Raw(exact_json.dumps(after)),
        tuple(unchanged),
    )


def _row_id(values: Sequence[Any]) -> str:
    value = values[0] if len(values) == 1 else values
    return value if isinstance(value, str) else exact_json.dumps(value).decode()
