"""The audit log. A record is written in the transaction of its change, and refusals and reads are counted."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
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
from catalog_store.model.names import TableName
from catalog_store.model.records import AuditRecord, Page, PageRequest, Tabular

_FLUSH_SECONDS = 1.0
# For each actor, hour and process. Whoever is refused must not be able to fill the log.
MAX_REFUSED_TARGETS = 100
_OTHER_TARGETS = "other targets"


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
        store.append_for_job(
            connection, _record(caller, tenant_id, action, str(target), details), caller.lease.job_id
        )
    else:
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


def purged_since(
    connection: Connection, tenant_id: str, moment_ms: int, *, with_views: bool = False
) -> Iterator[TableName]:
    """Yield the tables that existed then, and have been purged or unregistered."""
    actions = ["table.purge", "table.unregister", *(["view.purge"] if with_views else [])]
    for details in store.details_since(connection, tenant_id, actions, moment_ms):
        created_at, ended_at = details["lived_ms"]
        if created_at <= moment_ms < ended_at:
            yield TableName(tuple(details["namespace"]), details["name"])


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
        "actor_spans_tenants": caller.spans_tenants,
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
        self._counted: dict[str, dict[str, Any]] = {}
        self._hour = 0
        self._refused_targets = defaultdict[str, set[str]](set)

    def list(self, scope: Scope, page: PageRequest, equal: Mapping[str, str]) -> Page[AuditRecord]:
        scope.require(Permission.ADMINISTER)
        return self._list(scope.tenant.id, page, equal)

    def list_global(self, caller: Caller, page: PageRequest, equal: Mapping[str, str]) -> Page[AuditRecord]:
        caller.require(Permission.OPERATE)
        return self._list(None, page, equal)

    def _list(self, tenant_id: str | None, page: PageRequest, equal: Mapping[str, str]) -> Page[AuditRecord]:
        self.flush()
        with self._database.read() as connection:
            return store.list_audit(connection, tenant_id, page, equal)

    def note_refusal(self, caller: Caller, action: str, target: str, reason: str) -> None:
        actor = caller.maker_key or caller.key
        target = self._listed_target(actor, target[:500])
        record = partial(_record, caller, caller.tenant_id, action, target, {"reason": reason[:500]})
        # The key is indexed, and so must be short.
        digest = hashlib.sha256(target.encode(errors="replace")).hexdigest()[:16]
        self._count(f"{actor}|{action}|{digest}", record)

    def note_read(self, scope: Scope, tabular: Tabular, through: str) -> None:
        """Note who read a table, and by which kind of call. What they asked for is left out."""
        caller = scope.caller
        if not caller.lease:
            details = {"through": through, "browser_token": caller.maker_key is not None}
            self._count_use(scope, f"{tabular.kind}.read", str(tabular.name), details, tabular.id)

    def note_token(self, scope: Scope) -> None:
        self._count_use(scope, "token.create", scope.tenant.name, {}, scope.tenant.id)

    def flush(self) -> None:
        """Store what has been counted. This waits for a flush that is under way, so that a listing misses nothing."""
        with self._flushing:
            with self._lock:
                counted = self._counted
                self._counted = {}
            if counted:
                self._store(counted)

    def _listed_target(self, actor: str, target: str) -> str:
        with self._lock:
            if self._hour != (hour := now_ms() // HOUR_MS):
                self._hour = hour
                self._refused_targets.clear()
            listed = self._refused_targets[actor]
            if len(listed) < MAX_REFUSED_TARGETS:
                listed.add(target)
            return target if target in listed else _OTHER_TARGETS

    def _count_use(
        self, scope: Scope, action: str, target: str, details: Mapping[str, Any], target_id: str
    ) -> None:
        caller = scope.caller
        key = "|".join(map(str, (caller.maker_key or caller.key, action, target_id, *details.values())))
        self._count(store.USE + key, partial(_record, caller, scope.tenant.id, action, target, details))

    def _count(self, key: str, record: Callable[[], dict[str, Any]]) -> None:
        """One row an hour for each key, and one write a second, however many there are to count."""
        key = f"{key}|{now_ms() // HOUR_MS}"
        with self._lock:
            if not self._counted:
                timer = Timer(_FLUSH_SECONDS, self.flush)
                timer.daemon = True
                timer.start()
            if key not in self._counted:
                self._counted[key] = {**record(), "refusal_key": key, "count": 0}
            self._counted[key]["count"] += 1

    def _store(self, counted: Mapping[str, Mapping[str, Any]]) -> None:
        try:
            with self._database.write() as connection:
                # A tenant that has been purged meanwhile has no log any more.
                logs = {None, *tenants.hold(connection, {row["tenant_id"] for row in counted.values()})}
                # In one order, so that two processes cannot deadlock.
                rows = [row for _, row in sorted(counted.items()) if row["tenant_id"] in logs]
                if rows:
                    store.add_counts(connection, rows)
        except LakewardError as error:
            count = sum(row["count"] for row in counted.values())
            structlog.get_logger().warning(
                "refusals and reads not recorded", count=count, reason=error.message
            )
