"""Makes local files survive a power cut: their contents, and every folder entry on the way to them."""

import errno
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from threading import Lock

from cachetools import LRUCache

# Longer than any file system's clock tick, within which two changes get the same time.
_SETTLED_NS = 3_000_000_000

_lock = Lock()
# The inode and change time that each folder had when it was last synced.
_synced_folders: LRUCache[str, tuple[int, int]] = LRUCache(10_000)


def sync_file(path: Path) -> bool:
    """Sync a file's contents. Return False if there is no such file."""
    if not path.is_file():
        return False
    try:
        _fsync(path)
    except FileNotFoundError:
        return False
    return True


def sync_folders(files: Iterable[Path]) -> None:
    """Sync every folder above these files, since any of them may be new, whoever made it."""
    for folder in {above for file in files for above in _folders_above(str(file.absolute()))}:
        status = os.stat(folder)  # noqa: PTH116 - a Path for each would cost more than the call
        version = (status.st_ino, status.st_ctime_ns)
        settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS
        with _lock:
            if _synced_folders.get(folder) == version:
                continue
        try:
            _fsync(folder)
        except OSError as error:
            # A folder that we may only pass through is not ours, and some file systems cannot sync one.
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EINVAL, errno.ENOTSUP, errno.EROFS):
                raise
        if settled:
            with _lock:
                _synced_folders[folder] = version


def _folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path
    yield "/"


def _fsync(path: Path | str) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
