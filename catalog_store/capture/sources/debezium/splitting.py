"""Parts a request's envelopes by route. A row whose tenant changes is deleted from one, and inserted in the other."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, Protocol

import msgspec

from catalog_store.capture.model.events import Mode
from catalog_store.capture.routing.model import INVALID_ROUTE, NULL_ROUTE, TenantNaming, can_have_tenant
from catalog_store.capture.sources.debezium.envelopes import (
    CHANGES_TENANT,
    HIDES_TENANT,
    NOTICE,
    SNAPSHOT_ENDED,
    TABLE_READ,
    Envelope,
    read_messages,
)
from catalog_store.capture.sources.debezium.fillers import may_be_filler, shows_more_than
from catalog_store.capture.sources.debezium.service import DEFAULT_KEY, Options, table_of
from catalog_store.capture.sources.debezium.values import Json, placeholders
from catalog_store.model import exact_json
from catalog_store.model.names import GLOBAL_TENANT, TableName


@dataclass(frozen=True, slots=True)
class RoutingRule:
    # With no column, each schema or database has a tenant.
    column: str | None
    naming: TenantNaming
    shared_tables: Collection[str] = ()


@dataclass(slots=True)
class Share:
    """One route's messages, as a connector of its own would have sent them."""

    messages: list[bytes] = field(default_factory=list)
    changes: int = 0
    # Whether any of them brings a row.
    has_rows: bool = False

    def add(self, schema: msgspec.Raw, payload: Json) -> None:
        self.messages.append(b'{"schema":%b,"payload":%b}' % (bytes(schema), exact_json.dumps(payload)))

    def body(self) -> bytes:
        return b"[%b]" % b",".join(self.messages)


class Delete(NamedTuple):
    offset: int
    route: str


class Split(NamedTuple):
    shares: Mapping[str, Share]
    # Messages that change no row.
    skipped: int
    # Set if the request's last change is a delete, whose insert may open the next request.
    last_delete: Delete | None


class KnownRoutes(Protocol):
    """What earlier requests have left."""

    def routes_having(self, table: TableName | None) -> Collection[str]:
        """Return the routes that may have rows of a table, or with None, of any."""

    def route_deleting_at(self, offset: int) -> str | None:
        """Return the route of the `Split.last_delete` that has this offset."""


def split_by_route(body: bytes, options: Options, rule: RoutingRule, known: KnownRoutes) -> Split:
    splitter = _Splitter(options, rule, known)
    skipped = 0
    for schema, payload, envelope in read_messages(body, placeholders(options.placeholder)):
        if envelope is None:
            skipped += 1
        else:
            splitter.add(schema, payload, envelope)
    return Split(splitter.shares, skipped, splitter.last_delete)


class _Splitter:
    def __init__(self, options: Options, rule: RoutingRule, known: KnownRoutes) -> None:
        self._options = options
        self._rule = rule
        self._known = known
        self._known_to_have = cache(known.routes_having)
        self._in_request = defaultdict[TableName | None, set[str]](set)
        self.shares = defaultdict[str, Share](Share)
        self.last_delete: Delete | None = None

    def add(self, schema: msgspec.Raw, payload: Json, envelope: Envelope) -> None:
        table = table_of(envelope.schema, envelope.table, self._options)
        own = dict(self._by_route(envelope, payload, table))
        self.last_delete = Delete(envelope.position.offset, next(iter(own))) if envelope.op == "d" else None
        self._in_request[table].update(own)
        self._in_request[None].update(own)
        for route, message in (self._for_others(envelope, payload, table) | own).items():
            share = self.shares[route]
            share.add(schema, message)
            share.changes += route in own or envelope.op == "t"
            share.has_rows |= route in own and message["op"] not in ("d", "t")

    def _by_route(self, envelope: Envelope, payload: Json, table: TableName) -> Iterator[tuple[str, Json]]:
        rule = self._rule
        if envelope.table in rule.shared_tables:
            yield GLOBAL_TENANT, payload
        elif rule.column is None:
            yield rule.naming.route_of(envelope.schema), payload
        elif envelope.op == "d":
            yield from self._delete_by_route(envelope, payload, table)
        elif envelope.op != "t":
            route = self._route_of(envelope.after)
            had_tenant = envelope.op == "u" and (envelope.before or {}).get(rule.column) is not None
            if had_tenant and self._route_of(envelope.before) != route:
                yield from self._delete_by_route(envelope, {**payload, "op": "d", "after": None}, table)
                payload = {**payload, "op": "c", "before": None, CHANGES_TENANT: True}
            elif envelope.op == "u" and not had_tenant and rule.column not in self._key(envelope):
                payload = {**payload, HIDES_TENANT: True}
            elif (
                envelope.op == "c" and envelope.doubtful_nulls() and self._left(envelope) not in (None, route)
            ):
                payload = {**payload, CHANGES_TENANT: True}
            yield route, payload

    def _delete_by_route(
        self, envelope: Envelope, payload: Json, table: TableName
    ) -> Iterator[tuple[str, Json]]:
        route = self._route_of(envelope.before)
        if self._shows_old_tenant(envelope):
            yield route, payload
            return
        doubtful = {**payload, HIDES_TENANT: True}
        yield NULL_ROUTE, doubtful
        # If the row is another tenant's, a mirror stays as it is, but a log would show its key.
        if self._options.destination.mode == Mode.MIRROR and self._has(route, table):
            yield route, doubtful

    def _shows_old_tenant(self, envelope: Envelope) -> bool:
        column = str(self._rule.column)
        key = self._key(envelope)
        if column in key or not may_be_filler(envelope, column):
            return True
        # A real value beside the key's shows REPLICA IDENTITY FULL, if we know what the key is.
        key = key or DEFAULT_KEY
        return set(key) <= set(envelope.before or ()) and shows_more_than(envelope, key)

    def _left(self, insert: Envelope) -> str | None:
        """Return the route that the row has left. A changed key comes as a delete and an insert at one position."""
        offset = insert.position.offset
        if not self.shares:
            return self._known.route_deleting_at(offset)
        return self.last_delete.route if self.last_delete and self.last_delete.offset == offset else None

    def _key(self, envelope: Envelope) -> Collection[str]:
        """Return the key that the request names, which is in the replica identity."""
        return self._options.key_of(envelope.table) or ()

    def _route_of(self, row: Json | None) -> str:
        value = (row or {}).get(self._rule.column or "")
        if value is None or type(value) in (str, int):
            return self._rule.naming.route_of(None if value is None else str(value))
        return INVALID_ROUTE

    def _has(self, route: str, table: TableName) -> bool:
        return can_have_tenant(route) and (
            route in self._in_request[table] or route in self._known_to_have(table)
        )

    def _having(self, table: TableName | None) -> set[str]:
        return {*self._known_to_have(table), *filter(can_have_tenant, self._in_request[table])}

    def _for_others(self, envelope: Envelope, payload: Json, table: TableName) -> dict[str, Json]:
        """Return what other routes must hear: of a truncate, and of a snapshot that may have no rows for them."""
        messages: dict[str, Json] = {}
        if envelope.ends_snapshot:
            ended = {**payload, "after": {}, NOTICE: SNAPSHOT_ENDED}
            messages = dict.fromkeys(self._having(None), ended)
        is_divided = self._rule.column is not None and envelope.table not in self._rule.shared_tables
        if is_divided and (envelope.op == "t" or envelope.starts_table or envelope.ends_table):
            message = payload if envelope.op == "t" else {**payload, "after": {}, NOTICE: TABLE_READ}
            messages |= dict.fromkeys(self._having(table) - {GLOBAL_TENANT}, message)
        return messages
