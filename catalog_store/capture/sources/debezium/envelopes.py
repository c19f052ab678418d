"""Reads a request's messages, as Debezium's JSON converter writes them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from catalog_store.capture.model.events import NULL
from catalog_store.capture.sources.debezium.positions import Position, read_position
from catalog_store.capture.sources.debezium.values import Json, ValueReader, field_readers
from catalog_store.model import exact_json
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.names import ensure_name

_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
# Heartbeats, transactions' boundaries and schema changes have these fields, and change no row.
_NOTICES = ({"status", "id", "event_count"}, {"ddl", "source"}, {"tableChanges", "source"})


class _Wrapper(msgspec.Struct):
    """The schema is most of a message, and mostly the last one's, so it stays text until it is new."""

    schema: msgspec.Raw = NULL
    payload: msgspec.Raw | msgspec.UnsetType = msgspec.UNSET


@dataclass(frozen=True, slots=True)
class Envelope:
    # Its place in the request, for errors.
    index: int
    op: str
    # The connector's name, and the schema or database unless that is `public`.
    connector: str | None
    schema: str | None
    table: str
    position: Position
    # Whether it is a row of a snapshot that is not incremental, and the last such row.
    in_snapshot: bool
    ends_snapshot: bool
    # Whether it is marked as the first row of its table in a snapshot.
    starts_table: bool
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    # Columns left out of `after`, because Debezium did not have their values.
    unavailable: tuple[str, ...]
    # Envelopes that had the same schema share this object.
    readers: Mapping[str, ValueReader]


def refusal(index: int, field: str, problem: str) -> InvalidInputError:
    return InvalidInputError(f"Envelope {index + 1}: {problem}", field=field, row=index + 1)


def read_envelopes(body: bytes, placeholders: Sequence[Any]) -> tuple[list[Envelope], int]:
    """Also how many messages changed no row, as a tombstone does not."""
    known: dict[bytes, Mapping[str, ValueReader]] = {b"null": {}}
    envelopes = []
    total = 0
    for index, (schema, payload) in enumerate(_messages(body)):
        total += 1
        if _changes_a_row(index, payload):
            if schema not in known:
                known[schema] = _row_readers(index, schema)
            envelopes.append(_envelope(index, payload, known[schema], placeholders))
    return envelopes, total - len(envelopes)


def _messages(body: bytes) -> Iterator[tuple[bytes, Any]]:
    text = body.strip() or b"null"
    try:
        for message in msgspec.json.decode(
            text if text[:1] == b"[" else b"[%b]" % text, type=list[msgspec.Raw]
        ):
            wrapper = msgspec.json.decode(message, type=_Wrapper | None)
            if wrapper is None or wrapper.payload is msgspec.UNSET:
                yield b"null", exact_json.loads(bytes(message))
            else:
                yield bytes(wrapper.schema), exact_json.loads(bytes(wrapper.payload))
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise InvalidInputError(f"The body must be a JSON envelope, or an array of them: {error}") from None


def _changes_a_row(index: int, payload: Any) -> bool:
    if payload is None:
        return False
    if not isinstance(payload, dict) or "op" not in payload:
        fields = set(payload) if isinstance(payload, dict) else set()
        if fields == {"ts_ms"} or any(fields >= notice for notice in _NOTICES):
            return False
        problem = "it has no `op`. Send whole envelopes, with no transform such as ExtractNewRecordState."
        raise refusal(index, "op", problem)
    if payload["op"] not in ("c", "u", "d", "r", "t", "m"):
        raise refusal(index, "op", "`op` must be c, u, d, r or t.")
    # `m` is a message that an application wrote into Postgres's log.
    return bool(payload["op"] != "m")


def _row_readers(index: int, schema: bytes) -> Mapping[str, ValueReader]:
    try:
        fields = msgspec.json.decode(schema)["fields"]
        readers = field_readers([field for field in fields if field["field"] in ("before", "after")][-1])
        if all(isinstance(name, str) for name in readers):
            return readers
    except (*_MALFORMED, msgspec.MsgspecError):
        pass
    raise refusal(index, "schema", "`schema` is not Kafka Connect's schema of an envelope.")


def _envelope(
    index: int, payload: Json, readers: Mapping[str, ValueReader], placeholders: Sequence[Any]
) -> Envelope:
    op = payload["op"]
    source = payload.get("source")
    if not isinstance(source, dict):
        raise refusal(index, "source", "it needs a `source`, with the table and the position in the log.")
    needed = {"d": "before", "t": None}.get(op, "after")
    for side in ("before", "after"):
        if not isinstance(payload.get(side), dict) and (side == needed or payload.get(side) is not None):
            raise refusal(index, side, f"`{side}` must be a row.")
    if (table := _name(index, source, "table")) is None:
        raise refusal(index, "source.table", "its `source` names no table.")
    after = None if op in ("d", "t") else payload["after"]
    # A snapshot reads every value and MySQL logs every one, so there such text is the row's own.
    streamed = payload["after"] if op in ("c", "u") and "file" not in source else {}
    unavailable = tuple(name for name, value in streamed.items() if value in placeholders)
    schema = _name(index, source, "schema" if "schema" in source or "lsn" in source else "db")
    if (position := read_position(payload)) is None:
        raise refusal(
            index,
            "source",
            "its `source` has no position that we can order by: Postgres's `lsn`, or MySQL's `file` and `pos`.",
        )
    has_own_position = position.is_binlog or source.get("lsn") is not None
    in_snapshot = op == "r" and has_own_position and source.get("snapshot") != "incremental"
    return Envelope(
        index,
        op,
        _name(index, source, "name"),
        None if schema == "public" else schema,
        table,
        position,
        in_snapshot,
        in_snapshot and source.get("snapshot") == "last",
        in_snapshot and source.get("snapshot") in ("first", "first_in_data_collection"),
        _row(index, "before", payload.get("before"), readers, ()),
        _row(index, "after", after, readers, unavailable),
        unavailable,
        readers,
    )


def _name(index: int, source: Json, field: str) -> str | None:
    if (name := source.get(field)) in (None, ""):
        return None
    try:
        return ensure_name(name if isinstance(name, str) else "", field=field)
    except InvalidInputError as error:
        raise refusal(index, f"source.{field}", f"`source.{field}` is not valid. {error.message}") from None


def _row(
    index: int, side: str, row: Json | None, readers: Mapping[str, ValueReader], left_out: Sequence[str]
) -> dict[str, Any] | None:
    if row is None:
        return None
    converted = {name: value for name, value in row.items() if name not in left_out}
    for name in [name for name in converted if name in readers]:
        try:
            converted[name] = readers[name](converted[name])
        except _MALFORMED:
            field = f"{side}.{name[:200]}"
            raise refusal(index, field, f"the value of `{field}` is not what its schema says.") from None
    return converted
