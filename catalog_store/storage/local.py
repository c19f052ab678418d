"""Files on a disk that the API and Spark both see."""

import errno
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from catalog_store.model.errors import (
    InvalidInputError,
    MissingFileError,
    StorageFullError,
    TooLargeError,
    UnavailableError,
    UnusableNameError,
)
from catalog_store.model.limits import MIB
from catalog_store.model.location import Location
from catalog_store.storage.base import Store, StoredFile
from catalog_store.storage.disk_space import is_full, is_out_of_room
from catalog_store.storage.fsync import sync_file, sync_folders


def local_path(location: Location) -> Path:
    return Path(f"/{location.key}")


def path_if_local(location: Location) -> Path | None:
    """Return the location's path on this machine, or None if it is in a bucket."""
    return local_path(location) if location.scheme == "file" else None


@contextmanager
def _translated(location: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:
            raise UnusableNameError.at(location) from None
        if is_out_of_room(error):
            raise StorageFullError.of("the tables' files") from error
        raise UnavailableError(f"Storage failed at {location}: {error.strerror}.") from error


class LocalStore(Store):
    def open(self, location: Location) -> BinaryIO:
        if self.size(location) is None:
            raise MissingFileError.at(location)
        with _translated(location):
            return local_path(location).open("rb")

    def read(self, location: Location, *, max_bytes: int) -> bytes:
        with self.open(location) as stream, _translated(location):
            if os.fstat(stream.fileno()).st_size > max_bytes:
                raise TooLargeError(f"{location} is larger than {max_bytes:,} bytes.")
            return stream.read()

    def write(self, location: Location, content: bytes) -> None:
        self._publish(location, BytesIO(content))

    def create(self, location: Location, content: bytes) -> bool:
        return self._publish(location, BytesIO(content), place=os.link)

    def upload(self, location: Location, source: Path) -> None:
        with source.open("rb") as stream:
            self._publish(location, stream)

    def sync(self, locations: Iterable[Location]) -> None:
        synced = []
        for location in dict.fromkeys(locations):
            path = local_path(location)
            with _translated(location):
                if sync_file(path):
                    synced.append(location)
                    # Hadoop writes a checksum beside a file, and will not read the file if that is damaged.
                    checksum = path.with_name(f".{path.name}.crc")
                    if os.path.isfile(checksum):  # noqa: PTH113 - unlike Path's, it bears too long a name
                        sync_file(checksum)
        if synced:
            with _translated(synced[0].parent):
                sync_folders(local_path(location) for location in synced)

    def size(self, location: Location) -> int | None:
        path = local_path(location)
        with _translated(location):
            return path.stat().st_size if path.is_file() else None

    def list(self, folder: Location, *, after: str = "") -> Iterator[StoredFile]:
        with _translated(folder):
            try:
                entries = [entry for entry in os.scandir(local_path(folder)) if entry.name > after]
            except (FileNotFoundError, NotADirectoryError):
                return
            # Links are passed over: one could lead out of the folder.
            for entry in sorted(entries, key=lambda entry: entry.name):
                if entry.is_dir(follow_symlinks=False):
                    yield from self.list(folder / entry.name)
                elif entry.is_file(follow_symlinks=False):
                    try:
                        status = entry.stat()
                    except FileNotFoundError:
                        # A writer's temporary file, or one that was deleted during the listing.
                        continue
                    yield StoredFile(folder / entry.name, status.st_size, status.st_mtime_ns // 1_000_000)

    def delete(self, locations: Iterable[Location]) -> None:
        for location in locations:
            with _translated(location):
                local_path(location).unlink(missing_ok=True)

    def delete_folder(self, folder: Location) -> None:
        with _translated(folder):
            if local_path(folder).is_dir():
                shutil.rmtree(local_path(folder))

    def check(self, folder: Location) -> None:
        with _translated(folder):
            local_path(folder).mkdir(parents=True, exist_ok=True)
        if not os.access(local_path(folder), os.W_OK):
            raise UnavailableError(f"{folder} is not writable.")
        self.ensure_room(folder)

    def ensure_room(self, folder: Location) -> None:
        if is_full(local_path(folder)):
            raise StorageFullError.of("the tables' files")

    def _publish(
        self, location: Location, content: BinaryIO, place: Callable[[Path, Path], None] = os.replace
    ) -> bool:
        path = local_path(location)
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")
        with _translated(location):
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
            except (FileExistsError, NotADirectoryError):
                raise InvalidInputError(f"{location.parent} is not a folder.", field="location") from None
            try:
                with partial.open("wb") as stream:
                    shutil.copyfileobj(content, stream, MIB)
                    stream.flush()
                    os.fsync(stream.fileno())
                place(partial, path)
            except FileExistsError:
                return False
            finally:
                partial.unlink(missing_ok=True)
        try:
            sync_folders([path])
        except OSError as error:
            # The file is in place, so not even a full disk means that it was not stored.
            raise UnavailableError(f"Storage did not confirm {location}: {error.strerror}.") from error
        return True
