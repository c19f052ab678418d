"""The database's side of a scan's job: its copies' progress, their stages, and the reloads that they end in."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from msgspec import structs
from sqlalchemy import Connection

from catalog_store.access.store import tenants
from catalog_store.capture.model.events import Event
from catalog_store.capture.model.records import PackedPart, Stream
from catalog_store.capture.model.shapes import Checksum, Reload, Shape
from catalog_store.capture.ordered_intake import discard
from catalog_store.capture.routing import queues, routes
from catalog_store.capture.routing.model import Route
from catalog_store.capture.rows.checksums import Checksums
from catalog_store.capture.sources.postgres.deliveries import Deliveries, Parcel, routes_of
from catalog_store.capture.sources.postgres.model.progress import Copy, CopyState, Position, Source
from catalog_store.capture.sources.postgres.model.tables import SourceTable
from catalog_store.capture.sources.postgres.store import copies, requests, sources, stages, tables
from catalog_store.capture.store import accounts
from catalog_store.catalog.warehouse_mark import WarehouseMark
from catalog_store.jobs.store import jobs
from catalog_store.model.access import JobLease
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import JobCancelledError, LakewardError
from catalog_store.model.names import GLOBAL_TENANT
from catalog_store.model.records import Tenant
from catalog_store.resources import Resources

_ROUTES_AT_A_TIME = 200
_EVENTS_PER_PART = 5_000
# A scan that was stopped may go on writing for a moment.
_GRACE_MS = 60_000
_STORAGE_RETRY_MS = 300_000


class SupersededError(Exception):
    """Another copy has taken this one's place."""


@dataclass(slots=True)
class CopiedRows:
    """What a copy has for one route: a reload, rows that follow it as events, and rows that it has only counted."""

    reload: Reload = field(default_factory=Reload)
    events: list[Event] = field(default_factory=list)
    omitted: int = 0
    # Why the tenant's storage did not take them.
    error: str | None = None


@dataclass(frozen=True, slots=True)
class CopyRun:
    lease: JobLease
    source: Source
    copy: Copy
    table: SourceTable

    @property
    def shape(self) -> Shape:
        return self.table.shape(self.source.name, self.source.definition)


class Copying:
    def __init__(self, resources: Resources, deliveries: Deliveries) -> None:
        self._database = resources.database
        self._warehouse = resources.warehouse
        self._mark = WarehouseMark(resources)
        self._deliveries = deliveries

    def read_source(
        self, source_id: str, table_ids: Collection[str] = ()
    ) -> tuple[Source, list[SourceTable]]:
        with self._database.read() as connection:
            if (source := sources.find(connection, source_id)) is None:
                raise JobCancelledError("The source has been dropped.")
            return source, list(tables.among(connection, table_ids).values())

    def open(self, lease: JobLease, source: Source, copy_id: str) -> CopyRun:
        with self._database.read() as connection:
            copy = copies.find(connection, copy_id)
            table = tables.among(connection, [copy.table_id]).get(copy.table_id) if copy else None
        if copy is None or table is None or copy.state != CopyState.RUNNING:
            raise SupersededError
        return CopyRun(lease, source, copy, table)

    def widen(self, run: CopyRun, scales: Mapping[int, int | None]) -> CopyRun:
        """Give open `numeric` columns these scales. All routes must then be copied."""
        with self._holding(run) as (connection, current):
            if run.copy.routes is None:
                changes = {
                    "scales": {**current.record.scales, **scales},
                    "version": current.record.version + 1,
                }
                tables.save(
                    connection,
                    run.source.id,
                    replace(current, record=structs.replace(current.record, **changes)),
                )
            else:
                copies.want(connection, run.source.id, run.table.id)
        if run.copy.routes is not None:
            raise SupersededError
        record = structs.replace(run.table.record, scales={**run.table.record.scales, **scales})
        return replace(run, table=replace(run.table, record=record))

    def note_progress(self, run: CopyRun, rows: int, progress: float) -> None:
        with self._holding(run) as (connection, _):
            copies.update(connection, run.copy.id, row_count=rows, progress=progress)

    def give_back(self, lease: JobLease, source: Source, copy_id: str, error: str) -> None:
        with (
            suppress(SupersededError),
            self._holding(run := self.open(lease, source, copy_id)) as (connection, _),
        ):
            copies.give_back(connection, run.copy, error, now_ms())

    def open_stages(self, run: CopyRun, folder: str, names: Collection[str]) -> dict[str, Tenant | None]:
        """Return the tenant of each of these routes, in whose job folder of this name its rows may be staged."""
        found = self._deliveries.resolve(run.source, names)
        with self._holding(run) as (connection, _):
            owners = {
                name: tenants.find_by_id(connection, str(route.tenant_id)) if route.is_live else None
                for name, route in found.items()
            }
            if tenant_ids := {tenant.id for tenant in owners.values() if tenant}:
                stages.add(connection, folder, tenant_ids, run.lease.job_id, run.table.id)
        return owners

    def deliver(self, run: CopyRun, copied: Mapping[str, CopiedRows], lsn: int, rows: int) -> None:
        """Give every route its reload, and leave the changes from `lsn` on to the reader."""
        if run.table.route is not None:
            self._deliveries.resolve(run.source, [run.table.route])
        delivered: set[str] = set()
        while True:
            with self._holding(run) as (connection, table):
                having = routes_of(connection, run.source.id, table)
                left = [
                    route for route in having if run.copy.covers(route.name) and route.name not in delivered
                ]
                # Only in the last transaction is it known that a route with no tenant and no rows still has none.
                lot = [route for route in left if route.tenant_id or route.name in copied][:_ROUTES_AT_A_TIME]
                is_last = len(lot) < _ROUTES_AT_A_TIME
                self._deliver(connection, run, table, left if is_last else lot, copied)
                if is_last:
                    done = {
                        "state": CopyState.COPIED,
                        "position": Position(lsn),
                        "failures": 0,
                        "error": None,
                    }
                    copies.update(connection, run.copy.id, **done)
                    if run.copy.routes is None:
                        tables.set_rows_copied(connection, table.id, rows)
                    return
            delivered.update(route.name for route in lot)

    def save_source_checksums(self, scan_id: str, table_id: str, by_route: Mapping[str, Checksums]) -> None:
        with self._database.write() as connection:
            requests.add_checksums(connection, scan_id, table_id, by_route, is_mirror=False)

    def awaits_checksums(self, marker: Checksum) -> bool:
        with self._database.read() as connection:
            return requests.is_awaited(connection, marker.scan_id)

    def save_mirror_checksums(self, marker: Checksum, shape: Shape, checksums: Checksums) -> None:
        with self._database.write() as connection:
            requests.add_checksums(
                connection, marker.scan_id, shape.lineage, {marker.route: checksums}, is_mirror=True
            )

    def copy_again(self, stream: Stream, source_name: str) -> None:
        """For a mirror that has been dropped, or has lost a column: its events are of no use without a copy."""
        with self._database.write() as connection:
            if stream.source_id and routes.lock_router(connection, stream.source_id):
                for name in routes.to_tenant(connection, stream.source_id, stream.tenant_id):
                    by_column = (
                        []
                        if name == GLOBAL_TENANT
                        else tables.mirrored_for(connection, stream.source_id, None)
                    )
                    for table in (*tables.mirrored_for(connection, stream.source_id, name), *by_column):
                        if table.name == stream.table.name:
                            copies.want(connection, stream.source_id, table.id, [name])
            accounts.lock(connection, stream.tenant_id)
            discard(connection, stream, source_name)

    def sweep(self, now: int) -> None:
        """Delete the staged files that have been loaded, or never will be."""
        with self._database.read() as connection:
            unused = stages.unused(connection, ended_before=now - _GRACE_MS)
        if not unused or not self._mark.was_alone():
            return
        gone = []
        failing = set()
        for tenant_id, folder in unused:
            with self._database.read() as connection:
                tenant = tenants.find_by_id(connection, tenant_id)
            if tenant is not None and tenant_id not in failing:
                try:
                    self._warehouse.store(tenant, tenant.root).delete_folder(tenant.job_folder(folder))
                    gone.append((tenant_id, folder))
                except LakewardError:
                    failing.add(tenant_id)
        if gone:
            with self._database.write() as connection:
                stages.delete(connection, gone)

    @contextmanager
    def _holding(self, run: CopyRun) -> Iterator[tuple[Connection, SourceTable]]:
        """A transaction in which the copy is still this job's. It gives the table as that is now."""
        with self._database.write() as connection:
            sources.lock(connection, run.source.id)
            if not jobs.update_leased(connection, run.lease, now_ms()):
                raise JobCancelledError("The job was cancelled, or its lease has passed.")
            if (copy := copies.find(connection, run.copy.id)) is None or copy.state != CopyState.RUNNING:
                raise SupersededError
            yield connection, tables.among(connection, [run.table.id])[run.table.id]

    def _deliver(
        self,
        connection: Connection,
        run: CopyRun,
        table: SourceTable,
        lot: Sequence[Route],
        copied: Mapping[str, CopiedRows],
    ) -> None:
        source = run.source
        now = now_ms()
        waiting = queues.of_routes(connection, [route.id for route in lot])
        queues.delete(connection, [queue for queue in waiting.values() if queue.subject == table.id])
        # A column may have been added or dropped since the rows were read.
        shape = table.shape(source.name, source.definition)
        parcels = []
        folder = ""
        for route in lot:
            rows = copied.get(route.name)
            if route.is_purged or (rows is None and not route.tenant_id):
                continue
            rows = rows or CopiedRows()
            if rows.omitted:
                queue = queues.create(connection, route, table.id, now)
                queues.omit(connection, queue, rows.omitted)
                if rows.error:
                    queues.hold_up(
                        connection, queue, rows.error, is_lasting=True, retry_at=now + _STORAGE_RETRY_MS
                    )
                continue
            folder = rows.reload.folder or folder
            parcels.append(Parcel(route, table, PackedPart.of(shape, now, marker=rows.reload)))
            for start in range(0, len(rows.events), _EVENTS_PER_PART):
                events = rows.events[start : start + _EVENTS_PER_PART]
                parcels.append(Parcel(route, table, PackedPart.of(run.shape, now, events)))
        stages.place(connection, folder, self._deliveries.send(connection, source, parcels))
