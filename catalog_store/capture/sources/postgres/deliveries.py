"""Puts a source's parts into its tenants' buffers, or into queues where a tenant cannot take them yet."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import msgspec
from sqlalchemy import Connection

from catalog_store.capture.capacity import BufferCapacity
from catalog_store.capture.model.packing import unpack_events
from catalog_store.capture.model.records import PackedPart
from catalog_store.capture.model.shapes import Reload
from catalog_store.capture.ordered_intake import Obstacle, OrderedIntake
from catalog_store.capture.routing import queues, routes
from catalog_store.capture.routing.model import Queue, QueuedPart, Route, UnroutedRow, can_have_tenant
from catalog_store.capture.routing.service import Routing
from catalog_store.capture.sources.postgres.model.progress import CopiesByTable, CopyState, Source
from catalog_store.capture.sources.postgres.model.tables import SourceTable, TableState
from catalog_store.capture.sources.postgres.store import copies, sources, tables
from catalog_store.db.database import Database
from catalog_store.model import exact_json
from catalog_store.model.clock import now_ms
from catalog_store.model.limits import MIB
from catalog_store.model.names import GLOBAL_TENANT
from catalog_store.model.records import TenantState

# So that a catalog of many tables holds no lock for long.
TABLES_AT_A_TIME = 20
# What one transaction moves from the queues.
_QUEUES_AT_A_TIME = 200
_BYTES_AT_A_TIME = 32 * MIB
_LASTING_RETRY_MS = 5_000
_PARCEL = msgspec.msgpack.Decoder(PackedPart)


@dataclass(frozen=True, slots=True)
class Parcel:
    route: Route
    table: SourceTable
    part: PackedPart

    @property
    def target(self) -> tuple[str, str]:
        return str(self.route.tenant_id), self.table.name


def routes_of(connection: Connection, source_id: str, table: SourceTable) -> list[Route]:
    """Return those of a source's routes that have this table."""
    if table.route is not None:
        return list(routes.named(connection, source_id, [table.route]).values())
    return [route for route in routes.list_all(connection, source_id).values() if route.name != GLOBAL_TENANT]


class Deliveries:
    """A method that takes a connection needs the source held."""

    def __init__(
        self, database: Database, routing: Routing, capacity: BufferCapacity, queue_bytes: int
    ) -> None:
        self._database = database
        self._routing = routing
        self._capacity = capacity
        self._queue_bytes = queue_bytes

    def resolve(self, source: Source, names: Collection[str]) -> dict[str, Route]:
        creation = source.definition.creation(source.name)
        return self._routing.resolve(source.id, names, creation, partial(self._welcome, source))

    def bind_new_tenants(self, source: Source, *, creating: bool = False) -> None:
        """With `creating`, also try again to make the tenants that are missing."""
        self._routing.bind_new_tenants(source.id, partial(self._welcome, source))
        if creating and source.definition.create_tenants:
            with self._database.read() as connection:
                names = routes.never_bound(connection, source.id)
            self.resolve(source, names)

    def send(
        self, connection: Connection, source: Source, parcels: Sequence[Parcel]
    ) -> dict[str, tuple[str, int]]:
        """Return, by tenant id, the stream and the position of each reload that has files."""
        intake = self.open_intake(connection, source, [one.target for one in parcels if one.route.is_live])
        waiting = queues.of_routes(connection, {parcel.route.id for parcel in parcels})
        places = {}
        for parcel in (parcel for parcel in parcels if not parcel.route.is_purged):
            route, part = parcel.route, parcel.part
            key = (route.id, parcel.table.id)
            staged_rows = (
                sum(file.rows for file in part.marker.files) if isinstance(part.marker, Reload) else 0
            )
            goes_on = route.is_live and key not in waiting
            obstacle = _obstacle(intake, route, parcel.target, part.size_bytes) if goes_on else None
            if goes_on and obstacle is None:
                place = intake.add(parcel.target, part)
                if staged_rows:
                    places[str(route.tenant_id)] = place
                continue
            if key not in waiting:
                waiting[key] = queues.create(connection, route, parcel.table.id, part.received_at)
            if obstacle:
                _hold_up(connection, waiting[key], obstacle)
            if staged_rows:
                # Its files are deleted unless a buffer names them.
                queues.omit(connection, waiting[key], staged_rows)
                waiting |= queues.of_routes(connection, [route.id])
            else:
                content = msgspec.msgpack.encode(part)
                queues.append(
                    connection, waiting[key], part.event_count, part.size_bytes, content, part.received_at
                )
        intake.save()
        return places

    def open_intake(
        self, connection: Connection, source: Source, targets: Collection[tuple[str, str]]
    ) -> OrderedIntake:
        return OrderedIntake(
            connection, self._capacity, source.id, source.definition.destination, set(targets)
        )

    def drain(self, source: Source, now: int) -> int:
        """Move what waits to the tenants that take it now, and return how many rows that was."""
        moved = after = 0
        while True:
            find_due = partial(queues.due, router_id=source.id, now=now, after=after, most=_QUEUES_AT_A_TIME)
            with self._database.read() as connection:
                if not find_due(connection):
                    return moved
            with self._database.write() as connection:
                sources.lock(connection, source.id)
                due = find_due(connection)
                rows, finished = self._drain(connection, source, due)
            moved += rows
            after = due[finished - 1].id if finished else after

    def make_room(self, source: Source) -> bool:
        """Return whether the queues take more. Past their limit, those that cannot move keep only their counts."""
        with self._database.read() as connection:
            if queues.totals(connection, source.id)[1] <= self._queue_bytes:
                return True
        with self._database.write() as connection:
            sources.lock(connection, source.id)
            waiting = sorted(queues.list_all(connection, source.id), key=lambda queue: -queue.size_bytes)
            size = sum(queue.size_bytes for queue in waiting)
            for queue in waiting:
                if (
                    size > self._queue_bytes // 2
                    and queue.size_bytes
                    and (queue.is_lasting or not queue.route.is_live)
                ):
                    queues.omit(connection, queue)
                    size -= queue.size_bytes
        return size <= self._queue_bytes

    def _drain(self, connection: Connection, source: Source, due: Sequence[Queue]) -> tuple[int, int]:
        """Return how many rows have moved, and how many of the queues have moved all that they can."""
        known = tables.among(connection, {queue.subject for queue in due})
        kept = [q for q in due if not q.route.is_purged and known[q.subject].state == TableState.MIRRORED]
        queues.delete(connection, [queue for queue in due if queue not in kept])
        pending = copies.list_all(connection, source.id)
        uncopied = CopiesByTable(copy for copy in pending if copy.state != CopyState.COPIED)
        targets = {queue.id: (str(queue.route.tenant_id), known[queue.subject].name) for queue in kept}
        intake = self.open_intake(connection, source, targets.values())
        wanted = defaultdict(list)
        rows = size = finished = 0
        for queue in due:
            if queue in kept:
                route, target = queue.route, targets[queue.id]
                if uncopied.covering(queue.subject, route.name):
                    queues.hold_up(
                        connection, queue, "Its table is being copied.", is_lasting=False, retry_at=0
                    )
                elif obstacle := _obstacle(intake, route, target, 0):
                    _hold_up(connection, queue, obstacle)
                elif queue.is_omitted:
                    wanted[queue.subject].append(route.name)
                    queues.delete(connection, [queue])
                    rows += queue.rows
                else:
                    moved = _move(connection, intake, queue, target, _BYTES_AT_A_TIME - size)
                    rows += sum(count for count, _ in moved)
                    size += sum(size_bytes for _, size_bytes in moved)
            if size >= _BYTES_AT_A_TIME:
                break
            finished += 1
        intake.save()
        for table_id, names in wanted.items():
            copies.want(connection, source.id, table_id, names)
        return rows, finished

    def _welcome(
        self, source: Source, connection: Connection, first: Sequence[Route], again: Sequence[Route]
    ) -> None:
        """Give a route's first tenant all of its tables, empty so far. A later tenant needs copies."""
        by_column = tables.mirrored_for(connection, source.id, None)
        having = defaultdict(list)
        known = {}
        for route in (*first, *again):
            own = tables.mirrored_for(connection, source.id, route.name)
            for table in own if route.name == GLOBAL_TENANT else (*own, *by_column):
                having[table.id].append(route)
                known[table.id] = table
        pending = copies.list_all(connection, source.id)
        # Such a copy ends by giving the table to every route that there is by then.
        being_copied = {
            copy.table_id for copy in pending if copy.routes is None and copy.state != CopyState.COPIED
        }
        firsts = {route.name for route in first}
        parcels: list[Parcel] = []
        for table_id, its_routes in having.items():
            table = known[table_id]
            if later := [route.name for route in its_routes if route.name not in firsts]:
                copies.want(connection, source.id, table_id, later)
            if table_id not in being_copied:
                empty = PackedPart.of(table.shape(source.name, source.definition), now_ms(), marker=Reload())
                parcels += (Parcel(route, table, empty) for route in its_routes if route.name in firsts)
        intake = self.open_intake(connection, source, [parcel.target for parcel in parcels])
        for parcel in parcels:
            # Ahead of what waits in the route's queue.
            if intake.obstacle(parcel.target, 0) is None:
                intake.add(parcel.target, parcel.part)
        intake.save()


def unrouted_rows(queue: Queue, part: QueuedPart, table: str) -> list[UnroutedRow]:
    tenant = queue.route.name if can_have_tenant(queue.route.name) else None
    row = partial(UnroutedRow, tenant, table, queue.reason, part.received_at)
    if queue.is_omitted:
        return [row(rows=queue.rows)]
    return [
        row(
            event.operation,
            exact_json.loads(bytes(event.before if event.operation == "DELETE" else event.after)),
        )
        for event in unpack_events(_PARCEL.decode(part.content).content)
    ]


def _obstacle(
    intake: OrderedIntake, route: Route, target: tuple[str, str], size_bytes: int
) -> Obstacle | None:
    obstacle = intake.obstacle(target, size_bytes)
    if obstacle and not obstacle.is_lasting and route.tenant_state != TenantState.ACTIVE:
        state = str(route.tenant_state).replace("_", "-")
        return Obstacle(f"The tenant is {state}, and its buffer is full.", is_lasting=True)
    return obstacle


def _hold_up(connection: Connection, queue: Queue, obstacle: Obstacle) -> None:
    retry_at = now_ms() + _LASTING_RETRY_MS if obstacle.is_lasting else 0
    queues.hold_up(connection, queue, obstacle.reason, is_lasting=obstacle.is_lasting, retry_at=retry_at)


def _move(
    connection: Connection, intake: OrderedIntake, queue: Queue, target: tuple[str, str], most_bytes: int
) -> list[tuple[int, int]]:
    """Move a queue's oldest parts while they fit. Return each one's rows and bytes."""
    moved = []
    last_id = size = 0
    for part in queues.read(connection, queue):
        if obstacle := _obstacle(intake, queue.route, target, part.size_bytes):
            _hold_up(connection, queue, obstacle)
            break
        intake.add(target, _PARCEL.decode(part.content))
        moved.append((part.rows, part.size_bytes))
        last_id = part.id
        if (size := size + part.size_bytes) >= most_bytes:
            break
    if moved:
        queues.remove_through(connection, queue, last_id)
    return moved
