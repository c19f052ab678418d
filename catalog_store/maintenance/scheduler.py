"""Starts maintenance without being asked. A commit makes its table due, so a table that is idle costs nothing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import structlog
from sqlalchemy import Connection

from catalog_store.access.store import tenants
from catalog_store.catalog.formats.maintenance import END_OF_TIME, TableMaintenance
from catalog_store.catalog.store import tabulars
from catalog_store.core import Core
from catalog_store.db.database import lock_globally
from catalog_store.hooks import Commit, Gauge
from catalog_store.jobs.kinds import AnyJobKind
from catalog_store.jobs.service import enqueue, new_job
from catalog_store.jobs.store import jobs
from catalog_store.maintenance import store as maintenance
from catalog_store.maintenance.job_kinds import (
    CHECKPOINT,
    COMPACT,
    VACUUM,
    CheckpointParameters,
    CompactionParameters,
    VacuumParameters,
)
from catalog_store.maintenance.model.compaction import within_budget, worth_packing_unasked
from catalog_store.maintenance.model.policy import Policy
from catalog_store.maintenance.policies import Policies
from catalog_store.maintenance.settings import MaintenanceSettings
from catalog_store.model.access import SYSTEM, Permission, Scope
from catalog_store.model.clock import DAY_MS, HOUR_MS, MINUTE_MS, now_ms
from catalog_store.model.errors import LakewardError
from catalog_store.model.limits import MIB
from catalog_store.model.records import UNFINISHED, Job, JobState, Kind, Lane, Tabular, TabularState

# The lane of each kind of job that the scheduler starts, by the kind's name.
LANES = {VACUUM.name: VACUUM.lane, COMPACT.name: COMPACT.lane, CHECKPOINT.name: CHECKPOINT.lane}
_LOOK_MS = 10 * MINUTE_MS
_RETRY_MS = HOUR_MS
_SOON_MS = 5000
# A job that has waited so long, as for its tenant's quota or storage, no longer keeps a place from other tenants.
_STUCK_MS = MINUTE_MS


@dataclass(frozen=True, slots=True)
class _Task:
    kind: AnyJobKind
    parameters: Mapping[str, Any]
    # Whether the job will leave work of its own kind.
    is_partial: bool = False


@dataclass(frozen=True, slots=True)
class LastRun:
    """The scheduler's latest job of one kind. Its record is gone after some days."""

    job: Job | None = None
    at: int = 0
    version: int = -1


class MaintenanceScheduler:
    """Each method takes the time, so that tests can move it."""

    def __init__(self, core: Core, settings: MaintenanceSettings, policies: Policies) -> None:
        self._core = core
        self._policies = policies
        self._database = core.resources.database
        self._settings = settings
        self._lease_ms = int(core.settings.job_lease_seconds * 1000)
        self._quiet_ms = int(self._settings.maintenance_quiet_seconds * 1000)

    def note_commit(self, connection: Connection, commit: Commit) -> None:
        is_new_and_empty = commit.before is None and not commit.after.size_bytes
        if (
            commit.after.kind == Kind.TABLE
            and commit.after.state == TabularState.LIVE
            and not is_new_and_empty
        ):
            maintenance.note_commit(
                connection,
                commit.scope,
                commit.after.id,
                now=now_ms(),
                quiet=self._quiet_ms,
                longest=int(self._settings.maintenance_max_wait_seconds * 1000),
                busy=self._settings.maintenance_busy_commits,
            )

    def run(self, now: int) -> None:
        """Look at the tables that are due, for as long as there is room for a job."""
        while True:
            with self._database.read() as connection:
                entry_id = maintenance.next_due(connection, now=now)
                if entry_id is None or not self._has_room(connection, Lane.WRITE):
                    return
            with self._database.write() as connection:
                tenant_id = maintenance.take_due(connection, entry_id, now=now, until=now + _LOOK_MS)
            if tenant_id is None:
                continue
            try:
                again = self._look(tenant_id, entry_id, now)
            except LakewardError as error:
                # One damaged table, or one tenant's storage, must not hold up the others.
                structlog.get_logger().warning(
                    "table not maintained", table_id=entry_id, reason=error.message
                )
                again = now + (_LOOK_MS if error.retryable else _RETRY_MS)
            with self._database.write() as connection:
                maintenance.look_again(connection, entry_id, again, taken_until=now + _LOOK_MS)

    def gauges(self) -> Iterator[Gauge]:
        with self._database.read() as connection:
            due = maintenance.count_due(connection, now=now_ms())
            running = maintenance.count_automatic_jobs(connection, LANES)
        yield Gauge("lakeward_maintenance_tables_due", "Tables that wait for the scheduler.", due)
        yield Gauge("lakeward_maintenance_jobs", "Automatic jobs that are queued or running.", running)

    def latest_runs(self, connection: Connection, scope: Scope, tabular: Tabular) -> dict[str, LastRun]:
        runs = maintenance.table_record(connection, scope, tabular.id).runs
        return dict.fromkeys(LANES, LastRun()) | {
            kind: LastRun(jobs.find(connection, scope.tenant.id, run["job_id"]), run["at"], run["version"])
            for kind, run in runs.items()
        }

    def _has_room(self, connection: Connection, lane: Lane) -> bool:
        alive_since = now_ms() - self._lease_ms
        places = self._settings.maintenance_jobs * max(
            1, jobs.count_workers(connection, seen_since=alive_since)
        )
        kinds = [kind for kind in LANES if LANES[kind] == lane]
        return maintenance.count_automatic_jobs(connection, kinds, queued_since=now_ms() - _STUCK_MS) < places

    def _look(self, tenant_id: str, entry_id: str, now: int) -> int | None:
        """Start the most pressing task, if there is one. Returns when to look again."""
        with self._database.read() as connection:
            if (tenant := tenants.find_by_id(connection, tenant_id)) is None:
                return None
            scope = Scope(SYSTEM, tenant)
            if (tabular := tabulars.find_by_id(connection, scope, entry_id)) is None:
                return None
            runs = self.latest_runs(connection, scope, tabular)
            may_vacuum = self._has_room(connection, VACUUM.lane)
        # Neither a restore nor a tenant's new state is a commit.
        if (
            tabular.state != TabularState.LIVE
            or tenant.dropped_at is not None
            or not scope.can(Permission.WRITE)
        ):
            return now + DAY_MS
        if any(run.job and run.job.state in UNFINISHED for run in runs.values()):
            return now + _SOON_MS
        table = self._core.formats.open_loaded(scope, self._core.resources.documents.load(scope, tabular))
        maintenance = self._core.formats.maintenance_of(scope, table)
        policy = self._policies.in_force(maintenance)
        times = {kind: _next_time(kind, run, table.tabular, policy) for kind, run in runs.items()}
        if not may_vacuum:
            times[VACUUM.name] = max(times[VACUUM.name] or 0, now + _LOOK_MS)
        tasks = [
            task for task in self._tasks(maintenance, policy, runs, now) if times[task.kind.name] is not None
        ]
        if ready := [task for task in tasks if (times[task.kind.name] or 0) <= now]:
            # The one that has waited longest, or a table that always needs compacting would get nothing else.
            first = min(ready, key=lambda task: runs[task.kind.name].at)
            self._start(scope, table.tabular, first, runs, now)
            return now + (_SOON_MS if ready[1:] or first.is_partial else self._quiet_ms)
        later = [times[task.kind.name] or 0 for task in tasks]
        if policy.vacuum.enabled and maintenance.expiry(END_OF_TIME, END_OF_TIME).snapshots:
            later.append(now + _vacuum_interval(policy))
        return min(later, default=None)

    def _tasks(
        self, maintenance: TableMaintenance, policy: Policy, runs: Mapping[str, LastRun], now: int
    ) -> Iterator[_Task]:
        if (compaction := policy.compaction).enabled:
            target = compaction.target_file_size_bytes
            budget = self._settings.maintenance_compaction_mb * MIB
            if groups := worth_packing_unasked(maintenance.live_files(), target, compaction.min_files):
                parameters: CompactionParameters = {
                    "strategy": compaction.strategy,
                    "columns": list(compaction.columns),
                    "target_file_size_bytes": target,
                    "min_files": compaction.min_files,
                    "budget_bytes": budget,
                }
                is_partial = sum(map(len, within_budget(groups, budget))) < sum(map(len, groups))
                yield _Task(COMPACT, parameters, is_partial)
        if policy.checkpoint.enabled:
            commits = maintenance.table.tabular.version - runs[CHECKPOINT.name].version
            if maintenance.checkpoint_reason(commits) or _has_failed(runs[CHECKPOINT.name]):
                yield _Task(CHECKPOINT, CheckpointParameters(keep_versions=policy.checkpoint.keep_versions))
        if policy.vacuum.enabled:
            hours = policy.vacuum.retention_hours
            last = runs[VACUUM.name].job
            has_left_files = last is not None and (last.result or {}).get("files_remaining")
            if has_left_files or maintenance.expiry(now - int(hours * HOUR_MS), now).snapshots:
                yield _Task(VACUUM, VacuumParameters(retention_hours=hours))

    def _start(
        self, scope: Scope, tabular: Tabular, task: _Task, runs: Mapping[str, LastRun], now: int
    ) -> None:
        job = new_job(SYSTEM, scope.tenant.id, tabular.id, task.kind)
        with self._database.write() as connection:
            lock_globally(connection, f"maintenance.{tabular.id}")
            # A commit during this look may have let another worker take the table too.
            if self.latest_runs(connection, scope, tabular) != runs:
                return
            stored = maintenance.table_record(connection, scope, tabular.id).runs
            run = {"job_id": job.id, "at": now, "version": tabular.version}
            maintenance.update_table(connection, scope, tabular.id, runs={**stored, task.kind.name: run})
            enqueue(connection, job, task.parameters)


def _has_failed(run: LastRun) -> bool:
    return run.job is not None and run.job.state != JobState.SUCCEEDED


def _vacuum_interval(policy: Policy) -> int:
    """Each vacuum reads all of a table's metadata, so snapshots are expired in lots."""
    return min(DAY_MS, int(policy.vacuum.retention_hours * HOUR_MS) // 4)


def _next_time(kind: str, last: LastRun, tabular: Tabular, policy: Policy) -> int | None:
    """When a task of this kind may run again. None where the last one found nothing to do in this very version."""
    if _has_failed(last):
        return last.at + _RETRY_MS
    if kind == VACUUM.name:
        return last.at + _vacuum_interval(policy)
    return None if last.version == tabular.version else 0
