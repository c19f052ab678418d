"""Takes each erasure to its end. All of its state is stored, so any housekeeper can take the next step."""

from dataclasses import replace
from typing import Any, cast

import msgspec
import structlog
from sqlalchemy import Connection

from catalog_store.access.store import tenants
from catalog_store.catalog import audit
from catalog_store.core import Core
from catalog_store.erasure import job_traces, store
from catalog_store.erasure.job_kinds import (
    ERASE_TABLE,
    ErasureResult,
    TableErasureParameters,
    TableErasureResult,
)
from catalog_store.erasure.model import (
    Erasure,
    ErasureState,
    ErasureTable,
    TableFigures,
    TableStep,
    refs_refusal,
)
from catalog_store.erasure.reach import out_of_reach
from catalog_store.erasure.sweep import Sweep
from catalog_store.jobs.service import cancel_job, enqueue, note_failure
from catalog_store.jobs.store import jobs
from catalog_store.model.access import SYSTEM, Scope
from catalog_store.model.clock import DAY_MS, HOUR_MS, now_ms
from catalog_store.model.errors import (
    CommitFailedError,
    ConflictError,
    LakewardError,
    NoSuchTableError,
    NotFoundError,
)
from catalog_store.model.records import UNFINISHED, Job, JobState, new_id

_MOST_ROUNDS = 12
_PAUSE_MS = 5_000
_UNSETTLED = "The table kept changing, or a copy from its source is yet to be loaded. Erase again."


class ErasureSteps:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._database = core.resources.database

    def run(self, now: int) -> None:
        with self._database.read() as connection:
            due = store.due(connection, now)
        for tenant_id, erasure_id in due:
            try:
                self.advance(tenant_id, erasure_id, now)
            except LakewardError as error:
                # Its message may quote a file's path, and so a value.
                structlog.get_logger().warning("erasure held up", erasure_id=erasure_id, type=error.type_name)
                with self._database.write() as connection:
                    if (
                        erasure := store.find(connection, tenant_id, erasure_id, lock=True)
                    ) and erasure.due_at is not None:
                        pause = HOUR_MS if erasure.state == ErasureState.WAITING else _PAUSE_MS
                        store.update(connection, erasure, due_at=now + pause)

    def advance(self, tenant_id: str, erasure_id: str, now: int) -> None:
        with self._database.write() as connection:
            erasure = store.find(connection, tenant_id, erasure_id, lock=True)
            tenant = tenants.find_by_id(connection, tenant_id)
            if erasure is None or tenant is None or erasure.due_at is None:
                return
            if erasure.erased_at is None:
                erasure = self.follow_jobs(connection, erasure)
        scope = Scope(replace(SYSTEM, name=erasure.actor), tenant)
        if erasure.state == ErasureState.WAITING:
            self._sweep(scope, erasure, now)
        elif erasure.erased_at is not None and self._delete_traces(erasure, erasure.erased_at):
            with self._database.write() as connection:
                _finish(connection, scope, erasure.id)

    def follow_jobs(self, connection: Connection, erasure: Erasure) -> Erasure:
        """Take in the tables' jobs that have ended, and queue those that are next. Hold the erasure."""
        request = jobs.find(connection, erasure.tenant_id, erasure.id)
        is_cancelled = request is None or request.state != JobState.QUEUED
        tables = [self._followed(connection, erasure, table, is_cancelled) for table in erasure.tables]
        steps = {table.step for table in tables}
        if request and not is_cancelled and TableStep.REFUSED not in steps:
            next_step = TableStep.CHECK if TableStep.CHECK in steps else TableStep.ERASE
            tables = [
                _queued(connection, request, table) if table.step == next_step and not table.job_id else table
                for table in tables
            ]
        if tables != erasure.tables:
            for table in tables:
                store.save_table(connection, table)
            done = sum(table.step == TableStep.DONE for table in tables)
            if not is_cancelled:
                jobs.update(connection, erasure.id, progress=done / (len(tables) + 1))
        erasure = replace(erasure, tables=tables)
        if any(table.job_id for table in tables):
            return erasure
        return store.update(connection, erasure, erased_at=now_ms())

    def _followed(
        self, connection: Connection, erasure: Erasure, table: ErasureTable, is_cancelled: bool
    ) -> ErasureTable:
        if table.job_id is None:
            return table
        job = jobs.find(connection, erasure.tenant_id, table.job_id)
        if job and is_cancelled:
            job = cancel_job(connection, job, self._core.resources.job_kinds) or job
        if job and job.state in UNFINISHED:
            return table
        table = replace(table, job_id=None)
        try:
            if job is None:
                raise NotFoundError("The table's job has expired.")
            return _after_success(erasure, table, ERASE_TABLE.result_of(job))
        except LakewardError as error:
            if isinstance(error, CommitFailedError) and table.rounds < _MOST_ROUNDS:
                return table
            step = TableStep.REFUSED if table.step == TableStep.CHECK else TableStep.FAILED
            return replace(table, step=step, error=error.to_record())

    def _delete_traces(self, erasure: Erasure, erased_at: int) -> bool:
        """False while a job from before is under way."""
        touched = [
            table.entry_id for table in erasure.tables if table.step in (TableStep.DONE, TableStep.FAILED)
        ]
        if erasure.dry_run or not touched:
            return True
        resources = self._core.resources
        if job_traces.any_unfinished(resources, erasure.tenant_id, asked_by=erased_at):
            return False
        if job_traces.readers_of(resources, erasure.tenant_id, touched, asked_by=erased_at):
            return False
        job_traces.delete_traces(self._core, erasure.tenant_id, asked_by=erased_at)
        return True

    def _sweep(self, scope: Scope, erasure: Erasure, now: int) -> None:
        for table in (table for table in erasure.tables if table.report.get("files_waiting")):
            sweep = Sweep(self._core, scope, table.entry_id)
            try:
                swept = sweep.delete(sweep.plan(set(), written_by=erasure.erased_at or 0, now=now))
            except NoSuchTableError:
                # As the receipt says, a dropped table is out of reach.
                continue
            report = table.report.copy()
            report["files_deleted"] += len(swept.doomed)
            report["files_waiting"] = len(swept.waiting)
            with self._database.write() as connection:
                store.save_table(connection, replace(table, report=report))
        with self._database.write() as connection:
            current = store.find(connection, erasure.tenant_id, erasure.id, lock=True)
            if current and current.state == ErasureState.WAITING:
                _record_end(connection, scope, current, ErasureState.COMPLETE)


def _queued(connection: Connection, request: Job, table: ErasureTable) -> ErasureTable:
    job = Job(
        new_id(),
        request.tenant_id,
        table.entry_id,
        ERASE_TABLE.name,
        ERASE_TABLE.lane,
        request.owner,
        request.actor,
        now_ms(),
        actor_spans_tenants=request.actor_spans_tenants,
    )
    enqueue(connection, job, TableErasureParameters(erasure_id=table.erasure_id, place=table.place))
    if table.rounds > 1:
        jobs.update(connection, job.id, due_at=now_ms() + _PAUSE_MS)
    return replace(table, job_id=job.id, rounds=table.rounds + 1)


def _after_success(erasure: Erasure, table: ErasureTable, result: TableErasureResult) -> ErasureTable:
    report = cast(
        TableFigures, {key: value for key, value in result.items() if key in TableFigures.__annotations__}
    )
    if erasure.dry_run:
        return replace(table, step=TableStep.DONE, report=report)
    if table.step == TableStep.CHECK:
        if report["refs"]:
            raise refs_refusal(table.name, report["refs"])
        return replace(table, step=TableStep.ERASE, rounds=0)
    report["rows_erased"] = report.get("rows_erased", 0) + table.report.get("rows_erased", 0)
    table = replace(table, report=report)
    if result.get("finished"):
        return replace(table, step=TableStep.DONE)
    if table.rounds < _MOST_ROUNDS:
        return table
    return replace(table, step=TableStep.FAILED, error=ConflictError(_UNSETTLED).to_record())


def _finish(connection: Connection, scope: Scope, erasure_id: str) -> None:
    erasure = store.find(connection, scope.tenant.id, erasure_id, lock=True)
    if erasure is None or erasure.state != ErasureState.RUNNING:
        return
    beyond = out_of_reach(connection, scope, [table.entry_id for table in erasure.tables])
    erasure = store.update(connection, erasure, out_of_reach=beyond)
    is_done = all(table.step == TableStep.DONE for table in erasure.tables)
    request = jobs.find(connection, erasure.tenant_id, erasure.id, lock=True)
    if request and request.state == JobState.QUEUED:
        note_failure(
            connection, jobs.update(connection, request.id, finished_at=now_ms(), **_ending(erasure, is_done))
        )
    if erasure.dry_run:
        store.delete(connection, erasure)
        return
    store.forget_values(connection, erasure)
    waits = any(table.report.get("files_waiting") for table in erasure.tables)
    state = ErasureState.WAITING if waits else ErasureState.COMPLETE
    _record_end(connection, scope, erasure, state if is_done else ErasureState.FAILED)


def _ending(erasure: Erasure, is_done: bool) -> dict[str, Any]:
    if is_done:
        preview = replace(erasure, state=ErasureState.COMPLETE, finished_at=now_ms())
        result = ErasureResult(preview=msgspec.to_builtins(preview)) if erasure.dry_run else ErasureResult()
        return {"state": JobState.SUCCEEDED, "progress": 1, "result": result}
    table = next(table for table in erasure.tables if table.error)
    error = dict(table.error or {})
    if table.step == TableStep.REFUSED:
        error["message"] = f"Nothing was erased. {error['message']}"
    else:
        error["message"] = f"{table.name} is not wholly erased. {error['message']}"
    return {"state": JobState.FAILED, "error": error}


def _record_end(connection: Connection, scope: Scope, erasure: Erasure, state: ErasureState) -> None:
    if state == ErasureState.WAITING:
        store.update(connection, erasure, state=state, due_at=(erasure.erased_at or 0) + DAY_MS + 1)
    else:
        store.update(connection, erasure, state=state, due_at=None, finished_at=now_ms())
    tenant = scope.tenant
    details = {
        "id": erasure.id,
        "state": state,
        "tables": [str(table.name) for table in erasure.tables],
        "rows_erased": sum(table.report.get("rows_erased", 0) for table in erasure.tables),
    }
    audit.append(connection, scope.caller, tenant.id, "tenant.erase", tenant.name, **details)
