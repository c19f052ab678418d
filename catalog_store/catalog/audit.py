"""The audit log. A record is written in the transaction of its change."""

from collections import Counter
from collections.abc import Mapping
from threading import Lock, Timer
from typing import Any

import structlog
from sqlalchemy import Connection

from catalog_store.access.store import tenants
from catalog_store.catalog.idempotency import keep_receipt
from catalog_store.catalog.store import audit as store
from catalog_store.db.database import Database
from catalog_store.model.access import Caller, Permission, Scope
from catalog_store.model.clock import HOUR_MS, now_ms
from catalog_store.model.errors import LakewardError
from catalog_store.model.records import AuditRecord, Page, PageRequest, Tabular

_FLUSH_SECONDS = 1.0


def append(
    connection: Connection,
    caller: Caller,
    tenant_id: str | None,
    action: str,
    target: object,
    /,
    **details: Any,
) -> None:
    if caller.lease:
        details["job_id"] = caller.lease.job_id
    store.append(connection, _record(caller, tenant_id, action, str(target), details))


def lifetime(tabular: Tabular) -> dict[str, Any]:
    """For the record of a tabular's end, by which a tenant's restore knows that it is missing."""
    was_only_staged = tabular.metadata_location is None
    ended_at = tabular.created_at if was_only_staged else tabular.dropped_at or now_ms()
    return {
        "namespace": tabular.name.namespace,
        "name": tabular.name.name,
        "lived_ms": [tabular.created_at, ended_at],
    }


def append_with_receipt(
    connection: Connection,
    caller: Caller,
    tenant_id: str | None,
    action: str,
    target: object,
    /,
    **details: Any,
) -> None:
    """For a request that makes one change."""
    append(connection, caller, tenant_id, action, target, **details)
    keep_receipt(connection, caller, **details)


def _record(
    caller: Caller, tenant_id: str | None, action: str, target: str, details: Mapping[str, Any]
) -> dict[str, Any]:
    return {
        "tenant_id": tenant_id,
        "at": now_ms(),
        "actor": caller.name,
        "action": action,
        "target": target,
        "details": details,
        "request_id": caller.request_id,
    }


class AuditLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = Lock()
        self._flushing = Lock()
        self._refusals: dict[str, dict[str, Any]] = {}
        self._counts: Counter[str] = Counter()

    def list(self, scope: Scope, page: PageRequest, equal: Mapping[str, str]) -> Page[AuditRecord]:
        scope.require(Permission.ADMINISTER)
        return self._list(scope.tenant.id, page, equal)

    def list_global(self, caller: Caller, page: PageRequest, equal: Mapping[str, str]) -> Page[AuditRecord]:
        caller.require(Permission.OPERATE)
        return self._list(None, page, equal)

    def _list(self, tenant_id: str | None, page: PageRequest, equal: Mapping[str, str]) -> Page[AuditRecord]:
        self.flush_refusals()
        with self._database.read() as connection:
            return store.list_audit(connection, tenant_id, page, equal)

    def note_refusal(self, caller: Caller, action: str, target: str, reason: str) -> None:
        """One row an hour for each caller and route, and one write a second, however many are refused."""
        key = f"{caller.key}|{action}|{now_ms() // HOUR_MS}"
        with self._lock:
            if not self._counts:
                timer = Timer(_FLUSH_SECONDS, self.flush_refusals)
                timer.daemon = True
                timer.start()
            self._counts[key] += 1
            self._refusals.setdefault(
                key, _record(caller, caller.tenant_id, action, target[:500], {"reason": reason[:500]})
            )

    def flush_refusals(self) -> None:
        """Also waits for a flush that is under way, so that a listing has every refusal before it."""
        with self._flushing:
            with self._lock:
                refusals = self._refusals
                counts = self._counts
                self._refusals = {}
                self._counts = Counter()
            if counts:
                self._store_refusals(refusals, counts)

    def _store_refusals(self, refusals: Mapping[str, Mapping[str, Any]], counts: Counter[str]) -> None:
        try:
            with self._database.write() as connection:
                # A tenant that has been purged meanwhile has no log any more.
                logs = {None, *tenants.hold(connection, {row["tenant_id"] for row in refusals.values()})}
                # In one order, so that two processes cannot deadlock.
                for key in sorted(key for key in counts if refusals[key]["tenant_id"] in logs):
                    store.count_refusals(connection, {**refusals[key], "refusal_key": key}, counts[key])
        except LakewardError as error:
            structlog.get_logger().warning(
                "refusals not recorded", count=counts.total(), reason=error.message
            )
