"""Replaces some of a table's files with others, for maintenance."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from catalog_store.formats.base import LiveFile, Table
from catalog_store.model.errors import CommitFailedError, DamagedTableError, LakewardError
from catalog_store.model.limits import MIB
from catalog_store.model.location import Location
from catalog_store.model.partitioning import PartitionField
from catalog_store.model.paths import resolve_path
from catalog_store.model.tables import Snapshot
from engine.context import JobContext
from engine.spark import sql

_ROW_GROUP_BYTES = 128 * MIB
# Given the rows without the change and with it. It raises to leave the table as it was.
Check = Callable[[DataFrame, DataFrame], None]


@dataclass(frozen=True, slots=True)
class WrittenFile:
    location: Location
    size: int
    rows: int


class Rewriter(ABC):
    """One attempt at one commit. As a context, it deletes what it wrote if that is known never to be committed."""

    # Whether Spark reads the files in the order given.
    reads_in_order: bool

    def __init__(self, context: JobContext, table: Table) -> None:
        self.context = context
        self.table = table
        self.maintenance = context.catalog.formats.maintenance_of(context.claim.scope, table)
        self.replaced: list[LiveFile] = []
        self.written: list[WrittenFile] = []
        # The columns that say where a row is: its file's place among `files`, and its own in that file.
        self.place = self.spare_name("file"), self.spare_name("position")
        self._may_be_committed = False

    def __enter__(self) -> "Rewriter":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure and not self._may_be_committed:
            # What is left is only an orphan.
            with suppress(LakewardError):
                self.maintenance.files.store.delete(file.location for file in self.written)

    @cached_property
    def files(self) -> list[LiveFile]:
        """Oldest first."""
        files = self.maintenance.live_files()
        for path, count in Counter(file.path for file in files).most_common(1):
            if count > 1:
                # A commit can only remove both, and their rows cannot be told apart.
                raise DamagedTableError(
                    f"The table names {path} twice: roll back the commit that added it again."
                )
        return files

    @cached_property
    def _places(self) -> dict[str, int]:
        return {file.path: place for place, file in enumerate(self.files)}

    def spare_name(self, purpose: str) -> str:
        """One that no column of the table has."""
        return f"{self.context.group}_{purpose}"

    def persisted(self, frame: DataFrame) -> DataFrame:
        """Compute the frame only once, and keep it until the job ends."""
        frame = frame.persist()
        self.context.cleanups.callback(frame.unpersist)
        return frame

    def may_be_sorted(self) -> bool:
        """Whether a write may have stored its rows in another order than it was given them."""
        return bool(self.table.definition().sort_by)

    def ensure_reorderable(self, files: Sequence[LiveFile], strategy: str) -> None:  # noqa: B027
        """Raise if the format forbids the strategy to put these files' rows into another order."""

    def value_of(self, field: PartitionField) -> str:
        """A partition's or sort order's field, as a Spark expression."""
        return sql.column(resolve_path(self.table.schema().columns, field.column, field="columns").chain)

    def read_with_places(self, files: Sequence[LiveFile], target_bytes: int) -> DataFrame:
        rows, (file, position), path = self.read(files, target_bytes), self.place, self.spare_name("path")
        places = pa.table(
            {path: [one.path for one in files], file: [self._places[one.path] for one in files]}
        )
        rows = rows.withColumns(dict(zip((path, position), self.whereabouts(rows), strict=True)))
        rows = rows.join(F.broadcast(self.context.session.createDataFrame(places)), path, "left")
        return rows.withColumn(file, F.coalesce(file, F.raise_error("A row's file is not known."))).drop(path)

    def commit(self, *, changes_rows: bool, check: Check | None = None) -> None:
        """It raises `CommitFailedError` if another writer has changed the replaced files.

        A change of rows depends on all that was read, so then new rows and a rollback count too.
        """
        if check:
            check(*self.try_out())
        self._may_be_committed = True
        try:
            self.publish(changes_rows=changes_rows)
        except CommitFailedError:
            self._may_be_committed = self.context.catalog.job_queue.has_committed(self.context.claim.lease)
            raise

    def replace(self, files: Sequence[LiveFile], rows: DataFrame, target_bytes: int) -> int:
        """Write rows that take the files' place. Each task has them by partition. Returns how many there were."""
        self.replaced += files
        # The tasks decide where files end. The limit only catches an estimate that was far out, and leaves room
        # for the open row group, which a writer counts before it is compressed.
        written = self.write(rows, 4 * target_bytes + _ROW_GROUP_BYTES)
        self.written += written
        return sum(file.rows for file in written)

    @abstractmethod
    def read(self, files: Sequence[LiveFile], target_bytes: int) -> DataFrame:
        """The rows that are not deleted."""

    @abstractmethod
    def read_replaced(self, paths: Mapping[int, Set[str]], target_bytes: int) -> DataFrame:
        """`read` for files that are gone, each as it was before the snapshot under which it is listed."""

    @abstractmethod
    def replaces_all_rows(self, snapshot: Snapshot) -> bool:
        """Whether the snapshot is known to have overwritten the table without reading it."""

    @abstractmethod
    def whereabouts(self, rows: DataFrame) -> tuple[Column, Column]:
        """Of rows that `read` gave: the file's path as `LiveFile` spells it, and the position in it."""

    @abstractmethod
    def write(self, rows: DataFrame, max_file_bytes: int) -> list[WrittenFile]: ...

    @abstractmethod
    def count_idle_deletes(self) -> int:
        """The delete files that go with the replaced files."""

    @abstractmethod
    def try_out(self) -> tuple[DataFrame, DataFrame]:
        """All rows that the change can affect, as a reader gets them without it and with it. Nothing shows yet."""

    @abstractmethod
    def publish(self, *, changes_rows: bool) -> None: ...

    @abstractmethod
    def checkpoint(self) -> None:
        """Make the current version quick to open, in at most one commit."""
