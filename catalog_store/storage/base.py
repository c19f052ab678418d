"""What the catalog needs from a place that keeps files."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from catalog_store.model.location import Location


@dataclass(frozen=True, slots=True)
class StoredFile:
    location: Location
    size: int
    modified_ms: int


class Store(ABC):
    """A missing file raises `MissingFileError`, and storage that does not answer `UnavailableError`."""

    @abstractmethod
    def open(self, location: Location) -> AbstractContextManager[BinaryIO]:
        """A seekable stream, which fetches only what is read."""

    @abstractmethod
    def read(self, location: Location, *, max_bytes: int) -> bytes:
        """The whole file. One that is longer than `max_bytes` raises `TooLargeError` unread."""

    @abstractmethod
    def write(self, location: Location, content: bytes) -> None:
        """Durable on return, and never seen in part."""

    @abstractmethod
    def create(self, location: Location, content: bytes) -> bool:
        """`write`, unless the file exists: then False, with nothing changed. Of writers that race, one wins."""

    @abstractmethod
    def upload(self, location: Location, source: Path) -> None:
        """`write` for a file that may not fit in memory."""

    def sync(self, locations: Iterable[Location]) -> None:  # noqa: B027
        """Make files that another program wrote durable, with the folders that lead to them.

        Call it before the commit that names them. A file that does not exist is passed over.
        By default it does nothing, since an object store has made a file durable before it shows it.
        """

    def ensure_room(self, folder: Location) -> None:  # noqa: B027
        """Raise `StorageFullError` if the folder's disk is full. An object store cannot tell beforehand."""

    @abstractmethod
    def size(self, location: Location) -> int | None:
        """None when there is no such file."""

    @abstractmethod
    def list(self, folder: Location, *, after: str = "") -> Iterator[StoredFile]:
        """Every file below the folder, at any depth. `after` leaves out the names that do not sort after it."""

    @abstractmethod
    def delete(self, locations: Iterable[Location]) -> None:
        """Files that are already gone are no error."""

    def delete_folder(self, folder: Location) -> None:
        self.delete(file.location for file in self.list(folder))

    @abstractmethod
    def check(self, folder: Location) -> None:
        """Raise unless the storage that holds this folder answers."""
