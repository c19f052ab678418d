"""Reads a request's messages, as Debezium's JSON converter writes them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from catalog_store.capture.model.events import NULL
from catalog_store.capture.sources.debezium.positions import Position, read_position
from catalog_store.capture.sources.debezium.values import Json, ValueReader, field_readers
from catalog_store.model import exact_json
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.limits import MAX_JSON_BODY_BYTES
from catalog_store.model.names import ensure_name

_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
# Heartbeats, transactions' boundaries and schema changes have these fields, and change no row.
_NOTICES = ({"status", "id", "event_count"}, {"ddl", "source"}, {"tableChanges", "source"})
# With this key a snapshot's envelope has no row. Routing sends one to each tenant that a snapshot may have no rows
# for, to say that the snapshot has read a table, or only that it has ended.
NOTICE = "lakeward.notice"
TABLE_READ = "table read"
SNAPSHOT_ENDED = "snapshot ended"
# Routing gives this key to an insert whose row has moved from another tenant.
CHANGES_TENANT = "lakeward.changes-tenant"
# And this one to an update or a delete that does not show which tenant had its row.
HIDES_TENANT = "lakeward.hides-tenant"
# Only values of these kinds can be too large to send.
_LARGE = frozenset((str, list, dict))


class _Wrapper(msgspec.Struct):
    """The schema is most of a message, and mostly the last one's, so it stays text until it is new."""

    schema: msgspec.Raw = NULL
    payload: msgspec.Raw | msgspec.UnsetType = msgspec.UNSET


class _Wrapped(msgspec.Struct):
    payload: Any
    schema: msgspec.Raw = NULL


_ALL_WRAPPED = exact_json.decoder(list[_Wrapped | None])
_ALL_BARE = exact_json.decoder(list[dict[str, Any] | None])
_UNREADABLE = (msgspec.MsgspecError, ValueError, RecursionError)
# A message's schema as text, and its payload.
_Message = tuple[msgspec.Raw, Any]


class Envelope(msgspec.Struct, frozen=True):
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
    # Whether it is marked as the first row of its table in a snapshot, and as the last. An only row is the last.
    starts_table: bool
    ends_table: bool
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    # `before` as the message spells it.
    sent_before: Json | None
    # Columns left out of `after`, because Debezium did not have their values.
    unavailable: tuple[str, ...]
    # Envelopes that had the same schema share this object.
    readers: Mapping[str, ValueReader]
    notice: str | None
    changes_tenant: bool
    hides_tenant: bool

    def doubtful_nulls(self) -> tuple[str, ...]:
        """Return the nulls that may stand for a large value. Debezium fills in any that `before` has."""
        after = self.after or {}
        if self.op == "r" or self.position.is_binlog or None not in after.values():
            return ()
        before = self.before or {}
        nulls = (name for name, value in after.items() if value is None and before.get(name) is None)
        return tuple(
            name for name in nulls if name in self.readers and self.readers[name].may_lack_placeholder
        )


def refusal(index: int, field: str, problem: str) -> InvalidInputError:
    return InvalidInputError(f"Envelope {index + 1}: {problem}", field=field, row=index + 1)


def read_envelopes(body: bytes, placeholders: Sequence[Any]) -> tuple[list[Envelope], int]:
    """Also how many messages changed no row, as a tombstone does not."""
    read = [envelope for _, _, envelope in read_messages(body, placeholders)]
    envelopes = [envelope for envelope in read if envelope is not None]
    return envelopes, len(read) - len(envelopes)


def read_messages(
    body: bytes, placeholders: Sequence[Any]
) -> Iterator[tuple[msgspec.Raw, Any, Envelope | None]]:
    """Yield each message's schema and payload, and its envelope if it changes a row."""
    known: dict[bytes, Mapping[str, ValueReader]] = {b"null": {}}
    last_schema = NULL
    readers = known[b"null"]
    for index, (schema, payload) in enumerate(_messages(body)):
        if not _changes_a_row(index, payload):
            yield schema, payload, None
            continue
        if schema != last_schema:
            last_schema = schema
            if (text := bytes(schema)) not in known:
                known[text] = _row_readers(index, text)
            readers = known[text]
        yield schema, payload, _envelope(index, payload, readers, placeholders)


def _messages(body: bytes) -> Iterable[_Message]:
    """Parse the body in one pass if all of its messages have a schema or none has, as a connector's do."""
    text = body.strip() or b"null"
    if text[:1] != b"[":
        text = b"[%b]" % text
    if len(text) > MAX_JSON_BODY_BYTES:
        # All of its payloads at once would take too much memory.
        return _one_by_one(text)
    with suppress(*_UNREADABLE, ArithmeticError):
        return [
            (NULL, None) if message is None else (message.schema, exact_json.checked(message.payload))
            for message in _ALL_WRAPPED.decode(text)
        ]
    with suppress(*_UNREADABLE, ArithmeticError):
        payloads = _ALL_BARE.decode(text)
        if not any("payload" in payload for payload in payloads if payload):
            return [(NULL, exact_json.checked(payload)) for payload in payloads]
    return _one_by_one(text)


def _one_by_one(text: bytes) -> Iterator[_Message]:
    """Parse each message alone, so that they may differ in form, and the first fault is the one that is named."""
    try:
        for message in msgspec.json.decode(text, type=list[msgspec.Raw]):
            wrapper = msgspec.json.decode(message, type=_Wrapper | None)
            if wrapper is None or wrapper.payload is msgspec.UNSET:
                yield NULL, exact_json.loads(bytes(message))
            else:
                yield wrapper.schema, exact_json.loads(bytes(wrapper.payload))
    except _UNREADABLE as error:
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
    unavailable = tuple(
        [name for name, value in streamed.items() if type(value) in _LARGE and value in placeholders]
    )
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
        in_snapshot and source.get("snapshot") in ("last", "last_in_data_collection"),
        _row(index, "before", payload.get("before"), readers, ()),
        _row(index, "after", after, readers, unavailable),
        payload.get("before"),
        unavailable,
        readers,
        payload.get(NOTICE) if in_snapshot else None,
        CHANGES_TENANT in payload,
        HIDES_TENANT in payload,
    )


def _name(index: int, source: Json, field: str) -> str | None:
    if (name := source.get(field)) in (None, ""):
        return None
    try:
        return _valid_name(name if isinstance(name, str) else "")
    except InvalidInputError as error:
        raise refusal(index, f"source.{field}", f"`source.{field}` is not valid. {error.message}") from None


@lru_cache(maxsize=1024)
def _valid_name(name: str) -> str:
    return ensure_name(name, field="source")


def _row(
    index: int, side: str, row: Json | None, readers: Mapping[str, ValueReader], left_out: Sequence[str]
) -> dict[str, Any] | None:
    if row is None:
        return None
    converted = (
        {name: value for name, value in row.items() if name not in left_out} if left_out else dict(row)
    )
    for name in [name for name in converted if name in readers and readers[name].convert] if readers else ():
        try:
            converted[name] = readers[name](converted[name])
        except _MALFORMED:
            field = f"{side}.{name[:200]}"
            raise refusal(index, field, f"the value of `{field}` is not what its schema says.") from None
    return converted
