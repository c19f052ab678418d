"""Mixed load through 100 faults. It fails unless every acknowledged write is stored exactly once."""

from collections import Counter
from pathlib import Path

from benchmarks.report import heading, row
from tests.support.soak import soak

_FAULTS = 100


def run(folder: Path) -> None:
    streams, struck = soak(folder, _FAULTS)
    heading("fault", "times")
    for fault, times in sorted(struck.items()):
        row(fault, times)
    print()
    heading("stream", "acknowledged", "failed, and changed nothing")
    for name, stream in streams.items():
        row(name, stream.acknowledged, dict(Counter(stream.failures)) or 0)
