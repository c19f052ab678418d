"""Reads one source for as long as it holds its lease, through any failure."""

import time
from collections import deque
from contextlib import suppress
from threading import Event

import psycopg
import structlog

from catalog_store.capture.sources.postgres.database import footprint, publications, slots
from catalog_store.capture.sources.postgres.database.connection import Connection, connect
from catalog_store.capture.sources.postgres.model.progress import Position, Source, needed_from, reached
from catalog_store.capture.sources.postgres.reading.lease import Lease, LeaseLostError, RevisedError
from catalog_store.capture.sources.postgres.reading.scans import Scans, why_no_slot
from catalog_store.capture.sources.postgres.reading.session import Session
from catalog_store.capture.sources.postgres.service import PostgresSources
from catalog_store.capture.sources.postgres.store import copies, sources
from catalog_store.capture.sources.postgres.waiting_jobs import fail_requests
from catalog_store.catalog import audit
from catalog_store.model.access import SYSTEM
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import ConflictError, LakewardError, SourceLostError, UnavailableError

_MEASURE_SECONDS = 1.0
_PROTECT_SECONDS = 1.0
_IDLE_SECONDS = 0.25
_FIRST_RETRY_SECONDS = 0.25
_LONGEST_RETRY_SECONDS = 8.0
# An error is over once the reader has worked for so long without one.
_STEADY_SECONDS = 1.0
_MOST_SAMPLES = 100_000

log = structlog.get_logger()


class Reader:
    def __init__(self, service: PostgresSources, lease: Lease, stop: Event) -> None:
        self._service = service
        self._lease = lease
        self._stop = stop
        self._scans = Scans(lease)
        self._control: Connection | None = None
        self._session: Session | None = None
        self._revision: int | None = None
        self._connected_at = self._measured_at = self._protected_at = 0.0
        self._connected_position: Position | None = None
        # Whether a source that has failed has had its slot and publication dropped.
        self._has_left = False
        # When the latest error began for which the event `source.failed` has been recorded.
        self._announced_error_at: int | None = None
        self._pause = _FIRST_RETRY_SECONDS
        # Where the source's WAL ended, and when, for as long as the tenants' buffers have not reached that.
        self._samples: deque[tuple[int, int]] = deque(maxlen=_MOST_SAMPLES)

    def run(self) -> None:
        while not self._stop.is_set():
            try:
                self._step()
            except LeaseLostError:
                break
            except RevisedError:
                self._disconnect()
            except Exception as error:
                self._disconnect()
                with suppress(LakewardError, LeaseLostError, RevisedError):
                    self._note_failure(error)
                self._stop.wait(self._pause)
                self._pause = min(2 * self._pause, _LONGEST_RETRY_SECONDS)
        self._disconnect()
        self._scans.close()

    def _step(self) -> None:
        source = self._lease.refresh()
        is_stopped = source.definition.paused or source.is_fatal
        if source.revision != self._revision:
            self._disconnect()
            if self._revision is None or is_stopped or source.position is None:
                self._scans.abandon()
            self._revision = source.revision
            self._has_left = False
        url = self._service.url_of(source)
        if self._control is None:
            self._control = connect(url, source.id)
            self._connected_at = time.monotonic()
            self._connected_position = source.position
        self._protect_database(self._control, url, source)
        if is_stopped:
            self._stop.wait(_IDLE_SECONDS)
        else:
            limits = self._service.limits_of(source)
            deliveries = self._service.deliveries
            self._session = self._session or Session(
                self._lease, deliveries, self._scans, url, self._control, limits
            )
            self._session.step()
        if time.monotonic() - self._measured_at > _MEASURE_SECONDS:
            self._measured_at = time.monotonic()
            self._measure(self._control, self._lease.source)

    def _protect_database(self, control: Connection, url: str, source: Source) -> None:
        """Whatever state the source is in, it must not fail the application's writes or fill its disk."""
        if time.monotonic() - self._protected_at < _PROTECT_SECONDS:
            return
        self._protected_at = time.monotonic()
        with suppress(psycopg.errors.LockNotAvailable, psycopg.errors.UndefinedTable):
            if not source.definition.publication:
                publications.remove_unwritable(control, source.publication)
            if source.is_fatal and not self._has_left and footprint.is_unused(control, url, source):
                self._lease.ensure_current()
                footprint.remove(control, source)
                self._has_left = True

    def _measure(self, control: Connection, source: Source) -> None:
        now = now_ms()
        end = slots.flushed_lsn(control)
        slot = slots.find(control, source.slot)
        values: dict[str, object] = {
            "retained_bytes": slot and slot.restart_lsn and max(0, end - slot.restart_lsn)
        }
        self._samples.append((end, now))
        if source.position is not None:
            with self._lease.database.read() as connection:
                pending = copies.list_all(connection, source.id)
            values["lag_bytes"] = max(0, end - needed_from(source.position, pending))
            while self._samples and self._samples[0][0] <= reached(source.position, pending):
                values["caught_up_at"] = self._samples.popleft()[1]
        if time.monotonic() - self._connected_at > _STEADY_SECONDS and self._is_past_error(source, end):
            values |= {"error": None, "error_at": None}
            self._pause = _FIRST_RETRY_SECONDS
        self._lease.update(**values)

    def _is_past_error(self, source: Source, end: int) -> bool:
        """One that comes again at the same place in the WAL, however long that takes to reach, is not over."""
        if source.is_fatal:
            return False
        if self._session is None or self._session.is_held or source.position is None:
            return True
        return source.position != self._connected_position or source.position.lsn >= end

    def _note_failure(self, error: Exception) -> None:
        is_foreseen = isinstance(error, psycopg.Error | LakewardError)
        message = _described(error)
        # A drop ends the source's sessions, which is no failure.
        with suppress(UnavailableError):
            self._lease.refresh()
        log.warning("source not read", reason=message, **({} if is_foreseen else {"exc_info": error}))
        source = self._lease.refresh()
        if source.is_fatal:
            return
        is_fatal = isinstance(error, SourceLostError)
        if is_fatal:
            self._scans.abandon()
            message += " Changes may be missing, so nothing more is read."
            message += f" To copy again: lakeward source resync {source.name}"
        with self._lease.write() as connection:
            since = source.error_at or now_ms()
            sources.update(connection, source.id, error=message, error_at=since, is_fatal=is_fatal)
            if is_fatal or source.has_failed(now_ms()):
                fail_requests(connection, source.id, ConflictError(f"The source has failed. {message}"))
                if is_fatal or self._announced_error_at != since:
                    audit.append(
                        connection, SYSTEM, None, "source.failed", source.name, needs_resync=is_fatal
                    )
                    self._announced_error_at = since

    def _disconnect(self) -> None:
        if self._session is not None:
            self._session.close()
        if self._control is not None:
            self._control.close()
        self._session = self._control = None


def _described(error: Exception) -> str:
    if isinstance(error, psycopg.Error):
        return why_no_slot(error)
    return (
        error.message
        if isinstance(error, LakewardError)
        else "The reader failed. The worker's log has the cause."
    )
