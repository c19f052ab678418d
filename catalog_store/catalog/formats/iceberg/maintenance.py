"""Maintenance of an Iceberg table."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from catalog_store.catalog.changes import Edit
from catalog_store.catalog.commits import Commits
from catalog_store.catalog.documents import LoadedTable
from catalog_store.catalog.formats.maintenance import ICEBERG_METADATA_FILE, Expiry, TableMaintenance
from catalog_store.catalog.rest.service import IcebergCatalog
from catalog_store.formats.base import LiveFile
from catalog_store.formats.delta.actions import LOG_FOLDER
from catalog_store.formats.iceberg import live_files, metadata_log, reachable_files, retention
from catalog_store.formats.iceberg.commit.apply import update_table
from catalog_store.formats.iceberg.metadata import TableMetadata
from catalog_store.formats.iceberg.scan.manifests import Manifest
from catalog_store.formats.iceberg.scan.segments import SnapshotFiles
from catalog_store.formats.iceberg.shapes import Json
from catalog_store.formats.iceberg.table import IcebergTable
from catalog_store.jobs.private_tables import TARGET, job_table
from catalog_store.model.access import SYSTEM, Scope
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import CommitFailedError, DamagedTableError, InvalidInputError, NotFoundError
from catalog_store.model.filters import EVERYTHING, Filter
from catalog_store.model.limits import MIB
from catalog_store.model.location import Location
from catalog_store.model.records import Kind
from catalog_store.resources import Resources

# Iceberg's Java writers merge manifests by themselves at 100, so only other writers get this far.
_MANY_MANIFESTS = 150
_FULL_MANIFEST_BYTES = 4 * MIB
_MANY_COMMITS = 200


class IcebergMaintenance(TableMaintenance):
    file_size_property = "write.target-file-size-bytes"

    def __init__(
        self,
        resources: Resources,
        commits: Commits,
        catalog: IcebergCatalog,
        scope: Scope,
        table: IcebergTable,
    ) -> None:
        super().__init__(resources, scope, table)
        self.metadata = table.metadata
        self._commits = commits
        self._catalog = catalog

    @cached_property
    def snapshot(self) -> SnapshotFiles:
        return self.resources.planner.open(self.files, self.metadata, self.head)

    def live_files(self, matching: Filter = EVERYTHING) -> list[LiveFile]:
        return live_files.live_files(self.snapshot, self.metadata.document["default-spec-id"], matching)

    def count_delete_files(self) -> int:
        return sum(segment.count_files() for segment in self.snapshot.segments(deletes=True))

    def count_manifests(self) -> int:
        return sum(1 for _ in self.snapshot.manifests())

    def small_manifests(self) -> list[Manifest]:
        """Return those that a checkpoint merges, which are only the current spec's."""
        spec_id = self.metadata.document["default-spec-id"]
        return [
            m for m in self.snapshot.manifests() if m.spec_id == spec_id and m.length < _FULL_MANIFEST_BYTES
        ]

    def count_spare_manifests(self) -> int:
        """Count those beyond one small manifest for each kind of file."""
        small = self.small_manifests()
        return len(small) - len({manifest.holds_deletes for manifest in small})

    def checkpoint_reason(self, commits: int) -> str | None:
        if self.count_spare_manifests() >= _MANY_MANIFESTS:
            return f"A reader opens {self.count_manifests():,} manifests before it finds a row."
        tidy = metadata_log.deletes_after_commit(self.metadata.document)
        if commits >= _MANY_COMMITS and self.table.owns_its_files and not tidy:
            return f"{commits:,} commits have each left a metadata file."
        return None

    def expiry(self, cutoff_ms: int, now_ms: int) -> Expiry:
        return _expiry(self.metadata, cutoff_ms, now_ms)

    def can_expire(self, cutoff_ms: int, now_ms: int) -> bool:
        if retention.is_all_young(self.metadata, cutoff_ms=cutoff_ms):
            return False
        return super().can_expire(cutoff_ms, now_ms)

    def files_of(self, snapshot_ids: Iterable[int], seen: set[str]) -> Iterator[Location]:
        return reachable_files.named_files(self.files, self.metadata, snapshot_ids, seen)

    def other_files(self, snapshot_ids: Collection[int]) -> Iterator[Location]:
        document = self.metadata.document
        paths = [
            f"{document['location']}/metadata/version-hint.text",
            str(self.table.tabular.metadata_location),
        ]
        paths += [entry["metadata-file"] for entry in document["metadata-log"]]
        for entry in (*document["statistics"], *document["partition-statistics"]):
            # An entry goes with its snapshot, and one that has none stays.
            if entry["snapshot-id"] in snapshot_ids or entry["snapshot-id"] not in self.metadata.snapshots:
                paths.append(entry["statistics-path"])
        for path in paths:
            # A registered table's log may name files that are elsewhere.
            with suppress(DamagedTableError):
                yield self.files.locate(path)

    def other_files_released(self, expiry: Expiry) -> Iterator[Location]:
        return self.other_files(expiry.snapshots)

    def is_of_another_table(self, file: Location) -> bool:
        if file.parts[-2] == LOG_FOLDER:
            return True
        if not ICEBERG_METADATA_FILE.fullmatch(file.parts[-1]) or self._is_written_by_us(file):
            return False
        try:
            other = self._catalog.read_metadata_file(self.scope, str(file)).parsed
        except (InvalidInputError, NotFoundError):
            return False
        own = self.metadata.document
        updated = other.get("last-updated-ms")
        # A later version of this very table means that another catalog has carried on with it.
        is_later = isinstance(updated, int) and updated > own["last-updated-ms"]
        return is_later or other.get("table-uuid") != own["table-uuid"]

    def expire(self, expiry: Expiry) -> None:
        updates: list[Json] = [{"action": "remove-snapshot-ref", "ref-name": name} for name in expiry.refs]
        updates.append({"action": "remove-snapshots", "snapshot-ids": list(expiry.snapshots)})

        def transform(current: LoadedTable) -> Json:
            still = _expiry(current.document.metadata, expiry.cutoff_ms, expiry.now_ms)
            if not (set(expiry.snapshots) <= set(still.snapshots) and set(expiry.refs) <= set(still.refs)):
                raise CommitFailedError("The table's history changed during the vacuum. Try again.")
            return update_table(current.document.parsed, updates, now_ms=now_ms())

        self._commits.commit(self.scope, [Edit(job_table(TARGET), Kind.TABLE, transform)], "table.vacuum")

    def trim_metadata_files(self, keep: int | None, cutoff_ms: int) -> int:
        """Shorten the log of metadata files, then delete those from before it. No snapshot depends on one."""
        if not self.table.owns_its_files:
            return 0
        tabular = self.table.tabular
        latest = self
        if keep is not None and len(self.metadata.document["metadata-log"]) > keep:

            def transform(current: LoadedTable) -> Json:
                if current.tabular.id != tabular.id:
                    raise CommitFailedError("The table was renamed during the checkpoint.")
                # The commit itself adds the file that it replaces.
                log = current.document.parsed["metadata-log"]
                return {**current.document.parsed, "metadata-log": log[max(0, len(log) + 1 - keep) :]}

            edit = Edit(tabular.name, Kind.TABLE, transform)
            latest = self.at(self._commits.commit(self.scope_past_the_job, [edit], "table.checkpoint")[0])
        return latest._delete_unlogged_metadata_files(keep or 0)

    @property
    def scope_past_the_job(self) -> Scope:
        """For a commit besides the one that the job may make."""
        caller = self.scope.caller
        return Scope(replace(SYSTEM, name=caller.name, spans_tenants=caller.spans_tenants), self.scope.tenant)

    def at(self, stored: LoadedTable) -> "IcebergMaintenance":
        """Return the maintenance of the table as a commit has left it."""
        files = self.resources.warehouse.files(self.scope.tenant, stored.tabular)
        table = IcebergTable(stored.tabular, stored.document.metadata, files, self.resources.planner)
        return IcebergMaintenance(self.resources, self._commits, self._catalog, self.scope, table)

    def _delete_unlogged_metadata_files(self, keep: int) -> int:
        """Spare the last `keep` even where the log is shorter, as commits keep it to 100 by default."""
        current = self.files.locate(str(self.table.tabular.metadata_location))
        logged = set(self.other_files(()))
        # A commit that is under way has written a file with a higher number than the table's version.
        oldest = min(
            [
                self.table.tabular.version - keep,
                *(n for file in logged if (n := _version_of(file)) is not None),
            ]
        )
        unlogged = [
            file.location
            for file in self.files.store.list(current.parent)
            if (version := _version_of(file.location)) is not None and version < oldest
        ]
        if self.shares_a_folder() or any(map(self.is_of_another_table, unlogged)):
            return 0
        self.files.store.delete(unlogged)
        return len(unlogged)

    def _is_written_by_us(self, file: Location) -> bool:
        """A folder that is named after the table's id has never been another's."""
        return file.parent == self.scope.tenant.root / self.table.tabular.id / "metadata"


def _expiry(table: TableMetadata, cutoff_ms: int, now_ms: int) -> Expiry:
    snapshots = retention.expired_snapshots(table, cutoff_ms=cutoff_ms, now_ms=now_ms)
    return Expiry(cutoff_ms, now_ms, snapshots, retention.expired_refs(table, now_ms=now_ms))


def _version_of(file: Location) -> int | None:
    match = re.fullmatch(r"([0-9]{1,18})-.*\.metadata\.json", file.parts[-1])
    return int(match[1]) if match else None
