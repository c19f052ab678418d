"""Change capture: row changes are buffered in the database, and flushed to tables."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from catalog_store.capture import status
from catalog_store.capture.dead_letters import DeadLetters
from catalog_store.capture.flushes import Flushes, retire_on_commit
from catalog_store.capture.intake import Intake
from catalog_store.capture.model.events import Destination
from catalog_store.capture.model.tables import is_mirror
from catalog_store.capture.scheduler import FlushScheduler
from catalog_store.capture.settings import OVERRIDABLE, CaptureSettings, FlushSettings
from catalog_store.capture.sources.registry import Sources
from catalog_store.capture.store import accounts, memory, sources
from catalog_store.catalog import audit
from catalog_store.core import Core
from catalog_store.hooks import PeriodicTask
from catalog_store.model.access import Permission, Scope
from catalog_store.model.clock import DAY_MS, HOUR_MS
from catalog_store.model.errors import ConflictError
from catalog_store.model.names import TableName
from catalog_store.rows.options import ReadOptions

_SCHEDULE_SECONDS = 0.1
_FORGET_SECONDS = 60
# A dead letter stays for ever, but keeps its table's keys remembered for only this long.
_DEAD_LETTER_SPAN_MS = 30 * DAY_MS


class Capture:
    def __init__(self, core: Core, settings: CaptureSettings) -> None:
        resources = core.resources
        self._database = resources.database
        self._settings = settings
        self._formats = core.formats
        ReadOptions(date_format=settings.capture_date_format)
        self.intake = Intake(core, settings)
        self.scheduler = FlushScheduler(core, settings)
        self.flushes = Flushes(resources, settings)
        self.sources = Sources(resources)
        self.dead_letters = DeadLetters(resources, settings)
        resources.hooks.on_commit.append(retire_on_commit)
        resources.hooks.periodic_tasks.append(
            PeriodicTask("flushing", _SCHEDULE_SECONDS, self.scheduler.poll)
        )
        resources.hooks.periodic_tasks.append(PeriodicTask("forgetting", _FORGET_SECONDS, self.forget))
        resources.hooks.gauges.append(partial(status.gauges, resources.database))
        resources.hooks.histograms.append(partial(status.lag_histogram, resources.database))

    def ensure_destination(self, scope: Scope, destination: Destination) -> None:
        """Before any batch has come. Each one's tables are checked then."""
        self._formats.named(destination.format)
        grants = [grant for grant in scope.caller.grants if grant.namespace == destination.namespace]
        if not any(scope.can(Permission.WRITE, grant.namespace, grant.entry_id) for grant in grants):
            scope.require(Permission.WRITE, destination.namespace)

    def status(self, scope: Scope, *, with_sources: bool = True) -> status.Status:
        return status.read_status(
            self._database, scope, self.intake.capacity.capacity, with_sources=with_sources
        )

    def settings(self, scope: Scope) -> tuple[FlushSettings, Mapping[str, Any]]:
        """Those in force, and which of them the tenant has set."""
        scope.require_somewhere(Permission.DESCRIBE)
        with self._database.read() as connection:
            overrides = accounts.overrides(connection, scope.tenant.id)
        return FlushSettings.of(self._settings, overrides), overrides

    def override(self, scope: Scope, overrides: Mapping[str, Any]) -> None:
        """What is left out goes back to the server's setting."""
        scope.require(Permission.ADMINISTER)
        ReadOptions(date_format=overrides.get("date_format"))
        tenant = scope.tenant
        with self._database.write() as connection:
            accounts.lock(connection, tenant.id)
            accounts.update(connection, tenant.id, {name: overrides.get(name) for name in OVERRIDABLE})
            audit.append_with_receipt(
                connection, scope.caller, tenant.id, "capture.settings", tenant.name, **overrides
            )

    def ensure_not_mirror(self, scope: Scope, name: TableName) -> None:
        if is_mirror(self._formats.open(scope, name, Permission.WRITE).definition().properties):
            raise ConflictError(
                f'{name} mirrors a source, and a rollback would part it from that source: add "force": true.',
                field="force",
            )

    def forget(self, now: int) -> None:
        span = int(self._settings.capture_memory_hours * HOUR_MS)
        more = True
        while more:
            with self._database.write() as connection:
                sources.forget_sockets(connection, before=now - DAY_MS)
                more = memory.forget_some(
                    connection, now=now, span=span, dead_letter_span=_DEAD_LETTER_SPAN_MS
                )
