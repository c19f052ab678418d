"""How a source stands, for the operator and as metrics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from catalog_store.capture.routing import queues
from catalog_store.capture.sources.postgres.inspection import Checks
from catalog_store.capture.sources.postgres.model.progress import (
    OUTAGE_MS,
    CopiesByTable,
    Copy,
    CopyState,
    Source,
)
from catalog_store.capture.sources.postgres.model.tables import Mirroring, Problem, SourceTable, TableState
from catalog_store.capture.sources.postgres.store import backlogs, copies, sources, stages, tables
from catalog_store.db.database import Database
from catalog_store.hooks import Gauge
from catalog_store.model.clock import now_ms
from catalog_store.model.records import PageRequest

_NO_READER = "No worker reads the source: start `lakeward serve` or `lakeward worker`."


@dataclass(frozen=True, slots=True)
class TableReport:
    name: str
    state: str
    # The columns that are excluded or generated.
    columns_left_out: Sequence[str]
    problems: Sequence[Problem]
    progress: float | None = None
    rows_copied: int | None = None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class SourceReport:
    source: Source
    state: str
    error: str | None = None
    lag_seconds: float | None = None
    unrouted_rows: int = 0
    dead_letters: int = 0
    tables: Sequence[TableReport] = ()
    warnings: Sequence[Problem] = ()
    would_change: Sequence[str] | None = None


def report_on(connection: Connection, source: Source) -> SourceReport:
    now = now_ms()
    # In this order, since a table goes from its copy to its tenants' reloads.
    pending = CopiesByTable(copies.list_all(connection, source.id))
    loading = stages.loading_tables(connection, source.id)
    counts = tables.rows_copied(connection, source.id)
    reports = [
        _on_table(table, pending.of(table.id), table.id in loading, counts.get(table.id))
        for table in sorted(
            tables.list_all(connection, source.id).values(), key=lambda table: str(table.relation)
        )
    ]
    if source.has_failed(now):
        state = "failed"
    elif source.definition.paused:
        state = "paused"
    else:
        state = (
            "copying"
            if source.position is None or any(one.state == "copying" for one in reports)
            else "streaming"
        )
    has_no_reader = now - max(source.lease_until, source.created_at) > OUTAGE_MS
    error = source.error or (
        _NO_READER if has_no_reader else next(filter(None, (one.error for one in reports)), None)
    )
    unrouted, _ = queues.totals(connection, source.id)
    letters = backlogs.count_dead_letters(connection, source.id)
    return SourceReport(source, state, error, _lag_seconds(source, now), unrouted, letters, reports)


def report_on_checks(source: Source, checks: Checks) -> SourceReport:
    """Return how a source would start."""
    return with_checks(SourceReport(source, "paused" if source.definition.paused else "copying"), checks)


def with_checks(report: SourceReport, checks: Checks) -> SourceReport:
    """Return a report with its tables as they will be once the reader has followed a change."""
    running = {table.name: table for table in report.tables if table.state in ("copying", "streaming")}
    planned = []
    for finding in sorted(checks.findings, key=lambda one: str(one.mirroring.relation)):
        is_mirrored = finding.state == TableState.MIRRORED
        table = _plain_report(
            finding.mirroring, "copying" if is_mirrored else finding.state, finding.problems
        )
        old = running.get(table.name)
        goes_on = old is not None and is_mirrored and old.columns_left_out == table.columns_left_out
        planned.append(old if old and goes_on else table)
    return replace(report, tables=planned, warnings=checks.warnings)


def _plain_report(
    mirroring: Mirroring, state: str, problems: Sequence[Problem], **progress: object
) -> TableReport:
    left_out = [one.name for one in mirroring.relation.attributes if one.number not in mirroring.columns]
    return TableReport(str(mirroring.relation), state, left_out, problems, **progress)  # type: ignore[arg-type]


def _on_table(table: SourceTable, pending: Sequence[Copy], is_loading: bool, rows: int | None) -> TableReport:
    problems = table.record.problems
    if table.state != TableState.MIRRORED:
        error = str(problems[0]) if table.state == TableState.FAILED else None
        return _plain_report(table.mirroring, table.state, problems, error=error)
    state = "copying" if pending or is_loading else "streaming"
    if unfinished := [copy for copy in pending if copy.state != CopyState.COPIED]:
        copy = unfinished[0]
        error = copy.error and f"{table.relation} could not be copied, and will be tried again. {copy.error}"
        return _plain_report(
            table.mirroring, state, problems, progress=copy.progress, rows_copied=copy.rows, error=error
        )
    return _plain_report(table.mirroring, state, problems, progress=1, rows_copied=rows)


def _lag_seconds(source: Source, now: int) -> float:
    return max(0, now - (source.caught_up_at or source.created_at)) / 1000


def gauges(database: Database) -> Iterator[Gauge]:
    now = now_ms()
    with database.read() as connection:
        listed = sources.list_all(connection, PageRequest()).items
        unrouted = [queues.totals(connection, source.id)[0] for source in listed]
        failed = [tables.count_failed(connection, source.id) for source in listed]
    for source, rows, failed_tables in zip(listed, unrouted, failed, strict=True):
        for name, description, value in (
            ("lag_bytes", "The WAL that is written and not yet read.", source.lag_bytes or 0),
            ("lag_seconds", "How long ago all that was committed had been read.", _lag_seconds(source, now)),
            (
                "retained_bytes",
                "The WAL that the slot keeps on the source's disk.",
                source.retained_bytes or 0,
            ),
            ("failed", "1 if the source has failed.", source.has_failed(now)),
            ("failed_tables", "Tables that cannot be mirrored until a problem is mended.", failed_tables),
            ("unrouted_rows", "Changes that wait for their tenants.", rows),
        ):
            yield Gauge(f"lakeward_source_{name}", description, value, labels={"source": source.name})
