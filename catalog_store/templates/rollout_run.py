"""One attempt at a rollout. It takes one tenant at a time, and passes over those that an earlier attempt reported."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from threading import Event
from typing import cast

import orjson
import structlog
from sqlalchemy import Connection

from catalog_store.access import quotas
from catalog_store.access.store import tenants as tenant_rows
from catalog_store.core import Core
from catalog_store.data.job_kinds import MIGRATE, MigrationParameters
from catalog_store.jobs.kinds import result_of
from catalog_store.jobs.queue import Claim
from catalog_store.jobs.store import jobs
from catalog_store.model.access import OPERATOR, Caller, Permission, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import (
    AlreadyExistsError,
    CommitFailedError,
    ConflictError,
    ForbiddenError,
    LakewardError,
    NoSuchTableError,
    UnavailableError,
)
from catalog_store.model.records import UNFINISHED, PageRequest
from catalog_store.templates.applying import DiffApplier, bindings_of
from catalog_store.templates.content import ContentCache
from catalog_store.templates.diff import TemplateDiff, diff_tenant
from catalog_store.templates.job_kinds import RolloutParameters, RolloutResult
from catalog_store.templates.model.reports import RolloutStatus, TenantOutcome
from catalog_store.templates.model.templates import Membership
from catalog_store.templates.store import rollouts, templates
from catalog_store.templates.table_plans import TablePlan

_REPORTS_AT_A_TIME = 100
_ATTEMPTS_PER_TENANT = 3
_WAIT_SECONDS = 1.0
# An outage, or the tenant changed, made or dropped a table after the diff.
_WORTH_REPEATING = (UnavailableError, CommitFailedError, AlreadyExistsError, NoSuchTableError)


class _StoppedError(Exception):
    """The job was cancelled, or its lease has passed."""


def _reason(tenant: str, error: Exception) -> str:
    if isinstance(error, LakewardError):
        return error.message
    structlog.get_logger().error("rollout failed for a tenant", tenant=tenant, exc_info=error)
    return "The worker's log has the cause, under the job's id."


def _previewed(connection: Connection, job_id: str | None) -> dict[str, TenantOutcome] | None:
    """Return what the dry run reported, by tenant, if the rollout is held to one."""
    if job_id is None:
        return None
    return {one.tenant: one for one in rollouts.list_outcomes(connection, job_id, PageRequest()).items}


def _effects(outcome: TenantOutcome) -> tuple[RolloutStatus, set[bytes]]:
    """Return what an outcome does, in a form that is the same after it has been stored."""
    items = (*outcome.changes, *outcome.breaking)
    return outcome.status, {orjson.dumps(item, option=orjson.OPT_SORT_KEYS) for item in items}


class RolloutRun:
    def __init__(
        self,
        core: Core,
        contents: ContentCache,
        applier: DiffApplier,
        claim: Claim,
        stopped: Event,
    ) -> None:
        self._core = core
        self._database = core.resources.database
        self._contents = contents
        self._applier = applier
        self._job = claim.job
        self._lease = claim.lease
        self._asked = cast(RolloutParameters, claim.parameters)
        self._stopped = stopped
        # What the job may do was settled when it was submitted. Its id leads from the audit log to its report.
        self._caller = Caller(
            f"job:{claim.job.id}", claim.job.actor, OPERATOR, request_id=claim.job.id, spans_tenants=True
        )
        with self._database.read() as connection:
            self._content = contents.get(connection, str(claim.job.entry_id), self._asked["version"])
            self._previewed = _previewed(connection, self._asked.get("preview_job_id"))
        self._started: dict[str, TenantOutcome] = {}

    def run(self, progress: Callable[[float], None]) -> RolloutResult:
        """If it is stopped it returns early, and the queue then takes no result from it."""
        version = self._content.version
        with self._database.read() as connection:
            members = templates.list_tenants(connection, version.template_id)
            reported = rollouts.list_outcomes(connection, self._job.id, PageRequest()).items
        self._started = {one.tenant: one for one in reported if one.status == RolloutStatus.STARTED}
        done = {one.tenant for one in reported} - self._started.keys()
        chosen = set(self._asked["tenant_ids"] or members.values())
        waiting = [(name, one) for name, one in members.items() if one in chosen and name not in done]
        unstored: list[TenantOutcome] = []
        try:
            for count, (name, tenant_id) in enumerate(waiting, len(done) + 1):
                unstored += filter(None, [self._visit(name, tenant_id)])
                if len(unstored) >= _REPORTS_AT_A_TIME:
                    self._store(unstored)
                progress(count / (len(done) + len(waiting)))
            gone = "The tenant was dropped, or left the template."
            self._store(
                unstored
                + [replace(one, status=RolloutStatus.FAILED, reason=gone) for one in self._started.values()]
            )
        except _StoppedError:
            return {}
        with self._database.read() as connection:
            counts = rollouts.count(connection, self._job.id)
        result: RolloutResult = {
            "template": version.name,
            "version": version.version,
            "dry_run": self._asked["dry_run"],
            "counts": {
                status.value: counts.get(status, 0)
                for status in RolloutStatus
                if status != RolloutStatus.STARTED
            },
        }
        if self._asked["dry_run"]:
            result["preview_id"] = self._job.id
        return result

    def _visit(self, name: str, tenant_id: str) -> TenantOutcome | None:
        """The outcome, unless it has been stored with the tenant's change. No tenant's trouble stops the others."""
        for _ in range(_ATTEMPTS_PER_TENANT):
            with self._database.read() as connection:
                member = templates.find_member(connection, tenant_id)
            if member is None or member[1].template_id != self._content.version.template_id:
                return None
            try:
                outcome = self._conform(Scope(self._caller, member[0]), member[1])
                break
            except _StoppedError:
                raise
            except Exception as error:
                outcome = TenantOutcome(
                    name, RolloutStatus.FAILED, member[1].version, reason=_reason(name, error)
                )
                if not isinstance(error, _WORTH_REPEATING):
                    break
        started = self._started.pop(name, None)
        return replace(outcome, changes=started.changes) if outcome and started else outcome

    def _conform(self, scope: Scope, membership: Membership) -> TenantOutcome | None:
        if self._stopped.is_set():
            raise _StoppedError
        name = scope.tenant.name
        if membership.version > self._content.version.version:
            return TenantOutcome(
                name, RolloutStatus.UNCHANGED, membership.version, reason="It has a later version."
            )
        diff = self._diff(scope, membership)
        outcome = TenantOutcome(
            name, RolloutStatus.UPDATED, membership.version, diff.changes(), diff.breaking()
        )
        if (
            not outcome.changes
            and not outcome.breaking
            and membership.version == self._content.version.version
        ):
            outcome = replace(outcome, status=RolloutStatus.UNCHANGED)
            if bindings_of(diff, {}) == membership.bindings:
                return outcome
        if reason := diff.refusal(migrate=self._asked["migrate"]):
            return replace(outcome, status=RolloutStatus.SKIPPED, reason=reason)
        try:
            if outcome.changes:
                scope.require(Permission.DEFINE)
            with self._database.read() as connection:
                quotas.ensure_room(connection, scope, tables=len(diff.missing))
        except ForbiddenError as refusal:
            return replace(outcome, status=RolloutStatus.SKIPPED, reason=refusal.message)
        if name not in self._started and not self._was_previewed(outcome):
            return replace(outcome, status=RolloutStatus.SKIPPED, reason="The dry run did not show this.")
        if self._asked["dry_run"]:
            return outcome
        if name in self._started:
            outcome = replace(self._started[name], status=RolloutStatus.UPDATED)
        elif any(plan.apart or plan.needs_spark for plan in diff.plans.values()):
            self._started[name] = replace(outcome, status=RolloutStatus.STARTED)
            self._store([self._started[name]])
        if migrations := [plan for plan in diff.plans.values() if plan.needs_spark]:
            for plan in migrations:
                self._migrate(scope, plan)
            diff = self._diff(scope, membership)
            diff.ensure_possible(migrate=True)
            if any(plan.needs_spark for plan in diff.plans.values()):
                raise CommitFailedError("The tenant's tables kept changing during their migration.")
        self._applier.apply(diff, partial(self._begin, diff, outcome))
        return None

    def _was_previewed(self, outcome: TenantOutcome) -> bool:
        if self._previewed is None:
            return True
        shown = self._previewed.get(outcome.tenant)
        return shown is not None and _effects(shown) == _effects(outcome)

    def _diff(self, scope: Scope, membership: Membership) -> TemplateDiff:
        with self._database.read() as connection:
            base = self._contents.get(connection, membership.template_id, membership.version)
        return diff_tenant(self._core, scope, self._content, base, membership)

    def _migrate(self, scope: Scope, plan: TablePlan) -> None:
        """As a job of the tenant's, in its place among the table's writes. A rollout has one at a time."""
        with self._database.write() as connection:
            self._ensure_leased(connection)
            unfinished = jobs.unfinished_for(connection, plan.table.tabular.id)
        # An earlier attempt may have left it running.
        job = next((job for job in unfinished if job.owner == self._caller.key), None)
        job = job or self._core.writes.submit(
            scope, plan.table, MIGRATE, MigrationParameters(change=plan.alignment.change)
        )
        while job.state in UNFINISHED:
            if self._stopped.is_set():
                raise _StoppedError
            job = self._core.jobs.wait(scope, job, _WAIT_SECONDS)
        try:
            result_of(job)
        except LakewardError as error:
            name = plan.table.tabular.name
            # With other columns than were planned for, a new plan may do better.
            moved_on = self._core.tables.get(scope, name).schema() != plan.table.schema()
            failure = CommitFailedError if moved_on else ConflictError
            raise failure(f"The migration of {name} failed. {error.message}") from None

    def _begin(self, diff: TemplateDiff, outcome: TenantOutcome, connection: Connection) -> None:
        tenant = tenant_rows.lock(connection, diff.scope.tenant)
        if templates.find_member(connection, tenant.id) != (diff.scope.tenant, diff.membership):
            raise CommitFailedError("The tenant kept changing during the rollout.")
        self._record(connection, [outcome])

    def _store(self, outcomes: list[TenantOutcome]) -> None:
        """Empties the list."""
        if outcomes:
            with self._database.write() as connection:
                self._record(connection, outcomes)
            outcomes.clear()

    def _record(self, connection: Connection, outcomes: list[TenantOutcome]) -> None:
        self._ensure_leased(connection)
        rollouts.record(connection, self._job.id, outcomes)

    def _ensure_leased(self, connection: Connection) -> None:
        if not jobs.update_leased(connection, self._lease, now_ms()):
            raise _StoppedError
