"""What a job reads and writes through when its work suits Arrow tasks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import pyarrow as pa

from catalog_store.formats.base import LiveFile
from catalog_store.formats.merging import RowMerge, Term
from catalog_store.model.types import Column
from catalog_store.rows.packed import PackedRows
from engine.formats.rewriter import WrittenFile


class ArrowTable(ABC):
    """A job's table. Each write is one commit, to the job's branch.

    Rows are in the transport form, and have the table's columns by position. Any method may raise
    `NeedsSparkError`, having changed nothing.
    """

    @abstractmethod
    def append(self, rows: pa.Table) -> None: ...

    @abstractmethod
    def overwrite(self, parts: Sequence[Callable[[], PackedRows]]) -> None:
        """Each part is fetched when its turn comes, and written by a task of its own."""

    @abstractmethod
    def read(self) -> pa.Table: ...

    @abstractmethod
    def merge(self, rows: pa.Table, merge: RowMerge) -> None: ...

    @abstractmethod
    def look_up(
        self,
        key: Sequence[tuple[Column, ...]],
        sought: Sequence[pa.Array],
        places: Sequence[int],
        having: Term,
    ) -> pa.Table:
        """Return the rows that have one of these keys, and for which `having` holds.

        The first column has the position of each one's key, and the others the table's at `places`.
        """

    @abstractmethod
    def compact(
        self, files: Sequence[LiveFile], before_commit: Callable[[Sequence[WrittenFile]], None]
    ) -> None:
        """Replace these files with one for each partition."""
