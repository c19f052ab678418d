"""A small file system of the test's own, which it can fill."""

import errno
import subprocess
from contextlib import contextmanager

import pytest


@contextmanager
def small_disk(folder, megabytes=8):
    """Mount one at the folder, or skip the test for a user who may not."""
    folder.mkdir(parents=True)
    command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
    mounted = subprocess.run(command, capture_output=True, text=True)
    if mounted.returncode:
        pytest.skip(f"A small file system cannot be mounted: {mounted.stderr.strip()}")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(folder):
    filler = folder / "filler"
    with filler.open("wb", buffering=0) as file, pytest.raises(OSError) as stopped:
        # Bounded, in case the folder is not on a small disk after all.
        for _ in range(1024):
            file.write(bytes(65536))
    try:
        assert stopped.value.errno == errno.ENOSPC
        yield
    finally:
        filler.unlink()
