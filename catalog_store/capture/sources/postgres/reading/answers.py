"""Takes the requests to sync and to verify through their steps, and answers them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection

from catalog_store.capture.model.events import MAX_SEQUENCE
from catalog_store.capture.model.records import PackedPart
from catalog_store.capture.model.shapes import Checksum
from catalog_store.capture.routing import queues, routes
from catalog_store.capture.rows.checksums import Checksums
from catalog_store.capture.sources.postgres.database import connection as postgres
from catalog_store.capture.sources.postgres.database import slots
from catalog_store.capture.sources.postgres.deliveries import TABLES_AT_A_TIME, Deliveries, Parcel, routes_of
from catalog_store.capture.sources.postgres.job_kinds import SyncResult, VerifyResult
from catalog_store.capture.sources.postgres.model.progress import Copy, Request, RequestKind, reached
from catalog_store.capture.sources.postgres.model.tables import SourceTable, TableState
from catalog_store.capture.sources.postgres.reading.catalog_poll import CatalogPoll
from catalog_store.capture.sources.postgres.reading.lease import Lease
from catalog_store.capture.sources.postgres.store import backlogs, copies, requests
from catalog_store.capture.sources.postgres.store.backlogs import Behind
from catalog_store.capture.sources.postgres.waiting_jobs import end_job, fail_request
from catalog_store.capture.store import streams
from catalog_store.db.queries import in_lots
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import JobCancelledError

# A request does not wait for a copy that has failed so often.
_FAILURES_WHEN_STUCK = 3
_MOST_LISTED = 1_000


class Answers:
    def __init__(
        self, lease: Lease, deliveries: Deliveries, control: postgres.Connection, poll: CatalogPoll
    ) -> None:
        self._lease = lease
        self._database = lease.database
        self._source_id = lease.source_id
        self._deliveries = deliveries
        self._control = control
        self._poll = poll
        self.are_awaited = False

    def advance(self) -> Request | None:
        """Return a request that is ready for a scan of checksums, if any is."""
        with self._database.read() as connection:
            listed = requests.list_all(connection, self._source_id)
        for request in (request for request, is_open in listed if not is_open):
            with self._lease.write() as connection:
                fail_request(connection, request, JobCancelledError("The job was cancelled."))
        waiting = [request for request, is_open in listed if is_open]
        self.are_awaited = bool(waiting)
        if fresh := [request for request in waiting if request.lsn is None]:
            self._begin(fresh)
        ready = []
        for request in waiting:
            if request.received_by is not None:
                self._finish_if_flushed(request, request.received_by)
            elif request.lsn is not None and request.scan_id is None and self._has_reached(request.lsn):
                if request.kind == RequestKind.VERIFY:
                    ready.append(request)
                else:
                    with self._lease.write() as connection:
                        self._await_flushes(connection, request)
        return next(iter(ready), None)

    def place_checksum_markers(self, request: Request) -> None:
        """With the stream just where the scan's snapshot is."""
        with self._database.read() as connection:
            listed = requests.list_all(connection, self._source_id)
        scan_id = next((one.scan_id for one, _ in listed if one.job_id == request.job_id), None)
        if scan_id is None:
            return
        for lot in in_lots(self._mirrored(), TABLES_AT_A_TIME):
            with self._lease.write() as connection:
                if not requests.is_awaited(connection, scan_id):
                    return
                for table in lot:
                    self._place_checksum_markers(connection, scan_id, table)
        with self._lease.write() as connection:
            self._await_flushes(connection, request)

    def _place_checksum_markers(self, connection: Connection, scan_id: str, table: SourceTable) -> None:
        source = self._lease.source
        live = [route for route in routes_of(connection, source.id, table) if route.is_live]
        requests.expect_checksums(connection, scan_id, table.id, [route.name for route in live])
        pending = copies.of_table(connection, table.id)
        shape = table.shape(source.name, source.definition)
        parcels = []
        for route in live:
            if not any(copy.covers(route.name) for copy in pending):
                marker = Checksum(scan_id, route.name, is_keyed=bool(table.mirroring.key))
                parcels.append(Parcel(route, table, PackedPart.of(shape, now_ms(), marker=marker)))
        self._deliveries.send(connection, source, parcels)

    def _begin(self, fresh: Sequence[Request]) -> None:
        lsn = slots.barrier_lsn(self._control)
        if self._poll.run() is None:
            return
        # What has been failing may have been mended just before the request.
        self._deliveries.bind_new_tenants(self._lease.source, creating=True)
        self._deliveries.drain(self._lease.source, MAX_SEQUENCE)
        with self._lease.write() as connection:
            streams.update_all(
                connection, backlogs.failing(connection, self._source_id), failures=0, retry_at=0
            )
            for copy in copies.list_all(connection, self._source_id):
                copies.update(connection, copy.id, failures=0, retry_at=0)
            for request in fresh:
                requests.update(connection, request.job_id, lsn=lsn)

    def _has_reached(self, lsn: int) -> bool:
        with self._database.read() as connection:
            pending = [copy for copy in copies.list_all(connection, self._source_id) if not _is_stuck(copy)]
        position = self._lease.source.position
        return position is not None and reached(position, pending) >= lsn

    def _await_flushes(self, connection: Connection, request: Request) -> None:
        # Not our own clock's time, since a copy's worker has another.
        arrivals = (store.latest_arrival(connection, self._source_id) for store in (backlogs, queues))
        time = max(arrivals)
        requests.update(connection, request.job_id, received_by=time)
        streams.update_all(connection, backlogs.unhurried(connection, self._source_id, time), is_urgent=True)

    def _finish_if_flushed(self, request: Request, time: int) -> None:
        # In the order that a part moves in: from a queue to a buffer, and from there to a table or to a copy.
        with self._database.read() as connection:
            waiting = [
                queue
                for queue in queues.of_live_tenants(connection, self._source_id)
                if queue.oldest_at <= time
            ]
            failing = [copy for copy in copies.list_all(connection, self._source_id) if _is_stuck(copy)]
            stuck_tables = {copy.table_id for copy in failing}
            is_moving = any(not queue.is_lasting and queue.subject not in stuck_tables for queue in waiting)
            is_moving = backlogs.is_moving(connection, self._source_id, time) or is_moving
            unhurried = backlogs.unhurried(connection, self._source_id, time)
        if unhurried:
            with self._lease.write() as connection:
                streams.update_all(connection, unhurried, is_urgent=True)
        if is_moving or (request.scan_id and request.scan_id == self._lease.source.scan_id):
            return
        if request.kind == RequestKind.SYNC and not self._has_reached(request.lsn or 0):
            with self._lease.write() as connection:
                requests.update(connection, request.job_id, received_by=None)
            return
        known = self._poll.tables
        with self._database.read() as connection:
            behind = [
                *(
                    Behind(None, t.name, str(t.record.problems[0]))
                    for t in known.values()
                    if t.state == TableState.FAILED
                ),
                *(Behind(None, known[copy.table_id].name, str(copy.error)) for copy in failing),
                *backlogs.stuck(connection, self._source_id, time),
                *(Behind(queue.route.name, known[queue.subject].name, queue.reason) for queue in waiting),
                *backlogs.with_dead_letters(connection, self._source_id, self._lease.source.name),
            ]
            result = (
                self._verdict(connection, request.scan_id, behind)
                if request.scan_id
                else self._synced(connection, behind)
            )
        with self._lease.write() as connection:
            end_job(connection, request.job_id, result=result)
            requests.delete(connection, request)

    def _synced(self, connection: Connection, behind: Sequence[Behind]) -> SyncResult:
        letters = backlogs.count_dead_letters(connection, self._source_id)
        waiting = queues.list_all(connection, self._source_id)
        return {
            "complete": not behind,
            "behind": [asdict(one) for one in behind[:_MOST_LISTED]],
            "unrouted_rows": sum(queue.rows for queue in waiting if not queue.route.is_live),
            "dead_letters": letters,
            "orphaned": self._orphaned(connection),
        }

    def _verdict(self, connection: Connection, scan_id: str, behind: Sequence[Behind]) -> VerifyResult:
        live = {name for name, route in routes.list_all(connection, self._source_id).items() if route.is_live}
        reasons = {(one.tenant, one.table): one.reason for one in behind}
        differences: list[Mapping[str, Any]] = [asdict(one) for one in behind if one.tenant is None]
        compared = rows = unrouted = 0
        for table in self._mirrored():
            at_source = requests.read_checksums(connection, scan_id, table.id, is_mirror=False)
            mirrored = requests.read_checksums(connection, scan_id, table.id, is_mirror=True)
            unrouted += sum(sums.rows for route, sums in at_source.items() if route not in live)
            for route in sorted(at_source.keys() & live):
                unread = Checksums(
                    problem=reasons.get((route, table.name), "It was being copied, and was not compared.")
                )
                cause = reasons.get((route, table.name), "") if route in mirrored else ""
                for found in _compare(route, table, at_source[route], mirrored.get(route, unread)):
                    differences.append({**found, "reason": f"{found['reason']} {cause}".rstrip()})
                compared += route in mirrored
                rows += at_source[route].rows
        return {
            "matches": not differences,
            "differences": differences[:_MOST_LISTED],
            "difference_count": len(differences),
            "tables_compared": compared,
            "rows_compared": rows,
            "unrouted_rows": unrouted,
            "orphaned": self._orphaned(connection),
        }

    def _orphaned(self, connection: Connection) -> list[Mapping[str, Any]]:
        """Return the mirrors that nothing updates, since their table was renamed, dropped or left out."""
        wanted = {
            (one.route, one.name) for one in self._poll.tables.values() if one.state != TableState.SKIPPED
        }
        everywhere = [name for route, name in wanted if route is None]
        others = backlogs.mirrors_except(connection, self._source_id, everywhere)
        counts = Counter(name for tenant, name in others if (tenant, name) not in wanted)
        return [{"table": name, "tenants": count} for name, count in sorted(counts.items())[:_MOST_LISTED]]

    def _mirrored(self) -> list[SourceTable]:
        found = (table for table in self._poll.tables.values() if table.state == TableState.MIRRORED)
        return sorted(found, key=lambda table: table.name)


def _is_stuck(copy: Copy) -> bool:
    return copy.failures >= _FAILURES_WHEN_STUCK


def _compare(
    route: str, table: SourceTable, source: Checksums, mirror: Checksums
) -> Iterator[Mapping[str, Any]]:
    difference = {"tenant": route, "table": table.name, "source_rows": source.rows}
    if mirror.problem:
        yield {**difference, "reason": mirror.problem}
        return
    difference["mirror_rows"] = mirror.rows
    if mirror.rows != source.rows:
        yield {**difference, "reason": "The numbers of rows differ."}
        return
    for numbers, reason in (
        (mirror.differing(source), "Values differ."),
        (
            mirror.incomparable,
            "The mirror lacks these columns, or has them as types that cannot be compared.",
        ),
    ):
        if names := [one.name for one in table.mirroring.attributes() if one.number in numbers]:
            yield {**difference, "columns": names, "reason": reason}
