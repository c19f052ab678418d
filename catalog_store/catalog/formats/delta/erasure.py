"""Takes files out of a Delta table's history."""

from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from catalog_store.catalog import audit
from catalog_store.catalog.formats.delta.commits import DeltaCommits
from catalog_store.catalog.formats.delta.maintenance import DeltaMaintenance
from catalog_store.catalog.formats.erasure import HistoryCut, HistoryEraser
from catalog_store.formats.base import RowFile
from catalog_store.formats.delta import properties, redaction
from catalog_store.formats.delta.actions import Actions, FileKey, LoggedFile, file_key, locate
from catalog_store.formats.delta.as_iceberg.metadata import folder_of
from catalog_store.formats.delta.log import LogListing
from catalog_store.formats.delta.redaction import LogRedaction
from catalog_store.formats.delta.schemas import Json
from catalog_store.jobs import job_steps
from catalog_store.model.clock import now_ms
from catalog_store.model.errors import InvalidInputError


@dataclass(frozen=True, slots=True)
class _Step:
    """How a version's files follow from those of the version before."""

    version: int
    added: Collection[LoggedFile]
    # None if the version before is not known, and `added` are therefore all.
    removed: Collection[FileKey] | None
    changes: Sequence[LoggedFile]


class DeltaEraser(HistoryEraser):
    def __init__(self, commits: DeltaCommits, maintenance: DeltaMaintenance) -> None:
        self._commits = commits
        self._maintenance = maintenance
        self._table = maintenance.delta
        self._log = maintenance.delta.log

    def ensure_erasable(self) -> None:
        table = self._maintenance.table
        if properties.is_on(table.definition().properties, properties.APPEND_ONLY):
            raise InvalidInputError(
                f"{table.tabular.name} takes only appends, since {properties.APPEND_ONLY} is true.",
                field="tables",
            )

    def row_files(self) -> list[RowFile]:
        found: dict[str, RowFile] = {}
        for step in self._steps:
            for file in (*step.added, *step.changes):
                path = self._path_of(file)
                found.setdefault(path, RowFile(path, step.version, True, file))
        return list(found.values())

    def snapshots_naming(self, paths: Set[str]) -> set[int]:
        """Change data does not count, since a version can be read without it."""
        naming = set()
        held = set[FileKey]()
        for step in self._steps:
            held = set() if step.removed is None else held.difference(step.removed)
            held.update(file.key for file in step.added if self._path_of(file) in paths)
            if held:
                naming.add(step.version)
        if naming:
            naming |= self._oldest_versions(self._log.listing()) & self._table.history.sizes.keys()
        return naming

    def files_to_rewrite(self, paths: Set[str]) -> set[str]:
        return {file.path for file in self._maintenance.live_files() if file.path in paths}

    def snapshots_lost(self, cut: HistoryCut) -> Set[int]:
        """The oldest goes with any rewrite of the log, even where no version names the files."""
        listing = self._log.listing(0, self._table.version)
        oldest = (self._oldest_versions(listing) & self._table.history.sizes.keys()) - cut.snapshots
        if not oldest:
            return cut.snapshots
        edit = LogRedaction(self._log, self._kept_actions(cut), cut.quoted)
        return cut.snapshots | oldest if any(map(edit.entry, sorted(listing.entries))) else cut.snapshots

    def cut(self, cut: HistoryCut) -> None:
        table = self._table
        listing = self._log.listing(0, table.version)
        edit = LogRedaction(self._log, self._kept_actions(cut), cut.quoted)
        entries = {
            version: content for version in sorted(listing.entries) if (content := edit.entry(version))
        }
        retired = self._oldest_versions(listing) if entries else set()
        # With a checkpoint after each gap, no version that stays is read from a log that is half rewritten.
        kept = table.history.sizes.keys() - cut.snapshots - retired
        starts = {version for version in kept if version and version - 1 not in kept}
        versions = sorted({table.version, *starts, *listing.checkpoints} - retired, reverse=True)
        stale = {version for version in versions if edit.state(self._log.state(version, listing))}
        if retired:
            stale.add(min(kept))
        cut.on_release(table.locations_of(edit.gone))
        self._forget(cut.snapshots | retired, entries.keys())
        # Its manifests are made again, of the versions that stay.
        self._log.files.store.delete_folder(folder_of(table))
        if not entries and not stale:
            return
        copies = redaction.copies_of_state(self._log, table.version)
        # Checksums and merged entries go before what they would contradict, and checkpoints' parts after.
        parts = [file for file in copies if not file.location.parts[-1].endswith((".crc", ".compacted.json"))]
        self._log.files.store.delete(file.location for file in copies if file not in parts)
        for version in versions:
            if parts or version in stale:
                state = self._log.state(version)
                self._log.replace_checkpoint(version, edit.state(state) or state, now_ms=now_ms())
        self._log.files.store.delete(file.location for file in parts)
        if entries:
            self._rewrite(entries, listing, retired)

    def _rewrite(self, entries: Mapping[int, bytes], listing: LogListing, retired: Set[int]) -> None:
        """Write the entries so that no engine answers a read by time with the wrong version.

        Engines date a version by its file, which a rewrite makes new. So all earlier entries are made new too, and
        Spark refuses a time before them. `deltalake` takes the oldest entry then, so that one is made unreadable.
        """
        store = self._log.files.store
        checkpoints = (parts for version in retired for parts in listing.checkpoints.get(version, ()))
        store.delete(file.location for parts in checkpoints for file in parts)
        earlier = [
            version for version in listing.entries if version < max(entries) and version not in entries
        ]
        # The changed ones go last, since only they bring a second attempt back here.
        for version in (*earlier, *entries):
            location = self._log.entry_location(version)
            content = entries.get(version) or self._log.files.read(str(location))
            store.write(location, redaction.emptied(content) if version in retired else content)

    def _oldest_versions(self, listing: LogListing) -> set[int]:
        """Return those up to the first entry's, unless that is the newest."""
        first = min(listing.entries, default=self._table.version)
        return {version for version in listing.versions if version <= first < self._table.version}

    def _forget(self, versions: Set[int], redacted: Set[int]) -> None:
        maintenance = self._maintenance
        scope = maintenance.scope
        tabular = self._table.tabular
        with maintenance.resources.database.write() as connection:
            job_steps.ensure_leased(connection, scope)
            audit.append(connection, scope.caller, scope.tenant.id, "table.erase", tabular.name)
        self._commits.forget(
            scope, tabular, lambda history: history.without(versions).without_notes(redacted)
        )

    def _kept_actions(self, cut: HistoryCut) -> Iterator[Json]:
        for step in self._steps:
            if step.version in cut.snapshots:
                continue
            is_after_cut = step.version - 1 in cut.snapshots
            files = self._table.data_files(step.version) if is_after_cut else step.added
            yield from (file.action for file in files)
            if not any(self._path_of(file) in cut.paths for file in step.changes):
                yield from (file.action for file in step.changes)

    @cached_property
    def _steps(self) -> list[_Step]:
        table = self._table
        known = table.history.sizes
        logged = sorted(known.keys() & self._log.listing().entries.keys())
        entries = dict(zip(logged, self._log.read_entries(logged), strict=True))
        steps = []
        for version in known:
            actions = entries.get(version, Actions())
            changes = [LoggedFile.of(dict(action)) for action in actions.changes]
            if version in entries and version - 1 in known:
                steps.append(_Step(version, actions.added, list(map(file_key, actions.removed)), changes))
            else:
                steps.append(_Step(version, table.data_files(version), None, changes))
        return steps

    def _path_of(self, file: LoggedFile) -> str:
        return str(locate(self._table.files, file.action["path"]))
