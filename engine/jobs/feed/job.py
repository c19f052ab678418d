"""Works out the changes of some commits, and leaves them in the warehouse for the API to page through."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import pyarrow.parquet as pq

from catalog_store.feed.job_kinds import ChangesParameters, ChangesPart, ChangesResult
from catalog_store.feed.model.changes import Operation, Step, stored_columns
from catalog_store.formats.base import Table
from catalog_store.formats.iceberg.scratch import ScratchFile
from catalog_store.model.errors import NoSuchSnapshotError, OffsetExpiredError
from catalog_store.model.limits import MIB
from catalog_store.model.tables import TableVersion
from engine.context import JobContext
from engine.formats import commit_reader_of, in_spark
from engine.formats.commit_rows import CommitRows
from engine.jobs.feed.compare import changes_of
from engine.result_files import as_transport, save_rows

_COLLECTED_ROWS = 20_000
# A page decodes its file from the start, so files are small.
_FILE_BYTES = 2 * MIB


def run(context: JobContext, parameters: ChangesParameters) -> ChangesResult:
    context.time_limit = context.catalog.settings.query_timeout_seconds
    steps = [Step(**step) for step in parameters["steps"]]
    try:
        job = _Job(context, context.open_table())
        alike = groupby(steps, lambda step: (step.before_schema_id, step.schema_id, step.initial))
        return {"parts": [job.save(list(group)) for _, group in alike]}
    except NoSuchSnapshotError as error:
        raise OffsetExpiredError(f"The history expired while the request waited. {error.message}") from None


class _Job:
    def __init__(self, context: JobContext, table: Table) -> None:
        self._context = context
        self._table = table
        self._source = in_spark(context, table)
        self._read_commit = commit_reader_of(context, table)

    def save(self, steps: Sequence[Step]) -> ChangesPart:
        """Steps that have the same schemas go through Spark together, and share their files."""
        before, after = map(self._table.schema, (steps[0].before_schema_id, steps[0].schema_id))
        commits = {number: self._commit_rows(step) for number, step in enumerate(steps)}
        files: list[ScratchFile] = []
        if any(commit_rows.removed or commit_rows.added for commit_rows in commits.values()):
            columns = stored_columns(before, after)
            frame = as_transport(changes_of(commits, before, after, initial=steps[0].initial), columns)
            bounds = [commit_rows.most_rows for commit_rows in commits.values()]
            few = None not in bounds and sum(filter(None, bounds)) <= _COLLECTED_ROWS
            files = save_rows(self._context, frame, columns, few=few, file_bytes=_FILE_BYTES)
        counts = self._count(files)
        return {
            "files": [(str(file.location), file.rows) for file in files],
            "steps": [(step.key, [counts[n, op] for op in Operation]) for n, step in enumerate(steps)],
        }

    def _commit_rows(self, step: Step) -> CommitRows:
        made = TableVersion(step.snapshot_id, self._table.schema(step.schema_id))
        if not (step.initial or step.migrates):
            return self._read_commit(made, step.parent_id)
        versions = [made]
        if step.migrates:
            versions.append(TableVersion(step.parent_id, self._table.schema(step.before_schema_id)))
        added, *removed = map(self._source.read, versions)
        counts = [self._table.row_count(version.snapshot_id) for version in versions]
        return CommitRows(removed, [added], None if None in counts else sum(filter(None, counts)))

    def _count(self, files: Sequence[ScratchFile]) -> Counter[tuple[int, int]]:
        """By step and operation, so that the API can find any change, and filter, without reading others."""
        warehouse = self._context.catalog.resources.warehouse
        tenant = self._context.claim.scope.tenant
        counts: Counter[tuple[int, int]] = Counter()
        for file in files:
            with warehouse.store(tenant, file.location).open(file.location) as stream:
                labels = pq.ParquetFile(stream).read(["c0", "c1"], use_threads=False)
            for row in labels.group_by(["c0", "c1"]).aggregate([([], "count_all")]).to_pylist():
                counts[row["c0"], row["c1"]] += row["count_all"]
        return counts
