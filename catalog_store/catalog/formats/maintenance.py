"""What maintenance needs from a table format. `engine.formats.rewriter` is its counterpart in Spark."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from catalog_store.catalog.store import tabulars
from catalog_store.formats.base import LiveFile, Table
from catalog_store.jobs import job_steps
from catalog_store.jobs.store import jobs
from catalog_store.model.access import JobLease, Scope
from catalog_store.model.errors import InvalidInputError
from catalog_store.model.filters import EVERYTHING, Filter
from catalog_store.model.location import Location
from catalog_store.resources import Resources
from catalog_store.storage.base import StoredFile


@dataclass(frozen=True, slots=True)
class Expiry:
    cutoff_ms: int
    now_ms: int
    snapshots: Collection[int]
    refs: Sequence[str] = ()


END_OF_TIME = 2**62
ICEBERG_METADATA_FILE = re.compile(r".*\.metadata\.json(\.gz)?", re.DOTALL)


class TableMaintenance(ABC):
    """One version of a table, from `TableFormat.maintenance`. None of this starts Spark."""

    # The table property by which writers are told how large a file should be.
    file_size_property: str

    def __init__(self, resources: Resources, scope: Scope, table: Table) -> None:
        self.resources = resources
        self.scope = scope
        self.table = table
        self.files = resources.warehouse.files(scope.tenant, table.tabular)
        self.head = table.branch_head(None)

    def ensure_collectable(self) -> None:
        """Raise unless all that needs the table's files is known."""
        if not self.table.owns_its_files:
            raise InvalidInputError(
                f"{self.table.tabular.name} has gc.enabled=false, which says that other tables share its files."
            )

    def mark_committed(self) -> None:
        """From here on the job cannot be cancelled, as after a commit."""
        with self.resources.database.write() as connection:
            job_steps.ensure_leased(connection, self.scope)
            jobs.record_step(
                connection, cast(JobLease, self.scope.caller.lease).job_id, self.table.tabular.id, {}
            )

    def declared_file_size(self) -> int | None:
        text = self.table.definition().properties.get(self.file_size_property, "")
        return int(text) if re.fullmatch(r"[1-9][0-9]{0,14}", text) else None

    def may_race_another_writer(self) -> bool:
        """Whether a commit of ours could be overwritten, or overwrite one, so that none is made unasked."""
        return False

    def can_expire(self, cutoff_ms: int, now_ms: int) -> bool:
        """Return whether `expiry` has any snapshot. The scheduler asks often."""
        return bool(self.expiry(cutoff_ms, now_ms).snapshots)

    def recently_removed_files(self, expiry: Expiry) -> set[Location]:
        """Return unreferenced files that vacuum must keep for running readers."""
        return set()

    def versions_to_keep(
        self, request: Mapping[str, Any], *, policy_versions: int | None, policy_hours: float, now_ms: int
    ) -> int | None:
        """Return the `keep` for `trim_metadata_files`, by a checkpoint's request and else by the policy."""
        return request.get("keep_versions") or policy_versions

    def snapshots_lost_to_trim(self, keep: int | None) -> Sequence[int]:
        """Return the snapshots that `trim_metadata_files` would make unreadable, if no job held them."""
        return ()

    def stored_files(self) -> Iterator[StoredFile]:
        return (file for folder in self.files.locations for file in self.files.store.list(folder))

    def shares_a_folder(self) -> bool:
        """A table may be made where a dropped one was, which can be restored for as long as its files last."""
        tabular = self.table.tabular
        with self.resources.database.read() as connection:
            holders = tabulars.find_overlapping(connection, self.scope, tabular.locations)
        return tabular.shares_folders or any(holder.id != tabular.id for holder in holders)

    @abstractmethod
    def live_files(self, matching: Filter = EVERYTHING) -> list[LiveFile]:
        """The current data files that may hold a matching row, oldest first."""

    @abstractmethod
    def count_delete_files(self) -> int: ...

    @abstractmethod
    def count_manifests(self) -> int | None: ...

    @abstractmethod
    def checkpoint_reason(self, commits: int) -> str | None:
        """Why a checkpoint is due, so many commits after the last. One that would cost history never is."""

    @abstractmethod
    def expiry(self, cutoff_ms: int, now_ms: int) -> Expiry:
        """What can go, if the table is to stay readable as of the cutoff and any time since."""

    @abstractmethod
    def files_of(self, snapshot_ids: Iterable[int], seen: set[str]) -> Iterator[Location]:
        """What reading these snapshots takes, or `DamagedTableError`. What `seen` covers may be left out."""

    @abstractmethod
    def other_files(self, snapshot_ids: Collection[int]) -> Iterator[Location]:
        """What else a table of these snapshots keeps, though it can be read without."""

    @abstractmethod
    def other_files_released(self, expiry: Expiry) -> Iterator[Location]:
        """What else goes with the expiring snapshots, however young it is."""

    @abstractmethod
    def is_of_another_table(self, file: Location) -> bool:
        """Whether a file that this table does not name shows that someone else writes to its folder."""

    @abstractmethod
    def trim_metadata_files(self, keep: int | None, cutoff_ms: int) -> int:
        """Delete old metadata files, and return how many.

        It keeps `keep` earlier versions, by `versions_to_keep`, and the table stays readable as of the cutoff.
        """

    @abstractmethod
    def expire(self, expiry: Expiry) -> None:
        """As the job's commit. It raises `CommitFailedError` if some of it has come to be needed since."""
