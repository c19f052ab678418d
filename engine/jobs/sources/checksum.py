"""Takes the checksums of a source's tables, by route, from one snapshot."""

from collections import defaultdict

import psycopg

from catalog_store.capture.rows.checksums import Checksums
from catalog_store.capture.sources.postgres.copied_rows import RangeReader
from catalog_store.capture.sources.postgres.database.connection import described
from catalog_store.capture.sources.postgres.database.scanning import TableScan
from catalog_store.capture.sources.postgres.job_kinds import ChecksumParameters, ScanResult
from catalog_store.model.errors import ConflictError
from engine.context import JobContext
from engine.jobs.sources.ranges import read_ranges


def run(context: JobContext, parameters: ChecksumParameters) -> ScanResult:
    try:
        return {"rows": _scan(context, parameters)}
    except psycopg.Error as error:
        raise ConflictError(described(error)) from None


def _scan(context: JobContext, parameters: ChecksumParameters) -> int:
    sources = context.catalog.sources
    source, tables = sources.copying.read_source(parameters["source_id"], parameters["table_ids"])
    rows = 0
    for done, table in enumerate(tables):
        scan = TableScan(sources.url_of(source), source.id, parameters["snapshot"], table.mirroring)
        columns = table.shape(source.name, source.definition).columns
        reader = RangeReader(scan, columns, source.definition.naming, table.route)
        totals = defaultdict[str, Checksums](Checksums)
        for found, share in read_ranges(context, scan, reader.checksum):
            for route, checksums in found.items():
                totals[route].add(checksums)
            context.report_progress((done + share) / len(tables))
        sources.copying.save_source_checksums(context.claim.job.id, table.id, totals)
        rows += sum(checksums.rows for checksums in totals.values())
    return rows
