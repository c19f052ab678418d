"""Tells a full disk from other failures."""

import errno
import os
import tempfile
from pathlib import Path

from catalog_store.model.limits import MIB

# No blocks or inodes left, a user's quota, and a limit on a file's size.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LEAST_FREE_BYTES = MIB


def is_out_of_room(error: OSError) -> bool:
    return error.errno in _NO_ROOM


def is_full(folder: Path) -> bool:
    """Return whether the folder's disk has under 1 MiB free, or refuses a small file for lack of room."""
    try:
        status = os.statvfs(folder)
        # Some network file systems report no size at all.
        if status.f_blocks and status.f_bavail * status.f_frsize < _LEAST_FREE_BYTES:
            return True
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        return is_out_of_room(error)
    return False
