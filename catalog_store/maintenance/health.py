"""Looks a table over, from its metadata, a listing of its folder and the footers of doubtful files."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from catalog_store.catalog.formats.maintenance import TableMaintenance
from catalog_store.formats.base import LiveFile
from catalog_store.maintenance.job_kinds import CHECKPOINT, COMPACT, VACUUM
from catalog_store.maintenance.model.compaction import SMALL, total_size, worth_packing_unasked
from catalog_store.maintenance.model.health import REPAIR, Advice, TableHealth
from catalog_store.maintenance.model.policy import Policy
from catalog_store.maintenance.scheduler import LastRun
from catalog_store.model.clock import HOUR_MS
from catalog_store.model.errors import DamagedTableError
from catalog_store.model.filters import EVERYTHING

_PATHS_SHOWN = 100
# History that is kept on purpose is no fault, until every load of the table pays for it.
_MANY_SNAPSHOTS = 100
_REPAIR = "Put the files back from a backup, or roll back to a snapshot that does not name them."


def examine(
    maintenance: TableMaintenance, policy: Policy, runs: Mapping[str, LastRun], now: int
) -> TableHealth:
    table = maintenance.table
    target = policy.compaction.target_file_size_bytes
    cutoff = now - int(policy.vacuum.retention_hours * HOUR_MS)
    health = TableHealth(
        snapshot_id=maintenance.head,
        snapshots=len(table.snapshots()),
        expirable_snapshots=len(maintenance.expiry(cutoff, now).snapshots) if table.owns_its_files else 0,
        target_file_size_bytes=target,
        advice=(),
        automatic_jobs=[run.job for run in runs.values() if run.job],
    )
    try:
        missing = set(maintenance.files_of([] if maintenance.head is None else [maintenance.head], set()))
        files = maintenance.live_files()
    except DamagedTableError as damage:
        return replace(health, advice=[Advice(REPAIR, f"{damage.message} {_REPAIR}")])
    missing.difference_update(file.location for file in maintenance.stored_files())
    health = replace(
        health,
        data_files=len(files),
        small_files=sum(file.size < SMALL * target for file in files),
        delete_files=maintenance.count_delete_files(),
        size_bytes=total_size(files),
        manifests=maintenance.count_manifests(),
        missing_files=len(missing),
        missing_paths=sorted(map(str, missing))[:_PATHS_SHOWN],
    )
    if missing:
        return replace(
            health, advice=[Advice(REPAIR, f"{len(missing):,} of the table's files are gone. {_REPAIR}")]
        )
    health = replace(health, wrong_bounds_files=len(table.wrong_bounds(maintenance.head, EVERYTHING)))
    commits = table.tabular.version - runs[CHECKPOINT.name].version
    return replace(
        health, advice=list(_advice(health, files, policy, maintenance.checkpoint_reason(commits)))
    )


def _advice(
    health: TableHealth, files: list[LiveFile], policy: Policy, checkpoint_reason: str | None
) -> Iterator[Advice]:
    compaction = policy.compaction
    vacuum = policy.vacuum
    if health.wrong_bounds_files:
        reason = (
            f"{health.wrong_bounds_files:,} of the {len(files):,} data files are recorded with bounds that "
            "may leave out some of their values, so other engines can miss or wrongly delete rows."
        )
        yield Advice(COMPACT.name, reason)
    if groups := worth_packing_unasked(files, compaction.target_file_size_bytes, compaction.min_files):
        count = sum(map(len, groups))
        reason = f"{count:,} of the {len(files):,} data files are small or have deleted rows."
        yield Advice(COMPACT.name, reason, compaction.enabled)
    if health.expirable_snapshots >= _MANY_SNAPSHOTS:
        reason = f"{health.expirable_snapshots:,} snapshots are older than {vacuum.retention_hours:g} hours."
        yield Advice(VACUUM.name, reason, bool(vacuum.enabled))
    if checkpoint_reason:
        yield Advice(CHECKPOINT.name, checkpoint_reason, policy.checkpoint.enabled)
