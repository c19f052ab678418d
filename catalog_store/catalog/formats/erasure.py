"""What an erasure needs from a table format. `SparkFormat.read_stored` is its counterpart in Spark."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

from catalog_store.formats.base import RowFile
from catalog_store.model.location import Location


@dataclass(frozen=True, slots=True)
class HistoryCut:
    # The files to be rid of, the snapshots that name them, and the branches and tags of those.
    paths: Set[str]
    snapshots: Set[int]
    refs: Sequence[str]
    # Texts that no commit's description may go on quoting.
    quoted: Sequence[str]
    # Told of the files that nothing will name any more, while they can still be found.
    on_release: Callable[[Set[Location]], None]


class HistoryEraser(ABC):
    """One version of a table, from `TableFormat.eraser`. Paths are spelled as `Location` does."""

    def ensure_erasable(self) -> None:  # noqa: B027
        """Raise if the table forbids the removal of rows."""

    @abstractmethod
    def row_files(self) -> list[RowFile]:
        """Return each file of any snapshot that has rows' values in it, once."""

    @abstractmethod
    def snapshots_naming(self, paths: Set[str]) -> set[int]: ...

    @abstractmethod
    def files_to_rewrite(self, paths: Set[str]) -> set[str]:
        """Return the `LiveFile` paths of the current files that must go for the table to name none of these."""

    def snapshots_lost(self, cut: HistoryCut) -> Set[int]:
        """Return all that the cut would remove."""
        return cut.snapshots

    @abstractmethod
    def cut(self, cut: HistoryCut) -> None:
        """Remove the snapshots, and all that the metadata says of files which no other snapshot has.

        It deletes no file of rows, and can be repeated after a crash. It raises `CommitFailedError` if another
        writer has come first.
        """
