"""Rewrites a table's files into fewer, or into an order that lets queries skip them. Its rows stay the same."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

from pyspark.sql import DataFrame

from catalog_store.formats.base import NeedsSparkError, Table
from catalog_store.jobs.kinds import CommitResult
from catalog_store.maintenance.job_kinds import CompactionParameters, CompactionResult
from catalog_store.maintenance.model import compaction
from catalog_store.maintenance.model.compaction import CompactionBatch, Group, total_size
from catalog_store.maintenance.model.policy import BIN_PACKING
from catalog_store.model.errors import DamagedTableError, VerificationFailedError
from catalog_store.model.filter_parser import parse_filter
from catalog_store.model.paths import resolve_path
from engine.context import JobContext
from engine.formats import in_arrow, rewriter_of
from engine.formats.rewriter import Rewriter, WrittenFile
from engine.jobs.maintenance import skipping
from engine.jobs.maintenance.arrange import Arrangement
from engine.jobs.maintenance.fingerprints import row_hash


def run(context: JobContext, request: CompactionParameters) -> CompactionResult | CommitResult:
    started = time.monotonic()
    tables: list[Table] = []

    def change(table: Table) -> None:
        tables.append(table)
        with rewriter_of(context, table) as rewriter:
            _compact(rewriter, request)

    committed = context.write(change)
    if not tables:
        return committed
    table = context.open_table()
    figures: CompactionResult = {"rows": table.row_count(table.branch_head(None))}
    if request["strategy"] != BIN_PACKING and "budget_bytes" not in request:
        figures |= _skip_rates(context, request, tables[-1], table)
    figures["duration_ms"] = round(1000 * (time.monotonic() - started))
    return cast(CompactionResult, {**committed, **figures})


def _compact(rewriter: Rewriter, request: CompactionParameters) -> None:
    context = rewriter.context
    table = rewriter.table
    target = request["target_file_size_bytes"]
    order = compaction.bind_clustering(request["strategy"], request["columns"], table.definition())
    arrangement = Arrangement(rewriter, request["strategy"], order, target)
    largest_first = request.get("order") != "smallest-first"
    batches = list(compaction.batches(_choose(rewriter, request), target, largest_first=largest_first))
    if "budget_bytes" in request and request["strategy"] == BIN_PACKING:
        with suppress(NeedsSparkError):
            _pack_in_arrow(rewriter, request, batches)
            return
    context.ensure_not_shared()
    work = sum(batch.size for batch in batches) * (2 if request.get("verify") else 1)
    done = 0
    for batch in batches:
        # With one batch, Spark's own count of tasks says more.
        context.progress = max(0.01, done / (1 + work)) if batches[1:] else 0
        if request["strategy"] != BIN_PACKING:
            rewriter.ensure_reorderable(batch.files, request["strategy"])
        _rewrite(arrangement, batch)
        done += batch.size
    _note_result(rewriter, request, rewriter.written)
    if rewriter.replaced:
        rewriter.commit(changes_rows=False, check=_ensure_same_rows if request.get("verify") else None)


def _pack_in_arrow(
    rewriter: Rewriter, request: CompactionParameters, batches: Sequence[CompactionBatch]
) -> None:
    """Do the scheduler's compaction of a small table, whose partitions each come out as one file."""
    files = [file for batch in batches for file in batch.files]
    if total_size(files) > request["target_file_size_bytes"]:
        raise NeedsSparkError("The rows may take more than one file.")

    def before_commit(written: Sequence[WrittenFile]) -> None:
        rewriter.replaced = files
        _note_result(rewriter, request, written)

    if files:
        in_arrow(rewriter.context, rewriter.table).compact(files, before_commit)
    else:
        before_commit(())


def _note_result(rewriter: Rewriter, request: CompactionParameters, written: Sequence[WrittenFile]) -> None:
    everything = rewriter.files
    replaced = rewriter.replaced
    rewriter.context.note_result(
        files_before=len(everything),
        files_after=len(everything) - len(replaced) + len(written),
        bytes_before=total_size(everything),
        bytes_after=total_size(everything) - total_size(replaced) + sum(file.size for file in written),
        files_rewritten=len(replaced),
        files_written=len(written),
        rows_rewritten=sum(file.rows for file in written),
        delete_files_removed=rewriter.count_idle_deletes() if replaced else 0,
        verified=bool(request.get("verify")),
    )


def _choose(rewriter: Rewriter, request: CompactionParameters) -> list[Group]:
    row_filter = parse_filter(request.get("filter"), rewriter.table.schema().columns)
    files = rewriter.files if request.get("filter") is None else rewriter.maintenance.live_files(row_filter)
    limits = request["target_file_size_bytes"], request["min_files"]
    # Only the scheduler gives a budget.
    if budget := request.get("budget_bytes"):
        return compaction.within_budget(compaction.worth_packing_unasked(files, *limits), budget)
    if request["strategy"] == BIN_PACKING:
        to_mend = rewriter.table.wrong_bounds(rewriter.maintenance.head, row_filter)
        return compaction.worth_packing(files, *limits, to_mend)
    return compaction.by_partition(files)


def _rewrite(arrangement: Arrangement, batch: CompactionBatch) -> None:
    count = arrangement.rewriter.replace(batch.files, arrangement.rows_of(batch), arrangement.target_bytes)
    recorded = [file.rows for file in batch.files if file.rows is not None and not file.delete_files]
    if len(recorded) == len(batch.files) and sum(recorded) != count:
        raise DamagedTableError(
            f"Files that are recorded with {sum(recorded):,} rows gave {count:,}. Nothing was changed."
        )


def _ensure_same_rows(before: DataFrame, after: DataFrame) -> None:
    old = _fingerprint(before)
    new = _fingerprint(after)
    if old != new:
        raise VerificationFailedError(
            f"There are {old[0]:,} rows with the checksum {old[1]}, and compacted there would be "
            f"{new[0]:,} with {new[1]}. Nothing was changed."
        )


def _fingerprint(rows: DataFrame) -> tuple[Any, ...]:
    checksum = f"sum(CAST({row_hash(rows.columns)} AS DECIMAL(38, 0)))"
    return tuple(rows.selectExpr("count(*)", checksum).collect()[0])


def _skip_rates(
    context: JobContext, request: CompactionParameters, before: Table, after: Table
) -> CompactionResult:
    columns = before.schema().columns
    order = compaction.bind_clustering(request["strategy"], request["columns"], before.definition())
    names = list(dict.fromkeys(field.source.column for field in order))
    files = context.catalog.formats.maintenance_of(context.claim.scope, before).live_files()
    if not files or after.schema() != before.schema():
        return {}
    paths = [resolve_path(columns, name, field="columns") for name in names]
    probes = skipping.probes(context, after, paths, sum(file.rows or 0 for file in files))
    rates = {
        name: {"before": skipping.skip_rate(before, some), "after": skipping.skip_rate(after, some)}
        for name, some in zip(names, probes, strict=True)
    }
    return {"skip_rate": rates}
