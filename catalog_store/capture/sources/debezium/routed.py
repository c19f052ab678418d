"""Takes one connector's envelopes for many tenants. Each tenant's share then goes the way of its own requests."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import zstandard

from catalog_store.access.store import tenants
from catalog_store.capture.model.events import MAX_SEQUENCE
from catalog_store.capture.routing import queues, routes
from catalog_store.capture.routing.model import (
    Creation,
    Queue,
    QueuedPart,
    Replay,
    Route,
    UnroutedRow,
    can_have_tenant,
)
from catalog_store.capture.routing.service import Routing
from catalog_store.capture.settings import CaptureSettings
from catalog_store.capture.sources.debezium.envelopes import read_envelopes
from catalog_store.capture.sources.debezium.service import Debezium, DebeziumReceipt, Options
from catalog_store.capture.sources.debezium.splitting import RoutingRule, Share, split_by_route
from catalog_store.capture.store import streams
from catalog_store.catalog import audit
from catalog_store.core import Core
from catalog_store.hooks import PeriodicTask
from catalog_store.model.access import OPERATOR, Caller, Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import BufferFullError, CommitStateUnknownError, LakewardError, NotFoundError
from catalog_store.model.limits import MIB
from catalog_store.model.names import TableName
from catalog_store.model.records import Page, PageRequest

# No source's id is so short.
ROUTER = "debezium"
_CALLER = Caller("debezium", "Debezium's route", OPERATOR)
_DRAIN_SECONDS = 2
_RETRY_MS = 5_000
_QUEUES_AT_A_TIME = 200
_OPERATIONS = {"c": "INSERT", "r": "INSERT", "u": "UPDATE", "d": "DELETE", "t": "TRUNCATE"}
_DELETE_HINT = " A delete has its tenant only if the table's replica identity has that column."
_MADE_UP_TENANT = (
    "Its tenant is a zero or the column's default, which Debezium also sends for a column outside the replica "
    "identity, so another tenant may still have the row. Put the column in the replica identity, and name it in `key`."
)


class Parcel(msgspec.Struct):
    """A share as it waits. It has its options, which a later request may give otherwise."""

    options: Options
    body: bytes


@dataclass(frozen=True, slots=True)
class RoutedReceipt(DebeziumReceipt):
    # Changes that wait for their tenants.
    unrouted: int


class RoutedDebezium:
    def __init__(self, core: Core, settings: CaptureSettings, debezium: Debezium, routing: Routing) -> None:
        self._database = core.resources.database
        self._formats = core.formats
        self._debezium = debezium
        self._routing = routing
        self._queue_bytes = settings.capture_unrouted_mb * MIB
        core.resources.hooks.periodic_tasks.append(
            PeriodicTask("routing", _DRAIN_SECONDS, self._drain_when_due)
        )

    def accept(
        self, caller: Caller, body: bytes, options: Options, rule: RoutingRule, creation: Creation | None
    ) -> RoutedReceipt:
        """Each tenant's share is stored by itself, so after an error the whole request is sent again."""
        caller.require(Permission.OPERATE)
        self._formats.named(options.destination.format)
        self._routing.ensure_template(creation.template if creation else None)
        with self._database.write() as connection:
            routes.add_router(connection, ROUTER, now_ms())
        shares, skipped, last_delete = split_by_route(body, options, rule, self)
        # A delete makes no tenant: without the column in its replica identity, it has some default there.
        makers = [name for name, share in shares.items() if share.has_rows]
        found = self._routing.resolve(ROUTER, makers, creation)
        found |= self._routing.resolve(ROUTER, shares.keys() - found.keys(), None)
        with self._database.read() as connection:
            waiting = queues.of_routes(connection, [route.id for route in found.values()])
        receipts = []
        held: list[tuple[Route, Share, str | None]] = []
        for name, share in shares.items():
            route = found[name]
            if route.is_purged:
                skipped += share.changes
            elif not route.is_live or (route.id, "") in waiting:
                held.append((route, share, None))
            elif isinstance(outcome := self._deliver(route, share.body(), options), str):
                held.append((route, share, outcome))
            else:
                receipts.append(outcome)
        self._hold(held, options)
        if last_delete:
            with self._database.write() as connection:
                routes.lock_router(connection, ROUTER)
                routes.note_delete(connection, found[last_delete.route], last_delete.offset)
        accepted = sum(receipt.accepted for receipt in receipts)
        duplicates = sum(receipt.duplicates for receipt in receipts)
        unrouted = sum(share.changes for _, share, _ in held)
        status = "duplicate" if duplicates and not accepted and not unrouted else "ok"
        return RoutedReceipt(status, accepted, duplicates, skipped, unrouted)

    def unrouted(self, caller: Caller, page: PageRequest) -> Page[UnroutedRow]:
        caller.require(Permission.OPERATE)
        return self._routing.list_unrouted(ROUTER, page, _rows_of)

    def replay(self, caller: Caller) -> Replay:
        caller.require(Permission.OPERATE)
        replayed = self._drain(MAX_SEQUENCE)
        with self._database.write() as connection:
            if replayed:
                audit.append_with_receipt(connection, caller, None, "source.replay", ROUTER, rows=replayed)
            return Replay(replayed, queues.totals(connection, ROUTER)[0])

    def discard(self, caller: Caller, tenant: str | None) -> None:
        """Delete what waits for one tenant, or with None, the changes that can have no tenant."""
        caller.require(Permission.OPERATE)
        with self._database.write() as connection:
            routes.lock_router(connection, ROUTER)
            waiting = queues.list_all(connection, ROUTER)
            doomed = [
                q for q in waiting if (q.route.name if can_have_tenant(q.route.name) else None) == tenant
            ]
            if not doomed:
                raise NotFoundError("No change waits for that tenant.")
            queues.delete(connection, doomed)
            rows = sum(queue.rows for queue in doomed)
            audit.append_with_receipt(
                connection, caller, None, "source.discard", ROUTER, tenant=tenant, rows=rows
            )

    def route_deleting_at(self, offset: int) -> str | None:
        with self._database.read() as connection:
            return routes.deleting_at(connection, ROUTER, offset)

    def routes_having(self, table: TableName | None) -> set[str]:
        """Return the routes that may have rows of a table, or of any: in a tenant, or waiting for one."""
        with self._database.read() as connection:
            bound = [route for route in routes.list_all(connection, ROUTER).values() if route.tenant_id]
            fed = streams.tenants_with(connection, table) if table else None
            names = {route.name for route in bound if fed is None or route.tenant_id in fed}
            waiting = (queue.route.name for queue in queues.list_all(connection, ROUTER))
            return names.union(filter(can_have_tenant, waiting))

    def _deliver(self, route: Route, body: bytes, options: Options) -> DebeziumReceipt | str:
        """Return why the tenant does not take its share, if it does not."""
        with self._database.read() as connection:
            tenant = tenants.find_by_id(connection, str(route.tenant_id))
        if tenant is None or tenant.dropped_at is not None:
            return f"The tenant {route.name} has been dropped."
        scope = Scope(_CALLER, tenant)
        try:
            scope.require(Permission.WRITE)
            return self._debezium.accept(scope, body, options)
        except CommitStateUnknownError:
            raise
        except LakewardError as error:
            return error.message

    def _hold(self, held: Sequence[tuple[Route, Share, str | None]], options: Options) -> None:
        if not held:
            return
        contents = [pack_parcel(Parcel(options, share.body())) for _, share, _ in held]
        now = now_ms()
        with self._database.write() as connection:
            routes.lock_router(connection, ROUTER)
            if queues.totals(connection, ROUTER)[1] > self._queue_bytes:
                # Debezium cannot be asked for them again.
                raise BufferFullError(
                    f"The changes that wait for their tenants have reached {self._queue_bytes:,} bytes: "
                    "see /api/v1/cdc/debezium/unrouted, and mend or delete them.",
                    retry_after_ms=_RETRY_MS,
                )
            waiting = queues.of_routes(connection, [route.id for route, _, _ in held])
            for (route, share, obstacle), content in zip(held, contents, strict=True):
                queue = waiting.get((route.id, "")) or queues.create(connection, route, "", now)
                queues.append(connection, queue, share.changes, len(content), content, now)
                if obstacle:
                    queues.hold_up(connection, queue, obstacle, is_lasting=True, retry_at=now + _RETRY_MS)

    def _drain_when_due(self, now: int) -> None:
        with self._database.read() as connection:
            is_used = queues.totals(connection, ROUTER)[1] > 0
        if is_used:
            self._drain(now)

    def _drain(self, now: int) -> int:
        self._routing.bind_new_tenants(ROUTER)
        moved = after = 0
        while True:
            with self._database.read() as connection:
                due = queues.due(connection, ROUTER, now=now, after=after, most=_QUEUES_AT_A_TIME)
            if not due:
                return moved
            moved += sum(map(self._drain_queue, due))
            after = due[-1].id

    def _drain_queue(self, queue: Queue) -> int:
        """A part that is delivered twice, after a crash or by two workers, counts once."""
        moved = 0
        while True:
            with self._database.read() as connection:
                part = next(queues.read(connection, queue), None)
            if part is None:
                return moved
            parcel = unpack_parcel(part.content)
            outcome = (
                None if queue.route.is_purged else self._deliver(queue.route, parcel.body, parcel.options)
            )
            with self._database.write() as connection:
                routes.lock_router(connection, ROUTER)
                if isinstance(outcome, str):
                    queues.hold_up(connection, queue, outcome, is_lasting=True, retry_at=now_ms() + _RETRY_MS)
                    return moved
                queues.remove_through(connection, queue, part.id)
            moved += part.rows if outcome else 0


def pack_parcel(parcel: Parcel) -> bytes:
    return zstandard.compress(msgspec.msgpack.encode(parcel), 1)


def unpack_parcel(content: bytes) -> Parcel:
    return msgspec.msgpack.decode(zstandard.decompress(content), type=Parcel)


def _rows_of(queue: Queue, part: QueuedPart) -> list[UnroutedRow]:
    tenant = queue.route.name if can_have_tenant(queue.route.name) else None
    envelopes, _ = read_envelopes(unpack_parcel(part.content).body, ())
    rows = []
    for one in (envelope for envelope in envelopes if envelope.notice is None):
        hint = _DELETE_HINT if one.op == "d" and queue.route.tenant_id is None else ""
        is_made_up = one.op == "d" and one.hides_tenant and tenant is None
        reason = _MADE_UP_TENANT if is_made_up else queue.reason + hint
        row = one.after or one.before
        rows.append(UnroutedRow(tenant, one.table, reason, part.received_at, _OPERATIONS[one.op], row))
    return rows
