"""Starts a source's scans, one at a time, and holds the snapshot that each reads."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from threading import Thread

import psycopg
from sqlalchemy import Connection

from catalog_store.capture.sources.postgres.database import slots
from catalog_store.capture.sources.postgres.database.connection import connect, described
from catalog_store.capture.sources.postgres.database.slots import Snapshot
from catalog_store.capture.sources.postgres.job_kinds import (
    CHECKSUM,
    COPY,
    ChecksumParameters,
    CopyParameters,
    ScanParameters,
)
from catalog_store.capture.sources.postgres.model.progress import Copy, CopyState, Request
from catalog_store.capture.sources.postgres.model.tables import TableState
from catalog_store.capture.sources.postgres.reading.catalog_poll import CatalogPoll
from catalog_store.capture.sources.postgres.reading.lease import Lease
from catalog_store.capture.sources.postgres.store import copies, requests, sources
from catalog_store.capture.sources.postgres.waiting_jobs import end_job, fail_request
from catalog_store.jobs.service import enqueue, new_job
from catalog_store.jobs.store import jobs
from catalog_store.model.access import OPERATOR, Caller
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import ConflictError, JobCancelledError
from catalog_store.model.records import UNFINISHED, JobState

# How long a new slot waits for open transactions. For checksums the stream waits too.
COPY_PATIENCE_SECONDS = 600
_CHECKSUM_PATIENCE_SECONDS = 30
_MAX_ROUNDS = 3


@dataclass(slots=True)
class _Scan:
    snapshot: Future[Snapshot]
    # A scan is for copies, or else for one request's checksums.
    request: Request | None = None
    job_id: str | None = None


class Scans:
    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._scan: _Scan | None = None
        # The request whose checksum markers are to go into the buffers when the stream is at this LSN.
        self.stop: tuple[Request, int] | None = None

    @property
    def is_idle(self) -> bool:
        return self._scan is None and self.stop is None

    @property
    def holds_stream(self) -> bool:
        """Whether the stream must not go on, since it could pass a snapshot whose position is not known yet."""
        return self._scan is not None and self._scan.request is not None and self._scan.job_id is None

    def abandon(self, error: str | None = None) -> None:
        """Give up the scan, or one that an earlier reader left, and have its work done again."""
        with self._lease.write() as connection:
            if scan_id := self._lease.source.scan_id:
                end_job(
                    connection, scan_id, error=JobCancelledError("Its snapshot is gone, so it starts again.")
                )
            self._give_back(connection, error)
        self.close()

    def close(self) -> None:
        if self._scan is not None:
            self._scan.snapshot.add_done_callback(_close_snapshot)
        self._scan = self.stop = None

    def begin_copies(self, url: str, *, now: int, snapshot: Snapshot | None = None) -> None:
        """Start a scan for the copies that are due, on this snapshot or on a new one."""
        with self._lease.write() as connection:
            due = {
                copy.table_id: copy
                for copy in copies.list_all(connection, self._lease.source_id)
                if is_due(copy, now)
            }
            position = self._lease.source.position
            for copy in due.values():
                copies.update(
                    connection, copy.id, state=CopyState.RUNNING, held_lsn=position and position.lsn
                )
        exported: Future[Snapshot] = Future()
        if snapshot:
            exported.set_result(snapshot)
        self._scan = _Scan(exported if snapshot else self._export(url, COPY_PATIENCE_SECONDS))

    def begin_checksums(self, url: str, request: Request) -> None:
        self._scan = _Scan(self._export(url, _CHECKSUM_PATIENCE_SECONDS), request)

    def advance(self, poll: CatalogPoll) -> None:
        if (scan := self._scan) is None or not scan.snapshot.done():
            return
        if isinstance(error := scan.snapshot.exception(), psycopg.Error):
            self.abandon(why_no_slot(error))
        elif scan.job_id is None:
            self._launch(scan, poll)
        else:
            self._watch(scan, scan.job_id, poll)

    def _export(self, url: str, patience_seconds: int) -> Future[Snapshot]:
        """In a thread, since the wait for a long transaction must not stop the other tables' changes."""
        exported: Future[Snapshot] = Future()

        def export() -> None:
            replication = None
            try:
                replication = connect(url, self._lease.source_id, replication=True)
                exported.set_result(slots.create(replication, None, patience_seconds))
            except Exception as error:
                if replication is not None:
                    replication.close()
                exported.set_exception(error)

        Thread(target=export, daemon=True).start()
        return exported

    def _launch(self, scan: _Scan, poll: CatalogPoll) -> None:
        snapshot = scan.snapshot.result()
        # Only a table that was the same before the snapshot and after is known to be as the snapshot has it.
        changed = poll.run()
        if changed is None or (scan.request and changed):
            self.abandon()
            return
        source = self._lease.source
        caller = Caller(f"source:{source.id}", f"source {source.name}", OPERATOR)
        job = new_job(caller, None, None, CHECKSUM if scan.request else COPY)
        common = ScanParameters(source_id=source.id, snapshot=snapshot.name, lsn=snapshot.lsn)
        with self._lease.write() as connection:
            if scan.request:
                table_ids = [table.id for table in poll.tables.values() if table.state == TableState.MIRRORED]
                enqueue(connection, job, ChecksumParameters(**common, table_ids=table_ids))
                requests.update(connection, scan.request.job_id, scan_id=job.id)
            else:
                running = [c for c in copies.list_all(connection, source.id) if c.state == CopyState.RUNNING]
                copy_ids = [copy.id for copy in running if copy.table_id not in changed]
                enqueue(
                    connection,
                    job,
                    CopyParameters(**common, copy_ids=copy_ids, sequence=source.next_sequence),
                )
            sources.update(connection, source.id, scan_id=job.id, next_sequence=source.next_sequence + 1)
        scan.job_id = job.id
        self.stop = (scan.request, snapshot.lsn) if scan.request else None

    def _watch(self, scan: _Scan, job_id: str, poll: CatalogPoll) -> None:
        with self._lease.database.read() as connection:
            job = jobs.find(connection, None, job_id)
        if job is not None and job.state in UNFINISHED:
            return
        if job is None or job.state != JobState.SUCCEEDED:
            self.abandon(job.error["message"] if job and job.error else "The scan's job is gone.")
        else:
            with self._lease.write() as connection:
                self._give_back_copies(connection, None)
                sources.update(connection, self._lease.source_id, scan_id=None)
            scan.snapshot.add_done_callback(_close_snapshot)
            self._scan = None
        poll.reload()

    def _give_back(self, connection: Connection, error: str | None) -> None:
        source = self._lease.source
        self._give_back_copies(connection, error)
        sources.update(connection, source.id, scan_id=None)
        scanned_for = self._scan and self._scan.request
        for request, _ in requests.list_all(connection, source.id):
            is_unfinished = request.scan_id and (
                request.scan_id == source.scan_id or request.received_by is None
            )
            if is_unfinished or (scanned_for and scanned_for.job_id == request.job_id):
                _start_over(connection, request, error)

    def _give_back_copies(self, connection: Connection, error: str | None) -> None:
        for copy in copies.list_all(connection, self._lease.source_id):
            if copy.state == CopyState.RUNNING:
                copies.give_back(connection, copy, error, now_ms())


def is_due(copy: Copy, now: int) -> bool:
    return copy.state == CopyState.WANTED and copy.retry_at <= now


def any_due(pending: Sequence[Copy], now: int) -> bool:
    return any(is_due(copy, now) for copy in pending)


def why_no_slot(error: psycopg.Error) -> str:
    if isinstance(error, psycopg.errors.LockNotAvailable):
        return "A snapshot waits for all transactions that have written, and one stays open: see pg_stat_activity."
    return described(error)


def _start_over(connection: Connection, request: Request, error: str | None) -> None:
    if error and request.rounds + 1 >= _MAX_ROUNDS:
        fail_request(connection, request, ConflictError(f"The source could not be read. {error}"))
        return
    requests.delete_checksums(connection, request.scan_id)
    rounds = request.rounds + bool(error)
    requests.update(connection, request.job_id, lsn=None, scan_id=None, received_by=None, rounds=rounds)


def _close_snapshot(exported: Future[Snapshot]) -> None:
    if exported.exception() is None:
        exported.result().connection.close()
