"""Erases the person from one table. Each step can be made again after a crash.

1. The current files that hold the rows are rewritten, as the job's commit.
2. The waiting events are edited, and the rows are remembered by their digests.
3. The snapshots that name such files are removed, with all that the metadata says of the files.
4. The files go.
"""

import time
from collections.abc import Iterable
from functools import partial

import tenacity

from catalog_store.catalog.formats.erasure import HistoryCut, HistoryEraser
from catalog_store.catalog.warehouse_mark import WarehouseMark
from catalog_store.erasure import job_traces
from catalog_store.erasure.captured import CapturedTable
from catalog_store.erasure.job_kinds import TableErasureParameters, TableErasureResult
from catalog_store.erasure.model import TableStep, refs_refusal
from catalog_store.erasure.sweep import Sweep
from catalog_store.formats.base import Table
from catalog_store.maintenance.model.compaction import batches, by_partition
from catalog_store.maintenance.model.policy import BIN_PACKING
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import CommitFailedError
from catalog_store.model.location import Location
from catalog_store.model.records import JobState
from catalog_store.model.tables import MAIN
from engine.context import JobContext
from engine.formats import rewriter_of
from engine.jobs.erasure.search import Search
from engine.jobs.maintenance.arrange import Arrangement

_CUT_ATTEMPTS = 10
_READERS_SECONDS = 30
_POLL_SECONDS = 0.1


def run(context: JobContext, _parameters: TableErasureParameters) -> TableErasureResult:
    return _TableErasure(context).run()


class _TableErasure:
    def __init__(self, context: JobContext) -> None:
        self._context = context
        self._catalog = catalog = context.catalog
        self._scope = context.claim.scope
        self._erasure, document, self._progress = catalog.erasures.task_of(context.claim)
        [self._request] = self._erasure.tables
        self._captured = CapturedTable(
            catalog.resources.database, catalog.debezium, self._scope, self._request.entry_id
        )
        self._search = Search(
            context, context.open_table(), document, self._captured, self._progress.findings
        )
        self._sweep = Sweep(catalog, self._scope, self._request.entry_id)

    def run(self) -> TableErasureResult:
        if self._request.step == TableStep.CHECK:
            return self._preview()
        if self._captured.awaits_copy():
            return {}
        WarehouseMark(self._catalog.resources).ensure_alone()
        self._context.write(self._rewrite)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(CommitFailedError),
            stop=tenacity.stop_after_attempt(_CUT_ATTEMPTS),
            reraise=True,
        )
        return self._delete_files() if retrying(self._cut_history) else {}

    def _look(self, table: Table) -> tuple[HistoryEraser, set[int], list[str]]:
        """Return the snapshots that hold the rows, and the branches and tags of those."""
        eraser = self._catalog.formats.eraser_of(self._scope, table)
        self._search.catch_up(table, eraser)
        holding = eraser.snapshots_naming(self._search.paths)
        refs = [ref.name for ref in table.refs() if ref.name != MAIN and ref.snapshot_id in holding]
        if refs and not self._erasure.force and self._request.step != TableStep.CHECK:
            raise refs_refusal(self._request.name, refs)
        return eraser, holding, refs

    def _preview(self) -> TableErasureResult:
        table = self._context.open_table()
        eraser, holding, refs = self._look(table)
        lost = eraser.snapshots_lost(self._cut_of(holding, refs))
        search = self._search
        return {
            "rows_erased": search.count_live(table)[0] if table.branch_head(None) in holding else 0,
            "rows_in_doubt": search.rows_in_doubt,
            "events_erased": search.events.count(search.lives),
            "snapshots_expired": len(lost),
            "snapshots_kept": len(table.snapshots()) - len(lost),
            "refs": refs,
        }

    def _rewrite(self, table: Table) -> None:
        eraser, holding, _ = self._look(table)
        self._context.note_result(rows_erased=0)
        self._note(())
        if table.branch_head(None) not in holding:
            return
        erased, quoted = self._search.count_live(table)
        paths = eraser.files_to_rewrite(self._search.paths)
        with rewriter_of(self._context, table) as rewriter:
            target = self._catalog.maintenance.policies.in_force(
                rewriter.maintenance
            ).compaction.target_file_size_bytes
            arrangement = Arrangement(rewriter, BIN_PACKING, table.definition().sort_by, target)
            for batch in batches(by_partition(file for file in rewriter.files if file.path in paths), target):
                rows = self._search.without_them(rewriter.read_with_places(batch.files, target))
                rewriter.replace(batch.files, arrangement.shuffled(rows, batch), target)
            self._context.note_result(rows_erased=erased)
            rewriter.commit(changes_rows=bool(erased or quoted))

    def _cut_history(self) -> bool:
        """False if another writer has brought the rows back, since a job commits only once."""
        table = self._context.open_table()
        # This reads the rewritten files too, and so shows that they do not hold the rows.
        eraser, holding, refs = self._look(table)
        if table.branch_head(None) in holding:
            return False
        search = self._search
        progress = self._progress
        progress.events = max(progress.events, search.events.count(search.lives))
        self._note(())
        self._captured.bury(search.erased())
        search.events.erase(search.lives)
        cut = self._cut_of(holding, refs)
        progress.snapshots |= eraser.snapshots_lost(cut)
        progress.refs.update(refs)
        eraser.cut(cut)
        return True

    def _cut_of(self, holding: set[int], refs: list[str]) -> HistoryCut:
        search = self._search
        return HistoryCut(search.paths, holding, refs, search.matcher.quoted_texts(), self._note)

    def _note(self, released: Iterable[Location]) -> None:
        self._progress.findings = self._search.findings()
        self._progress.rows_in_doubt = max(self._progress.rows_in_doubt, self._search.rows_in_doubt)
        self._progress.released.update(map(str, released))
        self._catalog.erasures.note_progress(self._context.claim, self._request, self._progress)

    def _delete_files(self) -> TableErasureResult:
        now = now_ms()
        self._wait_for_readers(now)
        progress = self._progress
        released = set(map(Location.parse, progress.released | self._search.paths))
        swept = self._sweep.delete(self._sweep.plan(released, written_by=now, now=now))
        if not self._search.paths.isdisjoint(map(str, self._sweep.needed)):
            return {}
        table = self._context.open_table()
        return {
            "finished": True,
            "rows_in_doubt": progress.rows_in_doubt,
            "events_erased": progress.events,
            "snapshots_expired": len(progress.snapshots),
            "snapshots_kept": len(table.snapshots()),
            "refs": sorted(progress.refs),
            "files_deleted": len(swept.doomed),
            "files_waiting": len(swept.waiting),
        }

    def _wait_for_readers(self, asked_by: int) -> None:
        """For a while, since the table's writes wait meanwhile. A query that outlasts this fails."""
        deadline = time.monotonic() + _READERS_SECONDS
        find = partial(
            job_traces.readers_of,
            self._catalog.resources,
            self._scope.tenant.id,
            [self._request.entry_id],
            asked_by=asked_by,
        )
        while time.monotonic() < deadline and any(job.state == JobState.RUNNING for job in find()):
            time.sleep(_POLL_SECONDS)
