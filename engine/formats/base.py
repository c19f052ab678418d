"""What a job reads and writes through, whatever the table's format."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Self

from pyspark.sql import DataFrame

from catalog_store.formats.base import Table
from catalog_store.model.evolution import Evolution
from catalog_store.model.filters import EVERYTHING, Filter
from catalog_store.model.location import Location
from catalog_store.model.tables import TableVersion
from catalog_store.model.types import Column
from catalog_store.storage.traits import traits_of
from engine.context import JobContext
from engine.spark.conditions import condition

# Spark's search for the nested fields that a job needs takes time by the square of the columns.
_MOST_COLUMNS_TO_PRUNE = 1000


@dataclass(frozen=True, slots=True)
class Merge:
    """Expressions call the rows `s`, and the table by its `qualifier`. The mappings' keys are quoted columns."""

    on: str
    updates: Mapping[str, str]
    inserts: Mapping[str, str]
    delete_if: str | None = None
    update_if: str = "TRUE"
    insert_if: str = "TRUE"
    # For the table's rows that none of `s` matches.
    delete_unmatched_if: str | None = None


class SparkTable(ABC):
    """A job's table. Each write is one commit, to the job's branch. Conditions and values are Spark expressions."""

    def __init__(self, context: JobContext, table: Table) -> None:
        self.context = context
        self.table = table
        self.branch = context.conditions.get("ref")

    @classmethod
    def open(cls, context: JobContext, table: Table) -> Self:
        """Return the table, with the job's session set up for its width."""
        if len(table.schema().columns) > _MOST_COLUMNS_TO_PRUNE:
            context.session.conf.set("spark.sql.optimizer.nestedSchemaPruning.enabled", False)
        return cls(context, table)

    @staticmethod  # noqa: B027
    def use_file_settings(context: JobContext, compression: str, row_group_bytes: int) -> None:
        """Give the session the Parquet settings for which `TableFormat.file_properties` has no property."""

    def head(self) -> TableVersion:
        return TableVersion(self.table.branch_head(self.branch), self.table.schema())

    def condition(self, row_filter: Filter) -> str:
        """In a form that this format's writes take."""
        unprunable = self.table.unprunable_columns(self.head().snapshot_id, row_filter)
        return condition(row_filter, unprunable=unprunable)

    def ensure_safe_to_read(self, version: TableVersion) -> None:
        """In a bucket, the job's credentials confine Spark. On local files only this check does."""
        check = partial(self.table.ensure_confined, version.snapshot_id)
        if traits_of(self.table.tabular.locations[0]).needs_credentials:
            self.context.postmortems.append(check)
        else:
            check()

    @abstractmethod
    def read(
        self, version: TableVersion, *, counts_only: bool = False, matching: Filter = EVERYTHING
    ) -> DataFrame:
        """`counts_only` lets the format answer from its metadata, and `matching` leave out files that cannot match."""

    @classmethod
    @abstractmethod
    def files_scanned(cls, frame: DataFrame, tables: Sequence[Self]) -> int:
        """Return how many data files a frame that has run read, of all its tables in this format."""

    @abstractmethod
    def append(self, rows: DataFrame) -> None: ...

    @abstractmethod
    def overwrite(self, rows: DataFrame) -> None: ...

    def overwrite_where(self, condition: str, rows: DataFrame | None) -> None:
        """Inside `as_one_commit`. The rows all match the condition."""
        self.delete(condition)
        if rows is not None:
            self.append(rows)

    @abstractmethod
    def qualifier(self) -> str: ...

    @abstractmethod
    def merge(self, rows: DataFrame, merge: Merge) -> None: ...

    def merge_few(self, rows: DataFrame, merge: Merge, *, read: Sequence[Column], true_of_all: str) -> None:
        """Merge rows that are few beside the table's, which a format may plan differently.

        `read` are the table's columns that the expressions name. `true_of_all` is a comparison that all rows pass.
        """
        self.merge(rows, merge)

    @abstractmethod
    def delete(self, condition: str) -> None: ...

    @abstractmethod
    def update(self, condition: str, assignments: Sequence[tuple[str, str]]) -> None: ...

    @abstractmethod
    def add_files(self, files: Sequence[Location], *, overwrite: bool) -> None:
        """Commit Parquet files as they are. Notes the job's result first."""

    @abstractmethod
    def as_one_commit(self, evolution: Evolution | None, action: str) -> AbstractContextManager["SparkTable"]:
        """A table with the new schema, whose writes all show at once when the block ends, or not at all.

        It raises `CommitFailedError` if anyone else has committed since this table was opened.
        """
