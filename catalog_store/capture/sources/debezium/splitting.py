"""Parts a request's envelopes by route. A row whose tenant changes is deleted from one, and inserted in the other."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec

from catalog_store.capture.routing.model import INVALID_ROUTE, TenantNaming, can_have_tenant
from catalog_store.capture.sources.debezium.envelopes import (
    CHANGES_TENANT,
    HIDES_TENANT,
    NOTICE,
    SNAPSHOT_ENDED,
    TABLE_READ,
    Envelope,
    read_messages,
)
from catalog_store.capture.sources.debezium.service import Options, table_of
from catalog_store.capture.sources.debezium.values import placeholders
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

    def add(self, schema: msgspec.Raw, payload: Mapping[str, Any]) -> None:
        self.messages.append(b'{"schema":%b,"payload":%b}' % (bytes(schema), exact_json.dumps(payload)))

    def body(self) -> bytes:
        return b"[%b]" % b",".join(self.messages)


def split_by_route(
    body: bytes,
    options: Options,
    rule: RoutingRule,
    routes_having: Callable[[TableName | None], Collection[str]],
) -> tuple[Mapping[str, Share], int]:
    """Also return how many messages changed no row. `routes_having` gives a table's routes, or with None all."""
    shares = defaultdict[str, Share](Share)
    known_to_have = cache(routes_having)
    in_request = defaultdict[TableName | None, set[str]](set)
    skipped = 0
    # By a delete's offset, its route.
    deleted_from: dict[int, str] = {}

    def having(table: TableName | None) -> set[str]:
        return {*known_to_have(table), *filter(can_have_tenant, in_request[table])}

    for schema, payload, envelope in read_messages(body, placeholders(options.placeholder)):
        if envelope is None:
            skipped += 1
            continue
        table = table_of(envelope.schema, envelope.table, options)
        own = dict(_by_route(envelope, payload, rule, options.key_of(envelope.table) or ()))
        for route in own if envelope.op in ("c", "d") else ():
            # A changed key comes as a delete and an insert at one position.
            if envelope.op == "d":
                deleted_from[envelope.position.offset] = route
            elif deleted_from.get(envelope.position.offset, route) != route:
                own[route] = {**payload, CHANGES_TENANT: True}
        in_request[table].update(own)
        in_request[None].update(own)
        for route, message in (_for_others(envelope, payload, rule, table, having) | own).items():
            share = shares[route]
            share.add(schema, message)
            share.changes += route in own or envelope.op == "t"
            share.has_rows |= route in own and message["op"] not in ("d", "t")
    return shares, skipped


def _by_route(
    envelope: Envelope, payload: Mapping[str, Any], rule: RoutingRule, key: Collection[str]
) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """`key` is the one that the request names, which is in the replica identity."""
    if envelope.table in rule.shared_tables:
        yield GLOBAL_TENANT, payload
    elif rule.column is None:
        yield rule.naming.route_of(envelope.schema), payload
    elif envelope.op == "d":
        yield _route_of(envelope.before, rule), payload
    elif envelope.op != "t":
        route = _route_of(envelope.after, rule)
        had_tenant = envelope.op == "u" and (envelope.before or {}).get(rule.column) is not None
        if had_tenant and (old := _route_of(envelope.before, rule)) != route:
            yield old, {**payload, "op": "d", "after": None}
            payload = {**payload, "op": "c", "before": None, CHANGES_TENANT: True}
        elif envelope.op == "u" and not had_tenant and rule.column not in key:
            payload = {**payload, HIDES_TENANT: True}
        yield route, payload


def _route_of(row: Mapping[str, Any] | None, rule: RoutingRule) -> str:
    value = (row or {}).get(rule.column or "")
    if value is None or type(value) in (str, int):
        return rule.naming.route_of(None if value is None else str(value))
    return INVALID_ROUTE


def _for_others(
    envelope: Envelope,
    payload: Mapping[str, Any],
    rule: RoutingRule,
    table: TableName,
    routes_having: Callable[[TableName | None], Collection[str]],
) -> dict[str, Mapping[str, Any]]:
    """Return what other routes must hear: of a truncate, and of a snapshot that may have no rows for them."""
    messages: dict[str, Mapping[str, Any]] = {}
    if envelope.ends_snapshot:
        ended = {**payload, "after": {}, NOTICE: SNAPSHOT_ENDED}
        messages = dict.fromkeys(routes_having(None), ended)
    is_divided = rule.column is not None and envelope.table not in rule.shared_tables
    if is_divided and (envelope.op == "t" or envelope.starts_table or envelope.ends_table):
        message = payload if envelope.op == "t" else {**payload, "after": {}, NOTICE: TABLE_READ}
        messages |= dict.fromkeys(set(routes_having(table)) - {GLOBAL_TENANT}, message)
    return messages
