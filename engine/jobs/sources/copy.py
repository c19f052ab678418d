"""Copies a source's tables from one snapshot. Each tenant's own job then loads its rows."""

import tempfile
from dataclasses import replace

import psycopg
import structlog

from catalog_store.capture.routing.model import can_have_tenant
from catalog_store.capture.sources.postgres.copied_rows import RangeReader
from catalog_store.capture.sources.postgres.copying import CopyRun, SupersededError
from catalog_store.capture.sources.postgres.database.connection import described
from catalog_store.capture.sources.postgres.database.scanning import TableScan
from catalog_store.capture.sources.postgres.job_kinds import CopyParameters, ScanResult
from catalog_store.capture.sources.postgres.model import values
from catalog_store.model.errors import JobCancelledError, LakewardError
from catalog_store.model.limits import MIB
from engine.context import JobContext
from engine.jobs.sources.ranges import read_ranges
from engine.jobs.sources.staging import Stage

log = structlog.get_logger()


def run(context: JobContext, parameters: CopyParameters) -> ScanResult:
    copying = context.catalog.sources.copying
    source, _ = copying.read_source(parameters["source_id"])
    copy_ids = parameters["copy_ids"]
    rows = 0
    for done, copy_id in enumerate(copy_ids):
        try:
            copy = copying.open(context.claim.lease, source, copy_id)
            rows += _copy_table(context, copy, parameters, done)
        except SupersededError:
            continue
        except JobCancelledError:
            raise
        except Exception as error:
            # One table's failure stops no other.
            reason = _reason(error)
            log.warning("table not copied", source=source.name, reason=reason, exc_info=reason is None)
            copying.give_back(
                context.claim.lease, source, copy_id, reason or "The worker's log has the cause."
            )
    return {"rows": rows}


def _reason(error: Exception) -> str | None:
    if isinstance(error, psycopg.Error):
        return described(error)
    return error.message if isinstance(error, LakewardError) else None


def _copy_table(context: JobContext, copy: CopyRun, parameters: CopyParameters, done: int) -> int:
    copying = context.catalog.sources.copying
    scan = _scan_of(context, copy, parameters["snapshot"])
    copy = _with_fitting_decimals(context, copy, scan)
    reader = RangeReader(
        scan, copy.shape.columns, copy.source.definition.naming, copy.table.route, copy.copy.routes
    )
    with tempfile.TemporaryFile(prefix="lakeward-copy-") as spool:
        stage = Stage(context, copy, parameters["sequence"], spool)
        for copied, share in read_ranges(context, scan, reader.copy):
            stage.add(copied)
            copying.note_progress(copy, stage.rows, share)
            context.report_progress((done + share) / len(parameters["copy_ids"]))
        copying.deliver(copy, stage.finish(), parameters["lsn"], stage.rows)
    return stage.rows


def _scan_of(context: JobContext, copy: CopyRun, snapshot: str) -> TableScan:
    source = copy.source
    scan = TableScan(context.catalog.sources.url_of(source), source.id, snapshot, copy.table.mirroring)
    routes = copy.copy.routes
    if routes is None or copy.table.route is not None or not all(map(can_have_tenant, routes)):
        return scan
    return replace(scan, values=sorted(map(source.definition.naming.value_of, routes)))


def _with_fitting_decimals(context: JobContext, copy: CopyRun, scan: TableScan) -> CopyRun:
    table = copy.table
    undecided = [
        attribute
        for attribute in table.mirroring.attributes()
        if values.is_open_numeric(attribute.base) and table.scale_of(attribute) is not None
    ]
    digits = scan.digits(undecided, context.catalog.settings.source_range_mb * MIB)
    scales = {one.number: values.scale_for(*digits[one.number], table.scale_of(one)) for one in undecided}
    if all(scales[one.number] == table.scale_of(one) for one in undecided):
        return copy
    return context.catalog.sources.copying.widen(copy, scales)
