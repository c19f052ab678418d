"""The kinds of capacity that automatic jobs use. Each has its own bound, so that none holds up another."""

from enum import Enum, auto


class Pool(Enum):
    # Compactions and checkpoints that need a write slot.
    WRITE = auto()
    # Those that are small enough to share a Spark job.
    SHARED = auto()
    VACUUM = auto()
