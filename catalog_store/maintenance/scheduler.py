"""Starts maintenance without being asked. A commit makes its table due, so a table that is idle costs nothing."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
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
from catalog_store.maintenance.model.compaction import total_size, within_budget, worth_packing_unasked
from catalog_store.maintenance.model.policy import BIN_PACKING, Policy
from catalog_store.maintenance.model.pools import Pool
from catalog_store.maintenance.policies import Policies
from catalog_store.maintenance.settings import MaintenanceSettings
from catalog_store.model.access import SYSTEM, Permission, Scope
from catalog_store.model.clock import DAY_MS, HOUR_MS, MINUTE_MS, now_ms
from catalog_store.model.errors import LakewardError
from catalog_store.model.limits import MIB
from catalog_store.model.records import UNFINISHED, Job, JobState, Kind, Tabular, TabularState

AUTOMATIC_KINDS = (VACUUM.name, COMPACT.name, CHECKPOINT.name)
_LOOK_MS = 10 * MINUTE_MS
_RETRY_MS = HOUR_MS
_SOON_MS = 5000
# A job that has waited so long, as for its tenant's quota or storage, no longer keeps a place from other tenants.
_STUCK_MS = MINUTE_MS
# Counting the room reads every unfinished job, so it is done once for this many looks.
_LOOKS_PER_ROUND = 32
# The most that a compaction in a shared Spark job rewrites, and that a small commit adds.
_SMALL_BYTES = 8 * MIB
_SMALL_FILES = 128
# A checkpoint holds no rows.
_CHECKPOINT_BYTES = 4096


@dataclass(frozen=True, slots=True)
class _Task:
    kind: AnyJobKind
    parameters: Mapping[str, Any]
    # Whether the job will leave work of its own kind.
    is_partial: bool = False
    shared_bytes: int | None = None

    @property
    def pool(self) -> Pool:
        if self.kind is VACUUM:
            return Pool.VACUUM
        return Pool.WRITE if self.shared_bytes is None else Pool.SHARED


@dataclass(frozen=True, slots=True)
class _Room:
    """How many more jobs each pool can take."""

    places: Counter[Pool]
    can_share: bool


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
        self._max_wait_ms = int(self._settings.maintenance_max_wait_seconds * 1000)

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
                quiet=self._quiet_after(commit),
                longest=self._max_wait_ms,
                busy=self._settings.maintenance_busy_commits,
            )

    def _quiet_after(self, commit: Commit) -> int:
        """Return how long the table must have no further commit to count as quiet.

        One that gets small commits at a steady pace must miss its next, or a look would follow each of them.
        """
        if (
            commit.before is None
            or abs(commit.after.stored_bytes - commit.before.stored_bytes) > _SMALL_BYTES
        ):
            return self._quiet_ms
        pause = commit.after.updated_at - commit.before.updated_at
        if pause >= self._max_wait_ms:
            return self._quiet_ms
        return max(self._quiet_ms, min(2 * pause, self._max_wait_ms))

    def run(self, now: int) -> None:
        """Look at the tables that are due, and at those that wait for a pool which now has room."""
        while self._settings.maintenance_jobs:
            with self._database.read() as connection:
                if not maintenance.is_any_due(connection, now=now):
                    return
                room = self._count_room(connection)
                entry_ids = _next_tables(connection, room, now)
            if not entry_ids:
                return
            for entry_id in entry_ids:
                self._take_and_look(entry_id, room, now)

    def _take_and_look(self, entry_id: str, room: _Room, now: int) -> None:
        with self._database.write() as connection:
            tenant_id = maintenance.take_due(connection, entry_id, now=now, until=now + _LOOK_MS)
        if tenant_id is None:
            return
        try:
            again = self._look(tenant_id, entry_id, room, now)
        except LakewardError as error:
            # One damaged table, or one tenant's storage, must not hold up the others.
            structlog.get_logger().warning("table not maintained", table_id=entry_id, reason=error.message)
            again = now + (_LOOK_MS if error.retryable else _RETRY_MS)
        with self._database.write() as connection:
            maintenance.look_again(connection, entry_id, again, taken_until=now + _LOOK_MS)

    def gauges(self) -> Iterator[Gauge]:
        with self._database.read() as connection:
            due = maintenance.count_due(connection, now=now_ms())
            running = maintenance.count_automatic_jobs(connection, AUTOMATIC_KINDS).total()
        yield Gauge("lakeward_maintenance_tables_due", "Tables that wait for the scheduler.", due)
        yield Gauge("lakeward_maintenance_jobs", "Automatic jobs that are queued or running.", running)

    def latest_runs(self, connection: Connection, scope: Scope, tabular: Tabular) -> dict[str, LastRun]:
        runs = maintenance.table_record(connection, scope, tabular.id).runs
        return dict.fromkeys(AUTOMATIC_KINDS, LastRun()) | {
            kind: LastRun(jobs.find(connection, scope.tenant.id, run["job_id"]), run["at"], run["version"])
            for kind, run in runs.items()
        }

    def _count_room(self, connection: Connection) -> _Room:
        workers, sharing = maintenance.count_workers(connection, seen_since=now_ms() - self._lease_ms)
        places = Counter(
            {
                Pool.WRITE: self._settings.maintenance_jobs * workers,
                Pool.VACUUM: self._settings.maintenance_jobs * workers,
                Pool.SHARED: self._settings.maintenance_shared_jobs * sharing,
            }
        )
        taken = maintenance.count_automatic_jobs(
            connection, AUTOMATIC_KINDS, queued_since=now_ms() - _STUCK_MS
        )
        # A shared job that turned out to need a write slot still counts, or such jobs could pile up without end.
        taken[Pool.SHARED] += max(0, taken[Pool.WRITE] - places[Pool.WRITE])
        return _Room(places - taken, can_share=sharing > 0)

    def _look(self, tenant_id: str, entry_id: str, room: _Room, now: int) -> int | None:
        """Start the most pressing task, if there is one. Returns when to look again."""
        with self._database.read() as connection:
            if (tenant := tenants.find_by_id(connection, tenant_id)) is None:
                return None
            scope = Scope(SYSTEM, tenant)
            if (tabular := tabulars.find_by_id(connection, scope, entry_id)) is None:
                return None
            runs = self.latest_runs(connection, scope, tabular)
        # Neither a restore nor a tenant's new state is a commit.
        if (
            tabular.state != TabularState.LIVE
            or tenant.dropped_at is not None
            or not scope.can(Permission.WRITE)
        ):
            return now + DAY_MS
        if any(run.job and run.job.state in UNFINISHED for run in runs.values()):
            return now + _SOON_MS
        table = self._core.formats.open_found(scope, tabular)
        maintenance = self._core.formats.maintenance_of(scope, table)
        policy = self._policies.in_force(maintenance)
        times = {kind: _next_time(kind, run, table.tabular, policy) for kind, run in runs.items()}
        shares = room.can_share and table.takes_arrow_writes()
        tasks = []
        if times[COMPACT.name] is not None:
            tasks.append(self._compaction(maintenance, policy, shares=shares))
        if times[CHECKPOINT.name] is not None:
            tasks.append(_checkpoint(maintenance, policy, runs[CHECKPOINT.name], shares=shares))
        vacuum_at = times[VACUUM.name] or 0
        if vacuum_at <= now:
            tasks.append(_vacuum(maintenance, policy, runs[VACUUM.name], now))
        needed = [task for task in tasks if task is not None]
        if ready := [task for task in needed if (times[task.kind.name] or 0) <= now]:
            return self._start_one(scope, table.tabular, ready, runs, room, now)
        later = [times[task.kind.name] or 0 for task in needed]
        if policy.vacuum.enabled and vacuum_at > now:
            later.append(vacuum_at)
        elif policy.vacuum.enabled and _may_expire_later(maintenance, policy, now):
            later.append(now + _vacuum_interval(policy))
        return min(later, default=None)

    def _compaction(self, maintenance: TableMaintenance, policy: Policy, *, shares: bool) -> _Task | None:
        compaction = policy.compaction
        if not compaction.enabled:
            return None
        target = compaction.target_file_size_bytes
        groups = worth_packing_unasked(maintenance.live_files(), target, compaction.min_files)
        if not groups:
            return None
        budget = self._settings.maintenance_compaction_mb * MIB
        parameters: CompactionParameters = {
            "strategy": compaction.strategy,
            "columns": list(compaction.columns),
            "target_file_size_bytes": target,
            "min_files": compaction.min_files,
            "budget_bytes": budget,
        }
        files = [file for group in within_budget(groups, budget) for file in group]
        size = total_size(files)
        is_small = size <= _SMALL_BYTES and len(files) <= _SMALL_FILES
        is_shared = shares and compaction.strategy == BIN_PACKING and is_small
        return _Task(COMPACT, parameters, len(files) < sum(map(len, groups)), size if is_shared else None)

    def _start_one(
        self,
        scope: Scope,
        tabular: Tabular,
        ready: list[_Task],
        runs: Mapping[str, LastRun],
        room: _Room,
        now: int,
    ) -> int:
        """Start one of the tasks, or else put the table in line for a pool. Returns when to look again."""
        if startable := [task for task in ready if room.places[task.pool] > 0]:
            # The one that has waited longest, or a table that always needs compacting would get nothing else.
            first = min(startable, key=lambda task: runs[task.kind.name].at)
            self._start(scope, tabular, first, runs, now)
            room.places[first.pool] -= 1
            return now + (_SOON_MS if ready[1:] or first.is_partial else self._quiet_ms)
        pools = {task.pool for task in ready}
        if Pool.SHARED in pools:
            return now + _SOON_MS
        if Pool.WRITE in pools:
            return maintenance.place_in_line(Pool.WRITE, since=now)
        # Each commit takes a table out of this line, so it goes back in by its last vacuum, and not at the end.
        return maintenance.place_in_line(Pool.VACUUM, since=runs[VACUUM.name].at)

    def _start(
        self, scope: Scope, tabular: Tabular, task: _Task, runs: Mapping[str, LastRun], now: int
    ) -> None:
        job = replace(new_job(SYSTEM, scope.tenant.id, tabular.id, task.kind), shared_bytes=task.shared_bytes)
        with self._database.write() as connection:
            lock_globally(connection, f"maintenance.{tabular.id}")
            # A commit during this look may have let another worker take the table too.
            if self.latest_runs(connection, scope, tabular) != runs:
                return
            stored = maintenance.table_record(connection, scope, tabular.id).runs
            run = {"job_id": job.id, "at": now, "version": tabular.version}
            maintenance.update_table(connection, scope, tabular.id, runs={**stored, task.kind.name: run})
            enqueue(connection, job, task.parameters)


def _next_tables(connection: Connection, room: _Room, now: int) -> list[str]:
    """Return the ids of the tables to look at in one round."""
    entry_ids: list[str] = []
    for pool in (Pool.WRITE, Pool.VACUUM):
        entry_ids += maintenance.next_in_line(connection, pool, room.places[pool])
    # The shared pool soon has room again, so its tables wait where they are, which saves each a second look.
    most = min(_LOOKS_PER_ROUND, room.places[Pool.SHARED]) if room.can_share else _LOOKS_PER_ROUND
    return [*entry_ids, *maintenance.next_due(connection, most, now=now)]


def _checkpoint(
    maintenance: TableMaintenance, policy: Policy, last: LastRun, *, shares: bool
) -> _Task | None:
    if not policy.checkpoint.enabled:
        return None
    commits = maintenance.table.tabular.version - last.version
    if not (maintenance.checkpoint_reason(commits) or _has_failed(last)):
        return None
    parameters = CheckpointParameters(keep_versions=policy.checkpoint.keep_versions)
    return _Task(CHECKPOINT, parameters, shared_bytes=_CHECKPOINT_BYTES if shares else None)


def _vacuum(maintenance: TableMaintenance, policy: Policy, last: LastRun, now: int) -> _Task | None:
    if not policy.vacuum.enabled:
        return None
    hours = policy.vacuum.retention_hours
    has_left_files = last.job is not None and (last.job.result or {}).get("files_remaining")
    if has_left_files or maintenance.can_expire(now - int(hours * HOUR_MS), now):
        return _Task(VACUUM, VacuumParameters(retention_hours=hours))
    return None


def _may_expire_later(maintenance: TableMaintenance, policy: Policy, now: int) -> bool:
    """Return whether a snapshot may expire with no further commit. Only an idle table's history is read for it."""
    if maintenance.table.tabular.updated_at > now - _vacuum_interval(policy):
        return True
    return maintenance.can_expire(END_OF_TIME, END_OF_TIME)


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
