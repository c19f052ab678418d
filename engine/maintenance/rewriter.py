"""The seam between maintenance and a table format in Spark: replacing some of a table's files with others."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pyspark.sql import DataFrame

from catalog_store.formats.base import Table
from catalog_store.model.errors import LakewardError
from catalog_store.model.location import Location
from catalog_store.model.maintenance.compaction import LiveFile
from catalog_store.model.partitioning import PartitionField
from catalog_store.model.paths import resolve_path
from engine import sql
from engine.context import JobContext

# Given the table's rows without the change and with it. It raises to leave the table as it was.
Check = Callable[[DataFrame, DataFrame], None]


@dataclass(frozen=True, slots=True)
class WrittenFile:
    location: Location
    size: int
    rows: int


class Rewriter(ABC):
    """One attempt at one commit. As a context, it deletes what it wrote if that is known never to be committed."""

    def __init__(self, context: JobContext, table: Table) -> None:
        self.context, self.table = context, table
        self.upkeep = context.catalog.maintenance.upkeep(context.claim.scope, table)
        self.replaced: list[LiveFile] = []
        self.written: list[WrittenFile] = []
        self.may_be_committed = False
        # Names that no column of the table has.
        self.file_column, self.position_column = self.spare_name("file"), self.spare_name("position")

    def __enter__(self) -> "Rewriter":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure and not self.may_be_committed:
            # What is left is only an orphan.
            with suppress(LakewardError):
                self.upkeep.files.store.delete(file.location for file in self.written)

    def spare_name(self, purpose: str) -> str:
        return f"{self.context.group}_{purpose}"

    def value_of(self, field: PartitionField) -> str:
        """A partition's or sort order's field, as a Spark expression."""
        return sql.column(resolve_path(self.table.schema().columns, field.column, field="columns").chain)

    def replace(self, files: Sequence[LiveFile], rows: DataFrame, target_bytes: int) -> int:
        """Write rows that take the files' place. Each task has them by partition. Returns how many there were."""
        self.replaced += files
        # The tasks decide where files end. The limit only catches an estimate that was far out.
        written = self.write(rows, 4 * target_bytes)
        self.written += written
        return sum(file.rows for file in written)

    @abstractmethod
    def read(self, files: Sequence[LiveFile], *, split_bytes: int, located: bool = False) -> DataFrame:
        """The rows that are not deleted. `located` adds each row's `file_column` and `position_column`."""

    @abstractmethod
    def write(self, rows: DataFrame, max_file_bytes: int) -> list[WrittenFile]: ...

    @abstractmethod
    def count_idle_deletes(self) -> int:
        """The delete files that go with the replaced files."""

    @abstractmethod
    def commit(self, *, changes_rows: bool, check: Check | None = None) -> None:
        """It raises `CommitFailedError` if another writer has changed the replaced files."""

    @abstractmethod
    def checkpoint(self) -> None:
        """Make the current version quick to open, in at most one commit."""
