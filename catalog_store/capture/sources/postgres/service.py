"""Sources as the operator manages them. `reading` has what their readers do."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
import psycopg
from sqlalchemy import Connection

from catalog_store.access.store import tenants
from catalog_store.capture.capacity import BufferCapacity
from catalog_store.capture.model.events import MAX_SEQUENCE
from catalog_store.capture.routing import queues, routes
from catalog_store.capture.routing.model import Queue, QueuedPart, Replay, UnroutedRow, can_have_tenant
from catalog_store.capture.routing.service import Routing
from catalog_store.capture.settings import CaptureSettings
from catalog_store.capture.sources.postgres import reports
from catalog_store.capture.sources.postgres.copying import Copying
from catalog_store.capture.sources.postgres.database import footprint, slots
from catalog_store.capture.sources.postgres.database.connection import connect, described, without_password
from catalog_store.capture.sources.postgres.deliveries import Deliveries, unrouted_rows
from catalog_store.capture.sources.postgres.inspection import Checks, run_checks
from catalog_store.capture.sources.postgres.job_kinds import SYNC, VERIFY, SourceParameters
from catalog_store.capture.sources.postgres.model.definition import FIXED_FIELDS, Definition, qualified
from catalog_store.capture.sources.postgres.model.progress import RequestKind, Source
from catalog_store.capture.sources.postgres.model.tables import TableState
from catalog_store.capture.sources.postgres.reports import SourceReport
from catalog_store.capture.sources.postgres.store import backlogs, copies, requests, sources, tables
from catalog_store.capture.sources.postgres.waiting_jobs import end_job, fail_requests
from catalog_store.catalog import audit, idempotency
from catalog_store.core import Core
from catalog_store.db.database import lock_globally
from catalog_store.formats.base import FormatLimits
from catalog_store.hooks import PeriodicTask
from catalog_store.jobs.service import enqueue, ensure_queue_room, new_job
from catalog_store.model.access import Caller, Permission
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import (
    ConflictError,
    InvalidInputError,
    JobCancelledError,
    NotFoundError,
    SourceCheckError,
    UnavailableError,
)
from catalog_store.model.limits import MIB
from catalog_store.model.records import Job, Page, PageRequest, new_id

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}")
_MOST_SHOWN = 20
_SWEEP_SECONDS = 5


class PostgresSources:
    def __init__(
        self, core: Core, settings: CaptureSettings, routing: Routing, capacity: BufferCapacity
    ) -> None:
        resources = core.resources
        self._core = core
        self._database = resources.database
        self._vault = resources.vault
        self._routing = routing
        self.deliveries = Deliveries(
            resources.database, routing, capacity, settings.capture_unrouted_mb * MIB
        )
        self.copying = Copying(resources, self.deliveries)
        resources.hooks.gauges.append(partial(reports.gauges, resources.database))
        resources.hooks.periodic_tasks.append(
            PeriodicTask("sweeping stages", _SWEEP_SECONDS, self.copying.sweep)
        )

    def url_of(self, source: Source) -> str:
        return self._vault.unseal(
            source.sealed_url, f"The address and password of the source {source.name}"
        ).decode()

    def limits_of(self, source: Source) -> FormatLimits:
        return self._core.formats.named(source.definition.format).limits(None)

    def put(
        self, caller: Caller, name: str, fields: Mapping[str, Any], *, dry_run: bool
    ) -> tuple[SourceReport, bool]:
        """Add or change a source, and say whether it is new. Omitted fields keep their values."""
        caller.require(Permission.OPERATE)
        if not _NAME.fullmatch(name):
            raise InvalidInputError(
                "A source's name has up to 63 lowercase letters, digits, '-' and '_'.", field="name"
            )
        with self._database.read() as connection:
            old = sources.find_named(connection, name)
        source = self._changed(old, name, fields)
        # A source can be paused while its database is down.
        only_pauses = old is not None and fields.keys() <= {"paused"} and not dry_run
        checks = Checks(()) if only_pauses else self._check(source)
        if dry_run:
            changed = _differing(old, source) if old else sorted(fields)
            return replace(reports.report_on_checks(source, checks), would_change=changed), False
        with self._database.write() as connection:
            lock_globally(connection, "sources")
            self._save(connection, caller, old, source, sorted(fields))
        if old is None:
            return reports.report_on_checks(source, checks), True
        report = self.get(caller, name)
        return report if only_pauses else reports.with_checks(report, checks), False

    def get(self, caller: Caller, name: str) -> SourceReport:
        with self._database.read() as connection:
            return reports.report_on(connection, _existing(connection, caller, name))

    def list(self, caller: Caller, page: PageRequest) -> Page[SourceReport]:
        caller.require(Permission.OPERATE)
        with self._database.read() as connection:
            found = sources.list_all(connection, page)
            return Page([reports.report_on(connection, source) for source in found.items], found.next_key)

    def request(self, caller: Caller, name: str, kind: RequestKind) -> Job:
        job = new_job(caller, None, None, SYNC if kind == RequestKind.SYNC else VERIFY)
        with self._database.write() as connection:
            ensure_queue_room(connection, job, self._core.settings)
            source = sources.lock(connection, _existing(connection, caller, name).id)
            if source.definition.paused:
                raise _paused(source)
            if source.is_fatal:
                raise ConflictError(f"The source has failed. {source.error}")
            enqueue(connection, job, SourceParameters(source_id=source.id))
            requests.add(connection, source.id, job.id, kind, now_ms())
            idempotency.keep_receipt(connection, caller, job_id=job.id)
        return job

    def resync(self, caller: Caller, name: str, names: Sequence[str] | None) -> SourceReport:
        """Have tables copied again. A source that has failed gets a new slot, and so needs all of them."""
        with self._database.write() as connection:
            source = sources.lock(connection, _existing(connection, caller, name).id)
            mirrored = [
                t for t in tables.list_all(connection, source.id).values() if t.state == TableState.MIRRORED
            ]
            known = {str(table.relation) for table in mirrored}
            wanted = known if names is None else set(map(qualified, names))
            if unknown := wanted - known:
                raise InvalidInputError(f"The source mirrors no table {min(unknown)}.", field="tables")
            if source.has_failed(now_ms()):
                if names is not None:
                    raise ConflictError(
                        "The source has failed, so all of its tables must be copied.", field="tables"
                    )
                afresh = dict.fromkeys(("position", "origin", "error", "error_at"))
                sources.update(connection, source.id, **afresh, is_fatal=False, revision=source.revision + 1)
            for table in mirrored:
                if str(table.relation) in wanted:
                    copies.want(connection, source.id, table.id)
            audit.append_with_receipt(connection, caller, None, "source.resync", name, tables=names)
        return self.get(caller, name)

    def drop(self, caller: Caller, name: str, *, force: bool) -> None:
        """Drop the slot and the publication that were made for it. With `force`, forget it even if that fails."""
        with self._database.write() as connection:
            source = sources.lock(connection, _existing(connection, caller, name).id)
            sources.update(connection, source.id, is_dropping=True)
        try:
            self._clean_up(source)
        except (psycopg.Error, UnavailableError) as error:
            if not force:
                with self._database.write() as connection:
                    sources.update(connection, source.id, is_dropping=False)
                cause = described(error) if isinstance(error, psycopg.Error) else error.message
                raise ConflictError(
                    f"The slot {source.slot} could not be dropped, and would keep the WAL for ever. {cause} If the "
                    "database is gone, or you will drop the slot and the publication yourself, use `force`.",
                    field="force",
                ) from None
        with self._database.write() as connection:
            source = sources.lock(connection, source.id)
            dropped = JobCancelledError("The source has been dropped.")
            fail_requests(connection, source.id, dropped)
            if source.scan_id:
                end_job(connection, source.scan_id, error=dropped)
            backlogs.release(connection, source.id, source.name)
            routes.delete_router(connection, source.id)
            audit.append_with_receipt(connection, caller, None, "source.drop", name)

    def unrouted(self, caller: Caller, name: str, page: PageRequest) -> Page[UnroutedRow]:
        with self._database.read() as connection:
            source = _existing(connection, caller, name)
            names = {table.id: table.name for table in tables.list_all(connection, source.id).values()}

        def rows_of(queue: Queue, part: QueuedPart) -> Sequence[UnroutedRow]:
            return unrouted_rows(queue, part, names.get(queue.subject, ""))

        return self._routing.list_unrouted(source.id, page, rows_of)

    def replay(self, caller: Caller, name: str) -> Replay:
        """Send on what now has a tenant. Rows that can have none are looked up again, in case they have been mended."""
        with self._database.read() as connection:
            source = _existing(connection, caller, name)
        self.deliveries.bind_new_tenants(source, creating=True)
        replayed = self.deliveries.drain(source, MAX_SEQUENCE)
        with self._database.write() as connection:
            sources.lock(connection, source.id)
            waiting = queues.list_all(connection, source.id)
            for queue in waiting:
                if not can_have_tenant(queue.route.name):
                    copies.want(connection, source.id, queue.subject, [queue.route.name])
            audit.append_with_receipt(connection, caller, None, "source.replay", name, rows=replayed)
        return Replay(replayed, sum(queue.rows for queue in waiting))

    def _changed(self, old: Source | None, name: str, fields: Mapping[str, Any]) -> Source:
        given = {key: value for key, value in fields.items() if key in Definition.__struct_fields__}
        before = msgspec.structs.asdict(old.definition) if old else {}
        definition = msgspec.convert(before | given, Definition)
        if fixed := [key for key in FIXED_FIELDS if old and before[key] != getattr(definition, key)]:
            raise ConflictError(
                f"{fixed[0]} cannot change: drop the source, and add it again.", field=fixed[0]
            )
        definition.ensure_valid()
        self._core.formats.named(definition.format)
        url = fields.get("url")
        # A script that reads a source and puts it back sends no password.
        if old and (url in (None, old.url) or self._has_url(old, url)):
            return replace(old, definition=definition)
        if url is None:
            raise InvalidInputError("A new source needs a url.", field="url")
        shown = without_password(url)
        sealed = self._vault.seal(url.encode())
        if old:
            return replace(old, definition=definition, url=shown, sealed_url=sealed)
        now = now_ms()
        # Above all that an earlier source of this name can have given.
        return Source(new_id(), name, definition, shown, sealed, now, next_sequence=1000 * now)

    def _has_url(self, source: Source, url: str | None) -> bool:
        # A new secret key is mended by giving the URL again.
        with suppress(UnavailableError):
            return self.url_of(source) == url
        return False

    def _check(self, source: Source) -> Checks:
        definition = source.definition
        self._routing.ensure_template(definition.template)
        with self._database.read() as connection:
            known = list(tables.list_all(connection, source.id).values())
            lacks_tenant = definition.tenant and tenants.find(connection, definition.tenant) is None
        if lacks_tenant and not definition.create_tenants and not known:
            raise InvalidInputError(
                f"There is no tenant {definition.tenant}: make it, or add `create_tenants`.", field="tenant"
            )
        checks = run_checks(self.url_of(source), source, self.limits_of(source), known)
        if problems := checks.problems:
            more = f" And {len(problems) - _MOST_SHOWN:,} more." if len(problems) > _MOST_SHOWN else ""
            message = " ".join(map(str, problems[:_MOST_SHOWN])) + more
            raise SourceCheckError(message, problems=msgspec.to_builtins(problems))
        return checks

    def _save(
        self,
        connection: Connection,
        caller: Caller,
        old: Source | None,
        source: Source,
        fields: Sequence[str],
    ) -> None:
        current = sources.find_named(connection, source.name)
        if current is not None:
            current = sources.lock(connection, current.id)
        if (current and (current.id, current.revision)) != (old and (old.id, old.revision)):
            raise ConflictError(f"Another request changed the source {source.name} meanwhile. Try again.")
        if old is None:
            sources.insert(connection, source)
            _take_over_tenants(connection, source)
        elif old == source and not old.is_dropping:
            return
        else:
            changes = {"definition": source.definition, "url": source.url, "sealed_url": source.sealed_url}
            sources.update(connection, source.id, **changes, revision=old.revision + 1, is_dropping=False)
            if source.definition.paused:
                fail_requests(connection, source.id, _paused(source))
        action = "source.update" if old else "source.create"
        audit.append_with_receipt(connection, caller, None, action, source.name, fields=fields)

    def _clean_up(self, source: Source) -> None:
        with connect(self.url_of(source), source.id) as connection:
            slots.end_sessions(connection, source.id)
            footprint.remove(connection, source)


def _take_over_tenants(connection: Connection, source: Source) -> None:
    """Those of an earlier source of this name, whose mirrors must be emptied if they now have no rows."""
    definition = source.definition
    former = backlogs.former_tenants(connection, source.name, definition.namespace)
    bindings = {
        name: (tenant_id, None) for name, tenant_id in former.items() if definition.naming.gives(name)
    }
    if definition.tenant_column and bindings:
        routes.save(connection, source.id, bindings)


def _differing(old: Source, new: Source) -> list[str]:
    keys = [
        key
        for key in Definition.__struct_fields__
        if getattr(old.definition, key) != getattr(new.definition, key)
    ]
    return [*keys, "url"] if old.sealed_url != new.sealed_url else keys


def _existing(connection: Connection, caller: Caller, name: str) -> Source:
    caller.require(Permission.OPERATE)
    source = sources.find_named(connection, name) if _NAME.fullmatch(name) else None
    if source is None:
        raise NotFoundError(f"Source does not exist: {name}")
    return source


def _paused(source: Source) -> ConflictError:
    return ConflictError(f"The source {source.name} is paused: resume it first.")
