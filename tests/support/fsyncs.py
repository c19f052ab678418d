"""Notes what this process syncs."""

import os
from pathlib import Path


def record_fsyncs(monkeypatch):
    """Return a list that gets the path of each file and folder as it is synced."""
    synced = []
    fsync = os.fsync

    def recording(descriptor):
        fsync(descriptor)
        synced.append(Path(f"/proc/self/fd/{descriptor}").readlink())

    monkeypatch.setattr(os, "fsync", recording)
    return synced
